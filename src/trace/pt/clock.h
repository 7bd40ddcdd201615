/*
 * Follows the time stamp counter through a trace. TSC packets give it whole, now and then. Between
 * them MTC packets count the ticks of the crystal, and CYC packets the core's cycles.
 */
#ifndef PM_TRACE_PT_CLOCK_H
#define PM_TRACE_PT_CLOCK_H

#include "trace/setup.h"

/** All zeros knows no time. */
struct pm_pt_clock {
	uint64_t tsc;
	uint64_t stated_tsc; /* by the last TSC packet */

	bool knows_crystal;
	uint64_t crystal_base_tsc;
	uint64_t crystal_ticks; /* since then */
	uint8_t last_mtc;
	uint8_t known_mtc_bits; /* of last_mtc */

	uint8_t core_ratio;
	uint64_t cycles_base_tsc;
	uint64_t cycles; /* since then */
};

void pm_pt_clock_set(struct pm_pt_clock *clock, uint64_t tsc);
/** A TMA packet says where the crystal stood at the TSC packet before it. */
void pm_pt_clock_align(struct pm_pt_clock *clock, const struct pm_pt_setup *setup, uint16_t crystal,
		       uint16_t fast_count);
void pm_pt_clock_tick(struct pm_pt_clock *clock, const struct pm_pt_setup *setup, uint8_t mtc);
void pm_pt_clock_set_ratio(struct pm_pt_clock *clock, uint8_t core_ratio);
void pm_pt_clock_add_cycles(struct pm_pt_clock *clock, const struct pm_pt_setup *setup,
			    uint64_t cycles);

#endif
