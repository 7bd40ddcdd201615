#include "profile/branch_set.h"

static int compare_parts(const void *first, const void *second)
{
	const struct pm_branch_profile *a = first;
	const struct pm_branch_profile *b = second;
	int order = PM_COMPARE(pm_branch_profile_has_stacks(b), pm_branch_profile_has_stacks(a));
	return order ? order : strcmp(a->event ? a->event : "", b->event ? b->event : "");
}

struct pm_error *pm_branch_set_add(struct pm_branch_set *set,
				   const struct pm_branch_profile *profile, uint64_t weight)
{
	if (pm_branch_profile_is_empty(profile))
		return NULL;
	size_t index = 0;
	while (index < set->parts.count && compare_parts(&set->parts.items[index], profile))
		index++;
	if (index == set->parts.count)
		PM_TRY(PM_VECTOR_RESIZE(&set->parts, index + 1));
	return pm_branch_profile_merge(&set->parts.items[index], profile, weight);
}

/** The facts about look-ahead all stay, but they name no other binary. */
static struct pm_error *copy_burst_facts(const struct pm_branch_profile *part,
					 const struct pm_build_id *build_id,
					 struct pm_branch_profile *out)
{
	PM_VECTOR_EACH(fact, &part->burst_facts.counts) {
		const struct pm_module *place = &part->modules.modules.items[fact->from_module];
		const struct pm_module *program = &part->modules.modules.items[fact->to_module];
		struct pm_code_count copy = *fact;
		if (!pm_build_id_matches(&place->build_id, build_id)) {
			place = &pm_unmapped_module;
			copy.from_offset = 0;
		}
		if (!pm_build_id_matches(&program->build_id, build_id))
			program = &pm_unmapped_module;
		PM_TRY(pm_module_table_add(&out->modules, place, &copy.from_module));
		PM_TRY(pm_module_table_add(&out->modules, program, &copy.to_module));
		PM_TRY(pm_count_table_add(&out->burst_facts, &copy));
	}
	return NULL;
}

static struct pm_error *copy_binary(const struct pm_branch_profile *part,
				    const struct pm_build_id *build_id,
				    struct pm_branch_profile *out)
{
	PM_TRY(pm_branch_profile_set_event(out, part->event, false));
	for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++) {
		PM_VECTOR_EACH(count, &part->tables[kind].counts) {
			const struct pm_module *from =
				&part->modules.modules.items[count->from_module];
			const struct pm_module *to = &part->modules.modules.items[count->to_module];
			if (!pm_build_id_matches(&from->build_id, build_id) &&
			    !pm_build_id_matches(&to->build_id, build_id))
				continue;
			struct pm_code_count copy = *count;
			PM_TRY(pm_module_table_add(&out->modules, from, &copy.from_module));
			PM_TRY(pm_module_table_add(&out->modules, to, &copy.to_module));
			PM_TRY(pm_count_table_add(&out->tables[kind], &copy));
			if (kind == PM_COUNT_ADDRESS && !pm_branch_profile_has_stacks(part))
				out->plain_samples =
					pm_saturating_add(out->plain_samples, copy.count);
		}
	}
	return copy_burst_facts(part, build_id, out);
}

struct pm_error *pm_branch_set_keep_binary(struct pm_branch_set *set,
					   const struct pm_build_id *build_id)
{
	PM_SCOPED(pm_branch_set) all = *set;
	*set = (struct pm_branch_set){ 0 };
	PM_VECTOR_EACH(part, &all.parts) {
		PM_SCOPED(pm_branch_profile) kept = { 0 };
		PM_TRY(copy_binary(part, build_id, &kept));
		PM_TRY(pm_branch_set_add(set, &kept, 1));
	}
	return NULL;
}

struct pm_error *pm_branch_set_sort(struct pm_branch_set *set)
{
	PM_VECTOR_EACH(part, &set->parts)
		PM_TRY(pm_branch_profile_sort(part, 1));
	PM_VECTOR_SORT(&set->parts, compare_parts);
	return NULL;
}

void pm_branch_set_fini(struct pm_branch_set *set)
{
	PM_VECTOR_EACH(part, &set->parts)
		pm_branch_profile_fini(part);
	PM_VECTOR_FINI(&set->parts);
}
