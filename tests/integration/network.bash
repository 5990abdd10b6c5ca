# A network of the test's own, with no route out: the enclosure's end is $HOST_V4 and $HOST_V6, and the other end,
# $GUEST_V4, is in a namespace that an engine might have made. The addresses are those reserved for documentation.
# shellcheck shell=bash disable=SC2034

HOST_V4=192.0.2.1 GUEST_V4=192.0.2.2 HOST_V6=2001:db8::1 GUEST_V6=2001:db8::2

# plug_in PID: connects that process's network namespace.
plug_in() {
	ip link add "host$1" type veth peer name eth0 netns "$1"
	PLUG=host$1
	ip address add "$HOST_V4/24" dev "$PLUG"
	ip address add "$HOST_V6/64" dev "$PLUG" nodad
	ip link set "$PLUG" up
	nsenter --net --target "$1" ip -batch - <<-END
		address add $GUEST_V4/24 dev eth0
		address add $GUEST_V6/64 dev eth0 nodad
		link set eth0 up
		link set lo up
	END
}

unplug() {
	[[ -z ${PLUG-} ]] || ip link delete "$PLUG" 2>/dev/null || true
	PLUG=''
}

# Gives the bundle a namespace that is connected already.
supply_network() {
	unplug
	background unshare --net sleep 3600
	local holder=$!
	wait_until grep -qx sleep "/proc/$holder/comm"
	plug_in "$holder"
	set_namespace network "/proc/$holder/ns/net"
}

# listen_on PORT: answers each connection, over IPv4 and IPv6, with "reached", and notes it in $WORK/connections.
listen_on() {
	background socat "TCP6-LISTEN:$1,ipv6only=0,reuseaddr,fork" "SYSTEM:echo >>$WORK/connections; echo reached"
	wait_until is_listening "$1"
}
