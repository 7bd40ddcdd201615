#include "object/elf/file.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "object/elf/compression.h"
#include "object/elf/lazy_copy.h"

struct pm_error *pm_elf_file_bytes(const struct pm_elf_file *file, uint64_t file_off, uint64_t size,
				   const uint8_t **out)
{
	if (file->lazy_copy)
		PM_TRY(pm_lazy_copy_fetch(file->lazy_copy, file_off, size));
	*out = file->image + file_off;
	return NULL;
}

const char *pm_elf_string(const struct pm_section *strings, uint64_t offset)
{
	if (offset >= strings->size)
		return "";
	const uint8_t *text = strings->bytes + offset;
	bool is_ended =
		!strings->bytes[strings->size - 1] || memchr(text, 0, strings->size - offset);
	return is_ended ? (const char *)text : "";
}

struct pm_error *pm_elf_file_supplement(const struct pm_elf_file *file, struct pm_supplement *out)
{
	struct pm_cursor fields;
	PM_TRY(pm_elf_file_cursor(file, ".debug_sup", &fields));
	pm_cursor_skip(&fields, 3); /* the version, and which side this is */
	out->path = pm_cursor_string(&fields);
	struct pm_cursor id = pm_cursor_slice(&fields, pm_cursor_uleb(&fields));
	out->id = pm_build_id_from(id.data, id.size);
	return NULL;
}

struct pm_error *pm_elf_file_check_sections(const struct pm_elf_file *file)
{
	if (file->lost_its_sections)
		return pm_error_new(PM_ECORRUPT, "%s is cut short or damaged", file->facts.path);
	return NULL;
}

static bool is_gnu_compressed(const struct pm_elf_section *section)
{
	return pm_text_starts_with(section->name, ".zdebug_");
}

struct pm_elf_section *pm_elf_file_find(const struct pm_elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++) {
		struct pm_elf_section *section = &file->sections[i];
		/* The second letter rules most out, as all start with a dot. */
		if (section->header.sh_type == SHT_NOBITS || !section->header.sh_size ||
		    (*name && *section->name && section->name[1] != name[1] &&
		     section->name[1] != 'z'))
			continue;
		if (pm_text_equal(section->name, name) ||
		    (is_gnu_compressed(section) && *name &&
		     pm_text_equal(section->name + 2, name + 1)))
			return section;
	}
	return NULL;
}

struct pm_elf_section *pm_elf_file_find_type(const struct pm_elf_file *file, unsigned type)
{
	for (size_t i = 0; i < file->section_count; i++) {
		if (file->sections[i].header.sh_type == type)
			return &file->sections[i];
	}
	return NULL;
}

/** A section as the file stores it. */
struct stored_section {
	struct pm_cursor bytes; /* at the first one after any compression header */
	unsigned method;	/* of compression, or 0 */
	uint64_t size;		/* once expanded */
};

static struct pm_error *read_compression_header(const struct pm_elf_file *file,
						const struct pm_elf_section *section,
						struct stored_section *stored)
{
	struct pm_cursor *header = &stored->bytes;
	if (section->header.sh_flags & SHF_COMPRESSED) {
		stored->method = pm_cursor_u32(header);
		pm_cursor_skip(header, file->facts.is_64_bit ? 4 : 0);
		stored->size = pm_elf_word(file, header);
		pm_elf_word(file, header); /* alignment */
	} else if (is_gnu_compressed(section)) {
		stored->method = PM_SECTION_ZLIB;
		pm_cursor_skip(header, strlen("ZLIB"));
		header->swap = !PM_HOST_IS_BIG_ENDIAN;
		stored->size = pm_cursor_u64(header);
	} else {
		return NULL;
	}
	if (header->overrun || !stored->method)
		return pm_error_new(PM_ECORRUPT, "its compression header is damaged");
	return pm_check_section_expansion(stored->method, pm_cursor_left(header), stored->size);
}

