#include "object/search/locate.h"
#include "object/search/search.h"

#include "base/text.h"
#include "object/elf/fingerprint.h"
#include "object/module/host.h"
#include "object/module/live_file.h"
#include "object/search/debuginfod.h"

#include <inttypes.h>
#include <unistd.h>

struct lookup {
	struct pm_search *search;
	const struct pm_module *module;
	struct pm_notes *notes;
	const char *path; /* without " (deleted)" */
	bool is_deleted;
	struct pm_paths paths;	 /* to try next */
	struct pm_located *best; /* so far; if it is only a debug file, the search goes on */
};

static void lookup_fini(struct lookup *lookup)
{
	pm_paths_fini(&lookup->paths);
}

void pm_located_fini(struct pm_located *located)
{
	free(located->path);
	pm_elf_file_close(located->file);
	pm_buffer_fini(&located->refusal);
	pm_error_free(located->open_error);
}

static bool is_over(const struct lookup *lookup)
{
	const struct pm_elf_file *file = lookup->best->file;
	return file && (!file->is_debug_only || pm_module_is_kernel(lookup->module));
}

static bool may_be_from_this_host(const struct pm_module *module)
{
	return pm_host_is_origin(module->origin) || pm_host_may_be_origin(module->origin);
}

static enum pm_fit fit_of(struct lookup *lookup, const struct pm_elf_file *file)
{
	const struct pm_module *module = lookup->module;
	struct pm_fit_test *test = module->origin ? module->origin->fit_test : NULL;
	enum pm_fit fit = PM_FIT_UNKNOWN;
	if (test && module->kind == PM_MODULE_FILE && !file->is_debug_only)
		pm_search_pass_over(lookup->search, test->run(test, module, file, &fit));
	return fit;
}

static const char *objection_to_code(struct lookup *lookup, const struct pm_elf_file *file)
{
	const struct pm_module *module = lookup->module;
	if (pm_host_file_is_unchanged(file->facts.path, module))
		return NULL;
	enum pm_fit fit = fit_of(lookup, file);
	bool has_inode = pm_host_is_origin(module->origin) && module->origin->written_at_ns &&
			 pm_host_file_is_mapped_one(file->facts.path, module) &&
			 !pm_host_file_objection(file->facts.path, module);
	return fit == PM_FIT_WRONG || (fit == PM_FIT_POOR && !has_inode) ?
		       "another build: the recorded addresses do not fit its instructions" :
		       NULL;
}

static const char *objection_to_local_file(struct lookup *lookup, const struct pm_elf_file *file)
{
	const char *objection = pm_host_file_objection(file->facts.path, lookup->module);
	if (!objection)
		return objection_to_code(lookup, file);
	lookup->best->is_found_by_fit =
		pm_build_id_matches(&lookup->module->doubted_id, &file->facts.build_id) &&
		fit_of(lookup, file) == PM_FIT_GOOD;
	lookup->best->identity.is_path_stale = !lookup->best->is_found_by_fit;
	return lookup->best->is_found_by_fit ? NULL : objection;
}

static const char *objection_without_id(struct lookup *lookup, const struct pm_elf_file *file,
					enum pm_search_place place)
{
	const struct pm_module *module = lookup->module;
	if (module->origin &&
	    !pm_architecture_can_run(module->origin->architecture, file->facts.architecture))
		return "built for another architecture";
	if (file->facts.is_relocatable != (module->kind == PM_MODULE_KERNEL_MODULE))
		return "another kind of ELF file";
	return place == PM_PLACE_RECORDED ? objection_to_local_file(lookup, file) :
					    objection_to_code(lookup, file);
}

/** Only the first refusal is reported. If this is it, the caller is to fill in `refusal`. */
static bool begin_refusal(struct lookup *lookup, enum pm_search_place place)
{
	if (place == PM_PLACE_USUAL || lookup->best->refusal.size)
		return false;
	lookup->best->is_named_refused = place == PM_PLACE_NAMED;
	return true;
}

