/* Which binaries get a profile: those that the user names, or else the user's own that ran. */
#include "base/text.h"
#include "object/binary_parts.h"
#include "object/build_tree.h"
#include "pgo/targets.h"

#include <unistd.h>

static bool is_library(const char *path)
{
	const char *name = pm_text_base_name(path);
	return pm_text_ends_with(name, ".so") || strstr(name, ".so.") || strstr(name, ".so ");
}

/** Shells, build tools and the C library run in most recordings, but the user builds none. */
static bool is_of_system(const char *path)
{
	static const char *const folders[] = { "/bin/",	  "/sbin/",  "/lib/",
					       "/lib32/", "/lib64/", "/libexec/" };
	if (pm_text_starts_with(pm_text_base_name(path), "libperfmill-agent"))
		return true;
	pm_text_skip(&path, "/usr");
	for (size_t i = 0; i < PM_COUNTOF(folders); i++) {
		if (pm_text_starts_with(path, folders[i]))
			return true;
	}
	return false;
}

static bool is_sampled_file(const struct pm_pgo *pgo, const struct pm_module_total *total)
{
	return total->module->kind == PM_MODULE_FILE && *total->module->path &&
	       (total->count || !pgo->total);
}

/** A named file gets all samples of its build, so a second one would count them twice. */
static bool is_same_build(const struct pm_binary *a, const struct pm_binary *b)
{
	if (!a || !b)
		return false;
	const struct pm_build_id first = pm_binary_id(a);
	const struct pm_build_id second = pm_binary_id(b);
	return pm_build_id_matches(&first, &second);
}

static struct pm_error *add_target(struct pm_pgo *pgo, const char *path, struct pm_binary *binary,
				   bool is_chosen)
{
	struct pm_target added = { path, pm_text_base_name(path), binary, .is_chosen = is_chosen };
	PM_VECTOR_EACH(target, &pgo->targets) {
		bool is_repeat = !is_chosen && is_same_build(target->binary, binary);
		if (is_repeat && target->binary->file->is_debug_only)
			*target = added;
		if (is_repeat || (binary && target->binary == binary) ||
		    (is_chosen && pm_text_equal(target->path, path)))
			return NULL;
	}
	PM_VECTOR_EACH(target, &pgo->targets) {
		if (is_chosen && pm_text_equal(target->name, added.name)) {
			added.has_namesake = true;
			target->has_namesake = target->is_chosen;
		}
	}
	return PM_VECTOR_PUSH(&pgo->targets, added);
}

static struct pm_error *not_found(const struct pm_module *module, enum pm_match match)
{
	return pm_error_new(PM_EEMPTY,
			    "the recorded %s %s %s; name the build that ran%s%s with --binary",
			    is_library(module->path) ? "library" : "program", module->path,
			    match == PM_MATCH_WRONG_BUILD ? "has been rebuilt" : "is not here",
			    module->build_id.size ? ", whose build id is " : "",
			    module->build_id.size ? pm_build_id_text(&module->build_id).hex : "");
}

static struct pm_error *add_module(struct pm_pgo *pgo, const struct pm_module *module)
{
	if (pgo->search->allows_missing_binaries)
		return add_target(pgo, module->path, NULL, true);
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(pgo->binaries, module, &found));
	return found.binary ? add_target(pgo, module->path, found.binary, true) :
			      not_found(module, found.match);
}

/** The sampled files, the busiest first. */
struct candidates {
	PM_VECTOR(const struct pm_module_total *) own;
	const struct pm_module *own_program;
	const struct pm_module *any_program;
};

static void candidates_fini(struct candidates *candidates)
{
	PM_VECTOR_FINI(&candidates->own);
}

static struct pm_error *is_own(const struct pm_pgo *pgo, const struct pm_module_total *total,
			       bool *out)
{
	*out = false;
	for (size_t i = 0; i < pgo->options.folder_count && !*out; i++)
		PM_TRY(pm_build_tree_holds(pgo->options.folders[i], pgo->binaries, total->module,
					   out));
	if (pgo->options.folder_count)
		return NULL;
	*out = !is_of_system(total->module->path);
	if (*out || total != pgo->ranking.items || is_library(total->module->path))
		return NULL;
	/* An installed service: it does most of the work, and its debug info is at hand. */
	struct pm_found_binary found = { 0 };
	if (!pgo->search->allows_missing_binaries)
		PM_TRY(pm_binaries_find(pgo->binaries, total->module, &found));
	*out = found.binary && pm_binary_has_debug_info(found.binary);
	return NULL;
}

