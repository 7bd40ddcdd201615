/*
 * Counts are whole numbers, so fractional ones are kept in a smaller unit: 0.25 is 250
 * "thousandths". The unit's name says so, which carries it through pprof files and digests.
 */
#ifndef PM_PROFILE_FRACTIONS_H
#define PM_PROFILE_FRACTIONS_H

#include "base/notes.h"
#include "profile/stacks.h"

/* A scale of N has 3 N decimals. */
#define PM_FRACTION_SCALES 4

const char *pm_fraction_unit(unsigned scale);
/** 0 for an event whose counts are not fractions. */
unsigned pm_fraction_decimals(const struct pm_stack_profile *profile, uint32_t event);
/** Makes one event of those that differ only in their scale. */
struct pm_error *pm_stack_profile_align_fractions(struct pm_stack_profile *profile,
						  struct pm_notes *notes);

#endif
