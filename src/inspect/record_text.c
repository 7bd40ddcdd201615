#include "inspect/record_text.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/mman.h>

#define BYTES_PER_LINE 16

void pm_record_put_layout(const char *layout, struct pm_cursor *body, struct pm_buffer *out)
{
	for (; *layout; layout++) {
		if (*layout != '%')
			pm_buffer_char(out, *layout);
		else if (*++layout == 'U')
			pm_buffer_printf(out, "%" PRIu64, pm_cursor_u64(body));
		else if (*layout == 'D')
			pm_buffer_printf(out, "%" PRId64, (int64_t)pm_cursor_u64(body));
		else if (*layout == 'X')
			pm_buffer_printf(out, "%#" PRIx64, pm_cursor_u64(body));
		else if (*layout == 'h')
			pm_buffer_printf(out, "%u", pm_cursor_u16(body));
		else
			pm_buffer_printf(out, *layout == 'u' ? "%u" : "%d", pm_cursor_u32(body));
	}
}

static void put_mmap(const struct pm_record *record, struct pm_cursor *body, struct pm_buffer *out)
{
	struct pm_mmap_record map;
	body->overrun = !pm_record_mmap(record, &map);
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
}

static void put_comm(const struct pm_record *record, struct pm_cursor *body, struct pm_buffer *out)
{
	struct pm_comm_record comm;
	body->overrun = !pm_record_comm(record, &comm);
	pm_buffer_text(out, record->misc & PM_MISC_COMM_EXEC ? " exec: " : ": ");
	pm_text_put_printable(out, comm.name);
	pm_buffer_printf(out, ":%d/%d", comm.pid, comm.tid);
}

static void put_task(const struct pm_record *record, struct pm_cursor *body, struct pm_buffer *out)
{
	struct pm_task_record task;
	body->overrun = !pm_record_task(record, &task);
	pm_buffer_printf(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid,
			 task.parent_tid);
}

static void put_lost(const struct pm_record *record, struct pm_cursor *body, struct pm_buffer *out)
{
	uint64_t count;
	body->overrun = !pm_record_lost(record, &count);
	pm_buffer_printf(out, " lost %" PRIu64, count);
}

static void put_switch(const struct pm_record *record, struct pm_cursor *body,
		       struct pm_buffer *out)
{
	bool is_out = record->misc & PM_MISC_SWITCH_OUT;
	const char *leaving = record->misc & PM_MISC_SWITCH_PREEMPTED ? "OUT preempt" : "OUT";
	pm_buffer_printf(out, " %-11s", is_out ? leaving : "IN");
	if (record->type == PM_RECORD_SWITCH)
		return;
	int32_t pid = (int32_t)pm_cursor_u32(body);
	int32_t tid = (int32_t)pm_cursor_u32(body);
	pm_buffer_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev", pid, tid);
}

static void put_namespaces(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			   struct pm_buffer *out)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	uint64_t count = pm_cursor_u64(body);
	pm_buffer_printf(out, "%" PRIu64 "\n\t\t[", count);
	for (size_t i = 0; i < count && !body->overrun; i++) {
		uint64_t device = pm_cursor_u64(body);
		uint64_t inode = pm_cursor_u64(body);
		pm_buffer_printf(out, "%s%s%zu/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "",
				 i && i % 4 == 0 ? "\n\t\t " : "", i,
				 i < PM_COUNTOF(names) ? names[i] : "UNKNOWN", device, inode);
	}
	pm_buffer_char(out, ']');
}

static void put_string(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
		       struct pm_buffer *out)
{
	pm_text_put_printable(out, pm_cursor_string(body));
}

static void put_ksymbol(const struct pm_record *record, struct pm_cursor *body,
			struct pm_buffer *out)
{
	struct pm_ksymbol_record symbol;
	body->overrun = !pm_record_ksymbol(record, &symbol);
	pm_buffer_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol.vaddr,
			 symbol.length, symbol.kind, symbol.flags);
	pm_text_put_printable(out, symbol.name);
}

static void put_code(struct pm_cursor *body, size_t size, const char *age, struct pm_buffer *out)
{
	for (size_t i = 0; i < size && !body->overrun; i++) {
		if (i % BYTES_PER_LINE == 0)
			pm_buffer_printf(out, "\n            %s bytes:", age);
		pm_buffer_printf(out, " %02x", pm_cursor_u8(body));
	}
}

static void put_text_poke(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			  struct pm_buffer *out)
{
	uint64_t vaddr = pm_cursor_u64(body);
	unsigned old_size = pm_cursor_u16(body);
	unsigned new_size = pm_cursor_u16(body);
	pm_buffer_printf(out, " %" PRIx64 " old len %u new len %u", vaddr, old_size, new_size);
	put_code(body, old_size, "Old", out);
	put_code(body, new_size, "New", out);
}

static void put_aux_flags(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			  struct pm_buffer *out)
{
	uint64_t flags = pm_cursor_u64(body);
	/* Truncated, overwritten, partial. */
	pm_buffer_printf(out, " flags: %#" PRIx64 " [%s%s%s]", flags, flags & 1 ? "T" : "",
			 flags & 2 ? "O" : "", flags & 4 ? "P" : "");
}

static const struct pm_record_format formats[PM_RECORD_TYPE_COUNT] = {
	[PM_RECORD_MMAP] = { "", put_mmap },
	[PM_RECORD_MMAP2] = { "", put_mmap },
	[PM_RECORD_COMM] = { "", put_comm },
	[PM_RECORD_FORK] = { "", put_task },
	[PM_RECORD_EXIT] = { "", put_task },
	[PM_RECORD_LOST] = { "", put_lost },
	[PM_RECORD_SWITCH] = { "", put_switch },
	[PM_RECORD_SWITCH_CPU_WIDE] = { "", put_switch },
	[PM_RECORD_NAMESPACES] = { " %d/%d - nr_namespaces: ", put_namespaces },
	[PM_RECORD_CGROUP] = { " cgroup: %U ", put_string },
	[PM_RECORD_KSYMBOL] = { "", put_ksymbol },
	[PM_RECORD_BPF_EVENT] = { " type %h, flags %h, id %u" },
	[PM_RECORD_TEXT_POKE] = { "", put_text_poke },
	[PM_RECORD_AUX] = { " offset: %X size: %X", put_aux_flags },
	[PM_RECORD_ITRACE_START] = { " pid: %u tid: %u" },
	[PM_RECORD_AUX_OUTPUT_HW_ID] = { " hw_id: %X" },
};

void pm_record_put_as(const struct pm_record *record, const struct pm_record_format *format,
		      struct pm_buffer *out)
{
	const char *name = pm_record_type_name(record->type);
	pm_buffer_printf(out, "PERF_RECORD_%s", name ? name : "UNKNOWN");
	size_t details_start = out->size;
	struct pm_cursor body = pm_record_body(record);
	if (format->layout)
		pm_record_put_layout(format->layout, &body, out);
	if (format->put_rest)
		format->put_rest(record, &body, out);
	if (body.overrun) {
		out->size = details_start;
		pm_buffer_text(out, " (cut short)");
	}
	pm_buffer_char(out, '\n');
}

void pm_record_put_text(const struct pm_record *record, struct pm_buffer *out)
{
	pm_record_put_as(record, &formats[record->type < PM_COUNTOF(formats) ? record->type : 0],
			 out);
}
