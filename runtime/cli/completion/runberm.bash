# shellcheck shell=bash
# Completion for bash. The candidates come from runberm's own tables.

_runberm() {
	local -a words=()
	local i line
	# bash splits --flag=value into three words; runberm reads it as well without the middle one.
	for ((i = 1; i <= COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} != = ]]; then
			words+=("${COMP_WORDS[i]}")
		elif ((i == COMP_CWORD)); then
			words+=("")
		fi
	done

	COMPREPLY=()
	while IFS= read -r line; do
		if [[ $line == :files ]]; then
			compopt -o default
		else
			COMPREPLY+=("${line%%$'\t'*}")
		fi
	done < <("$1" complete -- "${words[@]}" 2>/dev/null)
}

complete -F _runberm runberm
