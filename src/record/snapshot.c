#include "record/snapshot.h"

#include "base/text.h"
#include "os/process.h"
#include "record/build_ids.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

/* Both symbols come within the first lines; reading on to _etext would take a tenth of a second. */
#define KALLSYMS_LINES_SEARCHED 4096

struct mapping {
	pid_t pid;
	enum pm_cpu_mode mode;
	uint64_t start_vaddr;
	uint64_t end_vaddr;
	uint64_t file_off;
	uint64_t device_major;
	uint64_t device_minor;
	uint64_t inode;
	uint32_t protection;
	uint32_t flags;
	const char *path;
	struct pm_build_id id;
};

/** A trailer of zeros puts a record before all that have a time. */
static void end_record(struct pm_packer *out, const struct perf_event_attr *attr, size_t start)
{
	uint64_t fields = attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	pm_buffer_fill(&out->bytes, 0, sizeof(uint64_t) * (size_t)__builtin_popcountll(fields));
	pm_pack_record_end(out, start);
}

static void pack_mapping(const struct mapping *mapping, const struct perf_event_attr *attr,
			 struct pm_packer *out)
{
	uint16_t misc = mapping->mode | (mapping->id.size ? PM_MISC_MMAP_BUILD_ID : 0) |
			(mapping->protection & PROT_EXEC ? 0 : PM_MISC_MMAP_DATA);
	size_t start = pm_pack_record_begin(out, PM_RECORD_MMAP2, misc);
	pm_pack_u32(out, (uint32_t)mapping->pid);
	pm_pack_u32(out, (uint32_t)PM_MAX(mapping->pid, 0));
	pm_pack_u64(out, mapping->start_vaddr);
	pm_pack_u64(out, mapping->end_vaddr - mapping->start_vaddr);
	pm_pack_u64(out, mapping->file_off);
	if (mapping->id.size) {
		pm_buffer_u8(&out->bytes, mapping->id.size);
		pm_buffer_fill(&out->bytes, 0, 3);
		pm_buffer_bytes(&out->bytes, mapping->id.bytes, PM_BUILD_ID_MAX);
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

/** Scans a number and steps over the one character after it. */
static bool scan(const char **text, unsigned base, uint64_t *out)
{
	return pm_text_scan_u64(text, base, out) && *(*text)++;
}

/** @line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(const char *line, struct mapping *out)
{
	if (!scan(&line, 16, &out->start_vaddr) || !scan(&line, 16, &out->end_vaddr) ||
	    strnlen(line, 5) < 5)
		return false;
	out->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
			  (line[2] == 'x' ? PROT_EXEC : 0);
	out->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 5;
	if (!scan(&line, 16, &out->file_off) || !scan(&line, 16, &out->device_major) ||
	    !scan(&line, 16, &out->device_minor) || !pm_text_scan_u64(&line, 10, &out->inode))
		return false;
	line += strspn(line, " ");
	out->path = *line && !pm_text_starts_with(line, "[anon:") ? line : "//anon";
	return true;
}

bool pm_snapshot_is_constant(const char *maps, uint64_t vaddr)
{
	struct mapping mapping;
	for (const char *line = maps; parse_mapping(line, &mapping); line += *line == '\n') {
		if (vaddr < mapping.end_vaddr)
			return vaddr >= mapping.start_vaddr && mapping.inode &&
			       mapping.flags == MAP_PRIVATE && !(mapping.protection & PROT_WRITE);
		line = strchrnul(line, '\n');
	}
	return false;
}

/** The next line of @text, which gets a NUL in place of each newline. NULL after the last. */
static char *next_line(struct pm_buffer *text, char **rest)
{
	if (!*rest)
		*rest = text->size && *pm_buffer_string(text) ? (char *)text->data : NULL;
	char *line = *rest;
	char *end = line ? strchr(line, '\n') : NULL;
	if (!end)
		return NULL;
	*end = '\0';
	*rest = end + 1;
	return line;
}

static void pack_mappings(pid_t pid, const struct pm_id_list *threads,
			  const struct perf_event_attr *attr, struct pm_packer *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	/* Once the main thread has ended, only the others still show the mappings. */
	pid_t tid = pid;
	for (size_t i = 0; i < threads->ids.count && !text.size; i++)
		pm_kernel_read(&text, "/proc/%d/maps", tid = threads->ids.items[i]);
	for (char *rest = NULL, *line; (line = next_line(&text, &rest));) {
		struct mapping mapping = { .pid = pid, .mode = PM_MODE_USER };
		if (!parse_mapping(line, &mapping))
			continue;
		if (mapping.protection & PROT_EXEC)
			mapping.id = pm_build_id_of_mapping(tid, mapping.path, mapping.inode);
		if ((mapping.protection & PROT_EXEC) || attr->mmap_data)
			pack_mapping(&mapping, attr, out);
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

struct pm_error *pm_snapshot_process(pid_t pid, const struct perf_event_attr *attr,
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
static bool parse_module(char *line, struct mapping *out)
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

bool pm_snapshot_kernel(const struct perf_event_attr *attr, struct pm_packer *out)
{
	const struct mapping blank = { .pid = -1,
				       .mode = PM_MODE_KERNEL,
				       .protection = PROT_READ | PROT_EXEC };
	struct mapping kernel = blank;
	kernel.start_vaddr = kernel.file_off = find_kernel_start(&kernel.path);
	if (!kernel.start_vaddr)
		return false;
	kernel.end_vaddr = UINTPTR_MAX;
	kernel.id = pm_build_id_of_notes("/sys/kernel/notes");

	PM_SCOPED(pm_packer) modules = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/modules");
	for (char *rest = NULL, *line; (line = next_line(&text, &rest));) {
		struct mapping module = blank;
		if (!parse_module(line, &module))
			continue;
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", line);
		module.id = pm_build_id_of_notes(path);
		snprintf(path, sizeof(path), "[%s]", line);
		module.path = path;
		pack_mapping(&module, attr, &modules);
		if (module.start_vaddr > kernel.start_vaddr)
			kernel.end_vaddr = PM_MIN(kernel.end_vaddr, module.start_vaddr);
	}
	pack_mapping(&kernel, attr, out);
	pm_buffer_bytes(&out->bytes, modules.bytes.data, modules.bytes.size);
	return true;
}

void pm_snapshot_losses(uint64_t event_id, uint64_t count, const struct perf_event_attr *attr,
			struct pm_packer *out)
{
	size_t start = pm_pack_record_begin(out, PM_RECORD_LOST, 0);
	pm_pack_u64(out, event_id);
	pm_pack_u64(out, count);
	end_record(out, attr, start);
}
