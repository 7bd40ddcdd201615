/* The count at the end of a line of folded stacks: 12, 0.25 or 1.5e+06. */
#ifndef PM_FORMAT_FOLDED_COUNT_H
#define PM_FORMAT_FOLDED_COUNT_H

#include "base/macros.h"

struct pm_folded_count {
	uint64_t value;
	unsigned scale;	   /* see profile/fractions.h */
	bool is_too_small; /* it is not 0, but was rounded to that */
};

/** Cuts the count and the blanks before it off @line. False if it has none. */
bool pm_folded_take_count(char *line, struct pm_folded_count *out);

#endif
