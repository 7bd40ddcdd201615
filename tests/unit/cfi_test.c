/* Unwind tables and their expressions, from bytes. */
#include "object/cfi/expression.h"
#include "test.h"

#include <dwarf.h>

#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define FUNCTION 0x1000
#define STACK 0x7000
#define ENTRY_AT 20
#define CFA 500

struct table {
	uint8_t bytes[256];
	struct pm_cfi_section section;
};

/** A .debug_frame for 0x20000 bytes of code that start with CFA = r7 + 8 and r16 at CFA - 8. */
static void make_table(struct table *table, const uint8_t *instructions, size_t size)
{
	static const uint8_t shared[ENTRY_AT] =
		"\x10\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01\0";
	const uint8_t head[16] = { (uint8_t)(12 + size), [9] = FUNCTION >> 8, [14] = 2 };
	memcpy(table->bytes, shared, ENTRY_AT);
	memcpy(table->bytes + ENTRY_AT, head, sizeof(head));
	memcpy(table->bytes + ENTRY_AT + sizeof(head), instructions, size);
	table->section = (struct pm_cfi_section){
		.contents = { table->bytes, ENTRY_AT + sizeof(head) + size },
		.address_size = 4,
		.swap = PM_HOST_IS_BIG_ENDIAN,
		.is_debug_frame = true,
	};
}

static bool row_at(uint64_t offset, const uint8_t *instructions, size_t size,
		   struct pm_cfi_row *out)
{
	static struct table table;
	struct pm_cfi_entry entry;
	make_table(&table, instructions, size);
	assert_true(pm_cfi_entry_at(&table.section, ENTRY_AT, &entry));
	return pm_cfi_entry_row(&entry, FUNCTION + offset, out);
}

static void assert_column(const uint8_t *instructions, size_t size, unsigned column,
			  enum pm_cfi_rule_kind kind, int64_t offset)
{
	struct pm_cfi_row row;
	assert_true(row_at(0, instructions, size, &row));
	assert_int_equal(row.columns[column].kind, kind);
	assert_int_equal(row.columns[column].offset, offset);
}

static void assert_cfa(uint64_t at, const uint8_t *instructions, size_t size, unsigned number,
		       int64_t offset)
{
	struct pm_cfi_row row;
	assert_true(row_at(at, instructions, size, &row));
	assert_int_equal(row.cfa.kind, PM_CFI_IS_REGISTER);
	assert_int_equal(row.cfa.number, number);
	assert_int_equal(row.cfa.offset, offset);
}

static void every_register_rule_is_read(void **state PM_UNUSED)
{
	assert_column(BYTES(DW_CFA_offset | 3, 2), 3, PM_CFI_AT_OFFSET, -16);
	assert_column(BYTES(DW_CFA_offset_extended, 3, 2), 3, PM_CFI_AT_OFFSET, -16);
	assert_column(BYTES(DW_CFA_offset_extended_sf, 3, 0x7e), 3, PM_CFI_AT_OFFSET, 16);
	assert_column(BYTES(DW_CFA_GNU_negative_offset_extended, 3, 2), 3, PM_CFI_AT_OFFSET, 16);
	assert_column(BYTES(DW_CFA_val_offset, 3, 2), 3, PM_CFI_IS_OFFSET, -16);
	assert_column(BYTES(DW_CFA_val_offset_sf, 3, 0x7e), 3, PM_CFI_IS_OFFSET, 16);
	assert_column(BYTES(DW_CFA_register, 3, 5), 3, PM_CFI_IS_REGISTER, 0);
	assert_column(BYTES(DW_CFA_expression, 3, 1, DW_OP_nop), 3, PM_CFI_AT_EXPRESSION, 0);
	assert_column(BYTES(DW_CFA_val_expression, 3, 1, DW_OP_nop), 3, PM_CFI_IS_EXPRESSION, 0);
	assert_column(BYTES(DW_CFA_undefined, 16), 16, PM_CFI_UNDEFINED, 0);
	assert_column(BYTES(DW_CFA_same_value, 16), 16, PM_CFI_UNCHANGED, 0);
	assert_column(BYTES(DW_CFA_undefined, 16, DW_CFA_restore | 16), 16, PM_CFI_AT_OFFSET, -8);
	assert_column(BYTES(DW_CFA_undefined, 16, DW_CFA_restore_extended, 16), 16,
		      PM_CFI_AT_OFFSET, -8);
	/* A vector register, and instructions that change no rule. */
	assert_column(BYTES(DW_CFA_offset_extended, 72, 1, DW_CFA_GNU_args_size, 16,
			    DW_CFA_AARCH64_negate_ra_state, DW_CFA_offset | 3, 2),
		      3, PM_CFI_AT_OFFSET, -16);
}

