#include "record/synthesize/synthesize.h"

#include "base/text.h"
#include "os/maps.h"
#include "os/process.h"
#include "record/cache/build_ids.h"
#include "record/synthesize/task_records.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

/* Both symbols come within the first lines; reading on to _etext would take a tenth of a second. */
#define KALLSYMS_LINES_SEARCHED 4096

static void pack_mappings(pid_t pid, const struct pm_id_list *threads,
			  const struct perf_event_attr *attr, struct pm_packer *out)
{
	/* Once the main thread has ended, only the others still show the mappings. */
	PM_VECTOR_EACH(tid, &threads->ids) {
		PM_SCOPED(pm_maps) maps = pm_maps_read(*tid);
		for (struct pm_maps_entry mapping; pm_maps_next(&maps, &mapping);)
			pm_pack_process_mapping((struct pm_record_stamp){ pid, pid }, *tid, mapping,
						attr, out);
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
	pm_pack_comm((struct pm_record_stamp){ pid, tid }, pm_buffer_string(&name), false, attr,
		     out);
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
	pm_pack_stamped_end((struct pm_record_stamp){ 0 }, start, attr, out);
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
	const struct pm_record_stamp of_kernel = { .pid = -1 };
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
		pm_pack_mapping(of_kernel, &module, id, attr, &modules);
		if (module.start_vaddr > kernel.start_vaddr)
			kernel.end_vaddr = PM_MIN(kernel.end_vaddr, module.start_vaddr);
	}
	pm_pack_mapping(of_kernel, &kernel, pm_build_id_of_notes("/sys/kernel/notes"), attr, out);
	pm_buffer_bytes(&out->bytes, modules.bytes.data, modules.bytes.size);
	return true;
}

void pm_synthesize_losses(uint64_t event_id, uint64_t count, const struct perf_event_attr *attr,
			  struct pm_packer *out)
{
	size_t start = pm_pack_record_begin(out, PM_RECORD_LOST, 0);
	pm_pack_u64(out, event_id);
	pm_pack_u64(out, count);
	pm_pack_stamped_end((struct pm_record_stamp){ 0 }, start, attr, out);
}
