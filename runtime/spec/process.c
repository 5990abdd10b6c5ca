#include "spec/process.h"

#include <ctype.h>
#include <linux/ioprio.h>
#include <linux/sched.h>
#include <strings.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "spec/readers.h"

/* execve takes 32 pages for one variable, and a page is 64 KiB at most. */
#define EXEC_STRING_MAX ((size_t)2 * 1024 * 1024 - 1)
#define CAPABILITY_BITS 64
#define OOM_SCORE_ADJ_LIMIT 1000
#define IO_LEVEL_MAX 7
#define NICE_MIN (-20)
#define NICE_MAX 19
/* Named by the runtime-spec, and reserved by the kernel. */
#define POLICY_ISO 4

int spec_capability_number(const char *name)
{
	/* libcap alone would also take a number, and a name with something after it. */
	if (strncasecmp(name, "CAP_", strlen("CAP_")) != 0)
		return -1;
	for (const char *letter = name; *letter; letter++)
		if (!isalpha((unsigned char)*letter) && *letter != '_')
			return -1;
	cap_value_t number;
	return cap_from_name(name, &number) == 0 && number < CAPABILITY_BITS ? number : -1;
}

const char *spec_capability_name(struct arena *arena, int number)
{
	char *lower = cap_to_name(number);
	char *name = lower ? arena_strdup(arena, lower) : arena_printf(arena, "%d", number);
	cap_free(lower);
	for (char *letter = name; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return name;
}

static int read_capabilities(const struct cursor *at, void *out)
{
	struct names {
		struct strings sets[5];
	} names = { 0 };
	static const struct field fields[] = {
		{ FIELD("bounding", struct names, sets[0]) },    { FIELD("effective", struct names, sets[1]) },
		{ FIELD("inheritable", struct names, sets[2]) }, { FIELD("permitted", struct names, sets[3]) },
		{ FIELD("ambient", struct names, sets[4]) },     { 0 },
	};
	struct spec_capabilities *all = out;
	uint64_t *sets[] = { &all->bounding, &all->effective, &all->inheritable, &all->permitted, &all->ambient };
	TRY(decode_object(at, fields, &names));

	for (size_t set = 0; set < COUNT_OF(sets); set++)
		FOR_EACH(name, names.sets[set]) {
			int number = spec_capability_number(*name);
			if (number >= 0)
				*sets[set] |= UINT64_C(1) << number;
			else if (all->unknown.count == CAPABILITY_BITS)
				return decode_fail(at, "holds more than the limit of %d unknown names",
				                   CAPABILITY_BITS);
			else if (!strings_contain(all->unknown, *name))
				*LIST_PUSH(at->arena, all->unknown) = *name;
		}
	return 0;
}

static const struct choice rlimit_types[] = {
	{ "RLIMIT_AS", RLIMIT_AS },
	{ "RLIMIT_CORE", RLIMIT_CORE },
	{ "RLIMIT_CPU", RLIMIT_CPU },
	{ "RLIMIT_DATA", RLIMIT_DATA },
	{ "RLIMIT_FSIZE", RLIMIT_FSIZE },
	{ "RLIMIT_LOCKS", RLIMIT_LOCKS },
	{ "RLIMIT_MEMLOCK", RLIMIT_MEMLOCK },
	{ "RLIMIT_MSGQUEUE", RLIMIT_MSGQUEUE },
	{ "RLIMIT_NICE", RLIMIT_NICE },
	{ "RLIMIT_NOFILE", RLIMIT_NOFILE },
	{ "RLIMIT_NPROC", RLIMIT_NPROC },
	{ "RLIMIT_RSS", RLIMIT_RSS },
	{ "RLIMIT_RTPRIO", RLIMIT_RTPRIO },
	{ "RLIMIT_RTTIME", RLIMIT_RTTIME },
	{ "RLIMIT_SIGPENDING", RLIMIT_SIGPENDING },
	{ "RLIMIT_STACK", RLIMIT_STACK },
	{ 0 },
};

const char *spec_rlimit_name(int resource)
{
	for (const struct choice *type = rlimit_types; type->name; type++)
		if ((int)type->value == resource)
			return type->name;
	return "an unknown rlimit";
}

static int read_rlimit_type(const struct cursor *at, void *out)
{
	return decode_choice(at, rlimit_types, out);
}

static int add_rlimit(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("type", struct spec_rlimit, resource, read_rlimit_type), .required = true },
		{ FIELD("soft", struct spec_rlimit, soft) },
		{ FIELD("hard", struct spec_rlimit, hard) },
		{ 0 },
	};
	struct spec_process *process = out;
	struct spec_rlimit limit = { 0 };
	TRY(decode_object(at, fields, &limit));
	if (limit.soft > limit.hard)
		return decode_fail(at, "the soft limit of %s is above its hard limit",
		                   spec_rlimit_name(limit.resource));
	FOR_EACH(earlier, process->rlimits)
		if (earlier->resource == limit.resource)
			return decode_fail(at, "%s is listed twice", spec_rlimit_name(limit.resource));
	*LIST_PUSH(at->arena, process->rlimits) = limit;
	return 0;
}

