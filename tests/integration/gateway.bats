#!/usr/bin/env bats
# The gateway's own work: its confinement, its name server, its tunnel, its limits, and the operator's proxy.
# shellcheck disable=SC2016

load task
load boundary
load network

GATEWAY_ID=1879113728 NONE=0000000000000000 NET_ADMIN=0000000000001000
# That id is not mapped in the rootless enclosure.
! is_rootless || GATEWAY_ID=65534
DB=db.shop.svc.cluster.local
PROXY_AT=$OTHER_V4:8888

setup_file() {
	require_command tinyproxy socat
	start_world "$DB" git.corp.test
	cat >"$WORLD/tinyproxy.conf" <<-END
		Listen $OTHER_V4
		Port 8888
		BasicAuth user pass-word
		LogFile "$WORLD/tinyproxy.log"
	END
	serve_in_world tinyproxy -d -c "$WORLD/tinyproxy.conf"
	# 7000 answers only once the client has finished. 7001 finishes first, and then keeps what it gets.
	serve_in_world socat -t 30 TCP-LISTEN:7000,reuseaddr,fork EXEC:sha256sum
	serve_in_world socat -t 30 TCP-LISTEN:7001,reuseaddr,fork "OPEN:/dev/null!!OPEN:$WORLD/kept,creat,append"
	local port
	for port in 8888 7000 7001; do
		wait_until is_listening_in_world "$port"
	done
}

teardown_file() {
	stop_world
}

setup() {
	setup_task_test
	setup_boundary_test
	echo "nameserver $WORLD_DNS" >/etc/resolv.conf
	: >"$WORLD/kept"
}

teardown() {
	unplug
	teardown_test
}

PRELUDE='import socket, sys
socket.setdefaulttimeout(20)
def dial(port, host="allowed.test"): return socket.create_connection((host, port))
def rest(peer):
    try: return peer.makefile("rb").read().decode(errors="replace").strip()
    except ConnectionResetError: return "reset"
def echo(data=b"echoed", host="allowed.test"):
    try:
        with dial(5432, host) as peer:
            peer.sendall(data); peer.shutdown(socket.SHUT_WR)
            return rest(peer)
    except OSError as error: return "reset" if isinstance(error, ConnectionError) or error.errno == 107 else repr(error)
'

# client LIST PYTHON [FLAG...]: leaves what it prints in $output.
client() {
	output=$(task --allow "$1" "${@:3}" -- python3 -c "$PRELUDE$2") || fail "status $?, after: $output"
}

# limits JSON: the `gateway` keys of the tasks that follow.
limits() {
	echo "{\"version\": 1, \"extends\": \"default\", \"gateway\": $1}" >"$WORK/limits.json"
	TASK+=(--profile "$WORK/limits.json")
}

status_of() {
	awk -v key="$2:" '$1 == key { $1 = ""; print substr($0, 2) }' "/proc/$1/status"
}

# assert_confined PID ID CAPABILITIES
assert_confined() {
	local key
	for key in Uid Gid; do
		assert_equal "$(status_of "$1" $key)" "$2 $2 $2 $2"
	done
	assert_equal "$(for key in Groups Cap{Inh,Amb,Prm,Eff} NoNewPrivs Seccomp; do status_of "$1" "$key"; done | xargs)" \
		"$NONE $NONE $3 $3 1 2"
	# The files of a process that is not dumpable are root's.
	assert_equal "$(stat -c %u "/proc/$1/mem")" 0
	assert_equal "$(grep -cE '^Max (core file size|processes) +0 +0 ' "/proc/$1/limits")" 2
	assert_equal "$(<"/proc/$1/oom_score_adj")" 1000
	assert_equal "$(find "/proc/$1/fd" -lname 'net:*' -o -lname '/memfd:*' ! -name 2)" ""
}

network_of() {
	readlink "/proc/$1/ns/net"
}

@test "run by hand, it says what it is for" {
	run -2 "$RUNBERM-gateway"
	assert_output_has "runberm task --allow"
	run -2 "$RUNBERM-gateway" serve
	assert_output_has usage
}

@test "root's gateway has an id of its own, and no privilege" {
	start_shell task --allow allowed.test:5432 -- sh
	ask 'echo | busybox nc allowed.test 5432'
	assert_confined "$(gateways)" "$GATEWAY_ID" "$NONE"
	assert_equal "$(status_of "$(gateways)" CapBnd)" "$NONE"
	stop_shell
	assert_nothing_left
}

