#!/usr/bin/env bats
# What is particular to level vm: its kernel, and all that crosses the channel. Each start takes seconds, so a test
# makes few. The containment that every level shares is in level_suite.bats.

load task
load level
load network

# shellcheck disable=SC2034 # for level.bash
LEVEL=vm

setup_file() {
	require_level vm
}

setup() {
	setup_task_test
	setup_level_test
	require_command socat ss
	unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
	LOG=$WORK/results/audit.jsonl
	ON_HOST_ROOT=("${TASK[@]}" --level vm --audit "$LOG")
	TASK=("${ON_HOST_ROOT[@]}" --rootfs "$ROOTFS")
	annotate io.runberm.level vm
}

teardown() {
	unplug
	teardown_test
}

# start_task SCRIPT [OPTION...]: as the job $CALLER, whose input is descriptor $INPUT. It has printed "ready".
start_task() {
	mkfifo "$WORK/input"
	exec {INPUT}<>"$WORK/input"
	"${TASK[@]}" "${@:2}" -- sh -c "$1" <"$WORK/input" >"$WORK/output" 2>&1 3>&- {INPUT}>&- &
	CALLER=$!
	wait_until has_line "$WORK/output" ready
	MONITOR=$(jq .pid "$STATE_ROOT"/task-*/state.json)
	VMM=$(pgrep --parent "$MONITOR")
}

assert_task_ends_with() {
	local status=0
	wait "$CALLER" || status=$?
	assert_equal "$status" "$1"
}

start_container() {
	set_script "$1"
	detached runberm run --detach --bundle "$BUNDLE" c
	wait_until has_line "$WORK/output" ready
}

@test "a task has another kernel, no network device, the host's time and its share of processors" {
	run -0 task -- sh -c 'cat /proc/sys/kernel/random/boot_id; ls /sys/class/net; date +%s; nproc; uname -r'
	[[ ${lines[0]} != "$(</proc/sys/kernel/random/boot_id)" ]]
	assert_equal "${lines[1]}" lo
	((lines[2] - EPOCHSECONDS > -10 && lines[2] <= EPOCHSECONDS))
	assert_equal "${lines[3]}" "$(vm_cpus)"
	assert_output_matches '[0-9]+\.[0-9]+\.[0-9]+.*$'
	assert_equal "$(result '[.level, .reason]')" '["vm","exited"]'
}

@test "streams are binary-clean and apart, input ends, and all output comes before the exit code" {
	head -c 3M /dev/urandom >"$WORK/sent"
	# The reader is late, so that every buffer on the way fills.
	cp "$WORK/sent" "$WORK/expected"
	{ task -- sh -c 'cat; printf %s "$1" >&2; exit 7' - $'\xff\n' 2>"$WORK/errors" || echo $? >"$WORK/status"; } \
		<"$WORK/sent" | { sleep 2 && cmp - "$WORK/expected"; }
	assert_equal "$(<"$WORK/status") $(od -An -tx1 "$WORK/errors")" "7  ff 0a"
}

@test "outputs that go to one place keep their order, and a reader that leaves breaks the pipe" {
	{ task -- sh -c 'for i in 1 2 3; do echo out; echo err >&2; done; exec yes' 2>&1 || echo $? >"$WORK/status"; } |
		head -n 7 | xargs >"$WORK/head"
	assert_equal "$(<"$WORK/head") $(<"$WORK/status")" "out err out err out err y 141"
	assert_equal "$(result .reason)" signaled
}

@test "a command that is missing gives 127, and one that the guest cannot run 126" {
	run -127 task -- absent
	printf 'no program' >"$ROOTFS/bin/garbled"
	chmod +x "$ROOTFS/bin/garbled"
	run -126 task -- garbled
	assert_output_has "exec format error"
}

@test "signals reach the command, and its own end is the task's" {
	start_task 'trap "echo got USR1" USR1; trap "exit 9" TERM; echo ready; while :; do sleep 1 & wait; done'
	kill -USR1 "$CALLER"
	wait_until has_line "$WORK/output" "got USR1"
	kill -TERM "$CALLER"
	assert_task_ends_with 9
}

