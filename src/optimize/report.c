#include "optimize/report.h"

#include "base/text.h"
#include "optimize/hook/protocol.h"

#include <ctype.h>

static void put_shell_word(struct pm_buffer *out, const char *word, size_t length)
{
	PM_SCOPED(pm_buffer) quoted = { 0 };
	bool is_plain = true;
	for (size_t i = 0; i < length; i++) {
		is_plain &= isalnum((unsigned char)word[i]) || strchr("+,-./:=@_", word[i]);
		if (word[i] == '\'')
			pm_buffer_text(&quoted, "'\\'");
		pm_buffer_char(&quoted, word[i]);
	}
	pm_buffer_text(out, is_plain ? "" : "'");
	pm_text_put_printable(out, pm_buffer_string(&quoted));
	pm_buffer_text(out, is_plain ? "" : "'");
	out->failed |= quoted.failed;
}

void pm_put_shell_words(struct pm_buffer *out, const char *const *words)
{
	for (const char *const *word = words; *word; word++) {
		pm_buffer_text(out, word == words ? "" : " ");
		put_shell_word(out, *word, strlen(*word));
	}
}

void pm_put_timings(struct pm_buffer *out, const struct pm_candidate *candidates, size_t count,
		    const struct pm_candidate *best)
{
	pm_buffer_printf(out, "%-26s %8s  %18s  %6s\n", "Build", "Speed-up", "95% interval",
			 "Rounds");
	for (const struct pm_candidate *row = candidates + 1; row < candidates + count; row++) {
		const struct pm_speed_up *speed_up = &row->timing.over_plain;
		pm_buffer_printf(out, "%-26s %+7.1f%%  %+6.1f%% to %+6.1f%%  %6zu%s\n", row->name,
				 speed_up->estimate, speed_up->lowest, speed_up->highest,
				 row->timing.rounds, row == best ? "  kept" : "");
	}
	pm_buffer_char(out, '\n');
	if (best == candidates)
		pm_buffer_text(out, "No build was clearly faster, so the plain one is in place.\n");
}

void pm_put_flags_to_commit(struct pm_buffer *out, const struct pm_candidate *candidate)
{
	static const char *const headings[] = {
		"GCC, in CFLAGS, CXXFLAGS and LDFLAGS",
		"Clang, in CFLAGS, CXXFLAGS and LDFLAGS",
		"rustc, in RUSTFLAGS, with RUSTC_BOOTSTRAP=1",
		"Go, in GOFLAGS",
	};
	pm_buffer_text(out, "The optimized build is in place. To repeat it, commit the files that "
			    "these flags name.\n");
	for (size_t i = 0; i < PM_BY_COUNT; i++) {
		const char *flag = candidate->build.flags[i];
		if (!flag)
			continue;
		pm_buffer_printf(out, "Flags for %s:\n ", headings[i]);
		for (size_t length; *flag; flag += length + 1) {
			length = strcspn(flag, PM_HOOK_SEPARATOR);
			pm_buffer_char(out, ' ');
			put_shell_word(out, flag, length);
		}
		pm_buffer_char(out, '\n');
	}
	if (candidate->afterwards)
		pm_buffer_printf(out, "Then replace each binary with the result of:\n%s",
				 candidate->afterwards);
}
