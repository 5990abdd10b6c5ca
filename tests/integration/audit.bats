#!/usr/bin/env bats
# The audit log, through the runtime's own door: what is in it, how it is checked, and where it goes.

load ../lib/helpers

setup() {
	setup_test
	LOGS=$WORK/disk/logs
	HOOK=$WORK/hook
	mkdir "$WORK/disk" "$HOOK"
	audit_config
}

teardown() {
	if [[ -n ${listener-} ]]; then
		kill "$listener"
		wait "$listener" || true
	fi
	if [[ -n ${WORK-} ]]; then
		wait_until no_delivery
		! mountpoint -q "$WORK/disk" || umount --lazy "$WORK/disk"
	fi
	teardown_test
}

# audit_config [MEMBERS]
audit_config() {
	operator_config "{\"version\": 1, \"audit\": {\"directory\": \"$LOGS\"${1:+, $1}}}"
}

# records ID JQ-FILTER
records() {
	runberm audit show --format json "$1" | jq -rc "$2"
}

log_of() {
	runberm audit show --format json | jq -rs --arg id "$1" 'map(select(.id == $id))[0].log'
}

is_sealed() {
	runberm audit verify "$1" &>/dev/null
}

# start_webhook ANSWER...: sets $URL.
start_webhook() {
	require_command python3 curl
	echo "$@" >"$HOOK/answers"
	: >"$HOOK/requests"
	"$TEST_LIB/webhook" "$HOOK" &>"$HOOK/log" 3>&- 4>&- &
	listener=$!
	wait_until test -s "$HOOK/port"
	URL=http://127.0.0.1:$(<"$HOOK/port")/alerts
}

no_delivery() {
	! pgrep --runstates R,S,D -x runberm-webhook >/dev/null
}

spooled() {
	find "$LOGS/spool" -name '*.json' | wc -l
}

# raise_alert ID
raise_alert() {
	set_script 'mount -t tmpfs none /tmp || true'
	detached runberm run "$1"
}

fill_disk() {
	run ! dd if=/dev/zero of="$WORK/disk/filler" bs=4k count=1024
}

@test "a container leaves one private, sealed log, which shows as a timeline" {
	operator_config '{"version": 1}'
	edit_config '.annotations = {"io.kubernetes.cri.sandbox-name": "web", "io.kubernetes.cri.sandbox-namespace": "shop"}'
	set_script 'mount -t tmpfs none /tmp || exit 3'
	run -3 runberm run timeline-demo

	assert_equal "$(stat -c %a /var/log/runberm/*-timeline-demo.jsonl)" 600
	run -0 runberm audit show timeline
	assert_output_has "start    sh -ec 'mount -t tmpfs none /tmp || exit 3'"
	assert_output_has "door runtime, pod web, namespace shop"
	assert_output_matches 'alert +syscall mount.*severity high, response record'
	assert_output_matches 'end +exited 3 after'
	run -0 runberm audit verify timeline-demo
	assert_output_has "whole and sealed, not signed"
}

@test "a reused id names its latest log, and the list has both" {
	runberm run again
	set_command false
	run -1 runberm run again
	assert_equal "$(stat -c %a "$LOGS")" 700
	assert_equal "$(records again 'select(.type == "end").result.exit_code')" 1
	run -0 runberm audit show
	assert_output_matches $'again .* exited 1 .* false\nagain .* exited 0 .* true'
	run -0 runberm audit show --last 1
	assert_output_lacks "exited 0"
	run -1 runberm audit show nobody
	assert_output_has 'no log of a sandbox "nobody"'
}

@test "a credential in the environment is in no record" {
	edit_config '.process.env += ["API_TOKEN=canary-one", "COLOUR=canary-two"]'
	set_command echo canary-one canary-two
	runberm run secret
	run -0 cat "$(log_of secret)"
	assert_output_lacks canary-one
	assert_output_has canary-two
}

