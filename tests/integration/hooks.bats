#!/usr/bin/env bats
# The six kinds of hook.

load common

setup() {
	setup_test
	# At the same path on both sides, since startContainer runs in the container.
	NOTES=$WORK/notes
	mkdir "$NOTES"
	add_mount bind "$NOTES" "$NOTES" bind
}

KINDS=(prestart createRuntime createContainer startContainer poststart poststop)

@test "each hook runs at its step, in order, and reads the state" {
	for kind in "${KINDS[@]}"; do
		add_hook "$kind" "cat >$NOTES/$kind; echo $kind >>$NOTES/order"
	done
	set_command sleep 3600
	detached runberm create c
	local pid
	pid=$(container_field c .pid)
	assert_equal "$(xargs <"$NOTES/order")" "${KINDS[*]:0:3}"
	runberm start c
	wait_until has_line "$NOTES/order" startContainer
	assert_equal "$(xargs <"$NOTES/order")" "${KINDS[*]:0:5}"
	runberm delete --force c
	assert_equal "$(xargs <"$NOTES/order")" "${KINDS[*]}"

	cd "$NOTES"
	assert_equal "$(jq -r .status "${KINDS[@]}" | xargs)" "creating creating creating created running stopped"
	assert_equal "$(jq -r '.id + " " + .bundle' "${KINDS[@]}" | uniq)" "c $BUNDLE"
	assert_equal "$(jq .pid prestart createRuntime poststart | uniq)" "$pid"
}

@test "createContainer and startContainer run in the container's namespaces, and the others in the caller's" {
	for kind in "${KINDS[@]}"; do
		add_hook "$kind" "readlink /proc/self/ns/net >$NOTES/$kind"
	done
	contained 'readlink /proc/self/ns/net'
	assert_equal "$(uniq <(cat "$NOTES"/{create,start}Container))" "$output"
	assert_equal "$(uniq <(cat "$NOTES"/{prestart,createRuntime,poststart,poststop}))" "$(readlink /proc/self/ns/net)"
}

@test "a createContainer hook can add to the root that the process will see" {
	add_hook createContainer 'cd "$(jq -r .bundle)/rootfs"; echo added >etc/added; echo device >dev/added'
	assert_prints 'cat /etc/added /dev/added' added device
}

@test "a hook gets its arguments and environment as given, and nothing of the caller's" {
	edit_config --arg script "tr '\0' ' ' </proc/\$\$/environ >$NOTES/env; head -zn1 /proc/\$\$/cmdline >$NOTES/name" \
		'.hooks.createRuntime = [{path: "/bin/sh", args: ["any-name", "-c", $script], env: ["A=1"]}]'
	CALLERS=secret runberm run c
	assert_equal "$(tr -d '\0' <"$NOTES/name") $(<"$NOTES/env")" "any-name A=1 "
}

@test "a hook that never reads a large state does not fail" {
	edit_config '.annotations.large = "x" * 300000'
	for kind in "${KINDS[@]}"; do
		add_hook "$kind" true
	done
	run -0 runberm run c
	assert_output ""
}

@test "a hook that fails before the start stops the container, and poststop still runs" {
	set_command touch "$NOTES/ran"
	add_hook poststop "echo >>$NOTES/stopped"
	keep_config
	for kind in "${KINDS[@]:0:4}"; do
		restore_config
		add_hook "$kind" 'echo its-reason >&2; exit 3'
		assert_refused "$kind" its-reason
		rm "$NOTES/stopped"
	done
	[[ ! -e $NOTES/ran ]]
}

@test "a poststop hook that fails does not keep the container" {
	add_hook poststop false
	run runberm run c
	assert_output_has poststop
	assert_nothing_left
}

@test "a hook is killed at its timeout" {
	add_hook createRuntime 'exec sleep 3600'
	edit_config '.hooks.createRuntime[0].timeout = 1'
	assert_refused createRuntime
}
