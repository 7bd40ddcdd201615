#include "pgo/targets.h"

#include "base/text.h"
#include "object/fingerprint.h"
#include "pgo/compare.h"

#include <regex.h>
#include <unistd.h>

#define MODULES_SHOWN 3

/** Text inputs may have no addresses, only branches. */
static struct pm_error *module_totals(const struct pm_branch_profile *profile, uint64_t **out,
				      uint64_t *out_sum)
{
	bool has_addresses = profile->tables[PM_COUNT_ADDRESS].counts.count;
	PM_TRY(pm_branch_profile_totals(profile, has_addresses ? PM_COUNT_ADDRESS : PM_COUNT_BRANCH,
					out));
	*out_sum = 0;
	for (size_t i = 0; i < profile->modules.modules.count; i++)
		*out_sum = pm_saturating_add(*out_sum, (*out)[i]);
	return NULL;
}

void pm_subject_put_others(const struct pm_branch_profile *profile,
			   const struct pm_subject *subject, struct pm_buffer *out)
{
	PM_AUTO_FREE uint64_t *totals = NULL;
	uint64_t sum = 0;
	PM_AUTO(pm_error) error = module_totals(profile, &totals, &sum);
	for (size_t shown = 0; totals && shown < MODULES_SHOWN; shown++) {
		const struct pm_module *busiest = NULL;
		PM_VECTOR_EACH(module, &profile->modules.modules) {
			if (!(subject && subject->modules[module->index]) &&
			    totals[module->index] > (busiest ? totals[busiest->index] : 0))
				busiest = module;
		}
		if (!busiest)
			break;
		double percent = 100 * pm_share_of(totals[busiest->index], sum);
		if (shown && percent < 1)
			break;
		pm_buffer_printf(out, "%s%s (%.0f%%)", shown ? ", " : "",
				 *busiest->path ? pm_text_base_name(busiest->path) : "[unknown]",
				 percent);
		totals[busiest->index] = 0;
	}
}

struct pm_error *pm_subject_is_idle(const struct pm_branch_profile *profile,
				    const struct pm_subject *subject)
{
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		if (!subject->modules[module->index])
			continue;
		if (!*module->path)
			return pm_error_new(
				PM_EEMPTY, "no address lies in a function of %s; %s", subject->path,
				module->kind == PM_MODULE_FILE ?
					"they must be file offsets of this very build" :
					"print them with `perf script --show-mmap-events`");
		if (module->kind == PM_MODULE_KERNEL && !module->base_vaddr)
			return pm_error_new(PM_EEMPTY,
					    "the recording hides the kernel's address; record as "
					    "root, with kernel.kptr_restrict below 2");
	}
	PM_SCOPED(pm_buffer) others = { 0 };
	pm_subject_put_others(profile, subject, &others);
	if (!others.size)
		return pm_error_new(PM_EEMPTY,
				    "no sample lies in a function of %s; give the very build that "
				    "ran, with its symbols",
				    subject->path);
	if (subject->counts.totals[PM_COUNT_ADDRESS])
		return pm_error_new(PM_EEMPTY,
				    "no sample lies in a function of %s; give the very build that "
				    "ran, with its symbols (the other samples lie in %s)",
				    subject->path, pm_buffer_string(&others));
	return pm_error_new(PM_EEMPTY,
			    "no sample lies in %s; the samples lie in %s; give the file that does "
			    "the work as the binary",
			    subject->path, pm_buffer_string(&others));
}

static bool is_library(const char *path)
{
	const char *name = pm_text_base_name(path);
	return pm_text_ends_with(name, ".so") || strstr(name, ".so.") || strstr(name, ".so ");
}

static struct pm_error *add_subject(struct pm_subjects *subjects, const char *path,
				    struct pm_binary *binary)
{
	PM_VECTOR_EACH(subject, &subjects->list) {
		if (binary && subject->binary == binary)
			return NULL;
	}
	return PM_VECTOR_PUSH(&subjects->list,
			      (struct pm_subject){ path, pm_text_base_name(path), binary });
}

