#include "arch/x86_common.h"

#include "arch/x86_operation.h"

#include <string.h>

#define INLINE __attribute__((always_inline)) static inline
#define MAX_PREFIXES 3
#define ESCAPED 0x100 /* an opcode that follows 0x0f */
#define ENDBR64 0xfa1e0ff3

enum rex { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* Where an operand is named. */
enum field { NOWHERE, REG, RM, IN_OPCODE, RAX, RCX, IMMEDIATE, FIELD_COUNT };

enum immediate { NO_IMMEDIATE, IMPLIED_ONE, ONE_BYTE, UP_TO_4_BYTES, UP_TO_8_BYTES };

enum trait {
	ON_BYTES = 1 << 0,
	ALWAYS_64_BIT = 1 << 1,
	NEVER_16_BIT = 1 << 2,
	IS_RELATIVE = 1 << 3,
	IGNORES_DESTINATION = 1 << 4,
	KEEPS_DESTINATION = 1 << 5,
	READS_FLAGS = 1 << 6,
	WRITES_FLAGS = 1 << 7,
};

/* With some opcodes, the REG field picks one of a group of instructions. */
enum group { NO_GROUP, ARITHMETIC, SHIFTS, MOVES, UNARIES, STEPS, BIT_TESTS, GROUP_COUNT };

/** An opcode's form and that of its group's member are joined by OR. Kind 0 is left to others. */
struct form {
	_Alignas(8) uint8_t kind;
	uint8_t operation;
	uint8_t destination; /* enum field */
	uint8_t source;
	uint8_t immediate;
	uint8_t traits;
	uint8_t source_size; /* if it is not that of the operation */
	uint8_t group;
};

#define ADDS_CARRY(name) ((name) == PM_X86_ADC || (name) == PM_X86_SBB)
#define ARITHMETIC_TRAITS(name)                                \
	(WRITES_FLAGS | (ADDS_CARRY(name) ? READS_FLAGS : 0) | \
	 ((name) == PM_X86_CMP || (name) == PM_X86_TEST ? KEEPS_DESTINATION : 0))

/* clang-format off */
#define OPERATE(...) { PM_X86_OPERATE, __VA_ARGS__ }
#define MEMBER(name, its_traits) OPERATE(name, .traits = (its_traits))
#define ARITHMETIC_MEMBER(name) [name] = MEMBER(name, ARITHMETIC_TRAITS(name))
/* An opcode for bytes, and the next one for wider operands. */
#define PAIR(opcode, kind, name, to, from, immediate, traits, group) \
	[opcode] = { kind, name, to, from, immediate, (traits) | ON_BYTES, 0, group }, \
	[(opcode) + 1] = { kind, name, to, from, immediate, traits, 0, group }
#define OPERATE_PAIR(opcode, name, to, from, immediate) \
	PAIR(opcode, PM_X86_OPERATE, name, to, from, immediate, ARITHMETIC_TRAITS(name), NO_GROUP)
#define GROUP_PAIR(opcode, from, immediate, group) PAIR(opcode, 0, 0, RM, from, immediate, 0, group)
#define ARITHMETIC_OPCODES(name) \
	OPERATE_PAIR(8 * (name), name, RM, REG, NO_IMMEDIATE), \
	OPERATE_PAIR(8 * (name) + 2, name, REG, RM, NO_IMMEDIATE), \
	OPERATE_PAIR(8 * (name) + 4, name, RAX, IMMEDIATE, UP_TO_4_BYTES)
#define EACH_ARITHMETIC(X) \
	X(PM_X86_ADD), X(PM_X86_OR), X(PM_X86_ADC), X(PM_X86_SBB), \
	X(PM_X86_AND), X(PM_X86_SUB), X(PM_X86_XOR), X(PM_X86_CMP)
#define BRANCH(kind, immediate) \
	{ kind, 0, NOWHERE, IMMEDIATE, immediate, ALWAYS_64_BIT | IS_RELATIVE }
#define EXTEND(kind, name, size) \
	{ kind, name, REG, RM, NO_IMMEDIATE, IGNORES_DESTINATION | NEVER_16_BIT, size }
#define MULTIPLY(immediate) \
	OPERATE(PM_X86_IMUL_IMMEDIATE, REG, RM, immediate, \
		IGNORES_DESTINATION | NEVER_16_BIT | WRITES_FLAGS)

static const struct form forms[2 * ESCAPED] = {
	EACH_ARITHMETIC(ARITHMETIC_OPCODES),
	[0x50 ... 0x57] = { PM_X86_PUSH, 0, NOWHERE, IN_OPCODE, .traits = ALWAYS_64_BIT },
	[0x58 ... 0x5f] = { PM_X86_POP, 0, IN_OPCODE, .traits = ALWAYS_64_BIT | IGNORES_DESTINATION },
	[0x63] = EXTEND(PM_X86_OPERATE, PM_X86_MOVSX_LONG, 4),
	[0x69] = MULTIPLY(UP_TO_4_BYTES),
	[0x6b] = MULTIPLY(ONE_BYTE),
	[0x70 ... 0x7f] = BRANCH(PM_X86_JUMP_IF, ONE_BYTE),
	GROUP_PAIR(0x80, IMMEDIATE, UP_TO_4_BYTES, ARITHMETIC),
	[0x83] = { 0, 0, RM, IMMEDIATE, ONE_BYTE, .group = ARITHMETIC },
	OPERATE_PAIR(0x84, PM_X86_TEST, RM, REG, NO_IMMEDIATE),
	PAIR(0x88, PM_X86_MOVE, 0, RM, REG, NO_IMMEDIATE, IGNORES_DESTINATION, NO_GROUP),
	PAIR(0x8a, PM_X86_MOVE, 0, REG, RM, NO_IMMEDIATE, IGNORES_DESTINATION, NO_GROUP),
	[0x8d] = EXTEND(PM_X86_LOAD_ADDRESS, 0, 0),
	OPERATE_PAIR(0xa8, PM_X86_TEST, RAX, IMMEDIATE, UP_TO_4_BYTES),
	[0xb0 ... 0xb7] = { PM_X86_MOVE, 0, IN_OPCODE, IMMEDIATE, ONE_BYTE,
			    IGNORES_DESTINATION | ON_BYTES },
	[0xb8 ... 0xbf] = { PM_X86_MOVE, 0, IN_OPCODE, IMMEDIATE, UP_TO_8_BYTES, IGNORES_DESTINATION },
	GROUP_PAIR(0xc0, IMMEDIATE, ONE_BYTE, SHIFTS),
	[0xc3] = { PM_X86_RETURN, .traits = ALWAYS_64_BIT },
	GROUP_PAIR(0xc6, IMMEDIATE, UP_TO_4_BYTES, MOVES),
	[0xc9] = { PM_X86_LEAVE, .traits = ALWAYS_64_BIT },
	GROUP_PAIR(0xd0, IMMEDIATE, IMPLIED_ONE, SHIFTS),
	GROUP_PAIR(0xd2, RCX, NO_IMMEDIATE, SHIFTS),
	[0xe8] = BRANCH(PM_X86_CALL, UP_TO_4_BYTES),
	[0xe9] = BRANCH(PM_X86_JUMP, UP_TO_4_BYTES),
	[0xeb] = BRANCH(PM_X86_JUMP, ONE_BYTE),
	GROUP_PAIR(0xf6, NOWHERE, NO_IMMEDIATE, UNARIES),
	PAIR(0xfe, 0, 0, NOWHERE, NOWHERE, NO_IMMEDIATE, 0, STEPS),
	[ESCAPED | 0x1f] = { PM_X86_NO_OPERATION, 0, NOWHERE, RM },
	[(ESCAPED | 0x40) ... (ESCAPED | 0x4f)] =
		OPERATE(PM_X86_CMOVCC, REG, RM, .traits = READS_FLAGS | NEVER_16_BIT),
	[(ESCAPED | 0x80) ... (ESCAPED | 0x8f)] = BRANCH(PM_X86_JUMP_IF, UP_TO_4_BYTES),
	[(ESCAPED | 0x90) ... (ESCAPED | 0x9f)] =
		OPERATE(PM_X86_SETCC, RM, .traits = READS_FLAGS | IGNORES_DESTINATION | ON_BYTES),
	[ESCAPED | 0xaf] = OPERATE(PM_X86_IMUL, REG, RM, .traits = WRITES_FLAGS | NEVER_16_BIT),
	[ESCAPED | 0xb6] = EXTEND(PM_X86_MOVE, 0, 1),
	[ESCAPED | 0xb7] = EXTEND(PM_X86_MOVE, 0, 2),
	[ESCAPED | 0xba] = { 0, 0, RM, IMMEDIATE, ONE_BYTE, NEVER_16_BIT, .group = BIT_TESTS },
	[ESCAPED | 0xbe] = EXTEND(PM_X86_OPERATE, PM_X86_MOVSX_BYTE, 1),
	[ESCAPED | 0xbf] = EXTEND(PM_X86_OPERATE, PM_X86_MOVSX_WORD, 2),
};

static const struct form members[GROUP_COUNT][8] = {
	[ARITHMETIC] = { EACH_ARITHMETIC(ARITHMETIC_MEMBER) },
	[SHIFTS] = {
		[0] = MEMBER(PM_X86_ROL, WRITES_FLAGS),
		[1] = MEMBER(PM_X86_ROR, WRITES_FLAGS),
		[4] = MEMBER(PM_X86_SHL, WRITES_FLAGS),
		[5] = MEMBER(PM_X86_SHR, WRITES_FLAGS),
		[7] = MEMBER(PM_X86_SAR, WRITES_FLAGS),
	},
	[MOVES] = { { PM_X86_MOVE, .traits = IGNORES_DESTINATION } },
	[UNARIES] = {
		[0] = OPERATE(PM_X86_TEST, NOWHERE, IMMEDIATE, UP_TO_4_BYTES,
			      WRITES_FLAGS | KEEPS_DESTINATION),
		[2] = MEMBER(PM_X86_NOT, 0),
		[3] = MEMBER(PM_X86_NEG, WRITES_FLAGS),
	},
	[STEPS] = {
		[0] = OPERATE(PM_X86_INC, RM, .traits = WRITES_FLAGS),
		[1] = OPERATE(PM_X86_DEC, RM, .traits = WRITES_FLAGS),
		[2] = { PM_X86_CALL, 0, NOWHERE, RM, .traits = ALWAYS_64_BIT },
		[4] = { PM_X86_JUMP, 0, NOWHERE, RM, .traits = ALWAYS_64_BIT },
		[6] = { PM_X86_PUSH, 0, NOWHERE, RM, .traits = ALWAYS_64_BIT },
	},
	[BIT_TESTS] = { [4] = MEMBER(PM_X86_BT, WRITES_FLAGS | KEEPS_DESTINATION) },
};
/* clang-format on */

/** What comes before an instruction's operands. */
struct head {
	const uint8_t *next;
	unsigned opcode;
	unsigned rex; /* the whole byte, or 0 */
	uint8_t segment;
	bool is_16_bit;
};

/** Any other prefix, or a second one for a segment, is taken for an opcode that has no form. */
static struct head read_head(const uint8_t *bytes)
{
	struct head head = { .next = bytes };
	for (bool has_segment = false; head.next < bytes + MAX_PREFIXES; head.next++) {
		uint8_t prefix = *head.next;
		if (prefix == 0x66) {
			head.is_16_bit = true;
		} else if ((prefix == 0x64 || (prefix | 0x10) == 0x3e) && !has_segment) {
			has_segment = true;
			head.segment = prefix == 0x64 ? PM_X86_FS : PM_X86_FLAT;
		} else {
			break;
		}
	}
	/* Arithmetic takes the place of branches here, as no predictor could learn them. */
	unsigned has_rex = *head.next >> 4 == 4;
	head.rex = *head.next & -has_rex;
	head.next += has_rex;
	unsigned is_escaped = *head.next == 0x0f;
	head.next += is_escaped;
	head.opcode = *head.next++ | is_escaped * ESCAPED;
	return head;
}

static struct form find_form(const struct head *head)
{
	struct form form = forms[head->opcode];
	uint64_t words[2];
	memcpy(&words[0], &form, sizeof(form));
	memcpy(&words[1], &members[form.group][*head->next >> 3 & 7], sizeof(form));
	words[0] |= words[1];
	memcpy(&form, &words[0], sizeof(form));
	return form;
}

/** A signed number of @size bytes, which may be none. */
INLINE uint64_t read_number(struct head *head, unsigned size)
{
	uint64_t word;
	memcpy(&word, head->next, sizeof(word));
	head->next += size;
	unsigned unused_bits = (64 - 8 * size) % 64;
	return (uint64_t)((int64_t)(word << unused_bits) >> unused_bits) & -(uint64_t)(size != 0);
}

static uint8_t register_of(unsigned bits, unsigned rex_bit)
{
	return (uint8_t)((bits & 7) | (rex_bit ? 8 : 0));
}

/** Reads what follows @modrm. Returns whether the address is relative to the next instruction. */
INLINE bool read_address(struct head *head, unsigned modrm, struct pm_x86_address *out)
{
	unsigned mod = modrm >> 6;
	bool has_sib = (modrm & 7) == PM_X86_RSP;
	unsigned sib = has_sib ? *head->next : modrm;
	head->next += has_sib;
	bool lacks_base = (mod == 0) & ((sib & 7) == PM_X86_RBP);
	uint8_t index = register_of(sib >> 3, head->rex & REX_X);
	out->base = lacks_base ? PM_X86_NO_REGISTER : register_of(sib, head->rex & REX_B);
	out->index = (has_sib & (index != PM_X86_RSP)) ? index : PM_X86_NO_REGISTER;
	out->scale = (uint8_t)(1 << (sib >> 6));
	out->displacement = read_number(head, mod * mod + 4 * lacks_base); /* 0, 1 or 4 bytes */
	return lacks_base & !has_sib;
}

INLINE unsigned size_of(const struct form *form, const struct head *head)
{
	unsigned size = head->is_16_bit ? 2 : 4;
	size = (head->rex & REX_W) | (form->traits & ALWAYS_64_BIT) ? 8 : size;
	return form->traits & ON_BYTES ? 1 : size;
}

INLINE uint64_t read_immediate(struct head *head, const struct form *form, unsigned size)
{
	static const uint8_t most_bytes[] = {
		[ONE_BYTE] = 1, [UP_TO_4_BYTES] = 4, [UP_TO_8_BYTES] = 8
	};
	return read_number(head, PM_MIN(size, most_bytes[form->immediate])) +
	       (form->immediate == IMPLIED_ONE);
}

/** Without a REX prefix, the numbers 4 to 7 of byte registers mean ah, ch, dh and bh. */
static bool names_high_byte(const struct head *head, uint8_t place, unsigned size)
{
	return !head->rex & (size == 1) & (place / 4 == 1);
}

static uint8_t source_resource(uint8_t place)
{
	return PM_MIN(place, PM_X86_NO_SOURCE);
}

INLINE void add_timing(struct pm_x86_instruction *instruction, const struct form *form)
{
	unsigned operation = form->operation;
	uint8_t to = instruction->destination;
	uint8_t from = instruction->source;
	bool reads_destination = !(form->traits & IGNORES_DESTINATION);
	bool writes_destination = !(form->traits & KEEPS_DESTINATION);
	bool is_cleared = (operation == PM_X86_XOR) & (to == from);
	bool reads_flags = (form->traits & READS_FLAGS) | (form->kind == PM_X86_JUMP_IF);
	bool multiplies = (operation == PM_X86_IMUL) | (operation == PM_X86_IMUL_IMMEDIATE);
	instruction->timing = (struct pm_x86_timing){
		.sources = { (reads_destination & !is_cleared) ? source_resource(to) :
								 PM_X86_NO_SOURCE,
			     is_cleared ? PM_X86_NO_SOURCE : source_resource(from),
			     reads_flags ? PM_X86_FLAGS : PM_X86_NO_SOURCE },
		.destinations = { (writes_destination & (to < PM_X86_NO_REGISTER)) ?
					  to :
					  PM_X86_NO_DESTINATION,
				  form->traits & WRITES_FLAGS ? PM_X86_FLAGS :
								PM_X86_NO_DESTINATION },
		.cycles = (uint8_t)((form->kind != PM_X86_MOVE) + 2 * multiplies),
		.loads = (from == PM_X86_MEMORY) | (reads_destination & (to == PM_X86_MEMORY)),
		.stores = writes_destination & (to == PM_X86_MEMORY),
	};
}

/** For the kinds that differ from the rule. False if the instruction is left to others. */
INLINE bool adjust(struct pm_x86_instruction *instruction)
{
	struct pm_x86_timing *timing = &instruction->timing;
	if (instruction->kind == PM_X86_LOAD_ADDRESS) {
		instruction->address.segment = PM_X86_FLAT;
		timing->sources[0] = instruction->address.base;
		timing->sources[1] = instruction->address.index;
		timing->loads = false;
		return instruction->source == PM_X86_MEMORY;
	}
	if (instruction->kind == PM_X86_NO_OPERATION) {
		timing->sources[1] = PM_X86_NO_SOURCE;
		timing->loads = false;
	}
	/* A narrow move keeps the rest of its register. */
	if ((instruction->kind == PM_X86_MOVE) & (instruction->operation_size < 4) &
	    (instruction->destination != PM_X86_MEMORY)) {
		instruction->kind = PM_X86_OPERATE;
		instruction->operation = PM_X86_MOV;
	}
	return true;
}

static bool decode_endbr64(const uint8_t *bytes, struct pm_x86_instruction *out)
{
	uint32_t word;
	memcpy(&word, bytes, sizeof(word));
	*out = (struct pm_x86_instruction){
		.kind = PM_X86_NO_OPERATION,
		.length = sizeof(word),
		.timing = { { PM_X86_NO_SOURCE, PM_X86_NO_SOURCE, PM_X86_NO_SOURCE },
			    { PM_X86_NO_DESTINATION, PM_X86_NO_DESTINATION } },
	};
	return word == ENDBR64;
}

INLINE bool decode_as(const struct form form, struct head head, const uint8_t *bytes,
		      uint64_t vaddr, struct pm_x86_instruction *restrict out)
{
	unsigned size = size_of(&form, &head);
	unsigned modrm = *head.next;
	bool has_modrm = (form.destination == RM) | (form.source == RM);
	bool uses_memory = has_modrm & (modrm >> 6 != 3);
	const uint8_t places[FIELD_COUNT] = {
		[NOWHERE] = PM_X86_NO_REGISTER,
		[REG] = register_of(modrm >> 3, head.rex & REX_R),
		[RM] = uses_memory ? PM_X86_MEMORY : register_of(modrm, head.rex & REX_B),
		[IN_OPCODE] = register_of(head.opcode, head.rex & REX_B),
		[RAX] = PM_X86_RAX,
		[RCX] = PM_X86_RCX,
		[IMMEDIATE] = PM_X86_IMMEDIATE,
	};
	head.next += has_modrm;
	out->address = (struct pm_x86_address){ .base = PM_X86_NO_REGISTER,
						.index = PM_X86_NO_REGISTER,
						.segment = head.segment };
	bool is_relative = uses_memory && read_address(&head, modrm, &out->address);
	out->immediate = read_immediate(&head, &form, size);
	out->length = (uint8_t)(head.next - bytes);
	out->address.displacement += (vaddr + out->length) & -(uint64_t)is_relative;
	out->immediate += form.traits & IS_RELATIVE ? vaddr + out->length : 0;
	out->kind = form.kind;
	out->size = form.source_size ? form.source_size : (uint8_t)size;
	out->destination = places[form.destination];
	out->source = places[form.source];
	bool has_condition = (form.kind == PM_X86_JUMP_IF) | (form.operation == PM_X86_SETCC) |
			     (form.operation == PM_X86_CMOVCC);
	/* This sets a branch's `condition` too. */
	out->operation = (uint8_t)(form.operation + (has_condition ? head.opcode & 0xf : 0));
	out->operation_size = (uint8_t)size;
	out->keeps_destination = form.traits & KEEPS_DESTINATION;
	add_timing(out, &form);
	bool is_odd = (head.is_16_bit && (form.traits & (ALWAYS_64_BIT | NEVER_16_BIT))) ||
		      (size == 1 && (form.traits & ALWAYS_64_BIT)) ||
		      names_high_byte(&head, out->destination, size) ||
		      names_high_byte(&head, out->source, out->size);
	return !is_odd && adjust(out);
}

/* The most frequent opcodes get code of their own, in which the form is a constant. */
#define AS(opcode) return decode_as(forms[opcode], head, bytes, vaddr, out)

bool pm_x86_decode_common(const uint8_t *bytes, uint64_t vaddr, struct pm_x86_instruction *out)
{
	struct head head = read_head(bytes);
	/* clang-format off */
	switch (head.opcode) {
	case 0x01: AS(0x01);
	case 0x31: AS(0x31);
	case 0x39: AS(0x39);
	case 0x50 ... 0x57: AS(0x50);
	case 0x58 ... 0x5f: AS(0x58);
	case 0x70 ... 0x7f: AS(0x70);
	case 0x85: AS(0x85);
	case 0x89: AS(0x89);
	case 0x8b: AS(0x8b);
	case 0x8d: AS(0x8d);
	case 0xb8 ... 0xbf: AS(0xb8);
	case 0xc3: AS(0xc3);
	case 0xe8: AS(0xe8);
	case 0xe9: AS(0xe9);
	case (ESCAPED | 0x80) ... (ESCAPED | 0x8f): AS(ESCAPED | 0x80);
	case ESCAPED | 0xb6: AS(ESCAPED | 0xb6);
	default: break;
	}
	/* clang-format on */
	const struct form form = find_form(&head);
	return form.kind ? decode_as(form, head, bytes, vaddr, out) : decode_endbr64(bytes, out);
}
