#include "resolve/unwind_generated.h"

static const struct pm_unwind_rule *find_rule(struct pm_generated_unwinder *unwinder,
					      const struct pm_register_layout *layout,
					      const struct pm_frame *frame)
{
	uint64_t vaddr = frame->vaddr - frame->is_return_address;
	struct pm_generated_rule *slot =
		&unwinder->rules[pm_hash_u64(vaddr) % PM_GENERATED_RULE_SLOTS];
	if (slot->code != frame->code || slot->vaddr != vaddr) {
		struct pm_cfi_row row;
		*slot = (struct pm_generated_rule){ frame->code, vaddr, { PM_RULE_NONE } };
		if (pm_frame_code_row(frame, &row))
			slot->rule = pm_unwind_rule_from_row(layout, &row);
	}
	return &slot->rule;
}

/**
 * To give each function a name in a perf map, Python calls its interpreter through a copy of one
 * trampoline. On x86-64, that of 3.12 and 3.13 only aligns the stack and makes no frame record.
 */
static bool is_python_trampoline(struct pm_unwind_cache *cache, struct pm_unwind_walk *walk,
				 const struct pm_frame *frame)
{
	const struct pm_register_layout *layout = walk->layout;
	uint64_t stack_pointer = walk->registers[layout->stack_pointer];
	uint64_t frame_pointer;
	if (layout->architecture != PM_ARCH_X86_64 || !frame->is_return_address ||
	    frame->module->kind != PM_MODULE_ANONYMOUS ||
	    (pm_cfi_register(&walk->state, layout->frame_pointer, &frame_pointer) &&
	     frame_pointer == stack_pointer))
		return false;
	const struct pm_frame *callee = frame - 1;
	struct pm_cfi_state probe = walk->state;
	uint64_t return_vaddr;
	if (!pm_unwind_cache_is_python(cache, callee->module))
		return false;
	if (!pm_cfi_read(&probe, stack_pointer + 8, 8, &return_vaddr))
		return true;
	/* Other generated code may call Python too, but is not called by it from just above. */
	struct pm_frame caller = *callee;
	caller.offset += return_vaddr - (callee->vaddr - callee->is_return_address);
	const struct pm_unwind_site site = pm_unwind_cache_site(cache, layout, &caller);
	return site.binary && pm_site_call_before(&site, site.elf_addr).size;
}

bool pm_unwind_step_generated(struct pm_generated_unwinder *unwinder, struct pm_unwind_cache *cache,
			      struct pm_unwind_walk *walk, const struct pm_frame *frame)
{
	if (frame->code && frame->code->details) {
		const struct pm_unwind_rule *rule = find_rule(unwinder, walk->layout, frame);
		struct pm_cfi_row row;
		if (rule->kind == PM_RULE_OFFSETS)
			return pm_unwind_step_by_offsets(walk, rule);
		if (rule->kind == PM_RULE_FULL_ROW && pm_frame_code_row(frame, &row))
			return pm_unwind_step_by_row(walk, &row);
	}
	if (!is_python_trampoline(cache, walk, frame))
		return pm_unwind_step_by_frame_pointer(walk);
	const struct pm_unwind_rule aligned = pm_unwind_rule_without_frame(walk->layout, 1);
	return pm_unwind_step_by_offsets(walk, &aligned);
}