static void every_cfa_rule_is_read(void **state PM_UNUSED)
{
	assert_cfa(0, BYTES(DW_CFA_def_cfa, 6, 16), 6, 16);
	assert_cfa(0, BYTES(DW_CFA_def_cfa_sf, 6, 0x7d), 6, 24);
	assert_cfa(0, BYTES(DW_CFA_def_cfa_offset_sf, 0x7d), 7, 24);
	assert_cfa(0, BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_lit0, DW_CFA_def_cfa_register, 6),
		   6, 8);
	assert_cfa(0, BYTES(DW_CFA_remember_state, DW_CFA_def_cfa, 6, 16, DW_CFA_restore_state), 7,
		   8);
}

static void a_rule_starts_exactly_at_its_address(void **state PM_UNUSED)
{
	static const struct {
		uint8_t instructions[7];
		uint64_t at;
	} cases[] = {
		{ { DW_CFA_advance_loc | 63, DW_CFA_def_cfa_offset, 32 }, 63 },
		{ { DW_CFA_advance_loc1, 200, DW_CFA_def_cfa_offset, 32 }, 200 },
		{ { DW_CFA_advance_loc2, 1, 2, DW_CFA_def_cfa_offset, 32 }, 0x201 },
		{ { DW_CFA_advance_loc4, 1, 0, 1, 0, DW_CFA_def_cfa_offset, 32 }, 0x10001 },
		{ { DW_CFA_set_loc, 5, FUNCTION >> 8, 0, 0, DW_CFA_def_cfa_offset, 32 }, 5 },
	};
	for (size_t i = 0; i < PM_COUNTOF(cases); i++) {
		assert_cfa(cases[i].at - 1, cases[i].instructions, 7, 7, 8);
		assert_cfa(cases[i].at, cases[i].instructions, 7, 7, 32);
	}
}

static void a_walk_gives_the_rows_of_a_fresh_start_in_any_order(void **state PM_UNUSED)
{
	enum { STEPS = 20 };
	uint8_t instructions[STEPS][8];
	for (size_t i = 0; i < STEPS; i++)
		memcpy(instructions[i],
		       (const uint8_t[]){ DW_CFA_remember_state, DW_CFA_def_cfa_offset, (uint8_t)i,
					  DW_CFA_advance_loc | 1, DW_CFA_restore_state,
					  DW_CFA_offset | 3, (uint8_t)i, DW_CFA_advance_loc | 2 },
		       sizeof(*instructions));
	struct table table;
	struct pm_cfi_entry entry;
	make_table(&table, (const uint8_t *)instructions, sizeof(instructions));
	assert_true(pm_cfi_entry_at(&table.section, ENTRY_AT, &entry));
	PM_AUTO_FREE struct pm_cfi_walk *walk = NULL;
	uint64_t seed = 1;
	for (int round = 0; round < 500; round++) {
		uint64_t elf_addr = FUNCTION + test_random(&seed) % (3 * STEPS + 2);
		struct pm_cfi_row fresh;
		struct pm_cfi_row walked;
		assert_true(pm_cfi_entry_row(&entry, elf_addr, &fresh));
		assert_true(pm_cfi_walk_row(&walk, &entry, elf_addr, &walked));
		assert_int_equal(walked.cfa.offset, fresh.cfa.offset);
		assert_int_equal(walked.columns[3].offset, fresh.columns[3].offset);
		assert_memory_equal(&walked.range, &fresh.range, sizeof(fresh.range));
	}
	assert_non_null(walk);
}

