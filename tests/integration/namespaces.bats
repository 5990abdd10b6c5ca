#!/usr/bin/env bats
# Namespaces, made and joined, and what is set in them.

load common

declare -gA FILE_OF=([pid]=pid [network]=net [mount]=mnt [ipc]=ipc [uts]=uts [user]=user [cgroup]=cgroup [time]=time)

@test "each namespace that is listed is a new one" {
	use_user_namespace
	set_namespace cgroup
	set_namespace time
	start_idle
	local pid
	pid=$(container_field c .pid)
	for file in "${FILE_OF[@]}"; do
		[[ -e /proc/$pid/ns/$file && ! /proc/$pid/ns/$file -ef /proc/self/ns/$file ]] || fail "shares $file"
	done
}

@test "a namespace that is not listed is the caller's" {
	use_profile compat
	edit_config '.linux.namespaces = [{type: "mount"}] | del(.hostname)'
	assert_prints 'for file in pid net ipc uts user cgroup time; do readlink /proc/self/ns/$file; done' \
		"$(readlink /proc/self/ns/{pid,net,ipc,uts,user,cgroup,time})"
}

@test "a namespace with a path is joined" {
	set_namespace cgroup
	set_namespace time
	keep_config
	start_idle first
	local pid
	pid=$(container_field first .pid)
	for type in pid network ipc uts cgroup time; do
		restore_config
		set_namespace "$type" "/proc/$pid/ns/${FILE_OF[$type]}"
		assert_prints "readlink /proc/self/ns/${FILE_OF[$type]}" "$(readlink "/proc/$pid/ns/${FILE_OF[$type]}")"
	done
}

@test "a user namespace is joined together with the namespaces that it owns" {
	use_user_namespace
	start_idle first
	local pid
	pid=$(container_field first .pid)
	edit_config 'del(.linux.uidMappings, .linux.gidMappings)'
	set_namespace user "/proc/$pid/ns/user"
	set_namespace network "/proc/$pid/ns/net"
	assert_prints 'readlink /proc/self/ns/user; readlink /proc/self/ns/net; id -u' \
		"$(readlink "/proc/$pid"/ns/{user,net})" 0
}

@test "a new user namespace can be combined with a network namespace of the host's making" {
	start_idle first
	local path
	path=/proc/$(container_field first .pid)/ns/net
	use_user_namespace
	set_namespace network "$path"
	edit_config '.mounts |= map(select(.destination | startswith("/sys") | not))'
	assert_prints 'readlink /proc/self/ns/net' "$(readlink "$path")"
}

@test "a mount namespace with a path is joined" {
	use_profile compat
	background unshare --mount sleep 3600
	local pid=$!
	wait_until grep -qx sleep "/proc/$pid/comm"
	set_namespace mount "/proc/$pid/ns/mnt"
	assert_prints 'readlink /proc/self/ns/mnt' "$(readlink "/proc/$pid/ns/mnt")"
}

@test "a path that is no namespace of that type is refused" {
	use_profile compat
	for path in /proc/1/ns/uts "$ROOTFS/etc/passwd" "$WORK/missing"; do
		set_namespace network "$path"
		assert_refused "$path"
	done
}

@test "id maps with several ranges are written" {
	use_user_namespace
	edit_config '.linux.uidMappings = [{containerID: 0, hostID: 100000, size: 1000},
		{containerID: 1000, hostID: 300000, size: 1}] | .process.user.uid = 1000'
	start_idle
	assert_equal "$(inside 'cat /proc/self/uid_map /proc/self/gid_map | xargs')" \
		"0 100000 1000 1000 300000 1 0 100000 65536"
	assert_equal "$(ps -o uid=,gid= -p "$(container_field c .pid)" | xargs)" "300000 100000"
}

@test "a user that is not mapped is refused" {
	use_user_namespace
	edit_config '.process.user.uid = 70000'
	assert_refused 70000
}

@test "the host name and domain name are set, in the container only" {
	local before
	before=$(cat /proc/sys/kernel/{host,domain}name)
	edit_config '.hostname = "box" | .domainname = "example.test"'
	assert_prints 'cat /proc/sys/kernel/hostname /proc/sys/kernel/domainname' box example.test
	assert_equal "$(cat /proc/sys/kernel/{host,domain}name)" "$before"

	use_profile compat
	drop_namespace uts
	assert_refused hostname
}

@test "time offsets move the container's clocks" {
	set_namespace time
	edit_config '.linux.timeOffsets = {monotonic: {secs: 1000, nanosecs: 5}, boottime: {secs: 900000000}}'
	assert_prints 'xargs </proc/self/timens_offsets; test $(cut -d. -f1 /proc/uptime) -ge 900000000' \
		"monotonic 1000 5 boottime 900000000 0"
}

@test "a new cgroup namespace is rooted at the container's cgroup" {
	set_namespace cgroup
	assert_prints 'cut -d: -f3 /proc/self/cgroup | uniq' /
}

@test "a new network namespace has its loopback up" {
	assert_prints 'cat /sys/class/net/lo/flags' 0x9
}

@test "a network device is moved in, renamed and raised, with its address" {
	use_profile compat
	ip link add moved type veth peer name stays
	ip address add 192.0.2.7/24 dev moved
	edit_config '.linux.netDevices = {moved: {name: "eth7"}}'
	contained 'ip address show eth7'
	assert_output_matches ',UP.*inet 192\.0\.2\.7/24'
	run ! ip link show moved
}

@test "a network device that is missing is an error that names it" {
	use_profile compat
	edit_config '.linux.netDevices = {nosuch0: {}}'
	assert_refused nosuch0
}

@test "sysctls are set, in the container only" {
	local files=(/proc/sys/net/ipv4/ip_default_ttl /proc/sys/kernel/msgmax /proc/sys/fs/mqueue/msg_max) before
	before=$(cat "${files[@]}")
	edit_config '.linux.sysctl = {"net.ipv4.ip_default_ttl": "77", "kernel/msgmax": "4321", "fs.mqueue.msg_max": "11"}'
	assert_prints "cat ${files[*]}" 77 4321 11
	assert_equal "$(cat "${files[@]}")" "$before"
}

# Each value is the one that the host has already, so that not even a failure changes it.
@test "a sysctl that would reach the host is refused" {
	use_profile compat
	keep_config
	for name in vm.swappiness net/../vm/swappiness; do
		edit_config --arg name "$name" --arg value "$(</proc/sys/vm/swappiness)" '.linux.sysctl = {($name): $value}'
		assert_refused swappiness
	done

	restore_config
	drop_namespace network
	edit_config --arg value "$(</proc/sys/net/ipv4/ip_default_ttl)" '.linux.sysctl["net.ipv4.ip_default_ttl"] = $value'
	assert_refused ip_default_ttl
}
