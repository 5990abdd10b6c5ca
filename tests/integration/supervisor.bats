#!/usr/bin/env bats
# The supervisor's life, its deadline, and the reason that it gives for an end.
# shellcheck disable=SC2016

load common
load supervisor

setup() {
	setup_supervisor_test
}

@test "a clean run prints nothing more, and leaves a sealed log and no process" {
	annotate io.runberm.agent builder
	set_script 'echo hello; exit 3'
	run -3 runberm run c
	assert_output hello
	assert_end exited 3
	assert_denials
	assert_equal "$(records start .caller.agent)" builder
	assert_nothing_left
}

@test "compat has no supervisor and no log, unless a timeout needs one" {
	use_profile compat
	start_idle
	assert_equal "$(supervisor_of c) $(latest_log)" "0 "
	runberm delete --force c

	annotate io.runberm.timeout 100ms
	set_command sleep 3600
	run -137 runberm run c
	assert_end timeout 124
}

@test "the supervisor is outside the container, and holds nothing of its caller's" {
	exec 7>"$WORK/inherited"
	start_idle
	local init pid
	init=$(container_field c .pid)
	for pid in "$(supervisor_of c)" "$(watchdog_of c)"; do
		[[ $(readlink "/proc/$pid/ns/pid") == "$(readlink /proc/self/ns/pid)" ]]
		[[ $(cgroup_of "$pid" pids) != "$(cgroup_of "$init" pids)" ]]
		[[ $(ps -o sid= -p "$pid") != "$(ps -o sid= -p $$)" ]]
		run -0 ls -l "/proc/$pid/fd" "/proc/$pid/cwd"
		assert_output_lacks "$WORK"
	done
}

@test "an idle supervisor is never woken, and holds little memory" {
	start_idle
	local pid
	pid=$(supervisor_of c)
	sleeps_without_timeout() {
		local before
		before=$(grep ctxt_switches "/proc/$pid/status")
		sleep 1
		[[ $(grep ctxt_switches "/proc/$pid/status") == "$before" ]]
	}
	wait_until sleeps_without_timeout
	! grep -q libasan "/proc/$pid/maps" || return 0
	(($(awk '/^Private_Dirty/ { print $2 }' "/proc/$pid/smaps_rollup") <= 500))
}

@test "a detached container's status is recorded by the time that delete returns" {
	require_kernel 6.15
	set_script 'exit 7'
	detached runberm create c
	runberm start c
	wait_for_status c stopped
	runberm delete c
	has_record seal
	assert_end exited 7
	assert_nothing_left
}

@test "a signal is told from an exit with the same status" {
	set_script 'exit 137'
	run -137 runberm run c
	assert_end exited 137

	set_script 'echo ready; sleep 3600'
	start_attended
	runberm kill c KILL
	assert_caller_exits 137
	assert_end signaled 137
}

@test "the deadline warns, then asks every process to end" {
	annotate io.runberm.timeout 2s
	set_script '(trap "echo child heard; exit" TERM; while :; do sleep 1 || :; done) & wait'
	run -0 runberm run c
	assert_output_has "child heard"
	assert_output_has "timeout of 2s"
	assert_end timeout 124
	assert_equal "$(records warning .message)" "200ms left of the timeout of 2s"
	assert_denials "limit timeout 1"
}

@test "the deadline kills what ignores it, what is frozen, and what floods the supervisor" {
	annotate io.runberm.timeout 500ms
	set_script 'trap "" TERM; for i in 1 2 3; do while :; do probe syscall bpf; done >/dev/null & done; wait'
	run -137 runberm run c
	assert_end timeout 124
	(($(wc -l <"$(latest_log)") < 10))

	annotate io.runberm.timeout 3s
	start_idle
	runberm pause c
	wait_for_status c stopped
	assert_end timeout 124
}

@test "the deadline runs from the start, not from the create" {
	annotate io.runberm.timeout 200ms
	set_command sleep 3600
	detached runberm create c
	sleep 1
	has_status c created
	runberm start c
	wait_for_status c stopped
	assert_end timeout 124
}

@test "a timeout above the ceiling is refused, and the refusal is recorded" {
	use_profile strict
	annotate io.runberm.timeout 2m
	assert_refused "ceilings.timeout is 1m"
	assert_end refused 125
}

@test "a create that fails is recorded, before or after the supervisor exists" {
	set_command no-such-command
	assert_refused no-such-command
	assert_end refused 125

	set_command true
	assert_error --pid-file -- runberm run --pid-file /no/such/folder/pid c
	assert_end refused 125
	[[ $(records end .result.message) == *--pid-file* ]]
	assert_nothing_left
}

@test "running out of memory is the reason, and other limits are denials" {
	require_controller memory pids
	edit_config '.linux.resources += {memory: {limit: 33554432, swap: 33554432}, pids: {limit: 8}}'
	set_command probe allocate 128
	run -137 runberm run c
	assert_end oom 137
	assert_denials "limit memory 1"

	set_command probe fork 20
	runberm run c
	assert_end exited 0
	assert_equal "$(records denial .what)" pids
}

@test "a limit that is hit while the container runs on is recorded then" {
	require_controller memory
	edit_config '.linux.resources.memory = {limit: 33554432, swap: 33554432}'
	start_idle
	run -137 runberm exec c probe allocate 128
	wait_until has_record denial
	assert_equal "$(records denial .what)" memory
}

@test "a full overlay and a full tmpfs are denials" {
	writable_root
	custom_profile default '{overlay: {size: "1M"}}'
	contained 'head -c 2000000 /dev/zero >/big 2>/dev/null || :'
	assert_denials "limit disk 1"

	custom_profile strict '{overlay: {size: "1M"}}'
	contained 'head -c 2000000 /dev/zero >/tmp/big 2>/dev/null || :'
	assert_denials "limit disk 1"
}

