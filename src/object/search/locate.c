#include "object/search/locate.h"

#include "base/text.h"
#include "object/elf/fingerprint.h"
#include "object/module/host.h"
#include "object/module/live_file.h"
#include "object/module/simpleperf_symbols.h"
#include "object/search/debuginfod.h"

#include <inttypes.h>
#include <unistd.h>

/** How a candidate came up, which decides how far it is trusted when no id was recorded. */
enum lead {
	LEAD_NAMED,    /* the user gave this very file */
	LEAD_FOLDER,   /* it has the right name in a folder that the user gave */
	LEAD_RECORDED, /* it has the recorded path on this machine */
	LEAD_GUESS,    /* a usual place: no complaint when it holds something else */
};

struct hunt {
	struct pm_search *search;
	const struct pm_module *module;
	struct pm_notes *notes;
	const char *path; /* without " (deleted)" */
	bool is_deleted;
	struct pm_paths paths;	   /* to try next */
	struct pm_elf_file *found; /* may have no code, and the hunt then goes on */
	struct pm_build_id found_id;
	enum lead lead;	      /* of `found` */
	bool is_found_by_fit; /* though its inode is another */
	bool is_path_stale;
	struct pm_buffer refusal;    /* of the first candidate that is another file */
	bool is_named_refused;	     /* that candidate is one that the user gave */
	struct pm_error *open_error; /* of the first that is there but cannot be read */
};

static void hunt_fini(struct hunt *hunt)
{
	pm_elf_file_close(hunt->found);
	pm_paths_fini(&hunt->paths);
	pm_buffer_fini(&hunt->refusal);
	pm_error_free(hunt->open_error);
}

static bool is_over(const struct hunt *hunt)
{
	return hunt->found && (!hunt->found->is_debug_only || pm_module_is_kernel(hunt->module));
}

static bool may_be_from_this_host(const struct pm_module *module)
{
	return pm_host_is_origin(module->origin) || pm_host_may_be_origin(module->origin);
}

static enum pm_fit fit_of(struct hunt *hunt, const struct pm_elf_file *file)
{
	const struct pm_module *module = hunt->module;
	struct pm_fit_test *test = module->origin ? module->origin->fit_test : NULL;
	enum pm_fit fit = PM_FIT_UNKNOWN;
	if (test && module->kind == PM_MODULE_FILE && !file->is_debug_only)
		pm_search_pass_over(hunt->search, test->run(test, module, file, &fit));
	return fit;
}

static const char *objection_to_code(struct hunt *hunt, const struct pm_elf_file *file)
{
	const struct pm_module *module = hunt->module;
	if (pm_host_file_is_unchanged(file->facts.path, module))
		return NULL;
	enum pm_fit fit = fit_of(hunt, file);
	bool has_inode = pm_host_is_origin(module->origin) && module->origin->written_at_ns &&
			 pm_host_file_is_mapped_one(file->facts.path, module) &&
			 !pm_host_file_objection(file->facts.path, module);
	return fit == PM_FIT_WRONG || (fit == PM_FIT_POOR && !has_inode) ?
		       "another build: the recorded addresses do not fit its instructions" :
		       NULL;
}

static const char *objection_to_local_file(struct hunt *hunt, const struct pm_elf_file *file)
{
	const char *objection = pm_host_file_objection(file->facts.path, hunt->module);
	if (!objection)
		return objection_to_code(hunt, file);
	hunt->is_found_by_fit =
		pm_build_id_matches(&hunt->module->doubted_id, &file->facts.build_id) &&
		fit_of(hunt, file) == PM_FIT_GOOD;
	hunt->is_path_stale = !hunt->is_found_by_fit;
	return hunt->is_found_by_fit ? NULL : objection;
}

static const char *objection_without_id(struct hunt *hunt, const struct pm_elf_file *file,
					enum lead lead)
{
	const struct pm_module *module = hunt->module;
	if (module->origin &&
	    !pm_architecture_can_run(module->origin->architecture, file->facts.architecture))
		return "built for another architecture";
	if (file->facts.is_relocatable != (module->kind == PM_MODULE_KERNEL_MODULE))
		return "another kind of ELF file";
	return lead == LEAD_RECORDED ? objection_to_local_file(hunt, file) :
				       objection_to_code(hunt, file);
}