@test "an ordinary user's gateway is confined too" {
	become_ordinary_user
	start_shell task --allow allowed.test:5432 -- sh
	ask 'echo | busybox nc allowed.test 5432'
	assert_confined "$(gateways)" "$ORDINARY_UID" "$NONE"
	stop_shell
}

@test "under an engine only a monitor enters the container's network, and it ends with the gateway" {
	supply_routed_network
	set_command sh
	start_shell runberm --allow allowed.test:5432 run --bundle "$BUNDLE" c
	assert_equal "$(ask 'echo one | nc allowed.test 5432')" one
	assert_equal "$(ask 'cat /proc/sys/net/ipv4/tcp_timestamps')" 2
	local gateway monitor
	gateway=$(gateways)
	monitor=$(pgrep -P "$gateway")
	assert_confined "$gateway" "$GATEWAY_ID" "$NONE"
	assert_confined "$monitor" "$GATEWAY_ID" "$NET_ADMIN"
	assert_equal "$(network_of "$gateway")" "$(network_of self)"
	assert_equal "$(network_of "$monitor")" "$(network_of "$(container_field c .pid)")"
	assert_equal "$(find "/proc/$monitor/fd" -type l | wc -l)" 1

	kill -KILL "$gateway"
	wait_until has_ended "$monitor"
	stop_shell
}

@test "either side can finish first, and all that the other sends arrives and is counted" {
	head -c 20M /dev/urandom >data
	printf '\0' | dd of=data conv=notrunc status=none
	client allowed.test:7000,allowed.test:7001 '
with dial(7000) as peer:
    peer.sendall(open("data", "rb").read()); peer.shutdown(socket.SHUT_WR); print(rest(peer))
with dial(7001) as peer:
    print(len(rest(peer))); peer.sendall(b"afterwards\n")'
	assert_lines "$(sha256sum <data)" 0
	wait_until has_line "$WORLD/kept" afterwards
	assert_equal "$(connections '[.port, .bytes_out, .bytes_in]' | xargs)" "[7000,20971520,68] [7001,11,0]"
}

@test "what a program sends just before it exits is delivered" {
	task --allow "$ALLOWED_V4:7001" -- bash -c "echo last words >/dev/tcp/$ALLOWED_V4/7001"
	wait_until has_line "$WORLD/kept" "last words"
	assert_recorded "$ALLOWED_V4:7001 allowed"
}

@test "a server can speak first, and a message with no end of line is not held up" {
	client allowed.test:2525,allowed.test:5432 '
with dial(2525) as peer:
    print(peer.recv(100).decode().strip()); peer.sendall(b"HELO there\r\n"); print(peer.recv(100).decode().strip())
with dial(5432) as peer:
    for word in b"PING", b" again", b"\0": peer.sendall(word); print(peer.recv(100))
with dial(2525) as peer:
    peer.shutdown(socket.SHUT_WR); print(rest(peer))'
	assert_lines greeting "HELO there" "b'PING'" "b' again'" "b'\\x00'" greeting
}

@test "a client that is slow to speak is still checked" {
	client allowed.test:8080,allowed.test:5432,allowed.test:8443 '
import ssl, time
for host in "allowed.test", "other.test":
    with dial(8080) as peer:
        time.sleep(0.2)
        peer.sendall(f"GET / HTTP/1.1\r\nHost: {host}:8080\r\nConnection: close\r\n\r\n".encode())
        print(rest(peer).split()[1] == "200")
with dial(8443) as peer:
    time.sleep(0.2)
    try: ssl.create_default_context().wrap_socket(peer, server_hostname="other.test")
    except ssl.SSLError as error: print(error.reason)
with dial(5432) as peer:
    peer.sendall(b"GET /"); peer.recv(100); peer.sendall(b" HTTP/1.1\r\n"); print(rest(peer))'
	assert_lines True False TLSV1_ALERT_ACCESS_DENIED reset
	assert_equal "$(requests .headers.host)" allowed.test:8080
	assert_recorded allowed.test:{8080,8443}" mismatch" "allowed.test:5432 protocol"
}

