#include "perfdata/encode.h"

static void word_if(struct pm_packer *packer, uint64_t is_present, uint64_t value)
{
	if (is_present)
		pm_pack_u64(packer, value);
}

static void pair_if(struct pm_packer *packer, uint64_t is_present, int32_t first, int32_t second)
{
	if (is_present) {
		pm_pack_u32(packer, (uint32_t)first);
		pm_pack_u32(packer, (uint32_t)second);
	}
}

static void pack_words(struct pm_packer *packer, const struct pm_words *words)
{
	pm_buffer_bytes(&packer->bytes, words->bytes, 8 * words->count);
}

static void pack_counters(struct pm_packer *packer, const struct pm_counters *counters)
{
	if (counters->format & PM_READ_GROUP) {
		pm_pack_u64(packer, counters->count);
		word_if(packer, counters->format & PM_READ_TIME_ENABLED, counters->time_enabled_ns);
		word_if(packer, counters->format & PM_READ_TIME_RUNNING, counters->time_running_ns);
	}
	pack_words(packer, &counters->words);
}

static void pack_branches(struct pm_packer *packer, const struct pm_attr *attr,
			  const struct pm_sample *sample)
{
	pm_pack_u64(packer, pm_sample_branch_count(sample));
	word_if(packer, attr->branch_sample_type & PM_BRANCH_HW_INDEX,
		sample->branch_hardware_index);
	pack_words(packer, &sample->branches);
	pack_words(packer, &sample->branch_counters);
}

static void pack_registers(struct pm_packer *packer, const struct pm_registers *registers)
{
	pm_pack_u64(packer, registers->abi);
	pack_words(packer, &registers->values);
}

static void pack_user_stack(struct pm_packer *packer, const struct pm_sample *sample)
{
	pm_pack_u64(packer, sample->user_stack_capacity);
	pm_buffer_bytes(&packer->bytes, sample->user_stack.bytes, sample->user_stack.size);
	pm_buffer_fill(&packer->bytes, 0, sample->user_stack_capacity - sample->user_stack.size);
	word_if(packer, sample->user_stack_capacity, sample->user_stack.size);
}

static void pack_tail(struct pm_packer *packer, uint64_t fields, const struct pm_sample *sample)
{
	if (fields & PM_SAMPLE_REGS_USER)
		pack_registers(packer, &sample->user_registers);
	if (fields & PM_SAMPLE_STACK_USER)
		pack_user_stack(packer, sample);
	word_if(packer, fields & (PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT), sample->weight);
	word_if(packer, fields & PM_SAMPLE_DATA_SRC, sample->data_source);
	word_if(packer, fields & PM_SAMPLE_TRANSACTION, sample->transaction);
	if (fields & PM_SAMPLE_REGS_INTR)
		pack_registers(packer, &sample->interrupt_registers);
	word_if(packer, fields & PM_SAMPLE_PHYS_ADDR, sample->physical_address);
	word_if(packer, fields & PM_SAMPLE_CGROUP, sample->cgroup);
	word_if(packer, fields & PM_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
	word_if(packer, fields & PM_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
	if (fields & PM_SAMPLE_AUX) {
		pm_pack_u64(packer, sample->aux.size);
		pm_buffer_bytes(&packer->bytes, sample->aux.bytes, sample->aux.size);
	}
}

static void pack_ids_and_cpu(struct pm_packer *packer, uint64_t fields,
			     const struct pm_record_id *who)
{
	word_if(packer, fields & PM_SAMPLE_ID, who->id);
	word_if(packer, fields & PM_SAMPLE_STREAM_ID, who->stream_id);
	pair_if(packer, fields & PM_SAMPLE_CPU, who->cpu, 0);
}

void pm_pack_sample(struct pm_packer *packer, const struct pm_attr *attr,
		    const struct pm_sample *sample)
{
	uint64_t fields = attr->sample_type;
	word_if(packer, fields & PM_SAMPLE_IDENTIFIER, sample->who.id);
	word_if(packer, fields & PM_SAMPLE_IP, sample->ip);
	pair_if(packer, fields & PM_SAMPLE_TID, sample->who.pid, sample->who.tid);
	word_if(packer, fields & PM_SAMPLE_TIME, sample->who.time_ns);
	word_if(packer, fields & PM_SAMPLE_ADDR, sample->data_vaddr);
	pack_ids_and_cpu(packer, fields, &sample->who);
	word_if(packer, fields & PM_SAMPLE_PERIOD, sample->period);
	if (fields & PM_SAMPLE_READ)
		pack_counters(packer, &sample->counters);
	if (fields & PM_SAMPLE_CALLCHAIN) {
		pm_pack_u64(packer, sample->callchain.count);
		pack_words(packer, &sample->callchain);
	}
	if (fields & PM_SAMPLE_RAW) {
		pm_pack_u32(packer, (uint32_t)sample->raw.size);
		pm_buffer_bytes(&packer->bytes, sample->raw.bytes, sample->raw.size);
	}
	if (fields & PM_SAMPLE_BRANCH_STACK)
		pack_branches(packer, attr, sample);
	pack_tail(packer, fields, sample);
}

void pm_pack_trailer(struct pm_packer *packer, const struct pm_attr *attr,
		     const struct pm_record_id *who)
{
	uint64_t fields = pm_attr_has(attr, PM_ATTR_SAMPLE_ID_ALL) ? attr->sample_type : 0;
	pair_if(packer, fields & PM_SAMPLE_TID, who->pid, who->tid);
	word_if(packer, fields & PM_SAMPLE_TIME, who->time_ns);
	pack_ids_and_cpu(packer, fields, who);
	word_if(packer, fields & PM_SAMPLE_IDENTIFIER, who->id);
}

/** Old recorders left the trailer off the records that they made up, which end in a name. */
static size_t end_of_name(const struct pm_record *record)
{
	struct pm_mmap_record mmap;
	struct pm_comm_record comm;
	const char *name = NULL;
	if (record->type == PM_RECORD_MMAP || record->type == PM_RECORD_MMAP2)
		name = pm_record_mmap(record, &mmap) ? mmap.path : NULL;
	else if (record->type == PM_RECORD_COMM)
		name = pm_record_comm(record, &comm) ? comm.name : NULL;
	return name ? (size_t)((const uint8_t *)name - record->bytes) + strlen(name) + 1 : 0;
}

bool pm_record_contents(const struct pm_record *record, struct pm_bytes *out)
{
	size_t trailer_size = record->event->trailer_size;
	size_t end = end_of_name(record);
	if (!end && record->size < PM_RECORD_HEADER_SIZE + trailer_size)
		return false;
	if (!end)
		end = pm_record_trailer_end(record, trailer_size) - trailer_size;
	*out = (struct pm_bytes){ record->bytes + PM_RECORD_HEADER_SIZE,
				  end - PM_RECORD_HEADER_SIZE };
	return true;
}
