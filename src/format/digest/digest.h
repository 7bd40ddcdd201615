/* The digest: stack and branch counts to merge and to symbolize later. See docs/digest.md. */
#ifndef PM_FORMAT_DIGEST_DIGEST_H
#define PM_FORMAT_DIGEST_DIGEST_H

#include "base/input.h"
#include "profile/branch_set.h"
#include "profile/stacks.h"

#define PM_DIGEST_VERSION 1
#define PM_DIGEST_MAX_EVENTS 16384

/* The numbers of the format. */
enum { PM_DIGEST_MODULE_IS_GUEST = 1, PM_DIGEST_MODULE_PATH_IS_STALE = 2 };
enum {
	PM_DIGEST_EVENT_IS_BARE = 1,
	PM_DIGEST_EVENT_IS_DEFAULT = 2,
	PM_DIGEST_EVENT_HAS_PERIOD = 4,
	PM_DIGEST_EVENT_LACKS_PERIODS = 8
};

bool pm_digest_recognizes(const struct pm_input *input);

/** Appends a whole digest, whose bytes follow from the content alone. Sorts @branches. */
struct pm_error *pm_digest_write(const struct pm_stack_profile *stacks,
				 struct pm_branch_set *branches, struct pm_buffer *out);

/** Adds @weight times the digest in @input to @stacks and @branches. Either may be NULL. */
struct pm_error *pm_digest_read(struct pm_input *input, uint64_t weight,
				struct pm_stack_profile *stacks, struct pm_branch_set *branches);

#endif