@test "the web's ports carry nothing else, and the gateway's own port leads nowhere" {
	client allowed.test,allowed.test:80,127.0.0.1:1-65535 '
for port in 80, 443:
    with dial(port) as peer: peer.sendall(b"\0\0\0\x08\x04\xd2\x16\x2f"); print(rest(peer))
own = [int(line.split()[1][-4:], 16) for line in open("/proc/net/tcp") if line.split()[3] == "0A"]
try: print(rest(dial(own[0], "127.0.0.1")))
except ConnectionError: print("reset")'
	assert_lines reset reset reset
	assert_no_packets
	assert_recorded allowed.test:{80,443}" protocol"
	[[ $(verdicts) == *127.0.0.1:*" protocol"* ]]
}

@test "an address that refuses or says nothing gives way to the next, and a closed port is a failure, not a denial" {
	in_world nft -f - <<-END
		table inet broken {
			chain input {
				type filter hook input priority 0
				ip daddr $OTHER_V4 tcp dport 5432 drop
				ip6 daddr $OTHER_V6 tcp dport 5432 reject with tcp reset
			}
		}
	END
	cp /etc/hosts "$WORK/hosts"
	printf '%s listed.test\n' "$OTHER_V4" "$OTHER_V6" "$ALLOWED_V4" >>/etc/hosts
	set_name dual.test "$OTHER_V4" "$ALLOWED_V6"
	client listed.test:5432,dual.test:5432,six.test:5432,six.test:7999 '
for host in "listed.test", "dual.test", "six.test": print(echo(host=host))
with dial(7999, "six.test") as peer: print(rest(peer))'
	in_world nft delete table inet broken
	cat "$WORK/hosts" >/etc/hosts
	assert_lines echoed echoed echoed reset
	assert_equal "$(connections '.address + " " + .verdict' | xargs)" \
		"$ALLOWED_V4 allowed $ALLOWED_V6 allowed $ALLOWED_V6 allowed $ALLOWED_V6 failed"
	assert_never_looked_up listed.test
	assert_equal "$(result '.denials')" "[]"
}

@test "lookups are answered over TCP too, and only an allowed name's address is asked for" {
	client allowed.test:5432 '
import struct
def question(name, kind):
    message = struct.pack(">6H", 1, 256, 1, 0, 0, 0) + b"".join(bytes([len(l)]) + l for l in name.split(b".")) + struct.pack(">BHH", 0, kind, 1)
    return struct.pack(">H", len(message)) + message
with dial(53, "198.19.0.1") as peer:
    peer.sendall(question(b"allowed.test", 1) + question(b"allowed.test", 16) + question(b"other.test", 1) + question(b"1.2.0.192.in-addr.arpa", 12))
    peer.shutdown(socket.SHUT_WR)
    stream = peer.makefile("rb")
    while size := stream.read(2):
        answer = stream.read(int.from_bytes(size, "big"))
        print(answer[3] & 15, socket.inet_ntoa(answer[-4:]) if answer[7] else "none")'
	assert_lines "0 198.19.1.0" "0 none" "3 none" "3 none"
	assert_equal "$(lookups)" allowed.test
	assert_equal "$(verdicts)" "other.test not_listed"
}

@test "short names work through the search list, and what a search makes up is not blamed on the sandbox" {
	supply_routed_network
	printf '%s\n' "search shop.svc.cluster.local svc.cluster.local cluster.local corp.test" "options ndots:5" \
		"nameserver $WORLD_DNS" >"$WORK/resolv.conf"
	echo "$OTHER_V4 $DB" >"$WORK/hosts"
	add_mount bind "$WORK/resolv.conf" /etc/resolv.conf bind ro
	add_mount bind "$WORK/hosts" /etc/hosts bind ro
	set_script "for host in db db.shop git allowed.test $DB; do wget -qO- http://\$host:8080/; done
		$WITHOUT_PROXY
		for host in db db.shop git allowed.test; do wget -qO- http://\$host:8080/; done"
	run -0 runberm --allow "$DB:8080,git:8080,allowed.test:8080" run --bundle "$BUNDLE" c
	assert_lines "hello from "{db,db.shop,git,allowed.test,"$DB",db,db.shop,git,allowed.test}:8080
	assert_no_packets other
	assert_never_looked_up allowed.test.
	assert_equal "$(connections .verdict | sort -u)" allowed
}

@test "connections at once are limited, and a place is free again after a close" {
	limits '{"connections": 3}'
	client allowed.test:5432 '
held = [dial(5432) for _ in range(3)]
for peer in held: peer.sendall(b"\0"); peer.recv(1)
print(echo())
held[0].shutdown(socket.SHUT_WR); rest(held[0])
print(echo())'
	assert_lines reset echoed
	assert_recorded "allowed.test:5432 connections"
	assert_equal "$(verdicts | grep -c allowed$)" 4
}

