#include "pgo/targets.h"

#include "base/text.h"
#include "object/elf/fingerprint.h"

#include <inttypes.h>
#include <regex.h>

#define MODULES_SHOWN 3

static int compare_totals(const void *left, const void *right)
{
	const struct pm_module_total *a = left;
	const struct pm_module_total *b = right;
	int order = PM_COMPARE(b->count, a->count);
	return order ? order : PM_COMPARE(a->module->index, b->module->index);
}

/** A text input may have no sampled addresses; then its branches count. */
struct pm_error *pm_pgo_rank_modules(struct pm_pgo *pgo)
{
	bool has_addresses = pgo->branches.tables[PM_COUNT_ADDRESS].counts.count;
	PM_AUTO_FREE uint64_t *totals = NULL;
	PM_TRY(pm_branch_profile_totals(
		&pgo->branches, has_addresses ? PM_COUNT_ADDRESS : PM_COUNT_BRANCH, &totals));
	PM_VECTOR_EACH(module, &pgo->branches.modules.modules) {
		PM_TRY(PM_VECTOR_PUSH(&pgo->ranking,
				      (struct pm_module_total){ module, totals[module->index] }));
		pgo->total = pm_saturating_add(pgo->total, totals[module->index]);
	}
	PM_VECTOR_SORT(&pgo->ranking, compare_totals);
	pgo->samples = has_addresses ? pgo->total : 0;
	return NULL;
}

void pm_target_put_others(const struct pm_pgo *pgo, const struct pm_target *target,
			  struct pm_buffer *out)
{
	size_t shown = 0;
	PM_VECTOR_EACH(other, &pgo->ranking) {
		const char *path = other->module->path;
		double percent = 100 * pm_share_of(other->count, pgo->total);
		if (!other->count || shown == MODULES_SHOWN || (shown && percent < 1))
			break;
		if (!target || !target->modules[other->module->index])
			pm_buffer_printf(out, "%s%s (%.0f%%)", shown++ ? ", " : "",
					 *path ? pm_text_base_name(path) : "[unknown]", percent);
	}
}

void pm_target_put_share(const struct pm_pgo *pgo, const struct pm_target *target,
			 struct pm_buffer *out)
{
	if (pgo->samples)
		pm_buffer_printf(
			out, "%.1f%% of %" PRIu64 " sample%s; ",
			100 * pm_share_of(target->counts.totals[PM_COUNT_ADDRESS], pgo->samples),
			pgo->samples, pm_text_plural(pgo->samples));
}

struct pm_error *pm_target_idle_error(const struct pm_pgo *pgo, const struct pm_target *target)
{
	PM_VECTOR_EACH(module, &pgo->branches.modules.modules) {
		if (!target->modules[module->index])
			continue;
		if (!*module->path)
			return pm_error_new(
				PM_EEMPTY, "no address lies in a function of %s; %s", target->path,
				module->kind == PM_MODULE_FILE ?
					"they must be file offsets of this very build" :
					"print them with `perf script --show-mmap-events`");
		if (module->kind == PM_MODULE_KERNEL && !module->base_vaddr)
			return pm_error_new(PM_EEMPTY,
					    "the recording hides the kernel's address; record as "
					    "root, with kernel.kptr_restrict below 2");
	}
	PM_SCOPED(pm_buffer) others = { 0 };
	pm_target_put_others(pgo, target, &others);
	if (!others.size)
		return pm_error_new(PM_EEMPTY,
				    "no sample lies in a function of %s; give the very build that "
				    "ran, with its symbols",
				    target->path);
	if (target->counts.totals[PM_COUNT_ADDRESS])
		return pm_error_new(PM_EEMPTY,
				    "no sample lies in a function of %s; give the very build that "
				    "ran, with its symbols (the other samples lie in %s)",
				    target->path, pm_buffer_string(&others));
	return pm_error_new(PM_EEMPTY,
			    "no sample lies in %s; the samples lie in %s; give the file that does "
			    "the work as the binary",
			    target->path, pm_buffer_string(&others));
}

