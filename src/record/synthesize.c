#include "record/synthesize.h"

#include "base/text.h"
#include "os/maps.h"
#include "os/process.h"
#include "record/cache/build_ids.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

/* Both symbols come within the first lines; reading on to _etext would take a tenth of a second. */
#define KALLSYMS_LINES_SEARCHED 4096

/** A trailer of zeros puts a record before all that have a time. */
static void end_record(struct pm_packer *out, const struct perf_event_attr *attr, size_t start)
{
	uint64_t fields = attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	pm_buffer_fill(&out->bytes, 0, sizeof(uint64_t) * (size_t)__builtin_popcountll(fields));
	pm_pack_record_end(out, start);
}

/** A @pid of -1 stands for the kernel. */
static void pack_mapping(pid_t pid, const struct pm_maps_entry *mapping, struct pm_build_id id,
			 const struct perf_event_attr *attr, struct pm_packer *out)
{
	uint16_t misc = (pid < 0 ? PM_MODE_KERNEL : PM_MODE_USER) |
			(id.size ? PM_MISC_MMAP_BUILD_ID : 0) |
			(mapping->protection & PROT_EXEC ? 0 : PM_MISC_MMAP_DATA);
	size_t start = pm_pack_record_begin(out, PM_RECORD_MMAP2, misc);
	pm_pack_u32(out, (uint32_t)pid);
	pm_pack_u32(out, (uint32_t)PM_MAX(pid, 0));
	pm_pack_u64(out, mapping->start_vaddr);
	pm_pack_u64(out, mapping->end_vaddr - mapping->start_vaddr);
	pm_pack_u64(out, mapping->file_off);
	if (id.size) {
		pm_buffer_u8(&out->bytes, id.size);
		pm_buffer_fill(&out->bytes, 0, 3);
		pm_buffer_bytes(&out->bytes, id.bytes, PM_BUILD_ID_MAX);
	} else {
		pm_pack_u32(out, (uint32_t)mapping->device_major);
		pm_pack_u32(out, (uint32_t)mapping->device_minor);
		pm_pack_u64(out, mapping->inode);
		pm_pack_u64(out, 0);
	}
	pm_pack_u32(out, mapping->protection);
	pm_pack_u32(out, mapping->flags);
	pm_pack_padded(out, mapping->path, 8);
	end_record(out, attr, start);
}

static void pack_mappings(pid_t pid, const struct pm_id_list *threads,
			  const struct perf_event_attr *attr, struct pm_packer *out)
{
	/* Once the main thread has ended, only the others still show the mappings. */
	PM_VECTOR_EACH(tid, &threads->ids) {
		PM_SCOPED(pm_maps) maps = pm_maps_read(*tid);
		for (struct pm_maps_entry mapping; pm_maps_next(&maps, &mapping);) {
			if (!*mapping.path || pm_text_starts_with(mapping.path, "[anon:"))
				mapping.path = "//anon";
			struct pm_build_id id = { 0 };
			if (mapping.protection & PROT_EXEC)
				id = pm_build_id_of_mapping(*tid, mapping.path, mapping.inode);
			if ((mapping.protection & PROT_EXEC) || attr->mmap_data)
				pack_mapping(pid, &mapping, id, attr, out);
		}
		if (maps.lines.size)
			return;
	}
}

static void pack_thread(pid_t pid, pid_t tid, const struct perf_event_attr *attr,
			struct pm_packer *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	if (!pm_kernel_read(&name, "/proc/%d/task/%d/comm", pid, tid) || !name.size)
		return;
	name.size--; /* the newline */
	size_t start = pm_pack_record_begin(out, PM_RECORD_COMM, 0);
	pm_pack_u32(out, (uint32_t)pid);
	pm_pack_u32(out, (uint32_t)tid);
	pm_pack_padded(out, pm_buffer_string(&name), 8);
	end_record(out, attr, start);
}

