/*
 * Tests a file against the addresses in a recording that has no id for it. In the build that ran,
 * every sampled address starts an instruction, and return addresses follow calls.
 */
#ifndef PM_MACHINE_FIT_H
#define PM_MACHINE_FIT_H

#include "base/input.h"
#include "object/module/module.h"

/**
 * Borrows @input, and reads it apart from any other reader. *out is NULL for a pipe. Unless it
 * @doubts_ids, it is not run on a file whose id the recording lists.
 */
struct pm_error *pm_fit_test_new(const struct pm_input *input, bool doubts_ids,
				 struct pm_fit_test **out);
void pm_fit_test_free(struct pm_fit_test *test);

#endif
