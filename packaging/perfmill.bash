#!/usr/bin/env bash
# Completion for perfmill. It reads the words from --help, so it matches the installed version.

# The first words of the lines under a heading.
_perfmill_section() {
	"${@:2}" --help 2>/dev/null | sed -n "/^$1:/,/^\$/s/^  \([a-z][-a-z]*\).*/\1/p"
}

_perfmill() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words
	if [ "$COMP_CWORD" = 1 ] || [ "$previous" = help ]; then
		words=$(_perfmill_section Commands "$1")
	elif [ "$previous" = --to ]; then
		words=$(_perfmill_section Formats "$1" convert)
	elif [[ $current = -* ]]; then
		words=$("$1" help "${COMP_WORDS[1]}" 2>/dev/null |
			sed -n 's/^  \(-., \|    \)\?\(--\?[a-z][-a-z0-9]*\).*/\2/p')
	else
		return
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _perfmill perfmill