static struct pm_error *add_main_program(struct pm_job *job,
					 const struct pm_branch_profile *profile,
					 struct pm_subjects *subjects)
{
	PM_AUTO_FREE uint64_t *totals = NULL;
	uint64_t sum;
	PM_TRY(module_totals(profile, &totals, &sum));
	const struct pm_module *program = NULL;
	size_t nameless = 0;
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		if (module->kind == PM_MODULE_FILE && *module->path && !is_library(module->path) &&
		    (!program || totals[module->index] > totals[program->index]))
			program = module;
		nameless += !*module->path;
	}
	if (nameless && !job->search.allows_missing_binaries)
		return pm_error_new(PM_EUSAGE, "the input does not say which program it is "
					       "about; name it with --binary");
	/* Nameless counts go with any subject, but a nameless subject would lose all the others. */
	if (nameless && nameless == profile->modules.modules.count)
		return add_subject(subjects, "", NULL);
	if (!program) {
		PM_SCOPED(pm_buffer) others = { 0 };
		pm_subject_put_others(profile, NULL, &others);
		return pm_error_new(PM_EEMPTY,
				    "no sample lies in a program; the samples lie in %s; name the "
				    "file to optimize with --binary",
				    pm_buffer_string(&others));
	}
	if (job->search.allows_missing_binaries)
		return add_subject(subjects, program->path, NULL);
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(job->pipeline.binaries, program, &found));
	if (found.binary)
		return add_subject(subjects, program->path, found.binary);
	return pm_error_new(PM_EEMPTY,
			    "the recorded program %s %s; name the build that ran%s%s with "
			    "--binary",
			    program->path,
			    found.match == PM_MATCH_WRONG_BUILD ? "has been rebuilt" :
								  "is not here",
			    program->build_id.size ? ", whose build id is " : "",
			    program->build_id.size ? pm_build_id_text(&program->build_id).hex : "");
}

struct pm_error *pm_job_find_subjects(struct pm_job *job, const struct pm_branch_profile *profile,
				      struct pm_subjects *subjects)
{
	const struct pm_search_options *search = &job->search;
	const char *const *paths = search->binary_count ? search->binaries : &search->vmlinux;
	size_t count = search->binary_count ? search->binary_count : search->vmlinux != NULL;
	for (size_t i = 0; i < count; i++) {
		struct pm_binary *binary = NULL;
		if (pm_job_output_replaces(job, paths[i]))
			return pm_error_new(PM_EUSAGE,
					    "%s is the binary; give the output another name",
					    paths[i]);
		if (!search->allows_missing_binaries || access(paths[i], F_OK) == 0)
			PM_TRY(pm_binaries_open(job->pipeline.binaries, paths[i], &binary));
		PM_TRY(add_subject(subjects, paths[i], binary));
	}
	return count ? NULL : add_main_program(job, profile, subjects);
}

void pm_subjects_fini(struct pm_subjects *subjects)
{
	PM_VECTOR_EACH(subject, &subjects->list) {
		free(subject->modules);
		pm_binary_counts_fini(&subject->counts);
	}
	PM_VECTOR_FINI(&subjects->list);
}

/** "/lib/modules/nf-nat.ko.xz" and "[nf_nat]" are both nf_nat.ko. */
static bool is_same_kernel_module(const char *recorded, const char *name)
{
	recorded += *recorded == '[';
	size_t length = strcspn(recorded, ".]");
	for (size_t i = 0; i < length; i++) {
		if (!name[i] || (name[i] != recorded[i] &&
				 !(strchr("-_", name[i]) && strchr("-_", recorded[i]))))
			return false;
	}
	return pm_text_starts_with(name + length, ".ko");
}

static size_t length_without(const char *name, const char *ending)
{
	return strlen(name) - (pm_text_ends_with(name, ending) ? strlen(ending) : 0);
}

static bool has_name_of(const struct pm_module *module, const struct pm_subject *subject)
{
	const char *recorded = pm_text_base_name(module->path);
	uint64_t start;
	if (module->is_guest)
		return false;
	if (module->kind == PM_MODULE_KERNEL)
		return pm_text_starts_with(subject->name, "vmlinux") ||
		       pm_text_starts_with(subject->name, "[kernel") ||
		       (subject->binary &&
			pm_binary_symbol_value(subject->binary, "_stext", &start));
	if (module->kind == PM_MODULE_KERNEL_MODULE)
		return is_same_kernel_module(recorded, subject->name);
	size_t length = length_without(recorded, " (deleted)");
	return module->kind == PM_MODULE_FILE && strncmp(recorded, subject->name, length) == 0 &&
	       (!subject->name[length] || pm_text_equal(subject->name + length, ".unstripped") ||
		pm_text_equal(subject->name + length, ".debug"));
}

static struct pm_error *wrong_build(const struct pm_subject *subject,
				    const struct pm_module *module)
{
	if (!module->build_id.size)
		return pm_error_new(PM_EREFUSED,
				    "%s has changed since it was recorded; give the build that "
				    "ran, or record again",
				    subject->path);
	const struct pm_build_id id = pm_binary_id(subject->binary);
	return pm_error_new(PM_EREFUSED,
			    "%s is the wrong build: its %s is %s, but the recording has %s for "
			    "%s; give the build that ran, or record again",
			    subject->path, pm_build_id_noun(&id), pm_build_id_text(&id).hex,
			    pm_build_id_text(&module->build_id).hex, module->path);
}

