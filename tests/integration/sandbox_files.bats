#!/usr/bin/env bats
# `sandbox put`, `get` and `changes`, while the sandbox runs.
# shellcheck disable=SC2016,SC2153

load sandbox

@test "files and folders go in and come out, and belong to whoever is on that side" {
	local caller host
	for caller in : become_user; do
		$caller
		host=$WORK/results/$caller
		mkdir -p "$host/tree/deep"
		echo one >"$host/tree/deep/file"
		install -m 4755 /dev/null "$host/tree/tool"
		ln -s /etc/passwd "$host/tree/link"
		chown -hR --reference "$WORK/results" "$host"
		start
		run -0 sandbox put "$ID" "$host/tree"
		assert_output_has 'put left out tree/link: a link'
		sandbox put "$ID" "$host/tree/deep/file" /tmp
		sandbox put "$ID" "$host/tree/deep/." /tmp/new/flat
		assert_equal "$(printf 'a\0b' | sandbox put --json "$ID" - named | jq -c '[.files, .bytes]')" '[1,3]'
		run -0 within 'stat -c "%n %u:%g %a" tree/* /tmp/file /tmp/new/flat/* named; chmod 6755 tree/tool; mkfifo tree/fifo'
		assert_lines 'tree/deep 0:0 755' 'tree/tool 0:0 755' '/tmp/file 0:0 644' '/tmp/new/flat/file 0:0 644' 'named 0:0 644'

		cmp <(sandbox get "$ID" named) <(printf 'a\0b')
		output=$(sandbox get --json "$ID" tree "$host/back")
		assert_equal "$(jq -c '[.files, .left_out]' <<<"$output")" '[2,[{"path":"tree/fifo","why":"a FIFO"}]]'
		assert_equal "$(stat -c '%u %a' "$host/back/tool")" "$(stat -c %u "$host") 755"
		sandbox get "$ID" tree/deep/file "$host"
		assert_equal "$(cat "$host/file" "$host/back/deep/file")" $'one\none'
		assert_equal "$(on_record 'select(.action == "get") | .detail' | tail -n1)" "tree/deep/file to $host"
		stop
		assert_equal "$(ls -A "$PROJECT")" ''
	done
}

# as_user_root GROUPS COMMAND...: as root of a user namespace of the ordinary user's.
as_user_root() {
	setpriv --reuid "$ORDINARY_UID" --regid "$ORDINARY_UID" --groups "$1" \
		unshare --user --map-root-user --map-users 500000,1,65536 --map-groups 500000,1,65536 "${@:2}"
}

@test "root's groups give get nothing, also in a user namespace" {
	add_subordinate_ids
	mkdir -m 755 "$WORK/input"
	install -m 640 -o 4321 -g 4321 <(echo canary) "$WORK/input/private"
	start --in "$WORK/input"
	assert_error 'ermission denied' -- setpriv --groups 4321 "${CALLER[@]}" sandbox get "$ID" /in/input/private
	stop

	become_user
	CALLER=(as_user_root "$ORDINARY_UID" env -u USER "$WORK/runberm")
	chmod 644 "$WORK/input/private"
	start --in "$WORK/input"
	CALLER[1]=4321
	assert_equal "$(sandbox get "$ID" /in/input/private)" canary
	chmod 640 "$WORK/input/private"
	assert_equal "$(as_user_root 4321 cat "$WORK/input/private")" canary
	assert_error 'ermission denied' -- sandbox get "$ID" /in/input/private
	stop
}

@test "an ordinary user's sandbox takes no put from another group, and nothing from root" {
	become_user
	start
	assert_error 'belongs to another user' -- runberm sandbox put "$ID" /etc/passwd /tmp
	within 'echo made >/tmp/made'
	CALLER=(setpriv --reuid "$ORDINARY_UID" --regid 4321 --clear-groups "$WORK/runberm")
	assert_equal "$(sandbox get "$ID" /tmp/made)" made
	assert_error "started with group $ORDINARY_UID" -- sandbox put "$ID" /etc/passwd /tmp
	stop
}