static struct pm_error *find_stored(const struct pm_elf_file *file,
				    const struct pm_elf_section *section,
				    struct stored_section *out)
{
	*out = (struct stored_section){ 0 };
	if (!section || section->header.sh_type == SHT_NOBITS || !section->header.sh_size)
		return NULL;
	out->size = section->header.sh_size;
	if (!pm_elf_file_holds(file, section->header.sh_offset, out->size))
		return pm_error_new(PM_ECORRUPT, "section %s lies past the end of the file",
				    section->name);
	if (out->size > file->max_scan_bytes)
		return pm_error_new(PM_ELIMIT, "section %s is %s", section->name,
				    out->size > PM_ELF_MAX_SCAN_BYTES ?
					    "over 16 GiB" :
					    "mostly a hole in the file");
	const uint8_t *bytes;
	PM_TRY(pm_elf_file_bytes(file, section->header.sh_offset, out->size, &bytes));
	out->bytes = pm_cursor_over(bytes, out->size, file->swap);
	return pm_error_wrap(read_compression_header(file, section, out), "section %s",
			     section->name);
}

/** The debug info of a kernel module means nothing until its relocations are applied. */
static bool needs_relocation(const struct pm_elf_file *file, const struct pm_elf_section *section)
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
		pm_store_uint(bytes + entry.place, width,
			      pm_elf_symbol_at(&symbols, entry.symbol).elf_addr + entry.addend,
			      file->swap);
	}
	return NULL;
}

/** Relocates @bytes, a copy of @section. */
static struct pm_error *relocate(const struct pm_elf_file *file,
				 const struct pm_elf_section *section, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;
		if ((header->sh_type == SHT_REL || header->sh_type == SHT_RELA) &&
		    header->sh_info == (size_t)(section - file->sections))
			return apply_table(file, &file->sections[i], bytes, size);
	}
	return NULL;
}

bool pm_elf_file_holds_as_is(const struct pm_elf_file *file, const struct pm_elf_section *section)
{
	return !(section->header.sh_flags & SHF_COMPRESSED) && !is_gnu_compressed(section) &&
	       !needs_relocation(file, section);
}

struct pm_error *pm_elf_file_measure(const struct pm_elf_file *file,
				     const struct pm_elf_section *section, size_t *out_size)
{
	struct stored_section stored;
	PM_TRY(find_stored(file, section, &stored));
	*out_size = stored.size;
	return NULL;
}

static struct pm_error *unpack(const struct pm_elf_file *file, const struct pm_elf_section *section,
			       const struct stored_section *stored, uint8_t *out)
{
	const uint8_t *bytes = stored->bytes.data + stored->bytes.position;
	struct pm_error *error = NULL;
	if (stored->method)
		error = pm_expand_section(stored->method, bytes, pm_cursor_left(&stored->bytes),
					  stored->size, out);
	else
		memcpy(out, bytes, stored->size);
	if (!error && needs_relocation(file, section))
		error = relocate(file, section, out, stored->size);
	return pm_error_wrap(error, "section %s", section->name);
}

struct pm_error *pm_elf_file_extract(const struct pm_elf_file *file,
				     const struct pm_elf_section *section, uint8_t *out)
{
	struct stored_section stored;
	PM_TRY(find_stored(file, section, &stored));
	return stored.size ? unpack(file, section, &stored, out) : NULL;
}

struct pm_error *pm_elf_file_extract_to_file(const struct pm_elf_file *file,
					     const struct pm_elf_section *section, int fd,
					     uint64_t file_off)
{
	struct stored_section stored;
	PM_TRY(find_stored(file, section, &stored));
	if (!stored.size)
		return NULL;
	const struct pm_section_stream stream = { stored.method,
						  stored.bytes.data + stored.bytes.position,
						  pm_cursor_left(&stored.bytes),
						  file->spare && !file->lazy_copy, stored.size };
	return stored.method ? pm_expand_section_to_file(&stream, fd, file_off) :
			       pm_file_write_at(fd, file_off, stream.bytes, stream.size);
}

static struct pm_error *make_copy(const struct pm_elf_file *file, struct pm_elf_section *section,
				  const struct stored_section *stored)
{
	PM_AUTO_FREE uint8_t *copy = malloc(pm_memory_good_size(stored->size));
	PM_TRY_ALLOC(copy);
	pm_memory_prefer_huge_pages(copy, stored->size);
	PM_TRY(unpack(file, section, stored, copy));
	section->copy = PM_MOVE(copy);
	section->copy_size = stored->size;
	return NULL;
}

