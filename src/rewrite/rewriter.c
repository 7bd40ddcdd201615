#include "rewrite/rewriter.h"

/* The bytes of an attr that struct pm_attr describes. */
#define DECODED_ATTR_SIZE 110
#define ROUND_BYTES (512 * PM_KIB)

struct pm_error *pm_rewriter_start(struct pm_rewriter *rewriter, struct pm_output *output,
				   bool swap)
{
	rewriter->record.swap = rewriter->build_ids.swap = rewriter->aux_index.swap = swap;
	return pm_writer_new(output, &(struct pm_writer_options){ .swap = swap },
			     &rewriter->writer);
}

void pm_rewriter_fini(struct pm_rewriter *rewriter)
{
	pm_writer_free(rewriter->writer);
	pm_packer_fini(&rewriter->record);
	pm_packer_fini(&rewriter->build_ids);
	pm_packer_fini(&rewriter->aux_index);
	PM_VECTOR_FINI(&rewriter->events);
}

struct pm_new_event pm_new_event_from(const struct pm_event *event)
{
	struct pm_new_event copy = { .attr = event->attr,
				     .name = event->name,
				     .ids = event->ids,
				     .id_count = event->id_count };
	/* The records are in order from here on. */
	copy.attr.flags &= ~(UINT64_C(1) << PM_ATTR_WRITE_BACKWARD);
	size_t end = event->raw_attr_size;
	while (end > DECODED_ATTR_SIZE && !event->raw_attr[end - 1])
		end--;
	if (end > DECODED_ATTR_SIZE)
		copy.newer_fields = (struct pm_bytes){ event->raw_attr + DECODED_ATTR_SIZE,
						       end - DECODED_ATTR_SIZE };
	return copy;
}

void pm_new_event_forget_format(struct pm_new_event *event)
{
	if (event->attr.type == PM_EVENT_TRACEPOINT)
		event->attr.type = PM_EVENT_RAW;
}

size_t pm_new_event_attr_size(const struct pm_new_event *event)
{
	return PM_MAX(PM_PORTABLE_ATTR_SIZE,
		      PM_ALIGN_UP(DECODED_ATTR_SIZE + event->newer_fields.size, 8));
}

/** Big-endian compilers fill a bit field from the top, and keep the order within each field. */
static uint64_t big_endian_flags(uint64_t flags)
{
	uint64_t precise_ip = (flags >> PM_ATTR_PRECISE_IP) & 3;
	uint64_t stored = precise_ip << (64 - PM_ATTR_PRECISE_IP - 2);
	flags &= ~(UINT64_C(3) << PM_ATTR_PRECISE_IP);
	for (unsigned bit = 0; bit < 64; bit++)
		stored |= ((flags >> bit) & 1) << (63 - bit);
	return stored;
}

static void pack_attr(struct pm_packer *packer, const struct pm_new_event *event, size_t size)
{
	const struct pm_attr *attr = &event->attr;
	bool is_big_endian = packer->swap != PM_HOST_IS_BIG_ENDIAN;
	pm_pack_u32(packer, attr->type);
	pm_pack_u32(packer, (uint32_t)size);
	pm_pack_u64(packer, attr->config);
	pm_pack_u64(packer, attr->sample_period);
	pm_pack_u64(packer, attr->sample_type);
	pm_pack_u64(packer, attr->read_format);
	pm_pack_u64(packer, is_big_endian ? big_endian_flags(attr->flags) : attr->flags);
	pm_pack_u32(packer, attr->wakeup);
	pm_pack_u32(packer, attr->breakpoint_type);
	pm_pack_u64(packer, attr->config1);
	pm_pack_u64(packer, attr->config2);
	pm_pack_u64(packer, attr->branch_sample_type);
	pm_pack_u64(packer, attr->user_register_mask);
	pm_pack_u32(packer, attr->user_stack_size);
	pm_pack_u32(packer, (uint32_t)attr->clock_id);
	pm_pack_u64(packer, attr->interrupt_register_mask);
	pm_pack_u32(packer, attr->aux_watermark);
	pm_pack_u16(packer, attr->max_stack);
	pm_buffer_bytes(&packer->bytes, event->newer_fields.bytes, event->newer_fields.size);
	pm_buffer_fill(&packer->bytes, 0, size - DECODED_ATTR_SIZE - event->newer_fields.size);
}

