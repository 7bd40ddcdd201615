#include "inspect/record_text.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/mman.h>

#define BYTES_PER_LINE 16

/* Each of these returns false when the record is cut short. */
typedef bool detail_printer(const struct pm_record *record, struct pm_buffer *out);

static bool put_mmap(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_mmap_record map;
	if (!pm_record_mmap(record, &map))
		return false;
	pm_buffer_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, map.pid, map.tid,
			 map.start_vaddr, map.length, map.file_off);
	if (record->type == PM_RECORD_MMAP) {
		pm_buffer_text(out, record->misc & PM_MISC_MMAP_DATA ? "]: r " : "]: x ");
	} else {
		if (record->misc & PM_MISC_MMAP_BUILD_ID)
			pm_buffer_printf(out, " <%s>", pm_build_id_text(&map.build_id).hex);
		else
			pm_buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map.device_major,
					 map.device_minor, map.inode, map.inode_generation);
		pm_buffer_printf(out, "]: %c%c%c%c ", map.protection & PROT_READ ? 'r' : '-',
				 map.protection & PROT_WRITE ? 'w' : '-',
				 map.protection & PROT_EXEC ? 'x' : '-',
				 map.flags & MAP_SHARED ? 's' : 'p');
	}
	pm_text_put_printable(out, map.path);
	return true;
}

static bool put_comm(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_comm_record comm;
	if (!pm_record_comm(record, &comm))
		return false;
	pm_buffer_text(out, record->misc & PM_MISC_COMM_EXEC ? " exec: " : ": ");
	pm_text_put_printable(out, comm.name);
	pm_buffer_printf(out, ":%d/%d", comm.pid, comm.tid);
	return true;
}

static bool put_task(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_task_record task;
	if (!pm_record_task(record, &task))
		return false;
	pm_buffer_printf(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid,
			 task.parent_tid);
	return true;
}

static bool put_lost(const struct pm_record *record, struct pm_buffer *out)
{
	uint64_t count;
	if (!pm_record_lost(record, &count))
		return false;
	pm_buffer_printf(out, " lost %" PRIu64, count);
	return true;
}

static bool put_switch(const struct pm_record *record, struct pm_buffer *out)
{
	bool is_out = record->misc & PM_MISC_SWITCH_OUT;
	const char *leaving = record->misc & PM_MISC_SWITCH_PREEMPTED ? "OUT preempt" : "OUT";
	pm_buffer_printf(out, " %-11s", is_out ? leaving : "IN");
	if (record->type == PM_RECORD_SWITCH)
		return true;
	struct pm_cursor body = pm_record_body(record);
	int32_t pid = (int32_t)pm_cursor_u32(&body);
	int32_t tid = (int32_t)pm_cursor_u32(&body);
	pm_buffer_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev", pid, tid);
	return !body.overrun;
}

static bool put_namespaces(const struct pm_record *record, struct pm_buffer *out)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	struct pm_cursor body = pm_record_body(record);
	int32_t pid = (int32_t)pm_cursor_u32(&body);
	int32_t tid = (int32_t)pm_cursor_u32(&body);
	uint64_t count = pm_cursor_u64(&body);
	pm_buffer_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
	for (size_t i = 0; i < count && !body.overrun; i++) {
		uint64_t device = pm_cursor_u64(&body);
		uint64_t inode = pm_cursor_u64(&body);
		pm_buffer_printf(out, "%s%s%zu/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "",
				 i && i % 4 == 0 ? "\n\t\t " : "", i,
				 i < PM_COUNTOF(names) ? names[i] : "UNKNOWN", device, inode);
	}
	pm_buffer_char(out, ']');
	return !body.overrun;
}

static bool put_cgroup(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_cgroup_record cgroup;
	if (!pm_record_cgroup(record, &cgroup))
		return false;
	pm_buffer_printf(out, " cgroup: %" PRIu64 " ", cgroup.id);
	pm_text_put_printable(out, cgroup.path);
	return true;
}

