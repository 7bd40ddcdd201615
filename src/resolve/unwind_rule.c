#include "resolve/unwind_rule.h"

#include "base/text.h"
#include "resolve/stack_roots.h"
#include "resolve/unwind_code.h"

static bool is_near(int64_t offset)
{
	return offset > INT32_MIN / 2 && offset < INT32_MAX / 2;
}

static bool reduce_row(const struct pm_register_layout *layout, const struct pm_cfi_row *row,
		       struct pm_unwind_rule *rule)
{
	if (row->is_signal_frame || row->return_column != layout->return_address ||
	    row->cfa.kind != PM_CFI_IS_REGISTER || !is_near(row->cfa.offset))
		return false;
	rule->cfa_register = row->cfa.number;
	rule->cfa_offset = (int32_t)row->cfa.offset;

	for (unsigned number = 0; number < PM_CFI_COLUMNS; number++) {
		const struct pm_cfi_rule *column = &row->columns[number];
		bool is_stack_pointer = number == layout->stack_pointer;
		if (column->kind == PM_CFI_UNCHANGED ||
		    (is_stack_pointer && column->kind == PM_CFI_IS_OFFSET && !column->offset))
			continue;
		if (column->kind != PM_CFI_AT_OFFSET || is_stack_pointer ||
		    !is_near(column->offset) || rule->saved_count == PM_RULE_MAX_SAVED)
			return false;
		rule->saved_registers[rule->saved_count++] = (uint8_t)number;
		rule->lowest_save_offset =
			PM_MIN(rule->lowest_save_offset, (int32_t)column->offset);
	}
	for (size_t i = 0; i < rule->saved_count; i++) {
		int64_t distance =
			row->columns[rule->saved_registers[i]].offset - rule->lowest_save_offset;
		if (distance % layout->word_size || distance / layout->word_size > UINT8_MAX)
			return false;
		rule->saved_slots[i] = (uint8_t)(distance / layout->word_size);
		rule->highest_slot = PM_MAX(rule->highest_slot, rule->saved_slots[i]);
	}
	return true;
}

struct pm_unwind_rule pm_unwind_rule_from_row(const struct pm_register_layout *layout,
					      const struct pm_cfi_row *row)
{
	const struct pm_cfi_rule *link = &row->columns[row->return_column];
	if (link->kind == PM_CFI_UNDEFINED)
		return (struct pm_unwind_rule){ .kind = PM_RULE_OUTERMOST };
	struct pm_unwind_rule rule = { .kind = PM_RULE_OFFSETS, .is_from_row = true };
	if (!reduce_row(layout, row, &rule))
		return (struct pm_unwind_rule){ .kind = PM_RULE_FULL_ROW, .is_from_row = true };
	/*
	 * The table of glibc's lazy binder for AArch64 finds the link register among the 16 bytes
	 * that the PLT pushed, but leaves them out of the frame, which misplaces every caller.
	 */
	if (layout->architecture == PM_ARCH_AARCH64 && link->kind == PM_CFI_AT_OFFSET &&
	    link->offset == 8) {
		rule.cfa_offset += 16;
		rule.lowest_save_offset -= 16;
	}
	return rule;
}

bool pm_unwind_rule_saves(const struct pm_unwind_rule *rule,
			  const struct pm_register_layout *layout, unsigned number,
			  int64_t *out_offset)
{
	for (size_t i = 0; i < rule->saved_count; i++) {
		if (rule->saved_registers[i] == number) {
			*out_offset = rule->lowest_save_offset +
				      (int64_t)rule->saved_slots[i] * layout->word_size;
			return true;
		}
	}
	return false;
}

/** Whether the next instruction is a trampoline's, or with @has_entered_kernel, follows one. */
static bool find_trampoline(const struct pm_unwind_site *site, bool has_entered_kernel,
			    struct pm_unwind_rule *out)
{
	uint64_t next = pm_site_next(site);
	for (uint8_t i = 0; i < site->layout->trampoline_count; i++) {
		const struct pm_signal_trampoline *known = &site->layout->trampolines[i];
		uint8_t progress = has_entered_kernel ? known->code_size : known->system_call_at;
		if (pm_site_code_is(site, next, known->code, known->code_size) ||
		    (!site->is_return_address && known->system_call_at &&
		     pm_site_code_is(site, next - progress, known->code, known->code_size))) {
			*out = (struct pm_unwind_rule){ PM_RULE_SIGNAL_CONTEXT, .trampoline = i };
			return true;
		}
	}
	return false;
}

struct pm_unwind_rule pm_unwind_rule_without_frame(const struct pm_register_layout *layout,
						   int words)
{
	struct pm_unwind_rule rule = { PM_RULE_OFFSETS, .cfa_register = layout->stack_pointer };
	if (pm_layout_has_link_register(layout)) {
		rule.cfa_offset = words * layout->word_size;
		return rule;
	}
	rule.cfa_offset = (words + 1) * layout->word_size;
	rule.lowest_save_offset = -layout->word_size;
	rule.saved_registers[rule.saved_count++] = layout->return_address;
	return rule;
}

/** The start of the PLT section that holds @site. Only GNU ld on x86 writes tables for these. */
static bool find_plt(const struct pm_unwind_site *site, uint64_t *out_elf_addr)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	for (size_t i = 0; i < PM_COUNTOF(names); i++) {
		struct pm_section plt;
		if (pm_binary_section(site->binary, names[i], &plt) &&
		    site->elf_addr - plt.elf_addr < plt.size) {
			*out_elf_addr = plt.elf_addr;
			return true;
		}
	}
	return false;
}