/** Whether this is the first refusal worth telling, which the caller is then to word. */
static bool begin_refusal(struct hunt *hunt, enum lead lead)
{
	if (lead == LEAD_GUESS || hunt->refusal.size)
		return false;
	hunt->is_named_refused = lead == LEAD_NAMED;
	return true;
}

/** Keeps *@file if it is the one, and better than what was found so far. */
static void consider(struct hunt *hunt, struct pm_elf_file **file, enum lead lead)
{
	const struct pm_binary_facts *facts = &(*file)->facts;
	const struct pm_build_id *id = &hunt->module->build_id;
	const struct pm_build_id own = id->size && !pm_build_id_is_fingerprint(id) ?
					       facts->build_id :
					       pm_elf_file_id(*file);
	if (id->size && !pm_build_id_matches(id, &own)) {
		if (begin_refusal(hunt, lead))
			pm_buffer_printf(&hunt->refusal, "%s (%s %s, but %s was recorded)",
					 facts->path, pm_build_id_noun(&own),
					 own.size ? pm_build_id_text(&own).hex : "none",
					 pm_build_id_text(id).hex);
		return;
	}
	const char *objection = id->size ? NULL : objection_without_id(hunt, *file, lead);
	if (objection) {
		if (begin_refusal(hunt, lead))
			pm_buffer_printf(&hunt->refusal, "%s (%s)", facts->path, objection);
		return;
	}
	if (hunt->found && ((*file)->is_debug_only || !pm_build_id_matches(&hunt->found_id, &own)))
		return;
	pm_elf_file_close(hunt->found);
	hunt->found = PM_MOVE(*file);
	hunt->found_id = own;
	hunt->lead = lead;
}

/** Tries, and uses up, the paths added since the last call. */
static void try_paths(struct hunt *hunt, enum lead lead)
{
	for (size_t i = 0; i < hunt->paths.list.count && !is_over(hunt); i++) {
		const char *path = hunt->paths.list.items[i];
		PM_AUTO(pm_elf_file) file = NULL;
		PM_AUTO(pm_error) error = pm_search_open(hunt->search, path, &file);
		if (file)
			consider(hunt, &file, lead);
		else if (pm_error_code(error) == PM_ENOMEM)
			pm_search_pass_over(hunt->search, PM_MOVE(error));
		else if (lead != LEAD_GUESS && !hunt->open_error && access(path, F_OK) == 0)
			hunt->open_error = PM_MOVE(error);
	}
	hunt->paths.list.count = 0;
}

static bool has_base_name(const char *path, const char *base_name)
{
	PM_AUTO_FREE char *target = realpath(path, NULL);
	return pm_text_equal(pm_text_base_name(path), base_name) ||
	       (target && pm_text_equal(pm_text_base_name(target), base_name));
}

static void try_named_files(struct hunt *hunt)
{
	const struct pm_build_id *id = &hunt->module->build_id;
	PM_VECTOR_EACH(named, &hunt->search->named_files) {
		if (pm_build_id_matches(id, &named->build_id) ||
		    has_base_name(named->path, pm_text_base_name(hunt->path)))
			pm_paths_add(&hunt->paths, "%s", named->path);
	}
	try_paths(hunt, LEAD_NAMED);
}

/** Such a path could lead out of a folder that it is put under; the kernel never writes one. */
static bool is_plain_path(const char *path)
{
	return path[0] == '/' && !strstr(path, "/../");
}

/** A process that still runs shows its own root, and its files even after they are deleted. */
static void try_live_process(struct hunt *hunt)
{
	const struct pm_module *module = hunt->module;
	if (is_over(hunt) || module->pid <= 0 || module->kind != PM_MODULE_FILE ||
	    !pm_host_is_origin(module->origin))
		return;
	PM_SCOPED(pm_paths) views = { 0 };
	pm_paths_add(&views, "/proc/%" PRId32 "/root%s", module->pid, hunt->path);
	pm_paths_add(&views, "/proc/%" PRId32 "/exe", module->pid);
	struct pm_live_mapping mapping;
	if (pm_live_mapping_find(module->pid, module->path, &mapping))
		pm_paths_add(&views, "%s", mapping.link);
	hunt->paths.failed |= views.failed;
	PM_VECTOR_EACH(view, &views.list) {
		if (module->build_id.size || (pm_host_file_is_mapped_one(*view, module) &&
					      !pm_host_file_objection(*view, module)))
			pm_paths_add(&hunt->paths, "%s", *view);
	}
	try_paths(hunt, LEAD_GUESS);
}

