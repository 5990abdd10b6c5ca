#!/usr/bin/env bats
# `default` lets nothing out, whatever network the engine supplied. The control is `compat`.

load common
load network

setup() {
	setup_test
	require_command socat
	install_probe
}

teardown() {
	unplug
	teardown_test
}

CONNECT="for host in $HOST_V4 $HOST_V6 ::ffff:$HOST_V4; do probe connect \$host 8080; done"

assert_no_connection() {
	assert_equal "$(wc -l <<<"$output")" 3
	assert_output_lacks ok
	[[ ! -e $WORK/connections ]]
}

@test "a listener on the engine's network, which compat reaches, gets no connection" {
	listen_on 8080
	for profile in default strict; do
		use_profile "$profile"
		supply_network
		contained "$CONNECT"
		assert_no_connection
	done

	use_profile compat
	supply_network
	assert_prints "$CONNECT" ok ok ok
	wait_until test -e "$WORK/connections"
}

@test "no datagram gets out" {
	background socat -u UDP6-RECV:5353,ipv6only=0 "OPEN:$WORK/datagrams,creat,append"
	wait_until is_listening 5353
	for profile in default compat; do
		use_profile "$profile"
		supply_network
		contained "probe send $HOST_V4 5353 $profile-4; probe send $HOST_V6 5353 $profile-6"
	done
	wait_until has_line "$WORK/datagrams" compat-4
	wait_until has_line "$WORK/datagrams" compat-6
	run ! grep default "$WORK/datagrams"
}

@test "a network that a hook plugs in is no way out" {
	listen_on 8080
	add_hook createRuntime "PATH=$PATH; exec bash -ec '. $BATS_TEST_DIRNAME/network.bash; plug_in \$(jq .pid)'"
	use_profile default
	contained "$CONNECT"
	assert_no_connection

	is_unplugged() { [[ -z $(ip -o address show to "$HOST_V4") ]]; }
	wait_until is_unplugged
	use_profile compat
	assert_prints "$CONNECT" ok ok ok
}

@test "a network that is plugged in after create is no way out" {
	listen_on 8080
	detached runberm create c
	plug_in "$(container_field c .pid)"
	output=$(inside "$CONNECT")
	assert_no_connection

	unplug
	runberm delete c
	detached runberm --profile compat create c
	plug_in "$(container_field c .pid)"
	assert_equal "$(inside "$CONNECT" | xargs)" "ok ok ok"
}

@test "loopback and replies to inbound connections work" {
	supply_network
	writable_root
	echo served >"$ROOTFS/mnt/index.html"
	set_command httpd -f -p 80 -h /mnt
	detached runberm run --detach c
	wait_until inside 'test $(probe connect 127.0.0.1 80) = ok'
	assert_equal "$(inside 'probe connect ::1 80')" ok
	for host in "$GUEST_V4" "[$GUEST_V6]"; do
		assert_equal "$(curl --silent --noproxy '*' --max-time 20 "http://$host/")" served
	done
}

@test "the wall is in the container's namespace, and the host's rules are as they were" {
	require_command nft
	local before
	before=$(nft list ruleset)
	supply_network
	start_idle
	assert_equal "$(nft list ruleset)" "$before"
}

@test "the wall stands for a pod's other containers when one of them ends" {
	listen_on 8080
	supply_network
	start_idle
	runberm run other
	output=$(inside "$CONNECT")
	assert_no_connection
}
