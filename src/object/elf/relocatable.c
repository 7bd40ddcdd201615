#include "object/elf/relocatable.h"

#include "base/text.h"

/* Everything but resident code goes out of the reach of any offset into the module's text. */
#define OTHER_SECTIONS_BASE UINT64_C(0x80000000)

void pm_relocatable_lay_out(struct pm_elf_file *file)
{
	uint64_t next_text = PM_RELOCATABLE_BASE;
	uint64_t next_other = OTHER_SECTIONS_BASE;
	for (size_t i = 0; i < file->section_count; i++) {
		struct pm_elf_section *section = &file->sections[i];
		GElf_Shdr *header = &section->header;
		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		bool is_resident_code = pm_elf_section_is_code(section) &&
					!pm_text_starts_with(section->name, ".init");
		uint64_t *next = is_resident_code ? &next_text : &next_other;
		header->sh_addr = PM_ALIGN_UP(*next, PM_MAX(header->sh_addralign, 1));
		*next = header->sh_addr + header->sh_size;
	}
}

bool pm_relocatable_is_needed(const struct pm_elf_file *file, const struct pm_elf_section *section)
{
	return file->facts.is_relocatable && section->header.sh_type == SHT_PROGBITS &&
	       strstr(section->name, "debug_") && !pm_text_ends_with(section->name, ".dwo");
}

/* Debug info needs only the relocations that store a symbol's address. */
static const struct absolute_relocations {
	unsigned machine;
	uint32_t of_4_bytes;
	uint32_t of_8_bytes;
} absolute_relocations[] = {
	{ EM_X86_64, R_X86_64_32, R_X86_64_64 },
	{ EM_386, R_386_32, UINT32_MAX },
	{ EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64 },
	{ EM_ARM, R_ARM_ABS32, UINT32_MAX },
	{ EM_PPC, R_PPC_ADDR32, UINT32_MAX },
	{ EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64 },
	{ EM_S390, R_390_32, R_390_64 },
};

static void store(uint8_t *place, size_t width, uint64_t value, bool is_big_endian)
{
	for (size_t i = 0; i < width; i++)
		place[is_big_endian ? width - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

static struct pm_error *apply_table(const struct pm_elf_file *file, struct pm_elf_section *table,
				    uint8_t *bytes, size_t size)
{
	const struct absolute_relocations *types = absolute_relocations;
	while (types->machine != file->machine) {
		if (++types == absolute_relocations + PM_COUNTOF(absolute_relocations))
			return pm_error_new(PM_EUNSUPPORTED, "cannot relocate %s debug info",
					    pm_architecture_name(file->facts.architecture));
	}
	struct pm_elf_symbols symbols;
	PM_TRY(pm_elf_file_symbols(file, pm_elf_file_find_type(file, SHT_SYMTAB), &symbols));
	struct pm_section contents;
	PM_TRY(pm_elf_file_read(file, table, &contents));
	struct pm_cursor entries = pm_cursor_over(contents.bytes, contents.size, file->swap);
	struct pm_elf_relocation entry;
	while (pm_elf_relocation_next(file, table->header.sh_type, &entries, &entry)) {
		if (entry.type != types->of_4_bytes && entry.type != types->of_8_bytes)
			continue;
		size_t width = entry.type == types->of_4_bytes ? 4 : 8;
		if (entry.place > size || size - entry.place < width)
			return pm_error_new(PM_ECORRUPT, "a relocation lies outside it");
		if (table->header.sh_type == SHT_REL)
			entry.addend = pm_load_u32(bytes + entry.place, file->swap);
		store(bytes + entry.place, width,
		      pm_elf_symbol_at(&symbols, entry.symbol).elf_addr + entry.addend,
		      file->facts.is_big_endian);
	}
	return NULL;
}

struct pm_error *pm_relocatable_apply(const struct pm_elf_file *file,
				      const struct pm_elf_section *section, uint8_t *bytes,
				      size_t size)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;
		if ((header->sh_type == SHT_REL || header->sh_type == SHT_RELA) &&
		    header->sh_info == (size_t)(section - file->sections))
			return apply_table(file, &file->sections[i], bytes, size);
	}
	return NULL;
}