@test "a terminal has its size, follows a resize, echoes once, and sends Ctrl-C" {
	cat >"$WORK/drive" <<-'END'
		import fcntl, os, pty, struct, sys, termios
		def resize(fd, rows, columns):
		    fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
		pid, master = pty.fork()
		if pid == 0:
		    resize(0, 30, 100)
		    os.execv(sys.argv[1], sys.argv[1:])
		screen = b""
		def expect(text):
		    global screen
		    while text not in screen:
		        try:
		            screen += os.read(master, 4096)
		        except OSError:
		            sys.exit(f"it ended before {text}, having shown {screen}")
		expect(b"ready\r\n")
		os.write(master, b"typed\r")
		expect(b"read typed\r\n")
		resize(master, 40, 120)
		expect(b"40 120\r\n")
		os.write(master, b"\x03")
		print(screen.decode().replace("\r", "").split(), os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
	END
	run -0 timeout 60 python3 "$WORK/drive" "${TASK[@]}" -- sh -c \
		'trap "stty size" WINCH; stty size; echo ready; read line; echo read $line; while :; do sleep 1 & wait; done'
	assert_output "['30', '100', 'ready', 'typed', 'read', 'typed', '40', '120'] 130"
}

@test "exec runs in the guest's container, with streams, a terminal, signals and a status of its own" {
	start_container 'echo kept >/dev/shm/note; trap "exit 5" TERM; echo ready; while :; do sleep 1 & wait; done'
	run -3 runberm exec c sh -c 'cat /dev/shm/note -; exit 3' <<<fed
	assert_lines kept fed
	run -0 on_terminal "$RUNBERM" --root "$STATE_ROOT" exec --tty c tty
	assert_output /dev/pts/0

	# One whose output nobody reads holds up no other.
	mkfifo "$WORK/stuck"
	exec {stuck}<>"$WORK/stuck"
	"$RUNBERM" --root "$STATE_ROOT" exec c yes >"$WORK/stuck" 3>&- &
	local flood=$! status=0
	read -r -u "$stuck"
	run -0 runberm exec c echo heard
	assert_output heard
	kill -TERM "$flood"
	cat <&"$stuck" >/dev/null 3>&- &
	local reader=$!
	wait "$flood" || status=$?
	kill "$reader"
	assert_equal "$status" 143

	runberm kill c TERM
	wait_for_status c stopped
}

@test "the root and the workspace are written in the guest, and only what was asked for on the host" {
	local kinds='for path in / /workspace /out; do grep " $path " /proc/mounts | cut -d " " -f 3; done'
	echo old >file
	run -0 task --out "$WORK/out" -- sh -c "echo new >>file; cp file /out; $kinds"
	assert_lines overlay overlay 9p
	assert_equal "$(xargs <file), $(xargs <"$WORK/out/file")" "old, old new"
	run -0 task --changes "$WORK/patch" -- sh -c "echo new >>file; $kinds"
	assert_lines overlay 9p
	grep -qx +new "$WORK/patch"
}

@test "a decoy is seen when it is opened, and not when the mounts are examined" {
	operator_config "$(jq '.profile = "/etc/runberm/decoys.json"' /etc/runberm/config.json)"
	echo '{"version": 1, "extends": "default", "supervisor": {"decoys": true}}' >/etc/runberm/decoys.json
	run -0 "${ON_HOST_ROOT[@]}" -- sh -c 'df -a; ls -laR /root; cat /root/.ssh/id_rsa; :'
	assert_equal "$(result '[.denials[].what]')" '["/root/.ssh/id_rsa"]'
}

@test "the guest's denials and changed files are in the result and the log" {
	run -0 task -- sh -c 'echo >/new; mount -t tmpfs x /tmp; mount -t tmpfs x /tmp; nc 192.0.2.1 80; nslookup x.test; :'
	assert_equal "$(result '.denials[] | select(.what == "mount") | [.escape, .count > 1]')" "[true,true]"
	assert_denied network 192.0.2.1:80
	assert_denied network x.test
	assert_equal "$(jq -c 'select(.type == "changes") | .paths' "$LOG")" '["/new"]'
}

@test "--host-port and --publish carry connections both ways, each closed by halves" {
	head -c 1M /dev/urandom >big
	background socat -t 30 TCP4-LISTEN:5432,bind=127.0.0.1,fork,reuseaddr SYSTEM:md5sum
	wait_until is_listening 5432
	start_task 'nc localhost 5432 <big; nc -ll -p 80 -e md5sum & until netstat -ltn | grep -q :80; do :; done
		echo ready; read -r _' --host-port 5432 --publish 18080:80
	assert_equal "$(head -n 1 "$WORK/output")" "$(md5sum <big)"
	assert_equal "$(socat -t 30 - TCP4:127.0.0.1:18080 <big)" "$(md5sum <big)"
	echo >&"$INPUT"
	assert_task_ends_with 0
}

@test "a container's server is reached at its engine's address, also on a low port" {
	supply_network
	set_capabilities NET_BIND_SERVICE
	edit_config '.linux.sysctl["net.ipv4.ping_group_range"] = "0 0"'
	start_container 'grep -qx "0.0" /proc/sys/net/ipv4/ping_group_range; echo ready; exec nc -ll -p 80 -e echo reached'
	answers() { [[ $(socat -T 5 -u "TCP4:$GUEST_V4:80" - 2>/dev/null) == reached ]]; }
	wait_until answers
}

@test "where egress is the engine's, TCP is carried to its network" {
	supply_network
	listen_on 8000
	set_script "nc $HOST_V4 8000"
	run -0 runberm --profile compat run --bundle "$BUNDLE" c </dev/null
	assert_output reached
}

@test "killing the VMM ends the task, says so, and leaves nothing" {
	start_task 'echo ready; sleep 100'
	kill -KILL "$VMM"
	assert_task_ends_with 137
	assert_equal "$(result .reason)" policy
	[[ $(result .message) == *"VMM has died"* ]] || fail "$(result .message)"
	assert_nothing_left
}

@test "killing the monitor leaves nothing" {
	start_task 'echo ready; sleep 100'
	kill -KILL "$MONITOR"
	assert_task_ends_with 137
	has_ended "$VMM"
	assert_nothing_left
}

@test "killing the supervisor leaves nothing" {
	start_task 'echo ready; sleep 100'
	kill -KILL "$(pgrep --parent "$CALLER" --exact runberm:super)"
	assert_task_ends_with 137
	assert_equal "$(result .reason)" policy
	wait_until has_ended "$VMM"
	assert_nothing_left
}