static int read_rlimits(const struct cursor *at, void *out)
{
	return decode_each(at, add_rlimit, out);
}

static int read_scheduler_policy(const struct cursor *at, void *out)
{
	static const struct choice policies[] = {
		{ "SCHED_OTHER", SCHED_NORMAL },
		{ "SCHED_FIFO", SCHED_FIFO },
		{ "SCHED_RR", SCHED_RR },
		{ "SCHED_BATCH", SCHED_BATCH },
		{ "SCHED_ISO", POLICY_ISO },
		{ "SCHED_IDLE", SCHED_IDLE },
		{ "SCHED_DEADLINE", SCHED_DEADLINE },
		{ 0 },
	};
	return decode_choice(at, policies, out);
}

static int read_scheduler_flags(const struct cursor *at, void *out)
{
	static const struct choice choices[] = {
		{ "SCHED_FLAG_RESET_ON_FORK", SCHED_FLAG_RESET_ON_FORK },
		{ "SCHED_FLAG_RECLAIM", SCHED_FLAG_RECLAIM },
		{ "SCHED_FLAG_DL_OVERRUN", SCHED_FLAG_DL_OVERRUN },
		{ "SCHED_FLAG_KEEP_POLICY", SCHED_FLAG_KEEP_POLICY },
		{ "SCHED_FLAG_KEEP_PARAMS", SCHED_FLAG_KEEP_PARAMS },
		{ "SCHED_FLAG_UTIL_CLAMP_MIN", SCHED_FLAG_UTIL_CLAMP_MIN },
		{ "SCHED_FLAG_UTIL_CLAMP_MAX", SCHED_FLAG_UTIL_CLAMP_MAX },
		{ 0 },
	};
	uint32_t flags = 0;
	TRY(spec_read_flags(at, choices, &flags));
	*(uint64_t *)out = flags;
	return 0;
}

static int read_scheduler(const struct cursor *at, void *out)
{
	static const struct field fields[] = {
		{ FIELD_READ("policy", struct spec_scheduler, policy, read_scheduler_policy), .required = true },
		{ FIELD_READ("flags", struct spec_scheduler, flags, read_scheduler_flags) },
		{ FIELD("nice", struct spec_scheduler, nice) },
		{ FIELD("priority", struct spec_scheduler, priority) },
		{ FIELD("runtime", struct spec_scheduler, runtime) },
		{ FIELD("deadline", struct spec_scheduler, deadline) },
		{ FIELD("period", struct spec_scheduler, period) },
		{ 0 },
	};
	struct spec_scheduler *scheduler = out;
	TRY(decode_object(at, fields, scheduler));

	uint32_t policy = scheduler->policy;
	if ((policy == SCHED_NORMAL || policy == SCHED_BATCH) &&
	    (scheduler->nice < NICE_MIN || scheduler->nice > NICE_MAX))
		return decode_fail(at, "nice must be from %d to %d, got %d", NICE_MIN, NICE_MAX, scheduler->nice);
	if (scheduler->priority != 0 && policy != SCHED_FIFO && policy != SCHED_RR)
		return decode_fail(at, "priority is only for SCHED_FIFO and SCHED_RR");
	if ((scheduler->runtime || scheduler->deadline || scheduler->period) && policy != SCHED_DEADLINE)
		return decode_fail(at, "runtime, deadline and period are only for SCHED_DEADLINE");
	return 0;
}

static int read_io_class(const struct cursor *at, void *out)
{
	static const struct choice classes[] = {
		{ "IOPRIO_CLASS_RT", IOPRIO_CLASS_RT },
		{ "IOPRIO_CLASS_BE", IOPRIO_CLASS_BE },
		{ "IOPRIO_CLASS_IDLE", IOPRIO_CLASS_IDLE },
		{ 0 },
	};
	return decode_choice(at, classes, out);
}

static int read_io_level(const struct cursor *at, void *out)
{
	uint64_t level;
	TRY(decode_unsigned(at, IO_LEVEL_MAX, &level));
	*(int *)out = (int)level;
	return 0;
}

