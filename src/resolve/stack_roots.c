#include "resolve/stack_roots.h"

#include "base/text.h"

/* ld.so's entry code has no table, and calls the constructors from this near its start. */
#define ENTRY_CODE_SIZE 96
/* What clone() does once the thread's function has returned. */
#define EXIT_CODE_SIZE 16
#define LARGEST_START_FUNCTION 4096
#define X86_64_EXIT 60
#define AARCH64_EXIT 93

enum pm_go_root pm_site_go_root(const struct pm_unwind_site *site)
{
	static const struct {
		const char *name;
		enum pm_go_root root;
	} roots[] = {
		{ "runtime.goexit", PM_GO_ROOT },
		{ "runtime.mstart", PM_GO_ROOT },
		{ "runtime.rt0_go", PM_GO_ROOT },
		{ "runtime.mcall", PM_GO_ROOT },
		{ "runtime.morestack", PM_GO_STACK_SWITCH },
		{ "runtime.systemstack", PM_GO_STACK_SWITCH },
		{ "runtime.asmcgocall", PM_GO_STACK_SWITCH },
	};
	const struct pm_symbol *symbol = pm_binary_symbol_at(site->binary, site->elf_addr);
	for (size_t i = 0; i < PM_COUNTOF(roots); i++) {
		if (pm_symbol_is_named(symbol, roots[i].name))
			return roots[i].root;
	}
	return PM_GO_NO_ROOT;
}

bool pm_site_is_entry_code(const struct pm_unwind_site *site)
{
	uint64_t entry = pm_binary_facts(site->binary)->entry_elf_addr;
	if (!entry || site->elf_addr < entry)
		return false;
	const struct pm_symbol *symbol = pm_binary_symbol_at(site->binary, site->elf_addr);
	if (symbol && !pm_symbol_is_named(symbol, "_dl_start_user"))
		return symbol->elf_addr == entry;
	return site->elf_addr - entry < (site->is_return_address ? ENTRY_CODE_SIZE : 1);
}

static bool never_returns(const struct pm_unwind_site *site, struct pm_code_range function)
{
	if (!function.size || function.size > LARGEST_START_FUNCTION)
		return false;
	struct pm_code_sweep sweep = pm_code_sweep_over(site, function);
	while (pm_code_sweep_next(&sweep)) {
		if (sweep.effect.transfer == PM_TRANSFER_RETURN)
			return false;
	}
	return true;
}

/** Whether @code makes the system call that ends one thread. */
static bool ends_thread(const struct pm_unwind_site *site, struct pm_code_range code)
{
	enum pm_architecture architecture = site->layout->architecture;
	uint64_t number = architecture == PM_ARCH_AARCH64 ? AARCH64_EXIT : X86_64_EXIT;
	bool has_number = false;
	struct pm_code_sweep sweep = pm_code_sweep_over(site, code);
	while (architecture != PM_ARCH_I386 && pm_code_sweep_next(&sweep)) {
		if (has_number && sweep.effect.is_system_call)
			return true;
		has_number |= pm_site_effect(site, sweep.elf_addr).constant == number;
	}
	return false;
}

bool pm_site_starts_thread(const struct pm_unwind_site *site)
{
	if (!site->is_return_address)
		return false;
	const struct pm_symbol *symbol = pm_binary_symbol_at(site->binary, site->elf_addr);
	if (symbol && (pm_text_starts_with(symbol->name, "__libc_start_") ||
		       pm_symbol_is_named(symbol, "libc_start_main_stage2") ||
		       pm_symbol_is_named(symbol, "start_thread")))
		return true;
	if (pm_site_call_before(site, pm_site_next(site)).is_direct)
		return false;
	/* Distributions strip these names, but no other function ends its thread by itself. */
	struct pm_code_range function = pm_site_function(site, site->elf_addr);
	return ends_thread(site, (struct pm_code_range){ pm_site_next(site), EXIT_CODE_SIZE }) ||
	       (never_returns(site, function) && ends_thread(site, function));
}

bool pm_site_is_planted(const struct pm_unwind_site *site)
{
	uint64_t next = pm_site_next(site);
	if (!site->is_return_address || pm_site_call_before(site, next).size)
		return false;
	struct pm_code_range function = pm_site_function(site, next);
	/* Boost.Context plants a label inside the function that does the planting. */
	return (function.elf_addr == next && never_returns(site, function)) ||
	       pm_symbol_is_named(pm_binary_symbol_at(site->binary, next), "make_fcontext");
}
