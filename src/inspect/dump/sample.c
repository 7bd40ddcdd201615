#include "inspect/branch_text.h"
#include "inspect/data_source.h"
#include "inspect/dump/dump.h"
#include "inspect/register_names.h"

#include <inttypes.h>

#define BRANCH_RESERVED_SHIFT 33

static void put_entry(size_t index, uint64_t vaddr, struct pm_buffer *out)
{
	pm_buffer_text(out, "..... ");
	pm_buffer_decimal(out, index, 2, ' ');
	pm_buffer_text(out, ": ");
	pm_buffer_hex(out, vaddr, 16, '0');
}

static void put_words(const char *title, const struct pm_words *words, struct pm_buffer *out)
{
	pm_buffer_printf(out, "... %s: nr:%zu\n", title, words->count);
	for (size_t i = 0; i < words->count; i++) {
		put_entry(i, pm_words_at(words, i), out);
		pm_buffer_char(out, '\n');
	}
}

static void put_branches(const struct pm_sample *sample, enum pm_architecture architecture,
			 struct pm_buffer *out)
{
	pm_buffer_printf(out, "... branch stack: nr:%zu\n", pm_sample_branch_count(sample));
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		const struct pm_branch branch = pm_sample_branch(sample, i);
		uint64_t flags = branch.flags;
		const char *speculation = pm_branch_speculation_name(flags);
		put_entry(i, branch.from_vaddr, out);
		pm_buffer_printf(out, " -> %016" PRIx64 " %u cycles %c%c%c%c %" PRIx64 " %s%s%s\n",
				 branch.to_vaddr, pm_branch_cycles(flags),
				 flags & PM_BRANCH_MISPREDICTED ? 'M' : ' ',
				 flags & PM_BRANCH_PREDICTED ? 'P' : ' ',
				 flags & PM_BRANCH_ABORT ? 'A' : ' ',
				 flags & PM_BRANCH_IN_TRANSACTION ? 'T' : ' ',
				 flags >> BRANCH_RESERVED_SHIFT,
				 pm_branch_type_name(flags, architecture), *speculation ? " " : "",
				 speculation);
	}
	if (sample->branch_counters.count)
		put_words("branch stack counters", &sample->branch_counters, out);
}

static void put_registers(const char *kind, const struct pm_registers *registers,
			  enum pm_architecture architecture, struct pm_buffer *out)
{
	if (registers->abi == PM_ABI_NONE)
		return;
	pm_buffer_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", kind, registers->mask,
			 registers->abi == PM_ABI_32_BIT ? "32-bit" : "64-bit");
	for (unsigned bit = 0; bit < 64; bit++) {
		uint64_t value;
		if (pm_registers_get(registers, bit, &value))
			pm_buffer_printf(out, ".... %-5s 0x%016" PRIx64 "\n",
					 pm_register_name(architecture, bit).text, value);
	}
}

void pm_dump_counters(const struct pm_counters *counters, struct pm_buffer *out)
{
	pm_buffer_text(out, "... sample_read:\n");
	if (counters->format & PM_READ_TIME_ENABLED)
		pm_buffer_printf(out, "...... time enabled %016" PRIx64 "\n",
				 counters->time_enabled_ns);
	if (counters->format & PM_READ_TIME_RUNNING)
		pm_buffer_printf(out, "...... time running %016" PRIx64 "\n",
				 counters->time_running_ns);
	if (counters->format & PM_READ_GROUP)
		pm_buffer_printf(out, ".... group nr %zu\n", counters->count);
	for (size_t i = 0; i < counters->count; i++) {
		const struct pm_counter counter = pm_counters_at(counters, i);
		pm_buffer_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64, counter.id,
				 counter.value);
		if (counters->format & PM_READ_LOST)
			pm_buffer_printf(out, ", lost %" PRIu64, counter.lost);
		pm_buffer_char(out, '\n');
	}
}

static void put_page_size(const char *kind, uint64_t size, struct pm_buffer *out)
{
	pm_buffer_printf(out, " .. %s page size: ", kind);
	pm_page_size_put(size, out);
	pm_buffer_char(out, '\n');
}

static void put_scalars(const struct pm_event *event, const struct pm_sample *sample,
			struct pm_buffer *out)
{
	uint64_t fields = event->attr.sample_type;
	const struct pm_weights weights = pm_sample_weights(event, sample);
	if (fields & PM_SAMPLE_WEIGHT_STRUCT)
		pm_buffer_printf(out, "... weight: %" PRIu64 ",0x%x,0x%x\n", weights.access,
				 weights.instruction, weights.stage);
	else if (fields & PM_SAMPLE_WEIGHT)
		pm_buffer_printf(out, "... weight: %" PRIu64 "\n", weights.access);
	if (fields & PM_SAMPLE_DATA_SRC)
		pm_buffer_printf(out, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
	if (fields & PM_SAMPLE_PHYS_ADDR)
		pm_buffer_printf(out, " .. phys_addr: 0x%" PRIx64 "\n", sample->physical_address);
	if (fields & PM_SAMPLE_DATA_PAGE_SIZE)
		put_page_size("data", sample->data_page_size, out);
	if (fields & PM_SAMPLE_CODE_PAGE_SIZE)
		put_page_size("code", sample->code_page_size, out);
	if (fields & PM_SAMPLE_TRANSACTION)
		pm_buffer_printf(out, "... transaction: %" PRIx64 "\n", sample->transaction);
	if (fields & PM_SAMPLE_CGROUP)
		pm_buffer_printf(out, "... cgroup: %" PRIu64 "\n", sample->cgroup);
	if (fields & PM_SAMPLE_RAW)
		pm_buffer_printf(out, "... raw: size %zu\n", sample->raw.size);
	if (fields & PM_SAMPLE_AUX)
		pm_buffer_printf(out, "... aux: size %zu\n", sample->aux.size);
}

void pm_dump_sample(const struct pm_header *header, const struct pm_record *record,
		    const struct pm_sample *sample, bool shows_registers, struct pm_buffer *out)
{
	const struct pm_event *event = record->event;
	pm_buffer_printf(out,
			 "(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64 "\n",
			 record->misc, sample->who.pid, sample->who.tid, sample->ip, sample->period,
			 sample->data_vaddr);
	if (pm_event_samples(event, PM_SAMPLE_CALLCHAIN))
		put_words("FP chain", &sample->callchain, out);
	if (pm_event_samples(event, PM_SAMPLE_BRANCH_STACK))
		put_branches(sample, header->architecture, out);
	if (shows_registers) {
		put_registers("user", &sample->user_registers, header->architecture, out);
		put_registers("intr", &sample->interrupt_registers, header->architecture, out);
	}
	/* perf gives the offset of the word before the dump, which holds its size. */
	if (sample->user_stack_capacity)
		pm_buffer_printf(out, "... ustack: size %zu, offset 0x%zx\n",
				 sample->user_stack.size,
				 (size_t)(sample->user_stack.bytes - record->bytes) - 8);
	else if (pm_event_samples(event, PM_SAMPLE_STACK_USER))
		pm_buffer_text(out, "... ustack: size 0\n");
	put_scalars(event, sample, out);
	if (pm_event_samples(event, PM_SAMPLE_READ))
		pm_dump_counters(&sample->counters, out);
}