/** A fork runs its parent's JIT code, which only the parent's files name. */
static void pack_parent(pid_t pid, const struct perf_event_attr *attr, struct pm_packer *out)
{
	struct pm_live_process process;
	if (!pm_live_process_read(pid, &process) || !process.has_not_execed || !process.stack_vaddr)
		return;
	size_t start = pm_pack_record_begin(out, PM_RECORD_FORK, PM_MISC_FORK_SYNTHESIZED);
	for (int as_thread = 0; as_thread < 2; as_thread++) {
		pm_pack_u32(out, (uint32_t)pid);
		pm_pack_u32(out, (uint32_t)process.parent_pid);
	}
	pm_pack_u64(out, 0);
	end_record(out, attr, start);
}

struct pm_error *pm_synthesize_process(pid_t pid, const struct perf_event_attr *attr,
				       struct pm_packer *out)
{
	PM_SCOPED(pm_id_list) threads = { 0 };
	PM_TRY(pm_kernel_threads(pid, &threads));
	pack_parent(pid, attr, out);
	PM_VECTOR_EACH(tid, &threads.ids)
		pack_thread(pid, *tid, attr, out);
	pack_mappings(pid, &threads, attr, out);
	return pm_buffer_check(&out->bytes);
}

/** The address of _text, or else of _stext, and the name of a mapping that starts there. */
static uint64_t find_kernel_start(const char **out_path)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	if (!symbols)
		return 0;
	uint64_t start_vaddr = 0;
	char line[1024];
	for (int i = 0; i < KALLSYMS_LINES_SEARCHED && fgets(line, sizeof(line), symbols); i++) {
		bool is_text = pm_text_ends_with(line, " _text\n");
		const char *digits = line;
		if ((is_text || pm_text_ends_with(line, " _stext\n")) &&
		    pm_text_scan_u64(&digits, 16, &start_vaddr))
			*out_path = is_text ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext";
		if (is_text)
			break;
	}
	fclose(symbols);
	return start_vaddr;
}

/** @line is "NAME SIZE USES USERS STATE 0xADDRESS", and loses all but the name. */
static bool parse_module(char *line, struct pm_maps_entry *out)
{
	const char *size_text = strchr(line, ' ');
	const char *address_text = strstr(line, " 0x");
	if (!size_text++ || !address_text)
		return false;
	address_text += strlen(" 0x");
	uint64_t size;
	if (!pm_text_scan_u64(&size_text, 10, &size) ||
	    !pm_text_scan_u64(&address_text, 16, &out->start_vaddr))
		return false;
	out->end_vaddr = out->start_vaddr + size;
	*strchr(line, ' ') = '\0';
	return out->start_vaddr != 0;
}

bool pm_synthesize_kernel(const struct perf_event_attr *attr, struct pm_packer *out)
{
	const struct pm_maps_entry blank = { .protection = PROT_READ | PROT_EXEC };
	struct pm_maps_entry kernel = blank;
	kernel.start_vaddr = kernel.file_off = find_kernel_start(&kernel.path);
	if (!kernel.start_vaddr)
		return false;
	kernel.end_vaddr = UINTPTR_MAX;

	PM_SCOPED(pm_packer) modules = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/modules");
	char *rest = *pm_buffer_string(&text) ? (char *)text.data : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct pm_maps_entry module = blank;
		if (!parse_module(line, &module))
			continue;
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", line);
		const struct pm_build_id id = pm_build_id_of_notes(path);
		snprintf(path, sizeof(path), "[%s]", line);
		module.path = path;
		pack_mapping(-1, &module, id, attr, &modules);
		if (module.start_vaddr > kernel.start_vaddr)
			kernel.end_vaddr = PM_MIN(kernel.end_vaddr, module.start_vaddr);
	}
	pack_mapping(-1, &kernel, pm_build_id_of_notes("/sys/kernel/notes"), attr, out);
	pm_buffer_bytes(&out->bytes, modules.bytes.data, modules.bytes.size);
	return true;
}

void pm_synthesize_losses(uint64_t event_id, uint64_t count, const struct perf_event_attr *attr,
			  struct pm_packer *out)
{
	size_t start = pm_pack_record_begin(out, PM_RECORD_LOST, 0);
	pm_pack_u64(out, event_id);
	pm_pack_u64(out, count);
	end_record(out, attr, start);
}
