#!/usr/bin/env bats
# What the allow-lists of `default` and `strict` leave out. The control is the same call under `compat`.
# Arguments are chosen so that a call which gets through does nothing, or nothing outside the container.

load common

setup() {
	setup_test
	install_probe
}

# assert_left_out ANSWER CALL...: each call (a probe's arguments) gets an answer that matches under both profiles,
# and another one from the kernel itself. A call to which this kernel says the same proves nothing, and is passed over.
assert_left_out() {
	local answer=$1 call script='' i
	shift
	for call; do
		script+="probe $call;"
	done

	keep_config
	use_profile compat
	set_capabilities SYS_ADMIN SYS_MODULE SYS_PTRACE NET_RAW
	contained "$script"
	local calls=("$@") control answers shown=0
	mapfile -t control <<<"$output"

	restore_config
	for profile in default strict; do
		# To see the filter's answer, which strict would not let the probe live to print.
		custom_profile "$profile" '{supervisor: {on_escape: "record"}}'
		contained "$script"
		mapfile -t answers <<<"$output"
		for i in "${!calls[@]}"; do
			[[ ${answers[i]} =~ ^($answer)$ ]] || fail "$profile: ${calls[i]}: ${answers[i]}, not $answer"
			[[ ${answers[i]} == "${control[i]}" ]] || shown=1
		done
	done
	((shown)) || skip "this kernel refuses all of these itself"
}

# Where the kernel would refuse for want of a capability, only this shows that the filter refuses first.
assert_filtered() {
	use_profile compat
	local call
	for call; do
		contained "probe $call"
		[[ $output != EPERM ]] || fail "the control for $call is refused too"
	done
	assert_left_out 'EPERM|ENOSYS' "$@"
}

@test "io_uring is left out" {
	assert_filtered 'syscall io_uring_enter -1'
	assert_left_out 'EPERM|ENOSYS' 'syscall io_uring_setup 1 zeros'
}

@test "bpf is left out" {
	assert_filtered 'syscall bpf 9999'
}

@test "userfaultfd is left out" {
	assert_filtered 'syscall userfaultfd 1'
}

@test "perf_event_open is left out" {
	assert_filtered 'syscall perf_event_open 0 0 -1 -1 -1'
}

@test "keyrings are left out" {
	assert_filtered 'syscall keyctl 0 -3' 'syscall add_key' 'syscall request_key'
}

@test "new namespaces are left out" {
	local flag calls=()
	for flag in 0x10000000 0x20000 0x40000000 0x20000000 0x8000000 0x4000000 0x2000000; do
		# CLONE_SIGHAND without CLONE_VM is invalid, so no child is made.
		calls+=("syscall unshare $flag" "syscall clone $((flag | 0x800))")
	done
	assert_left_out EPERM "${calls[@]}"
	restore_config
	assert_filtered 'syscall unshare 0x10000000' 'syscall clone 0x10000800' 'syscall setns -1'
}

@test "mounts are left out" {
	assert_filtered 'syscall mount' 'syscall umount2' 'syscall open_tree -1'
	assert_left_out 'EPERM|ENOSYS' 'syscall fsopen' 'syscall move_mount -1 0 -1' 'syscall pivot_root'
}

@test "modules are left out" {
	assert_left_out EPERM 'syscall init_module' 'syscall finit_module -1' 'syscall delete_module'
}

@test "TIOCSTI is left out, whatever the upper half of the request holds" {
	assert_filtered 'syscall ioctl -1 0x5412' 'syscall ioctl -1 0x100005412'
	assert_prints 'probe syscall ioctl -1 0x5401' EBADF
}

@test "clone3 and calls newer than the list answer ENOSYS" {
	assert_left_out ENOSYS 'syscall clone3' 'syscall 900'
}

@test "unix, inet and route netlink sockets are allowed" {
	local script='for kind in "1 1" "2 1" "2 2" "10 1" "16 3 0"; do probe syscall socket $kind; done'
	use_profile compat
	contained "$script"
	local unfiltered=$output
	assert_output_has ok
	for profile in default strict; do
		use_profile "$profile"
		assert_prints "$script" "$unfiltered"
	done
}

@test "other socket families answer EAFNOSUPPORT" {
	# A type of 15 is invalid, so the kernel stops before it would load a family's module.
	assert_left_out EAFNOSUPPORT 'syscall socket '{5,15,21,29,38,40,44,0x100000026}' 15'
}

@test "other netlink protocols answer EPROTONOSUPPORT" {
	assert_left_out EPROTONOSUPPORT 'syscall socket 16 3 '{9,12,15,16}
}

@test "packet and raw IP sockets are refused" {
	assert_left_out 'EPERM|EAFNOSUPPORT' 'syscall socket 17 3' 'syscall socket 2 3 1' 'syscall socket 2 10'
}

@test "the i386 and x32 ABIs are no way round the list" {
	[[ $(uname -m) == x86_64 ]] || skip "needs x86_64"
	[[ $("$PROBE" i386 20) == ok ]] || skip "needs the i386 ABI"
	# unshare, and socketcall's socket
	local script='for call in "i386 310 0x10000000" "i386 102 1" "syscall 0x40000110 0x10000000"; do
		probe $call || echo killed; done'
	use_profile compat
	contained "$script"
	assert_output_matches '^ok.EFAULT'
	for profile in default strict; do
		use_profile "$profile"
		contained "$script"
		assert_output_matches $'^((EPERM|ENOSYS|killed)\n?){3}$'
	done
}

@test "a bundle that allows a call cannot add it to the list" {
	edit_config '.linux.seccomp = {defaultAction: "SCMP_ACT_LOG", syscalls: [{names: ["unshare"], action: "SCMP_ACT_ALLOW"}]}'
	assert_filtered 'syscall unshare 0x10000000'
}

@test "an exec is held to the list too" {
	start_idle
	assert_equal "$(inside 'probe syscall unshare 0x10000000')" EPERM
}
