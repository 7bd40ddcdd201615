#include "record/cache/fill.h"
#include "object/search/debug_file.h"
#include "resolve/jit.h"

#include "base/file.h"
#include "base/text.h"
#include "object/module/host.h"
#include "object/module/live_file.h"
#include "object/search/cache_folders.h"
#include "pipeline/used_modules.h"
#include "record/cache/cache.h"
#include "resolve/jit_search.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A distribution's debug file can be had again, so a large one is not worth the room. */
#define MAX_SYSTEM_DEBUG_FILE_BYTES (64 * PM_MIB)
#define MAX_KALLSYMS_BYTES (256 * PM_MIB)

struct filler {
	struct pm_held_files *files;
	struct pm_notes *notes;
	struct pm_cache *cache;
	struct pm_search_options search_options;
	struct pm_used_modules used;
	struct pm_map used_ids; /* by hash */
	bool uses_all;		/* there is no telling which files the stacks go through */
};

static void filler_fini(struct filler *filler)
{
	pm_cache_close(filler->cache);
	pm_used_modules_fini(&filler->used);
	pm_map_fini(&filler->used_ids);
}

static void keep(struct filler *filler, const struct pm_cache_file *file)
{
	PM_AUTO(pm_error) error = pm_cache_keep(filler->cache, file);
	if (error)
		pm_notes_item(filler->notes, PM_NOTE_WARNING,
			      "the build-id cache has no copy of {count} file{s}, so names are "
			      "lost if the original changes",
			      "%s (%s)", file->path[0] == '/' ? file->path : file->name,
			      pm_error_message(error));
}

static struct pm_error *keep_bytes(struct filler *filler, struct pm_cache_file *file,
				   const struct pm_buffer *bytes)
{
	PM_TRY(pm_buffer_check(bytes));
	PM_AUTO_CLOSE int fd = memfd_create(file->name, MFD_CLOEXEC);
	if (fd < 0)
		return pm_error_system(errno, "cannot hold %s", file->name);
	PM_TRY(pm_file_write(fd, bytes->data, bytes->size));
	file->fd = fd;
	keep(filler, file);
	return NULL;
}

/** Keeps the vDSO or kallsyms. They come from the running kernel, so an upgrade loses them. */
static struct pm_error *keep_kernel_file(struct filler *filler, const struct pm_module *module)
{
	bool is_vdso = module->kind == PM_MODULE_VDSO;
	struct pm_cache_file file = { .path = is_vdso ? "[vdso]" : "[kernel.kallsyms]",
				      .id = module->build_id,
				      .name = is_vdso ? "vdso" : "kallsyms",
				      .is_for_perf = true };
	if (!file.id.size || pm_cache_has(filler->cache, &file))
		return NULL;
	PM_SCOPED(pm_buffer) bytes = { 0 };
	if (is_vdso)
		pm_host_copy_vdso(&bytes);
	else
		PM_TRY(pm_file_read_whole("/proc/kallsyms", MAX_KALLSYMS_BYTES, &bytes));
	return keep_bytes(filler, &file, &bytes);
}

static struct pm_error *keep_jit_file(void *context, const char *name, int fd)
{
	struct filler *filler = context;
	const struct pm_cache_file file = { PM_JIT_FILES_NAME, filler->files->jit_files_id, name,
					    .fd = fd };
	if (file.id.size && !pm_cache_has(filler->cache, &file))
		keep(filler, &file);
	return NULL;
}

/** A container that has ended can no longer be reached through its process. */
static struct pm_error *keep_contained_jit_files(struct filler *filler)
{
	PM_VECTOR_EACH(jit, &filler->files->contained_jits) {
		const struct pm_live_process *process = &jit->process;
		PM_AUTO_CLOSE int fd = pm_open_plain_file(
			jit->folder_fd, pm_jit_file_name(PM_JIT_MAP, process->inner_pid).text);
		struct stat status;
		if (fd >= 0 && fstat(fd, &status) == 0 &&
		    !pm_live_process_disowns(process, status.st_mtime, status.st_uid))
			PM_TRY(keep_jit_file(filler,
					     pm_jit_file_name(PM_JIT_MAP, process->pid).text, fd));
		PM_VECTOR_EACH(file, &filler->files->files) {
			if (file->fd >= 0 && file->module.pid == process->pid &&
			    pm_jit_is_dump_path(file->module.path))
				PM_TRY(keep_jit_file(
					filler, pm_jit_file_name(PM_JIT_DUMP, process->pid).text,
					file->fd));
		}
	}
	return NULL;
}

static uint64_t hash_of(const struct pm_build_id *id)
{
	return pm_hash_bytes(id->bytes, sizeof(id->bytes));
}

static struct pm_error *finish_reading(void *context, const struct pm_recording *recording)
{
	struct filler *filler = context;
	PM_VECTOR_EACH(event, &recording->header->events)
		filler->uses_all |= pm_event_samples(*event, PM_SAMPLE_STACK_USER);
	if (!filler->used.samples)
		return NULL;
	PM_TRY(pm_cache_open(filler->search_options.cache, &filler->cache));
	if (!filler->cache)
		return NULL;
	PM_VECTOR_EACH(entry, &filler->used.by_index) {
		const struct pm_module *module = *entry;
		if (module && (module->kind == PM_MODULE_VDSO || module->kind == PM_MODULE_KERNEL))
			PM_TRY(keep_kernel_file(filler, module));
		else if (module)
			PM_TRY_ALLOC(pm_map_entry(&filler->used_ids, hash_of(&module->build_id)));
	}
	return pm_jit_visit_files(recording->jit, keep_jit_file, filler);
}