/** Keeps *@file if it is the one, and better than what was found so far. */
static void consider(struct lookup *lookup, struct pm_elf_file **file, enum pm_search_place place)
{
	const struct pm_binary_facts *facts = &(*file)->facts;
	const struct pm_build_id *id = &lookup->module->build_id;
	const struct pm_build_id own = id->size && !pm_build_id_is_fingerprint(id) ?
					       facts->build_id :
					       pm_elf_file_id(*file);
	if (id->size && !pm_build_id_matches(id, &own)) {
		if (begin_refusal(lookup, place))
			pm_buffer_printf(&lookup->best->refusal, "%s (%s %s, but %s was recorded)",
					 facts->path, pm_build_id_noun(&own),
					 own.size ? pm_build_id_text(&own).hex : "none",
					 pm_build_id_text(id).hex);
		return;
	}
	const char *objection = id->size ? NULL : objection_without_id(lookup, *file, place);
	if (objection) {
		if (begin_refusal(lookup, place))
			pm_buffer_printf(&lookup->best->refusal, "%s (%s)", facts->path, objection);
		return;
	}
	if (lookup->best->file &&
	    ((*file)->is_debug_only || !pm_build_id_matches(&lookup->best->identity.id, &own)))
		return;
	pm_elf_file_close(lookup->best->file);
	lookup->best->file = PM_MOVE(*file);
	lookup->best->identity.id = own;
	lookup->best->place = place;
}

/** Tries, and uses up, the paths added since the last call. */
static void try_paths(struct lookup *lookup, enum pm_search_place place)
{
	for (size_t i = 0; i < lookup->paths.list.count && !is_over(lookup); i++) {
		const char *path = lookup->paths.list.items[i];
		PM_AUTO(pm_elf_file) file = NULL;
		PM_AUTO(pm_error) error = pm_search_open(lookup->search, path, &file);
		if (file)
			consider(lookup, &file, place);
		else if (pm_error_code(error) == PM_ENOMEM)
			pm_search_pass_over(lookup->search, PM_MOVE(error));
		else if (place != PM_PLACE_USUAL && !lookup->best->open_error &&
			 access(path, F_OK) == 0)
			lookup->best->open_error = PM_MOVE(error);
	}
	lookup->paths.list.count = 0;
}

static bool has_base_name(const char *path, const char *base_name)
{
	PM_AUTO_FREE char *target = realpath(path, NULL);
	return pm_text_equal(pm_text_base_name(path), base_name) ||
	       (target && pm_text_equal(pm_text_base_name(target), base_name));
}

static void try_named_files(struct lookup *lookup)
{
	const struct pm_build_id *id = &lookup->module->build_id;
	PM_VECTOR_EACH(named, &lookup->search->named_files) {
		if (pm_build_id_matches(id, &named->build_id) ||
		    has_base_name(named->path, pm_text_base_name(lookup->path)))
			pm_paths_add(&lookup->paths, "%s", named->path);
	}
	try_paths(lookup, PM_PLACE_NAMED);
}

/** Such a path could lead out of a folder that it is put under; the kernel never writes one. */
static bool is_plain_path(const char *path)
{
	return path[0] == '/' && !strstr(path, "/../");
}

/** A process that still runs shows its own root, and its files even after they are deleted. */
static void try_live_process(struct lookup *lookup)
{
	const struct pm_module *module = lookup->module;
	if (is_over(lookup) || module->pid <= 0 || module->kind != PM_MODULE_FILE ||
	    !pm_host_is_origin(module->origin))
		return;
	PM_SCOPED(pm_paths) views = { 0 };
	pm_paths_add(&views, "/proc/%" PRId32 "/root%s", module->pid, lookup->path);
	pm_paths_add(&views, "/proc/%" PRId32 "/exe", module->pid);
	struct pm_live_mapping mapping;
	if (pm_live_mapping_find(module->pid, module->path, &mapping))
		pm_paths_add(&views, "%s", mapping.link);
	lookup->paths.failed |= views.failed;
	PM_VECTOR_EACH(view, &views.list) {
		if (module->build_id.size || (pm_host_file_is_mapped_one(*view, module) &&
					      !pm_host_file_objection(*view, module)))
			pm_paths_add(&lookup->paths, "%s", *view);
	}
	try_paths(lookup, PM_PLACE_USUAL);
}

/** What came with the recording goes before what this machine has, which may be stripped. */
static void try_archives(struct lookup *lookup)
{
	if (!is_over(lookup))
		pm_search_add_archive_paths(lookup->search, &lookup->module->build_id, "/elf",
					    &lookup->paths);
	try_paths(lookup, PM_PLACE_USUAL);
}

