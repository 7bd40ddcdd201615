#include "resolve/unwind_skim.h"

#define NOT_SAVED UINT8_MAX
#define OFFSET_BITS 40
#define WORD_SIZE 8

/** 0 for a place that has none. */
static inline uint64_t key_of(const struct pm_module *module, uint64_t offset)
{
	bool fits = !(offset >> OFFSET_BITS) && module->index < (1U << (64 - OFFSET_BITS)) - 1;
	return fits ? ((uint64_t)module->index + 1) << OFFSET_BITS | offset : 0;
}

static inline size_t place_of(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PM_SKIM_RULE_BITS);
}

static uint8_t slot_of(const struct pm_unwind_rule *rule, unsigned number)
{
	const uint8_t *found = memchr(rule->saved_registers, (int)number, rule->saved_count);
	return found ? rule->saved_slots[found - rule->saved_registers] : NOT_SAVED;
}

bool pm_skim_serves(const struct pm_register_layout *layout, const struct pm_unwind_rule *rule)
{
	if (rule->kind == PM_RULE_OFFSETS)
		return rule->cfa_register == layout->stack_pointer ||
		       rule->cfa_register == layout->frame_pointer;
	return rule->kind != PM_RULE_FULL_ROW && rule->kind != PM_RULE_SIGNAL_CONTEXT &&
	       rule->kind != PM_RULE_FRAME_POINTER;
}

void pm_skim_rules_add(struct pm_skim_rules *rules, const struct pm_register_layout *layout,
		       const struct pm_frame *frame, const struct pm_unwind_rule *rule)
{
	if (!frame->is_return_address || rule->kind != PM_RULE_OFFSETS ||
	    !pm_skim_serves(layout, rule) || layout->word_size != WORD_SIZE ||
	    (rules->layout && rules->layout != layout))
		return;
	const struct pm_skim_rule small = {
		key_of(frame->module, frame->offset),	     (uint16_t)rule->cfa_offset,
		(int16_t)rule->lowest_save_offset,	     slot_of(rule, layout->return_address),
		slot_of(rule, layout->frame_pointer),	     rule->highest_slot,
		rule->cfa_register == layout->frame_pointer,
	};
	rules->layout = layout;
	if (small.key && small.cfa_offset == rule->cfa_offset &&
	    small.lowest_save_offset == rule->lowest_save_offset &&
	    small.return_slot != NOT_SAVED && small.highest_slot != NOT_SAVED)
		rules->slots[place_of(small.key)] = small;
}

bool pm_skim_can_start(const struct pm_skim_rules *rules, const struct pm_unwind_walk *walk)
{
	return walk->layout == rules->layout && !walk->is_interrupted &&
	       !walk->is_stack_pointer_vague && !walk->state.swap &&
	       (walk->state.known >> walk->layout->frame_pointer & 1);
}

/** The registers that are followed. */
struct place {
	uint64_t stack_vaddr;
	uint64_t frame_vaddr;
	uint64_t code_vaddr;
};

/** False where the step would fail, or read outside the dump. */
static inline bool find_caller(const struct pm_skim_rule *rule, const struct pm_cfi_state *state,
			       struct place here, struct place *out)
{
	uint64_t cfa = (rule->is_from_frame_pointer ? here.frame_vaddr : here.stack_vaddr) +
		       rule->cfa_offset;
	uint64_t at = cfa + (uint64_t)rule->lowest_save_offset - state->stack_vaddr;
	if (at > state->stack_size || cfa < here.stack_vaddr + 1 ||
	    state->stack_size - at < WORD_SIZE * ((size_t)rule->highest_slot + 1))
		return false;
	const uint8_t *slots = state->stack + at;
	bool saves_frame = rule->frame_slot != NOT_SAVED;
	/* Read either way, as a branch could not be predicted. */
	uint64_t saved =
		pm_load_u64(slots + WORD_SIZE * (size_t)(rule->frame_slot * saves_frame), false);
	*out = (struct place){ cfa, saves_frame ? saved : here.frame_vaddr,
			       pm_load_u64(slots + WORD_SIZE * (size_t)rule->return_slot, false) };
	/* The start of a page may be a trampoline's. */
	return out->code_vaddr % PM_SMALLEST_PAGE != 0;
}

void pm_skim(const struct pm_skim_rules *rules, const struct pm_space *space,
	     const struct pm_mapping **mapping, struct pm_unwind_walk *walk, struct pm_stack *stack)
{
	const struct pm_register_layout *layout = walk->layout;
	const struct pm_cfi_state state = walk->state;
	struct pm_frame *frame = &stack->frames[stack->depth - 1];
	struct pm_frame like = *frame;
	struct pm_mapping code = **mapping;
	struct place here = { walk->registers[layout->stack_pointer],
			      walk->registers[layout->frame_pointer],
			      walk->registers[layout->program_counter] };
	uint64_t key = key_of(like.module, like.offset);
	for (struct place caller; frame < &stack->frames[PM_MAX_STACK_DEPTH - 2]; here = caller) {
		const struct pm_skim_rule *rule = &rules->slots[place_of(key)];
		if (!key || rule->key != key || !find_caller(rule, &state, here, &caller))
			break;
		uint64_t inside = caller.code_vaddr - 1;
		if (PM_UNLIKELY(!pm_mapping_holds(&code, inside))) {
			const struct pm_mapping *other = pm_space_find(space, inside);
			if (!other || !other->is_executable)
				break;
			code = *(*mapping = other);
			like.module = code.module;
		}
		*++frame = like;
		frame->vaddr = caller.code_vaddr;
		frame->offset = pm_mapping_offset(&code, inside);
		key = key_of(code.module, pm_mapping_offset(&code, inside));
	}
	stack->depth = (size_t)(frame - stack->frames) + 1;
	walk->registers[layout->stack_pointer] = here.stack_vaddr;
	walk->registers[layout->frame_pointer] = here.frame_vaddr;
	walk->registers[layout->program_counter] = here.code_vaddr;
	walk->state.known = UINT64_C(1) << layout->stack_pointer |
			    UINT64_C(1) << layout->frame_pointer |
			    UINT64_C(1) << layout->program_counter;
}
