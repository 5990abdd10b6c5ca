#include "supervisor/lesson.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/in_root.h"
#include "sandbox/seccomp_lesson.h"
#include "sandbox/seccomp_notice.h"
#include "supervisor/watch.h"

/* By the start of their names, which covers the "32" forms. */
static const struct id_call {
	const char *name;
	unsigned ids; /* how many of its arguments are ids; 0 if they are in memory */
	bool is_group;
} id_calls[] = {
	{ "setuid", 1, false },    { "setfsuid", 1, false }, { "setreuid", 2, false },
	{ "setresuid", 3, false }, { "setgid", 1, true },    { "setfsgid", 1, true },
	{ "setregid", 2, true },   { "setresgid", 3, true }, { "setgroups", 0, true },
};

static const struct id_call *find_id_call(const char *name)
{
	FOR_EACH_IN_TABLE(call, id_calls)
		if (starts_with(name, call->name))
			return call;
	return NULL;
}

bool lesson_needs_every(const char *call)
{
	/* The init's exit_group is the last notification, and so shows whether any before it was lost. */
	return find_id_call(call) || starts_with(call, "execve") || streq(call, "exit_group");
}

/* make and posix_spawn set the ids that they have already, which takes no capability. */
static void note_ids(const struct watch *watch, const struct id_call *kind, const struct seccomp_data *call)
{
	const struct spec_process *process = &watch->plan->process->spec;
	struct seccomp_findings *findings = watch->plan->seccomp.lesson->findings;
	bool other = kind->ids == 0;
	for (unsigned i = 0; i < kind->ids; i++) {
		uint32_t id = (uint32_t)call->args[i];
		other |= id != UINT32_MAX && id != (kind->is_group ? process->gid : process->uid);
	}
	*(kind->is_group ? &findings->took_other_gid : &findings->took_other_uid) |= other;
}

/* If we cannot tell, it may. */
static bool may_lead_to_tmp(const char *link)
{
	char start[sizeof("/tmp/")] = "";
	return readlink(link, start, sizeof(start) - 1) < 0 || streq(start, "/tmp/");
}

static bool executes_from_tmp(const struct watch *watch, const struct seccomp_notif *call)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error ignored;
	const char *path = calls_read_path(&arena, call, "execve");
	if (!path)
		return true;
	AUTO_CLOSE int fd = in_root_open(watch->setup.init->root_fd, path, O_PATH, &ignored);
	return fd >= 0 ? may_lead_to_tmp(arena_printf(&arena, "/proc/self/fd/%d", fd))
	               : fd != -ENOENT && fd != -ENOTDIR;
}

static bool runs_code_from_tmp(const struct watch *watch, const struct seccomp_notif *call, const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };
	/* The first is the init's, whose memory is closed to us, and which finds /tmp empty. */
	if (streq(name, "execve"))
		return watch->plan->seccomp.lesson->findings->execs++ > 0 && executes_from_tmp(watch, call);
	if (starts_with(name, "mmap") && (call->data.args[2] & PROT_EXEC) && !(call->data.args[3] & MAP_ANONYMOUS))
		return may_lead_to_tmp(arena_printf(&arena, "/proc/%u/fd/%d", call->pid, (int)call->data.args[4]));
	return streq(name, "execveat");
}

bool lesson_observe(struct watch *watch, const struct seccomp_notif *call, const struct seccomp_notice *notice)
{
	const struct seccomp_lesson *lesson = watch->plan->seccomp.lesson;
	struct seccomp_findings *findings = lesson->findings;
	if (findings->received++ == 0)
		findings->first_id = call->id;
	findings->last_id = call->id;

	bool allowed = seccomp_lesson_verdict(lesson->plain, &call->data) == SECCOMP_RET_ALLOW;
	if (allowed || notice->class == SECCOMP_CLASS_WRITE)
		seccomp_lesson_note(lesson, &call->data);
	if (!allowed)
		return false;
	const struct id_call *id_call = find_id_call(notice->name);
	if (id_call)
		note_ids(watch, id_call, &call->data);
	findings->ran_from_tmp = findings->ran_from_tmp || runs_code_from_tmp(watch, call, notice->name);
	return true;
}
