/* System calls, with no C library in between. */
#include <errno.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

#define CALL(name) .text = #name, .number = SYS_##name

static const struct call {
	const char *text;
	long number;
} calls[] = {
	{ CALL(add_key) },
	{ CALL(bpf) },
	{ CALL(clone) },
	{ CALL(clone3) },
	{ CALL(delete_module) },
	{ CALL(finit_module) },
	{ CALL(fsopen) },
	{ CALL(getpgid) },
	{ CALL(getppid) },
	{ CALL(getsid) },
	{ CALL(init_module) },
	{ CALL(io_uring_enter) },
	{ CALL(io_uring_setup) },
	{ CALL(ioctl) },
	{ CALL(keyctl) },
	{ CALL(mknodat) },
	{ CALL(mount) },
	{ CALL(move_mount) },
	{ CALL(open_tree) },
	{ CALL(openat) },
	{ CALL(perf_event_open) },
	{ CALL(pivot_root) },
	{ CALL(process_mrelease) },
	{ CALL(ptrace) },
	{ CALL(request_key) },
	{ CALL(setns) },
	{ CALL(socket) },
	{ CALL(umount2) },
	{ CALL(unshare) },
	{ CALL(userfaultfd) },
};

static long call_number(const char *text)
{
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
		if (strcmp(calls[i].text, text) == 0)
			return calls[i].number;
	return number(text);
}

int probe_syscall(char **args)
{
	long zeros[512] = { 0 };
	long values[6] = { 0 };

	for (size_t i = 0; i < 6 && args[i + 1]; i++) {
		const char *text = args[i + 1];
		if (text[0] == '=')
			values[i] = (long)(text + 1);
		else
			values[i] = strcmp(text, "zeros") == 0 ? (long)zeros : number(text);
	}
	return report(syscall(call_number(args[0]), values[0], values[1], values[2], values[3], values[4], values[5]));
}

int probe_i386(char **args)
{
#ifdef __x86_64__
	int result = (int)number(args[0]);
	long argument = args[1] ? number(args[1]) : 0;

	__asm__ volatile("int $0x80" : "+a"(result) : "b"(argument), "c"(0) : "r8", "r9", "r10", "r11", "memory");
	errno = -result;
	return report(result);
#else
	fprintf(stderr, "probe: cannot make i386 call %s on this architecture\n", args[0]);
	return 1;
#endif
}

int probe_with_key(char **args)
{
	must(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL), "join a keyring");
	must(syscall(SYS_add_key, "user", args[0], "x", 1, KEY_SPEC_SESSION_KEYRING), "add a key");
	return must(execvp(args[1], args + 1), args[1]);
}
