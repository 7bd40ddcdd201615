#include "perfdata/off_cpu.h"

bool pm_event_has_callchains(const struct pm_event *event)
{
	return pm_event_samples(event, PM_SAMPLE_CALLCHAIN) || pm_event_has_raw_waits(event);
}

bool pm_off_cpu_decode(const struct pm_record *record, struct pm_off_cpu_wait *out)
{
	struct pm_cursor fields = pm_cursor_over(record->bytes, record->size, record->swap);
	pm_cursor_skip(&fields, record->event->fixed_size);
	struct pm_cursor raw = pm_cursor_slice(&fields, pm_cursor_u32(&fields));
	/* The ids were stored as one word, so their order follows the recorder's byte order. */
	uint64_t ids = pm_cursor_u64(&raw);
	out->pid = (int32_t)ids;
	out->tid = (int32_t)(ids >> 32);
	out->duration_ns = pm_cursor_u64(&raw);
	out->callchain = (struct pm_words){ .count = pm_cursor_u64(&raw), .swap = record->swap };
	out->callchain.bytes = pm_cursor_array(&raw, out->callchain.count, 8);
	out->cgroup = pm_cursor_u64(&raw);
	return !fields.overrun && !raw.overrun;
}

static void store(uint8_t *field, uint64_t value, size_t size, bool swap)
{
	bool is_big_endian = swap != PM_HOST_IS_BIG_ENDIAN;
	for (size_t i = 0; i < size; i++)
		field[is_big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

void pm_off_cpu_restate(struct pm_record *record, const struct pm_off_cpu_wait *wait,
			uint8_t *bytes)
{
	const struct pm_event *event = record->event;
	record->bytes = memcpy(bytes, record->bytes, record->size);
	record->misc = PM_MODE_USER;
	store(bytes + sizeof(record->type), record->misc, sizeof(record->misc), record->swap);
	if (pm_event_samples(event, PM_SAMPLE_IP)) {
		size_t at =
			PM_RECORD_HEADER_SIZE + 8 * pm_event_samples(event, PM_SAMPLE_IDENTIFIER);
		/* The chain starts with the marker of user space. */
		uint64_t ip = wait->callchain.count > 1 ? pm_words_at(&wait->callchain, 1) : 0;
		store(bytes + at, ip, 8, record->swap);
	}
	if (event->tid_at) {
		store(bytes + event->tid_at, (uint32_t)wait->pid, 4, record->swap);
		store(bytes + event->tid_at + 4, (uint32_t)wait->tid, 4, record->swap);
	}
	if (event->period_at)
		store(bytes + event->period_at, wait->duration_ns, 8, record->swap);
}
