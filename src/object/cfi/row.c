#include "object/cfi/row.h"

#include <dwarf.h>

/* Compilers nest one deep, and hand-written code a little more. */
#define MAX_REMEMBERED_ROWS 8
/* Fewer bytes of them run faster than a row is copied. */
#define LONG_INSTRUCTIONS 48
#define PACKED_OPERATION 0xc0
#define PACKED_OPERAND 0x3f
#define AARCH64_NEGATE_RA_STATE_WITH_PC 0x2c

struct program {
	const struct pm_cfi_entry *entry;
	struct pm_cursor cursor;
	uint64_t elf_addr;     /* that the next instruction speaks of */
	uint64_t row_elf_addr; /* that the last one spoke of */
	struct pm_cfi_row *row;
	struct pm_cfi_row initial;
	struct pm_cfi_row remembered[MAX_REMEMBERED_ROWS];
	size_t remembered_count;
};

struct pm_cfi_walk {
	struct program program;
	struct pm_cfi_entry entry;
	struct pm_cfi_row row;
	uint64_t asked_elf_addr;
	bool can_go_on;
};

static void set_column(struct program *program, uint64_t column, struct pm_cfi_rule rule)
{
	if (column < PM_CFI_COLUMNS)
		program->row->columns[column] = rule;
}

static void restore_column(struct program *program, uint64_t column)
{
	if (column < PM_CFI_COLUMNS)
		program->row->columns[column] = program->initial.columns[column];
}

static int64_t scaled(const struct program *program, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)program->entry->data_alignment);
}

static struct pm_cfi_rule offset_rule(const struct program *program, enum pm_cfi_rule_kind kind,
				      uint64_t factor)
{
	return (struct pm_cfi_rule){ .kind = kind, .offset = scaled(program, factor) };
}

static uint8_t read_register(struct pm_cursor *cursor)
{
	uint64_t number = pm_cursor_uleb(cursor);
	return (uint8_t)PM_MIN(number, UINT8_MAX);
}

static void read_expression(struct pm_cursor *cursor, enum pm_cfi_rule_kind kind,
			    struct pm_cfi_rule *rule)
{
	uint64_t size = pm_cursor_uleb(cursor);
	rule->kind = kind;
	rule->expression = pm_cursor_bytes(cursor, size);
	rule->expression_size = (uint32_t)size;
}

/** The instructions whose first operand is the column that they describe. */
static bool run_column_instruction(struct program *program, uint8_t operation)
{
	struct pm_cursor *cursor = &program->cursor;
	uint64_t column = pm_cursor_uleb(cursor);
	struct pm_cfi_rule rule = { .kind = PM_CFI_UNCHANGED };
	switch (operation) {
	case DW_CFA_same_value:
		break;
	case DW_CFA_undefined:
		rule.kind = PM_CFI_UNDEFINED;
		break;
	case DW_CFA_restore_extended:
		restore_column(program, column);
		return true;
	case DW_CFA_offset_extended:
		rule = offset_rule(program, PM_CFI_AT_OFFSET, pm_cursor_uleb(cursor));
		break;
	case DW_CFA_offset_extended_sf:
		rule = offset_rule(program, PM_CFI_AT_OFFSET, (uint64_t)pm_cursor_sleb(cursor));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		rule = offset_rule(program, PM_CFI_AT_OFFSET, -pm_cursor_uleb(cursor));
		break;
	case DW_CFA_val_offset:
		rule = offset_rule(program, PM_CFI_IS_OFFSET, pm_cursor_uleb(cursor));
		break;
	case DW_CFA_val_offset_sf:
		rule = offset_rule(program, PM_CFI_IS_OFFSET, (uint64_t)pm_cursor_sleb(cursor));
		break;
	case DW_CFA_register:
		rule.kind = PM_CFI_IS_REGISTER;
		rule.number = read_register(cursor);
		break;
	case DW_CFA_expression:
		read_expression(cursor, PM_CFI_AT_EXPRESSION, &rule);
		break;
	case DW_CFA_val_expression:
		read_expression(cursor, PM_CFI_IS_EXPRESSION, &rule);
		break;
	default:
		return false;
	}
	set_column(program, column, rule);
	return true;
}

/* An expression leaves the offset in place: hand-written code goes back to it, as libgcc allows. */
static void run_cfa_instruction(struct program *program, uint8_t operation)
{
	struct pm_cursor *cursor = &program->cursor;
	struct pm_cfi_rule *cfa = &program->row->cfa;
	if (operation == DW_CFA_def_cfa_expression)
		read_expression(cursor, PM_CFI_IS_EXPRESSION, cfa);
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
	    operation == DW_CFA_def_cfa_register) {
		cfa->kind = PM_CFI_IS_REGISTER;
		cfa->number = read_register(cursor);
	}
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)pm_cursor_uleb(cursor);
	if (operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf)
		cfa->offset = scaled(program, (uint64_t)pm_cursor_sleb(cursor));
}

static bool advance(struct program *program, uint64_t steps)
{
	uint64_t distance = pm_saturating_multiply(steps, program->entry->code_alignment);
	program->elf_addr = pm_saturating_add(program->elf_addr, distance);
	return true;
}

