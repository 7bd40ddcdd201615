#include "record/agent_link/translate.h"

#include "base/hash.h"
#include "os/maps.h"
#include "record/synthesize/task_records.h"

/* A program with more than these starts its lists afresh, and so repeats some records. */
#define MAX_REMEMBERED 65536

/* Of one tick, the exec comes first, then names and mappings, then the sample. */
enum rank { EXEC_RANK, TASK_RANK, SAMPLE_RANK };

static struct pm_record_stamp stamp_of(const struct pm_translator *translator,
				       const struct pm_agent_process *process,
				       const struct pm_agent_message *message, enum rank rank)
{
	uint64_t time_ns = rank == EXEC_RANK ? process->started_ns : message->time_ns;
	return (struct pm_record_stamp){
		.pid = process->pid,
		.tid = process->has_own_pids || rank == EXEC_RANK ? process->pid : message->tid,
		.cpu = message->cpu,
		.time_ns = PM_MAX(time_ns, translator->earliest_ns) + rank,
	};
}

/** Notes @hash under @key, and sets *@out_is_new unless that was there already. */
static struct pm_error *remember(struct pm_map *map, uint64_t key, uint64_t hash, bool *out_is_new)
{
	if (map->count > MAX_REMEMBERED)
		pm_map_fini(map);
	struct pm_map_entry *entry = pm_map_entry(map, key);
	PM_TRY_ALLOC(entry);
	*out_is_new = entry->number != (hash | 1);
	entry->number = hash | 1;
	return NULL;
}

static struct pm_error *name_thread(struct pm_translator *translator,
				    struct pm_agent_process *process,
				    const struct pm_agent_message *message)
{
	const struct perf_event_attr *attr = &translator->plan->first->attr;
	char name[sizeof(message->thread_name) + 1] = "";
	memcpy(name, message->thread_name, sizeof(message->thread_name));
	if (!process->is_announced)
		pm_pack_comm(stamp_of(translator, process, message, EXEC_RANK), name, true, attr,
			     &translator->records);
	process->is_announced = true;
	const struct pm_record_stamp stamp = stamp_of(translator, process, message, TASK_RANK);
	bool is_new = false;
	PM_TRY(remember(&process->thread_names, (uint32_t)stamp.tid,
			pm_hash_bytes(name, strlen(name)), &is_new));
	if (is_new)
		pm_pack_comm(stamp, name, false, attr, &translator->records);
	return NULL;
}

static struct pm_error *add_mappings(struct pm_translator *translator,
				     struct pm_agent_process *process,
				     const struct pm_agent_message *message, struct pm_cursor body)
{
	PM_SCOPED(pm_maps) maps = pm_maps_of_text((const char *)body.data, body.size);
	for (struct pm_maps_entry mapping; pm_maps_next(&maps, &mapping);) {
		uint64_t hash = pm_hash_pair(pm_hash_pair(mapping.end_vaddr, mapping.file_off),
					     mapping.inode);
		bool is_new = false;
		PM_TRY(remember(&process->mappings, mapping.start_vaddr,
				hash ^ pm_hash_bytes(mapping.path, strlen(mapping.path)), &is_new));
		if (is_new)
			pm_pack_process_mapping(
				stamp_of(translator, process, message, TASK_RANK), process->pid,
				mapping, &translator->plan->first->attr, &translator->records);
	}
	return pm_buffer_check(&maps.lines);
}

static void add_burst(struct pm_translator *translator, const struct pm_agent_process *process,
		      const struct pm_agent_message *message, struct pm_cursor body)
{
	struct pm_burst_part *part = &translator->part;
	const struct pm_burst_summary *summary = &part->summary;
	if (body.size < sizeof(*summary))
		return;
	memcpy(&part->summary, pm_cursor_bytes(&body, sizeof(*summary)), sizeof(*summary));
	size_t frame_bytes = summary->frame_count * sizeof(*part->frames);
	size_t branch_bytes = summary->branch_count * sizeof(*part->branches);
	const uint8_t *lists = pm_cursor_bytes(&body, frame_bytes + branch_bytes);
	if (body.overrun || summary->end >= PM_BURST_END_COUNT ||
	    frame_bytes > sizeof(part->frames) ||
	    summary->branch_count > translator->plan->burst_length)
		return;
	memcpy(part->frames, lists, frame_bytes);
	memcpy(part->branches, lists + frame_bytes, branch_bytes);
	const struct pm_record_stamp stamp = stamp_of(translator, process, message, SAMPLE_RANK);
	pm_outbox_add(
		translator->outbox,
		&(struct pm_burst_sample){ .pid = stamp.pid,
					   .tid = stamp.tid,
					   .cpu = (int)stamp.cpu,
					   .time_ns = stamp.time_ns,
					   .period = message->period_ns,
					   .start_vaddr = message->ip,
					   .took_ns = message->took_ns,
					   .is_from_agent = true,
					   .is_in_step = message->is_in_step,
					   .is_made_up = message->kind == PM_AGENT_MADE_UP_BURST,
					   .burst = part });
}