/** What came with the recording goes before what this machine has, which may be stripped. */
static void try_archives(struct hunt *hunt)
{
	if (!is_over(hunt))
		pm_search_add_archive_paths(hunt->search, &hunt->module->build_id, "/elf",
					    &hunt->paths);
	try_paths(hunt, LEAD_GUESS);
}

static void try_recorded_path(struct hunt *hunt)
{
	const struct pm_module *module = hunt->module;
	const struct pm_search_options *options = &hunt->search->options;
	if (!is_plain_path(hunt->path))
		return;
	bool is_stale = module->is_path_stale && !options->symfs;
	bool is_usable = module->build_id.size || (!hunt->is_deleted && !is_stale);
	if (module->is_guest) {
		if (is_usable && options->guest_mount) {
			pm_paths_add(&hunt->paths, "%s/%" PRIu32 "%s", options->guest_mount,
				     module->machine_pid, hunt->path);
			pm_paths_add(&hunt->paths, "%s%s", options->guest_mount, hunt->path);
		}
		try_paths(hunt, LEAD_FOLDER);
		return;
	}
	/* In a container the same path is another file, which only its inode gives away. */
	if (!options->symfs && !module->build_id.size &&
	    !pm_host_file_is_mapped_one(hunt->path, module))
		try_live_process(hunt);
	if (is_usable)
		pm_paths_add(&hunt->paths, "%s%s", hunt->search->root, hunt->path);
	try_paths(hunt, options->symfs ? LEAD_FOLDER : LEAD_RECORDED);
	if (!options->symfs && module->build_id.size)
		try_live_process(hunt);
	if (!is_usable && !hunt->refusal.size)
		pm_buffer_printf(&hunt->refusal, "%s (%s)", hunt->path,
				 hunt->is_deleted ? "deleted while it ran" :
						    "another file has that path now");
}

static void try_folders(struct hunt *hunt)
{
	const struct pm_module *module = hunt->module;
	if (!is_plain_path(hunt->path) || (module->is_guest && !module->build_id.size))
		return;
	pm_search_add_folder_paths(hunt->search, hunt->path, "", &hunt->paths);
	try_paths(hunt, LEAD_FOLDER);
	if (hunt->search->options.symfs && module->build_id.size)
		pm_paths_add(&hunt->paths, "%s/%s", hunt->search->root,
			     pm_text_base_name(hunt->path));
	try_paths(hunt, LEAD_GUESS);
}

static void try_by_id(struct hunt *hunt)
{
	static const char *const suffixes[] = { "/elf", "/vdso", "", ".debug", "/debug" };
	const struct pm_build_id *id = &hunt->module->build_id;
	for (size_t i = 0; i < PM_COUNTOF(suffixes) && !is_over(hunt); i++) {
		pm_search_add_id_paths(hunt->search, id, suffixes[i], &hunt->paths);
		try_paths(hunt, LEAD_GUESS);
	}
	if (!is_over(hunt))
		pm_search_add_scanned_paths(hunt->search, id, &hunt->paths);
	try_paths(hunt, LEAD_GUESS);
	/* A kernel's debug file is hundreds of megabytes, and kallsyms names it as well. */
	if (pm_module_is_kernel(hunt->module) || hunt->search->options.is_offline)
		return;
	for (int artifact = PM_DEBUGINFOD_EXECUTABLE; artifact <= PM_DEBUGINFOD_DEBUG_FILE;
	     artifact++) {
		bool is_wanted =
			artifact == PM_DEBUGINFOD_EXECUTABLE ? !is_over(hunt) : !hunt->found;
		PM_AUTO_FREE char *fetched =
			is_wanted ? pm_debuginfod_fetch(artifact, id, hunt->notes) : NULL;
		if (fetched)
			pm_paths_add(&hunt->paths, "%s", fetched);
		try_paths(hunt, LEAD_GUESS);
	}
}

