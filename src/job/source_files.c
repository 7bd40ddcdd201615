#include "job/source_files.h"

#include "format/gcov/gcov.h"
#include "profile/compiler.h"

#include <inttypes.h>
#include <math.h>
#include <regex.h>

#define MAX_PROFILE_BYTES (2 * PM_GIB)
#define CHANGES_SHOWN 20

static struct pm_error *read_source(struct pm_input *input, struct pm_source_profile *profile)
{
	bool is_gcov = pm_gcov_recognize(input);
	enum pm_llvm_form form = pm_llvm_form_of(input);
	if (!is_gcov && form == PM_LLVM_NONE)
		return pm_error_new(PM_EUNSUPPORTED, "not an LLVM or GCC sample profile");
	if (!is_gcov && form == PM_LLVM_TEXT) {
		PM_SCOPED(pm_lines) lines = { .input = input };
		return pm_llvm_read_text(&lines, profile);
	}
	PM_SCOPED(pm_buffer) bytes = { 0 };
	PM_TRY(pm_input_read_rest(input, MAX_PROFILE_BYTES, &bytes));
	return (is_gcov ? pm_gcov_read : pm_llvm_read_binary)(bytes.data, bytes.size, profile);
}

struct pm_error *pm_job_load_source(struct pm_job *job, struct pm_input *input,
				    struct pm_load *load)
{
	PM_SCOPED(pm_source_profile) part = { 0 };
	if (!pm_filter_is_empty(&job->pipeline.filter))
		return pm_error_new(PM_EUSAGE, "a compiler profile has no events, threads or times "
					       "to filter by; filter its recording instead");
	PM_TRY(read_source(input, &part));
	if (!pm_source_profile_has_counts(&part))
		pm_notes_item(job->notes, PM_NOTE_WARNING, "empty profiles", "%s", input->name);
	return pm_source_profile_merge(load->source, &part, load->weight, NULL);
}

struct pm_error *pm_job_dump_source(struct pm_job *job, struct pm_input *input)
{
	PM_SCOPED(pm_source_profile) profile = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(read_source(input, &profile));
	PM_TRY(pm_source_profile_order(&profile));
	if (profile.compiler == PM_COMPILER_GCC)
		pm_gcov_dump(&profile, &text);
	else
		pm_llvm_write_text(&profile, &text);
	if (!text.size && !text.failed)
		return pm_error_new(PM_EEMPTY, "the profile is empty; make it again from its "
					       "recording with `perfmill convert`");
	return pm_job_save(job, &text);
}

struct pm_error *pm_job_compare_sources(struct pm_input *before, struct pm_input *after,
					struct pm_source_comparison *out)
{
	PM_SCOPED(pm_source_profile) first = { 0 };
	PM_SCOPED(pm_source_profile) second = { 0 };
	PM_TRY(pm_error_wrap(read_source(before, &first), "%s", before->name));
	PM_TRY(pm_error_wrap(read_source(after, &second), "%s", after->name));
	PM_TRY(pm_source_compare(&first, &second, out));
	if (!out->totals[0] || !out->totals[1])
		return pm_error_new(PM_EEMPTY, "%s is empty, so there is nothing to compare",
				    out->totals[0] ? after->name : before->name);
	return NULL;
}

static double percent(const struct pm_source_comparison *comparison,
		      const struct pm_function_totals *row, size_t side)
{
	return 100 * pm_share_of(row->totals[side], comparison->totals[side]);
}

static double change(const struct pm_source_comparison *comparison,
		     const struct pm_function_totals *row)
{
	return percent(comparison, row, 1) - percent(comparison, row, 0);
}

static int compare_changes(const void *left, const void *right, void *comparison)
{
	const struct pm_function_totals *a = left;
	const struct pm_function_totals *b = right;
	int order = PM_COMPARE(fabs(change(comparison, b)), fabs(change(comparison, a)));
	return order ? order : strcmp(a->title, b->title);
}

