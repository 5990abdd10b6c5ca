#!/usr/bin/env bats

load ../lib/helpers

SCRIPTS=$PROJECT/runtime/cli/completion

# offers WORD... PARTIAL: what bash would offer, on one line.
offers() {
	# shellcheck source=runtime/cli/completion/runberm.bash
	source "$SCRIPTS/runberm.bash"
	COMP_WORDS=("$RUNBERM" --root "$STATE_ROOT" "$@")
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	_runberm "$RUNBERM"
	echo "${COMPREPLY[*]}"
}

@test "bash completes commands, flags and their choices" {
	assert_equal "$(offers st)" "start state"
	assert_equal "$(offers --log-f)" --log-format
	assert_equal "$(offers --debug run demo --no-p)" --no-pivot
	assert_equal "$(offers list -f '')" "table json"
	assert_equal "$(offers list --format =)" "table json"
	assert_equal "$(offers list --format = j)" json
}

@test "nothing is offered that is hidden, or that is another program's" {
	assert_equal "$(offers compl)" ""
	assert_equal "$(offers update --kernel)" ""
	assert_equal "$(offers exec --cw)" --cwd
	assert_equal "$(offers exec demo ls --cw)" ""
	assert_equal "$(offers nonsense '')" ""
}

@test "ids come from the --root on the line, and paths are left to the shell" {
	detached runberm create demo
	assert_equal "$(offers delete -f d)" demo
	assert_equal "$(offers --root "$WORK/other" delete -f d)" ""
	assert_equal "$(runberm complete -- run --bundle '')" :files
}

@test "fish completes from the same tables" {
	require_command fish
	PATH=${RUNBERM%/*}:$PATH run -0 fish --no-config -c "source $SCRIPTS/runberm.fish; complete -C 'runberm pau'"
	assert_output_matches $'^pause\tfreeze'
}