static void try_own_vdso(struct hunt *hunt)
{
	const struct pm_module *module = hunt->module;
	/* A 32-bit process has another vDSO, and maps it below 4 GiB. */
	bool is_64_bit = module->base_vaddr > UINT32_MAX;
	if (!module->build_id.size &&
	    (module->is_guest || !pm_host_runs_kernel_of(module->origin) ||
	     !pm_text_equal(module->path, "[vdso]") || is_64_bit != (sizeof(void *) == 8)))
		return;
	PM_SCOPED(pm_buffer) image = { 0 };
	pm_host_copy_vdso(&image);
	PM_AUTO(pm_elf_file) file = NULL;
	pm_search_pass_over(hunt->search, pm_buffer_check(&image));
	pm_search_pass_over(hunt->search, pm_elf_file_adopt(&image, "[vdso]", &file));
	if (file)
		consider(hunt, &file, LEAD_GUESS);
}

static void try_vmlinux(struct hunt *hunt)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	const struct pm_module *module = hunt->module;
	const struct pm_search *search = hunt->search;
	const char *given =
		module->is_guest ? search->options.guest_vmlinux : search->options.vmlinux;
	if (given)
		pm_paths_add(&hunt->paths, "%s", given);
	PM_VECTOR_EACH(named, &search->named_files) {
		if (pm_build_id_matches(&module->build_id, &named->build_id) ||
		    (!module->is_guest && pm_text_equal(pm_text_base_name(named->path), "vmlinux")))
			pm_paths_add(&hunt->paths, "%s", named->path);
	}
	try_paths(hunt, LEAD_NAMED);
	if (!module->build_id.size || !module->origin || strchr(module->origin->os_release, '/'))
		return;
	for (size_t i = 0; i < PM_COUNTOF(places); i++)
		pm_paths_add(&hunt->paths, "%s%s%s%s", search->root, places[i][0],
			     module->origin->os_release, places[i][1]);
	try_paths(hunt, LEAD_GUESS);
}

static void note_found_without_id(struct hunt *hunt)
{
	const struct pm_origin *origin = hunt->module->origin;
	struct pm_notes *notes = hunt->notes;
	const char *path = hunt->found->facts.path;
	/* perf lists only the files in which a sample fell, and not those of its callers. */
	if (origin && origin->lists_build_ids && hunt->found->facts.build_id.size &&
	    pm_host_file_is_unchanged(path, hunt->module))
		pm_notes_item(notes, PM_NOTE_DETAIL, "matched by inode, for want of a build id",
			      "%s", path);
	else if (hunt->is_found_by_fit)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "named {count} file{s} of a container from this host's copy, whose "
			      "build id perf stored and whose code fits the samples (give the "
			      "container's files with --symfs to be sure)",
			      "%s", path);
	else if (hunt->lead == LEAD_NAMED)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"no build id was recorded, so {count} given file{s} had to be matched by "
			"name; another build would give wrong results",
			"%s", path);
	else if (hunt->lead == LEAD_RECORDED && origin && *origin->hostname &&
		 !pm_host_is_origin(origin))
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "the recording is from another host and has no build id for {count} "
			      "file{s}, matched by path on this one; names are wrong unless the "
			      "builds are the same (give that host's files with --symfs)",
			      "%s", path);
	else if (!hunt->found->facts.build_id.size)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"no build id was recorded, so {count} file{s} had to be matched by path "
			"(link with -Wl,--build-id to give them one)",
			"%s", path);
	else if (origin && origin->is_by_perfmill)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"no build id was recorded, so {count} file{s} had to be matched by path "
			"(`perfmill archive` keeps them, should they be rebuilt)",
			"%s", path);
	else
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"no build id was recorded, so {count} file{s} had to be matched by path "
			"(perf record --buildid-mmap records them)",
			"%s", path);
}

static void note_found(struct hunt *hunt)
{
	const struct pm_module *module = hunt->module;
	struct pm_notes *notes = hunt->notes;
	const char *path = hunt->found->facts.path;
	if (hunt->is_named_refused && hunt->lead != LEAD_NAMED)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "ignored {count} given file{s} of another build, and found the "
			      "recorded one",
			      "%s", pm_buffer_string(&hunt->refusal));
	if (hunt->found->is_debug_only && !pm_module_is_kernel(module))
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"found only the debug file of {count} program file{s}, which gives names "
			"but no code or unwind tables",
			"%s", hunt->path);
	if (!pm_text_equal(path, hunt->path))
		pm_notes_item(notes, PM_NOTE_DETAIL, "found elsewhere", "%s as %s", hunt->path,
			      path);
	if (!module->build_id.size && module->kind != PM_MODULE_VDSO)
		note_found_without_id(hunt);
}

