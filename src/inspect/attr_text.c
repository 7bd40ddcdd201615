#include "inspect/attr_text.h"

#include <inttypes.h>

/* Names of bits from the lowest up. */
const char *const pm_sample_field_names[] = { "IP",
					      "TID",
					      "TIME",
					      "ADDR",
					      "READ",
					      "CALLCHAIN",
					      "ID",
					      "CPU",
					      "PERIOD",
					      "STREAM_ID",
					      "RAW",
					      "BRANCH_STACK",
					      "REGS_USER",
					      "STACK_USER",
					      "WEIGHT",
					      "DATA_SRC",
					      "IDENTIFIER",
					      "TRANSACTION",
					      "REGS_INTR",
					      "PHYS_ADDR",
					      "AUX",
					      "CGROUP",
					      "DATA_PAGE_SIZE",
					      "CODE_PAGE_SIZE",
					      "WEIGHT_STRUCT",
					      NULL };
static const char *const read_formats[] = {
	"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST", NULL
};
static const char *const branch_types[] = {
	"USER",	    "KERNEL",	 "HV",	      "ANY",	  "ANY_CALL",	"ANY_RETURN", "IND_CALL",
	"ABORT_TX", "IN_TX",	 "NO_TX",     "COND",	  "CALL_STACK", "IND_JUMP",   "CALL",
	"NO_FLAGS", "NO_CYCLES", "TYPE_SAVE", "HW_INDEX", "PRIV_SAVE",	"COUNTERS",   NULL
};
static const char *const flag_names[] = { "disabled",
					  "inherit",
					  "pinned",
					  "exclusive",
					  "exclude_user",
					  "exclude_kernel",
					  "exclude_hv",
					  "exclude_idle",
					  "mmap",
					  "comm",
					  "freq",
					  "inherit_stat",
					  "enable_on_exec",
					  "task",
					  "watermark",
					  "precise_ip",
					  "mmap_data",
					  "sample_id_all",
					  "exclude_host",
					  "exclude_guest",
					  "exclude_callchain_kernel",
					  "exclude_callchain_user",
					  "mmap2",
					  "comm_exec",
					  "use_clockid",
					  "context_switch",
					  "write_backward",
					  "namespaces",
					  "ksymbol",
					  "bpf_event",
					  "aux_output",
					  "cgroup",
					  "text_poke",
					  "build_id",
					  "inherit_thread",
					  "remove_on_exec",
					  "sigtrap",
					  "defer_callchain",
					  "defer_output",
					  NULL };

static void put_bits(const char *key, uint64_t bits, const char *const *names,
		     struct pm_buffer *out)
{
	if (bits)
		pm_buffer_printf(out, ", %s = ", key);
	for (; bits && *names; bits >>= 1, names++) {
		if (bits & 1)
			pm_buffer_printf(out, "%s%s", *names, bits > 1 ? "|" : "");
	}
	pm_buffer_text(out, bits ? "UNKNOWN" : "");
}

static void put_flags(uint64_t flags, struct pm_buffer *out)
{
	const char *const *name = flag_names;
	for (unsigned bit = 0, width; *name; bit += width, name++) {
		width = bit == PM_ATTR_PRECISE_IP ? 2 : 1;
		unsigned value = (flags >> bit) & ((1U << width) - 1);
		if (value)
			pm_buffer_printf(out, ", %s = %u", *name, value);
	}
}

static void put_number(const char *key, uint64_t value, struct pm_buffer *out)
{
	if (value)
		pm_buffer_printf(out, ", %s = %" PRIu64, key, value);
}

static void put_hex(const char *key, uint64_t value, struct pm_buffer *out)
{
	if (value)
		pm_buffer_printf(out, ", %s = %#" PRIx64, key, value);
}

void pm_attr_put_text(const struct pm_attr *attr, struct pm_buffer *out)
{
	put_number("type", attr->type, out);
	put_number("size", attr->size, out);
	put_hex("config", attr->config, out);
	put_number("{ sample_period, sample_freq }", attr->sample_period, out);
	put_bits("sample_type", attr->sample_type, pm_sample_field_names, out);
	put_bits("read_format", attr->read_format, read_formats, out);
	put_flags(attr->flags, out);
	put_number("{ wakeup_events, wakeup_watermark }", attr->wakeup, out);
	put_number("bp_type", attr->breakpoint_type, out);
	put_hex("{ bp_addr, config1 }", attr->config1, out);
	put_hex("{ bp_len, config2 }", attr->config2, out);
	put_bits("branch_sample_type", attr->branch_sample_type, branch_types, out);
	put_hex("sample_regs_user", attr->user_register_mask, out);
	put_number("sample_stack_user", attr->user_stack_size, out);
	put_number("clockid", (uint32_t)attr->clock_id, out);
	put_hex("sample_regs_intr", attr->interrupt_register_mask, out);
	put_number("aux_watermark", attr->aux_watermark, out);
	put_number("sample_max_stack", attr->max_stack, out);
}
