/* A compiler profile as the bytes of a file. */
#include "format/gcov/gcov.h"
#include "pgo/afdo.h"
#include "pgo/suffixes.h"

#include <regex.h>

static void put_unless_matched(const void *pattern, const char *name, struct pm_buffer *out)
{
	regmatch_t match;
	if (regexec(pattern, name, 1, &match, 0) != 0 || match.rm_so || name[match.rm_eo])
		pm_buffer_text(out, name);
}

static struct pm_error *trim_and_order(const struct pm_afdo *afdo,
				       struct pm_compiler_profile *profile)
{
	const char *text = afdo->options.stripped_functions;
	regex_t pattern;
	if (text && regcomp(&pattern, text, REG_EXTENDED) != 0)
		return pm_error_new(PM_EUSAGE, "'%s' is not a POSIX extended regular expression",
				    text);
	if (text) {
		const struct pm_compiler_edit edit = { put_unless_matched, &pattern };
		struct pm_error *error = pm_compiler_profile_edit(profile, &edit);
		regfree(&pattern);
		PM_TRY(error);
	}
	uint64_t most_targets = afdo->options.max_call_targets;
	PM_TRY(pm_compiler_profile_order(profile, afdo->pgo.jobs));
	PM_VECTOR_EACH(line, &profile->lines) {
		if (most_targets)
			line->target_count = PM_MIN(line->target_count, most_targets);
	}
	if (!pm_compiler_profile_has_counts(profile))
		return pm_error_new(PM_EEMPTY, "the profile would be empty; make its inputs again "
					       "from their recordings with `perfmill convert`");
	return NULL;
}

static void note_losses(const struct pm_afdo *afdo, const struct pm_compiler_profile *profile,
			enum pm_llvm_form form)
{
	static const struct {
		unsigned trait;
		const char *what;
	} losses[] = {
		{ PM_TRAIT_FLOW_SENSITIVE, "the mark of flow-sensitive discriminators" },
		{ PM_TRAIT_PARTIAL, "the mark of a partial profile" },
		{ PM_TRAIT_HASHED_NAMES, "MD5 names in a way that Clang can match" },
	};
	static const char heading[] = "only the extbinary form (--to llvm) can hold";
	for (size_t i = 0; form != PM_LLVM_EXTENSIBLE && i < PM_COUNTOF(losses); i++) {
		if (profile->traits & losses[i].trait)
			pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING, heading, "%s",
				      losses[i].what);
	}
	if (form != PM_LLVM_EXTENSIBLE && pm_interner_count(&profile->cold_symbols))
		pm_notes_item(afdo->pgo.notes, PM_NOTE_WARNING, heading, "the symbol list");
}

struct pm_error *pm_afdo_encode(const struct pm_afdo *afdo, struct pm_compiler_profile *profile,
				struct pm_buffer *out)
{
	enum pm_llvm_form form = afdo->options.form;
	pm_notes_count(afdo->pgo.notes, PM_NOTE_DAMAGE, profile->stale_instances,
		       "left out {count} function profile{s} with another checksum; merge only "
		       "profiles of one version of the source");
	if (profile->mixes_discriminators)
		pm_notes_add(
			afdo->pgo.notes, PM_NOTE_WARNING,
			"only some of the inputs are flow-sensitive, so the lines of the others "
			"may not match; use one kind of build, and the extbinary form");
	if (profile->compiler == PM_COMPILER_GCC) {
		/* GCC cuts suffixes too, but of two names that become equal it keeps only one. */
		PM_TRY(pm_suffixes_cut(profile, profile->gcov_version == 3 ? PM_SUFFIXES_GCC_16 :
									     PM_SUFFIXES_ALL));
		PM_TRY(trim_and_order(afdo, profile));
		if (profile->gcov_version == 3)
			PM_TRY(pm_compiler_profile_summarize(profile));
		return pm_gcov_write(profile, profile->gcov_version, out);
	}
	profile->traits |= afdo->options.is_partial ? PM_TRAIT_PARTIAL : 0;
	PM_TRY(trim_and_order(afdo, profile));
	note_losses(afdo, profile, form);
	if (form == PM_LLVM_TEXT) {
		pm_llvm_write_text(profile, out);
		return pm_buffer_check(out);
	}
	PM_TRY(pm_compiler_profile_summarize(profile));
	if (form == PM_LLVM_BINARY)
		return pm_llvm_write_binary(profile, out);
	return pm_llvm_write_extensible(profile, &afdo->options.llvm, out);
}
