#!/usr/bin/env bats
# A config is read as Go's decoder reads it.

load common

@test "null stands for a field that is absent" {
	edit_config '.hooks = null | .annotations = null | .linux.seccomp = null | .linux.resources.memory = null
		| .process.user.additionalGids = null | .process.oomScoreAdj = null | .mounts[0].options = null'
	assert_prints 'echo ran' ran
}

@test "unknown fields are ignored" {
	edit_config '.future = {a: [1, null]} | .process.future = 1 | .mounts[0].future = true'
	assert_prints 'echo ran' ran
}

@test "keys match in any letter case" {
	edit_config 'del(.hostname, .process.user) | .HostName = "shouted" | .process.USER = {UID: 7}'
	assert_prints 'hostname; id -u' shouted 7
}

@test "a BOM and CRLF change nothing, in a config or a profile" {
	custom_profile strict '{}'
	runberm explain >"$WORK/clean"
	sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' config.json "$WORK/custom.json"
	runberm explain | cmp - "$WORK/clean"
	runberm run c
}