struct pm_error *pm_rewriter_add_event(struct pm_rewriter *rewriter,
				       const struct pm_new_event *event)
{
	PM_SCOPED(pm_packer) attr = { .swap = rewriter->record.swap };
	pack_attr(&attr, event, pm_new_event_attr_size(event));
	PM_TRY(pm_buffer_check(&attr.bytes));
	PM_TRY(pm_writer_add_event(rewriter->writer, attr.bytes.data, attr.bytes.size, event->ids,
				   event->id_count));
	return PM_VECTOR_PUSH(&rewriter->events, *event);
}

void pm_rewriter_add_build_id(struct pm_rewriter *rewriter, const struct pm_build_id_entry *entry)
{
	if (entry->id.size)
		pm_pack_build_id(&rewriter->build_ids, entry);
}

struct pm_error *pm_rewriter_set_feature(struct pm_rewriter *rewriter, unsigned feature,
					 const struct pm_packer *section)
{
	PM_TRY(pm_buffer_check(&section->bytes));
	return pm_writer_set_feature(rewriter->writer, feature, section->bytes.data,
				     section->bytes.size);
}

struct pm_error *pm_rewriter_blank_host_name(struct pm_rewriter *rewriter)
{
	PM_SCOPED(pm_packer) section = { .swap = rewriter->record.swap };
	pm_pack_string(&section, "");
	return pm_rewriter_set_feature(rewriter, PM_FEATURE_HOSTNAME, &section);
}

struct pm_error *pm_rewriter_name_events(struct pm_rewriter *rewriter)
{
	size_t attr_size = 0;
	PM_VECTOR_EACH(event, &rewriter->events)
		attr_size = PM_MAX(attr_size, pm_new_event_attr_size(event));
	PM_SCOPED(pm_packer) section = { .swap = rewriter->record.swap };
	pm_pack_u32(&section, (uint32_t)rewriter->events.count);
	pm_pack_u32(&section, (uint32_t)attr_size);
	PM_VECTOR_EACH(event, &rewriter->events) {
		pack_attr(&section, event, attr_size);
		pm_pack_event_description(&section, NULL, 0, event->name, event->ids,
					  event->id_count);
	}
	return pm_rewriter_set_feature(rewriter, PM_FEATURE_EVENT_DESCRIPTION, &section);
}

static struct pm_error *put(struct pm_rewriter *rewriter, const uint8_t *bytes, size_t size)
{
	rewriter->records++;
	rewriter->samples += pm_load_u32(bytes, rewriter->record.swap) == PM_RECORD_SAMPLE;
	PM_TRY(pm_writer_put(rewriter->writer, bytes, size));
	rewriter->round_bytes += size;
	if (rewriter->round_bytes < ROUND_BYTES || rewriter->has_late_records ||
	    !pm_attr_has(&rewriter->events.items[0].attr, PM_ATTR_SAMPLE_ID_ALL))
		return NULL;
	rewriter->round_bytes = 0;
	return pm_writer_end_round(rewriter->writer);
}

/** Old perf left some of its own records unpadded, and perf 7 stops at such a one. */
static struct pm_error *put_padded(struct pm_rewriter *rewriter, const struct pm_record *record)
{
	struct pm_packer *body = pm_rewriter_begin(rewriter, record->type, record->misc);
	pm_buffer_bytes(&body->bytes, record->bytes + PM_RECORD_HEADER_SIZE,
			record->size - PM_RECORD_HEADER_SIZE);
	pm_buffer_fill(&body->bytes, 0, PM_ALIGN_UP(record->size, 8) - record->size);
	return pm_rewriter_end(rewriter);
}

