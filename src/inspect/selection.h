/* The filters that perf's reading tools have on top of the pipeline's. All zeros takes all. */
#ifndef PM_INSPECT_SELECTION_H
#define PM_INSPECT_SELECTION_H

#include "base/vector.h"

struct pm_name_list {
	const char *const *names;
	size_t count;
};

struct pm_cpu_range {
	uint64_t first;
	uint64_t last;
};

struct pm_selection {
	PM_VECTOR(struct pm_cpu_range) cpus;
	struct pm_name_list objects; /* paths or base names */
	struct pm_name_list symbols;
};

/** Adds "3" or "0-7". */
struct pm_error *pm_selection_add_cpus(struct pm_selection *selection, const char *text);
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
void pm_selection_fini(struct pm_selection *selection);

#endif
