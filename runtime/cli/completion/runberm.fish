# Completion for fish. The candidates come from runberm's own tables.

function __runberm_complete
    set -l words (commandline -opc)
    set -l program $words[1]
    set -e words[1]
    set -l partial (commandline -ct)
    set -l lines ($program complete -- $words "$partial" 2>/dev/null)
    if test "$lines[1]" = :files
        __fish_complete_path "$partial"
    else
        string join \n -- $lines
    end
end

complete -c runberm -f -a '(__runberm_complete)'
