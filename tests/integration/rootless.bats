#!/usr/bin/env bats
# An ordinary user, with no help from root.

load common

setup() {
	setup_test
	as_ordinary_user unshare --user true || skip "needs unprivileged user namespaces"

	# The build folder may be closed to that user.
	install -m 755 "$RUNBERM" "$WORK/runberm.real"
	install_probe
	export HOME=$WORK/home XDG_RUNTIME_DIR=$WORK/run XDG_CONFIG_HOME=$WORK/home/.config
	mkdir -p "$XDG_CONFIG_HOME/runberm" "$XDG_RUNTIME_DIR"
	rm config.json
	chown -hR "$ORDINARY_UID:$ORDINARY_UID" "$HOME" "$XDG_RUNTIME_DIR" "$BUNDLE"
	# shellcheck disable=SC2034
	STATE_ROOT=$XDG_RUNTIME_DIR/runberm

	runberm spec --rootless
	edit_config '.process.terminal = false'
	set_command true
}

runberm() {
	[[ -e $WORK/runberm.real ]] || { "$RUNBERM" "$@"; return; }
	as_ordinary_user "$WORK/runberm.real" "$@"
}

# `spec --rootless` leaves the host's network, as runc's does.
use_own_network() {
	set_namespace network
}

@test "the config of spec --rootless runs under compat, as root of a user namespace" {
	set_script 'id -u; xargs </proc/self/uid_map'
	run -0 runberm --profile compat run c
	assert_lines 0 "0 $ORDINARY_UID 1"
	assert_nothing_left
}

@test "the state is kept under XDG_RUNTIME_DIR, and the whole lifecycle works" {
	use_own_network
	set_command sleep 3600
	detached runberm create c
	[[ -d $XDG_RUNTIME_DIR/runberm/c ]]
	runberm start c
	has_status c running
	assert_equal "$(ps -o uid= -p "$(container_field c .pid)" | xargs)" "$ORDINARY_UID"
	assert_equal "$(inside 'id -u')" 0
	runberm kill c KILL
	wait_for_status c stopped
	runberm delete c
	assert_nothing_left
}

@test "root can see a user's container, but does nothing that its state says" {
	add_hook poststop "id -u >$HOME/hook"
	set_command sleep 3600
	detached runberm --profile compat run --detach c
	local root=("$RUNBERM" --root "$STATE_ROOT") words
	assert_equal "$("${root[@]}" state c | jq -r .status)" running
	assert_equal "$("${root[@]}" list --quiet)" c
	"${root[@]}" metrics | grep -x 'runberm_containers{status="running"} 1'
	for words in 'exec c true' 'kill c KILL' 'pause c' 'update --pids-limit 9 c' 'events --stats c' 'ps c' 'delete --force c'; do
		# shellcheck disable=SC2086
		assert_error "belongs to another user; act as that one, as with \`sudo -u '#$ORDINARY_UID'\`" -- "${root[@]}" $words
	done
	has_status c running
	[[ ! -e $HOME/hook ]]
	runberm delete --force c
	assert_equal "$(<"$HOME/hook")" "$ORDINARY_UID"
}

@test "default contains a rootless container as it does any other" {
	use_own_network
	writable_root
	local before
	before=$(fingerprint "$ROOTFS")
	assert_prints 'echo left >/trace; rm -r /home; mkdir /home; cat /trace; probe syscall unshare 0x10000000
		grep -E "^(NoNewPrivs|Seccomp):" /proc/self/status | xargs' left EPERM "NoNewPrivs: 1 Seccomp: 2"
	assert_equal "$(fingerprint "$ROOTFS")" "$before"
	assert_nothing_left
}

@test "the operator's config is the user's own" {
	use_own_network
	writable_root
	echo '{"version": 1, "profile": "compat"}' >"$XDG_CONFIG_HOME/runberm/config.json"
	contained 'touch /kept'
	[[ -e $ROOTFS/kept ]]
}

@test "a limit that was asked for and cannot be held is an error" {
	use_own_network
	edit_config '.linux.resources.pids.limit = 10'
	assert_refused cgroup
}

@test "limits bind in a cgroup that was delegated to the user" {
	use_own_network
	local top=/sys/fs/cgroup/pids/delegated
	! cgroup_is_v2 || top=/sys/fs/cgroup/delegated
	mkdir -p "$top/caller"
	chown -R "$ORDINARY_UID" "$top"
	edit_config '.linux.cgroupsPath = "/delegated/c" | .linux.resources.pids.limit = 10'
	set_command probe fork 50
	assert_equal "$(echo 0 >"$top/caller/cgroup.procs" && runberm run c)" 9
}

@test "a range of ids is mapped through newuidmap" {
	require_command newuidmap newgidmap
	use_own_network
	add_subordinate_ids
	edit_config '{containerID: 1, hostID: 500000, size: 65536} as $range
		| .linux.uidMappings += [$range] | .linux.gidMappings += [$range]
		| .process.user = {uid: 1000, gid: 100, additionalGids: [5]}'
	assert_prints 'id -u; id -G' 1000 "100 5"
}

@test "a range that is not the user's is refused" {
	use_profile compat
	edit_config '.linux.uidMappings += [{containerID: 1, hostID: 1, size: 10}]'
	assert_refused uid
}

@test "a config without a user namespace is refused" {
	use_own_network
	drop_namespace user
	edit_config 'del(.linux.uidMappings, .linux.gidMappings)'
	assert_refused "user namespace"
}
