#include "object/cfi/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 64
/* Expressions can loop. Real ones take a dozen steps. */
#define MAX_STEPS 512

/* Any failure sets the cursor's overrun, which ends the run. */
struct machine {
	struct pm_cursor cursor;
	struct pm_cfi_state *state;
	uint64_t values[MAX_DEPTH];
	size_t depth;
};

static uint64_t fail(struct machine *machine)
{
	machine->cursor.overrun = true;
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_DEPTH)
		fail(machine);
	else
		machine->values[machine->depth++] =
			machine->state->word_size == 8 ? value : (uint32_t)value;
}

static uint64_t pop(struct machine *machine)
{
	return machine->depth ? machine->values[--machine->depth] : fail(machine);
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
	if (below_top >= machine->depth)
		return fail(machine);
	return machine->values[machine->depth - 1 - below_top];
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
	return machine->state->word_size == 8 ? (int64_t)value : (int32_t)value;
}

static uint64_t register_value(struct machine *machine, uint64_t number)
{
	uint64_t value;
	return pm_cfi_register(machine->state, number, &value) ? value : fail(machine);
}

static uint64_t register_plus_operand(struct machine *machine, uint64_t number)
{
	uint64_t offset = (uint64_t)pm_cursor_sleb(&machine->cursor);
	return register_value(machine, number) + offset;
}

static uint64_t dereference(struct machine *machine, size_t size)
{
	uint64_t vaddr = pop(machine);
	uint64_t value;
	if (machine->cursor.overrun || (size != 1 && size != 2 && size != 4 && size != 8))
		return fail(machine);
	return pm_cfi_read(machine->state, vaddr, size, &value) ? value : fail(machine);
}

static uint64_t combine(struct machine *machine, uint8_t operation)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);
	int64_t signed_right = as_signed(machine, right);
	int64_t signed_left = as_signed(machine, left);
	switch (operation) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		if (signed_right == -1) /* dividing the lowest number by it would trap */
			return -left;
		return right ? (uint64_t)(signed_left / signed_right) : fail(machine);
	case DW_OP_mod:
		return right ? left % right : fail(machine);
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_left >> PM_MIN(right, 63));
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return signed_left < signed_right;
	case DW_OP_le:
		return signed_left <= signed_right;
	case DW_OP_gt:
		return signed_left > signed_right;
	case DW_OP_ge:
		return signed_left >= signed_right;
	default:
		return fail(machine);
	}
}

static uint64_t magnitude(const struct machine *machine, uint64_t value)
{
	return as_signed(machine, value) < 0 ? -value : value;
}

/** The result of an operation that pushes exactly one value. */
static uint64_t compute(struct machine *machine, uint8_t operation)
{
	struct pm_cursor *cursor = &machine->cursor;
	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		return operation - DW_OP_lit0;
	if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31)
		return register_value(machine, operation - DW_OP_reg0);
	if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
		return register_plus_operand(machine, operation - DW_OP_breg0);
	switch (operation) {
	case DW_OP_regx:
		return register_value(machine, pm_cursor_uleb(cursor));
	case DW_OP_bregx:
		return register_plus_operand(machine, pm_cursor_uleb(cursor));
	case DW_OP_const1u:
		return pm_cursor_u8(cursor);
	case DW_OP_const1s:
		return (uint64_t)(int8_t)pm_cursor_u8(cursor);
	case DW_OP_const2u:
		return pm_cursor_u16(cursor);
	case DW_OP_const2s:
		return (uint64_t)(int16_t)pm_cursor_u16(cursor);
	case DW_OP_const4u:
		return pm_cursor_u32(cursor);
	case DW_OP_const4s:
		return (uint64_t)(int32_t)pm_cursor_u32(cursor);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return pm_cursor_u64(cursor);
	case DW_OP_constu:
		return pm_cursor_uleb(cursor);
	case DW_OP_consts:
		return (uint64_t)pm_cursor_sleb(cursor);
	case DW_OP_dup:
		return peek(machine, 0);
	case DW_OP_over:
		return peek(machine, 1);
	case DW_OP_pick:
		return peek(machine, pm_cursor_u8(cursor));
	case DW_OP_deref:
		return dereference(machine, machine->state->word_size);
	case DW_OP_deref_size:
		return dereference(machine, pm_cursor_u8(cursor));
	case DW_OP_abs:
		return magnitude(machine, pop(machine));
	case DW_OP_neg:
		return -pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_plus_uconst:
		return pop(machine) + pm_cursor_uleb(cursor);
	default:
		return combine(machine, operation);
	}
}

static void jump_if(struct machine *machine, bool condition)
{
	struct pm_cursor *cursor = &machine->cursor;
	int16_t distance = (int16_t)pm_cursor_u16(cursor);
	size_t target = cursor->position + (size_t)distance;
	if (condition && target > cursor->size)
		fail(machine);
	else if (condition)
		cursor->position = target;
}

/** Moves the top value below the next @count - 1. */
static void sink_top(struct machine *machine, size_t count)
{
	if (machine->depth < count) {
		fail(machine);
		return;
	}
	uint64_t *values = machine->values + machine->depth - count;
	uint64_t top = values[count - 1];
	memmove(values + 1, values, (count - 1) * sizeof(*values));
	values[0] = top;
}

static void run_operation(struct machine *machine)
{
	uint8_t operation = pm_cursor_u8(&machine->cursor);
	if (operation == DW_OP_drop)
		pop(machine);
	else if (operation == DW_OP_swap)
		sink_top(machine, 2);
	else if (operation == DW_OP_rot)
		sink_top(machine, 3);
	else if (operation == DW_OP_skip)
		jump_if(machine, true);
	else if (operation == DW_OP_bra)
		jump_if(machine, pop(machine) != 0);
	else if (operation != DW_OP_nop)
		push(machine, compute(machine, operation));
}

bool pm_cfi_evaluate(const struct pm_cfi_rule *rule, const uint64_t *cfa,
		     struct pm_cfi_state *state, uint64_t *out)
{
	struct machine machine = {
		.cursor = pm_cursor_over(rule->expression, rule->expression_size, state->swap),
		.state = state,
	};
	if (cfa)
		push(&machine, *cfa);
	for (size_t steps = 0; pm_cursor_left(&machine.cursor); steps++) {
		if (steps == MAX_STEPS)
			return false;
		run_operation(&machine);
	}
	uint64_t result = pop(&machine);
	if (machine.cursor.overrun)
		return false;
	*out = result;
	return true;
}
