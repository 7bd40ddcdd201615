/* What a process's MMAP record means, text that was moved onto huge pages included. */
#include "base/text.h"
#include "machine/machine.h"
#include "object/jit/formats.h"

#define HUGE_PAGE_BYTES (2 * PM_MIB)
#define MAP_FLAG_HUGETLB 0x40000

/** Tools that move text onto huge pages back it with these. */
static bool is_huge_page_path(const char *path)
{
	return pm_text_starts_with(path, "/anon_hugepage") || strstr(path, ".buildid_");
}

enum pm_module_kind pm_machine_user_module_kind(const struct pm_mmap_record *mmap)
{
	const char *path = mmap->path;
	if (pm_text_starts_with(path, "[vdso"))
		return PM_MODULE_VDSO;
	bool has_no_file = !*path || path[0] == '[' || pm_text_equal(path, "//anon") ||
			   pm_text_equal(path, "//toolong") || pm_text_equal(path, "//enomem") ||
			   pm_text_starts_with(path, "/dev/zero") ||
			   pm_text_starts_with(path, "/SYSV") || is_huge_page_path(path) ||
			   (mmap->flags & MAP_FLAG_HUGETLB);
	return has_no_file ? PM_MODULE_ANONYMOUS : PM_MODULE_FILE;
}

static bool could_be_program(const struct pm_module *module)
{
	const char *name = pm_text_base_name(module->path);
	return module->kind == PM_MODULE_FILE && !pm_text_ends_with(name, ".so") &&
	       !strstr(name, ".so.") && !strstr(name, ".so (deleted)") &&
	       !pm_text_starts_with(module->path, "/memfd:") &&
	       !pm_jitdump_path_pid(module->path, NULL);
}

static bool is_code_of(const struct pm_mapping *mapping, enum pm_module_kind kind)
{
	return mapping && mapping->is_executable && mapping->module->kind == kind;
}

static bool is_whole_huge_pages(const struct pm_mapping *mapping)
{
	return (mapping->start_vaddr | mapping->end_vaddr) % HUGE_PAGE_BYTES == 0;
}

/**
 * Anonymous memory laid over text is a copy of that text, unless the file was unmapped first,
 * which leaves no record. A program cannot be unloaded, and a library is only believed to be
 * copied onto whole huge pages.
 */
static bool is_copy_over_text(const struct pm_process *process, const struct pm_mapping *added)
{
	const struct pm_mapping *text = pm_space_find(process->space, added->start_vaddr);
	return is_code_of(text, PM_MODULE_FILE) && added->end_vaddr <= text->end_vaddr &&
	       (text->module == process->program || is_whole_huge_pages(added) ||
		is_huge_page_path(added->module->path));
}

/** In the list of a running process, moved text shows as huge pages right after the file's. */
static void continue_preceding_text(const struct pm_process *process, struct pm_mapping *added)
{
	const struct pm_mapping *text = pm_space_find(process->space, added->start_vaddr - 1);
	if (is_code_of(text, PM_MODULE_FILE) && text->end_vaddr == added->start_vaddr &&
	    (is_whole_huge_pages(added) || is_huge_page_path(added->module->path))) {
		added->offset = pm_mapping_offset(text, added->start_vaddr);
		added->module = text->module;
	}
}

/** Moved text may also lie right before the file's mapping, if that has a large enough offset. */
static void claim_preceding_pages(const struct pm_process *process, struct pm_mapping *added)
{
	for (;;) {
		const struct pm_mapping *pages =
			pm_space_find(process->space, added->start_vaddr - 1);
		if (!is_code_of(pages, PM_MODULE_ANONYMOUS) ||
		    pages->end_vaddr != added->start_vaddr ||
		    pages->end_vaddr - pages->start_vaddr > added->offset)
			return;
		added->offset -= pages->end_vaddr - pages->start_vaddr;
		added->start_vaddr = pages->start_vaddr;
	}
}

/** simpleperf lists the methods in its copy of Android's JIT cache by run-time address. */
static bool counts_from_file_start(const struct pm_module *module)
{
	return module->kind == PM_MODULE_FILE && !strstr(module->path, "_jit_app_cache") &&
	       !strstr(module->path, "_jit_zygote_cache");
}

static struct pm_error *describe(struct pm_machine *machine, const struct pm_mmap_record *mmap,
				 struct pm_mapping *out)
{
	struct pm_module wanted = {
		.path = mmap->path,
		.build_id = mmap->build_id,
		.kind = pm_machine_user_module_kind(mmap),
		.is_guest = machine->is_guest,
		.start_offset = mmap->file_off, /* old simpleperf symbol tables count from it */
		.machine_pid = machine->machine_pid,
		.pid = mmap->pid,
		.device_major = mmap->device_major,
		.device_minor = mmap->device_minor,
		.inode = mmap->inode,
		.inode_generation = mmap->inode_generation,
	};
	*out = (struct pm_mapping){
		.start_vaddr = mmap->start_vaddr,
		.end_vaddr = pm_saturating_add(mmap->start_vaddr, mmap->length),
		.is_executable = mmap->is_executable,
	};
	if (wanted.kind == PM_MODULE_VDSO)
		wanted.base_vaddr = mmap->start_vaddr; /* which tells its word size */
	else
		out->offset = counts_from_file_start(&wanted) ? mmap->file_off : mmap->start_vaddr;
	return pm_catalog_module(&machine->context->catalog, &wanted,
				 mmap->start_vaddr <= UINT32_MAX, &out->module);
}

struct pm_error *pm_machine_map_user(struct pm_machine *machine, const struct pm_record *record,
				     const struct pm_mmap_record *mmap)
{
	struct pm_thread *thread;
	PM_TRY(pm_machine_thread(machine, mmap->pid, mmap->tid == -1 ? mmap->pid : mmap->tid,
				 &thread));
	struct pm_process *process = thread->process;
	struct pm_mapping added;
	PM_TRY(describe(machine, mmap, &added));
	if (added.module->kind == PM_MODULE_ANONYMOUS && is_copy_over_text(process, &added))
		return NULL;
	if (is_code_of(&added, PM_MODULE_FILE))
		claim_preceding_pages(process, &added);
	else if (is_code_of(&added, PM_MODULE_ANONYMOUS) && !record->time_ns)
		continue_preceding_text(process, &added);

	if (added.is_executable && (!process->program || process->may_have_execed) &&
	    could_be_program(added.module)) {
		process->program = added.module;
		process->may_have_execed = false;
	}
	if (pm_jitdump_path_pid(mmap->path, NULL))
		process->jit_dump = added.module;
	if (added.is_executable)
		pm_catalog_cover(&machine->context->catalog, &added);
	return pm_space_map(&process->space, &added);
}
