#include "job/archive_files.h"

#include "base/file.h"
#include "base/text.h"
#include "object/binary_parts.h"
#include "object/search/archive_members.h"
#include "object/source.h"
#include "resolve/jit.h"
#include "trace/source.h"

#include <stdio.h>

void pm_archive_files_fini(struct pm_archive_files *files)
{
	PM_VECTOR_FINI(&files->list);
	pm_used_modules_fini(&files->used);
	pm_file_close(&files->spool_fd);
	pm_interner_fini(&files->members);
	pm_arena_fini(&files->arena);
}

/** Copies the strings of @file, and does nothing if its member is there already. */
static struct pm_error *add(struct pm_archive_files *files, struct pm_archived_file file)
{
	uint32_t number;
	PM_TRY_ALLOC(file.member);
	PM_TRY(pm_interner_add_string(&files->members, file.member, &number));
	if (number < files->list.count)
		return NULL;
	file.member = pm_interner_string(&files->members, number);
	PM_TRY_ALLOC(file.origin = pm_arena_string(&files->arena, file.origin));
	if (file.path)
		PM_TRY_ALLOC(file.path = pm_arena_string(&files->arena, file.path));
	return PM_VECTOR_PUSH(&files->list, file);
}

static const char *member_by_id(struct pm_archive_files *files, const struct pm_build_id *id,
				const char *name)
{
	const struct pm_build_id_text text = pm_build_id_text(id);
	return pm_arena_printf(&files->arena, PM_ARCHIVE_CACHE "/.build-id/%.2s/%s/%s", text.hex,
			       text.hex + 2, name);
}

struct parts_of_binary {
	struct pm_archive_files *files;
	struct pm_build_id id;
};

static struct pm_error *add_part(void *context, const struct pm_debug_part *part)
{
	const struct parts_of_binary *binary = context;
	struct pm_archive_files *files = binary->files;
	struct pm_archived_file file = { PM_ARCHIVED_DEBUG_FILE, NULL, part->path, part->path };
	if (part->kind == PM_PART_SPLIT_UNIT)
		file.member = pm_arena_printf(&files->arena, PM_ARCHIVE_DWO_FORMAT, part->unit_id);
	else if (part->kind == PM_PART_SHARED_FILE)
		file.member = member_by_id(files, &part->build_id, "debug");
	else
		file.member = member_by_id(files, &binary->id,
					   part->kind == PM_PART_PACKAGE ? "elf.dwp" : "debug");
	return add(files, file);
}

static struct pm_error *add_binary(struct pm_archive_files *files,
				   const struct pm_recording *recording,
				   const struct pm_module *module)
{
	struct pm_found_binary found;
	PM_TRY(pm_binaries_find(recording->binaries, module, &found));
	files->lacks_ids |= !module->build_id.size && found.match != PM_MATCH_MISSING;
	if (!found.binary)
		return NULL;
	if (!found.id.size) {
		pm_notes_item(recording->notes, PM_NOTE_WARNING,
			      "left out {count} file{s} with neither a build id nor a fingerprint "
			      "(link with -Wl,--build-id)",
			      "%s", module->path);
		return NULL;
	}
	const struct pm_elf_file *elf = found.binary->file;
	bool is_vdso = module->kind == PM_MODULE_VDSO;
	struct pm_archived_file file = { PM_ARCHIVED_BINARY,
					 member_by_id(files, &found.id, is_vdso ? "vdso" : "elf"),
					 module->path };
	/* The very bytes that were checked, even if the path has another file by now. */
	file.bytes.size = elf->image_size;
	PM_TRY(pm_elf_file_bytes(elf, 0, elf->image_size, &file.bytes.bytes));
	size_t count = files->list.count;
	PM_TRY(add(files, file));
	struct parts_of_binary binary = { files, found.id };
	return count == files->list.count ? NULL :
					    pm_debug_parts_visit(found.binary, add_part, &binary);
}

