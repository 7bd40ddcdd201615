#include "object/elf/symbol_table.h"

#include "base/bisect.h"
#include "base/ranking.h"
#include "base/text.h"

#define NO_FALLBACK UINT32_MAX

/** Assemblers leave marks that name nothing: "$x" and "$d" on Arm and RISC-V, and ".L" labels. */
static bool is_assembler_mark(const struct pm_elf_symbol *symbol, const char *name)
{
	return symbol->type == STT_NOTYPE && (name[0] == '$' || pm_text_starts_with(name, ".L"));
}

struct pm_error *pm_symbol_table_add_elf(struct pm_symbol_table *table,
					 const struct pm_elf_file *file,
					 struct pm_elf_section *section)
{
	struct pm_elf_symbols symbols;
	PM_TRY(pm_elf_file_symbols(file, section, &symbols));
	for (size_t i = 0; i < symbols.count; i++) {
		struct pm_elf_symbol symbol = pm_elf_symbol_at(&symbols, i);
		if ((symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC &&
		     symbol.type != STT_NOTYPE) ||
		    symbol.section >= PM_MIN(file->section_count, SHN_LORESERVE))
			continue;
		if (file->machine == EM_ARM && symbol.type != STT_NOTYPE)
			symbol.elf_addr &= ~UINT64_C(1); /* the Thumb bit */
		const struct pm_elf_section *home = &file->sections[symbol.section];
		const char *name = pm_elf_string(&symbols.strings, symbol.name);
		if (!pm_elf_section_is_code(home) || !pm_elf_section_holds(home, symbol.elf_addr) ||
		    !*name || is_assembler_mark(&symbol, name))
			continue;
		/* Exported symbols have unnamed code between them, which none may grow over. */
		uint64_t room =
			section->header.sh_type == SHT_DYNSYM ?
				1 :
				home->header.sh_size - (symbol.elf_addr - home->header.sh_addr);
		PM_TRY(PM_VECTOR_PUSH(&table->symbols,
				      (struct pm_symbol){
					      .name = name,
					      .elf_addr = symbol.elf_addr,
					      .size = symbol.size ? symbol.size : room,
					      .is_local = symbol.binding == STB_LOCAL,
					      .is_weak = symbol.binding == STB_WEAK,
					      .is_unsized = !symbol.size,
				      }));
	}
	return NULL;
}

static uint64_t address_of(const void *symbol)
{
	return ((const struct pm_symbol *)symbol)->elf_addr;
}

/** Among aliases, the order of perf's preference, made total. */
static int compare_symbols(const void *left, const void *right)
{
	const struct pm_symbol *a = left;
	const struct pm_symbol *b = right;
	int order = PM_COMPARE(b->is_plt, a->is_plt);
	if (!order)
		order = PM_COMPARE(a->is_unsized, b->is_unsized);
	if (!order)
		order = PM_COMPARE(a->is_weak, b->is_weak);
	if (!order)
		order = PM_COMPARE(a->is_local, b->is_local);
	if (!order)
		order = PM_COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = PM_COMPARE(strlen(b->name), strlen(a->name));
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : PM_COMPARE(b->size, a->size);
}

static uint64_t end_of(const struct pm_symbol *symbol)
{
	return pm_saturating_add(symbol->elf_addr, symbol->size);
}

/** Drops repeats, and labels inside a function. An unsized alias is as long as its function. */
static void drop_redundant(struct pm_symbol_table *table)
{
	size_t kept = 0;
	uint64_t covered_until = 0;
	PM_VECTOR_EACH(symbol, &table->symbols) {
		const struct pm_symbol *previous = kept ? &table->symbols.items[kept - 1] : NULL;
		bool is_alias = previous && previous->elf_addr == symbol->elf_addr;
		if (is_alias && pm_text_equal(previous->name, symbol->name))
			continue;
		if (!symbol->is_unsized)
			covered_until = PM_MAX(covered_until, end_of(symbol));
		else if (is_alias && symbol->elf_addr < covered_until)
			symbol->size = previous->size;
		else if (symbol->elf_addr < covered_until)
			continue;
		table->symbols.items[kept++] = *symbol;
	}
	table->symbols.count = kept;
}

struct alias_group {
	uint32_t first;
	uint64_t end_elf_addr;
};

struct pm_error *pm_symbol_table_finish(struct pm_symbol_table *table)
{
	PM_VECTOR_SORT_BY_WORD(&table->symbols, address_of, compare_symbols);
	drop_redundant(table);
	struct pm_symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;
	free(table->fallbacks);
	PM_TRY_ALLOC(table->fallbacks = calloc(count + 1, sizeof(*table->fallbacks)));
	PM_AUTO_FREE PM_VECTOR(struct alias_group) enclosing = { 0 };
	for (size_t first = 0, next = 0; first < count; first = next) {
		uint64_t start = symbols[first].elf_addr;
		while (next < count && symbols[next].elf_addr == start)
			next++;
		struct alias_group group = { .first = (uint32_t)first };
		for (size_t i = first; i < next; i++) {
			if (symbols[i].is_unsized && next < count)
				symbols[i].size =
					PM_MIN(symbols[i].size, symbols[next].elf_addr - start);
			group.end_elf_addr = PM_MAX(group.end_elf_addr, end_of(&symbols[i]));
			table->fallbacks[i] = (uint32_t)i + 1;
		}
		while (enclosing.count &&
		       enclosing.items[enclosing.count - 1].end_elf_addr <= start)
			enclosing.count--;
		table->fallbacks[next - 1] =
			enclosing.count ? enclosing.items[enclosing.count - 1].first : NO_FALLBACK;
		PM_TRY(PM_VECTOR_PUSH(&enclosing, group));
	}
	return NULL;
}

const struct pm_symbol *pm_symbol_table_find(const struct pm_symbol_table *table, uint64_t elf_addr)
{
	const struct pm_symbol *symbols = table->symbols.items;
	size_t after = PM_COUNT_UP_TO(symbols, table->symbols.count, elf_addr, elf_addr);
	if (!after)
		return NULL;
	uint32_t i = (uint32_t)after - 1;
	while (i && symbols[i - 1].elf_addr == symbols[i].elf_addr)
		i--;
	for (; i != NO_FALLBACK; i = table->fallbacks[i]) {
		if (elf_addr < end_of(&symbols[i]))
			return &symbols[i];
	}
	return NULL;
}

void pm_symbol_table_fini(struct pm_symbol_table *table)
{
	PM_VECTOR_FINI(&table->symbols);
	free(PM_MOVE(table->fallbacks));
	pm_arena_fini(&table->names);
}
