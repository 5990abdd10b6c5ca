#!/usr/bin/env bats
# How a microVM starts: its snapshot, and what confines its VMM. Each boot takes seconds, so there are few.

load common

STORE=/var/lib/runberm/vm

setup() {
	setup_test
	require_vm
	cd "$WORK" || return
	TASK=(task --level vm --rootfs "$ROOTFS" --no-workspace)
}

teardown() {
	[[ -z ${WORK-} ]] || rm -rf "$STORE"
	teardown_test
}

# start_sleeper [FLAG...]: sets $CALLER, $VMM, $MONITOR and $SUPERVISOR.
start_sleeper() {
	: >said
	"$RUNBERM" --root "$STATE_ROOT" "${DRIVER[@]}" "${TASK[@]}" "$@" -- sh -c 'echo up; exec sleep 600' &>said 3>&- &
	CALLER=$!
	PATIENCE=90 wait_until test -s said
	assert_equal "$(<said)" up
	read -r MONITOR SUPERVISOR < <(jq -r '"\(.pid) \(.supervisorPid)"' "$STATE_ROOT"/task-*/state.json)
	kill -0 "$SUPERVISOR"
	VMM=$(pgrep -P "$MONITOR" qemu)
}

none_runs() {
	! pgrep 'qemu|runberm' >/dev/null
}

snapshots() {
	ls "$STORE/snapshots"
}

@test "guests from one snapshot have their own randomness and the host's time" {
	local script='head -c 16 /dev/urandom | md5sum; cat /proc/sys/kernel/random/boot_id /proc/sys/kernel/random/uuid
		grep -E "stack|heap|vdso" /proc/self/maps | md5sum; date +%s'
	local first second before i
	run -0 runberm "${TASK[@]}" -- sh -ec "$script"
	first=("${lines[@]}") before=$EPOCHSECONDS
	run -0 runberm "${TASK[@]}" -- sh -ec "$script"
	second=("${lines[@]}")
	for i in 0 1 2 3; do
		[[ ${first[i]} != "${second[i]}" ]] || fail "both said: ${first[i]}"
	done
	((before - 1 <= second[4] && second[4] <= EPOCHSECONDS))
}