void pm_pgo_fini(struct pm_pgo *pgo)
{
	PM_VECTOR_EACH(target, &pgo->targets) {
		free(target->modules);
		pm_binary_counts_fini(&target->counts);
	}
	PM_VECTOR_FINI(&pgo->targets);
	PM_VECTOR_FINI(&pgo->ranking);
	pm_branch_profile_fini(&pgo->branches);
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

static bool has_name_of(const struct pm_module *module, const struct pm_target *target)
{
	const char *recorded = pm_text_base_name(module->path);
	uint64_t start;
	if (module->is_guest)
		return false;
	if (target->has_namesake)
		return pm_text_equal(module->path, target->path);
	if (module->kind == PM_MODULE_KERNEL)
		return pm_text_starts_with(target->name, "vmlinux") ||
		       pm_text_starts_with(target->name, "[kernel") ||
		       (target->binary && pm_binary_symbol_value(target->binary, "_stext", &start));
	if (module->kind == PM_MODULE_KERNEL_MODULE)
		return is_same_kernel_module(recorded, target->name);
	size_t length = length_without(recorded, " (deleted)");
	return module->kind == PM_MODULE_FILE && strncmp(recorded, target->name, length) == 0 &&
	       (!target->name[length] || pm_text_equal(target->name + length, ".unstripped") ||
		pm_text_equal(target->name + length, ".debug"));
}

static struct pm_error *wrong_build(const struct pm_target *target, const struct pm_module *module)
{
	if (!module->build_id.size)
		return pm_error_new(PM_EREFUSED,
				    "%s has changed since it was recorded; give the build that "
				    "ran, or record again",
				    target->path);
	const struct pm_build_id id = pm_binary_id(target->binary);
	return pm_error_new(PM_EREFUSED,
			    "%s is the wrong build: its %s is %s, but the recording has %s for "
			    "%s; give the build that ran, or record again",
			    target->path, pm_build_id_noun(&id), pm_build_id_text(&id).hex,
			    pm_build_id_text(&module->build_id).hex, module->path);
}

/** A binary may have been renamed as well as rebuilt, so the ids are shown here too. */
static struct pm_error *not_recorded(const struct pm_pgo *pgo, const struct pm_target *target)
{
	const struct pm_module *busiest = pgo->ranking.count ? pgo->ranking.items->module : NULL;
	if (!target->binary || !pm_binary_facts(target->binary)->build_id.size || !busiest ||
	    !busiest->build_id.size)
		return pm_target_idle_error(pgo, target);
	PM_SCOPED(pm_buffer) others = { 0 };
	pm_target_put_others(pgo, target, &others);
	return pm_error_new(PM_EEMPTY,
			    "no sample lies in %s (build id %s); the samples lie in %s, and %s has "
			    "build id %s; give the build that does the work as the binary",
			    target->path,
			    pm_build_id_text(&pm_binary_facts(target->binary)->build_id).hex,
			    pm_buffer_string(&others), pm_text_base_name(busiest->path),
			    pm_build_id_text(&busiest->build_id).hex);
}

static struct pm_error *match(const struct pm_pgo *pgo, const regex_t *pattern,
			      struct pm_target *target)
{
	struct pm_build_id id = { 0 };
	bool checks_build = !pgo->options.ignores_build_id;
	if (target->binary && checks_build)
		id = pm_binary_id(target->binary);
	const struct pm_module *other_build = NULL;
	bool has_match = false;
	PM_VECTOR_EACH(module, &pgo->branches.modules.modules) {
		bool is_named = pattern ? regexec(pattern, module->path, 0, NULL, 0) == 0 :
					  has_name_of(module, target);
		bool is_other = (module->is_path_stale && checks_build) ||
				(id.size && module->build_id.size);
		if (!*module->path || pm_build_id_matches(&id, &module->build_id)) {
			target->modules[module->index] = has_match = true;
			target->is_unverified |= !*module->path;
		} else if (is_named && is_other) {
			other_build = module;
		} else if (is_named && module->kind < PM_MODULE_KERNEL_CODE) {
			target->modules[module->index] = target->is_unverified = has_match = true;
			if (target->binary)
				pm_notes_item(pgo->notes, PM_NOTE_WARNING,
					      "matched by name, with no build id to check that it "
					      "is the build that ran",
					      "%s", target->name);
		}
	}
	if (!has_match)
		return other_build ? wrong_build(target, other_build) : not_recorded(pgo, target);
	if (other_build)
		pm_notes_item(pgo->notes, PM_NOTE_WARNING,
			      "left out the samples of other builds of", "%s", target->name);
	return NULL;
}

struct pm_error *pm_target_match(const struct pm_pgo *pgo, struct pm_target *target)
{
	PM_TRY_ALLOC(target->modules = calloc(pgo->ranking.count + 1, sizeof(bool)));
	const char *text = pgo->options.mapping;
	if (!text)
		return match(pgo, NULL, target);
	regex_t pattern;
	if (regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB) != 0)
		return pm_error_new(PM_EUSAGE, "'%s' is not a POSIX extended regular expression",
				    text);
	struct pm_error *error = match(pgo, &pattern, target);
	regfree(&pattern);
	return error;
}
