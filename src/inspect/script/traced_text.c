/* What `script` prints of a hardware trace beyond its samples: kinds of branch, and errors. */
#include "base/text.h"
#include "inspect/script/printer.h"
#include "perfdata/traced.h"

#include <inttypes.h>

#define AT_AN_END (PM_KIND_BEGIN | PM_KIND_END)
#define REMARKS (PM_KIND_IN_TRANSACTION | PM_KIND_MISPREDICTED | PM_KIND_NOT_TAKEN)

static const char *name_of(unsigned kind)
{
	static const struct {
		unsigned kind;
		const char *name;
	} names[] = {
		{ PM_KIND_CALL, "call" },
		{ PM_KIND_RETURN, "return" },
		{ PM_KIND_CONDITIONAL, "jcc" },
		{ PM_KIND_CALL | PM_KIND_INTERRUPT, "int" },
		{ PM_KIND_RETURN | PM_KIND_INTERRUPT, "iret" },
		{ PM_KIND_CALL | PM_KIND_SYSTEM, "syscall" },
		{ PM_KIND_RETURN | PM_KIND_SYSTEM, "sysret" },
		{ PM_KIND_ASYNC, "async" },
		{ PM_KIND_CALL | PM_KIND_ASYNC | PM_KIND_INTERRUPT, "hw int" },
		{ PM_KIND_ABORT, "tx abrt" },
		{ PM_KIND_CALL | PM_KIND_VM_ENTRY, "vmentry" },
		{ PM_KIND_CALL | PM_KIND_ASYNC | PM_KIND_VM_EXIT, "vmexit" },
	};
	kind &= ~(unsigned)(PM_KIND_BRANCH | PM_KIND_INDIRECT | AT_AN_END | REMARKS);
	for (size_t i = 0; i < PM_COUNTOF(names); i++) {
		if (names[i].kind == kind)
			return names[i].name;
	}
	return "jmp";
}

void pm_branch_kind_put(unsigned kind, struct pm_buffer *out)
{
	if (!kind)
		return;
	if (kind & AT_AN_END)
		pm_buffer_text(out, kind & PM_KIND_BEGIN ? "tr strt " : "tr end  ");
	pm_buffer_text(out, name_of(kind));
	if (kind & (PM_KIND_MISPREDICTED | PM_KIND_NOT_TAKEN))
		pm_buffer_printf(out, "/%s%s%s/", kind & PM_KIND_MISPREDICTED ? "miss" : "",
				 (kind & PM_KIND_MISPREDICTED) && (kind & PM_KIND_NOT_TAKEN) ? "," :
											       "",
				 kind & PM_KIND_NOT_TAKEN ? "not_taken" : "");
	if (kind & PM_KIND_IN_TRANSACTION)
		pm_buffer_text(out, " (x)");
}

struct trace_error {
	uint32_t code;
	int32_t cpu;
	int32_t pid;
	int32_t tid;
	uint64_t vaddr;
	uint64_t time_ns;
	const char *text;
};

static struct trace_error read_error(const struct pm_record *record)
{
	struct pm_cursor body = pm_record_body(record);
	struct trace_error error;
	pm_cursor_skip(&body, 4);
	error.code = pm_cursor_u32(&body);
	error.cpu = (int32_t)pm_cursor_u32(&body);
	error.pid = (int32_t)pm_cursor_u32(&body);
	error.tid = (int32_t)pm_cursor_u32(&body);
	bool has_time = pm_cursor_u32(&body);
	error.vaddr = pm_cursor_u64(&body);
	error.time_ns = has_time ? pm_cursor_u64(&body) : 0;
	error.text = pm_cursor_string(&body);
	return error;
}

void pm_printer_trace_error(struct pm_printer *printer)
{
	struct pm_buffer *out = &printer->text;
	const struct trace_error error = read_error(printer->item->record);
	const char *text = error.text ? error.text : "";
	if (printer->script->is_json) {
		struct pm_json json = { out, PM_JSON_COMPACT };
		pm_json_open(&json, NULL, '{');
		pm_json_string(&json, "type", "AUXTRACE_ERROR");
		pm_json_address(&json, "ip", error.vaddr);
		pm_json_string(&json, "text", text);
		pm_json_close(&json, '}');
	} else {
		pm_buffer_text(out, " instruction trace error type 1 time ");
		pm_buffer_decimal(out, error.time_ns / PM_NS_PER_SECOND, 0, ' ');
		if (error.time_ns)
			pm_buffer_printf(out, ".%09" PRIu64, error.time_ns % PM_NS_PER_SECOND);
		pm_buffer_printf(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: ", error.cpu,
				 error.pid, error.tid, error.vaddr, error.code);
		pm_text_put_printable(out, text);
	}
	pm_buffer_char(out, '\n');
}
