#include "resolve/unwind_step.h"

/* The first record after the integer registers of an AArch64 signal frame holds the others. */
#define AARCH64_FPSIMD_AT 592
#define AARCH64_FPSIMD_MAGIC 0x46508001
#define PREFETCHED_BYTES 2048

static uint64_t bit(unsigned number)
{
	return UINT64_C(1) << number;
}

static void set_register(struct pm_unwind_walk *walk, unsigned number, uint64_t value)
{
	walk->registers[number] = value;
	walk->state.known |= bit(number);
}

static bool read_word(struct pm_unwind_walk *walk, uint64_t vaddr, uint64_t *out)
{
	return pm_cfi_read(&walk->state, vaddr, walk->state.word_size, out);
}

bool pm_unwind_walk_start(struct pm_unwind_walk *walk, const struct pm_register_layout *layout,
			  const struct pm_sample *sample)
{
	const struct pm_registers *sampled = &sample->user_registers;
	walk->layout = layout;
	walk->is_interrupted = true;
	walk->is_stack_pointer_vague = false;
	walk->state = (struct pm_cfi_state){ .registers = walk->registers,
					     .stack = sample->user_stack.bytes,
					     .stack_size = sample->user_stack.size,
					     .word_size = layout->word_size,
					     .swap = sampled->values.swap };
	/* Each frame's place follows from the one before, so their misses would come one by one. */
	if (sample->user_stack.size)
		pm_prefetch_bytes(sample->user_stack.bytes,
				  PM_MIN(sample->user_stack.size, PREFETCHED_BYTES));
	uint64_t mask = sampled->mask & (bit(layout->from_perf_count) - 1);
	for (size_t slot = 0; mask && slot < sampled->values.count; slot++, mask &= mask - 1) {
		uint8_t number = layout->from_perf[__builtin_ctzll(mask)];
		uint64_t value = pm_words_at(&sampled->values, slot);
		if (number != PM_NO_REGISTER)
			set_register(walk, number,
				     layout->word_size == 8 ? value : (uint32_t)value);
	}
	return pm_cfi_register(&walk->state, layout->stack_pointer, &walk->state.stack_vaddr) &&
	       (walk->state.known & bit(layout->program_counter));
}

/** Ends a step over a call, once the saved registers are restored. */
static inline bool enter_caller(struct pm_unwind_walk *walk, uint64_t stack_pointer,
				unsigned return_column)
{
	const struct pm_register_layout *layout = walk->layout;
	uint64_t return_address;
	/* Only a function that has called nothing can do without a frame. */
	if (!pm_cfi_register(&walk->state, return_column, &return_address) ||
	    stack_pointer < walk->registers[layout->stack_pointer] + !walk->is_interrupted)
		return false;
	walk->state.known &= ~bit(layout->return_address);
	set_register(walk, layout->program_counter, return_address);
	set_register(walk, layout->stack_pointer, stack_pointer);
	walk->is_interrupted = false;
	walk->is_stack_pointer_vague = false;
	return true;
}

/*
 * Compilers do not note the pops of an epilogue. A slot below the sampled stack pointer has been
 * popped, so the register holds its value again.
 */
static inline void restore_saved(struct pm_unwind_walk *walk, unsigned number, uint64_t vaddr)
{
	uint64_t value;
	if (PM_UNLIKELY(vaddr < walk->state.stack_vaddr) && number != walk->layout->program_counter)
		return;
	if (read_word(walk, vaddr, &value))
		set_register(walk, number, value);
	else
		walk->state.known &= ~bit(number);
}

