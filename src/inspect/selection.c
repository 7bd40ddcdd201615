#include "inspect/selection.h"

#include "base/text.h"

struct pm_error *pm_selection_check(const struct pm_selection *selection, bool has_cpus)
{
	if (selection->cpus.count && !has_cpus)
		return pm_error_new(PM_EEMPTY, "--cpu needs each sample's processor, which perf "
					       "record stores with --sample-cpu or -a");
	return NULL;
}

bool pm_selection_takes_cpu(const struct pm_selection *selection, int32_t cpu)
{
	PM_VECTOR_EACH(range, &selection->cpus) {
		if (cpu >= 0 && (uint64_t)cpu >= range->first && (uint64_t)cpu <= range->last)
			return true;
	}
	return !selection->cpus.count;
}

static bool takes(const pm_string_list *list, const char *name)
{
	for (size_t i = 0; name && i < list->count; i++) {
		if (pm_text_equal(list->items[i], name))
			return true;
	}
	return !list->count;
}

bool pm_selection_takes_code(const struct pm_selection *selection, const char *object,
			     const char *symbol)
{
	return takes(&selection->symbols, symbol) &&
	       (takes(&selection->objects, object) ||
		takes(&selection->objects, pm_text_base_name(object)));
}
