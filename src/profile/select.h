/* Taking part of a stack profile: some of its stacks, with some of their labels. */
#ifndef PM_PROFILE_SELECT_H
#define PM_PROFILE_SELECT_H

#include "profile/stacks.h"

/* No process of a 64-bit system has an address from here on. */
#define PM_LOWEST_KERNEL_VADDR UINT64_C(0xff00000000000000)

/** Each array has a flag for every id of its table in the profile. NULL takes everything. */
struct pm_stack_selection {
	const bool *events;
	const bool *label_sets;
	const bool *modules;	  /* a stack is taken when one of its frames is in one of these */
	const bool *label_keys;	  /* by string: the labels that the stacks keep */
	bool drops_kernel_frames; /* and with them, the stacks that have no others */
};

/** As pm_stack_profile_merge(), but @into gets nothing that only the other stacks refer to. */
struct pm_error *pm_stack_profile_add_selected(struct pm_stack_profile *into,
					       const struct pm_stack_profile *from,
					       const struct pm_stack_selection *selection,
					       uint64_t weight);

#endif
