#!/usr/bin/env bats
# A level with a guest, through podman, containerd with our shim, and `runberm sandbox`. A guest is dear to start, so
# each does as much as it can.
# levels: gvisor vm
# shellcheck disable=SC2016

load sandbox
load level
load ../lib/shim

setup_file() {
	require_level "$LEVEL"
}

setup() {
	setup_sandbox_test
	setup_level_test
	install -d -m 777 "$WORK/volume"
	echo given >"$WORK/volume/given"
	install -m 755 "$PROBE" "$WORK/volume/probe"
	rm -rf /var/log/runberm/*
}

# The newest log is of this level, and whole.
assert_on_record() {
	local log
	log=$(find /var/log/runberm -name '*.jsonl' | sort | tail -n 1)
	wait_until grep -q '"seal"' "$log"
	assert_equal "$(jq -r 'select(.type == "end") | .result | "\(.level) \(.reason)"' "$log")" "$LEVEL $1"
	runberm audit verify "$log"
}

# Prints "guest" on a kernel that is not the host's: one of another release, or that has been up for less time.
whose_kernel() {
	local uptime
	read -r uptime _ </proc/uptime
	echo "if [ \$(uname -r) != $(uname -r) ] || [ \$(cut -d. -f1 /proc/uptime) -lt ${uptime%.*} ]; then echo guest; fi"
}

WORK_ON_VOLUME='cat; cat /volume/given; echo made >/volume/made; echo err >&2; exit 42'
AWAIT_TERM='trap "exit 7" TERM; echo ready; sleep 3600 & wait'
AWAIT_SIZE='until stty size 2>/dev/null | grep "30 100"; do sleep 0.05; done; test -t 0'

at_podman() {
	podman --runtime-flag "level=$LEVEL" "$@"
}

@test "$LEVEL: podman run passes on the streams and the status, and writes to a volume" {
	setup_podman
	run -42 --separate-stderr at_podman run --rm --network none -i -v "$WORK/volume:/volume" localhost/busybox \
		sh -c "$(whose_kernel); $WORK_ON_VOLUME" <<<input
	assert_lines guest input given
	# shellcheck disable=SC2154
	assert_equal "$stderr $(<"$WORK/volume/made")" "err made"
	assert_on_record exited
	run -127 at_podman run --rm --network none localhost/busybox no-such-command

	run -0 podman run --rm --network none localhost/busybox sh -c "$(whose_kernel)"
	assert_output ''
	assert_nothing_left
}

@test "$LEVEL: podman takes the level from an annotation, and gives a terminal" {
	setup_podman
	run -3 on_terminal sh -c 'stty rows 30 cols 100; exec "$@"' - podman run --rm --network none -it \
		--annotation "io.runberm.level=$LEVEL" localhost/busybox sh -c "$(whose_kernel); $AWAIT_SIZE; exit 3"
	assert_lines guest "30 100"
	assert_on_record exited
	assert_nothing_left
}

@test "$LEVEL: podman exec, limits, pause, stop, kill and rm work on a container that runs" {
	setup_podman
	podman run -d --network none --name c --annotation "io.runberm.level=$LEVEL" --memory 64m --memory-swap 64m \
		--pids-limit 16 -v "$WORK/volume:/volume:ro" localhost/busybox sh -c "$AWAIT_TERM"
	is_ready() { (($(podman logs c 2>/dev/null | grep -c ready) == $1)); }
	wait_until is_ready 1

	run -5 podman exec -i --user 1000 --env A=1 c sh -c "$(whose_kernel)"'; cat; echo $A; id -u; exit 5' <<<input
	assert_lines guest input 1 1000
	run -127 podman exec c no-such-command
	run -0 on_terminal podman exec -it c test -t 0
	run -1 podman exec c touch /volume/made
	run -0 podman exec c /volume/probe fork 40
	((lines[0] > 0 && lines[0] < 16))

	podman pause c
	podman unpause c
	podman stop c
	assert_equal "$(podman wait c)" 7
	podman start c
	wait_until is_ready 2
	podman kill c
	assert_equal "$(podman wait c)" 137
	podman rm c
	assert_nothing_left
}

@test "$LEVEL: podman's limit on memory binds the workload" {
	setup_podman
	run -137 at_podman run --rm --network none --memory 64m --memory-swap 64m -v "$WORK/volume:/volume" \
		localhost/busybox sh -c '/volume/probe allocate 16; exec /volume/probe allocate 160'
	assert_equal "${lines[0]}" ok
	assert_on_record oom
	assert_nothing_left
}

at_ctr() {
	shim_run --annotation "io.runberm.level=$LEVEL" --mount "type=bind,src=$WORK/volume,dst=/volume,options=rbind:rw" "$@"
}

@test "$LEVEL: ctr run passes on the streams and the status, and writes to a volume" {
	setup_shim
	run -42 --separate-stderr at_ctr --rm "$IMAGE" c sh -c "$(whose_kernel); ${WORK_ON_VOLUME/cat;/head -n1;}" <<<input
	assert_lines guest input given
	assert_equal "$stderr $(<"$WORK/volume/made")" "err made"
	assert_on_record exited

	run -3 on_terminal sh -c 'stty rows 30 cols 100; exec "$@"' - ctr --address "$CONTAINERD_SOCKET" run --rm --tty \
		--runtime io.containerd.runberm.v2 --annotation "io.runberm.level=$LEVEL" "$IMAGE" t sh -c "$AWAIT_SIZE; exit 3"
	assert_output_has "30 100"
	assert_shim_left_nothing
}

@test "$LEVEL: ctr exec, kill, limits and delete work on a task that runs" {
	setup_shim
	at_ctr --detach --log-uri "file://$WORK/log" --memory-limit $((64 << 20)) "$IMAGE" c sh -c "$AWAIT_TERM"
	wait_until has_line "$WORK/log" ready
	run -5 ctr tasks exec --exec-id e c sh -c "$(whose_kernel); /volume/probe allocate 16; exit 5"
	assert_lines guest ok
	run -0 on_terminal ctr --address "$CONTAINERD_SOCKET" tasks exec --tty --exec-id t c test -t 0
	ctr tasks kill --signal TERM c
	wait_until task_has_status c STOPPED
	run ctr tasks delete c
	assert_output_has "exit code 7"
	ctr containers delete c

	run -137 at_ctr --rm --memory-limit $((64 << 20)) "$IMAGE" hog /volume/probe allocate 160
	assert_on_record oom
	assert_shim_left_nothing
}

@test "$LEVEL: a kept sandbox runs commands, keeps its files, and hands them out" {
	start --level "$LEVEL" --in "$WORK/volume" --out "$WORK/results/out"
	run -42 --separate-stderr within "$(whose_kernel); cat; cat /in/volume/given; echo err >&2; exit 42" <<<input
	assert_lines guest input given
	assert_equal "$stderr $(result .level)" "err $LEVEL"
	run -127 sandbox exec "$ID" -- no-such-command
	run -3 on_terminal sh -c 'stty rows 30 cols 100; exec "$@"' - "${CALLER[@]}" sandbox exec "$ID" -- \
		sh -c "$AWAIT_SIZE; exit 3"
	assert_output "30 100"

	within 'echo first >note; echo report >/out/report'
	echo second | sandbox put "$ID" - more
	assert_equal "$(within 'cat note more | tee both' | xargs)" "first second"
	assert_equal "$(sandbox get "$ID" both | xargs)" "first second"
	assert_equal "$(sandbox changes "$ID" | git apply --numstat | cut -f3 | xargs)" "both more note"
	stop
	assert_equal "$(<"$WORK/results/out/report") $(ls -A)" "report "
	assert_on_record exited
}

@test "$LEVEL: a kept sandbox holds its limits, and ends a command that times out or whose client is killed" {
	start --level "$LEVEL" --in "$WORK/volume" --pids 16 --memory 64M
	within 'sleep 3000 &'
	# Each leaves a process that outlives both the first one and the SIGTERM.
	run -124 within '(trap "" TERM; exec sleep 3001) & sleep 3002' --timeout 1s
	"${CALLER[@]}" sandbox exec "$ID" -- sh -c '(trap "" TERM; echo ready; exec sleep 3003) & wait' </dev/null >"$WORK/output" 3>&- &
	local client=$!
	wait_until has_line "$WORK/output" ready
	kill -KILL "$client"
	wait "$client" || true
	sleepers() { [[ $(within 'busybox ps -o args | grep "^sleep"') == "sleep 3000" ]]; }
	wait_until sleepers

	run --separate-stderr within 'exec /in/volume/probe fork 40'
	((lines[0] > 0 && lines[0] < 16))
	assert_denied limit pids
	run -137 within 'exec /in/volume/probe allocate 160'
	assert_denied limit memory
	# gVisor is one process to the host's kernel, and has ended as a whole.
	[[ $LEVEL == gvisor ]] || stop
	assert_nothing_left
}

@test "$LEVEL: a kept command that is told to end has its own status, and one whose output is stuck times out whole" {
	start --level "$LEVEL"
	"${CALLER[@]}" sandbox exec "$ID" -- sh -c 'trap "exit 7" TERM; (trap "" TERM; echo ready; exec sleep 3001) & wait' \
		</dev/null >"$WORK/output" 3>&- &
	local client=$! status=0
	wait_until has_line "$WORK/output" ready
	kill -TERM "$client"
	wait "$client" || status=$?
	assert_equal "$status" 7

	# More than the host's pipes hold, but so little that the guest has sent it all.
	within 'sleep 3002 & head -c 200000 /dev/zero' --timeout 2s </dev/null | { sleep 4 && cat >/dev/null; } || true
	assert_equal "$(result .reason)" timeout
	wait_until within '! busybox ps -o args | grep "^sleep"'
	stop
}

@test "$LEVEL: what a kept command leaves in the background can go on writing to its terminal" {
	start --level "$LEVEL"
	on_terminal "${CALLER[@]}" sandbox exec "$ID" -- \
		sh -c '(until [ -e /tmp/go ]; do sleep 0.2; done; head -c 200000 /dev/zero; echo $? >/tmp/status) &'
	within 'touch /tmp/go'
	wait_until within 'test -s /tmp/status'
	assert_equal "$(within 'cat /tmp/status')" 0
	stop
}
