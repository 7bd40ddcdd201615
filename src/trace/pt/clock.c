#include "trace/pt/clock.h"

#define TMA_CRYSTAL_BITS 16
/* An estimate can run a little ahead of the TSC packet that follows it. */
#define MAX_SLIP_TICKS 0x10000

static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return value / denominator * numerator + value % denominator * numerator / denominator;
}

static void restart_cycles(struct pm_pt_clock *clock, uint64_t tsc)
{
	clock->cycles_base_tsc = tsc;
	clock->cycles = 0;
}

void pm_pt_clock_set(struct pm_pt_clock *clock, uint64_t tsc)
{
	if (clock->tsc - tsc > MAX_SLIP_TICKS)
		clock->tsc = tsc;
	clock->stated_tsc = tsc;
	clock->knows_crystal = false;
	restart_cycles(clock, tsc);
}

void pm_pt_clock_align(struct pm_pt_clock *clock, const struct pm_pt_setup *setup, uint16_t crystal,
		       uint16_t fast_count)
{
	if (!clock->stated_tsc || !setup->tsc_numerator || !setup->tsc_denominator)
		return;
	uint64_t since_mtc = crystal & ((1U << setup->mtc_shift) - 1);
	clock->knows_crystal = true;
	clock->crystal_base_tsc = clock->stated_tsc - fast_count -
				  scale(since_mtc, setup->tsc_numerator, setup->tsc_denominator);
	clock->crystal_ticks = 0;
	clock->last_mtc = (uint8_t)(crystal >> setup->mtc_shift);
	clock->known_mtc_bits = (uint8_t)((1U << (TMA_CRYSTAL_BITS - setup->mtc_shift)) - 1);
}

void pm_pt_clock_tick(struct pm_pt_clock *clock, const struct pm_pt_setup *setup, uint8_t mtc)
{
	if (!clock->knows_crystal)
		return;
	uint64_t periods = (uint8_t)(mtc - clock->last_mtc) & clock->known_mtc_bits;
	clock->crystal_ticks += periods << setup->mtc_shift;
	clock->last_mtc = mtc;
	clock->known_mtc_bits = UINT8_MAX;
	uint64_t tsc = clock->crystal_base_tsc +
		       scale(clock->crystal_ticks, setup->tsc_numerator, setup->tsc_denominator);
	clock->tsc = PM_MAX(clock->tsc, tsc);
	restart_cycles(clock, tsc);
}

void pm_pt_clock_set_ratio(struct pm_pt_clock *clock, uint8_t core_ratio)
{
	if (core_ratio != clock->core_ratio)
		restart_cycles(clock, clock->tsc);
	clock->core_ratio = core_ratio;
}

void pm_pt_clock_add_cycles(struct pm_pt_clock *clock, const struct pm_pt_setup *setup,
			    uint64_t cycles)
{
	if (!clock->core_ratio || !clock->tsc)
		return;
	clock->cycles += cycles;
	uint64_t tsc = clock->cycles_base_tsc +
		       scale(clock->cycles, setup->nominal_ratio, clock->core_ratio);
	clock->tsc = PM_MAX(clock->tsc, tsc);
}
