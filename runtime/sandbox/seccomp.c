#include "sandbox/seccomp.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/seccomp_cache.h"
#include "sandbox/seccomp_compile.h"
#include "sandbox/seccomp_generated.h"
#include "sandbox/seccomp_lesson.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

static bool find_shipped(const struct seccomp_plan *plan, struct bpf_code *out)
{
	if (plan->bundle || plan->only.count > 0 || plan->allow.count > 0 || plan->deny.count > 0)
		return false;
	for (size_t i = 0; i < seccomp_shipped_count; i++) {
		const struct seccomp_shipped *shipped = &seccomp_shipped[i];
		if (streq(shipped->allow_list, plan->allow_list) && shipped->notify == plan->notify &&
		    shipped->notify_writes == plan->notify_writes) {
			*out = (struct bpf_code){ &seccomp_shipped_instructions[shipped->start], shipped->count };
			return true;
		}
	}
	return false;
}

static int find_or_compile(struct arena *arena, const struct seccomp_plan *plan, const char *cache,
                           struct bpf_code *out, struct error *err)
{
	if (find_shipped(plan, out))
		return 0;
	if (!cache)
		return seccomp_compile(arena, plan, out, err);

	struct bytes key = seccomp_cache_key(arena, plan);
	if (seccomp_cache_find(arena, cache, key, out))
		return 0;
	TRY(seccomp_compile(arena, plan, out, err));
	seccomp_cache_store(cache, key, *out);
	return 0;
}

/* The kernel checks the flags before it looks for the program. */
static bool kernel_takes(uint32_t flags)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, NULL) < 0 && errno == EFAULT;
}

static uint32_t choose_flags(const struct seccomp_plan *plan, enum seccomp_listener listener)
{
	/* With an allow-list, the host's own setting for speculation stands unless the bundle says otherwise. */
	uint32_t asked = plan->allow_list ? 0 : SECCOMP_FILTER_FLAG_SPEC_ALLOW;
	if (plan->bundle && plan->bundle->flags_given)
		asked = plan->bundle->flags;
	/* TSYNC has nothing to do in a process of one thread. */
	uint32_t flags = asked & (SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW);
	if (listener == SECCOMP_LISTENER_NONE)
		return flags;

	flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER;
	/* Without it, a signal restarts a call that the listener has already seen. Linux has it from 5.19. */
	bool killable = listener == SECCOMP_LISTENER_SUPERVISOR || (asked & SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
	if (killable && kernel_takes(flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV))
		flags |= SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
	return flags;
}

int seccomp_prepare(struct arena *arena, const struct seccomp_plan *plan, const char *cache,
                    struct seccomp_program *out, struct error *err)
{
	if (!plan->allow_list && plan->deny.count > 0)
		return error_set(err, EINVAL,
		                 "the profile denies %s but has no seccomp allow-list to take it from; "
		                 "give it one",
		                 plan->deny.items[0]);
	if (!plan->allow_list && !plan->bundle) {
		*out = (struct seccomp_program){ 0 };
		return 0;
	}
	struct bpf_code code;
	TRY(find_or_compile(arena, plan, cache, &code, err));
	if (plan->lesson) {
		plan->lesson->plain = code;
		TRY(seccomp_lesson_filter(arena, plan->lesson, &code, err));
	}
	enum seccomp_listener listener = seccomp_listener_of(plan);
	*out = (struct seccomp_program){ code.items, code.count, choose_flags(plan, listener), listener };
	return 0;
}

static int install_failed(struct error *err)
{
	int result = error_from_errno(err, "load the seccomp filter");
	switch (-result) {
	case EACCES:
		return error_hint(err, "it needs noNewPrivileges or CAP_SYS_ADMIN");
	case EBUSY:
		return error_hint(err, "a process can have one seccomp listener, and an enclosing sandbox holds it");
	case EINVAL:
	case ENOSYS:
		return error_hint(err, "use a kernel with CONFIG_SECCOMP_FILTER");
	default:
		return result;
	}
}

int seccomp_install(const struct seccomp_program *program, int *listener_fd, struct error *err)
{
	long result = 0;
	if (program->count > 0) {
		struct sock_fprog filter = { (unsigned short)program->count,
			                     (struct sock_filter *)program->instructions };
		result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, program->flags, &filter);
	}
	if (result < 0)
		return install_failed(err);
	*listener_fd = program->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER ? (int)result : -1;
	return 0;
}
