#include "sandbox/seccomp_layer.h"

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/library.h"
#include "sandbox/seccomp_abi.h"

/* Every kernel that we run on has this level. Saying so spares libseccomp its probes. */
#define API_LEVEL 6

struct libseccomp {
	LIBRARY_FUNCTION(seccomp_api_set);
	LIBRARY_FUNCTION(seccomp_init);
	LIBRARY_FUNCTION(seccomp_release);
	LIBRARY_FUNCTION(seccomp_attr_set);
	LIBRARY_FUNCTION(seccomp_arch_add);
	LIBRARY_FUNCTION(seccomp_syscall_resolve_name_arch);
	LIBRARY_FUNCTION(seccomp_rule_add_array);
	LIBRARY_FUNCTION(seccomp_export_bpf);
};

static const struct library_symbol symbols[] = {
	LIBRARY_SYMBOL(struct libseccomp, seccomp_api_set),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_init),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_release),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_attr_set),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_arch_add),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_syscall_resolve_name_arch),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_rule_add_array),
	LIBRARY_SYMBOL(struct libseccomp, seccomp_export_bpf),
};

struct compiler {
	struct arena *arena;
	const struct spec_seccomp *list;
	enum seccomp_origin origin;
	struct libseccomp lib;
	scmp_filter_ctx filter;
	size_t rules;
	size_t rules_with_arguments;
	struct seccomp_layer layer;
};

static int load(struct libseccomp *lib, struct error *err)
{
	return library_load("libseccomp.so.2", symbols, COUNT_OF(symbols), lib, err);
}

/* The index of `name` among the recent calls, or -1. */
static int find_recent(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(seccomp_recent_calls); i++)
		if (streq(seccomp_recent_calls[i], name))
			return (int)i;
	return -1;
}

static int native_number(const struct libseccomp *lib, const char *name)
{
	return lib->seccomp_syscall_resolve_name_arch(SCMP_ARCH_NATIVE, name);
}

static bool covers(const struct spec_seccomp *list, const struct seccomp_abi *abi)
{
	FOR_EACH(token, list->architectures)
		if (*token == abi->token)
			return true;
	return abi == &seccomp_abis[0];
}

static int add_one(struct compiler *c, const char *name, uint32_t action, const struct spec_seccomp_argument *arguments,
                   size_t count, struct error *err)
{
	/* libseccomp's time grows faster than the number of rules. */
	if (++c->rules > SECCOMP_RULES_MAX)
		return error_set(err, E2BIG, "more than %d rules, counting one for each name; shorten the list",
		                 SECCOMP_RULES_MAX);
	if (count > 0 && ++c->rules_with_arguments > SECCOMP_RULES_WITH_ARGUMENTS_MAX)
		return error_set(err, E2BIG,
		                 "more than %d rules with arguments, counting one for each name; shorten the list",
		                 SECCOMP_RULES_WITH_ARGUMENTS_MAX);
	struct scmp_arg_cmp comparisons[SECCOMP_ARGUMENTS_MAX];
	for (size_t i = 0; i < count; i++)
		comparisons[i] = (struct scmp_arg_cmp){ arguments[i].index, arguments[i].op, arguments[i].value,
			                                arguments[i].value_two };
	int result = c->lib.seccomp_rule_add_array(c->filter, action, native_number(&c->lib, name), (unsigned)count,
	                                           comparisons);
	if (result == -EEXIST)
		return error_set(err, EINVAL, "rules for %s give the same arguments different actions; remove one",
		                 name);
	if (result < 0)
		return error_from_code(err, -result, "add a rule for %s", name);
	return 0;
}

static bool repeats_an_argument(const struct spec_seccomp_rule *rule)
{
	if (rule->arguments.count > SECCOMP_ARGUMENTS_MAX)
		return true;
	for (size_t i = 0; i < rule->arguments.count; i++)
		for (size_t j = 0; j < i; j++)
			if (rule->arguments.items[i].index == rule->arguments.items[j].index)
				return true;
	return false;
}

static int add_rule(struct compiler *c, const struct spec_seccomp_rule *rule, struct error *err)
{
	/* libseccomp would refuse it. */
	if (rule->action == c->list->default_action)
		return 0;
	bool alternatives = repeats_an_argument(rule);
	FOR_EACH(name, rule->names) {
		if (native_number(&c->lib, *name) == __NR_SCMP_ERROR)
			continue;
		if (!alternatives)
			TRY(add_one(c, *name, rule->action, rule->arguments.items, rule->arguments.count, err));
		for (size_t i = 0; alternatives && i < rule->arguments.count; i++)
			TRY(add_one(c, *name, rule->action, &rule->arguments.items[i], 1, err));
	}
	return 0;
}

