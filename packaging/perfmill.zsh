#compdef perfmill
# Completion for perfmill. It reads the words from --help, so it matches the installed version.

local -a entries
if (( CURRENT == 2 )) || [[ $words[CURRENT-1] == help ]]; then
	entries=(${(f)"$($words[1] --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
	_describe command entries
elif [[ $words[CURRENT-1] == --to ]]; then
	entries=(${(f)"$($words[1] help convert | sed -n '/^Formats:/,/^$/s/^  \([-a-z]*\).*/\1/p')"})
	_describe format entries
elif [[ $PREFIX == -* ]]; then
	entries=(${(f)"$($words[1] help $words[2] 2>/dev/null |
		sed -n 's/^  \(-., \|    \)\?\(--\?[a-z][-a-z0-9]*\).*/\2/p')"})
	_describe flag entries
else
	_files
fi