static struct pm_error *list_candidates(const struct pm_pgo *pgo, struct candidates *out)
{
	PM_VECTOR_EACH(total, &pgo->ranking) {
		if (!is_sampled_file(pgo, total))
			continue;
		const struct pm_module *program =
			is_library(total->module->path) ? NULL : total->module;
		bool is_users;
		PM_TRY(is_own(pgo, total, &is_users));
		out->any_program = out->any_program ? out->any_program : program;
		if (!is_users)
			continue;
		out->own_program = out->own_program ? out->own_program : program;
		PM_TRY(PM_VECTOR_PUSH(&out->own, total));
	}
	return NULL;
}

/** Adds those with debug info. The busiest must be there, or the result would miss the point. */
static struct pm_error *add_usable(struct pm_pgo *pgo, const struct candidates *candidates)
{
	PM_VECTOR_EACH(total, &candidates->own) {
		const struct pm_module *module = (*total)->module;
		struct pm_found_binary found;
		PM_TRY(pm_binaries_find(pgo->binaries, module, &found));
		double share = pm_share_of((*total)->count, pgo->total);
		if (!found.binary && total == candidates->own.items && !is_library(module->path))
			return not_found(module, found.match);
		if (found.binary && pm_binary_has_debug_info(found.binary))
			PM_TRY(add_target(pgo, module->path, found.binary, true));
		else if (share > PM_NOTABLE_SHARE && candidates->own.count > 1)
			pm_notes_item(pgo->notes, PM_NOTE_WARNING, "no profile",
				      "%s has %.0f%% of the samples, but %s", module->path,
				      100 * share,
				      found.binary ? "no debug info; build it with -g" :
						     "that build is not here");
	}
	return NULL;
}

/** A program in which no sample lies can still be in their branch stacks. */
static const struct pm_module *find_unsampled_program(const struct pm_pgo *pgo)
{
	PM_VECTOR_EACH(total, &pgo->ranking) {
		const char *path = total->module->path;
		if (total->module->kind == PM_MODULE_FILE && *path && !is_library(path) &&
		    !is_of_system(path))
			return total->module;
	}
	return NULL;
}

static struct pm_error *choose(struct pm_pgo *pgo)
{
	PM_SCOPED(candidates) candidates = { 0 };
	PM_TRY(list_candidates(pgo, &candidates));
	if (pgo->takes_several)
		PM_TRY(add_usable(pgo, &candidates));
	if (pgo->targets.count)
		return NULL;
	/* For a compiler none of these will do, and the steps that follow say why. */
	if (candidates.own_program)
		return add_module(pgo, candidates.own_program);
	if (candidates.own.count)
		return add_module(pgo, candidates.own.items[0]->module);
	const struct pm_module *program =
		candidates.any_program ? candidates.any_program : find_unsampled_program(pgo);
	if (program && !pgo->options.folder_count)
		return add_module(pgo, program);
	PM_SCOPED(pm_buffer) others = { 0 };
	pm_target_put_others(pgo, NULL, &others);
	return pm_error_new(PM_EEMPTY,
			    "no sample lies in %s%s; the samples lie in %s; name the file to "
			    "optimize with --binary",
			    pgo->options.folder_count ? "a binary of " : "a program",
			    pgo->options.folder_count ? pgo->options.folders[0] : "",
			    pm_buffer_string(&others));
}

static struct pm_error *choose_unless_nameless(struct pm_pgo *pgo)
{
	size_t nameless = 0;
	PM_VECTOR_EACH(total, &pgo->ranking)
		nameless += !*total->module->path;
	if (nameless && !pgo->search->allows_missing_binaries)
		return pm_error_new(PM_EUSAGE, "the input does not say which program it is "
					       "about; name it with --binary");
	/* Counts of no module fit any target, which needs a name only if there are others. */
	if (nameless && nameless == pgo->ranking.count)
		return add_target(pgo, "", NULL, false);
	return choose(pgo);
}

struct pm_error *pm_pgo_find_targets(struct pm_pgo *pgo)
{
	const struct pm_search_options *search = pgo->search;
	bool is_told = search->binary_count || pgo->options.folder_count;
	const char *const *paths = is_told ? search->binaries : &search->vmlinux;
	size_t count = is_told ? search->binary_count : search->vmlinux != NULL;
	PM_TRY(pm_pgo_rank_modules(pgo));
	for (size_t i = 0; i < count; i++) {
		struct pm_binary *binary = NULL;
		if (!search->allows_missing_binaries || access(paths[i], F_OK) == 0)
			PM_TRY(pm_binaries_open(pgo->binaries, paths[i], &binary));
		PM_TRY(add_target(pgo, paths[i], binary, false));
	}
	return count && !pgo->options.folder_count ? NULL : choose_unless_nameless(pgo);
}
