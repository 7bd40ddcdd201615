/* Tells the user which file was used for a module, how sure that is, or why there is none. */
#include "object/search/locate.h"

#include "base/text.h"
#include "object/module/host.h"
#include "object/module/simpleperf_symbols.h"

#define BY_PATH "no build id was recorded, so {count} file{s} had to be matched by path "

static void note_found_without_id(struct pm_located *located, const struct pm_module *module,
				  struct pm_notes *notes)
{
	const struct pm_origin *origin = module->origin;
	const char *path = located->file->facts.path;
	/* perf lists only the files in which a sample fell, and not those of its callers. */
	if (origin && origin->lists_build_ids && located->file->facts.build_id.size &&
	    pm_host_file_is_unchanged(path, module))
		pm_notes_item(notes, PM_NOTE_DETAIL, "matched by inode, for want of a build id",
			      "%s", path);
	else if (located->is_found_by_fit)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "named {count} file{s} of a container from this host's copy, whose "
			      "build id perf stored and whose code fits the samples (give the "
			      "container's files with --symfs to be sure)",
			      "%s", path);
	else if (located->place == PM_PLACE_NAMED)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"no build id was recorded, so {count} given file{s} had to be matched by "
			"name; another build would give wrong results",
			"%s", path);
	else if (located->place == PM_PLACE_RECORDED && origin && *origin->hostname &&
		 !pm_host_is_origin(origin))
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "the recording is from another host and has no build id for {count} "
			      "file{s}, matched by path on this one; names are wrong unless the "
			      "builds are the same (give that host's files with --symfs)",
			      "%s", path);
	else if (!located->file->facts.build_id.size)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      BY_PATH "(link with -Wl,--build-id to give them one)", "%s", path);
	else if (origin && origin->is_by_perfmill)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      BY_PATH "(`perfmill archive` keeps them, should they be rebuilt)",
			      "%s", path);
	else
		pm_notes_item(notes, PM_NOTE_WARNING,
			      BY_PATH "(perf record --buildid-mmap records them)", "%s", path);
}

static void note_found(struct pm_located *located, const struct pm_module *module,
		       struct pm_notes *notes)
{
	const char *path = located->file->facts.path;
	if (located->is_named_refused && located->place != PM_PLACE_NAMED)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "ignored {count} given file{s} of another build, and found the "
			      "recorded one",
			      "%s", pm_buffer_string(&located->refusal));
	if (located->file->is_debug_only && !pm_module_is_kernel(module))
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"found only the debug file of {count} program file{s}, which gives names "
			"but no code or unwind tables",
			"%s", located->path);
	if (!pm_text_equal(path, located->path))
		pm_notes_item(notes, PM_NOTE_DETAIL, "found elsewhere", "%s as %s", located->path,
			      path);
	if (located->match == PM_MATCH_BY_NAME && module->kind != PM_MODULE_VDSO)
		note_found_without_id(located, module, notes);
}

static void note_not_found(struct pm_located *located, const struct pm_module *module,
			   struct pm_notes *notes)
{
	/* Kernel code is named by kallsyms, and simpleperf's recordings bring their own names. */
	bool has_other_names = pm_module_is_kernel(module) || pm_simpleperf_has_symbols(module);
	if (located->refusal.size)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"ignored {count} file{s} that did not match the recording (give the build "
			"that ran with --binary or --symfs)",
			"%s", pm_buffer_string(&located->refusal));
	else if (located->open_error)
		pm_notes_item(notes, PM_NOTE_WARNING, "cannot read {count} recorded file{s}", "%s",
			      pm_error_message(located->open_error));
	else if (!has_other_names)
		pm_notes_item(
			notes, PM_NOTE_WARNING,
			"cannot find {count} recorded file{s} (say where to look with --binary, "
			"--symfs or --debug-dir)",
			"%s", module->path);
}

void pm_located_report(struct pm_located *located, const struct pm_module *module,
		       struct pm_notes *notes)
{
	if (located->file)
		note_found(located, module, notes);
	else
		note_not_found(located, module, notes);
}
