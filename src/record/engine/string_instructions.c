#include "record/engine/string_instructions.h"

/* Copying this much takes about as long as one instruction. */
#define BYTES_PER_STEP 512

/** The flags of `cmp` on the low @size bytes, but for the BCD carry, which no branch can test. */
static uint16_t compare(uint64_t left, uint64_t right, unsigned size)
{
	unsigned unused_bits = 64 - 8 * size;
	left <<= unused_bits;
	right <<= unused_bits;
	int64_t difference;
	bool overflows = __builtin_sub_overflow((int64_t)left, (int64_t)right, &difference);
	bool is_even = !__builtin_parity((uint8_t)((uint64_t)difference >> unused_bits));
	return (overflows ? PM_FLAG_OVERFLOW : 0) | (left < right ? PM_FLAG_CARRY : 0) |
	       (is_even ? PM_FLAG_PARITY : 0) | (left == right ? PM_FLAG_ZERO : 0) |
	       (difference < 0 ? PM_FLAG_SIGN : 0);
}

static bool reads_source(const struct pm_x86_instruction *instruction)
{
	return instruction->kind == PM_X86_MOVE_STRING ||
	       instruction->kind == PM_X86_COMPARE_STRING;
}

static bool compares(const struct pm_x86_instruction *instruction)
{
	return instruction->kind == PM_X86_COMPARE_STRING ||
	       instruction->kind == PM_X86_SCAN_STRING;
}

static bool do_one(const struct pm_x86_instruction *instruction, struct pm_register_file *registers,
		   struct pm_shadow *shadow)
{
	uint64_t value = registers->general[PM_X86_RAX];
	uint64_t target_vaddr = registers->general[PM_X86_RDI];
	if (reads_source(instruction) &&
	    !pm_shadow_read(shadow, registers->general[PM_X86_RSI], &value, instruction->size))
		return false;
	if (!compares(instruction))
		return pm_shadow_write(shadow, target_vaddr, &value, instruction->size);
	uint64_t other = 0;
	if (!pm_shadow_read(shadow, target_vaddr, &other, instruction->size))
		return false;
	registers->flags = compare(value, other, instruction->size);
	return true;
}

/** How many elements of a forward copy or fill can be done at once: within pages, not overlapping.
 */
static uint64_t count_bulk(const struct pm_x86_instruction *instruction, const uint64_t *general)
{
	uint64_t bytes = PM_PAGE_BYTES - general[PM_X86_RDI] % PM_PAGE_BYTES;
	if (reads_source(instruction)) {
		bytes = PM_MIN(bytes, PM_PAGE_BYTES - general[PM_X86_RSI] % PM_PAGE_BYTES);
		bytes = PM_MIN(bytes, general[PM_X86_RDI] - general[PM_X86_RSI]);
	}
	return PM_MIN(bytes / instruction->size, general[PM_X86_RCX]);
}

static bool do_bulk(const struct pm_x86_instruction *instruction, const uint64_t *general,
		    struct pm_shadow *shadow, uint64_t count)
{
	size_t bytes = count * instruction->size;
	uint8_t *target = pm_shadow_find(shadow, general[PM_X86_RDI], true);
	if (!target)
		return false;
	if (reads_source(instruction)) {
		const uint8_t *source = pm_shadow_find(shadow, general[PM_X86_RSI], false);
		return source && memmove(target, source, bytes);
	}
	memcpy(target, &general[PM_X86_RAX], instruction->size);
	for (size_t done = instruction->size; done < bytes; done *= 2)
		memcpy(target + done, target, PM_MIN(done, bytes - done));
	return true;
}

bool pm_string_instruction_run(const struct pm_x86_instruction *instruction, bool goes_down,
			       struct pm_register_file *registers, struct pm_shadow *shadow,
			       size_t *steps_left)
{
	uint64_t *general = registers->general;
	bool repeats = instruction->repeat != PM_X86_ONCE;
	while (*steps_left && (!repeats || general[PM_X86_RCX])) {
		uint64_t count = repeats && !goes_down && !compares(instruction) ?
					 count_bulk(instruction, general) :
					 0;
		if (count ? !do_bulk(instruction, general, shadow, count) :
			    !do_one(instruction, registers, shadow))
			return false;
		*steps_left -= PM_MIN(*steps_left, 1 + count * instruction->size / BYTES_PER_STEP);
		count = PM_MAX(count, 1);
		uint64_t step =
			goes_down ? -(count * instruction->size) : count * instruction->size;
		general[PM_X86_RDI] += step;
		general[PM_X86_RSI] += reads_source(instruction) ? step : 0;
		general[PM_X86_RCX] -= repeats ? count : 0;
		bool is_equal = registers->flags & PM_FLAG_ZERO;
		if (!repeats || (compares(instruction) &&
				 is_equal != (instruction->repeat == PM_X86_WHILE_EQUAL)))
			break;
	}
	return true;
}