@test "a task's code and output are recorded, without its secrets" {
	mkdir "$WORK/space"
	cd "$WORK/space"
	# shellcheck disable=SC2016
	echo 'echo "it is $API_TOKEN"' >job.sh
	run -0 runberm task --audit "$WORK/task.jsonl" --env API_TOKEN=canary-one -- sh job.sh
	assert_output_has "it is canary-one"
	run -0 runberm audit show "$WORK/task.jsonl"
	assert_output_has '| echo "it is $'
	assert_output_has "| it is [redacted]"
	assert_output_lacks canary-one
	runberm audit verify "$WORK/task.jsonl"
}

@test "verify names the line that was changed, and finds a log without its end" {
	raise_alert edited
	local log
	log=$(log_of edited)
	sed '2s/mount/count/' "$log" >"$WORK/changed"
	sed '$d' "$log" >"$WORK/cut"
	run -1 runberm audit verify "$WORK/changed" "$WORK/cut" "$log"
	assert_output_has "changed: line 2: the record was changed"
	assert_output_has "cut: there is no seal"
	assert_output_has "whole and sealed"
	run -1 runberm audit show "$WORK/changed"
	assert_output_has "line 2"
}

@test "with a key the seal is signed, and other tools can check it" {
	require_command openssl
	runberm run unsigned
	runberm audit keygen "$WORK/key"
	run -1 runberm audit keygen "$WORK/key"
	openssl genpkey -algorithm ed25519 | openssl pkey -pubout >"$WORK/other.pub"
	audit_config "\"key\": \"$WORK/key\""
	runberm run signed

	runberm audit verify --key "$WORK/key.pub" signed
	run -1 runberm audit verify --key "$WORK/other.pub" signed
	assert_output_has "signed by another key"
	run -1 runberm audit verify --key "$WORK/key.pub" unsigned
	run -1 runberm audit verify --key "" unsigned

	local line hash=
	while IFS= read -r line; do
		hash=$(printf %s "$hash${line%,\"hash\":\"*}" | sha256sum | cut -c-64)
	done <"$(log_of signed)"
	printf 'runberm audit seal 1 %s' "$hash" >"$WORK/message"
	records signed '.signature // empty | ascii_upcase' | basenc --base16 -d >"$WORK/signature"
	openssl pkeyutl -verify -pubin -inkey "$WORK/key.pub" -rawin -in "$WORK/message" -sigfile "$WORK/signature"
}

@test "retention spares the log of a running container" {
	audit_config '"retention": {"count": 1}'
	set_command sleep 1000
	detached runberm run --detach live
	set_command true
	runberm run first
	runberm run second
	runberm audit prune
	assert_equal "$(runberm audit show --format json | jq -r '.id + " " + .end')" $'second exited 0\nlive running'
	runberm audit verify
	run -1 runberm audit verify live
	assert_output_has "its sandbox is running"
}

@test "on a disk that fills up, the log counts what it lost and still gets its end" {
	mount -t tmpfs -o size=256k none "$WORK/disk"
	set_command sleep 1000
	detached runberm run --detach full
	fill_disk
	for _ in 1 2 3; do
		runberm exec full true "$(printf '%8000s' '')"
	done
	runberm kill full KILL
	wait_until is_sealed full

	run -0 runberm audit verify full
	assert_output_has "3 more could not be written"
	run -0 runberm audit show full
	assert_output_matches 'LOST +3 records could not be written before this: No space left'
	assert_output_matches 'end +signaled'
}

@test "a disk that is full from the start is reported, and alerts still reach the webhook" {
	start_webhook 200
	audit_config "\"webhook\": {\"url\": \"$URL\"}"
	mount -t tmpfs -o size=256k none "$WORK/disk"
	fill_disk
	raise_alert nospace
	run -0 cat "$WORK/output"
	assert_output_matches 'audit log.*no space left'
	wait_until test -s "$HOOK/requests"
	assert_equal "$(jq -r '.body.record | .what + ": " + .not_in_file' "$HOOK/requests")" "mount: No space left on device"
}

