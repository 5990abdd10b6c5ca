#!/usr/bin/env bats
# Output that goes through the supervisor.
# shellcheck disable=SC2016

load common
load supervisor

setup() {
	setup_supervisor_test
	custom_profile default '{ceilings: {output: "1G"}}'
}

# A FIFO that is open, and that nobody reads.
make_stuck_reader() {
	mkfifo "$WORK/stuck"
	exec 7<>"$WORK/stuck"
}

@test "without a cap the container has the caller's own streams" {
	use_profile default
	set_command stat -Lc %F /dev/stdout
	runberm run c >"$WORK/out"
	has_line "$WORK/out" "regular empty file"
}

@test "output is cut at the cap with a mark, and the container runs on" {
	custom_profile default '{ceilings: {output: 8}}'
	set_script 'printf 12345678'
	run -0 runberm run c
	assert_output 12345678
	assert_denials

	set_script 'printf 123456789; head -c 5000000 /dev/zero; exit 4'
	run -4 runberm run c
	assert_lines 12345678 "[runberm: output truncated at 8B]"
	assert_denials "limit output 1"
	assert_equal "$(records end .result.output_truncated)" true
}

@test "the two streams stay apart, or in order if they go to one place" {
	set_script 'for i in 1 2 3; do echo out$i; echo err$i >/dev/stderr; done'
	runberm run c >"$WORK/out" 2>"$WORK/err"
	assert_equal "$(xargs <"$WORK/out") / $(xargs <"$WORK/err")" "out1 out2 out3 / err1 err2 err3"
	run -0 runberm run c
	assert_lines out1 err1 out2 err2 out3 err3
}

@test "all of the output reaches a slow reader" {
	head -c 3000000 /dev/urandom >"$ROOTFS/data"
	set_command cat /data
	runberm run c | { sleep 1 && cmp - "$ROOTFS/data"; }
}

@test "a reader that goes away is a broken pipe for the container" {
	set_script 'yes || echo "yes ended with $?" >&2'
	runberm run c 2>"$WORK/err" | head -n 1
	has_line "$WORK/err" "yes ended with 141"
}

@test "a stuck reader holds up neither the deadline nor a caller who is told to end" {
	make_stuck_reader
	annotate io.runberm.timeout 500ms
	set_command yes
	"$RUNBERM" --root "$STATE_ROOT" run c </dev/null >"$WORK/stuck" 2>/dev/null 3>&- 4>&- &
	CALLER=$!
	wait_until has_record denial
	wait_for_status c stopped
	is_told_and_gone() { ! kill -TERM "$CALLER" 2>/dev/null || has_ended "$CALLER"; }
	wait_until is_told_and_gone
	assert_caller_exits 137
	assert_end timeout 124
	assert_equal "$(records end .result.output_truncated)" true
	assert_nothing_left
}

@test "a stuck reader does not hold up a delete" {
	make_stuck_reader
	set_script 'head -c 100000 /dev/zero'
	runberm run --detach c </dev/null &>"$WORK/stuck" 3>&- 4>&-
	wait_for_status c stopped
	runberm delete c
	has_record seal
	assert_nothing_left
}

@test "the warning near the deadline goes to the container's standard error" {
	annotate io.runberm.timeout 500ms
	set_command sleep 3600
	runberm run c >"$WORK/out" 2>"$WORK/err" || true
	has_line "$WORK/err" "runberm: warning: 50ms left of the timeout of 500ms"
	[[ ! -s $WORK/out ]]
}

@test "a terminal's output is capped, and its input still arrives" {
	custom_profile default '{ceilings: {output: 100}}'
	edit_config '.process.terminal = true'
	set_script 'read -r line; test -t 1; echo "got $line"; seq 100000'
	run -0 runberm run c <<<typed
	assert_output_has "got typed"
	assert_output_has "output truncated at 100B"
	assert_output_lacks 99999
}

@test "under GitHub Actions output issues no workflow command, but a file gets it unchanged" {
	set_script 'printf "  :"; sleep 0.1; printf ":error::x\na##"; sleep 0.1; printf "[group]\nstd::cout\n"'
	local plain=("  ::error::x" "a##[group]" std::cout)
	GITHUB_ACTIONS='' run -0 runberm run c
	assert_lines "${plain[@]}"

	export GITHUB_ACTIONS=true
	run -0 runberm run c
	assert_lines '  :\:error::x' 'a##\[group]' std::cout
	runberm run c >"$WORK/out"
	output=$(<"$WORK/out")
	assert_lines "${plain[@]}"
}
