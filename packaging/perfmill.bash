#!/usr/bin/env bash
# Completion for perfmill. It reads the words from --help, so it matches the installed version.

# The first words of the lines under a heading.
_perfmill_section() {
	"${@:2}" --help 2>/dev/null | sed -n "/^$1:/,/^\$/s/^  \([a-z][-a-z]*\).*/\1/p"
}

# Whether the cursor is past perfmill's own flags: after --, or in the command that `record` runs.
_perfmill_flags_ended() {
	local i word valued
	for ((i = 2; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] && return 0
	done
	[ "${COMP_WORDS[1]}" = record ] || return 1
	valued=$("$1" help record 2>/dev/null |
		sed -n 's/^  \(\(-.\), \|    \)\(--[-a-z]*\) [A-Z].*/ \2 \3 /p')
	for ((i = 2; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		case $word in
		# Bash splits --event=sched:* into five words.
		[=:]) ((i++)) ;;
		--*) [[ $valued = *" $word "* && ${COMP_WORDS[i + 1]} != = ]] && ((i++)) ;;
		-*) [[ $valued = *" -${word: -1} "* && $valued != *" ${word::2} "* ||
			${#word} = 2 && $valued = *" $word "* ]] && ((i++)) ;;
		*) return 0 ;;
		esac
	done
	return 1
}

_perfmill() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local program=$1 words prefix=
	COMPREPLY=()
	# The command comes as it was typed. Only the ~ or ~USER that was matched is evaluated.
	if [[ $program =~ ^(~[-._[:alnum:]]*)(/.*) ]]; then
		eval "program=${BASH_REMATCH[1]}"
		program+=${BASH_REMATCH[2]}
	fi
	# --to=fo is three words, unless = was taken out of COMP_WORDBREAKS.
	if [ "$current" = = ]; then
		current=
	elif [ "$previous" = = ]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	elif [[ $current = --to=* ]]; then
		previous=--to prefix=--to= current=${current#*=}
	fi

	if [ "$COMP_CWORD" = 1 ] && [[ $current = -* ]]; then
		words="--help --version"
	elif [ "$COMP_CWORD" = 1 ]; then
		words="help $(_perfmill_section Commands "$program")"
	elif [ "$COMP_CWORD" = 2 ] && [ "$previous" = help ]; then
		words=$(_perfmill_section Commands "$program")
	elif _perfmill_flags_ended "$program"; then
		return
	elif [ "$previous" = --to ]; then
		words=$(_perfmill_section Formats "$program" convert)
	elif [[ $current = -* ]]; then
		words=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null |
			sed -n 's/^  \(-., \|    \)\?\(--\?[a-z][-a-z0-9]*\).*/\2/p')
	else
		return
	fi
	mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$words" -- "$current")
}

complete -o default -F _perfmill perfmill