static void note_not_found(struct hunt *hunt)
{
	const struct pm_module *module = hunt->module;
	struct pm_notes *notes = hunt->notes;
	/* Kernel code is named by kallsyms, and simpleperf's recordings bring their own names. */
	bool has_other_names = pm_module_is_kernel(module) || pm_simpleperf_has_symbols(module);
	if (hunt->refusal.size)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"ignored {count} file{s} that did not match the recording (give the build "
			"that ran with --binary or --symfs)",
			"%s", pm_buffer_string(&hunt->refusal));
	else if (hunt->open_error)
		pm_notes_item(notes, PM_NOTE_WARNING, "cannot read {count} recorded file{s}", "%s",
			      pm_error_message(hunt->open_error));
	else if (!has_other_names)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"cannot find {count} recorded file{s} (say where to look with --binary, "
			"--symfs or --debug-dir)",
			"%s", module->path);
}

/**
 * A given file is matched by name only as a last resort. Where the file that ran is still here, by
 * its inode and its time, that supplies the id.
 */
static struct pm_build_id id_of_file_that_ran(const struct hunt *outer)
{
	const struct pm_module *module = outer->module;
	const struct pm_search *search = outer->search;
	if (!search->named_files.count || search->options.symfs || module->is_guest ||
	    !pm_host_is_origin(module->origin) || !module->origin->written_at_ns)
		return (struct pm_build_id){ 0 };
	PM_SCOPED(hunt) hunt = *outer;
	try_recorded_path(&hunt);
	pm_search_pass_over(hunt.search, hunt.paths.failed ? pm_error_nomem() : NULL);
	return hunt.found && pm_host_file_is_mapped_one(hunt.found->facts.path, module) ?
		       hunt.found_id :
		       (struct pm_build_id){ 0 };
}

struct pm_error *pm_locate(struct pm_search *search, const struct pm_module *recorded,
			   struct pm_notes *notes, struct pm_located *out)
{
	struct pm_module module = *recorded;
	PM_SCOPED(hunt) hunt = { .search = search, .module = &module, .notes = notes };
	hunt.is_deleted = pm_text_ends_with(module.path, PM_DELETED_SUFFIX);
	PM_AUTO_FREE char *path = pm_path_before_deletion(module.path);
	PM_TRY_ALLOC(hunt.path = path);
	if (module.kind == PM_MODULE_FILE && !module.build_id.size)
		module.build_id = id_of_file_that_ran(&hunt);
	if (module.kind == PM_MODULE_KERNEL) {
		try_vmlinux(&hunt);
	} else if (module.kind == PM_MODULE_VDSO) {
		try_own_vdso(&hunt);
	} else {
		try_named_files(&hunt);
		try_archives(&hunt);
		try_recorded_path(&hunt);
		try_folders(&hunt);
	}
	try_by_id(&hunt);

	out->identity.is_path_stale = hunt.is_path_stale || module.is_path_stale;
	if (hunt.found) {
		note_found(&hunt);
		out->match = module.build_id.size ? PM_MATCH_BY_BUILD_ID : PM_MATCH_BY_NAME;
		out->identity.id = hunt.found_id;
		out->identity.is_guess =
			hunt.lead == LEAD_RECORDED && !may_be_from_this_host(&module);
		out->identity.is_by_name = hunt.lead == LEAD_NAMED && !module.build_id.size;
		out->file = PM_MOVE(hunt.found);
	} else {
		note_not_found(&hunt);
		out->identity.is_refused = hunt.is_named_refused || (out->identity.is_path_stale &&
								     !search->named_files.count);
		out->match = hunt.refusal.size ? PM_MATCH_WRONG_BUILD : PM_MATCH_MISSING;
	}
	return hunt.paths.failed || hunt.refusal.failed ? pm_error_nomem() : NULL;
}
