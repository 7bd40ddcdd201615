/*
 * The samples of `perf record --off-cpu`, as perf writes them from 6.16 on. Each is one wait, or
 * the sum of several short ones. A BPF program writes it while another task runs, so the record's
 * own fields are not those of the waiting thread. The true ones are in the raw bytes.
 */
#ifndef PM_PERFDATA_OFF_CPU_H
#define PM_PERFDATA_OFF_CPU_H

#include "base/text.h"
#include "perfdata/record.h"

struct pm_off_cpu_wait {
	int32_t pid;
	int32_t tid;
	uint64_t duration_ns;
	struct pm_words callchain;
	uint64_t cgroup;
};

static inline bool pm_event_has_raw_waits(const struct pm_event *event)
{
	const uint64_t layout = PM_SAMPLE_READ | PM_SAMPLE_CALLCHAIN | PM_SAMPLE_RAW;
	return event->attr.config == PM_SOFTWARE_BPF_OUTPUT &&
	       event->attr.type == PM_EVENT_SOFTWARE &&
	       (event->attr.sample_type & layout) == PM_SAMPLE_RAW &&
	       pm_text_equal(event->name, "offcpu-time");
}

/** Whether the event's samples have call chains, in the usual field or in such raw bytes. */
bool pm_event_has_callchains(const struct pm_event *event);

/** @record is a sample of such an event. False when it is cut short. */
bool pm_off_cpu_decode(const struct pm_record *record, struct pm_off_cpu_wait *out);
/**
 * Copies @record to @bytes, which has room for it, and points it there. The copy is a user-mode
 * sample with the thread, the period and the address of @wait.
 */
void pm_off_cpu_restate(struct pm_record *record, const struct pm_off_cpu_wait *wait,
			uint8_t *bytes);

#endif