/** perf's order of PM_UNWIND_REGISTERS: ax, bx, cx, dx, si, di, bp, sp, ip, flags, cs, ss, r8... */
static void pack_registers(const struct pm_agent_message *message, const uint8_t *values,
			   struct pm_packer *out)
{
	static const uint8_t first[] = { PM_X86_RAX, PM_X86_RBX, PM_X86_RCX, PM_X86_RDX,
					 PM_X86_RSI, PM_X86_RDI, PM_X86_RBP, PM_X86_RSP };
	pm_pack_u64(out, PERF_SAMPLE_REGS_ABI_64);
	for (size_t i = 0; i < PM_COUNTOF(first); i++)
		pm_buffer_bytes(&out->bytes, values + first[i] * sizeof(uint64_t),
				sizeof(uint64_t));
	pm_pack_u64(out, message->ip);
	pm_buffer_bytes(&out->bytes, values + PM_X86_REGISTER_COUNT * sizeof(uint64_t),
			sizeof(uint64_t));
	pm_buffer_fill(&out->bytes, 0, 2 * sizeof(uint64_t));
	pm_buffer_bytes(&out->bytes, values + sizeof(first) * sizeof(uint64_t),
			sizeof(first) * sizeof(uint64_t));
}

/** With its stack, as the kernel gives one for --call-graph dwarf, or for unwinding at once. */
static void add_sample(struct pm_translator *translator, const struct pm_agent_process *process,
		       const struct pm_agent_message *message, struct pm_cursor body)
{
	struct pm_packer *out = &translator->records;
	uint64_t fields = translator->plan->first->attr.sample_type;
	bool has_stack = fields & PERF_SAMPLE_CALLCHAIN;
	const uint8_t *registers =
		has_stack ? pm_cursor_bytes(&body, PM_AGENT_REGISTERS * sizeof(uint64_t)) : NULL;
	if (body.overrun)
		return;
	const struct pm_record_stamp stamp = stamp_of(translator, process, message, SAMPLE_RANK);
	size_t start = pm_pack_record_begin(out, PM_RECORD_SAMPLE, PM_MODE_USER);
	pm_pack_u64(out, message->ip);
	pm_pack_stamp(stamp, fields, out);
	pm_pack_u64(out, message->period_ns);
	if (has_stack) {
		size_t stack_bytes = pm_cursor_left(&body);
		pm_pack_u64(out, 0); /* the call chain */
		pack_registers(message, registers, out);
		pm_pack_u64(out, stack_bytes);
		pm_buffer_bytes(&out->bytes, pm_cursor_bytes(&body, stack_bytes), stack_bytes);
		if (stack_bytes)
			pm_pack_u64(out, stack_bytes);
	}
	pm_pack_record_end(out, start);
}

struct pm_error *pm_translate(struct pm_translator *translator, struct pm_agent_process *process,
			      const struct pm_agent_message *message, bool is_wanted)
{
	const struct pm_cursor body =
		pm_cursor_over(message + 1, message->size - sizeof(*message), false);
	bool is_burst = message->kind == PM_AGENT_BURST || message->kind == PM_AGENT_MADE_UP_BURST;
	if (translator->reports_tasks)
		PM_TRY(name_thread(translator, process, message));
	if (message->kind == PM_AGENT_MAPS && translator->reports_tasks)
		PM_TRY(add_mappings(translator, process, message, body));
	if (is_wanted && is_burst && translator->plan->looks_ahead)
		add_burst(translator, process, message, body);
	if (is_wanted && message->kind == PM_AGENT_SAMPLE && !translator->plan->looks_ahead)
		add_sample(translator, process, message, body);
	return pm_buffer_check(&translator->records.bytes);
}

void pm_agent_process_fini(struct pm_agent_process *process)
{
	pm_map_fini(&process->thread_names);
	pm_map_fini(&process->mappings);
}
