#!/usr/bin/env bats
# What comes through containerd is contained as what comes through the command line is. The control is `compat`.

load common
load network
load ../lib/shim

setup() {
	setup_test
	setup_shim
	install_probe
}

teardown() {
	unplug
	teardown_test
}

# in_task SCRIPT [OPTIONS]: runs it on $ROOTFS.
in_task() {
	shim_run --rm "${@:2}" --rootfs "$ROOTFS" c sh -c "$1"
}

STATUS='grep -E "^(CapBnd|NoNewPrivs|Seccomp):" /proc/self/status | xargs'

@test "a task and its execs have the profile's filter and capabilities" {
	local profile expected
	for profile in default:"00000000000004fb NoNewPrivs: 1 Seccomp: 2" compat:"00000000a80425fb NoNewPrivs: 1 Seccomp: 0"; do
		use_profile "${profile%%:*}"
		expected="CapBnd: ${profile#*:}"
		assert_equal "$(in_task "$STATUS")" "$expected"
		shim_run --detach --null-io "$IMAGE" d sleep 3600
		assert_equal "$(ctr tasks exec --exec-id e d sh -c "$STATUS")" "$expected"
		ctr tasks delete --force d
		ctr containers delete d
	done
}

@test "the image is never written, and a task's writes are not seen by the next" {
	local before script='cat /trace 2>/dev/null; echo left >/trace; rm -f /bin/ls'
	before=$(fingerprint "$ROOTFS")
	in_task "$script"
	assert_equal "$(in_task "$script")" ""
	assert_equal "$(fingerprint "$ROOTFS")" "$before"

	use_profile compat
	in_task "$script"
	assert_equal "$(in_task "$script")" left
}

@test "a call outside the allow-list is denied" {
	local script='probe syscall unshare 268435456'
	assert_equal "$(in_task "$script")" EPERM
	use_profile compat
	assert_equal "$(in_task "$script")" ok
}

@test "nothing gets out of the network that the engine supplied" {
	require_command socat
	listen_on 8080
	connect() {
		in_task "probe connect $HOST_V4 8080" \
			--with-ns "network:$(jq -r '.linux.namespaces[] | select(.type == "network").path' config.json)"
	}
	supply_network
	run connect
	assert_output_matches '^E[A-Z]+'
	[[ ! -e $WORK/connections ]]
	use_profile compat
	supply_network
	run -0 connect
	assert_output ok
}

@test "what the profile forbids is refused" {
	local request
	for request in --privileged --net-host "--mount=type=bind,src=/,dst=/host,options=rbind:ro"; do
		run ! in_task true "$request"
		assert_output_matches 'profile .*default.* forbids'
	done
	assert_shim_left_nothing
	use_profile compat
	in_task true --net-host
}

@test "a task gets three pipes, and no other descriptor of the shim's" {
	run -0 in_task 'sleep 3600 & until grep -qx sleep /proc/$!/comm; do :; done; ls /proc/$!/fd | xargs
		for fd in 0 1 2; do readlink /proc/1/fd/$fd | cut -d: -f1; done | xargs'
	assert_output $'0 1 2\npipe pipe pipe'
}

@test "the shim's executable cannot be opened for writing through a process that it made" {
	mkdir "$WORK/bin"
	cp "$SHIM" "$WORK/bin/"
	ctr run --runtime "$WORK/bin/${SHIM##*/}" --detach --null-io "$IMAGE" c sleep 3600
	exec 7<"/proc/$(shim_of c)/exe"
	cmp /proc/self/fd/7 "$SHIM"
	ctr tasks delete --force c
	assert_shim_left_nothing
	run -0 "$PROBE" syscall openat -100 =/proc/self/fd/7 1
	assert_output EROFS

	exec 7<"$WORK/bin/${SHIM##*/}"
	assert_equal "$("$PROBE" syscall openat -100 =/proc/self/fd/7 1)" ok
}

@test "a task that fails is told what it was denied, after its own errors; one that succeeds is not" {
	local script='probe syscall unshare 268435456 >/dev/null; echo own >&2'
	run -1 --separate-stderr in_task "$script; exit 1"
	assert_output ""
	# shellcheck disable=SC2154
	[[ $stderr == $'own\nrunberm: '*unshare* ]] || fail "got: $stderr"
	run -0 in_task "$script"
	assert_output own

	run -1 on_terminal ctr --address "$CONTAINERD_SOCKET" run --runtime io.containerd.runberm.v2 --rm --tty \
		--rootfs "$ROOTFS" c sh -c "$script; exit 1"
	assert_output_matches $'own\nrunberm: .*unshare'
}

@test "--runtime-config-path chooses the profile, whose deadline and cap on output then hold" {
	echo '{"version": 1, "profile": "strict"}' >"$WORK/strict.json"
	in_task 'head -c 3000000 /dev/zero' --runtime-config-path "$WORK/strict.json" >"$WORK/capped" || true
	assert_equal "$(tr -cd '\0' <"$WORK/capped" | wc -c)" 1048576
	run -0 on_terminal ctr --address "$CONTAINERD_SOCKET" run --runtime io.containerd.runberm.v2 --rm --tty \
		--runtime-config-path "$WORK/strict.json" "$IMAGE" c tty
	assert_output_has /dev/pts/0

	run -137 in_task 'sleep 3600' --annotation io.runberm.timeout=100ms
	assert_output_has "runberm: "
}
