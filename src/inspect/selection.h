/* The filters that perf's reading tools have on top of the pipeline's. All zeros takes all. */
#ifndef PM_INSPECT_SELECTION_H
#define PM_INSPECT_SELECTION_H

#include "base/string_list.h"

struct pm_cpu_range {
	uint64_t first;
	uint64_t last;
};

/** Its lists are borrowed. */
struct pm_selection {
	PM_VECTOR(struct pm_cpu_range) cpus;
	pm_string_list objects; /* paths or base names */
	pm_string_list symbols;
};

/** Fails when processors are chosen for samples that do not say where they ran. */
struct pm_error *pm_selection_check(const struct pm_selection *selection, bool has_cpus);
bool pm_selection_takes_cpu(const struct pm_selection *selection, int32_t cpu);

static inline bool pm_selection_needs_names(const struct pm_selection *selection)
{
	return selection->objects.count || selection->symbols.count;
}

/** @symbol may be NULL. */
bool pm_selection_takes_code(const struct pm_selection *selection, const char *object,
			     const char *symbol);

#endif