struct pm_error *pm_rewriter_copy(struct pm_rewriter *rewriter, const struct pm_record *record)
{
	if (record->size % 8 && record->type >= PM_RECORD_FIRST_TOOL_TYPE && !record->payload_size)
		return put_padded(rewriter, record);
	if (record->type == PM_RECORD_AUXTRACE && !pm_writer_is_pipe(rewriter->writer)) {
		PM_TRY(pm_writer_flush(rewriter->writer));
		pm_pack_u64(&rewriter->aux_index, pm_writer_size(rewriter->writer));
		pm_pack_u64(&rewriter->aux_index, record->size);
	}
	return put(rewriter, record->bytes, (size_t)record->size + record->payload_size);
}

struct pm_packer *pm_rewriter_begin(struct pm_rewriter *rewriter, uint32_t type, uint16_t misc)
{
	rewriter->record.bytes.size = 0;
	pm_pack_record_begin(&rewriter->record, type, misc);
	return &rewriter->record;
}

struct pm_error *pm_rewriter_end(struct pm_rewriter *rewriter)
{
	struct pm_buffer *bytes = &rewriter->record.bytes;
	PM_TRY(pm_buffer_check(bytes));
	if (!pm_pack_record_end(&rewriter->record, 0))
		return pm_error_new(PM_ELIMIT, "a record would outgrow the format's 64 KiB; record "
					       "with smaller stack dumps or shorter call chains");
	return put(rewriter, bytes->data, bytes->size);
}

struct pm_error *pm_rewriter_end_as(struct pm_rewriter *rewriter, uint32_t event,
				    const struct pm_record_id *who)
{
	struct pm_buffer *bytes = &rewriter->record.bytes;
	pm_buffer_fill(bytes, 0, PM_ALIGN_UP(bytes->size, 8) - bytes->size);
	pm_pack_trailer(&rewriter->record, &rewriter->events.items[event].attr, who);
	return pm_rewriter_end(rewriter);
}

struct pm_error *pm_rewriter_put_sample(struct pm_rewriter *rewriter, uint32_t event, uint16_t misc,
					const struct pm_sample *sample)
{
	pm_pack_sample(pm_rewriter_begin(rewriter, PM_RECORD_SAMPLE, misc),
		       &rewriter->events.items[event].attr, sample);
	return pm_rewriter_end(rewriter);
}

static struct pm_error *set_aux_index(struct pm_rewriter *rewriter)
{
	const struct pm_buffer *entries = &rewriter->aux_index.bytes;
	PM_TRY(pm_buffer_check(entries));
	if (!entries->size)
		return NULL;
	PM_SCOPED(pm_packer) section = { .swap = rewriter->record.swap };
	pm_pack_u64(&section, entries->size / (2 * sizeof(uint64_t)));
	pm_buffer_bytes(&section.bytes, entries->data, entries->size);
	return pm_rewriter_set_feature(rewriter, PM_FEATURE_AUXTRACE, &section);
}

struct pm_error *pm_rewriter_finish(struct pm_rewriter *rewriter)
{
	if (!pm_writer_is_pipe(rewriter->writer)) {
		PM_TRY(pm_rewriter_name_events(rewriter));
		PM_TRY(set_aux_index(rewriter));
	}
	PM_TRY(pm_rewriter_flush_build_ids(rewriter));
	return pm_writer_finish(rewriter->writer);
}

struct pm_error *pm_rewriter_flush_build_ids(struct pm_rewriter *rewriter)
{
	struct pm_buffer *table = &rewriter->build_ids.bytes;
	if (table->size)
		PM_TRY(pm_rewriter_set_feature(rewriter, PM_FEATURE_BUILD_ID,
					       &rewriter->build_ids));
	if (pm_writer_is_pipe(rewriter->writer))
		table->size = 0;
	return pm_buffer_check(table);
}