/** The usual case, with one check for all slots: 64-bit words well inside the dump. */
static inline bool restore_from_middle(struct pm_unwind_walk *walk,
				       const struct pm_unwind_rule *rule, uint64_t lowest_vaddr)
{
	const struct pm_cfi_state *state = &walk->state;
	uint64_t at = lowest_vaddr - state->stack_vaddr;
	if (state->word_size != 8 || state->swap || at > state->stack_size ||
	    state->stack_size - at < 8 * ((size_t)rule->highest_slot + 1))
		return false;
	const uint8_t *slots = state->stack + at;
	uint64_t known = state->known;
	for (size_t i = 0, count = rule->saved_count; i < count; i++) {
		uint8_t number = rule->saved_registers[i];
		walk->registers[number] =
			pm_load_u64(slots + 8 * (size_t)rule->saved_slots[i], false);
		known |= bit(number);
	}
	walk->state.known = known;
	return true;
}

/** Finds the CFA from the frame's record, which the frame pointer points at. */
static bool cfa_from_frame_record(struct pm_unwind_walk *walk, const struct pm_unwind_rule *rule,
				  uint64_t *out)
{
	const struct pm_register_layout *layout = walk->layout;
	int64_t offset;
	uint64_t record;
	if (!pm_unwind_rule_saves(rule, layout, layout->frame_pointer, &offset) ||
	    !pm_cfi_register(&walk->state, layout->frame_pointer, &record))
		return false;
	*out = record - (uint64_t)offset;
	return true;
}

bool pm_unwind_step_by_offsets(struct pm_unwind_walk *walk, const struct pm_unwind_rule *rule)
{
	const struct pm_register_layout *layout = walk->layout;
	uint64_t cfa;
	if (!pm_cfi_register(&walk->state, rule->cfa_register, &cfa))
		return false;
	cfa += (uint64_t)rule->cfa_offset;
	if (PM_UNLIKELY(walk->is_stack_pointer_vague) &&
	    rule->cfa_register == layout->stack_pointer && !cfa_from_frame_record(walk, rule, &cfa))
		return false;

	walk->state.known &= ~bit(layout->program_counter);
	uint64_t lowest = cfa + (uint64_t)rule->lowest_save_offset;
	if (PM_UNLIKELY(!restore_from_middle(walk, rule, lowest))) {
		for (size_t i = 0; i < rule->saved_count; i++)
			restore_saved(walk, rule->saved_registers[i],
				      lowest + (uint64_t)rule->saved_slots[i] * layout->word_size);
	}
	return enter_caller(walk, cfa, layout->return_address);
}

/** The number that @rule stands for, before any read of memory there. */
static bool rule_value(const struct pm_cfi_rule *rule, const uint64_t *cfa,
		       struct pm_cfi_state *state, uint64_t *out)
{
	uint64_t base = cfa ? *cfa : 0;
	if (rule->kind == PM_CFI_AT_EXPRESSION || rule->kind == PM_CFI_IS_EXPRESSION)
		return pm_cfi_evaluate(rule, cfa, state, out);
	if (rule->kind == PM_CFI_UNDEFINED ||
	    (rule->kind == PM_CFI_IS_REGISTER && !pm_cfi_register(state, rule->number, &base)))
		return false;
	*out = base + (uint64_t)rule->offset;
	return true;
}

/** Ends a step over a signal. The interrupted code may have run on any stack. */
static bool enter_interrupted(struct pm_unwind_walk *walk, uint64_t handler_stack_pointer)
{
	const struct pm_register_layout *layout = walk->layout;
	uint64_t needed = bit(layout->program_counter) | bit(layout->stack_pointer);
	if ((walk->state.known & needed) != needed)
		return false;
	uint64_t stack_pointer = walk->registers[layout->stack_pointer];
	walk->is_interrupted = true;
	walk->is_stack_pointer_vague = false;
	return stack_pointer > handler_stack_pointer || stack_pointer < walk->state.stack_vaddr;
}

