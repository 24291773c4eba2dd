# shellcheck shell=bash
# Bash completion for gcsfuse. The flags come from the command itself, so they cannot go stale.

_gcsfuse() {
    local word=$2 flag=$3 choices=

    # Bash splits --flag=value into three words.
    [[ $word == = ]] && word=
    [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}

    case $flag in
    --log-severity) choices='trace debug info warning error off' ;;
    --log-format) choices='json text' ;;
    --profile) choices='aiml-training aiml-serving aiml-checkpointing' ;;
    *) [[ $word == -* ]] && choices=$("${1/#\~/$HOME}" --help-all 2>/dev/null |
        sed -n 's/^  \(-[[:alnum:]_-]*\).*/\1/p') ;;
    esac
    ((COMP_CWORD == 1)) && [[ $word != -* ]] &&
        choices='stats reload warm refresh versions restore recover'
    if [[ $word == -* ]]; then
        case ${COMP_WORDS[1]} in
        stats | reload | refresh | versions) choices+=' --json' ;;
        warm) choices+=' --json --from --pin --status --evict' ;;
        restore) choices+=' --json --generation --dry-run' ;;
        esac
    fi
    if [[ ${COMP_WORDS[1]} == recover ]]; then
        [[ $word == -* ]] && choices+=' --json --replace --allow-gaps'
        ((COMP_CWORD == 2)) && choices+=' list rebuild upload discard'
        ((COMP_CWORD == 3)) && choices+=" $("${1/#\~/$HOME}" recover --json 2>/dev/null |
            sed -n 's/^    "id": "\([[:alnum:]]*\)",$/\1/p')"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _gcsfuse gcsfuse
