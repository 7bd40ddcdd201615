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

void pm_off_cpu_restate(struct pm_record *record, const struct pm_off_cpu_wait *wait,
			uint8_t *bytes)
{
	const struct pm_event *event = record->event;
	record->bytes = memcpy(bytes, record->bytes, record->size);
	record->misc = PM_MODE_USER;
	pm_store_uint(bytes + sizeof(record->type), sizeof(record->misc), record->misc,
		      record->swap);
	if (pm_event_samples(event, PM_SAMPLE_IP)) {
		size_t at =
			PM_RECORD_HEADER_SIZE + 8 * pm_event_samples(event, PM_SAMPLE_IDENTIFIER);
		/* The chain starts with the marker of user space. */
		uint64_t ip = wait->callchain.count > 1 ? pm_words_at(&wait->callchain, 1) : 0;
		pm_store_uint(bytes + at, 8, ip, record->swap);
	}
	if (event->tid_at) {
		pm_store_uint(bytes + event->tid_at, 4, (uint32_t)wait->pid, record->swap);
		pm_store_uint(bytes + event->tid_at + 4, 4, (uint32_t)wait->tid, record->swap);
	}
	if (event->period_at)
		pm_store_uint(bytes + event->period_at, 8, wait->duration_ns, record->swap);
}
