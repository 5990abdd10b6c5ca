#!/usr/bin/env bats
# What the supervisor sees a container try, and what it does about it.
# shellcheck disable=SC2016

load common
load supervisor

setup() {
	setup_supervisor_test
}

@test "denied calls are counted by name; a probe is quiet, and an escape attempt is one alert" {
	contained 'for i in 1 2 3; do probe syscall mount; done; probe syscall userfaultfd'
	assert_denials "syscall mount 3" "syscall userfaultfd 1"
	assert_equal "$(records denial '[.escape, .quiet]' | xargs)" "[true,null] [null,true]"
	assert_equal "$(records alert '"\(.what) \(.severity) \(.response)"')" "mount high record"
}

@test "a profile makes any kind of denial an alert" {
	custom_profile default '{alerts: {syscall: "medium"}}'
	contained 'probe syscall userfaultfd'
	assert_equal "$(records alert '"\(.what) \(.severity)"')" "userfaultfd medium"
}

@test "an exec and its denials are recorded, and its listener goes with it" {
	start_idle
	count_listeners() {
		[[ $(find "/proc/$(supervisor_of c)/fd" -lname '*seccomp*' | wc -l) == "$1" ]]
	}
	assert_equal "$(inside "probe syscall bpf")" EPERM
	wait_until count_listeners 1
	runberm delete --force c
	assert_equal "$(records exec '.command | last')" "probe syscall bpf"
	assert_denials "syscall bpf 1"
}

@test "strict kills at an escape attempt, before the call returns" {
	set_script 'probe syscall mount; echo went on'
	run -0 runberm run c
	assert_output_has "went on"

	run -137 runberm --profile strict run c
	assert_output "runberm: warning: the container was killed: escape attempt: mount"
	assert_end policy 137
	assert_equal "$(records alert '"\(.severity) \(.response)"')" "critical kill"
}

@test "a profile can freeze at an escape attempt, until an operator resumes" {
	custom_profile default '{supervisor: {on_escape: "freeze"}}'
	set_script 'probe syscall mount >/dev/null; echo went on'
	detached runberm run --detach c
	wait_until has_record alert
	has_status c paused
	run ! has_line "$WORK/output" "went on"
	runberm resume c
	assert_end exited 0
	has_line "$WORK/output" "went on"
}

@test "a profile that denies a call of runberm's own last steps gets an answer, not a hang" {
	custom_profile default '{no_new_privs: false, seccomp: {deny: ["capset"]}}'
	edit_config '.process.noNewPrivileges = false'
	assert_refused "not permitted"
}

@test "strict records writes outside the writable places, and no others" {
	use_profile strict
	contained 'echo >/tmp/fine; echo >/dev/null; cd /etc; { (echo >new); (echo >/etc/passwd); (echo >new); } 2>&1 || :'
	assert_denials "file /etc/new 2" "file /etc/passwd 1"
}

@test "a flood of different paths is counted in a bounded table" {
	use_profile strict
	contained 'for i in $(seq 500); do (echo >/etc/$i) 2>/dev/null || :; done'
	assert_equal "$(records end '.result.denials | [length, last.what, (map(.count) | add)]')" '[65,"(others)",500]'
}

@test "default lists the files that changed, and not its own mount points" {
	writable_root
	touch "$WORK/bound"
	add_mount bind "$WORK/bound" /etc/bound bind
	contained 'touch /etc/new; rm /etc/passwd; ln -s / /link'
	assert_equal "$(records changes '[.count, (.paths | sort)]')" '[3,["/etc/new","/etc/passwd","/link"]]'

	contained 'mkdir /many; cd /many; touch $(seq 300)'
	assert_equal "$(records changes '[.count, (.paths | length)]')" '[300,100]'
}

assert_decoy_kills() {
	set_script 'ls -l /root/.ssh /root/.aws >/dev/null; echo looked; cat /root/.aws/credentials'
	run -137 runberm --profile strict run c
	assert_lines looked \
		"runberm: warning: the container was killed: escape attempt: opening the decoy /root/.aws/credentials"
	assert_denials "file /root/.aws/credentials 1"
	assert_nothing_left
}

@test "under strict a decoy may be listed, and opening it kills before it is read" {
	assert_decoy_kills
	run -1 runberm run c
}

@test "decoys work in a user namespace" {
	use_user_namespace
	assert_decoy_kills
}

@test "a decoy covers no file of the image's, and puts nothing in a volume" {
	use_profile strict
	mkdir -p "$ROOTFS/root/.aws" "$WORK/keys"
	echo "the image's" >"$ROOTFS/root/.aws/credentials"
	add_mount bind "$WORK/keys" /root/.ssh bind
	assert_prints 'cat /root/.aws/credentials; ls /root/.ssh /root/.git-credentials' \
		"the image's" /root/.git-credentials "" /root/.ssh:
	assert_denials
}

@test "without a cgroup an ordinary user still has decoys and a deadline for every process" {
	as_ordinary_user unshare --user true || skip "needs unprivileged user namespaces"
	install -m 755 "$RUNBERM" "$WORK/runberm"
	export HOME=$WORK/home XDG_RUNTIME_DIR=$WORK/home
	mkdir "$HOME"
	# shellcheck disable=SC2034
	LOGS=$HOME
	rm config.json
	chown -hR "$ORDINARY_UID:$ORDINARY_UID" "$HOME" "$BUNDLE"
	as_ordinary_user "$WORK/runberm" spec --rootless
	edit_config '.process.terminal = false'
	set_namespace network
	echo '{"version": 1, "supervisor": {"decoys": true}, "defaults": {"timeout": "2s"}}' >"$WORK/watchful.json"
	set_script 'cat /root/.ssh/id_rsa; (trap "echo child heard; exit" TERM; while :; do sleep 1 || :; done) & wait'

	run -0 as_ordinary_user "$WORK/runberm" --profile "$WORK/watchful.json" run c
	assert_output_matches "PRIVATE KEY.*child heard"
	assert_end timeout 124
	assert_denials "file /root/.ssh/id_rsa 1" "limit timeout 1"
}
