#include "perfdata/burst_facts.h"

#include "base/text.h"
#include "perfdata/features.h"

/*
 * A fact is an AUX record, since every reader of perf.data knows its size and passes over it. The
 * kernel uses only the low half of the flags; the high half has this mark and the fact's number.
 */
#define MARK UINT64_C(0x4c41) /* "LA" */
#define MARK_SHIFT 48
#define NUMBER_SHIFT 32
#define MAX_OLD_WEIGHT 256

void pm_pack_burst_fact(struct pm_packer *out, struct pm_burst_fact fact)
{
	pm_pack_u64(out, fact.vaddr);
	pm_pack_u64(out, fact.amount);
	pm_pack_u64(out, MARK << MARK_SHIFT | (uint64_t)fact.number << NUMBER_SHIFT);
}

bool pm_record_burst_fact(const struct pm_record *record, struct pm_burst_fact *out)
{
	if (record->type != PM_RECORD_AUX || !record->event)
		return false;
	struct pm_cursor body = pm_record_body(record);
	out->vaddr = pm_cursor_u64(&body);
	out->amount = pm_cursor_u64(&body);
	uint64_t flags = pm_cursor_u64(&body);
	out->number = (uint16_t)(flags >> NUMBER_SHIFT);
	return flags >> MARK_SHIFT == MARK && out->number < PM_FACT_COUNT;
}

enum pm_branch_origin pm_branch_origin_of(const struct pm_header *header)
{
	struct pm_cursor list = pm_feature_cursor(header, PM_FEATURE_CPU_PMU_CAPABILITIES);
	enum pm_branch_origin origin = PM_BRANCHES_FROM_HARDWARE;
	for (uint32_t left = pm_cursor_u32(&list); left && !list.overrun; left--) {
		const char *name = pm_feature_string(&list);
		pm_feature_string(&list);
		if (pm_text_equal(name, PM_BURST_FACTS_CAPABILITY))
			return PM_BRANCHES_FROM_LOOK_AHEAD;
		if (pm_text_equal(name, PM_COMPUTED_BRANCHES_CAPABILITY))
			origin = PM_BRANCHES_FROM_OLD_LOOK_AHEAD;
	}
	return origin;
}

uint64_t pm_burst_weight(enum pm_branch_origin origin, const struct pm_event *event,
			 uint64_t period)
{
	if (origin != PM_BRANCHES_FROM_OLD_LOOK_AHEAD)
		return 1;
	uint64_t tick = event->attr.sample_period;
	/* At a frequency, only a timer's ticks all have the same period. */
	if (tick && pm_attr_has(&event->attr, PM_ATTR_FREQ))
		tick = pm_event_counts_time(event) ? PM_NS_PER_SECOND / tick : 0;
	if (!tick)
		return 1;
	return PM_MAX(PM_MIN(pm_saturating_add(period, tick / 2) / tick, MAX_OLD_WEIGHT), 1);
}