/** A binary may have been renamed as well as rebuilt, so the ids are shown here too. */
static struct pm_error *not_recorded(const struct pm_branch_profile *profile,
				     const struct pm_subject *subject)
{
	PM_AUTO_FREE uint64_t *totals = NULL;
	uint64_t sum;
	PM_TRY(module_totals(profile, &totals, &sum));
	const struct pm_module *busiest = profile->modules.modules.items;
	PM_VECTOR_EACH(module, &profile->modules.modules)
		busiest = totals[module->index] > totals[busiest->index] ? module : busiest;
	if (!subject->binary || !pm_binary_facts(subject->binary)->build_id.size || !busiest ||
	    !busiest->build_id.size)
		return pm_subject_is_idle(profile, subject);
	PM_SCOPED(pm_buffer) others = { 0 };
	pm_subject_put_others(profile, subject, &others);
	return pm_error_new(PM_EEMPTY,
			    "no sample lies in %s (build id %s); the samples lie in %s, and %s has "
			    "build id %s; give the build that does the work as the binary",
			    subject->path,
			    pm_build_id_text(&pm_binary_facts(subject->binary)->build_id).hex,
			    pm_buffer_string(&others), pm_text_base_name(busiest->path),
			    pm_build_id_text(&busiest->build_id).hex);
}

static struct pm_error *match(struct pm_job *job, const struct pm_branch_profile *profile,
			      const regex_t *pattern, struct pm_subject *subject)
{
	struct pm_build_id id = { 0 };
	bool checks_build = !pm_job_has(job, "ignore-build-id");
	if (subject->binary && checks_build)
		id = pm_binary_id(subject->binary);
	const struct pm_module *other_build = NULL;
	bool has_match = false;
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		bool is_named = pattern ? regexec(pattern, module->path, 0, NULL, 0) == 0 :
					  has_name_of(module, subject);
		bool is_other = (module->is_path_stale && checks_build) ||
				(id.size && module->build_id.size);
		if (!*module->path || pm_build_id_matches(&id, &module->build_id)) {
			subject->modules[module->index] = has_match = true;
			subject->is_unverified |= !*module->path;
		} else if (is_named && is_other) {
			other_build = module;
		} else if (is_named && module->kind < PM_MODULE_KERNEL_CODE) {
			subject->modules[module->index] = subject->is_unverified = has_match = true;
			if (subject->binary)
				pm_notes_item(job->notes, PM_NOTE_WARNING,
					      "matched by name, with no build id to check that it "
					      "is the build that ran",
					      "%s", subject->name);
		}
	}
	if (!has_match)
		return other_build ? wrong_build(subject, other_build) :
				     not_recorded(profile, subject);
	if (other_build)
		pm_notes_item(job->notes, PM_NOTE_WARNING,
			      "left out the samples of other builds of", "%s", subject->name);
	return NULL;
}

struct pm_error *pm_job_match_subject(struct pm_job *job, const struct pm_branch_profile *profile,
				      struct pm_subject *subject)
{
	free(subject->modules);
	PM_TRY_ALLOC(subject->modules = calloc(profile->modules.modules.count + 1, sizeof(bool)));
	PM_VECTOR_EACH(count, &profile->tables[PM_COUNT_ADDRESS].counts)
		subject->samples = pm_saturating_add(subject->samples, count->count);
	const char *text = pm_job_text(job, "mapping", NULL);
	if (!text)
		return match(job, profile, NULL, subject);
	regex_t pattern;
	if (regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB) != 0)
		return pm_error_new(PM_EUSAGE, "'%s' is not a POSIX extended regular expression",
				    text);
	struct pm_error *error = match(job, profile, &pattern, subject);
	regfree(&pattern);
	return error;
}

struct pm_error *pm_job_count_subject(struct pm_job *job, const struct pm_branch_profile *profile,
				      struct pm_subject *subject)
{
	struct pm_binary_counts *counts = &subject->counts;
	PM_TRY(pm_job_match_subject(job, profile, subject));
	PM_TRY(pm_binary_counts_init(counts, profile, subject->modules, subject->binary,
				     job->pipeline.jobs));
	uint64_t ranges = counts->totals[PM_COUNT_RANGE];
	if (!ranges && !counts->totals[PM_COUNT_ADDRESS])
		return pm_subject_is_idle(profile, subject);
	if (subject->is_unverified && pm_binary_counts_misfits(counts) > ranges / 2)
		pm_notes_item(job->notes, PM_NOTE_DAMAGE,
			      "most recorded branches are no branch instructions, so this is "
			      "probably not the build that ran",
			      "%s", subject->path);
	return NULL;
}
