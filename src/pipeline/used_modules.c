#include "pipeline/used_modules.h"

#include "perfdata/traced.h"

void pm_used_modules_fini(struct pm_used_modules *used)
{
	PM_VECTOR_FINI(&used->by_index);
}

static struct pm_error *use(struct pm_used_modules *used, const struct pm_module *module)
{
	if (!module || module->kind == PM_MODULE_MARKER)
		return NULL;
	if (module->index >= used->by_index.count)
		PM_TRY(PM_VECTOR_RESIZE(&used->by_index, module->index + 1));
	used->by_index.items[module->index] = module;
	return NULL;
}

static struct pm_error *use_address(struct pm_used_modules *used, const struct pm_item *item,
				    uint64_t vaddr)
{
	struct pm_frame frame;
	PM_TRY(pm_item_place(item, vaddr, PM_MODE_UNKNOWN, &frame));
	return use(used, frame.module);
}

static struct pm_error *take_sample(void *state, const struct pm_item *item)
{
	struct pm_used_modules *used = state;
	used->samples++;
	used->has_trace |= item->event->traced != 0;
	for (size_t i = 0; item->event->traced && i < pm_sample_traced_counts(item->sample); i++)
		PM_TRY(use_address(used, item, pm_sample_traced_count(item->sample, i).from_vaddr));
	struct pm_frame leaf;
	PM_TRY(pm_item_leaf(item, &leaf));
	PM_TRY(use(used, leaf.module));
	/* As recorded, since `script` also shows the frames that a profile leaves out as false. */
	const struct pm_stack *stack;
	PM_TRY(pm_item_recorded_stack(item, &stack));
	for (size_t i = 0; i < stack->depth; i++)
		PM_TRY(use(used, stack->frames[i].module));
	for (size_t i = 0; i < pm_sample_branch_count(item->sample); i++) {
		struct pm_branch branch = pm_sample_branch(item->sample, i);
		PM_TRY(use_address(used, item, branch.from_vaddr));
		PM_TRY(use_address(used, item, branch.to_vaddr));
	}
	return item->sample->data_vaddr ? use_address(used, item, item->sample->data_vaddr) : NULL;
}

static struct pm_error *state_merge(void *context, void *state)
{
	const struct pm_used_modules *part = state;
	struct pm_used_modules *sum = context;
	sum->samples += part->samples;
	sum->has_trace |= part->has_trace;
	PM_VECTOR_EACH(module, &part->by_index)
		PM_TRY(use(sum, *module));
	return NULL;
}

static void state_fini(void *state)
{
	pm_used_modules_fini(state);
}

struct pm_consumer pm_find_used_modules(struct pm_used_modules *used)
{
	return (struct pm_consumer){ .context = used,
				     .trace_uses = PM_TRACE_FOR_COUNTS | PM_TRACE_FOR_SURVEY,
				     .state_size = sizeof(struct pm_used_modules),
				     .sample = take_sample,
				     .state_merge = state_merge,
				     .state_fini = state_fini };
}
