# Finds what a test has left behind. The enclosure holds nothing but the test run, so whatever process, mount
# or cgroup has appeared since the test began is the test's own.
# shellcheck shell=bash

note_baseline() {
	BASELINE_PIDS=" $(cd /proc && echo [0-9]*) "
	BASELINE_MOUNTS=$(list_mounts)
	BASELINE_CGROUPS=$(list_cgroups)
	BACKGROUND_PIDS=' '
	EXPECTED_LEFTOVERS='^$'
}

# background COMMAND...: starts a server of the test's own, which is no leftover and ends with the test.
background() {
	"$@" 3>&- 4>&- &
	BACKGROUND_PIDS+="$! "
	disown
}

# expect_leftover REGEX: excuses matching lines of list_leftovers, such as a mount that the test made.
expect_leftover() {
	EXPECTED_LEFTOVERS+="|$1"
}

list_mounts() {
	cut -d' ' -f1,5 /proc/self/mountinfo
}

list_cgroups() {
	find /sys/fs/cgroup -mindepth 1 -type d 2>/dev/null || true
}

new_mounts() {
	list_mounts | grep -vxF "$BASELINE_MOUNTS" | cut -d' ' -f2
}

new_cgroups() {
	list_cgroups | grep -vxF "$BASELINE_CGROUPS" || true
}

# new_processes SPARED: prints "PID COMMAND" for each process that is newer than the test, except the pids in
# SPARED with their descendants, and what bats or this very check has started.
new_processes() {
	local check=$BASHPID
	ps -eo pid=,ppid=,args= | awk -v old="$BASELINE_PIDS" -v spared="$1" -v test=$$ -v check="$check" '
		function among(list, pid) { return index(list, " " pid " ") }
		{ parent[$1] = $2; pid = $1; $1 = $2 = ""; command[pid] = substr($0, 3) }
		END {
			for (pid = check; pid > 1 && pid != test; pid = parent[pid])
				spared = spared pid " "
			for (pid in command) {
				for (p = pid; p > 1 && !among(old, p) && !among(spared, p); p = parent[p])
					;
				if (p != pid && (p == 1 || p == test))
					print pid, command[pid]
			}
		}'
}

# Names that start with @ are the store's own, such as its caches; an id cannot.
list_leftovers() {
	local processes
	processes=$(new_processes "$BACKGROUND_PIDS")
	{
		sed -n 's/^./process &/p' <<<"$processes"
		new_mounts | sed 's/^/mount /'
		new_cgroups | sed 's/^/cgroup /'
		find "$STATE_ROOT" /run/runberm -mindepth 1 -maxdepth 1 ! -name '@*' -printf 'state %p\n' 2>/dev/null
		find /var/lib/runberm -mindepth 2 -maxdepth 2 -printf 'state %p\n'
	} | grep -vE "$EXPECTED_LEFTOVERS" || true
}

nothing_is_left() {
	[[ -z $(list_leftovers) ]]
}

# A process that has been killed takes a moment to go, hence the wait.
assert_nothing_left() {
	PATIENCE=${PATIENCE:-10} wait_until nothing_is_left 2>/dev/null || fail "left behind:" "$(list_leftovers)"
}

# Clears up after a failed test, so that the next one is judged on its own.
remove_leftovers() {
	local path processes
	for path in $(new_cgroups); do
		[[ ! -e $path/freezer.state ]] || echo THAWED >"$path/freezer.state" || true
	done
	processes=$(new_processes ' ')
	cut -d' ' -f1 <<<"$processes" | xargs -r kill -KILL 2>/dev/null || true
	new_mounts | tac | xargs -r umount --lazy 2>/dev/null || true
	PATIENCE=5 wait_until remove_new_cgroups || true
}

remove_new_cgroups() {
	new_cgroups | tac | xargs -r rmdir 2>/dev/null
}
