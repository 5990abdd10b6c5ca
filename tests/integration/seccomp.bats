#!/usr/bin/env bats
# The bundle's own seccomp section.

load common

setup() {
	setup_test
	install_probe
}

# set_rules JQ-LIST: a filter that allows all else.
set_rules() {
	edit_config ".linux.seccomp = {defaultAction: \"SCMP_ACT_ALLOW\", syscalls: $1}"
}

@test "compat with no seccomp section installs no filter" {
	use_profile compat
	assert_prints 'grep ^Seccomp_filters: /proc/self/status' "$(grep ^Seccomp_filters: /proc/self/status)"
}

@test "a rule answers with its errno, or EPERM, under every profile" {
	set_rules '[{names: ["getsid"], action: "SCMP_ACT_ERRNO", errnoRet: 33}, {names: ["getpgid"], action: "SCMP_ACT_ERRNO"}]'
	for profile in compat default strict; do
		use_profile "$profile"
		assert_prints 'for call in getsid getpgid getppid; do probe syscall $call; done' EDOM EPERM ok
	done
}

@test "the kill and trap actions end the process with SIGSYS, and log lets it pass" {
	set_command sh -c 'probe syscall getsid; exit $?'
	for pair in KILL:159 KILL_THREAD:159 KILL_PROCESS:159 TRAP:159 LOG:0; do
		set_rules "[{names: [\"getsid\"], action: \"SCMP_ACT_${pair%:*}\"}]"
		run "-${pair#*:}" runberm run c
	done
}

@test "each comparison of an argument matches what it should" {
	local script='for value in 4 5 6 0x100000005; do probe syscall getppid 0 $value; done | xargs'
	while read -r op expected; do
		set_rules "[{names: [\"getppid\"], action: \"SCMP_ACT_ERRNO\", errnoRet: 33,
			args: [{index: 1, op: \"SCMP_CMP_$op\", value: 5, valueTwo: 4}]}]"
		for profile in compat default; do
			use_profile "$profile"
			contained "$script"
			assert_equal "$op $output" "$op $expected"
		done
	done <<-END
		EQ ok EDOM ok ok
		NE EDOM ok EDOM EDOM
		LT EDOM ok ok ok
		LE EDOM EDOM ok ok
		GT ok ok EDOM EDOM
		GE ok EDOM EDOM EDOM
		MASKED_EQ EDOM ok EDOM ok
	END
}

@test "conditions on different arguments must all hold" {
	set_rules '[{names: ["getppid"], action: "SCMP_ACT_ERRNO",
		args: [{index: 0, op: "SCMP_CMP_EQ", value: 1}, {index: 1, op: "SCMP_CMP_EQ", value: 2}]}]'
	assert_prints 'for values in "1 2" "1 0" "0 2"; do probe syscall getppid $values; done' EPERM ok ok
}

@test "a rule that repeats the default action, an unknown call and the flags are accepted" {
	set_rules '[{names: ["getppid"], action: "SCMP_ACT_ALLOW"}, {names: ["no_such_call", "getsid"], action: "SCMP_ACT_ERRNO"}]'
	edit_config '.linux.seccomp.flags = ["SECCOMP_FILTER_FLAG_LOG", "SECCOMP_FILTER_FLAG_SPEC_ALLOW", "SECCOMP_FILTER_FLAG_TSYNC"]'
	assert_prints 'probe syscall getsid' EPERM
}

@test "a call newer than the bundle's list answers ENOSYS, and an older one the list's errno" {
	require_kernel 5.15
	use_profile compat
	assert_prints 'probe syscall process_mrelease -1' EBADF
	edit_config --argjson names "$(json_list arch_prctl brk capget capset chdir clone close close_range dup2 dup3 execve \
		exit exit_group fcntl fstat futex getcwd getpid getppid getrandom getuid mmap mprotect munmap newfstatat openat \
		prctl prlimit64 read readlink readlinkat recvmsg rseq rt_sigaction rt_sigprocmask sendmsg sendto set_robust_list \
		set_tid_address wait4 write)" \
		'.linux.seccomp = {defaultAction: "SCMP_ACT_ERRNO", syscalls: [{$names, action: "SCMP_ACT_ALLOW"}]}'
	set_command probe syscall process_mrelease -1
	assert_equal "$(runberm run c)" ENOSYS
	set_command probe syscall getsid
	assert_equal "$(runberm run c)" EPERM
}

@test "a filter is installed without no_new_privs, for a user with no capabilities" {
	use_profile compat
	edit_config '.process.noNewPrivileges = false | .process.user.uid = 1000 | del(.process.capabilities)'
	set_rules '[{names: ["getsid"], action: "SCMP_ACT_ERRNO"}]'
	assert_prints 'probe syscall getsid; grep -E "^(CapPrm|NoNewPrivs)" /proc/self/status | cut -f2' \
		EPERM 0000000000000000 0
}

@test "a changed section is never served from the cache, nor is a damaged cache" {
	for pair in 33:EDOM 34:ERANGE 33:EDOM; do
		set_rules "[{names: [\"getsid\"], action: \"SCMP_ACT_ERRNO\", errnoRet: ${pair%:*}}]"
		assert_prints 'probe syscall getsid' "${pair#*:}"
	done
	find "$STATE_ROOT" -type f -exec truncate --size=-8 {} +
	assert_prints 'probe syscall getsid' EDOM
}

start_agent() {
	rm -f "$WORK/agent"
	background "$PROBE" agent "$WORK/agent" 33 >"$WORK/message"
	wait_until test -S "$WORK/agent"
}

notify_on() {
	set_rules "[{names: [\"$1\"], action: \"SCMP_ACT_NOTIFY\"}]"
	edit_config --arg listenerPath "$WORK/agent" '.linux.seccomp += {$listenerPath, listenerMetadata: "note"}'
}

@test "the agent at listenerPath gets the listener and the state, and answers for the kernel" {
	notify_on getsid
	for profile in compat default; do
		use_profile "$profile"
		start_agent
		assert_prints 'probe syscall getsid' EDOM
		jq -e '.fds == ["seccompFd"] and .metadata == "note" and .state.id == "c" and .pid > 1' "$WORK/message"
	done
}

@test "an exec sends the agent a listener of its own" {
	notify_on getsid
	start_agent
	start_idle
	start_agent
	assert_equal "$(inside 'probe syscall getsid')" EDOM
}

@test "a listenerPath where nobody listens is an error that names it" {
	notify_on getsid
	assert_refused "$WORK/agent"
}
