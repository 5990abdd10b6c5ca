#!/usr/bin/env bats
# containerd's own runc shim, with runberm as its binary.

load common

IMAGE=localhost/busybox:latest

setup() {
	setup_test
	setup_containerd
}

task_is() {
	[[ $(ctr tasks list | awk '$1 == "c" { print $3 }') == "$1" ]]
}

@test "ctr run is contained, and passes on the output and the status" {
	run -42 ctr_run --rm "$IMAGE" c sh -c 'grep -E "^(CapBnd|NoNewPrivs|Seccomp):" /proc/self/status | xargs; exit 42'
	assert_output "CapBnd: 00000000000004fb NoNewPrivs: 1 Seccomp: 2"
	assert_nothing_left
}

@test "ctr run gives a terminal" {
	run -0 on_terminal ctr --address "$CONTAINERD_SOCKET" run --runc-binary "$RUNBERM" --runc-root "$STATE_ROOT" \
		--rm --tty "$IMAGE" c tty
	assert_output_has /dev/pts/0
}

@test "exec, ps, metrics, pause, resume, kill and delete work on a task" {
	ctr_run --detach --null-io --seccomp --memory-limit 67108864 "$IMAGE" c sleep 3600
	run -5 ctr tasks exec --exec-id e c sh -c 'echo hello; exit 5'
	assert_output hello
	run -0 ctr tasks ps c
	assert_equal "${#lines[@]}" 2
	run -0 ctr tasks metrics c
	assert_output_matches 'pids.current +1'

	ctr tasks pause c
	task_is PAUSED
	ctr tasks resume c
	task_is RUNNING
	ctr tasks kill --signal KILL c
	wait_until task_is STOPPED
	run ctr tasks delete c
	assert_output_has 137
	ctr containers delete c
	assert_nothing_left
}

@test "the runtime's error reaches ctr" {
	run ! ctr_run --rm "$IMAGE" c no-such-command
	assert_output_has "executable file not found"
	run ! ctr_run --rm --privileged "$IMAGE" c true
	assert_output_matches 'profile .*default.* forbids'
	assert_nothing_left
}
