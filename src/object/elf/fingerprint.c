#include "object/elf/fingerprint.h"

/* Fingerprints are stored, so they take a hash that is specified, not that of our tables. */
#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t add_number(uint64_t hash, uint64_t number)
{
	uint8_t bytes[sizeof(number)];
	pm_store_uint(bytes, sizeof(bytes), number, PM_HOST_IS_BIG_ENDIAN);
	return XXH3_64bits_withSeed(bytes, sizeof(bytes), hash);
}

/** The headers may lie in the segment of code, and `strip` rewrites them. */
static uint64_t add_code(uint64_t hash, const struct pm_elf_file *file, const GElf_Phdr *segment)
{
	uint64_t headers_end =
		file->facts.is_64_bit ?
			sizeof(Elf64_Ehdr) + file->segment_count * sizeof(Elf64_Phdr) :
			sizeof(Elf32_Ehdr) + file->segment_count * sizeof(Elf32_Phdr);
	uint64_t start = PM_MAX(segment->p_offset, headers_end);
	uint64_t end =
		PM_MIN(pm_saturating_add(segment->p_offset, segment->p_filesz), file->image_size);
	const uint8_t *code = NULL;
	if (start < end) /* a file that has changed then gets a fingerprint that matches nothing */
		pm_error_free(pm_elf_file_bytes(file, start, end - start, &code));
	return code ? XXH3_64bits_withSeed(code, end - start, hash) : hash;
}

/** A sum, as `strip --strip-debug` may put the symbols in another order. */
static uint64_t hash_functions(const struct pm_elf_file *file)
{
	struct pm_elf_symbols symbols = { 0 };
	PM_AUTO(pm_error) error =
		pm_elf_file_symbols(file, pm_elf_file_find_type(file, SHT_SYMTAB), &symbols);
	uint64_t sum = 0;
	for (size_t i = 0; !error && i < symbols.count; i++) {
		struct pm_elf_symbol symbol = pm_elf_symbol_at(&symbols, i);
		if (symbol.type != STT_FUNC || symbol.section == SHN_UNDEF)
			continue;
		const char *name = pm_elf_string(&symbols.strings, symbol.name);
		sum += XXH3_64bits_withSeed(name, strlen(name), symbol.elf_addr);
	}
	return sum;
}

struct pm_build_id pm_elf_file_id(const struct pm_elf_file *file)
{
	if (file->facts.build_id.size)
		return file->facts.build_id;
	uint64_t layout = 0;
	uint64_t code = 0;
	uint64_t code_bytes = 0;
	for (size_t i = 0; i < file->segment_count; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		layout = add_number(add_number(layout, segment->p_vaddr), segment->p_memsz);
		if (file->is_debug_only)
			continue;
		code_bytes = pm_saturating_add(code_bytes, segment->p_filesz);
		if (code_bytes > PM_MIN(file->max_scan_bytes, file->image_size))
			return (struct pm_build_id){ 0 };
		code = add_code(code, file, segment);
	}
	return layout ? pm_fingerprint_from(layout, code, hash_functions(file)) :
			(struct pm_build_id){ 0 };
}
