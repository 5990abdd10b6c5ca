#!/usr/bin/env bats
# On a disk that BFQ schedules, the weights of blockIO share it out.

load ../../integration/common

DISK=/sys/block/nullb0

# Modules and disks belong to the whole machine.
setup_file() {
	[[ -n ${RUNBERM_TEST_GUEST-} ]] || skip "needs tests/guest/run"
	# A request takes so long that the readers wait for the disk, and not for a processor.
	modprobe null_blk irqmode=2 completion_nsec=10000000
	modprobe bfq
	echo bfq >"$DISK/queue/scheduler"
	echo 0 >"$DISK/queue/iosched/low_latency"
	echo 1 >"$DISK/queue/iosched/strict_guarantees"
}

teardown_file() {
	[[ ! -e $DISK ]] || modprobe --remove null_blk
}

setup() {
	setup_test
	use_profile compat
	IFS=: read -r MAJOR MINOR <"$DISK/dev"
	edit_config ".linux.devices = [{path: \"/dev/slow\", type: \"b\", major: $MAJOR, minor: $MINOR, fileMode: 256}]
		| .linux.resources.devices = [{allow: true, type: \"b\", major: $MAJOR, minor: $MINOR, access: \"r\"}]"
	declare -gA CGROUP
}

# start ID BLOCK-IO OFFSET: a container that reads the disk until it is ended.
start() {
	edit_config ".linux.resources.blockIO = {$2}"
	set_command dd if=/dev/slow of=/dev/null iflag=direct bs=512k skip="$3"
	detached runberm run --detach --pid-file "$WORK/pid" "$1"
	CGROUP[$1]=$(cgroup_of "$(<"$WORK/pid")")
}

# How many blocks a container has read.
reads() {
	[[ $(<"${CGROUP[$1]}/io.stat") =~ $MAJOR:$MINOR\ rbytes=([0-9]+) ]] || true
	echo $((BASH_REMATCH[1] >> 19))
}

has_read() {
	(($(reads "$1") >= $2))
}

# Sets $light and $heavy to how many each reads while the heavy one reads 150.
race() {
	light=$(reads light) heavy=$(reads heavy)
	wait_until has_read heavy $((heavy + 150))
	light=$(($(reads light) - light)) heavy=$(($(reads heavy) - heavy))
	echo "light $light, heavy $heavy"
}

@test "a weight shares the disk out, and an update moves it" {
	start light 'weight: 1000' 0
	start heavy 'weight: 1000' 200000
	race
	((light * 2 > heavy))
	runberm update --blkio-weight 10 light
	race
	((light * 5 < heavy))
}

@test "a weight for one device goes before that for all" {
	start light "weight: 1000, weightDevice: [{major: $MAJOR, minor: $MINOR, weight: 10}]" 0
	start heavy 'weight: 1000' 200000
	race
	((light * 5 < heavy))
}