/** A kernel and its modules may each have been named by another list. */
static struct pm_error *add_kernel_symbols(struct pm_archive_files *files,
					   const struct pm_recording *recording,
					   const struct pm_module *module)
{
	struct pm_kernel_names names;
	PM_TRY(pm_binaries_kernel_names(recording->binaries, module, &names));
	for (unsigned i = 0; names.list && i < PM_ARCHIVE_MAX_KALLSYMS; i++) {
		char member[64];
		snprintf(member, sizeof(member), PM_ARCHIVE_KALLSYMS_FORMAT,
			 module->is_guest ? (int64_t)module->machine_pid : -1, i);
		uint32_t number;
		if (!pm_interner_find(&files->members, member, strlen(member), &number))
			return add(files,
				   (struct pm_archived_file){ PM_ARCHIVED_KERNEL_SYMBOLS, member,
							      names.path, names.path });
		if (pm_text_equal(files->list.items[number].path, names.path))
			break;
	}
	return NULL;
}

static struct pm_error *add_copy(struct pm_archive_files *files, enum pm_archived_kind kind,
				 const char *name, int fd)
{
	if (files->spool_fd < 0)
		PM_TRY(pm_file_open_temporary(&files->spool_fd));
	uint64_t done;
	PM_TRY(pm_file_append(files->spool_fd, fd, name, &done));
	const struct pm_archived_file file = { kind, name, name, .bytes.size = (size_t)done,
					       .spool_offset = files->spool_size };
	files->spool_size += done;
	return add(files, file);
}

static struct pm_error *add_jit_file(void *files, const char *name, int fd)
{
	return add_copy(files, PM_ARCHIVED_JIT_FILE, name, fd);
}

/** Each keeps its place beside the recording, where a trace looks for it. */
static struct pm_error *add_kernel_code(struct pm_archive_files *files,
					const struct pm_trace_source *trace)
{
	PM_AUTO_FREE PM_VECTOR(uint32_t) machines = { 0 };
	PM_TRY(PM_VECTOR_PUSH(&machines, 0));
	PM_VECTOR_EACH(cpu, &trace->history.virtual_cpus) {
		if (cpu->machine_pid != machines.items[machines.count - 1])
			PM_TRY(PM_VECTOR_PUSH(&machines, cpu->machine_pid));
	}
	PM_VECTOR_EACH(machine, &machines) {
		const struct pm_kcore_path path = pm_kcore_path(*machine, "kcore");
		PM_AUTO_CLOSE int fd = -1;
		PM_TRY(pm_input_open_beside(trace->request.input, path.text, &fd));
		if (fd >= 0)
			PM_TRY(add_copy(files, PM_ARCHIVED_KERNEL_CODE, path.text, fd));
	}
	return NULL;
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct pm_archive_files *files = context;
	PM_VECTOR_EACH(event, &recording->header->events)
		files->has_stack_dumps |= pm_event_samples(*event, PM_SAMPLE_STACK_USER);
	PM_VECTOR_EACH(entry, &files->used.by_index) {
		const struct pm_module *module = *entry;
		if (!module)
			continue;
		PM_TRY(add_binary(files, recording, module));
		if (module->kind == PM_MODULE_KERNEL || module->kind == PM_MODULE_KERNEL_MODULE)
			PM_TRY(add_kernel_symbols(files, recording, module));
	}
	if (recording->trace)
		PM_TRY(add_kernel_code(files, recording->trace));
	return pm_jit_visit_files(recording->jit, add_jit_file, files);
}

struct pm_error *pm_archive_files_find(struct pm_archive_files *files, struct pm_input *recording,
				       const struct pm_pipeline_options *options)
{
	const struct pm_consumer consumers[] = { pm_find_used_modules(&files->used),
						 { .context = files, .finish = finish } };
	return pm_pipeline_run(recording, options, consumers, PM_COUNTOF(consumers));
}
