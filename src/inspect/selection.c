#include "inspect/selection.h"

#include "base/text.h"

struct pm_error *pm_selection_add_cpus(struct pm_selection *selection, const char *text)
{
	struct pm_cpu_range range = { 0 };
	const char *next = text;
	bool is_valid = pm_text_scan_u64(&next, 10, &range.first);
	range.last = range.first;
	if (is_valid && *next == '-') {
		next++;
		is_valid = pm_text_scan_u64(&next, 10, &range.last);
	}
	if (!is_valid || *next || range.last < range.first)
		return pm_error_new(PM_EUSAGE, "--cpu takes a list such as 0,2-5, not '%s'", text);
	return PM_VECTOR_PUSH(&selection->cpus, range);
}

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

static bool takes(const struct pm_name_list *list, const char *name)
{
	for (size_t i = 0; name && i < list->count; i++) {
		if (pm_text_equal(list->names[i], name))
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

void pm_selection_fini(struct pm_selection *selection)
{
	PM_VECTOR_FINI(&selection->cpus);
}
