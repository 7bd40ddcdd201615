#include "inspect/report/keys.h"

#include "base/text.h"
#include "inspect/branch_text.h"
#include "inspect/data_source.h"

#define CACHE_LINE_BYTES 64
#define PREDICTION_FLAGS (PM_BRANCH_MISPREDICTED | PM_BRANCH_PREDICTED)
#define CYCLES_FLAGS (UINT16_MAX << PM_BRANCH_CYCLES_SHIFT)

static const struct pm_sort_key keys[] = {
	{ "comm", "Command", .subject = PM_KEY_COMM },
	/* perf's pid is the thread. */
	{ "pid", "    Pid:Command", .subject = PM_KEY_THREAD },
	{ "tid", "    Tid:Command", .subject = PM_KEY_THREAD },
	{ "tgid", "   Tgid:Command", .subject = PM_KEY_PROCESS },
	{ "cpu", "CPU", .subject = PM_KEY_CPU },
	{ "socket", "Socket", .subject = PM_KEY_SOCKET },
	{ "time", "Time", .subject = PM_KEY_TIME },
	{ "parent", "Parent symbol", .subject = PM_KEY_PARENT },
	{ "cgroup_id", "Cgroup id", .subject = PM_KEY_CGROUP_ID },
	{ "cgroup", "Cgroup", .subject = PM_KEY_CGROUP },
	{ "trace", "Trace output", .subject = PM_KEY_TRACE },
	{ "dso", "Shared Object", PM_KEY_CODE, .detail = PM_ASPECT_OBJECT },
	{ "symbol", "Symbol", PM_KEY_CODE, .detail = PM_ASPECT_SYMBOL },
	{ "symoff", "Symbol Offset", PM_KEY_CODE, .detail = PM_ASPECT_ADDRESS },
	{ "srcline", "Source:Line", PM_KEY_CODE, .detail = PM_ASPECT_LINE },
	{ "srcfile", "Source File", PM_KEY_CODE, .detail = PM_ASPECT_FILE },
	{ "symbol_size", "Symbol size", PM_KEY_CODE, .detail = PM_ASPECT_SYMBOL_SIZE },
	{ "dso_size", "DSO size", PM_KEY_CODE, .detail = PM_ASPECT_OBJECT_SIZE },
	{ "dso_from", "Source Shared Object", PM_KEY_BRANCH_FROM, .detail = PM_ASPECT_OBJECT },
	{ "dso_to", "Target Shared Object", PM_KEY_BRANCH_TO, .detail = PM_ASPECT_OBJECT },
	{ "symbol_from", "Source Symbol", PM_KEY_BRANCH_FROM, .detail = PM_ASPECT_SYMBOL },
	{ "symbol_to", "Target Symbol", PM_KEY_BRANCH_TO, .detail = PM_ASPECT_SYMBOL },
	{ "addr_from", "Source Address", PM_KEY_BRANCH_FROM, .detail = PM_ASPECT_ADDRESS },
	{ "addr_to", "Target Address", PM_KEY_BRANCH_TO, .detail = PM_ASPECT_ADDRESS },
	{ "srcline_from", "From Source:Line", PM_KEY_BRANCH_FROM, .detail = PM_ASPECT_LINE },
	{ "srcline_to", "To Source:Line", PM_KEY_BRANCH_TO, .detail = PM_ASPECT_LINE },
	{ "mispredict", "Branch Mispredicted", PM_KEY_BRANCH_FLAGS, .detail = PREDICTION_FLAGS },
	{ "in_tx", "Branch in transaction", PM_KEY_BRANCH_FLAGS,
	  .detail = PM_BRANCH_IN_TRANSACTION },
	{ "abort", "Transaction abort", PM_KEY_BRANCH_FLAGS, .detail = PM_BRANCH_ABORT },
	{ "cycles", "Basic Block Cycles", PM_KEY_BRANCH_FLAGS, .detail = CYCLES_FLAGS },
	{ "symbol_daddr", "Data Symbol", PM_KEY_DATA, .detail = PM_ASPECT_ADDRESS },
	{ "dso_daddr", "Data Object", PM_KEY_DATA, .detail = PM_ASPECT_OBJECT },
	{ "addr", "Address", .subject = PM_KEY_DATA_ADDRESS },
	{ "dcacheline", "Data Cacheline", PM_KEY_DATA_ADDRESS, .detail = CACHE_LINE_BYTES - 1 },
	{ "transaction", "Transaction", .subject = PM_KEY_TRANSACTION },
	{ "phys_daddr", "Data Physical Address", .subject = PM_KEY_PHYSICAL_ADDRESS },
	{ "data_page_size", "Data Page Size", .subject = PM_KEY_DATA_PAGE_SIZE },
	{ "code_page_size", "Code Page Size", .subject = PM_KEY_CODE_PAGE_SIZE },
	{ "op", "Mem Op", PM_KEY_DATA_SOURCE, .detail = PM_SOURCE_OPERATION },
	{ "mem", "Memory access", PM_KEY_DATA_SOURCE, PM_SOURCE_LEVEL, .least_width = 24 },
	{ "snoop", "Snoop", PM_KEY_DATA_SOURCE, PM_SOURCE_SNOOP, .least_width = 12 },
	{ "tlb", "TLB access", PM_KEY_DATA_SOURCE, PM_SOURCE_TLB, .least_width = 22 },
	{ "locked", "Locked", PM_KEY_DATA_SOURCE, .detail = PM_SOURCE_LOCK },
	{ "blocked", "Blocked", PM_KEY_DATA_SOURCE, PM_SOURCE_BLOCK, .least_width = 10 },
	{ "local_weight", "Local Weight", .subject = PM_KEY_WEIGHT },
	{ "weight", "Weight", PM_KEY_WEIGHT, .least_width = 12, .is_summed = true },
	{ "local_ins_lat", "Local INSTR Latency", PM_KEY_INSTRUCTION_LATENCY,
	  .powerpc_title = "Finish Cyc" },
	{ "ins_lat", "INSTR Latency", PM_KEY_INSTRUCTION_LATENCY, .is_summed = true,
	  .powerpc_title = "Global Finish_cyc" },
	{ "local_p_stage_cyc", "Local Pipeline Stage Cycle", PM_KEY_STAGE_CYCLES,
	  .x86_title = "Local Retire Latency", .powerpc_title = "Dispatch Cyc" },
	{ "p_stage_cyc", "Pipeline Stage Cycle", PM_KEY_STAGE_CYCLES, .is_summed = true,
	  .x86_title = "Retire Latency", .powerpc_title = "Global Dispatch_cyc" },
};