bool pm_unwind_step_by_row(struct pm_unwind_walk *walk, const struct pm_cfi_row *row)
{
	const struct pm_register_layout *layout = walk->layout;
	/* Every rule speaks of the registers as they are before the step. */
	struct pm_unwind_walk callee = *walk;
	callee.state.registers = callee.registers;
	if (walk->is_stack_pointer_vague)
		callee.state.known &= ~bit(layout->stack_pointer);
	uint64_t cfa;
	bool has_cfa = rule_value(&row->cfa, NULL, &callee.state, &cfa);
	walk->state.known &= ~bit(layout->program_counter);
	if (has_cfa)
		set_register(walk, layout->stack_pointer, cfa);

	for (unsigned number = 0; has_cfa && number < PM_CFI_COLUMNS; number++) {
		const struct pm_cfi_rule *rule = &row->columns[number];
		uint64_t value;
		if (rule->kind == PM_CFI_UNCHANGED)
			continue;
		if (!rule_value(rule, &cfa, &callee.state, &value))
			walk->state.known &= ~bit(number);
		else if (rule->kind == PM_CFI_AT_OFFSET || rule->kind == PM_CFI_AT_EXPRESSION)
			restore_saved(walk, number, value);
		else
			set_register(walk, number, value);
	}
	walk->state.missed_vaddr = PM_MAX(walk->state.missed_vaddr, callee.state.missed_vaddr);

	uint64_t stack_pointer;
	uint64_t resume_vaddr;
	if (!has_cfa || !pm_cfi_register(&walk->state, layout->stack_pointer, &stack_pointer) ||
	    !pm_cfi_register(&walk->state, row->return_column, &resume_vaddr))
		return false;
	if (row->is_signal_frame) {
		set_register(walk, layout->program_counter, resume_vaddr);
		return enter_interrupted(walk, callee.registers[layout->stack_pointer]);
	}
	walk->registers[layout->stack_pointer] = callee.registers[layout->stack_pointer];
	return enter_caller(walk, stack_pointer, row->return_column);
}

bool pm_unwind_step_by_frame_pointer(struct pm_unwind_walk *walk)
{
	const struct pm_register_layout *layout = walk->layout;
	uint64_t record;
	uint64_t caller_record;
	uint64_t return_address;
	if (!pm_cfi_register(&walk->state, layout->frame_pointer, &record) ||
	    record < walk->registers[layout->stack_pointer] || record % layout->word_size ||
	    !read_word(walk, record, &caller_record) ||
	    !read_word(walk, record + layout->word_size, &return_address) || !return_address)
		return false;
	/* The chain says nothing of where the other registers went. */
	walk->state.known = 0;
	set_register(walk, layout->frame_pointer, caller_record);
	set_register(walk, layout->return_address, return_address);
	if (!enter_caller(walk, record + 2 * layout->word_size, layout->return_address))
		return false;
	walk->is_stack_pointer_vague = pm_layout_has_link_register(layout);
	return true;
}

bool pm_unwind_step_over_signal(struct pm_unwind_walk *walk,
				const struct pm_signal_trampoline *trampoline)
{
	uint64_t stack_pointer = walk->registers[walk->layout->stack_pointer];
	if (walk->is_stack_pointer_vague)
		return false;
	for (size_t i = 0; i < trampoline->register_count; i++) {
		uint64_t vaddr = stack_pointer + trampoline->context_at + i * walk->state.word_size;
		uint64_t value;
		if (!read_word(walk, vaddr, &value))
			return false;
		if (trampoline->registers[i] != PM_NO_REGISTER)
			set_register(walk, trampoline->registers[i], value);
	}
	return enter_interrupted(walk, stack_pointer);
}

bool pm_unwind_walk_is_at_signal_frame(struct pm_unwind_walk *walk)
{
	struct pm_cfi_state probe = walk->state;
	uint64_t vaddr = walk->registers[walk->layout->stack_pointer] + AARCH64_FPSIMD_AT;
	uint64_t magic = 0;
	return walk->layout->architecture == PM_ARCH_AARCH64 &&
	       pm_cfi_read(&probe, vaddr, 4, &magic) && magic == AARCH64_FPSIMD_MAGIC;
}