static bool run_instruction(struct program *program)
{
	struct pm_cursor *cursor = &program->cursor;
	uint8_t operation = pm_cursor_u8(cursor);
	uint8_t operand = operation & PACKED_OPERAND;
	switch (operation & PACKED_OPERATION ? operation & PACKED_OPERATION : operation) {
	case DW_CFA_advance_loc:
		return advance(program, operand);
	case DW_CFA_advance_loc1:
		return advance(program, pm_cursor_u8(cursor));
	case DW_CFA_advance_loc2:
		return advance(program, pm_cursor_u16(cursor));
	case DW_CFA_advance_loc4:
		return advance(program, pm_cursor_u32(cursor));
	case DW_CFA_set_loc:
		program->elf_addr = pm_cfi_read_pointer(program->entry->section, cursor,
							program->entry->pointer_encoding);
		return true;
	case DW_CFA_offset:
		set_column(program, operand,
			   offset_rule(program, PM_CFI_AT_OFFSET, pm_cursor_uleb(cursor)));
		return true;
	case DW_CFA_restore:
		restore_column(program, operand);
		return true;
	case DW_CFA_remember_state:
		if (program->remembered_count == MAX_REMEMBERED_ROWS)
			return false;
		program->remembered[program->remembered_count++] = *program->row;
		return true;
	case DW_CFA_restore_state:
		if (!program->remembered_count)
			return false;
		*program->row = program->remembered[--program->remembered_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		run_cfa_instruction(program, operation);
		return true;
	case DW_CFA_GNU_args_size:
		pm_cursor_uleb(cursor);
		return true;
	/* Signatures are stripped from every return address, so their state needs no tracking. */
	case DW_CFA_AARCH64_negate_ra_state:
	case AARCH64_NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		return true;
	default:
		return run_column_instruction(program, operation);
	}
}

static bool run_until(struct program *program, uint64_t elf_addr)
{
	while (pm_cursor_left(&program->cursor) && program->elf_addr <= elf_addr) {
		program->row_elf_addr = program->elf_addr;
		if (!run_instruction(program))
			return false;
	}
	return !program->cursor.overrun;
}

/** Runs the instructions that @entry shares with others. */
static bool start(struct program *program, const struct pm_cfi_entry *entry, uint64_t elf_addr,
		  struct pm_cfi_row *row)
{
	*row = (struct pm_cfi_row){ .return_column = (uint8_t)entry->return_column,
				    .is_signal_frame = entry->is_signal_frame,
				    .is_from_debug_frame = entry->section->is_debug_frame };
	program->entry = entry;
	program->elf_addr = entry->start_elf_addr;
	program->row_elf_addr = entry->start_elf_addr;
	program->row = row;
	program->initial = *row;
	program->remembered_count = 0;
	program->cursor = entry->shared_instructions;
	if (entry->return_column >= PM_CFI_COLUMNS || !run_until(program, elf_addr))
		return false;
	program->initial = *row;
	program->cursor = entry->instructions;
	return true;
}

static bool finish(struct program *program, uint64_t elf_addr)
{
	if (!run_until(program, elf_addr))
		return false;
	uint64_t end = pm_saturating_add(program->entry->start_elf_addr, program->entry->size);
	if (program->elf_addr > elf_addr)
		end = PM_MIN(end, program->elf_addr);
	program->row->range =
		(struct pm_code_range){ program->row_elf_addr, end - program->row_elf_addr };
	return program->row->cfa.kind != PM_CFI_UNCHANGED;
}

bool pm_cfi_entry_row(const struct pm_cfi_entry *entry, uint64_t elf_addr, struct pm_cfi_row *out)
{
	struct program program; /* the remembered rows are too large to clear for every address */
	return start(&program, entry, elf_addr, out) && finish(&program, elf_addr);
}

bool pm_cfi_walk_row(struct pm_cfi_walk **walk_address, const struct pm_cfi_entry *entry,
		     uint64_t elf_addr, struct pm_cfi_row *out)
{
	bool is_long = pm_cursor_left(&entry->instructions) >= LONG_INSTRUCTIONS;
	if (!is_long || !(*walk_address || (*walk_address = calloc(1, sizeof(**walk_address)))))
		return pm_cfi_entry_row(entry, elf_addr, out);
	struct pm_cfi_walk *walk = *walk_address;
	if (!walk->can_go_on || walk->entry.instructions.data != entry->instructions.data ||
	    walk->entry.size != entry->size || elf_addr < walk->asked_elf_addr) {
		walk->entry = *entry;
		walk->can_go_on = false;
		if (!start(&walk->program, &walk->entry, elf_addr, &walk->row))
			return false;
		/* Otherwise the shared instructions may have been left unfinished. */
		walk->can_go_on = walk->program.elf_addr <= elf_addr;
	}
	walk->asked_elf_addr = elf_addr;
	bool is_found = finish(&walk->program, elf_addr);
	walk->can_go_on &= is_found;
	*out = walk->row;
	return is_found;
}