static int export(struct compiler *c, struct error *err)
{
	AUTO_CLOSE int fd = memfd_create("seccomp", MFD_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "make a file for libseccomp's program");
	int result = c->lib.seccomp_export_bpf(c->filter, fd);
	if (result < 0)
		return error_from_code(err, -result, "compile the filter");
	if (lseek(fd, 0, SEEK_SET) < 0)
		return error_from_errno(err, "read libseccomp's program");

	struct bytes program;
	TRY(file_read_fd(c->arena, fd, "libseccomp's program", INPUT_FILE_MAX, &program, err));
	c->layer.code = (struct bpf_code){ (const void *)program.data, program.size / sizeof(struct sock_filter) };
	return 0;
}

static int compile(struct compiler *c, struct error *err)
{
	int result = 0;
	if (c->origin == SECCOMP_FROM_US)
		result = c->lib.seccomp_attr_set(c->filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	/* An architecture that this kernel cannot run needs no rules. */
	for (size_t i = 1; i < COUNT_OF(seccomp_abis) && result == 0; i++)
		if (covers(c->list, &seccomp_abis[i]))
			result = c->lib.seccomp_arch_add(c->filter, seccomp_abis[i].token);
	if (result < 0)
		return error_from_code(err, -result, "set the filter's architectures");
	FOR_EACH(rule, c->list->rules)
		TRY(add_rule(c, rule, err));
	return export(c, err);
}

static void override(struct compiler *c, const struct seccomp_abi *abi, uint32_t first, uint32_t last, uint32_t action)
{
	*LIST_PUSH(c->arena, c->layer.overrides) = (struct seccomp_override){ abi->arch, first, last, action };
}

/*
 * libseccomp turns a rule for socket() into one for socketcall() as well, whose real arguments lie in memory that no
 * filter can read. That would reopen every family, so only a rule that names socketcall counts.
 */
static void override_socketcall(struct compiler *c, const struct seccomp_abi *abi)
{
	int number = c->lib.seccomp_syscall_resolve_name_arch(abi->token, "socketcall");
	if (number < 0)
		return;
	uint32_t action = c->list->default_action;
	FOR_EACH(rule, c->list->rules)
		if (strings_contain(rule->names, "socketcall"))
			action = rule->action;
	override(c, abi, (uint32_t)number, (uint32_t)number, action);
}

static bool denies(uint32_t action)
{
	action &= SECCOMP_RET_ACTION_FULL;
	return action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_TRACE;
}

/* Applies rules without arguments to the calls that libseccomp does not know; calls newer than the list get ENOSYS. */
static void override_recent(struct compiler *c, const struct seccomp_abi *abi)
{
	bool done[COUNT_OF(seccomp_recent_calls)] = { 0 };
	int highest = 0;
	FOR_EACH(rule, c->list->rules) {
		FOR_EACH(name, rule->names) {
			int number = c->lib.seccomp_syscall_resolve_name_arch(abi->token, *name);
			int recent = number == __NR_SCMP_ERROR && rule->arguments.count == 0 ? find_recent(*name) : -1;
			if (recent >= 0)
				number = (int)abi->first + SECCOMP_RECENT_FIRST + recent;
			if (recent >= 0 && !done[recent] && rule->action != c->list->default_action) {
				override(c, abi, (uint32_t)number, (uint32_t)number, rule->action);
				done[recent] = true;
			}
			if (number > highest)
				highest = number;
		}
	}
	if (highest > 0 && denies(c->list->default_action))
		override(c, abi, (uint32_t)highest + 1, abi->last, SECCOMP_RET_ERRNO | ENOSYS);
}

int seccomp_layer_compile(struct arena *arena, const struct spec_seccomp *list, enum seccomp_origin origin,
                          struct seccomp_layer *out, struct error *err)
{
	struct compiler c = { .arena = arena, .list = list, .origin = origin };
	TRY(load(&c.lib, err));
	if (c.lib.seccomp_api_set(API_LEVEL) < 0)
		return error_set(err, ELIBBAD, "libseccomp is too old; install 2.5 or later");
	c.filter = c.lib.seccomp_init(list->default_action);
	if (!c.filter)
		return error_set(err, EINVAL, "libseccomp refuses the default action %#x", list->default_action);
	int result = compile(&c, err);
	c.lib.seccomp_release(c.filter);
	TRY(result);

	FOR_EACH_IN_TABLE(abi, seccomp_abis) {
		if (!covers(list, abi))
			continue;
		if (origin == SECCOMP_FROM_US)
			override_socketcall(&c, abi);
		override_recent(&c, abi);
	}
	*out = c.layer;
	return 0;
}

int seccomp_check_names(struct strings names, struct error *err)
{
	struct libseccomp lib;
	TRY(load(&lib, err));
	FOR_EACH(name, names)
		if (native_number(&lib, *name) == __NR_SCMP_ERROR && find_recent(*name) < 0)
			return error_set(err, EINVAL, "\"%s\" is not a system call; check its spelling", *name);
	return 0;
}