static const struct field io_priority_fields[] = {
	{ FIELD_READ("class", struct spec_io_priority, class, read_io_class), .required = true },
	{ FIELD_READ("priority", struct spec_io_priority, level, read_io_level) },
	{ 0 },
};

static int read_cpus(const struct cursor *at, void *out)
{
	const char *list;
	TRY(decode_string(at, &list));
	if (!list)
		return 0;
	struct bitmap *cpus = ARENA_NEW(at->arena, struct bitmap);
	if (number_parse_bitmap(list, cpus, at->err) < 0)
		return decode_locate(at);
	if (bitmap_count(cpus) == 0)
		return decode_mismatch(at, "at least one CPU");
	*(struct bitmap **)out = cpus;
	return 0;
}

static const struct field affinity_fields[] = {
	{ FIELD_READ("initial", struct spec_process, initial_cpus, read_cpus) },
	{ FIELD_READ("final", struct spec_process, final_cpus, read_cpus) },
	{ 0 },
};

static int read_umask(const struct cursor *at, void *out)
{
	uint32_t mask;
	TRY(decode_u32(at, &mask));
	*(struct optional_u64 *)out = (struct optional_u64){ true, mask & ACCESSPERMS };
	return 0;
}

static const struct field user_fields[] = {
	{ FIELD_READ("uid", struct spec_process, uid, decode_id) },
	{ FIELD_READ("gid", struct spec_process, gid, decode_id) },
	{ FIELD_LIST("additionalGids", struct spec_process, additional_gids), .read = decode_id },
	{ FIELD_READ("umask", struct spec_process, umask, read_umask) },
	{ 0 },
};

static const struct field console_fields[] = {
	{ FIELD("height", struct spec_process, console_height) },
	{ FIELD("width", struct spec_process, console_width) },
	{ 0 },
};

static int read_args(const struct cursor *at, void *out)
{
	struct strings *args = out;
	TRY(decode_strings(at, args));
	return args->count == 0 ? decode_fail(at, "must not be empty; the first entry is the command") : 0;
}

static int read_variable(const struct cursor *at, void *out)
{
	const char **variable = out;
	TRY(decode_bounded(at, EXEC_STRING_MAX, variable));
	/* The value may be a secret, and errors reach logs. */
	if (*variable && **variable == '=')
		return decode_fail(at, "expected NAME=VALUE, but the name is empty");
	return *variable && strchr(*variable, '=') ? 0 : decode_mismatch(at, "NAME=VALUE");
}

static int read_oom_score_adj(const struct cursor *at, void *out)
{
	struct optional_i64 *score = out;
	score->set = true;
	return decode_signed(at, -OOM_SCORE_ADJ_LIMIT, OOM_SCORE_ADJ_LIMIT, &score->value);
}

static const struct field process_fields[] = {
	{ FIELD("terminal", struct spec_process, terminal) },
	{ .key = "consoleSize", .fields = console_fields },
	{ .key = "user", .fields = user_fields },
	{ FIELD_READ("args", struct spec_process, args, read_args), .required = true },
	{ FIELD_LIST("env", struct spec_process, env), .read = read_variable },
	{ FIELD_READ("cwd", struct spec_process, cwd, spec_read_absolute_path), .required = true },
	{ FIELD_POINTER("capabilities", struct spec_process, capabilities), .read = read_capabilities },
	{ .key = "rlimits", .read = read_rlimits },
	{ FIELD("noNewPrivileges", struct spec_process, no_new_privileges) },
	{ FIELD_READ("apparmorProfile", struct spec_process, apparmor_profile, spec_read_name) },
	{ FIELD_READ("selinuxLabel", struct spec_process, selinux_label, spec_read_name) },
	{ FIELD_READ("oomScoreAdj", struct spec_process, oom_score_adj, read_oom_score_adj) },
	{ FIELD_POINTER("scheduler", struct spec_process, scheduler), .read = read_scheduler },
	{ FIELD_POINTER("ioPriority", struct spec_process, io_priority), .fields = io_priority_fields },
	{ .key = "execCPUAffinity", .fields = affinity_fields },
	{ 0 },
};

int spec_read_process(const struct cursor *at, void *out)
{
	return decode_object(at, process_fields, out);
}

int spec_parse_process(struct arena *arena, struct bytes text, struct spec_process **out, struct error *err)
{
	struct cursor top;
	struct spec_process *process = ARENA_NEW(arena, struct spec_process);
	TRY(spec_open_document(arena, text, &top, err));
	TRY(spec_read_process(&top, process));
	*out = process;
	return 0;
}
