/* A thread at one moment: its name and what its addresses mean. Immutable for workers. */
#ifndef PM_MACHINE_VIEW_H
#define PM_MACHINE_VIEW_H

#include "machine/space.h"
#include "perfdata/record.h"

struct pm_view {
	uint64_t serial; /* unique in the recording and never 0: the key for caches */
	uint64_t layout; /* the same, but shared by views in which all addresses mean the same */
	int32_t pid;
	int32_t tid;
	const char *comm;	  /* lives as long as the recording; ":TID" when never named */
	const char *process_comm; /* of the main thread */
	bool is_guest;
	uint32_t machine_pid; /* the hypervisor, for a guest */
	struct pm_space *user;
	struct pm_space *kernel;
	/* Samples taken inside execve still carry the user frames of the old program. */
	struct pm_space *before_exec;
	const struct pm_module *program;  /* the process's executable, or NULL */
	const struct pm_module *jit_dump; /* the last jitdump that it mapped, or NULL */
	uint64_t started_ns; /* of its fork or exec; 0 when that was before the recording */

	/* For the sequencer alone, on a cache line of their own. */
	_Alignas(64) size_t references;
	uint64_t last_batch;
};

/** The space for addresses of @mode. Guest and host addresses never meet the other's mappings. */
static inline const struct pm_space *pm_view_space(const struct pm_view *view,
						   enum pm_cpu_mode mode)
{
	if (mode == PM_MODE_HYPERVISOR || pm_mode_is_guest(mode) != view->is_guest)
		return NULL;
	return pm_mode_is_kernel(mode) ? view->kernel : view->user;
}

/** For addresses whose mode is not recorded, such as branch entries: user first, then kernel. */
static inline const struct pm_mapping *pm_view_find(const struct pm_view *view, uint64_t vaddr)
{
	const struct pm_mapping *mapping = pm_space_find(view->user, vaddr);
	return mapping ? mapping : pm_space_find(view->kernel, vaddr);
}

void pm_view_release(struct pm_view *view);

#endif