static struct pm_error *read_recording(struct filler *filler, int fd)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	PM_AUTO(pm_binaries) binaries = NULL;
	PM_TRY(pm_binaries_new(&filler->search_options, NULL, &binaries));
	const struct pm_pipeline_options options = { .jobs = 1,
						     .stack_data = PM_STACK_DATA_IGNORE,
						     .has_raw_chains = true,
						     .binaries = binaries };
	const struct pm_consumer consumers[] = { pm_find_used_modules(&filler->used),
						 { .context = filler, .finish = finish_reading } };
	return pm_pipeline_run(input, &options, consumers, PM_COUNTOF(consumers));
}

static void keep_debug_file(struct filler *filler, const struct pm_search *search,
			    struct pm_cache_file file, const char *path)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size;
	PM_AUTO(pm_error) error = pm_search_open_file(search, path, &fd, &size);
	file.fd = fd;
	file.modified = NULL;
	if (!error && (size <= MAX_SYSTEM_DEBUG_FILE_BYTES || !pm_text_starts_with(path, "/usr/")))
		keep(filler, &file);
}

/** A rebuild writes over the debug file and the .dwp beside a binary too. */
static struct pm_error *keep_debug_files(struct filler *filler, struct pm_search *search,
					 const struct pm_module *module, struct pm_cache_file file)
{
	struct stat status;
	PM_SCOPED(pm_buffer) path = { 0 };
	if (!pm_host_sees_root_of(module->pid))
		pm_buffer_printf(&path, "/proc/%d/root", module->pid);
	pm_buffer_text(&path, file.path);
	PM_AUTO(pm_elf_file) binary = NULL;
	if (fstat(file.fd, &status) == 0)
		PM_TRY(pm_only_out_of_memory(pm_elf_file_from_fd(file.fd, (uint64_t)status.st_size,
								 pm_buffer_string(&path),
								 PM_ELF_MAPPED, &binary)));
	PM_AUTO(pm_elf_file) debug_file = NULL;
	file.name = "debug";
	if (binary && !pm_elf_file_find(binary, ".debug_info") &&
	    !pm_cache_has(filler->cache, &file))
		PM_TRY(pm_only_out_of_memory(pm_search_debug_file(search, binary, &debug_file)));
	if (debug_file)
		keep_debug_file(filler, search, file, debug_file->facts.path);
	file.name = "elf.dwp";
	pm_buffer_text(&path, ".dwp");
	keep_debug_file(filler, search, file, pm_buffer_string(&path));
	return pm_buffer_check(&path);
}

/** The binaries come first and @search is NULL for them, in case the limit is reached. */
static struct pm_error *keep_held_files(struct filler *filler, struct pm_search *search)
{
	PM_VECTOR_EACH(mapped, &filler->files->files) {
		const struct pm_module *module = &mapped->module;
		if (!module->build_id.size ||
		    !(filler->uses_all ||
		      pm_map_find(&filler->used_ids, hash_of(&module->build_id))))
			continue;
		PM_AUTO_CLOSE int fd = pm_held_file_open(mapped);
		PM_AUTO_FREE char *path = pm_path_before_deletion(module->path);
		PM_TRY_ALLOC(path);
		const struct pm_cache_file file = {
			.path = path,
			.id = module->build_id,
			.name = "elf",
			.is_for_perf = !pm_build_id_is_fingerprint(&module->build_id),
			.fd = fd,
			.modified = &mapped->modified,
		};
		if (fd >= 0 && search)
			PM_TRY(keep_debug_files(filler, search, module, file));
		else if (fd >= 0)
			keep(filler, &file);
		else if (!search && !pm_cache_has(filler->cache, &file))
			pm_notes_item(filler->notes, PM_NOTE_WARNING,
				      "{count} sampled file{s} can no longer be opened (root can "
				      "open what a process has mapped; or give the build that ran "
				      "to --binary)",
				      "%s", module->path);
	}
	return NULL;
}

static struct pm_error *keep_all(struct filler *filler, int recording_fd)
{
	filler->uses_all = recording_fd < 0;
	PM_TRY(filler->uses_all ? pm_cache_open(filler->search_options.cache, &filler->cache) :
				  read_recording(filler, recording_fd));
	if (!filler->cache)
		return NULL;
	PM_TRY(keep_contained_jit_files(filler));
	PM_TRY(keep_held_files(filler, NULL));
	/* In the cache, the copy of a binary would pass for its debug file. */
	const struct pm_search_options without_cache = {
		.cache = PM_NO_CACHE,
		.is_offline = true,
		.copies_files = filler->search_options.copies_files
	};
	PM_SCOPED(pm_search) search;
	PM_TRY(pm_search_init(&search, &without_cache, NULL));
	PM_TRY(keep_held_files(filler, &search));
	return pm_cache_finish(filler->cache);
}

void pm_cache_fill(struct pm_held_files *files, int recording_fd,
		   const struct pm_recorder_options *options)
{
	PM_SCOPED(filler) filler = {
		.files = files,
		.notes = options->notes,
		.search_options = { .cache = options->build_id_cache,
				    .is_offline = true,
				    .copies_files = options->copies_files },
	};
	PM_AUTO(pm_error) error = keep_all(&filler, recording_fd);
	if (error)
		pm_notes_add(options->notes, PM_NOTE_WARNING,
			     "no copies of the binaries were kept, so a rebuild loses their names: "
			     "%s; name another cache with --buildid-dir, or none with -N",
			     pm_error_message(error));
}