static void try_recorded_path(struct lookup *lookup)
{
	const struct pm_module *module = lookup->module;
	const struct pm_search_options *options = &lookup->search->options;
	if (!is_plain_path(lookup->path))
		return;
	bool is_stale = module->is_path_stale && !options->symfs;
	bool is_usable = module->build_id.size || (!lookup->is_deleted && !is_stale);
	if (module->is_guest) {
		if (is_usable && options->guest_mount) {
			pm_paths_add(&lookup->paths, "%s/%" PRIu32 "%s", options->guest_mount,
				     module->machine_pid, lookup->path);
			pm_paths_add(&lookup->paths, "%s%s", options->guest_mount, lookup->path);
		}
		try_paths(lookup, PM_PLACE_FOLDER);
		return;
	}
	/* In a container the same path is another file, which only its inode gives away. */
	if (!options->symfs && !module->build_id.size &&
	    !pm_host_file_is_mapped_one(lookup->path, module))
		try_live_process(lookup);
	if (is_usable)
		pm_paths_add(&lookup->paths, "%s%s", lookup->search->root, lookup->path);
	try_paths(lookup, options->symfs ? PM_PLACE_FOLDER : PM_PLACE_RECORDED);
	if (!options->symfs && module->build_id.size)
		try_live_process(lookup);
	if (!is_usable && !lookup->best->refusal.size)
		pm_buffer_printf(&lookup->best->refusal, "%s (%s)", lookup->path,
				 lookup->is_deleted ? "deleted while it ran" :
						      "another file has that path now");
}

static void try_folders(struct lookup *lookup)
{
	const struct pm_module *module = lookup->module;
	if (!is_plain_path(lookup->path) || (module->is_guest && !module->build_id.size))
		return;
	pm_search_add_folder_paths(lookup->search, lookup->path, "", &lookup->paths);
	try_paths(lookup, PM_PLACE_FOLDER);
	if (lookup->search->options.symfs && module->build_id.size)
		pm_paths_add(&lookup->paths, "%s/%s", lookup->search->root,
			     pm_text_base_name(lookup->path));
	try_paths(lookup, PM_PLACE_USUAL);
}

static void try_by_id(struct lookup *lookup)
{
	static const char *const suffixes[] = { "/elf", "/vdso", "", ".debug", "/debug" };
	const struct pm_build_id *id = &lookup->module->build_id;
	for (size_t i = 0; i < PM_COUNTOF(suffixes) && !is_over(lookup); i++) {
		pm_search_add_id_paths(lookup->search, id, suffixes[i], &lookup->paths);
		try_paths(lookup, PM_PLACE_USUAL);
	}
	if (!is_over(lookup))
		pm_search_add_scanned_paths(lookup->search, id, &lookup->paths);
	try_paths(lookup, PM_PLACE_USUAL);
	/* A kernel's debug file is hundreds of megabytes, and kallsyms names it as well. */
	if (pm_module_is_kernel(lookup->module) || lookup->search->options.is_offline)
		return;
	for (int artifact = PM_DEBUGINFOD_EXECUTABLE; artifact <= PM_DEBUGINFOD_DEBUG_FILE;
	     artifact++) {
		bool is_wanted = artifact == PM_DEBUGINFOD_EXECUTABLE ? !is_over(lookup) :
									!lookup->best->file;
		PM_AUTO_FREE char *fetched =
			is_wanted ? pm_debuginfod_fetch(artifact, id, lookup->notes) : NULL;
		if (fetched)
			pm_paths_add(&lookup->paths, "%s", fetched);
		try_paths(lookup, PM_PLACE_USUAL);
	}
}

static void try_own_vdso(struct lookup *lookup)
{
	const struct pm_module *module = lookup->module;
	/* A 32-bit process has another vDSO, and maps it below 4 GiB. */
	bool is_64_bit = module->base_vaddr > UINT32_MAX;
	if (!module->build_id.size &&
	    (module->is_guest || !pm_host_runs_kernel_of(module->origin) ||
	     !pm_text_equal(module->path, "[vdso]") || is_64_bit != (sizeof(void *) == 8)))
		return;
	PM_SCOPED(pm_buffer) image = { 0 };
	pm_host_copy_vdso(&image);
	PM_AUTO(pm_elf_file) file = NULL;
	pm_search_pass_over(lookup->search, pm_buffer_check(&image));
	pm_search_pass_over(lookup->search, pm_elf_file_adopt(&image, "[vdso]", &file));
	if (file)
		consider(lookup, &file, PM_PLACE_USUAL);
}