static const char *const other_spellings[][2] = {
	{ "sym", "symbol" },
	{ "symbol_iaddr", "symoff" },
	{ "weight1", "local_weight" },
	{ "weight2", "local_ins_lat" },
	{ "weight3", "local_p_stage_cyc" },
	{ "sym_from", "symbol_from" },
	{ "sym_to", "symbol_to" },
	{ "retire_lat", "p_stage_cyc" },
	{ "local_retire_lat", "local_p_stage_cyc" },
};

struct pm_error *pm_sort_order_add(struct pm_sort_order *order, const char *name, size_t *out_index)
{
	for (size_t i = 0; i < PM_COUNTOF(other_spellings); i++) {
		if (pm_text_equal(other_spellings[i][0], name))
			name = other_spellings[i][1];
	}
	PM_SCOPED(pm_buffer) names = { 0 };
	const struct pm_sort_key *key = keys;
	for (; key < keys + PM_COUNTOF(keys) && !pm_text_equal(key->name, name); key++)
		pm_buffer_printf(&names, "%s, ", key->name);
	if (key == keys + PM_COUNTOF(keys))
		return pm_error_new(
			PM_EUSAGE,
			"there is no sort key '%s'; --sort takes %slocal_retire_lat, retire_lat",
			name, pm_buffer_string(&names));
	for (*out_index = 0; *out_index < order->count; ++*out_index) {
		if (order->keys[*out_index] == key)
			return NULL;
	}
	if (order->count == PM_MAX_SORT_KEYS)
		return pm_error_new(PM_EUSAGE, "--sort takes at most %d keys", PM_MAX_SORT_KEYS);
	order->keys[order->count++] = key;
	return NULL;
}

bool pm_sort_order_has(const struct pm_sort_order *order, enum pm_key_subject subject)
{
	for (size_t i = 0; i < order->count; i++) {
		if (order->keys[i]->subject == subject)
			return true;
	}
	return false;
}

const char *pm_sort_key_title(const struct pm_sort_key *key, enum pm_architecture architecture)
{
	if (key->x86_title && (architecture == PM_ARCH_X86_64 || architecture == PM_ARCH_I386))
		return key->x86_title;
	return key->powerpc_title && architecture == PM_ARCH_POWERPC ? key->powerpc_title :
								       key->title;
}

