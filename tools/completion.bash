# shellcheck shell=bash
# Bash completion for dapple. It reads the commands and options from the tool's own help.

# _dapple_option TOOL COMMAND OPTION: prints the option's help, from the name of its value on.
_dapple_option() {
    "$1" "$2" --help 2>/dev/null |
        awk -v option="$3" '/^  -/ { mine = $1 == option; $1 = "" } mine { printf " %s", $0 }' |
        tr -s ' '
}

# _dapple_values TOOL OPTION HELP: prints what the option takes, where that is known.
_dapple_values() {
    local listed='(([a-z]+, )+[a-z]+( or [a-z]+)?) ?$' preset='^ LIST \(=([a-z,]+)\)'
    if [[ $2 == --ia ]]; then
        "$1" info 2>/dev/null | sed -n 's/^\([^ ]*\) (.*): opens$/\1/p'
    elif [[ $2 == --interface ]]; then
        command ls /sys/class/net /sys/class/infiniband 2>/dev/null | grep '^[^/]'
    elif [[ $3 == ' HOST '* ]]; then
        compgen -A hostname
    elif [[ $3 =~ $listed || $3 =~ $preset ]]; then
        tr -s ', ' '\n' <<<"${BASH_REMATCH[1]/ or / }"
    fi
}

# With no reply, the shell offers files.
_dapple() {
    local tool=${1/#\~/$HOME} word=$2 command=${COMP_WORDS[1]} at=2 option help choice choices=
    COMPREPLY=()
    # Skips our options. The shell has split words such as --size=8:1M at each = and :.
    while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} == --?* ]]; do
        option=${COMP_WORDS[at++]}
        help=$(_dapple_option "$tool" "$command" "$option")
        [[ $help =~ ^\ [A-Z]+\  && ${COMP_WORDS[at]} != = ]] && ((at++))
        while [[ ${COMP_WORDS[at]-} == [=:] ]]; do ((at += 2)); done
    done

    if ((COMP_CWORD == 1)); then
        choices=$("$tool" --help | awk '/^  [a-z]/ { print $1 } END { print "--help\n--version" }')
    elif ((at > COMP_CWORD)); then
        choices=$(_dapple_values "$tool" "$option" "$help")
    elif [[ $word == -* ]] && ((at == COMP_CWORD)); then
        choices=$("$tool" "$command" --help 2>/dev/null |
            sed -n 's/^  \(-. \[ \)\?\(--[a-z-]*\).*/\2/p')
    elif [[ $word != */* ]] && "$tool" "$command" --help 2>/dev/null | grep -q '^Usage.*PROGRAM'; then
        [[ ${COMP_WORDS[at]} == -- ]] && ((at++))
        ((at == COMP_CWORD)) && choices=$(compgen -c -- "$word")
    fi

    # Not compgen -W, which would expand the names. Only a list's last item is completed.
    while read -r choice; do
        [[ $choice && $choice == "${word##*,}"* ]] && COMPREPLY+=("${word%"${word##*,}"}$choice")
    done <<<"$choices"
    return 0
}

complete -o default -o filenames -F _dapple dapple