struct pm_error *pm_job_diff_sources(struct pm_job *job, struct pm_input *before,
				     struct pm_input *after)
{
	PM_SCOPED(pm_source_comparison) comparison = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_job_compare_sources(before, after, &comparison));
	pm_sort_with(comparison.functions.items, comparison.functions.count,
		     sizeof(*comparison.functions.items), compare_changes, &comparison);
	pm_buffer_printf(&text, "similarity: %.3f%% by line, %.3f%% by function\n",
			 100 * comparison.line_overlap, 100 * comparison.function_overlap);
	size_t changed = 0;
	PM_VECTOR_EACH(row, &comparison.functions) {
		if (change(&comparison, row) == 0)
			break;
		if (!changed++)
			pm_buffer_text(&text, "  before    after   change  function\n");
		if (changed <= CHANGES_SHOWN || pm_job_has(job, "verbose"))
			pm_buffer_printf(&text, "%7.2f%% %7.2f%% %+8.2f  %s\n",
					 percent(&comparison, row, 0), percent(&comparison, row, 1),
					 change(&comparison, row), row->title);
	}
	if (changed > CHANGES_SHOWN && !pm_job_has(job, "verbose"))
		pm_buffer_printf(&text, "and %zu more (-v lists all)\n", changed - CHANGES_SHOWN);
	return pm_job_save(job, &text);
}

static void put_unless_matched(const void *pattern, const char *name, struct pm_buffer *out)
{
	regmatch_t match;
	if (regexec(pattern, name, 1, &match, 0) != 0 || match.rm_so || name[match.rm_eo])
		pm_buffer_text(out, name);
}

/** Applies the settings "strip-functions" and "max-targets", which only the drop-ins give. */
static struct pm_error *trim_and_order(struct pm_job *job, struct pm_source_profile *profile)
{
	const char *text = pm_job_text(job, "strip-functions", NULL);
	regex_t pattern;
	if (text && regcomp(&pattern, text, REG_EXTENDED) != 0)
		return pm_error_new(PM_EUSAGE, "'%s' is not a POSIX extended regular expression",
				    text);
	if (text) {
		const struct pm_source_edit edit = { put_unless_matched, &pattern };
		struct pm_error *error = pm_source_profile_edit(profile, &edit);
		regfree(&pattern);
		PM_TRY(error);
	}
	uint64_t most_targets = 0;
	PM_TRY(pm_job_number(job, "max-targets", 0, UINT32_MAX, &most_targets));
	PM_TRY(pm_source_profile_order(profile));
	PM_VECTOR_EACH(line, &profile->lines) {
		if (most_targets)
			line->target_count = PM_MIN(line->target_count, most_targets);
	}
	if (!pm_source_profile_has_counts(profile))
		return pm_error_new(PM_EEMPTY, "the profile would be empty; make its inputs again "
					       "from their recordings with `perfmill convert`");
	return NULL;
}

static void note_losses(struct pm_job *job, const struct pm_source_profile *profile,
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
			pm_notes_item(job->notes, PM_NOTE_WARNING, heading, "%s", losses[i].what);
	}
	if (form != PM_LLVM_EXTENSIBLE && pm_interner_count(&profile->cold_symbols))
		pm_notes_item(job->notes, PM_NOTE_WARNING, heading, "the symbol list");
}

struct pm_error *pm_job_encode_source(struct pm_job *job, struct pm_source_profile *profile,
				      enum pm_llvm_form form, struct pm_buffer *out)
{
	pm_notes_count(job->notes, PM_NOTE_DAMAGE, profile->stale_instances,
		       "left out {count} function profile{s} with another checksum; merge only "
		       "profiles of one version of the source");
	if (form == PM_LLVM_NONE) {
		/* GCC cuts names itself, but lets one of two that become equal replace the other.
		 */
		PM_TRY(pm_source_profile_cut_names(profile, profile->gcov_version == 3 ?
								    PM_SUFFIXES_GCC_16 :
								    PM_SUFFIXES_ALL));
		PM_TRY(trim_and_order(job, profile));
		return pm_gcov_write(profile, profile->gcov_version, out);
	}
	profile->traits |= pm_job_has(job, "partial") ? PM_TRAIT_PARTIAL : 0;
	PM_TRY(trim_and_order(job, profile));
	note_losses(job, profile, form);
	if (form == PM_LLVM_BINARY)
		return pm_llvm_write_binary(profile, out);
	if (form == PM_LLVM_TEXT) {
		pm_llvm_write_text(profile, out);
		return pm_buffer_check(out);
	}
	const struct pm_llvm_options options = {
		.compresses = pm_job_has(job, "compress"),
		.compresses_symbols = pm_job_has(job, "compress-symbol-list"),
		.hashes_names = pm_job_has(job, "md5"),
		.splits_layout = pm_job_has(job, "split-layout"),
	};
	return pm_llvm_write_extensible(profile, &options, out);
}
