/* The layouts are those of Go's runtime/symtab.go and cmd/compile/abi-internal.md. */
#include "object/cfi/go_frames.h"

/* In a function's description: where in the table of values its frame sizes start. */
#define FRAME_SIZES_AT 16

static uint32_t code_offset(const struct pm_go_table *table, uint64_t index)
{
	return pm_go_u32_at(table->rows, index * PM_GO_ROW_BYTES);
}

static bool find_index(const struct pm_go_table *table, uint64_t elf_addr, uint64_t *out)
{
	uint64_t offset = elf_addr - table->code_elf_addr;
	if (!table->count || offset < code_offset(table, 0) ||
	    offset >= code_offset(table, table->count))
		return false;
	uint64_t low = 0;
	for (uint64_t high = table->count; high - low > 1;) {
		uint64_t middle = low + (high - low) / 2;
		if (code_offset(table, middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	*out = low;
	return true;
}

/** Pairs of a zigzag change to the size, which starts at -1, and the code that it holds for. */
static struct pm_cursor frame_sizes(const struct pm_go_table *table, uint64_t index)
{
	uint64_t description = pm_go_u32_at(table->rows, index * PM_GO_ROW_BYTES + 4);
	uint32_t start = pm_go_u32_at(table->rows, description + FRAME_SIZES_AT);
	struct pm_cursor sizes = table->values;
	pm_cursor_skip(&sizes, start);
	sizes.overrun |= !start; /* C code that Go's linker placed has none */
	return sizes;
}

bool pm_go_find_function(const struct pm_go_table *table, uint64_t elf_addr,
			 struct pm_code_range *out)
{
	uint64_t index;
	if (!find_index(table, elf_addr, &index) || frame_sizes(table, index).overrun)
		return false;
	uint32_t start = code_offset(table, index);
	*out = (struct pm_code_range){ table->code_elf_addr + start,
				       code_offset(table, index + 1) - start };
	return true;
}

static bool find_frame_size(const struct pm_go_table *table, uint64_t elf_addr,
			    uint64_t instruction_unit, uint32_t *out,
			    struct pm_code_range *out_range)
{
	uint64_t index;
	if (!find_index(table, elf_addr, &index))
		return false;
	struct pm_cursor sizes = frame_sizes(table, index);
	uint64_t end = table->code_elf_addr + code_offset(table, index);
	uint32_t size = UINT32_MAX;
	while (end <= elf_addr) {
		uint32_t change = (uint32_t)pm_cursor_uleb(&sizes);
		*out_range =
			(struct pm_code_range){ end, pm_cursor_uleb(&sizes) * instruction_unit };
		end += out_range->size;
		if (!change || sizes.overrun)
			return false;
		size += (change >> 1) ^ -(change & 1);
	}
	uint64_t function_end = table->code_elf_addr + code_offset(table, index + 1);
	out_range->size = PM_MIN(out_range->size, function_end - out_range->elf_addr);
	*out = size;
	return size <= INT32_MAX;
}

static struct pm_cfi_rule saved_at(int64_t offset)
{
	return (struct pm_cfi_rule){ PM_CFI_AT_OFFSET, .offset = offset };
}

bool pm_go_find_row(const struct pm_go_table *table, enum pm_architecture architecture,
		    uint64_t elf_addr, struct pm_cfi_row *out)
{
	enum { I386_SP = 4, I386_PC = 8, X86_64_BP = 6, X86_64_SP = 7, X86_64_PC = 16 };
	enum { A64_FP = 29, A64_LR = 30, A64_SP = 31 };
	uint32_t found;
	struct pm_code_range range = { 0 };
	if (!find_frame_size(table, elf_addr, architecture == PM_ARCH_AARCH64 ? 4 : 1, &found,
			     &range))
		return false;
	int64_t size = found;
	*out = (struct pm_cfi_row){ .is_from_go = true, .range = range };
	if (architecture == PM_ARCH_AARCH64) {
		out->cfa = (struct pm_cfi_rule){ PM_CFI_IS_REGISTER, A64_SP, .offset = size };
		out->return_column = A64_LR;
		if (size) {
			out->columns[A64_LR] = saved_at(-size);
			out->columns[A64_FP] = saved_at(-size - 8);
		}
	} else if (architecture == PM_ARCH_X86_64) {
		out->cfa =
			(struct pm_cfi_rule){ PM_CFI_IS_REGISTER, X86_64_SP, .offset = size + 8 };
		out->return_column = X86_64_PC;
		out->columns[X86_64_PC] = saved_at(-8);
		if (size)
			out->columns[X86_64_BP] = saved_at(-16);
	} else if (architecture == PM_ARCH_I386) {
		out->cfa = (struct pm_cfi_rule){ PM_CFI_IS_REGISTER, I386_SP, .offset = size + 4 };
		out->return_column = I386_PC;
		out->columns[I386_PC] = saved_at(-4);
	}
	return out->return_column != 0;
}
