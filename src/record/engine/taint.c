#include "record/engine/taint.h"

enum pm_taint_verdict pm_taint_propagate(struct pm_x86_vector_set *unknown,
					 const struct pm_x86_flow *flow, struct pm_shadow *shadow,
					 uint64_t vaddr, size_t size)
{
	bool is_unknown = flow->uses_x87 || (flow->reads.lows & unknown->lows) ||
			  (flow->reads.highs & unknown->highs) ||
			  (flow->reads.masks & unknown->masks) ||
			  (flow->reads_memory && pm_shadow_has_unknown(shadow, vaddr, size));
	if (is_unknown && (flow->uses_x87 || flow->writes_other_registers)) {
		shadow->failure = PM_BURST_AT_UNKNOWN_VALUE;
		return PM_TAINT_END;
	}
	if (flow->writes_memory && !pm_shadow_mark(shadow, vaddr, size, is_unknown))
		return PM_TAINT_END;
	if (is_unknown) {
		unknown->lows |= flow->writes.lows;
		unknown->highs |= flow->writes.highs;
		unknown->masks |= flow->writes.masks;
		return PM_TAINT_SKIP;
	}
	unknown->lows &= ~flow->writes.lows;
	unknown->highs &= ~flow->writes.highs;
	unknown->masks &= (uint8_t)~flow->writes.masks;
	return PM_TAINT_RUN;
}
