#include "resolve/code_site.h"

#include "base/text.h"

/* Compilers move a few other instructions between saving the frame pointer and setting it. */
#define X86_PROLOGUE_INSTRUCTIONS 6
#define A64_PROLOGUE_INSTRUCTIONS 16

bool pm_site_code_is(const struct pm_unwind_site *site, uint64_t elf_addr, const char *code,
		     size_t size)
{
	struct pm_section text;
	return pm_binary_bytes_at(site->binary, elf_addr, &text) && text.size >= size &&
	       memcmp(text.bytes, code, size) == 0;
}

struct pm_stack_effect pm_site_effect(const struct pm_unwind_site *site, uint64_t elf_addr)
{
	struct pm_section text;
	if (!pm_binary_bytes_at(site->binary, elf_addr, &text))
		return (struct pm_stack_effect){ 0 };
	return pm_stack_effect_of(site->layout->architecture, text.bytes, text.size, elf_addr);
}

struct pm_stack_effect pm_site_call_before(const struct pm_unwind_site *site, uint64_t elf_addr)
{
	/* Without their prefixes, x86's calls have these sizes. The direct one comes first. */
	static const uint8_t sizes[] = { 5, 2, 3, 6, 4, 7 };
	enum pm_architecture architecture = site->layout->architecture;
	for (size_t i = 0; i < PM_COUNTOF(sizes); i++) {
		uint64_t start = elf_addr - sizes[i];
		struct pm_section text;
		if (!pm_binary_bytes_at(site->binary, start, &text))
			continue;
		struct pm_stack_effect call =
			pm_transfer_of(architecture, text.bytes, text.size, start);
		if (call.transfer == PM_TRANSFER_CALL && call.size == sizes[i] &&
		    (!call.is_direct || pm_binary_bytes_at(site->binary, call.target, &text)))
			return call;
	}
	return (struct pm_stack_effect){ 0 };
}

struct pm_code_range pm_site_function(const struct pm_unwind_site *site, uint64_t elf_addr)
{
	struct pm_code_range function = pm_cfi_find_function(site->cfi, elf_addr);
	const struct pm_symbol *symbol =
		function.size ? NULL : pm_binary_symbol_at(site->binary, elf_addr);
	return symbol ? (struct pm_code_range){ symbol->elf_addr, symbol->size } : function;
}

bool pm_symbol_is_named(const struct pm_symbol *symbol, const char *name)
{
	if (!symbol || !pm_text_starts_with(symbol->name, name))
		return false;
	const char *rest = symbol->name + strlen(name);
	return !*rest || pm_text_equal(rest, ".abi0");
}

bool pm_effect_sets_frame_pointer(const struct pm_register_layout *layout,
				  const struct pm_stack_effect *effect)
{
	const struct pm_move *move = effect->moves;
	return effect->move_count == 1 && move->kind == PM_MOVE_COPY &&
	       move->number == layout->frame_pointer && move->base == layout->stack_pointer;
}

static bool writes_register(const struct pm_stack_effect *effect, unsigned number)
{
	for (size_t i = 0; i < effect->move_count; i++) {
		if (effect->moves[i].kind != PM_MOVE_STORE && effect->moves[i].number == number)
			return true;
	}
	return effect->clobbered >> number & 1;
}

bool pm_site_is_in_prologue_or_epilogue(const struct pm_unwind_site *site)
{
	const struct pm_register_layout *layout = site->layout;
	int left = pm_layout_has_link_register(layout) ? A64_PROLOGUE_INSTRUCTIONS :
							 X86_PROLOGUE_INSTRUCTIONS;
	for (uint64_t at = site->elf_addr; left && !site->is_return_address; left--) {
		struct pm_stack_effect effect = pm_site_effect(site, at);
		if (pm_effect_sets_frame_pointer(layout, &effect) ||
		    effect.transfer == PM_TRANSFER_RETURN)
			return true;
		if (!effect.size || effect.transfer != PM_TRANSFER_NONE ||
		    writes_register(&effect, layout->frame_pointer))
			break;
		at += effect.size;
	}
	return false;
}

struct pm_code_sweep pm_code_sweep_over(const struct pm_unwind_site *site,
					struct pm_code_range range)
{
	struct pm_code_sweep sweep = { site->layout->architecture, .elf_addr = range.elf_addr };
	if (pm_binary_bytes_at(site->binary, range.elf_addr, &sweep.rest))
		sweep.rest.size = PM_MIN(sweep.rest.size, range.size);
	return sweep;
}

bool pm_code_sweep_next(struct pm_code_sweep *sweep)
{
	if (!sweep->rest.size)
		return false;
	sweep->elf_addr += sweep->effect.size;
	sweep->effect = pm_transfer_of(sweep->architecture, sweep->rest.bytes, sweep->rest.size,
				       sweep->elf_addr);
	sweep->rest.bytes += sweep->effect.size;
	sweep->rest.size -= sweep->effect.size;
	return sweep->effect.size != 0;
}
