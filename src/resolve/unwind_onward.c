#include "resolve/unwind_onward.h"

#include "resolve/unwind_step.h"

/**
 * Follows the frame records that unwinding has passed, which are in the dump, and says how many
 * of the chain's callers they hold. False if the chain has left the stack's true frames by then.
 */
static bool count_passed(const struct pm_onward *onward, const struct pm_unwind_stop *stop,
			 size_t *out_count)
{
	const struct pm_register_layout *layout = stop->layout;
	struct pm_unwind_walk walk;
	uint64_t record;
	if (!pm_unwind_walk_start(&walk, layout, onward->sample) ||
	    !pm_cfi_register(&walk.state, layout->frame_pointer, &record))
		return false;
	size_t count = 0;
	/* Offsets wrap, so that a frame on another stack comes after all of the dump. */
	uint64_t passed_bytes = stop->stack_vaddr - walk.state.stack_vaddr;
	unsigned word = layout->word_size;
	for (uint64_t next, caller; record - walk.state.stack_vaddr < passed_bytes; record = next) {
		if (!pm_cfi_read(&walk.state, record, word, &next) ||
		    !pm_cfi_read(&walk.state, record + word, word, &caller))
			break;
		/* At a uprobe on a function's entry, the kernel adds the caller that has no record.
		 */
		if (!count && onward->callers.count &&
		    (uint32_t)pm_words_at(&onward->callers, 0) != (uint32_t)caller)
			count++;
		if (++count >= onward->callers.count)
			return false;
	}
	*out_count = count;
	/* Go's tables do not restore the frame pointer, which then points at a passed record. */
	bool is_stale = stop->frame_vaddr - walk.state.stack_vaddr < passed_bytes;
	return !stop->has_frame_vaddr || is_stale || stop->frame_vaddr == record;
}

/** False if @vaddr leads back to no code: it is stack data, then. */
static bool push_caller(const struct pm_space *space, uint64_t vaddr, struct pm_stack *stack)
{
	const struct pm_mapping *mapping = pm_space_find(space, vaddr - 1);
	if (!mapping || !mapping->is_executable || stack->depth == PM_MAX_STACK_DEPTH)
		return false;
	stack->frames[stack->depth++] = (struct pm_frame){
		.vaddr = vaddr,
		.offset = pm_mapping_offset(mapping, vaddr - 1),
		.module = mapping->module,
		.mode = PM_MODE_USER,
		.is_return_address = true,
	};
	return true;
}

struct pm_error *pm_unwind_onward(const struct pm_onward *onward, const struct pm_unwind_stop *stop,
				  struct pm_chain_checker *checker, struct pm_stack *stack)
{
	if (stack->end == PM_STACK_COMPLETE || !stop->layout)
		return NULL;
	size_t last_unwound = stack->depth - 1;
	size_t next;
	if (count_passed(onward, stop, &next)) {
		while (next < onward->callers.count &&
		       push_caller(onward->space, pm_words_at(&onward->callers, next), stack))
			next++;
		if (next == onward->callers.count && onward->is_at_limit)
			stack->end = PM_STACK_DEPTH_LIMIT;
	}
	enum pm_stack_end reason = stack->end;
	PM_TRY(pm_chain_check(checker, stack, last_unwound));
	if (stack->end == PM_STACK_BROKEN_CHAIN)
		stack->end = reason;
	/* A chain that is full ended within the copy: what is lacking is not frame pointers. */
	if (stack->end == PM_STACK_DUMP_EXHAUSTED && onward->is_at_limit)
		stack->end = PM_STACK_DEPTH_LIMIT;
	return NULL;
}
