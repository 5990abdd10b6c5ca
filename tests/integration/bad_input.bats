#!/usr/bin/env bats
# Bad input gets one line that names the file, the field and the cause, and leaves nothing.

load common

setup() {
	setup_test
	keep_config
}

# nested DEPTH
nested() {
	perl -e 'print "[" x $ARGV[0], "]" x $ARGV[0]' "$1"
}

# add_raw_field TEXT: a field that jq would not write.
add_raw_field() {
	{ echo "{\"unknown\": $1," && tail -n+2 "$WORK/kept.json"; } >config.json
}

@test "a missing bundle or config" {
	assert_error "$WORK/missing" -- runberm run --bundle "$WORK/missing" c
	rm config.json
	assert_refused config.json
}

@test "a config that is no file" {
	for make in mkfifo mkdir 'ln -s /dev/zero'; do
		rm -r config.json
		$make config.json
		assert_error config.json -- timeout -s KILL 30 "$RUNBERM" --root "$STATE_ROOT" run c
	done
	assert_nothing_left
}

@test "a config that is malformed, or no object" {
	for text in '' '{' '{"ociVersion": }' '{} trailing' null '[]' 42 $'{"hostname": "\xff\n"}'; do
		printf %s "$text" >config.json
		assert_refused config.json
	done
	head -c 700 "$WORK/kept.json" >config.json
	assert_refused config.json
}

@test "a config over 16 MiB is refused with the limit, and one of 16 MiB runs" {
	head -c $(((16 << 20) - $(stat -c %s "$WORK/kept.json"))) /dev/zero | tr '\0' ' ' >>config.json
	runberm run c
	echo >>config.json
	assert_refused config.json "16 MiB"
}

@test "a config nested deeper than 64 is refused with the limit, and one of 64 runs" {
	add_raw_field "$(nested 63)"
	runberm run c
	for depth in 64 1000000; do
		add_raw_field "$(nested "$depth")"
		assert_refused config.json 64
	done
}

@test "a profile or process file is held to the same limits" {
	truncate -s 17M "$WORK/large.json"
	echo "{\"version\": $(nested 100)}" >"$WORK/deep.json"
	assert_error large.json "16 MiB" -- runberm --profile "$WORK/large.json" run c
	assert_error deep.json 64 -- runberm --profile "$WORK/deep.json" run c
	assert_nothing_left
	start_idle
	assert_error large.json "16 MiB" -- runberm exec --process "$WORK/large.json" c
	assert_error deep.json 64 -- runberm exec --process "$WORK/deep.json" c
}

@test "a field of the wrong type or value is named" {
	while read -r field value; do
		restore_config
		edit_config ".$field = $value"
		assert_refused config.json "$field"
	done <<-'END'
		linux.resources.memory.limit "512m"
		linux.resources.pids.limit 1e30
		process.args "true"
		process.args []
		process.terminal "yes"
		process.cwd "relative"
		process.env[0] "no equals sign"
		process.rlimits[0].type "RLIMIT_NOSUCH"
		process.rlimits[0].soft -1
		mounts[1].options {}
		linux.namespaces[0].type "nosuch"
		linux.rootfsPropagation "sideways"
		linux.seccomp.defaultAction "SCMP_ACT_NOSUCH"
		hooks.prestart[0].path "relative"
		root null
	END
}

@test "a NUL in a string is refused (CVE-2021-43784)" {
	for field in hostname 'process.args[0]' 'mounts[0].source' root.path; do
		restore_config
		edit_config ".$field += \"\\u0000tail\""
		assert_refused "config.json: line $(grep -n u0000 config.json | cut -d: -f1)," NUL
	done
}

@test "a string too long for its use is refused" {
	for field in hostname process.cwd 'mounts[1].destination' root.path linux.cgroupsPath; do
		restore_config
		edit_config ".$field += \"/\" + \"x\" * 70000"
		assert_refused
		((${#output} < 5000))
	done
}

@test "what the config chose reaches the terminal as text" {
	edit_config '.process.args = ["no\nsuch\u001b[2Jcommand"]'
	assert_refused
	assert_output_lacks $'\e'
}

@test "a missing root" {
	edit_config '.root.path = "missing"'
	assert_refused "$BUNDLE/missing"
	edit_config '.root.path = "config.json"'
	assert_refused "$BUNDLE/config.json"
}

@test "a duplicate id is refused, and the first container lives on" {
	start_idle
	local pid
	pid=$(container_field c .pid)
	assert_error exists -- runberm run c
	assert_equal "$(container_field c '"\(.status) \(.pid)"')" "running $pid"
	runberm delete --force c
	assert_nothing_left
}

@test "of many creates that race for one id, one wins" {
	seq 16 | xargs -P 16 -I{} sh -c '"$@" </dev/null >/dev/null 2>&1 && echo won || :' sh \
		"$RUNBERM" --root "$STATE_ROOT" create c >"$WORK/winners" 3>&-
	assert_equal "$(<"$WORK/winners")" won
	runberm delete c
	assert_nothing_left
}

@test "a bad id is refused, by delete too" {
	plant_canary
	runberm run Az09_+-.x
	for id in '' . .. a/b "../..$CANARY" 'a b' $'a\nb' é "$(printf %2000s '' | tr ' ' x)"; do
		assert_error -- runberm run "$id"
		assert_error -- runberm delete --force "$id"
	done
	assert_canary_untouched
	assert_nothing_left
}

@test "a pid file that cannot be written undoes the create" {
	assert_error "$WORK/missing/pid" -- runberm create --pid-file "$WORK/missing/pid" c
	assert_nothing_left
}

@test "a state disk that fills at any point" {
	host_mount -t tmpfs tmpfs "$STATE_ROOT"
	local failures=0
	for option in nr_inodes={1..12} size={4..64..4}k; do
		find "$STATE_ROOT" -mindepth 1 -delete
		mount -o "remount,size=1m,nr_inodes=100,$option" "$STATE_ROOT" 2>/dev/null || continue
		! runberm run c 2>/dev/null || continue
		find "$STATE_ROOT" -mindepth 1 -maxdepth 1 -name '@*' -exec rm -r {} +
		assert_refused "$STATE_ROOT" "space left"
		((++failures))
	done
	((failures > 1))
}

@test "a container whose state is damaged can still be deleted by force" {
	runberm run --keep c
	start_idle other
	truncate -s 10 "$STATE_ROOT/c/state.json"
	assert_error state.json -- runberm state c
	runberm list --quiet | grep -x other
	runberm delete --force c
	[[ ! -e $STATE_ROOT/c ]]
}