static void damaged_instructions_give_no_row(void **state PM_UNUSED)
{
	struct pm_cfi_row row;
	uint8_t remembers[100];
	memset(remembers, DW_CFA_remember_state, sizeof(remembers));
	assert_false(row_at(0, remembers, sizeof(remembers), &row));
	assert_false(row_at(0, BYTES(DW_CFA_restore_state), &row));
	assert_false(row_at(0, BYTES(DW_CFA_def_cfa, 7), &row));
	assert_false(row_at(0, BYTES(DW_CFA_expression, 3, 9, 0), &row));
	assert_false(row_at(0, BYTES(0x3e, 0, 0), &row));
}

/** With CFA on the stack, r7 = STACK, and the bytes 1 to 16 there. */
static bool evaluate(uint8_t word_size, const uint8_t *expression, size_t size, uint64_t *out)
{
	static const uint8_t stack[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 };
	const uint64_t registers[8] = { [7] = STACK };
	const uint64_t cfa = CFA;
	struct pm_cfi_state state = {
		registers, 1 << 7, stack, sizeof(stack), STACK, word_size, PM_HOST_IS_BIG_ENDIAN
	};
	struct pm_cfi_rule rule = { .expression = expression, .expression_size = (uint32_t)size };
	return pm_cfi_evaluate(&rule, &cfa, &state, out);
}

static int64_t value_of(const uint8_t *expression, size_t size)
{
	uint64_t value = 0;
	assert_true(evaluate(8, expression, size, &value));
	return (int64_t)value;
}

static void operators_take_their_operands_in_order(void **state PM_UNUSED)
{
	static const struct {
		uint8_t operation;
		int64_t of_minus_20_and_3;
	} cases[] = {
		{ DW_OP_plus, -17 }, { DW_OP_minus, -23 }, { DW_OP_mul, -60 },
		{ DW_OP_div, -6 },   { DW_OP_mod, 2 },	   { DW_OP_and, 0 },
		{ DW_OP_or, -17 },   { DW_OP_xor, -17 },   { DW_OP_shl, -160 },
		{ DW_OP_shra, -3 },  { DW_OP_eq, 0 },	   { DW_OP_ne, 1 },
		{ DW_OP_lt, 1 },     { DW_OP_le, 1 },	   { DW_OP_gt, 0 },
		{ DW_OP_ge, 0 },     { DW_OP_drop, -20 },  { DW_OP_swap, -20 },
		{ DW_OP_over, -20 }, { DW_OP_dup, 3 },	   { DW_OP_rot, -20 },
		{ DW_OP_neg, -3 },   { DW_OP_not, -4 },	   { DW_OP_shr, INT64_MAX / 4 - 2 },
	};
	for (size_t i = 0; i < PM_COUNTOF(cases); i++)
		assert_int_equal(
			value_of(BYTES(DW_OP_const1s, 236, DW_OP_lit3, cases[i].operation)),
			cases[i].of_minus_20_and_3);
}

static void expressions_read_constants_registers_and_the_dump(void **state PM_UNUSED)
{
	assert_int_equal(value_of(BYTES(DW_OP_plus_uconst, 8)), CFA + 8);
	assert_int_equal(value_of(BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_pick, 2)), CFA);
	assert_int_equal(value_of(BYTES(DW_OP_const2s, 0xfe, 0xff, DW_OP_abs)), 2);
	assert_int_equal(value_of(BYTES(DW_OP_const4u, 0, 0, 0, 0x80)), 0x80000000);
	assert_int_equal(value_of(BYTES(DW_OP_consts, 0x7f)), -1);
	assert_int_equal(value_of(BYTES(DW_OP_bregx, 7, 0x78)), STACK - 8);
	assert_int_equal(value_of(BYTES(DW_OP_breg7, 8, DW_OP_deref)), 0x100f0e0d0c0b0a09);
	assert_int_equal(value_of(BYTES(DW_OP_breg7, 14, DW_OP_deref_size, 2)), 0x100f);
	assert_int_equal(value_of(BYTES(DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit9)), CFA);
	assert_int_equal(value_of(BYTES(DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit9)), 9);
	assert_int_equal(value_of(BYTES(DW_OP_lit1, DW_OP_const1u, 63, DW_OP_shl, DW_OP_consts,
					0x7f, DW_OP_div)),
			 INT64_MIN);

	uint64_t value = 0;
	assert_true(evaluate(4, BYTES(DW_OP_breg7, 12, DW_OP_deref), &value));
	assert_int_equal(value, 0x100f0e0d);
	assert_true(evaluate(4, BYTES(DW_OP_consts, 0x7f, DW_OP_lit0, DW_OP_lt), &value));
	assert_int_equal(value, 1);
}

