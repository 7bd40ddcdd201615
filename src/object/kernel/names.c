#include "object/kernel/names.h"

#include "base/file.h"
#include "base/input.h"
#include "base/text.h"
#include "object/kernel/addresses.h"
#include "object/module/host.h"
#include "object/module/simpleperf_symbols.h"
#include "object/search/archive_members.h"
#include "object/search/search.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define RUNNING_KALLSYMS "/proc/kallsyms"
#define MODULE_NAME_BYTES 64
#define SMALLEST_PAGE_BYTES 4096

/** Where a list comes from, which decides how closely it must agree with the recording. */
enum provenance {
	SAME_BUILD, /* the kernel may have been moved since */
	SAME_BOOT,  /* or the user vouches for it */
	SAME_HOST,  /* good only if its addresses agree with the recording */
	ANY_HOST,   /* and only if the kernel also ends where the recorded one does */
};

struct choice {
	struct pm_search *search;
	struct pm_kallsyms_cache *cache;
	const struct pm_module *module;
	const char *archive; /* the prefix of the members that came with its recording, or NULL */
	struct pm_kernel_names names;
	/* The recording had no list for this module either, and the user has been told. */
	bool is_repeat;
	const char *problem; /* with the first list that could not be used */
};

struct pm_kcore_path pm_kcore_path(uint32_t machine_pid, const char *name)
{
	struct pm_kcore_path path;
	if (machine_pid)
		snprintf(path.text, sizeof(path.text), "kcore_dir__%" PRIu32 "/%s", machine_pid,
			 name);
	else
		snprintf(path.text, sizeof(path.text), "kcore_dir/%s", name);
	return path;
}

static struct pm_error *open_archived_list(const struct pm_search *search, const char *member,
					   struct pm_kallsyms **out)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size;
	PM_TRY(pm_search_open_file(search, member, &fd, &size));
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return pm_kallsyms_open(path, out);
}

/** @archives is NULL unless @path names a member of one. Sets the list and its path. */
static struct pm_error *cached_list(struct pm_kallsyms_cache *cache,
				    const struct pm_search *archives, const char *path,
				    struct pm_kernel_names *out)
{
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&cache->lists, cache->lists.count + 1));
	PM_TRY(pm_interner_add_string(&cache->paths, path, &id));
	if (id == cache->lists.count) {
		cache->lists.items[cache->lists.count++] = NULL;
		struct pm_kallsyms **list = &cache->lists.items[id];
		PM_TRY(archives ? open_archived_list(archives, path, list) :
				  pm_kallsyms_open(path, list));
	}
	out->list = cache->lists.items[id];
	out->path = pm_interner_string(&cache->paths, id);
	return NULL;
}

struct pm_error *pm_kallsyms_cache_preload(struct pm_kallsyms_cache *cache, const char *path)
{
	struct pm_kernel_names names;
	return path ? pm_error_wrap(cached_list(cache, NULL, path, &names), "kallsyms") : NULL;
}

static void close_lists(struct pm_kallsyms_cache *cache)
{
	PM_VECTOR_EACH(list, &cache->lists)
		pm_kallsyms_close(*list);
	PM_VECTOR_FINI(&cache->lists);
	pm_interner_fini(&cache->paths);
}

void pm_kallsyms_cache_limit(struct pm_kallsyms_cache *cache, size_t most)
{
	size_t count = 0;
	PM_VECTOR_EACH(list, &cache->lists)
		count += *list != NULL;
	if (count > most)
		close_lists(cache);
}

void pm_kallsyms_cache_fini(struct pm_kallsyms_cache *cache)
{
	close_lists(cache);
	pm_interner_fini(&cache->recorded);
}

/** perf maps the kernel up to one of these symbols. */
static bool ends_alike(const struct pm_kallsyms *list, const struct pm_module *module)
{
	uint64_t end = module->base_vaddr + module->end_offset;
	uint64_t listed;
	return (pm_kallsyms_value(list, "_etext", &listed) && listed == end) ||
	       (pm_kallsyms_value(list, "_edata", &listed) && listed == end);
}

static void line_up_kernel(struct choice *choice, const struct pm_kallsyms *list,
			   enum provenance provenance)
{
	const struct pm_module *module = choice->module;
	uint64_t reference = module->base_vaddr;
	bool has_reference =
		!pm_kernel_is_hidden(module) &&
		pm_kallsyms_value(list, pm_kernel_reference_symbol(module), &reference);
	if ((provenance != SAME_BOOT && !has_reference) ||
	    (provenance >= SAME_HOST && reference != module->base_vaddr) ||
	    (provenance == ANY_HOST && !ends_alike(list, module)))
		return;
	choice->names = (struct pm_kernel_names){ .list = list, .base_vaddr = reference };
}

/** "[snd_hda]" and "/lib/modules/.../snd-hda.ko.xz" are both snd_hda to the kernel. */
static void module_name(const char *path, char name[static MODULE_NAME_BYTES])
{
	const char *base_name = pm_text_base_name(path);
	base_name += base_name[0] == '[';
	size_t length = PM_MIN(strcspn(base_name, ".]"), MODULE_NAME_BYTES - 1);
	for (size_t i = 0; i < length; i++)
		name[i] = (char)(base_name[i] == '-' ? '_' : base_name[i]);
	name[length] = '\0';
}