@test "new connections and lookups are limited by the second" {
	limits '{"rate": 2}'
	client '*.wild.test:5432' '
address = socket.gethostbyname("a.wild.test")
answers = [echo(host=address) for _ in range(40)]
print(*answers[:2], "reset" in answers)
for number in range(40):
    try: socket.gethostbyname(f"{number}.wild.test")
    except OSError: pass'
	assert_lines "echoed echoed True"
	assert_recorded "a.wild.test:5432 rate"
	(($(lookups | wc -l) < 30))
	[[ $(verdicts) == *".wild.test rate"* ]]
}

@test "bytes out are limited over all connections" {
	limits '{"bytes_out": 1000}'
	client allowed.test:5432 'print(*(len(echo(bytes(size))) == size for size in (600, 401, 400, 1)))'
	assert_lines "True False True False"
	assert_recorded "allowed.test:5432 bytes"
	assert_equal "$(connections .bytes_out | jq -s add)" 1000
}

@test "under a low limit on open files, some clients are served and the rest refused" {
	TASK=(prlimit --nofile=100 "${TASK[@]}")
	client allowed.test:2525,allowed.test:5432 '
address = socket.gethostbyname("allowed.test")
def greeting(peer):
    try: return peer.recv(100).decode().strip()
    except ConnectionResetError: return "reset"
held, answers = [], set()
for _ in range(92):
    try: held.append(dial(2525, address))
    except ConnectionResetError: answers.add("reset")
print(*sorted(answers | set(map(greeting, held))))
for peer in held:
    try: peer.shutdown(socket.SHUT_WR); rest(peer)
    except OSError: pass
    peer.close()
print(echo())'
	assert_lines "greeting reset" echoed
	assert_equal "$(connections 'select(.verdict != "allowed").detail' | uniq)" "the limit on open files allows no more"
}

@test "with no descriptor left, a client is refused at once, and the next is served when there is one" {
	become_ordinary_user
	start_shell task --allow allowed.test,allowed.test:5432 -- bash
	ask 'getent hosts allowed.test'
	local highest
	highest=$(find "/proc/$(gateways)/fd" -type l -printf '%f\n' | sort -n | tail -n1)
	as_ordinary_user prlimit --pid "$(gateways)" --nofile=$((highest + 1))
	run -1 ask 'for _ in {1..20}; do exec {fd}<>/dev/tcp/198.19.1.0/443 || exit; done; read -t 20 -u $fd'
	is_served() { [[ $(ask 'echo again | busybox nc 198.19.1.0 5432') == again ]]; }
	wait_until is_served
	stop_shell
	[[ $(connections .detail) == *"no descriptor left"* ]]
}

@test "the operator's proxy is asked for allowed names, with its credentials, but for those in no_proxy" {
	world_config "{upstream: {proxy: \"http://user:pass%2Dword@other.test:8888\", no_proxy: [\".wild.test\"]}}"
	: >"$WORLD/tinyproxy.log"
	output=$(task --allow "allowed.test,a.wild.test,$ALLOWED_V4:2525" -- bash -ec "
		curl -sS --cacert $WORLD_CA https://allowed.test https://a.wild.test
		curl -s https://api.test || echo refused
		$WITHOUT_PROXY
		curl -sS --cacert $WORLD_CA https://allowed.test
		head -n1 </dev/tcp/$ALLOWED_V4/2525")
	assert_lines "hello from "{allowed,a.wild}.test refused "hello from allowed.test" greeting
	assert_equal "$(grep -aoP 'Request .*: CONNECT \K\S+' "$WORLD/tinyproxy.log" | xargs)" \
		"allowed.test:443 allowed.test:443 $ALLOWED_V4:2525"
	assert_equal "$(requests "select(.peer == \"$CALLER_V4\").server_name")" a.wild.test
}

@test "a proxy that refuses is named, and is not gone around" {
	world_config "{upstream: {proxy: \"http://user:wrong-word@$PROXY_AT\"}}"
	client allowed.test:5432 'print(echo())'
	assert_lines reset
	[[ $(connections '.verdict + " " + .detail') == "failed the upstream proxy: it answered 40"[17] ]]
	assert_never_looked_up allowed.test
	run ! grep -r wrong-word "$RESULT" /var/log/runberm
}