@test "syslog gets each record" {
	require_command socat
	socat -u "UNIX-RECV:$WORK/syslog" "CREATE:$WORK/messages" 3>&- 4>&- &
	listener=$!
	wait_until test -S "$WORK/syslog"
	audit_config "\"syslog\": \"$WORK/syslog\""
	raise_alert logged
	wait_until grep -qF "$(tail -1 "$(log_of logged)")" "$WORK/messages"
	grep -q '<83>runberm\[[0-9]*\]: {[^}]*"type":"alert"' "$WORK/messages"
}

@test "an alert is posted until the webhook takes it" {
	start_webhook 503 302 204
	echo sesame >"$WORK/token"
	audit_config "\"webhook\": {\"url\": \"$URL\", \"token_file\": \"$WORK/token\", \"timeout\": \"30s\"}"
	raise_alert retried
	wait_until no_delivery

	assert_equal "$(jq -r .answer "$HOOK/requests" | xargs)" "503 302 204"
	assert_equal "$(jq -r '.headers["Idempotency-Key"]' "$HOOK/requests" | uniq | wc -l)" 1
	assert_equal "$(jq -rs '.[2].headers.Authorization' "$HOOK/requests")" "Bearer sesame"
	assert_equal "$(jq -cs '.[2].body.record' "$HOOK/requests")" "$(records retried 'select(.type == "alert")')"
	assert_equal "$(spooled)" 0
}

@test "what a dead webhook did not take is kept, reported, and sent later" {
	start_webhook 500
	audit_config "\"webhook\": {\"url\": \"$URL\", \"timeout\": \"1s\"}"
	raise_alert one
	wait_until no_delivery
	run -0 runberm audit show
	assert_output_has "alerts that the webhook has not taken: 1"
	run -1 runberm audit flush
	assert_output_has "left in the spool: 1"
	raise_alert two
	wait_until no_delivery
	run -0 runberm audit show two
	assert_output_has "the webhook has not taken 1 earlier alert"

	echo 200 >"$HOOK/answers"
	audit_config "\"webhook\": {\"url\": \"$URL\", \"timeout\": \"30s\"}"
	run -0 runberm audit flush
	assert_output "alerts sent: 2"
	assert_equal "$(jq -r 'select(.answer == "200").body.id' "$HOOK/requests" | xargs)" "one two"
	assert_equal "$(spooled)" 0
}

@test "a webhook that hangs holds up neither the container nor its output" {
	start_webhook hang 200
	audit_config "\"webhook\": {\"url\": \"$URL\", \"timeout\": \"60s\"}"
	set_script 'mount -t tmpfs none /tmp || true'
	run -0 runberm run hung
	wait_until test -s "$HOOK/requests"
	is_sealed hung
	run ! no_delivery

	# The request fails once its receiver is gone, and the retries end at the receiver that takes its place.
	local port
	port=$(<"$HOOK/port")
	kill "$listener"
	wait "$listener" || true
	"$TEST_LIB/webhook" "$HOOK" "$port" &>"$HOOK/log" 3>&- 4>&- &
	listener=$!
	wait_until no_delivery
	assert_equal "$(spooled)" 0
}

@test "over HTTPS, only a trusted certificate gets the alert" {
	require_command openssl
	openssl req -x509 -newkey ed25519 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1 \
		-keyout "$HOOK/key.pem" -out "$HOOK/cert.pem"
	start_webhook 200
	audit_config "\"webhook\": {\"url\": \"${URL/http/https}\", \"timeout\": \"1s\"}"
	raise_alert private
	wait_until no_delivery
	assert_equal "$(spooled) $(wc -l <"$HOOK/requests")" "1 0"

	audit_config "\"webhook\": {\"url\": \"${URL/http/https}\", \"ca_file\": \"$HOOK/cert.pem\", \"timeout\": \"30s\"}"
	runberm audit flush
	assert_equal "$(jq -r .body.id "$HOOK/requests")" private
}