/** A stub pushes nothing, except on its way to the lazy binder. */
static int plt_pushed_words(const struct pm_unwind_site *site, uint64_t plt_elf_addr)
{
	uint64_t at = site->elf_addr;
	if (site->layout->architecture == PM_ARCH_AARCH64) {
		/* The header is 32 bytes that start with stp x16, x30, [sp, #-16]!, or bti first.
		 */
		for (uint64_t push = plt_elf_addr; push < at && at < plt_elf_addr + 32; push += 4) {
			if (PM_CODE_IS(site, push, "\xf0\x7b\xbf\xa9"))
				return 2;
		}
		return 0;
	}
	if (PM_CODE_IS(site, at - 6, "\xff\x35") || PM_CODE_IS(site, at - 6, "\xff\xb3"))
		return 2; /* the header's jump, after its own push */
	if (PM_CODE_IS(site, at, "\xff\x35") || PM_CODE_IS(site, at, "\xff\xb3"))
		return 1; /* the header's push */
	return PM_CODE_IS(site, at - 5, "\x68") && PM_CODE_IS(site, at, "\xe9");
}

/** Reads the start of an x86 function for push %rbp; mov %rsp, %rbp. */
static struct pm_unwind_rule x86_prologue_rule(const struct pm_unwind_site *site, uint64_t start)
{
	if (PM_CODE_IS(site, start, "\xf3\x0f\x1e")) /* endbr */
		start += 4;
	if (!site->is_return_address && site->elf_addr <= start)
		return pm_unwind_rule_without_frame(site->layout, 0);
	bool sets_frame_pointer = site->layout->word_size == 8 ?
					  PM_CODE_IS(site, start, "\x55\x48\x89\xe5") :
					  PM_CODE_IS(site, start, "\x55\x89\xe5");
	if (!sets_frame_pointer)
		return (struct pm_unwind_rule){ .kind = PM_RULE_NONE };
	if (site->elf_addr == start + 1)
		return pm_unwind_rule_without_frame(site->layout, 1);
	return (struct pm_unwind_rule){ .kind = PM_RULE_FRAME_POINTER };
}

/**
 * V8's interpreter and stubs are its JIT's output, linked in. They keep the chain of frames as JIT
 * code does, but make their records late and return in ways that no compiled function does.
 */
static bool is_v8_builtin(const struct pm_unwind_site *site)
{
	const struct pm_symbol *symbol = pm_binary_symbol_at(site->binary, site->elf_addr);
	return symbol && pm_text_starts_with(symbol->name, "Builtins_");
}

static struct pm_unwind_rule rule_without_table(const struct pm_unwind_site *site, bool is_go,
						struct pm_cfi_row *out_row)
{
	struct pm_unwind_rule trampoline;
	if (find_trampoline(site, true, &trampoline))
		return trampoline;
	uint64_t plt_elf_addr;
	if (!site->is_return_address && find_plt(site, &plt_elf_addr))
		return pm_unwind_rule_without_frame(site->layout,
						    plt_pushed_words(site, plt_elf_addr));
	if (is_go || is_v8_builtin(site))
		return (struct pm_unwind_rule){ .kind = PM_RULE_FRAME_POINTER };
	if (pm_site_starts_thread(site) || pm_site_is_entry_code(site))
		return (struct pm_unwind_rule){ .kind = PM_RULE_OUTERMOST };
	if (pm_unwind_row_from_code(site, out_row))
		return pm_unwind_rule_from_row(site->layout, out_row);
	const struct pm_symbol *symbol = pm_binary_symbol_at(site->binary, site->elf_addr);
	if (symbol && !pm_layout_has_link_register(site->layout))
		return x86_prologue_rule(site, symbol->elf_addr);
	return (struct pm_unwind_rule){ .kind = PM_RULE_NONE };
}

/** In a frame that GCC realigns, the table does not note that the frame pointer is restored. */
static struct pm_unwind_rule rule_from_table(const struct pm_unwind_site *site,
					     struct pm_cfi_row *row)
{
	struct pm_cfi_rule *saved = &row->columns[site->layout->frame_pointer];
	if (saved->kind == PM_CFI_AT_EXPRESSION && !row->is_signal_frame) {
		row->range = (struct pm_code_range){ site->elf_addr, 1 };
		if (row->cfa.kind == PM_CFI_IS_REGISTER && pm_site_is_in_prologue_or_epilogue(site))
			*saved = (struct pm_cfi_rule){ PM_CFI_UNCHANGED };
	}
	return pm_unwind_rule_from_row(site->layout, row);
}

struct pm_unwind_rule pm_unwind_rule_at(const struct pm_unwind_site *site,
					struct pm_cfi_row *out_row)
{
	/* Signal trampolines are known by their code: their tables may be absent, or wrong (Go). */
	struct pm_unwind_rule trampoline;
	if (find_trampoline(site, false, &trampoline))
		return trampoline;
	bool has_row = pm_cfi_find(site->cfi, site->elf_addr, out_row);
	/* Go writes no .eh_frame. Asking only now keeps other binaries' debug files closed. */
	struct pm_section section;
	bool is_go = (has_row && out_row->is_from_go) ||
		     ((!has_row || out_row->is_from_debug_frame) &&
		      pm_binary_section(site->binary, ".go.buildinfo", &section));
	enum pm_go_root root = is_go ? pm_site_go_root(site) : PM_GO_NO_ROOT;
	if (root != PM_GO_NO_ROOT)
		return (struct pm_unwind_rule){ root == PM_GO_ROOT ? PM_RULE_OUTERMOST :
								     PM_RULE_OTHER_STACK };
	if (pm_site_is_planted(site) && !is_go && !(has_row && out_row->is_signal_frame))
		return (struct pm_unwind_rule){ .kind = PM_RULE_PLANTED };
	return has_row ? rule_from_table(site, out_row) : rule_without_table(site, is_go, out_row);
}
