/* The encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "arch/stack_effect.h"

/* As a base or in an addition it is the stack pointer, and elsewhere the zero register. */
#define REGISTER_31 31

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
	return (word >> lowest) & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);
	return (field(word, lowest, width) ^ sign) - sign;
}

static bool describe_transfer(uint32_t word, uint64_t address, struct pm_stack_effect *effect)
{
	static const struct {
		uint32_t mask;
		uint32_t bits;
		uint8_t transfer;
		uint8_t distance_at;
		uint8_t distance_width;
	} patterns[] = {
		{ 0xfc000000, 0x14000000, PM_TRANSFER_JUMP, 0, 26 },   /* B */
		{ 0xfc000000, 0x94000000, PM_TRANSFER_CALL, 0, 26 },   /* BL */
		{ 0xff000000, 0x54000000, PM_TRANSFER_BRANCH, 5, 19 }, /* B.cond */
		{ 0x7e000000, 0x34000000, PM_TRANSFER_BRANCH, 5, 19 }, /* CBZ, CBNZ */
		{ 0x7e000000, 0x36000000, PM_TRANSFER_BRANCH, 5, 14 }, /* TBZ, TBNZ */
		{ 0xfeff0000, 0xd61f0000, PM_TRANSFER_JUMP },	       /* BR */
		{ 0xfeff0000, 0xd63f0000, PM_TRANSFER_CALL },	       /* BLR */
		{ 0xffff0000, 0xd65f0000, PM_TRANSFER_RETURN },	       /* RET */
		{ 0xffe0001f, 0xd4200000, PM_TRANSFER_TRAP },	       /* BRK */
		{ 0xffff0000, 0x00000000, PM_TRANSFER_TRAP },	       /* UDF */
	};
	for (size_t i = 0; i < PM_COUNTOF(patterns); i++) {
		if ((word & patterns[i].mask) != patterns[i].bits)
			continue;
		effect->transfer = patterns[i].transfer;
		effect->is_direct = patterns[i].distance_width != 0;
		if (effect->is_direct)
			effect->target =
				address + 4 * (uint64_t)signed_field(word, patterns[i].distance_at,
								     patterns[i].distance_width);
		else /* PLT stubs and veneers go through x16 or x17 */
			effect->is_through_table = field(word, 6, 4) == 8;
		return true;
	}
	return false;
}

static void clobber(struct pm_stack_effect *effect, unsigned number)
{
	if (number != REGISTER_31)
		effect->clobbered |= UINT64_C(1) << number;
}

struct access {
	unsigned base;
	bool is_load;
	bool is_general; /* not of vector registers */
	bool is_word;
};

static void add_access(const struct access *access, unsigned number, int64_t offset,
		       struct pm_stack_effect *effect)
{
	if (!access->is_general || number == REGISTER_31)
		return;
	if (access->is_word && !(access->is_load && number == access->base))
		pm_stack_effect_add(effect, access->is_load ? PM_MOVE_LOAD : PM_MOVE_STORE, number,
				    access->base, offset);
	else if (access->is_load)
		clobber(effect, number);
}

/** Both forms say 1 for a base that moves after the access, and 3 for before. */
static void add_write_back(const struct access *access, unsigned indexing, int64_t offset,
			   struct pm_stack_effect *effect)
{
	if (indexing & 1)
		pm_stack_effect_add(effect, PM_MOVE_COPY, access->base, access->base, offset);
}

static void describe_pair(uint32_t word, struct pm_stack_effect *effect)
{
	unsigned size = field(word, 30, 2);
	const struct access access = { field(word, 5, 5), field(word, 22, 1), !field(word, 26, 1),
				       size == 2 };
	unsigned indexing = field(word, 23, 2);
	int64_t offset = signed_field(word, 15, 7) * (4 << (access.is_general ? size / 2 : size));
	int64_t first = indexing == 1 ? 0 : offset;
	add_access(&access, field(word, 0, 5), first, effect);
	add_access(&access, field(word, 10, 5), first + 8, effect);
	add_write_back(&access, indexing, offset, effect);
}

static void describe_single(uint32_t word, struct pm_stack_effect *effect)
{
	unsigned operation = field(word, 22, 2);
	const struct access access = { field(word, 5, 5), operation != 0, !field(word, 26, 1),
				       field(word, 30, 2) == 3 && operation < 2 };
	unsigned indexing = field(word, 10, 2);
	int64_t offset = signed_field(word, 12, 9);
	if (field(word, 24, 1)) {
		add_access(&access, field(word, 0, 5), 8 * (int64_t)field(word, 10, 12), effect);
	} else if (!field(word, 21, 1)) {
		add_access(&access, field(word, 0, 5), indexing == 1 ? 0 : offset, effect);
		add_write_back(&access, indexing, offset, effect);
	} else if (access.is_general && (access.is_load || indexing != 2)) {
		clobber(effect, field(word, 0, 5)); /* a load by two registers, or an atomic one */
	}
}

static void describe_addition(uint32_t word, struct pm_stack_effect *effect)
{
	int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
	pm_stack_effect_add(effect, PM_MOVE_COPY, field(word, 0, 5), field(word, 5, 5),
			    field(word, 30, 1) ? -amount : amount);
}

/** Masks, and additions of an extended register or a vector's length, may write the stack pointer.
 */
static bool may_write_stack_pointer(uint32_t word)
{
	return ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3) ||
	       (word & 0x3f200000) == 0x0b200000 || (word & 0xffa0f800) == 0x04205000;
}

static bool computes(uint32_t word)
{
	bool only_compares = (word & 0x1fe00000) == 0x1a400000; /* CCMP, CCMN */
	return (word & 0x1c000000) == 0x10000000 ||
	       ((word & 0x0e000000) == 0x0a000000 && !only_compares);
}

struct pm_stack_effect pm_a64_stack_effect(uint32_t word, uint64_t address)
{
	struct pm_stack_effect effect = { .size = 4 };
	unsigned destination = field(word, 0, 5);
	if (describe_transfer(word, address, &effect))
		return effect;
	effect.is_system_call = (word & 0xffe0001f) == 0xd4000001;
	if ((word & 0x7fe00000) == 0x52800000) /* MOVZ */
		effect.constant = field(word, 5, 16);
	if ((word & 0x3a000000) == 0x28000000)
		describe_pair(word, &effect);
	else if ((word & 0x3a000000) == 0x38000000)
		describe_single(word, &effect);
	else if ((word & 0xbf800000) == 0x91000000)
		describe_addition(word, &effect);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0 && destination != REGISTER_31 &&
		 field(word, 16, 5) != REGISTER_31) /* MOV */
		pm_stack_effect_add(&effect, PM_MOVE_COPY, destination, field(word, 16, 5), 0);
	else if (may_write_stack_pointer(word))
		effect.clobbered = UINT64_C(1) << destination;
	else if (computes(word))
		clobber(&effect, destination);
	return effect;
}