static bool put_ksymbol(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_ksymbol_record symbol;
	if (!pm_record_ksymbol(record, &symbol))
		return false;
	pm_buffer_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol.vaddr,
			 symbol.length, symbol.kind, symbol.flags);
	pm_text_put_printable(out, symbol.name);
	return true;
}

static bool put_bpf_event(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_cursor body = pm_record_body(record);
	unsigned type = pm_cursor_u16(&body);
	unsigned flags = pm_cursor_u16(&body);
	pm_buffer_printf(out, " type %u, flags %u, id %u", type, flags, pm_cursor_u32(&body));
	return !body.overrun;
}

static void put_code(struct pm_cursor *body, size_t size, const char *age, struct pm_buffer *out)
{
	for (size_t i = 0; i < size && !body->overrun; i++) {
		if (i % BYTES_PER_LINE == 0)
			pm_buffer_printf(out, "\n            %s bytes:", age);
		pm_buffer_printf(out, " %02x", pm_cursor_u8(body));
	}
}

static bool put_text_poke(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_cursor body = pm_record_body(record);
	uint64_t vaddr = pm_cursor_u64(&body);
	unsigned old_size = pm_cursor_u16(&body);
	unsigned new_size = pm_cursor_u16(&body);
	pm_buffer_printf(out, " %" PRIx64 " old len %u new len %u", vaddr, old_size, new_size);
	put_code(&body, old_size, "Old", out);
	put_code(&body, new_size, "New", out);
	return !body.overrun;
}

static bool put_aux(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_cursor body = pm_record_body(record);
	uint64_t offset = pm_cursor_u64(&body);
	uint64_t size = pm_cursor_u64(&body);
	uint64_t flags = pm_cursor_u64(&body);
	/* Truncated, overwritten, partial. */
	pm_buffer_printf(out,
			 " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s]",
			 offset, size, flags, flags & 1 ? "T" : "", flags & 2 ? "O" : "",
			 flags & 4 ? "P" : "");
	return !body.overrun;
}

static bool put_trace_start(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_cursor body = pm_record_body(record);
	uint32_t pid = pm_cursor_u32(&body);
	pm_buffer_printf(out, " pid: %u tid: %u", pid, pm_cursor_u32(&body));
	return !body.overrun;
}

static bool put_hardware_id(const struct pm_record *record, struct pm_buffer *out)
{
	struct pm_cursor body = pm_record_body(record);
	pm_buffer_printf(out, " hw_id: %#" PRIx64, pm_cursor_u64(&body));
	return !body.overrun;
}

static detail_printer *const printers[] = {
	[PM_RECORD_MMAP] = put_mmap,
	[PM_RECORD_MMAP2] = put_mmap,
	[PM_RECORD_COMM] = put_comm,
	[PM_RECORD_FORK] = put_task,
	[PM_RECORD_EXIT] = put_task,
	[PM_RECORD_LOST] = put_lost,
	[PM_RECORD_SWITCH] = put_switch,
	[PM_RECORD_SWITCH_CPU_WIDE] = put_switch,
	[PM_RECORD_NAMESPACES] = put_namespaces,
	[PM_RECORD_CGROUP] = put_cgroup,
	[PM_RECORD_KSYMBOL] = put_ksymbol,
	[PM_RECORD_BPF_EVENT] = put_bpf_event,
	[PM_RECORD_TEXT_POKE] = put_text_poke,
	[PM_RECORD_AUX] = put_aux,
	[PM_RECORD_ITRACE_START] = put_trace_start,
	[PM_RECORD_AUX_OUTPUT_HW_ID] = put_hardware_id,
};

void pm_record_put_text(const struct pm_record *record, struct pm_buffer *out)
{
	const char *name = pm_record_type_name(record->type);
	pm_buffer_printf(out, "PERF_RECORD_%s", name ? name : "UNKNOWN");
	size_t details_start = out->size;
	if (record->type < PM_COUNTOF(printers) && printers[record->type] &&
	    !printers[record->type](record, out)) {
		out->size = details_start;
		pm_buffer_text(out, " (cut short)");
	}
	pm_buffer_char(out, '\n');
}