/** Returns what speaks against @list, if that is worth telling. */
static const char *line_up_module(struct choice *choice, const struct pm_kallsyms *list,
				  enum provenance provenance)
{
	const struct pm_module *module = choice->module;
	char name[MODULE_NAME_BYTES];
	module_name(module->path, name);
	const struct pm_kernel_symbol *first = pm_kallsyms_module(list, name);
	if (!first)
		return NULL;
	/* Modules move by whole pages from one load to the next. */
	uint64_t base_vaddr = module->base_vaddr;
	if (provenance == SAME_BOOT && pm_kernel_module_is_moved(module) && !choice->is_repeat)
		base_vaddr = first->vaddr - first->vaddr % SMALLEST_PAGE_BYTES;
	uint64_t reach = provenance == SAME_BOOT ? module->end_offset : SMALLEST_PAGE_BYTES;
	if (first->vaddr - base_vaddr >= reach)
		return "the symbol list is from another boot";
	choice->names = (struct pm_kernel_names){ list, base_vaddr, first->owner };
	return NULL;
}

static void try_list(struct choice *choice, const char *path, enum provenance provenance)
{
	struct pm_kernel_names read = { 0 };
	bool is_archived = choice->archive && pm_text_starts_with(path, choice->archive);
	if (!choice->names.list)
		pm_search_pass_over(choice->search,
				    cached_list(choice->cache, is_archived ? choice->search : NULL,
						path, &read));
	const struct pm_kallsyms *list = read.list;
	if (!list)
		return;
	const char *problem = NULL;
	if (pm_kallsyms_is_hidden(list))
		problem = "every address in kallsyms is zero, as kernel.kptr_restrict or "
			  "kernel.perf_event_paranoid hides them";
	else if (choice->module->kind == PM_MODULE_KERNEL)
		line_up_kernel(choice, list, provenance);
	else
		problem = line_up_module(choice, list, provenance);
	choice->names.path = read.path;
	choice->problem = choice->problem ? choice->problem : problem;
}

/** Tries, and uses up, @paths. The user did not name these, so none may be a FIFO or a device. */
static void try_files(struct choice *choice, struct pm_paths *paths, enum provenance provenance)
{
	PM_VECTOR_EACH(path, &paths->list) {
		struct stat status;
		if (stat(*path, &status) == 0 && S_ISREG(status.st_mode))
			try_list(choice, *path, provenance);
	}
	paths->list.count = 0;
}

/** An archive may hold several lists. Those whose addresses fit the recording are tried first. */
static struct pm_error *try_archive(struct choice *choice)
{
	const struct pm_module *module = choice->module;
	PM_SCOPED(pm_paths) paths = { 0 };
	for (unsigned i = 0; choice->archive && i < PM_ARCHIVE_MAX_KALLSYMS; i++)
		pm_paths_add(&paths, "%s" PM_ARCHIVE_KALLSYMS_FORMAT, choice->archive,
			     module->is_guest ? (int64_t)module->machine_pid : -1, i);
	PM_VECTOR_EACH(path, &paths.list)
		try_list(choice, *path, SAME_BUILD);
	PM_VECTOR_EACH(path, &paths.list)
		try_list(choice, *path, SAME_BOOT);
	return paths.failed ? pm_error_nomem() : NULL;
}

static void try_running_kernel(struct choice *choice)
{
	const struct pm_module *module = choice->module;
	bool is_same_host = pm_host_runs_kernel_of(module->origin);
	if (module->kind == PM_MODULE_KERNEL && module->build_id.size) {
		struct pm_build_id running = { 0 };
		pm_search_pass_over(choice->search, pm_host_kernel_build_id(&running));
		if (running.size && !pm_build_id_matches(&running, &module->build_id))
			return;
		if (running.size)
			try_list(choice, RUNNING_KALLSYMS, SAME_BUILD);
	}
	if (is_same_host)
		try_list(choice, RUNNING_KALLSYMS, SAME_HOST);
	else if (module->kind == PM_MODULE_KERNEL && pm_host_may_be_origin(module->origin))
		try_list(choice, RUNNING_KALLSYMS, ANY_HOST);
}

/** For a folder in a tar archive: reads the list into the cache, under the @path that it had. */
static struct pm_error *unpack_list(struct choice *choice, const char *path)
{
	const struct pm_origin *origin = choice->module->origin;
	struct pm_companions *files = (struct pm_companions *)origin->companions;
	struct pm_kallsyms_cache *cache = choice->cache;
	uint32_t id;
	if (pm_interner_find(&cache->paths, path, strlen(path), &id))
		return NULL;
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(files->open(files, path + strlen(origin->directory) + 1, &fd));
	if (fd < 0)
		return NULL;
	char place[32];
	snprintf(place, sizeof(place), "/proc/self/fd/%d", fd);
	PM_TRY(PM_VECTOR_RESERVE(&cache->lists, cache->lists.count + 1));
	PM_TRY(pm_interner_add_string(&cache->paths, path, &id));
	cache->lists.items[cache->lists.count++] = NULL;
	return pm_only_out_of_memory(pm_kallsyms_open(place, &cache->lists.items[id]));
}

