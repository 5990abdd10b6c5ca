#!/usr/bin/env bats
# Only the descriptors that were asked for cross into a container (CVE-2016-9962, CVE-2024-21626).

load common

setup() {
	setup_test
	install_probe
	plant_canary
}

@test "run passes no descriptor but the standard three" {
	run -0 "$PROBE" descriptors 7<"$CANARY" 200<"$CANARY"
	assert_output_matches ' 7 .*200'

	set_command probe descriptors
	for profile in compat default strict; do
		run -0 runberm --profile "$profile" --log "$WORK/log" run c 7<"$CANARY" 200<"$CANARY"
		assert_output "0 1 2"
	done
}

@test "exec passes no descriptor but the standard three" {
	start_idle
	run -0 runberm --log "$WORK/log" exec c probe descriptors 7<"$CANARY" 200<"$CANARY"
	assert_output "0 1 2"
}

@test "--preserve-fds passes that many more, and no others" {
	local script='probe descriptors; cat <&4'
	with_files() { "$@" 3</dev/null 4<"$CANARY/secret" 5<"$CANARY"; }
	set_script "$script"
	run -0 with_files runberm run --preserve-fds 2 c
	assert_lines "0 1 2 3 4" "the host's secret"

	start_idle
	run -0 with_files runberm exec --preserve-fds 2 c sh -c "$script"
	assert_lines "0 1 2 3 4" "the host's secret"
}

@test "--preserve-fds cannot reach the runtime's own descriptors" {
	set_command probe descriptors
	bare() { "$@" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&-; }
	run bare runberm --log "$WORK/log" run --preserve-fds 6 c
	((status != 0)) || assert_output "0 1 2"
	assert_nothing_left
}

@test "socket activation passes the descriptors, and addresses them to the init" {
	set_script 'echo $LISTEN_FDS $LISTEN_PID; probe descriptors; cat <&3'
	activated() { LISTEN_FDS=1 sh -c 'LISTEN_PID=$$ exec "$@"' sh "$@" 3<"$CANARY/secret"; }
	run -0 activated "$RUNBERM" --root "$STATE_ROOT" run c
	assert_lines "1 1" "0 1 2 3" "the host's secret"
}

@test "socket activation that is meant for another process passes nothing" {
	set_script 'echo ${LISTEN_FDS-none}; probe descriptors'
	misaddressed() { LISTEN_FDS=1 LISTEN_PID=1 "$@" 3<"$CANARY/secret"; }
	run -0 misaddressed runberm run c
	assert_lines none "0 1 2"
}

@test "a working folder outside the root is refused, even through a descriptor that was passed" {
	use_profile compat
	with_canary() { "$@" 3<"$CANARY"; }
	set_command cat /proc/self/fd/3/secret
	run -0 with_canary runberm run --preserve-fds 1 c
	assert_output "the host's secret"

	set_command cat secret
	edit_config '.process.cwd = "/proc/self/fd/3"'
	assert_error -- with_canary runberm run --preserve-fds 1 c
	assert_output_lacks secret
	assert_nothing_left

	edit_config '.process.cwd = "/"'
	start_idle
	assert_error -- with_canary runberm exec --preserve-fds 1 --cwd /proc/self/fd/3 c cat secret
	assert_output_lacks secret
}

@test "none of the runtime's own descriptors serves as a working folder" {
	use_profile compat
	start_idle
	for fd in {3..16}; do
		run ! runberm exec --cwd "/proc/self/fd/$fd" c true
		edit_config ".process.cwd = \"/proc/self/fd/$fd\""
		run ! runberm run other
	done
}

@test "the init cannot be inspected from the container while it is still the runtime" {
	use_profile compat
	set_command sleep 3600
	detached runberm create c
	run ! inside 'readlink /proc/1/exe'
	run ! inside 'readlink /proc/1/fd/1'

	runberm start c
	wait_until grep -qx sleep "/proc/$(container_field c .pid)/comm"
	assert_equal "$(inside 'readlink /proc/1/exe')" /bin/busybox
}
