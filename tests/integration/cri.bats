#!/usr/bin/env bats
# Ordinary pods, through containerd's CRI socket, as a kubelet would run them.

load common
load ../lib/shim
load ../lib/cri

setup_file() {
	setup_cri_file
}

teardown_file() {
	stop_cri
}

setup() {
	setup_cri_test
}

teardown() {
	remove_pods || true
	teardown_test
}

IDLE='trap "exit 0" TERM; echo ready; sleep 3600 & wait'

has_logged() {
	[[ $(container_log "$1") == *"$2"* ]]
}

# A shim's workers have its name, and end a moment after their call.
has_one_shim() {
	(($(pgrep -cx containerd-shim) == 1))
}

# memory_limit BYTES: a filter for create_container.
memory_limit() {
	echo ".linux.resources += {memory: $1, memory_and_swap: $1, cpu_quota: 50000, cpu_shares: 512}"
}

# pod_life HANDLER
pod_life() {
	run_pod "$1" '.linux.sysctls = {"net.ipv4.ip_local_port_range": "40000 50000", "kernel.shm_rmid_forced": "1"}'
	run_container init 'echo served >/shared/index.html'
	assert_equal "$ENDING" "0 Completed"

	start_container server "httpd -p 80 -h /shared; echo shared >/dev/shm/note; echo warning >&2; $IDLE"
	local server=$ID
	start_container client "$IDLE" "$(memory_limit $((64 << 20)))"
	wait_until has_logged server ready
	wait_until grep -q ' stderr F warning$' "$POD_HOME/logs/server.log"
	wait_until has_one_shim

	run -0 exec_sync "$ID" 'wget -qO- http://127.0.0.1/; hostname; cat /etc/hostname /dev/shm/note /etc/hosts /etc/resolv.conf
		echo $(cat /proc/sys/net/ipv4/ip_local_port_range /proc/self/oom_score_adj); ! pidof httpd'
	assert_output "$(printf '%s\n' served web web shared '192.0.2.99 alias.test' 'search shop.svc.test' \
		"nameserver $NODE_IP" 'options ndots:5' '40000 50000 1000')"
	local namespaces='for kind in net ipc uts; do readlink /proc/self/ns/$kind; done'
	assert_equal "$(exec_sync "$ID" "$namespaces")" "$(exec_sync "$server" "$namespaces")"
	# As the kubelet's HTTP probe does.
	assert_equal "$(curl --silent --noproxy '*' --max-time 20 "http://$(pod_ip)/")" served

	cri_on ContainerStats "$ID" | jq -e '.stats | [.cpu.nanoseconds, .memory.working, .memory.available] |
		map(.value | tonumber) | all(. > 0) and .[1] + .[2] == 67108864'

	cri StopContainer "{\"id\": \"$server\", \"seconds\": 30}"
	wait_for_ending "$server"
	assert_equal "$ENDING" "0 Completed"
	assert_pods_left_nothing
}

@test "a pod with an init container and two others runs, logs, execs, reports and leaves nothing" {
	pod_life runberm
}

@test "so does a strict pod" {
	pod_life runberm-strict
}

@test "a container over its memory limit is OOMKilled, and its neighbour goes on" {
	require_controller memory
	run_pod runberm
	start_container neighbour "$IDLE"
	local neighbour=$ID
	run_container hog 'exec dd if=/dev/zero of=/dev/null bs=128M count=1' "$(memory_limit $((32 << 20)))"
	assert_equal "$ENDING" "137 OOMKilled"
	exec_sync "$neighbour" true
	assert_pods_left_nothing
}

@test "an exec probe passes, fails or times out, and harms nothing" {
	run_pod runberm
	start_container main "$IDLE"
	run -3 exec_sync "$ID" 'echo unwell >&2; exit 3'
	assert_output unwell
	run ! exec_sync "$ID" 'exec sleep 777' 1
	assert_output_has DeadlineExceeded
	run ! cri ExecSync "{\"id\": \"$ID\", \"command\": [\"no-such-probe\"]}"
	assert_output_has no-such-probe
	run -0 exec_sync "$ID" 'ps -o args'
	assert_output_lacks 777
}

@test "a restart finds the emptyDir as it was and the root fresh, and a termination log gets out" {
	local script='ls /tmp /shared/kept || true; touch /tmp/lost /shared/kept; echo why >/dev/termination-log; exit 7'
	for handler in runberm runberm-strict; do
		run_pod "$handler"
		run_container main "$script"
		assert_equal "$ENDING" "7 Error"
		assert_equal "$(<"$POD_HOME/main.termination")" why
		cri_on RemoveContainer "$ID"
		rm "$POD_HOME/logs/main.log"
		run_container main "$script" '.metadata.attempt = 1'
		assert_output $'/shared/kept\n\n/tmp:'
	done
	assert_pods_left_nothing
}

@test "containers that share the pod's processes see each other, and one that ends takes only its own along" {
	run_pod runberm '.linux.security.namespaces.pid = "POD"'
	start_container first "$IDLE"
	local first=$ID
	run_container second 'sleep 777 & ps -o pid,args'
	assert_output_matches ' 1 [^'$'\n'']*/pause'
	assert_output_has "echo ready"
	run -0 exec_sync "$first" 'ps -o stat,args | grep -v ^Z'
	assert_output_lacks 777
	assert_pods_left_nothing
}

@test "a container of the restricted Pod Security Standard runs, with a read-only volume" {
	mkdir "$WORK/settings"
	echo value >"$WORK/settings/key"
	chmod -R a+rwX "$WORK/settings"
	for handler in runberm runberm-strict; do
		run_pod "$handler"
		run_container main 'id -u; id -G; cat /settings/key /etc/key; touch /shared/mine; ! touch /settings/key 2>&-' \
			".mounts += [{from: \"$WORK/settings\", to: \"/settings\", readonly: true},
				{from: \"$WORK/settings/key\", to: \"/etc/key\", readonly: true}] |
			.linux.resources.cpu_quota = -1 |
			.linux.security += {user: {value: 1234}, group: {value: 2345}, groups: [3456], no_new_privs: true,
				readonly_root: true, seccomp: {}, capabilities: {drop: [\"ALL\"], add: [\"NET_BIND_SERVICE\"]}}"
		assert_equal "$ENDING" "0 Completed"
		assert_equal "$(head -n4 <<<"$output")" $'1234\n2345 3456\nvalue\nvalue'
	done
}

@test "a container is resized in place, up to the profile's ceiling" {
	require_controller memory
	run_pod runberm-strict
	start_container main "$IDLE" "$(memory_limit $((64 << 20)))"
	cri UpdateContainerResources "{\"id\": \"$ID\", \"resources\": {\"memory\": $((128 << 20)), \"memory_and_swap\": $((128 << 20))}}"
	run -0 exec_sync "$ID" 'cd /sys/fs/cgroup; cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes'
	assert_output $((128 << 20))
	run ! cri UpdateContainerResources "{\"id\": \"$ID\", \"resources\": {\"memory\": $((1 << 30)), \"memory_and_swap\": $((1 << 30))}}"
	assert_output_has "ceilings.memory"
}
