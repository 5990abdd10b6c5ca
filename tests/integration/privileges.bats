#!/usr/bin/env bats
# Nothing of the caller's privileges or environment reaches a container, by `run` or by `exec`.

load common

setup() {
	setup_test
	use_profile compat
}

# both_ways SCRIPT EXPECTED WRAPPER...: the script prints that as the init and as an exec, when the wrapper
# starts the runtime, and something else when the wrapper starts it directly.
both_ways() {
	local script=$1 expected=$2
	shift 2
	[[ $("$@" sh -c "$script") != "$expected" ]] || fail "the control shows nothing"
	set_script "$script"
	assert_equal "$("$@" "$RUNBERM" --root "$STATE_ROOT" run c)" "$expected"
	start_idle
	assert_equal "$("$@" "$RUNBERM" --root "$STATE_ROOT" exec c sh -c "$script")" "$expected"
}

@test "inheritable and ambient capabilities are only those asked for (CVE-2022-29162)" {
	set_capabilities KILL CHOWN
	both_ways 'grep -E "^Cap(Inh|Amb)" /proc/self/status | cut -f2 | uniq' 0000000000000000 \
		setpriv --inh-caps +kill --ambient-caps +kill
	assert_equal "$(runberm exec --cap CAP_FOWNER c grep CapInh /proc/self/status)" $'CapInh:\t0000000000000000'
}

@test "the caller's groups are never kept" {
	both_ways 'grep ^Groups /proc/self/status | xargs' Groups: setpriv --groups 4242
}

@test "the environment is built afresh" {
	both_ways 'cat /proc/self/environ /proc/1/environ | tr "\0" "\n" | grep -c CALLERS || :' 0 env CALLERS=secret
}

@test "the container's environment has no effect on the runtime" {
	edit_config --arg file "$WORK/loader" '.process.env += ["LD_DEBUG=libs", "LD_DEBUG_OUTPUT=" + $file]'
	start_idle
	inside true
	run ! compgen -G "$WORK/loader*"
	LD_DEBUG=libs LD_DEBUG_OUTPUT=$WORK/loader /bin/true
	compgen -G "$WORK/loader*"
}

@test "run and exec end up with the same privileges" {
	use_profile default
	set_capabilities KILL CHOWN NET_RAW
	edit_config '.process.user = {uid: 1000, gid: 100, additionalGids: [5]} | .process.noNewPrivileges = false'
	start_idle
	local fields='^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp.*|Umask):'
	assert_equal "$(inside "grep -E '$fields' /proc/self/status")" \
		"$(grep -E "$fields" "/proc/$(container_field c .pid)/status")"
}

@test "a user or group id that is not plainly a number never becomes root (CVE-2026-30892)" {
	start_idle
	assert_equal "$(runberm exec --user 1 c id -u)" 1
	for user in -1 4294967295 4294967296 1x 0x10 ' 1' +1 user : 1: :1 1:-1 1:4294967296 1:2:3; do
		assert_error -- runberm exec --user "$user" c id
		assert_error -- runberm exec --additional-gids "$user" c id
	done
	runberm delete --force c

	for id in -1 4294967295 4294967296 1.5 '"1"'; do
		edit_config ".process.user.uid = $id"
		assert_refused process.user.uid
	done
}

@test "restrictions are added to a mount whose flags a user namespace has locked" {
	use_user_namespace
	host_mount -t tmpfs -o nosuid,nodev tmpfs "$WORK/volume"
	add_mount bind "$WORK/volume" /mnt bind ro noexec nosuid nodev
	contained "$(mount_options_of /mnt)"
	assert_output_has ,ro,nosuid,nodev,noexec,
}

@test "the state is closed to other users" {
	start_idle
	run ! as_ordinary_user ls "$STATE_ROOT/c"
	assert_equal "$(find "$STATE_ROOT" -perm /022 ! -type l ! -type p ! -type s)" ""
	chmod o+w "$STATE_ROOT/c"
	assert_error "is open to other users" -- runberm delete --force c
	chmod o-w "$STATE_ROOT/c"
	runberm delete --force c
}
