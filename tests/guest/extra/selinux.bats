#!/usr/bin/env bats
# SELinux, enforcing Debian's policy for containers: tests/guest/run --alone --with selinux tests/guest/extra/selinux.bats
# shellcheck disable=SC2016

load ../../integration/common

PROCESS=system_u:system_r:container_t:s0:c1,c2
FILES=system_u:object_r:container_file_t:s0:c1,c2
ANOTHERS=system_u:object_r:container_file_t:s0:c3,c4

setup() {
	[[ $(cat /sys/fs/selinux/enforce 2>/dev/null) == 1 ]] || skip "needs SELinux to be enforcing"
	setup_test
	plant_canary
	chcon -R "$ANOTHERS" "$CANARY"
}

label_container() {
	chcon -R "$FILES" "$ROOTFS"
	edit_config --arg process "$PROCESS" --arg files "$FILES" '.process.selinuxLabel = $process | .linux.mountLabel = $files'
}

# reported COMMAND...: prints the command's output. The policy lets a container write to no pipe of an administrator's.
reported() {
	local status=0
	: >"$WORK/report"
	chcon "$FILES" "$WORK/report"
	"$@" </dev/null &>>"$WORK/report" || status=$?
	tr -d '\0' <"$WORK/report"
	return "$status"
}

@test "the label applies to run and exec, and another container's file is denied to both" {
	label_container
	add_mount bind "$CANARY" /canary bind ro
	local probe='cat /proc/self/attr/current /canary/secret'
	set_script "$probe"
	run -1 reported runberm run c
	assert_output_matches "^$PROCESS.*Permission denied"
	start_idle
	run -1 reported inside "$probe"
	assert_output_matches "^$PROCESS.*Permission denied"

	# The controls: a process with the file's categories, and a file with the process's.
	assert_equal "$(reported runberm exec --process-label "${PROCESS%:*}:c1.c4" c cat /canary/secret)" "the host's secret"
	chcon -R "$FILES" "$CANARY"
	assert_equal "$(reported inside 'cat /canary/secret')" "the host's secret"
}

@test "the overlay, on tmpfs or on a disk, and each tmpfs have the mount label, and can be written" {
	label_container
	writable_root
	local profile root path
	for profile in default ci; do
		use_profile "$profile"
		start_idle
		inside 'echo new >/new; echo more >>/etc/passwd; echo new >/dev/shm/new'
		root=/proc/$(container_field c .pid)/root
		for path in / /new /etc/passwd /dev /dev/null /dev/pts /dev/shm/new /dev/mqueue; do
			assert_equal "$profile $path $(stat -c %C "$root$path")" "$profile $path $FILES"
		done
		runberm delete --force c
	done
}

@test "a label that the policy lacks is refused, check finds SELinux, and a task runs" {
	edit_config '.process.selinuxLabel = "system_u:system_r:no_such_t:s0"'
	assert_refused selinuxLabel "not a valid context"
	run -0 runberm check
	assert_output_matches 'ok +selinux'
	runberm task -- true
}

@test "podman's labels apply, and keep a canary from its container unless it is relabelled" {
	setup_podman
	mkdir "$WORK/out"
	local run=(podman run --rm --network none --volume "$WORK/out:/out:Z") probe=(localhost/busybox
		sh -c 'exec >/out/report 2>&1; echo new >/tmp/new && cat /proc/self/attr/current /canary/secret')
	run -1 "${run[@]}" --volume "$CANARY:/canary" "${probe[@]}"
	output=$(tr -d '\0' <"$WORK/out/report")
	assert_output_matches ':container_t:s0:c[0-9]+,c[0-9]+.*/canary/secret.: Permission denied$'
	"${run[@]}" --volume "$CANARY:/canary:Z" "${probe[@]}"
	grep -aq "the host's secret" "$WORK/out/report"
}

@test "at level vm, KVM has the mount label; a policy that keeps the monitor from running is named" {
	require_vm
	expect_leftover '^state /var/lib/runberm/vm/(image|lock|snapshots)$'
	setup_podman
	local options=(--network none --annotation io.runberm.level=vm)
	podman create --name c "${options[@]}" localhost/busybox true
	podman init c
	assert_equal "$(stat -c %C "/proc/$(podman inspect -f '{{.State.Pid}}' c)/root/dev/kvm")" \
		"$(podman inspect -f '{{.MountLabel}}' c)"
	run ! podman start --attach c
	assert_output_matches 'runberm-monitor: permission denied.*label=disable'
	podman rm c
	run -0 podman run --rm --security-opt label=disable "${options[@]}" localhost/busybox echo ran
	assert_output ran
}
