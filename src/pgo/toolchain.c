#include "pgo/toolchain.h"

#include "base/text.h"
#include "object/probes.h"
#include "object/source.h"

#define MAX_GCC_MAJOR 63

struct pm_toolchain pm_toolchain_parse(const char *text)
{
	static const char *const llvm_marks[] = { "clang", "LLVM", "flang", "rustc", "Swift" };
	/* "GNU C17 12.2.0 -O2", where the options may hold any word */
	const char *version = pm_text_starts_with(text, "GNU ") ? strchr(text + 4, ' ') : NULL;
	uint64_t major;
	version = version ? version + 1 : "";
	if (!pm_text_starts_with(text, "GNU AS ") && pm_text_scan_u64(&version, 10, &major))
		return (struct pm_toolchain){ PM_COMPILER_GCC, (unsigned)major };
	const char *rustc = strstr(text, "rustc version ");
	uint64_t minor;
	if (rustc && pm_text_skip(&rustc, "rustc version 1.") &&
	    pm_text_scan_u64(&rustc, 10, &minor))
		return (struct pm_toolchain){ PM_COMPILER_LLVM, .rustc_minor = (unsigned)minor };
	for (size_t i = 0; i < PM_COUNTOF(llvm_marks); i++) {
		if (strstr(text, llvm_marks[i]))
			return (struct pm_toolchain){ PM_COMPILER_LLVM };
	}
	return (struct pm_toolchain){ PM_COMPILER_UNKNOWN };
}

bool pm_binary_has_debug_info(struct pm_binary *binary)
{
	return pm_binary_has_probes(binary) || pm_source_is_available(binary);
}

bool pm_binary_is_by_go(struct pm_binary *binary)
{
	struct pm_section section;
	return pm_binary_section(binary, ".go.buildinfo", &section);
}

/** Start-up files leave GCC's mark in Clang's programs too, so any other mark comes first. */
static struct pm_toolchain toolchain_in_comments(struct pm_binary *binary)
{
	struct pm_section marks;
	if (!pm_binary_section(binary, ".comment", &marks))
		return (struct pm_toolchain){ PM_COMPILER_UNKNOWN };
	if (memmem(marks.bytes, marks.size, "clang", strlen("clang")) ||
	    memmem(marks.bytes, marks.size, "rustc", strlen("rustc")))
		return (struct pm_toolchain){ PM_COMPILER_LLVM };
	bool is_gcc = memmem(marks.bytes, marks.size, "GCC: ", strlen("GCC: "));
	return (struct pm_toolchain){ is_gcc ? PM_COMPILER_GCC : PM_COMPILER_UNKNOWN };
}

static const struct pm_count_table *table_of_code(const struct pm_binary_counts *counts)
{
	return &counts->tables[counts->totals[PM_COUNT_RANGE] ? PM_COUNT_RANGE : PM_COUNT_ADDRESS];
}

static struct pm_error *load_debug_info(const struct pm_binary_counts *counts, unsigned jobs)
{
	PM_AUTO_FREE PM_VECTOR(uint64_t) addresses = { 0 };
	const struct pm_symbol *function = NULL;
	PM_VECTOR_EACH(count, &table_of_code(counts)->counts) {
		if (function && count->from_offset - function->elf_addr < function->size)
			continue;
		function = pm_binary_symbol_at(counts->binary, count->from_offset);
		if (function)
			PM_TRY(PM_VECTOR_PUSH(&addresses, count->from_offset));
	}
	if (!addresses.count)
		return NULL;
	return pm_source_load(counts->binary, addresses.items, addresses.count, jobs);
}

struct pm_error *pm_toolchain_find(const struct pm_binary_counts *counts, unsigned jobs,
				   struct pm_toolchain *out)
{
	if (jobs)
		PM_TRY(load_debug_info(counts, jobs));
	PM_AUTO_FREE struct pm_source_stack *stack = calloc(1, sizeof(*stack));
	PM_TRY_ALLOC(stack);
	uint64_t votes[MAX_GCC_MAJOR + 1] = { 0 }; /* by GCC's version; Clang's at 0, Rust's at 1 */
	uint64_t most_votes = 0;
	bool has_debug_info = false;
	struct pm_toolchain toolchain = { 0 };
	struct pm_toolchain winner = { 0 };
	const struct pm_symbol *function = NULL;
	PM_VECTOR_EACH(count, &table_of_code(counts)->counts) {
		const struct pm_symbol *symbol =
			pm_binary_symbol_at(counts->binary, count->from_offset);
		if (symbol && symbol != function) {
			PM_TRY(pm_source_lookup(counts->binary, count->from_offset, stack));
			toolchain = pm_toolchain_parse(stack->depth ? stack->producer : "");
			has_debug_info |= stack->depth != 0;
			function = symbol;
		}
		if (!symbol || !toolchain.compiler)
			continue;
		uint64_t *tally =
			&votes[toolchain.rustc_minor ? 1 :
						       PM_MIN(toolchain.gcc_major, MAX_GCC_MAJOR)];
		*tally = pm_saturating_add(*tally, count->count);
		winner = *tally > most_votes ? toolchain : winner;
		most_votes = PM_MAX(most_votes, *tally);
	}
	*out = has_debug_info ? winner : toolchain_in_comments(counts->binary);
	return NULL;
}

/** A component is one set bit for zero, or else 7 or 14 bits. */
static uint32_t take_llvm_component(uint32_t *value)
{
	uint32_t bits = *value >> 1;
	if (*value & 1) {
		*value = bits;
		return 0;
	}
	bool is_wide = bits & 0x20;
	*value >>= is_wide ? 14 : 7;
	return (bits & 0x1f) | (is_wide ? bits >> 1 & 0xfe0 : 0);
}

static struct pm_discriminator decode_llvm(uint32_t value)
{
	/* A call that is a pseudo-probe holds the probe's id, and with bit 28 a small base too. */
	if ((value & 7) == 7 && value > 7)
		return (struct pm_discriminator){
			.base = value & 1U << 28 ? value >> 16 & 7 : value >> 3 & 0xffff,
			.factor = 1,
		};
	uint32_t base = take_llvm_component(&value);
	uint32_t factor = take_llvm_component(&value);
	return (struct pm_discriminator){ .base = base, .factor = factor ? factor : 1 };
}

struct pm_discriminator pm_discriminator_decode(enum pm_discriminator_scheme scheme, uint32_t value)
{
	if (scheme == PM_DISCRIMINATORS_LLVM)
		return decode_llvm(value);
	if (scheme == PM_DISCRIMINATORS_PLAIN)
		return (struct pm_discriminator){ .base = value, .factor = 1 };
	uint32_t factor = value >> 8 & 0x7f;
	return (struct pm_discriminator){ value & 0xff, factor ? factor : 1, value >> 15 & 0x7ff };
}
