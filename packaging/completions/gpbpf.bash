# shellcheck shell=bash disable=SC2207
# Commands, options and reports come from gpbpf itself, so they cannot go out of date.
_gpbpf() {
	local program=$1 word=$2 before=$3 command=${COMP_WORDS[1]} choices

	case $COMP_CWORD,$command,$before in
	1,* | 2,help,*) choices=$("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p') ;;
	*,-p | *,--pid) choices=$(cd /proc && echo [0-9]*) ;;
	*,stats,-r | *,stats,--report) choices=$("$program" stats --list | sed '1d; s/ .*//') ;;
	*,export,-f | *,export,--format) choices="perfetto html flamegraph folded pprof nsys" ;;
	*,stats,-f | *,stats,--format | *,diff,-f | *,diff,--format) choices="table csv json" ;;
	*,top,-f | *,top,--format) choices="table json" ;;
	*,-f | *,--format) choices="text json" ;;
	*) [[ $word != -* ]] ||
		choices=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p') ;;
	esac
	COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _gpbpf gpbpf