static void try_vmlinux(struct lookup *lookup)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	const struct pm_module *module = lookup->module;
	const struct pm_search *search = lookup->search;
	const char *given =
		module->is_guest ? search->options.guest_vmlinux : search->options.vmlinux;
	if (given)
		pm_paths_add(&lookup->paths, "%s", given);
	PM_VECTOR_EACH(named, &search->named_files) {
		if (pm_build_id_matches(&module->build_id, &named->build_id) ||
		    (!module->is_guest && pm_text_equal(pm_text_base_name(named->path), "vmlinux")))
			pm_paths_add(&lookup->paths, "%s", named->path);
	}
	try_paths(lookup, PM_PLACE_NAMED);
	if (!module->build_id.size || !module->origin || strchr(module->origin->os_release, '/'))
		return;
	for (size_t i = 0; i < PM_COUNTOF(places); i++)
		pm_paths_add(&lookup->paths, "%s%s%s%s", search->root, places[i][0],
			     module->origin->os_release, places[i][1]);
	try_paths(lookup, PM_PLACE_USUAL);
}

/**
 * With no recorded id, a --binary can be matched only by its name. But if the file that ran is
 * still on this machine, as its inode and its time show, then its id can be compared instead.
 */
static struct pm_build_id id_of_file_that_ran(const struct lookup *outer)
{
	const struct pm_module *module = outer->module;
	const struct pm_search *search = outer->search;
	if (!search->named_files.count || search->options.symfs || module->is_guest ||
	    !pm_host_is_origin(module->origin) || !module->origin->written_at_ns)
		return (struct pm_build_id){ 0 };
	PM_SCOPED(pm_located) located = { 0 };
	PM_SCOPED(lookup) lookup = *outer;
	lookup.best = &located;
	try_recorded_path(&lookup);
	pm_search_pass_over(lookup.search, lookup.paths.failed ? pm_error_nomem() : NULL);
	return located.file && pm_host_file_is_mapped_one(located.file->facts.path, module) ?
		       located.identity.id :
		       (struct pm_build_id){ 0 };
}

struct pm_error *pm_locate(struct pm_search *search, const struct pm_module *recorded,
			   struct pm_notes *notes, struct pm_located *out)
{
	struct pm_module module = *recorded;
	PM_SCOPED(lookup) lookup = {
		.search = search, .module = &module, .notes = notes, .best = out
	};
	lookup.is_deleted = pm_text_ends_with(module.path, PM_DELETED_SUFFIX);
	PM_TRY_ALLOC(lookup.path = out->path = pm_path_before_deletion(module.path));
	if (module.kind == PM_MODULE_FILE && !module.build_id.size)
		module.build_id = id_of_file_that_ran(&lookup);
	if (module.kind == PM_MODULE_KERNEL) {
		try_vmlinux(&lookup);
	} else if (module.kind == PM_MODULE_VDSO) {
		try_own_vdso(&lookup);
	} else {
		try_named_files(&lookup);
		try_archives(&lookup);
		try_recorded_path(&lookup);
		try_folders(&lookup);
	}
	try_by_id(&lookup);

	struct pm_identity *identity = &out->identity;
	identity->is_path_stale |= module.is_path_stale;
	if (out->file) {
		out->match = module.build_id.size ? PM_MATCH_BY_BUILD_ID : PM_MATCH_BY_NAME;
		identity->is_guess =
			out->place == PM_PLACE_RECORDED && !may_be_from_this_host(&module);
		identity->is_by_name = out->place == PM_PLACE_NAMED && !module.build_id.size;
	} else {
		identity->is_refused = out->is_named_refused ||
				       (identity->is_path_stale && !search->named_files.count);
		out->match = out->refusal.size ? PM_MATCH_WRONG_BUILD : PM_MATCH_MISSING;
	}
	return lookup.paths.failed || out->refusal.failed ? pm_error_nomem() : NULL;
}
