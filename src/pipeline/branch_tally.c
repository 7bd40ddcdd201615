#include "pipeline/branch_counter.h"

#include "base/parallel.h"

static const char *const fault_names[PM_FAULT_KINDS] = {
	[PM_FAULT_REPEATED] = "the newest entry was repeated",
	[PM_FAULT_WRONG_PATH] = "executed only speculatively",
	[PM_FAULT_BACKWARD] = "the range runs backwards",
	[PM_FAULT_TOO_LONG] = "the range is over 1 MiB",
	[PM_FAULT_TWO_MODULES] = "the range ends in another file",
};

struct pm_error *pm_branch_tally_new(struct pm_branch_tally **out)
{
	struct pm_branch_tally *tally = calloc(1, sizeof(*tally));
	PM_TRY_ALLOC(tally);
	pthread_mutex_init(&tally->lock, NULL);
	*out = tally;
	return NULL;
}

void pm_branch_tally_free(struct pm_branch_tally *tally)
{
	if (!tally)
		return;
	pthread_mutex_destroy(&tally->lock);
	pm_branch_profile_fini(&tally->counts);
	pm_count_table_fini(&tally->not_taken);
	PM_VECTOR_FINI(&tally->modules);
	free(tally);
}

struct pm_error *pm_branch_tally_add_module(struct pm_branch_tally *tally,
					    const struct pm_module *module, uint32_t *out_id)
{
	*out_id = module ? module->index + 1 : 0;
	if (*out_id >= tally->modules.count)
		PM_TRY(PM_VECTOR_RESIZE(&tally->modules, (size_t)*out_id + 1));
	tally->modules.items[*out_id] = module;
	return NULL;
}

static struct pm_error *add_fact(struct pm_branch_tally *tally, const struct pm_view *view,
				 struct pm_burst_fact fact)
{
	const struct pm_mapping *mapping =
		view && fact.vaddr ? pm_space_find(view->user, fact.vaddr) : NULL;
	struct pm_code_count count = { .to_offset = fact.number, .count = fact.amount };
	if (mapping && mapping->module->kind != PM_MODULE_ANONYMOUS)
		count.from_offset = pm_mapping_offset(mapping, fact.vaddr);
	PM_TRY(pm_branch_tally_add_module(tally, mapping ? mapping->module : NULL,
					  &count.from_module));
	PM_TRY(pm_branch_tally_add_module(tally, view ? view->program : NULL, &count.to_module));
	return pm_count_table_add(&tally->counts.burst_facts, &count);
}

struct pm_error *pm_branch_tally_add_fact(struct pm_branch_tally *tally, const struct pm_view *view,
					  struct pm_burst_fact fact)
{
	return PM_LOCKED(&tally->lock, add_fact(tally, view, fact));
}

struct pm_error *pm_branch_tally_finish(const struct pm_branch_tally *tally,
					struct pm_binaries *binaries, bool pins_modules,
					struct pm_notes *notes, uint64_t weight,
					struct pm_branch_profile *sum)
{
	PM_AUTO_FREE uint32_t *ids = calloc(tally->modules.count + 1, sizeof(*ids));
	PM_TRY_ALLOC(ids);
	PM_TRY(pm_module_table_add(&sum->modules, &pm_unmapped_module, &ids[0]));
	for (size_t i = 1; i < tally->modules.count; i++) {
		const struct pm_module *module = tally->modules.items[i];
		struct pm_module pinned;
		if (module && binaries) {
			PM_TRY(pins_modules ? pm_module_pin(binaries, module, &pinned) :
					      pm_module_identify(binaries, module, &pinned));
			pinned.base_vaddr = module->base_vaddr;
			pinned.start_offset = module->start_offset;
			pinned.end_offset = module->end_offset;
			module = &pinned;
		}
		if (module)
			PM_TRY(pm_module_table_add(&sum->modules, module, &ids[i]));
	}
	/* Interrupts leave such entries in every hardware recording, so they are no damage. */
	for (size_t fault = 0; fault < PM_FAULT_KINDS; fault++) {
		pm_notes_count(notes, PM_NOTE_WARNING, tally->faults[fault],
			       "dropped {count} faulty branch record{s} (-v gives the reasons)");
		pm_notes_count(notes, PM_NOTE_DETAIL, tally->faults[fault],
			       "{count} branch record{s}: %s", fault_names[fault]);
	}
	return pm_branch_profile_add_counts(sum, &tally->counts, ids, weight);
}