@test "killing the supervisor ends a detached container, frozen and under another uid" {
	set_capabilities SETUID SETGID
	echo "other:x:1000:1000::/:/bin/sh" >>"$ROOTFS/etc/passwd"
	set_command su other -c 'exec sleep 3600'
	detached runberm run --detach c
	local init
	init=$(container_field c .pid)
	wait_until grep -q '^Uid:.1000' "/proc/$init/status"
	runberm pause c
	kill -KILL "$(supervisor_of c)"
	wait_until has_ended "$init"
	assert_end policy 137
	assert_equal "$(records end .result.message)" "its supervisor died"
	runberm audit verify "$(latest_log)"
	runberm delete c
	assert_nothing_left
}

@test "killing the supervisor ends a frozen container in the foreground" {
	set_script 'echo ready; sleep 3600'
	start_attended
	runberm pause c
	kill -KILL "$(supervisor_of c)"
	assert_caller_exits 137
	grep -q "its supervisor died" "$WORK/output"
	assert_end policy 137
	assert_nothing_left
}

@test "killing the watchdog ends the container, but lesser signals end neither" {
	start_idle
	kill -TERM "$(supervisor_of c)" "$(watchdog_of c)"
	inside true
	kill -KILL "$(watchdog_of c)"
	wait_for_status c stopped
	assert_end policy 137
	runberm delete c

	set_script 'echo ready; sleep 3600'
	start_attended
	kill -KILL "$CALLER"
	assert_caller_exits 137
	wait_for_status c stopped
	assert_end policy 137
	runberm delete c
	assert_nothing_left
}

@test "an exec that cannot reach the supervisor runs nothing" {
	start_idle
	assert_equal "$(inside 'echo ran')" ran
	rm "$STATE_ROOT/c/supervisor.sock"
	assert_error "cannot exec without supervision" -- runberm exec c echo ran
}

@test "a log that cannot be written is a warning, or a refusal if the profile demands one" {
	touch "$WORK/file"
	operator_config "{\"version\": 1, \"audit\": {\"directory\": \"$WORK/file/logs\"}}"
	set_command echo ran
	run -0 runberm run c
	assert_output_matches "warning: audit log.*ran"

	echo '{"version": 1, "supervisor": {"require_audit": true}}' >"$WORK/careful.json"
	assert_error "runs nothing without its audit log" -- runberm --profile "$WORK/careful.json" run c
	assert_nothing_left
}

@test "records lost to a full disk are reported by delete, and end a container that demands them" {
	host_mount -t tmpfs -o size=256k tmpfs "$WORK/logs"
	LOGS=$WORK/logs
	operator_config "{\"version\": 1, \"audit\": {\"directory\": \"$LOGS\"}}"
	fill_log() {
		cat /dev/zero >"$LOGS/filler" 2>/dev/null || true
		for _ in {1..100}; do
			runberm exec c true "$(printf '%01000d' 0)" 2>/dev/null || break
		done
	}
	start_idle
	fill_log
	has_status c running
	run -0 runberm delete --force c
	assert_output_has "could not be written"

	rm "$LOGS"/*
	echo '{"version": 1, "supervisor": {"require_audit": true}}' >"$WORK/careful.json"
	set_command sleep 3600
	detached runberm --profile "$WORK/careful.json" run --detach c
	fill_log
	wait_for_status c stopped
	assert_end policy 137
}

@test "under podman a denied mount is in the audit log, and the timeout annotation ends the container" {
	setup_podman
	run -137 podman run --rm --network none --annotation io.runberm.timeout=1s localhost/busybox \
		sh -c 'mount -t tmpfs none /mnt; exec sleep 3600'
	assert_end timeout 124
	run -0 runberm audit show "$(latest_log)"
	assert_output_has mount
	assert_equal "$(records alert .what)" mount
	assert_nothing_left
}

@test "under podman strict caps the output, and says that it cannot cap a terminal's" {
	setup_podman
	custom_profile strict '{ceilings: {output: 6}}'
	run -0 podman run --rm --network none localhost/busybox printf '12345\n67890\n'
	assert_lines 12345 "[runberm: output truncated at 6B]"

	podman run --rm --network none --tty localhost/busybox true
	assert_equal "$(records end .result.unenforced)" '["output"]'
}

@test "a capped container has not ended for its engine until its output is delivered" {
	use_profile strict
	set_script 'head -c 100000 /dev/zero; echo done >&2'
	mkfifo "$WORK/slow"
	local reader
	exec {reader}<>"$WORK/slow"
	# More than the FIFO holds, and less than it and the relay hold together.
	runberm run --detach c </dev/null >"$WORK/slow" 2>"$WORK/errors" 3>&-
	wait_until has_line "$WORK/errors" 'done'
	wait_until test ! -e "/proc/$(container_field c .pid)/fd/1"
	has_status c running
	assert_equal "$(head -c 100000 <&"$reader" | wc -c)" 100000
	wait_for_status c stopped
	runberm delete c

	runberm run --detach c </dev/null >"$WORK/slow" 2>"$WORK/errors" 3>&-
	wait_until has_line "$WORK/errors" 'done'
	runberm delete --force c
	assert_nothing_left
}

@test "under podman top works with strict" {
	setup_podman
	podman --runtime-flag profile=strict run --detach --name idle --network none localhost/busybox sleep 50
	run -0 podman top idle
	assert_output_has "sleep 50"
}