@test "no link is followed, nothing but a file is opened, and what comes out is bounded" {
	echo '{"version": 1, "extends": "default", "task": {"out": "1MiB"}}' >"$WORK/small.json"
	mkdir -m 755 "$WORK/input"
	install -m 600 -o 4321 <(echo canary) "$WORK/input/private"
	start --profile "$WORK/small.json" --in "$WORK/input"
	within 'echo inner >/tmp/file; ln -s /tmp/file link; ln -s /tmp folder; mkfifo fifo; truncate -s 2M big'
	assert_equal "$(sandbox get "$ID" /tmp/file)" inner
	assert_error link -- sandbox get "$ID" link
	assert_error link -- sandbox get "$ID" link "$WORK/got"
	assert_error link -- sandbox get "$ID" folder/file
	assert_error link -- sandbox put "$ID" /etc/passwd folder/file
	assert_error link -- sandbox put "$ID" /etc/passwd link
	assert_error 'not a regular file' -- sandbox get "$ID" fifo
	assert_error 'not a regular file' -- sandbox get "$ID" /proc/1/environ
	assert_error kernel -- sandbox get "$ID" /proc "$WORK/got"
	assert_error 'a device' -- sandbox get "$ID" /dev/zero "$WORK/got"
	assert_error 'size limit' -- sandbox get "$ID" big
	assert_error 'size limit' -- sandbox get "$ID" big "$WORK/got"
	assert_error 'ermission denied' -- sandbox get "$ID" /in/input/private
	assert_error 'o such file' -- sandbox get "$ID" ../../../etc/debian_version
	assert_error 'ead-only' -- sandbox put "$ID" /etc/passwd /in/input/
	ln -s "$WORK/elsewhere" planted
	assert_error 'is a link' -- sandbox get "$ID" /tmp/file planted
	(cd "$WORK/input" && assert_error 'is a link' -- sandbox changes "$ID" "$PROJECT/planted")
	[[ ! -e $WORK/got && ! -e $WORK/elsewhere ]]
	assert_equal "$(within 'cat /tmp/file')" inner
	stop
}

@test "a sandbox that keeps swapping a link gets no other file out, by get or in a patch" {
	start
	within 'echo canary >/tmp/canary; mkdir d; for i in $(seq 20000); do
		ln -sf /tmp/canary /tmp/l; cp -P /tmp/l d/l; mv d/l d/f; ln -s other d/l; mv d/l d/f; echo plain >d/t; mv d/t d/f; done 2>/dev/null &'
	for _ in {1..10}; do
		sandbox get "$ID" d "$WORK/got" 2>/dev/null || true
		[[ ! -L $WORK/got/f ]]
		run grep -rs canary "$WORK/got"
		assert_output ''
	done
	run sandbox changes "$ID"
	assert_output_lacks canary
	((status == 0)) || assert_output_has 'keeps changing'
	stop
}

@test "changes is the patch so far, withholds as --changes does, and leaves the sandbox as it was" {
	local caller
	for caller in : become_user; do
		echo old >file
		$caller
		start --changes "$WORK/results/final"
		assert_equal "$(sandbox changes "$ID")" ''
		within 'echo new >file; ln -s file link; ln -s /etc/passwd bad; mkdir -p .github/workflows; echo x >.github/workflows/ci.yml'
		run -0 sandbox changes "$ID" "$WORK/results/first"
		assert_output_has 'changes left out .github/workflows/ci.yml'
		output=$(sandbox changes --json "$ID")
		assert_equal "$(jq -c '[.left_out[].path] | sort' <<<"$output")" '[".github/workflows/ci.yml","bad"]'
		jq -j .patch <<<"$output" | cmp - "$WORK/results/first"
		stop
		cmp "$WORK/results/first" "$WORK/results/final"
		git apply "$WORK/results/first"
		assert_equal "$(cat link)" new
		rm link
	done
	cd /
	start
	assert_error 'no workspace' -- sandbox changes "$ID"
	stop
}

@test "the examples drive a task and a sandbox from Python and from Node" {
	require_command python3 node
	local example
	for example in drive.py drive.mjs; do
		output=$(PATH=$WORK:$PATH "$TEST_LIB/../../examples/$example")
		assert_lines 'task: 42' 'exec: counted' 'slow: timeout' 'file: 1 2 3' 'changed: 2'
	done
	assert_nothing_left
}

@test "stop saves a cache only if the last command succeeded and none was cut short, and collects all the same" {
	local options=(--cache "$WORK/cache:/c" --save-cache --collect report)
	start "${options[@]}"
	run -3 within 'exit 3'
	within 'echo whole >/c/file'
	stop

	start "${options[@]}"
	run -3 within 'echo failed | tee /c/file >report; exit 3'
	run -0 stop
	assert_output_has 'nothing is saved, since the last command failed'
	assert_equal "$(<report)" failed

	start "${options[@]}"
	run -124 within 'trap "exit 0" TERM; echo half >/c/file; sleep 60 & wait' --timeout 200ms
	within true
	run -0 stop
	assert_output_has 'since a command was cut short'

	start "${options[@]}"
	within 'trap "exit 0" TERM; echo half >/c/file; sleep 771 & wait' 3>&- &
	wait_until is_running 'sleep 771'
	run -0 sandbox stop "$ID"
	assert_output_has 'since a command was cut short'
	assert_equal "$(<"$WORK/cache/file")" whole

	require_real_root
	start "${options[@]}"
	within 'echo frozen >/c/file'
	"${CALLER[@]}" pause "$ID"
	run -0 stop
	assert_output_has 'since it had to be killed'
	assert_equal "$(<"$WORK/cache/file")" whole
}
