/* What `perf record --kcore` saved beside the inputs of a rewrite, on its way to the output. */
#ifndef PM_REWRITE_KERNEL_COPIES_H
#define PM_REWRITE_KERNEL_COPIES_H

#include "base/input.h"
#include "base/notes.h"
#include "base/output.h"
#include "base/vector.h"

/** A machine is 0 for the recorded one, and else the pid of a guest's hypervisor. */
struct pm_kernel_copy {
	const struct pm_input *input;
	uint32_t old_machine;
	uint32_t new_machine;
};

/** All zeros is an empty one. */
struct pm_kernel_copies {
	PM_VECTOR(struct pm_kernel_copy) list;
};

/** Does nothing if the input has no such copy. It must outlive @copies. */
struct pm_error *pm_kernel_copies_add(struct pm_kernel_copies *copies, struct pm_kernel_copy copy);
/** Commits @output, which goes to @path. Any copies make a folder of it, as in perf. */
struct pm_error *pm_kernel_copies_commit(const struct pm_kernel_copies *copies,
					 struct pm_output *output, const char *path,
					 struct pm_notes *notes);
void pm_kernel_copies_fini(struct pm_kernel_copies *copies);

#endif
