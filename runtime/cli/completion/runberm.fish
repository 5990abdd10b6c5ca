# Completion for fish. The candidates come from runberm's own tables.

function __runberm_complete
    set -l words (commandline -opc)
    set -l program $words[1]
    set -e words[1]
    set -l partial (commandline -ct)
    set -l prefix ''
    if set -l parts (string match -r -- '^(--[^=]+)=(.*)' "$partial")
        set -a words $parts[2]
        set prefix $parts[2]=
        set partial "$parts[3]"
    end
    set -l lines ($program complete -- $words "$partial" 2>/dev/null)
    if test "$lines[1]" = :files
        set lines (__fish_complete_path "$partial")
    end
    string join \n -- $prefix$lines
end

complete -c runberm -f -a '(__runberm_complete)'
