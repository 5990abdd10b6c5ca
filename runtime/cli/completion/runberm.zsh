#compdef runberm
# Completion for zsh. The candidates come from runberm's own tables.

local -a before lines
before=("${(@Q)words[2,CURRENT-1]}")
if compset -P 1 '--*='; then
	before+=("${words[CURRENT]%%=*}")
fi
lines=(${(f)"$(${(Q)words[1]} complete -- "${before[@]}" "$PREFIX" 2>/dev/null)"})

if [[ ${lines[1]} == :files ]]; then
	_files
else
	lines=("${(@)lines/$'\t'/:}")
	_describe runberm lines
fi
