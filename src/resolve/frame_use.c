#include "resolve/frame_use.h"

#include "resolve/stack_roots.h"
#include "resolve/unwind_rule.h"

/* How soon after growing its frame Go has set the frame pointer, and how late it restores it. */
#define GO_PROLOGUE_BYTES 16
#define GO_EPILOGUE_BYTES 8

/** What the tables say of the caller's frame pointer. */
enum shape {
	UNCHANGED,
	IN_RECORD, /* saved beside the return address; the register may or may not point there */
	BASE_OF_FRAME, /* the same, and it does */
	ELSEWHERE,
};

static enum shape shape_of_row(const struct pm_register_layout *layout,
			       const struct pm_cfi_row *row)
{
	const struct pm_cfi_rule *saved = &row->columns[layout->frame_pointer];
	const struct pm_cfi_rule *link = &row->columns[row->return_column];
	bool has_base = row->cfa.kind == PM_CFI_IS_REGISTER;
	if (saved->kind == PM_CFI_UNCHANGED)
		return UNCHANGED;
	/* GCC makes a record with a copy of the return address when it has to realign the stack. */
	if (saved->kind == PM_CFI_AT_EXPRESSION && !pm_layout_has_link_register(layout))
		return IN_RECORD;
	if (saved->kind != PM_CFI_AT_OFFSET)
		return ELSEWHERE;
	int64_t above_base = (int64_t)((uint64_t)row->cfa.offset + (uint64_t)saved->offset);
	/* Tables do not note the pops of an epilogue. Go's record on AArch64 is below its frame. */
	if (has_base && row->cfa.number == layout->stack_pointer && above_base < 0 &&
	    !row->is_from_go)
		return UNCHANGED;
	if (link->kind != PM_CFI_AT_OFFSET ||
	    (uint64_t)link->offset - (uint64_t)saved->offset != layout->word_size)
		return ELSEWHERE;
	if (has_base && row->cfa.number == layout->frame_pointer)
		return above_base ? ELSEWHERE : BASE_OF_FRAME;
	return IN_RECORD;
}

enum pm_frame_use pm_frame_use_of_row(const struct pm_register_layout *layout,
				      const struct pm_cfi_row *row)
{
	static const enum pm_frame_use uses[] = { [UNCHANGED] = PM_FRAME_UNTOUCHED,
						  [IN_RECORD] = PM_FRAME_GENERATED,
						  [BASE_OF_FRAME] = PM_FRAME_LINKED,
						  [ELSEWHERE] = PM_FRAME_OVERWRITTEN };
	return uses[shape_of_row(layout, row)];
}

/** On x86, compilers say so in their tables, but assembly does not always. */
static bool sets_frame_pointer(const struct pm_unwind_site *site, struct pm_code_range function)
{
	if (!pm_layout_has_link_register(site->layout)) {
		uint64_t start = function.elf_addr;
		start += PM_CODE_IS(site, start, "\xf3\x0f\x1e") ? 4 : 0; /* endbr */
		return PM_CODE_IS(site, start, "\x55\x48\x89\xe5") ||
		       PM_CODE_IS(site, start, "\x55\x89\xe5");
	}
	struct pm_code_sweep sweep = pm_code_sweep_over(site, function);
	while (pm_code_sweep_next(&sweep)) {
		if (pm_effect_sets_frame_pointer(site->layout, &sweep.effect))
			return true;
	}
	return false;
}

/** The tables say that a record was made, which leaves open whether the register points at it. */
static enum pm_frame_use use_of_record(const struct pm_unwind_site *site,
				       const struct pm_cfi_row *row, bool *out_is_uniform)
{
	const struct pm_register_layout *layout = site->layout;
	struct pm_code_range function = pm_site_function(site, site->elf_addr);
	bool is_set = row->is_from_go || row->columns[layout->frame_pointer].expression ||
		      sets_frame_pointer(site, function);
	bool has_just_saved =
		pm_layout_has_link_register(layout) || row->cfa.offset == 2 * layout->word_size;
	*out_is_uniform = !is_set && !has_just_saved;
	if (!*out_is_uniform && pm_site_is_in_prologue_or_epilogue(site))
		return PM_FRAME_UNTOUCHED;
	if (is_set)
		return PM_FRAME_LINKED;
	return function.size ? PM_FRAME_OVERWRITTEN : PM_FRAME_UNKNOWN;
}

/** The part of a Go function's @row that has no prologue, epilogue or signal trampoline in it. */
static struct pm_code_range go_interior(const struct pm_cfi_row *row, enum shape shape)
{
	struct pm_code_range range = row->range;
	if (range.size <= GO_PROLOGUE_BYTES + GO_EPILOGUE_BYTES)
		return (struct pm_code_range){ 0 };
	if (shape == UNCHANGED)
		return range;
	return (struct pm_code_range){ range.elf_addr + GO_PROLOGUE_BYTES,
				       range.size - GO_PROLOGUE_BYTES - GO_EPILOGUE_BYTES };
}

static enum pm_frame_use use_by_row(const struct pm_unwind_site *site, const struct pm_cfi_row *row,
				    struct pm_code_range *out_range)
{
	if (row->is_signal_frame)
		return PM_FRAME_SIGNAL;
	enum shape shape = shape_of_row(site->layout, row);
	if (row->is_from_go && pm_code_range_holds(go_interior(row, shape), site->elf_addr)) {
		*out_range = go_interior(row, shape);
		return shape == UNCHANGED ? PM_FRAME_UNTOUCHED : PM_FRAME_LINKED;
	}
	enum pm_frame_use use = pm_frame_use_of_row(site->layout, row);
	bool is_uniform = true;
	/* Clang describes no epilogue on AArch64 unless it is asked to. */
	if (shape == IN_RECORD ||
	    (shape == BASE_OF_FRAME && pm_layout_has_link_register(site->layout)))
		use = use_of_record(site, row, &is_uniform);
	if (is_uniform && !row->is_from_debug_frame && !row->is_from_go)
		*out_range = row->range;
	return use;
}

static enum pm_frame_use use_by_rule(const struct pm_unwind_site *site,
				     const struct pm_unwind_rule *rule)
{
	switch (rule->kind) {
	case PM_RULE_OFFSETS: /* a stub, or a function's first instructions */
		return PM_FRAME_UNTOUCHED;
	case PM_RULE_SIGNAL_CONTEXT:
		return PM_FRAME_SIGNAL;
	case PM_RULE_OUTERMOST:
		return PM_FRAME_ROOT;
	case PM_RULE_PLANTED:
		return PM_FRAME_PLANTED;
	case PM_RULE_NONE: /* on x86: a function that does not start by making a record */
		return !pm_layout_has_link_register(site->layout) &&
				       pm_binary_symbol_at(site->binary, site->elf_addr) ?
			       PM_FRAME_OVERWRITTEN :
			       PM_FRAME_UNKNOWN;
	default:
		return PM_FRAME_UNKNOWN;
	}
}

enum pm_frame_use pm_frame_use_at(const struct pm_unwind_site *site,
				  struct pm_code_range *out_range)
{
	*out_range = (struct pm_code_range){ 0 };
	struct pm_cfi_row row;
	const struct pm_unwind_rule rule = pm_unwind_rule_at(site, &row);
	enum pm_frame_use use =
		rule.is_from_row ? use_by_row(site, &row, out_range) : use_by_rule(site, &rule);
	bool lacks_record = use == PM_FRAME_UNTOUCHED || use == PM_FRAME_OVERWRITTEN;
	return lacks_record && pm_site_starts_thread(site) ? PM_FRAME_ROOT : use;
}
