#include "object/variables.h"

#include "object/binary_parts.h"

static struct pm_error *add_variables(struct pm_symbol_table *table, const struct pm_elf_file *file,
				      unsigned type)
{
	struct pm_elf_symbols symbols;
	PM_TRY(pm_elf_file_symbols(file, pm_elf_file_find_type(file, type), &symbols));
	for (size_t i = 0; i < symbols.count; i++) {
		struct pm_elf_symbol symbol = pm_elf_symbol_at(&symbols, i);
		const char *name = pm_elf_string(&symbols.strings, symbol.name);
		if (symbol.type != STT_OBJECT || !symbol.size || !*name ||
		    symbol.section == SHN_UNDEF || symbol.section >= SHN_LORESERVE)
			continue;
		PM_TRY(PM_VECTOR_PUSH(&table->symbols,
				      (struct pm_symbol){ .name = name,
							  .elf_addr = symbol.elf_addr,
							  .size = symbol.size,
							  .is_local = symbol.binding == STB_LOCAL,
							  .is_weak = symbol.binding == STB_WEAK }));
	}
	return NULL;
}

static struct pm_error *load(struct pm_symbol_table *table, struct pm_binary *binary)
{
	const struct pm_elf_file *debug_file = pm_binary_debug_file(binary);
	struct pm_error *error = debug_file ? add_variables(table, debug_file, SHT_SYMTAB) : NULL;
	if (!error && !table->symbols.count)
		error = add_variables(table, binary->file, SHT_SYMTAB);
	if (!error && !table->symbols.count)
		error = add_variables(table, binary->file, SHT_DYNSYM);
	if (pm_error_code(error) == PM_ENOMEM)
		return error;
	pm_binary_note_unreadable(binary, error);
	return pm_symbol_table_finish(table);
}

struct pm_error *pm_variables_find(struct pm_variables *variables, struct pm_binary *binary,
				   uint64_t file_off, const struct pm_symbol **out,
				   uint64_t *out_distance)
{
	struct pm_map_entry *entry = pm_map_entry(&variables->tables, (uintptr_t)binary);
	PM_TRY_ALLOC(entry);
	if (!entry->pointer) {
		PM_TRY_ALLOC(entry->pointer = calloc(1, sizeof(struct pm_symbol_table)));
		PM_TRY(load(entry->pointer, binary));
	}
	*out = NULL;
	/* Last first: what one segment lacks in the file overlaps only those after it. */
	for (size_t i = binary->file->segment_count; i-- > 0;) {
		const GElf_Phdr *segment = &binary->file->segments[i];
		if (segment->p_type != PT_LOAD || file_off - segment->p_offset >= segment->p_memsz)
			continue;
		uint64_t elf_addr = segment->p_vaddr + (file_off - segment->p_offset);
		*out = pm_symbol_table_find(entry->pointer, elf_addr);
		*out_distance = *out ? elf_addr - (*out)->elf_addr : 0;
		break;
	}
	return NULL;
}

void pm_variables_fini(struct pm_variables *variables)
{
	PM_MAP_EACH(entry, &variables->tables) {
		if (entry->pointer)
			pm_symbol_table_fini(entry->pointer);
		free(entry->pointer);
	}
	pm_map_fini(&variables->tables);
}