@test "the VMM is confined, in the cgroup, and holds neither the snapshot nor a control socket" {
	mkdir in out
	chmod 777 in
	start_sleeper --in in --out out
	run cat "/proc/$VMM/status"
	assert_output_has $'NoNewPrivs:\t1'
	# CHOWN, DAC_OVERRIDE and FOWNER.
	assert_output_has "$(printf 'Cap%s:\t000000000000000b\n' Prm Eff Bnd)"
	local filters='s/^Seccomp_filters:\t//p'
	(($(sed -n "$filters" "/proc/$VMM/status") >= $(sed -n "$filters" /proc/self/status) + 3))
	assert_equal "$(<"/proc/$VMM/cgroup")" "$(<"/proc/$MONITOR/cgroup")"
	[[ $(<"/proc/$VMM/cgroup") != "$(</proc/self/cgroup)" ]]
	local kind
	for kind in mnt net pid ipc user; do
		[[ ! /proc/$VMM/ns/$kind -ef /proc/self/ns/$kind ]]
	done

	assert_equal "$(find "/proc/$VMM/fd" -lname 'socket:*' | wc -l)" 1
	run readlink "/proc/$VMM"/fd/* "/proc/$MONITOR"/fd/*
	assert_output_has memfd:guest
	assert_output_lacks snapshots
	run ! grep snapshots "/proc/$VMM"/{maps,mountinfo}
	[[ -e /proc/$VMM/root/dev/null && ! -e /proc/$VMM/root$WORK ]]
	if [[ $VM_ACCELERATOR == kvm ]]; then
		[[ -n $(find "/proc/$VMM/fd" -lname 'anon_inode:kvm-vcpu*') ]]
	else
		[[ ! -e /proc/$VMM/root/dev/kvm ]]
	fi

	# Whatever the VMM did, the mounts that it is given would refuse.
	run findmnt --task "$VMM" -rno TARGET,VFS-OPTIONS
	assert_output_has '/guest/in/in ro,'
	assert_output_has '/usr ro,'
	assert_output_has '/guest/out rw,'
	kill "$CALLER"
	wait "$CALLER" || true
}

@test "an ordinary user reaches KVM through its group, but under podman only through an ACL" {
	[[ $VM_ACCELERATOR == kvm ]] || skip "needs the guest's KVM"
	require_real_root "to give the device a group"
	require_command setfacl
	setup_rootless_podman
	copy_programs "$WORK"
	mkdir -p home/.{cache/runberm/vm,config/runberm}
	cp -r "$RUNBERM_TEST_CACHE/vm/image" home/.cache/runberm/vm
	echo '{"version": 1}' >home/.config/runberm/config.json
	chown -R "$ORDINARY_UID" home/.{cache,config}
	mknod -m 660 /run/shared-kvm c 10 232
	chgrp 4321 /run/shared-kvm
	mount -n --bind /run/shared-kvm /dev/kvm
	local user=(env HOME="$WORK/home" XDG_RUNTIME_DIR="$STATE_ROOT" "$WORK/runberm")

	run -125 as_ordinary_user "${user[@]}" "${TASK[@]}" -- true
	assert_output_has 'join the group'
	as_ordinary_user() { setpriv --reuid "$ORDINARY_UID" --regid "$ORDINARY_UID" --groups 4321 "$@"; }
	as_ordinary_user "${user[@]}" "${TASK[@]}" -- true

	local command=(run --rm --network none --annotation io.runberm.level=vm localhost/busybox echo ran)
	run ! user_podman "${command[@]}"
	assert_output_has 'drops your groups'
	setfacl -m "u:$ORDINARY_UID:rw" /dev/kvm
	run -0 user_podman "${command[@]}"
	assert_output_has ran
	umount -n /dev/kvm
}

@test "killing the VMM, the monitor or the supervisor leaves nothing" {
	local victim status
	for victim in VMM MONITOR SUPERVISOR; do
		start_sleeper
		kill -KILL "${!victim}"
		status=0
		wait "$CALLER" || status=$?
		((status != 0))
		wait_until none_runs
		assert_equal "$(runberm list -q)" ''
	done
}

@test "a cold boot is there for the asking" {
	operator_config '{"version": 1, "levels": {"vm": {"snapshot": false}}}'
	require_vm
	start_sleeper --memory 100M
	grep -qz -- '^-kernel$' "/proc/$VMM/cmdline"
	kill "$CALLER"
	wait "$CALLER" || true
}

@test "a snapshot is made once, for one build, displaces the oldest, and is named when it is damaged" {
	rm -rf "$STORE"
	mkdir -p "$STORE"/snapshots/old{1..9} bin
	ln -s "$RUNBERM_TEST_CACHE/vm/image" "$STORE"
	touch -d '1 day ago' "$STORE"/snapshots/old[25]
	cp "$RUNBERM"{,-monitor} bin
	RUNBERM=$WORK/bin/runberm

	runberm "${TASK[@]}" --memory 64M -- true &
	runberm vm prepare --if-needed --memory 100M
	wait $!
	run snapshots
	assert_output_matches $'^old1\nold3\nold4\nold6\nold7\nold8\nold9\n'"v1-$VM_ACCELERATOR-$(vm_cpus)cpu-256M-[0-9a-f]+$"

	local made=$STORE/snapshots/${lines[7]}
	truncate --size 1000 "$made/state"
	run -125 runberm "${TASK[@]}" --memory 64M -- true
	assert_output_matches 'restore the microVM.*`runberm vm prune`'

	echo >>"$RUNBERM"
	runberm "${TASK[@]}" --memory 64M -- true
	assert_equal "$(runberm vm list -f json | jq -c '[.snapshots[] | .name[:2]] | [length, .[:3]]')" '[8,["v1","v1","ol"]]'
	runberm vm prune
	assert_equal "$(snapshots)" ''
}