struct pm_error *pm_elf_file_read(const struct pm_elf_file *file, struct pm_elf_section *section,
				  struct pm_section *out)
{
	*out = (struct pm_section){ 0 };
	struct stored_section stored;
	PM_TRY(find_stored(file, section, &stored));
	if (!stored.size)
		return NULL;
	uint64_t elf_addr = section->header.sh_addr;
	if (pm_elf_file_holds_as_is(file, section)) {
		*out = (struct pm_section){ stored.bytes.data, stored.size, elf_addr };
		return NULL;
	}
	pthread_mutex_lock(&section->lock);
	struct pm_error *error = section->copy ? NULL : make_copy(file, section, &stored);
	*out = (struct pm_section){ section->copy, section->copy_size, elf_addr };
	pthread_mutex_unlock(&section->lock);
	return error;
}

struct pm_error *pm_elf_file_cursor(const struct pm_elf_file *file, const char *name,
				    struct pm_cursor *out)
{
	struct pm_section contents;
	PM_TRY(pm_only_out_of_memory(
		pm_elf_file_read(file, pm_elf_file_find(file, name), &contents)));
	*out = pm_cursor_over(contents.bytes, contents.size, file->swap);
	return NULL;
}

static size_t symbol_size(const struct pm_elf_file *file)
{
	return file->facts.is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct pm_error *pm_elf_file_symbols(const struct pm_elf_file *file, struct pm_elf_section *table,
				     struct pm_elf_symbols *out)
{
	*out = (struct pm_elf_symbols){ .file = file };
	if (!table || (table->header.sh_type != SHT_SYMTAB && table->header.sh_type != SHT_DYNSYM))
		return NULL;
	size_t link = table->header.sh_link;
	if (link >= file->section_count || file->sections[link].header.sh_type != SHT_STRTAB)
		return pm_error_new(PM_ECORRUPT, "section %s has no string table", table->name);
	PM_TRY(pm_elf_file_read(file, table, &out->entries));
	PM_TRY(pm_elf_file_read(file, &file->sections[link], &out->strings));
	out->count = out->entries.size / symbol_size(file);
	return NULL;
}

struct pm_elf_symbol pm_elf_symbol_at(const struct pm_elf_symbols *symbols, size_t index)
{
	struct pm_elf_symbol symbol = { 0 };
	if (index >= symbols->count)
		return symbol;
	const struct pm_elf_file *file = symbols->file;
	size_t size = symbol_size(file);
	struct pm_cursor entry =
		pm_cursor_over(symbols->entries.bytes + index * size, size, file->swap);
	symbol.name = pm_cursor_u32(&entry);
	if (!file->facts.is_64_bit) {
		symbol.elf_addr = pm_cursor_u32(&entry);
		symbol.size = pm_cursor_u32(&entry);
	}
	uint8_t info = pm_cursor_u8(&entry);
	symbol.type = GELF_ST_TYPE(info);
	symbol.binding = GELF_ST_BIND(info);
	pm_cursor_skip(&entry, 1);
	symbol.section = pm_cursor_u16(&entry);
	if (file->facts.is_64_bit) {
		symbol.elf_addr = pm_cursor_u64(&entry);
		symbol.size = pm_cursor_u64(&entry);
	}
	if (file->facts.is_relocatable &&
	    symbol.section < PM_MIN(file->section_count, SHN_LORESERVE))
		symbol.elf_addr += file->sections[symbol.section].header.sh_addr;
	return symbol;
}

bool pm_elf_relocation_next(const struct pm_elf_file *file, unsigned section_type,
			    struct pm_cursor *entries, struct pm_elf_relocation *out)
{
	out->place = pm_elf_word(file, entries);
	uint64_t info = pm_elf_word(file, entries);
	out->type = (uint32_t)(file->facts.is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
	out->symbol = (uint32_t)(file->facts.is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
	out->addend = section_type == SHT_RELA ? pm_elf_word(file, entries) : 0;
	return !entries->overrun;
}