static struct pm_error *try_usual_places(struct choice *choice, const struct pm_search *search)
{
	const struct pm_module *module = choice->module;
	const char *directory = module->origin ? module->origin->directory : NULL;
	const char *mount = search->options.guest_mount;
	PM_SCOPED(pm_paths) paths = { 0 };
	/* A guest that is known by no pid has no folder, and must not get the host's. */
	if (directory && *directory && (!module->is_guest || module->machine_pid))
		pm_paths_add(
			&paths, "%s/%s", directory,
			pm_kcore_path(module->is_guest ? module->machine_pid : 0, "kallsyms").text);
	if (paths.list.count && module->origin->companions) {
		PM_TRY(unpack_list(choice, paths.list.items[0]));
		try_list(choice, paths.list.items[0], SAME_BOOT);
	}
	if (module->is_guest && mount) {
		pm_paths_add(&paths, "%s/%" PRIu32 RUNNING_KALLSYMS, mount, module->machine_pid);
		pm_paths_add(&paths, "%s" RUNNING_KALLSYMS, mount);
	}
	try_files(choice, &paths, SAME_BOOT);
	if (module->kind == PM_MODULE_KERNEL)
		pm_search_add_id_paths(search, &module->build_id, "/kallsyms", &paths);
	try_files(choice, &paths, SAME_BUILD);
	if (!module->is_guest && search->options.symfs)
		pm_paths_add(&paths, "%s" RUNNING_KALLSYMS, search->root);
	try_files(choice, &paths, SAME_HOST);
	/* As in perf, --symfs stands for the whole machine, so names do not depend on this one. */
	if (!module->is_guest && !search->options.symfs && !choice->names.list) {
		try_running_kernel(choice);
		choice->names.is_running_kernel = choice->names.list != NULL;
	}
	return paths.failed ? pm_error_nomem() : NULL;
}

static void note_unnamed(const struct choice *choice, const struct pm_search *search)
{
	const struct pm_module *module = choice->module;
	const char *flag = module->is_guest ? "--guestkallsyms" : "--kallsyms";
	const char *whose = module->is_guest ? "guest kernel" : "kernel";
	if (pm_simpleperf_has_symbols(module))
		return;
	if (choice->problem)
		pm_notes_add(
			search->notes, PM_NOTE_WARNING,
			"%s frames are unnamed: %s; give %s a copy of /proc/kallsyms that root "
			"made while recording",
			whose, choice->problem, flag);
	else if (pm_kernel_is_hidden(module))
		pm_notes_add(
			search->notes, PM_NOTE_WARNING,
			"%s frames are unnamed: its address was hidden from the recorder "
			"(kernel.kptr_restrict); give %s a copy of /proc/kallsyms from that boot",
			whose, flag);
	else if (module->kind == PM_MODULE_KERNEL)
		pm_notes_add(search->notes, PM_NOTE_WARNING,
			     "%s frames are unnamed: no symbols of the recorded kernel were found; "
			     "give %s a copy of its /proc/kallsyms, or give its vmlinux",
			     whose, flag);
	else
		pm_notes_item(search->notes, PM_NOTE_WARNING,
			      "found no symbols for {count} kernel module{s}", "%s", module->path);
}

struct pm_error *pm_kernel_names_find(struct pm_kallsyms_cache *cache, struct pm_search *search,
				      const struct pm_module *module, bool has_other_names,
				      struct pm_kernel_names *out)
{
	struct choice choice = { .search = search, .cache = cache, .module = module };
	uint32_t id;
	choice.is_repeat = !module->origin && pm_interner_find(&cache->recorded, module->path,
							       strlen(module->path), &id);
	const char *given =
		module->is_guest ? search->options.guest_kallsyms : search->options.kallsyms;
	if (module->origin)
		choice.archive = pm_search_archive_prefix(search, module->origin->companions);
	if (given)
		try_list(&choice, given, SAME_BOOT);
	else
		PM_TRY(try_archive(&choice));
	if (!given && !has_other_names && !choice.names.list)
		PM_TRY(try_usual_places(&choice, search));
	if (module->origin)
		PM_TRY(pm_interner_add_string(&cache->recorded, module->path, &id));
	if (!choice.names.list && !has_other_names && !choice.is_repeat)
		note_unnamed(&choice, search);
	*out = choice.names;
	return NULL;
}

const struct pm_kernel_symbol *pm_kernel_names_at(const struct pm_kernel_names *names,
						  uint64_t offset)
{
	const struct pm_kernel_symbol *symbol =
		names->list ? pm_kallsyms_find(names->list, names->base_vaddr + offset) : NULL;
	/* A hidden kernel's one mapping spans its modules too, and its offsets are addresses. */
	return symbol && (symbol->owner == names->owner || !names->base_vaddr) ? symbol : NULL;
}