static void impossible_expressions_fail(void **state PM_UNUSED)
{
	uint64_t value;
	assert_false(evaluate(8, BYTES(DW_OP_skip, 0xfd, 0xff), &value));
	assert_false(evaluate(8, BYTES(DW_OP_dup, DW_OP_skip, 0xfc, 0xff), &value));
	assert_false(evaluate(8, BYTES(DW_OP_skip, 0, 0x80), &value));
	assert_false(evaluate(8, BYTES(DW_OP_lit0, DW_OP_div), &value));
	assert_false(evaluate(8, BYTES(DW_OP_drop), &value));
	assert_false(evaluate(8, BYTES(DW_OP_breg6, 0), &value));
	assert_false(evaluate(8, BYTES(DW_OP_breg7, 9, DW_OP_deref), &value));
	assert_false(evaluate(8, BYTES(DW_OP_breg7, 0x7f, DW_OP_deref), &value));
}

static void assert_inside(const struct pm_cfi_rule *rule, const struct pm_section *contents)
{
	uint64_t value;
	if (!rule->expression)
		return;
	assert_between(rule->expression - contents->bytes, 0,
		       contents->size - rule->expression_size);
	evaluate(8, rule->expression, rule->expression_size, &value);
}

static void random_tables_stay_inside_their_bytes(void **state PM_UNUSED)
{
	uint64_t seed = 1;
	size_t rows = 0;
	for (int round = 0; round < 50000; round++) {
		uint8_t instructions[24];
		struct table table;
		for (size_t i = 0; i < sizeof(instructions); i++)
			instructions[i] = (uint8_t)(test_random(&seed) % (i % 3 ? 256 : 24));
		make_table(&table, instructions, test_random(&seed) % sizeof(instructions));
		struct pm_section *contents = &table.section.contents;
		table.bytes[test_random(&seed) % contents->size] = (uint8_t)test_random(&seed);
		PM_AUTO_FREE uint8_t *exact = malloc(contents->size);
		contents->bytes = memcpy(exact, table.bytes, contents->size);

		struct pm_cfi_entry entry;
		struct pm_cfi_row row;
		uint64_t value;
		evaluate(round % 2 ? 4 : 8, instructions, sizeof(instructions), &value);
		if (!pm_cfi_entry_at(&table.section, ENTRY_AT, &entry) ||
		    !pm_cfi_entry_row(&entry, FUNCTION + 1000, &row))
			continue;
		rows++;
		assert_inside(&row.cfa, contents);
		for (size_t i = 0; i < PM_CFI_COLUMNS; i++)
			assert_inside(&row.columns[i], contents);
	}
	assert_between(rows, 1000, 49000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_register_rule_is_read),
		cmocka_unit_test(every_cfa_rule_is_read),
		cmocka_unit_test(a_rule_starts_exactly_at_its_address),
		cmocka_unit_test(a_walk_gives_the_rows_of_a_fresh_start_in_any_order),
		cmocka_unit_test(damaged_instructions_give_no_row),
		cmocka_unit_test(operators_take_their_operands_in_order),
		cmocka_unit_test(expressions_read_constants_registers_and_the_dump),
		cmocka_unit_test(impossible_expressions_fail),
		cmocka_unit_test(random_tables_stay_inside_their_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