uint64_t pm_sort_key_needs(const struct pm_sort_key *key, const char **out_record_flag)
{
	static const struct {
		uint64_t fields;
		const char *flag;
	} needs[] = {
		[PM_KEY_BRANCH_FROM] = { PM_SAMPLE_BRANCH_STACK, "-b" },
		[PM_KEY_BRANCH_TO] = { PM_SAMPLE_BRANCH_STACK, "-b" },
		[PM_KEY_BRANCH_FLAGS] = { PM_SAMPLE_BRANCH_STACK, "-b" },
		[PM_KEY_DATA] = { PM_SAMPLE_ADDR, "-d" },
		[PM_KEY_CGROUP] = { PM_SAMPLE_CGROUP, "--all-cgroups" },
		[PM_KEY_TRACE] = { PM_SAMPLE_RAW, "-e and a tracepoint" },
		[PM_KEY_CPU] = { PM_SAMPLE_CPU, "--sample-cpu" },
		[PM_KEY_SOCKET] = { PM_SAMPLE_CPU, "--sample-cpu" },
		[PM_KEY_TIME] = { PM_SAMPLE_TIME, "-T" },
		[PM_KEY_PARENT] = { PM_SAMPLE_CALLCHAIN, "-g" },
		[PM_KEY_DATA_ADDRESS] = { PM_SAMPLE_ADDR, "-d" },
		[PM_KEY_TRANSACTION] = { PM_SAMPLE_TRANSACTION, "--transaction" },
		[PM_KEY_CGROUP_ID] = { PM_SAMPLE_CGROUP, "--all-cgroups" },
		[PM_KEY_DATA_SOURCE] = { PM_SAMPLE_DATA_SRC, "-d" },
		[PM_KEY_WEIGHT] = { PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT, "-W" },
		[PM_KEY_INSTRUCTION_LATENCY] = { PM_SAMPLE_WEIGHT_STRUCT, "-W" },
		[PM_KEY_STAGE_CYCLES] = { PM_SAMPLE_WEIGHT_STRUCT, "-W" },
		[PM_KEY_PHYSICAL_ADDRESS] = { PM_SAMPLE_PHYS_ADDR, "--phys-data" },
		[PM_KEY_DATA_PAGE_SIZE] = { PM_SAMPLE_DATA_PAGE_SIZE, "--data-page-size" },
		[PM_KEY_CODE_PAGE_SIZE] = { PM_SAMPLE_CODE_PAGE_SIZE, "--code-page-size" },
	};
	*out_record_flag = needs[key->subject].flag;
	return needs[key->subject].fields;
}

static void put_branch_flags(unsigned mask, uint64_t flags, struct pm_buffer *out)
{
	if (mask == PREDICTION_FLAGS)
		pm_buffer_text(out, flags & PM_BRANCH_PREDICTED ? "N" : flags ? "Y" : "N/A");
	else if (mask == CYCLES_FLAGS && flags)
		pm_buffer_decimal(out, pm_branch_cycles(flags), 0, ' ');
	else if (mask == CYCLES_FLAGS)
		pm_buffer_char(out, '-');
	else
		pm_buffer_text(out, !flags ? "." : mask == PM_BRANCH_ABORT ? "A" : "T");
}

/** The low bits are the kernel's PERF_TXN_ flags, and the high half is the code of an abort. */
static void put_transaction(uint64_t value, struct pm_buffer *out)
{
	static const char *const flags[] = { "EL",    "TX",  "SYNC",	  "ASYNC",
					     "RETRY", "CON", "CAP-WRITE", "CAP-READ" };
	size_t start = out->size;
	for (size_t bit = 0; bit < PM_COUNTOF(flags); bit++) {
		if (value >> bit & 1)
			pm_buffer_printf(out, "%s%s", out->size > start ? " " : "", flags[bit]);
	}
	if (value >> 32)
		pm_buffer_printf(out, ":%x", (unsigned)(value >> 32));
	pm_buffer_text(out, out->size > start ? "" : "-");
}

void pm_sort_key_put_number(const struct pm_sort_key *key, uint64_t value, uint64_t samples,
			    struct pm_buffer *out)
{
	switch (key->subject) {
	case PM_KEY_THREAD:
	case PM_KEY_PROCESS:
		pm_buffer_printf(out, "%7d:", (int32_t)value);
		break;
	case PM_KEY_TIME:
		pm_buffer_decimal(out, value / PM_NS_PER_SECOND, 0, ' ');
		pm_buffer_char(out, '.');
		pm_buffer_decimal(out, value % PM_NS_PER_SECOND / 1000, 6, '0');
		break;
	case PM_KEY_TRANSACTION:
		put_transaction(value, out);
		break;
	case PM_KEY_SOCKET:
	case PM_KEY_CPU:
		pm_buffer_printf(out, "%.3d", (int32_t)value);
		break;
	case PM_KEY_BRANCH_FLAGS:
		put_branch_flags(key->detail, value, out);
		break;
	case PM_KEY_DATA_SOURCE:
		pm_data_source_put_part(value, key->detail, out);
		break;
	case PM_KEY_DATA_ADDRESS:
	case PM_KEY_PHYSICAL_ADDRESS:
		pm_buffer_text(out, "0x");
		pm_buffer_hex(out, value, 16, '0');
		break;
	case PM_KEY_DATA_PAGE_SIZE:
	case PM_KEY_CODE_PAGE_SIZE:
		pm_page_size_put(value, out);
		break;
	default:
		pm_buffer_decimal(out,
				  key->is_summed ? pm_saturating_multiply(value, samples) : value,
				  0, ' ');
	}
}
