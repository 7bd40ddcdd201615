#include "object/binary.h"
#include "object/elf/fingerprint.h"
#include "object/kernel/addresses.h"
#include "object/search/debug_file.h"

#include "base/text.h"
#include "object/binary_parts.h"
#include "object/elf/compression.h"
#include "object/elf/go_symbols.h"
#include "object/elf/plt.h"
#include "object/twins.h"

/**
 * A debug file keeps its segments' addresses but not their place in the binary. Linkers put each
 * at the first offset that is congruent to its address, which settles it up to the code.
 */
static void restore_file_offsets(struct pm_elf_file *file)
{
	uint64_t file_off = 0;
	bool is_past_code = false;
	for (size_t i = 0; i < file->segment_count; i++) {
		GElf_Phdr *segment = &file->segments[i];
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_align)
			file_off += (segment->p_vaddr - file_off) % segment->p_align;
		segment->p_offset = file_off;
		segment->p_filesz = is_past_code ? 0 : segment->p_memsz;
		file_off += segment->p_memsz;
		is_past_code |= (segment->p_flags & (PF_X | PF_W)) != 0;
	}
}

struct pm_error *pm_binary_new(struct pm_search *search, struct pm_binary **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->search = search;
	return NULL;
}

void pm_binary_load(struct pm_binary *binary)
{
	binary->search->loaded_binaries++;
	binary->is_loaded = true;
	if (binary->file->is_debug_only)
		restore_file_offsets(binary->file);
	pm_once_init(&binary->debug_file_once);
	pm_once_init(&binary->symbols_once);
	pm_once_init(&binary->source_once);
	pthread_mutex_init(&binary->value_lock, NULL);
}

void pm_binary_unload(struct pm_binary *binary)
{
	binary->search->loaded_binaries--;
	if (binary->free_source)
		binary->free_source(binary->source);
	pm_symbol_table_fini(&binary->symbols);
	pm_elf_file_close(binary->mini_debug_file);
	pm_elf_file_close(binary->debug_file);
	pm_once_fini(&binary->debug_file_once);
	pm_once_fini(&binary->symbols_once);
	pm_once_fini(&binary->source_once);
	pthread_mutex_destroy(&binary->value_lock);
	pm_error_free(binary->debug_info_failure);
	free(binary->value_name);
	*binary = (struct pm_binary){ binary->search, binary->loan, binary->file, binary->twin };
}

void pm_binary_free(struct pm_binary *binary)
{
	if (!binary)
		return;
	if (binary->is_loaded)
		pm_binary_unload(binary);
	pm_elf_file_close(binary->file);
	free(binary);
}

const struct pm_binary_facts *pm_binary_facts(const struct pm_binary *binary)
{
	return &binary->file->facts;
}

static void warn_of_unreadable(struct pm_binary *binary, const struct pm_error *error)
{
	if (error && pm_error_code(error) != PM_ENOMEM)
		pm_notes_item(binary->search->notes, PM_NOTE_WARNING,
			      "some names or lines are missing, as part of a binary cannot be read",
			      "%s (%s)", binary->file->facts.path, pm_error_message(error));
}

void pm_binary_note_unreadable(struct pm_binary *binary, struct pm_error *error)
{
	warn_of_unreadable(binary, error);
	pm_search_pass_over(binary->search, error);
}

void pm_binary_note_bad_debug_info(struct pm_binary *binary, struct pm_error *error)
{
	warn_of_unreadable(binary, error);
	struct pm_error *none = NULL;
	if (pm_error_code(error) == PM_ENOMEM ||
	    !atomic_compare_exchange_strong(&binary->debug_info_failure, &none, error))
		pm_search_pass_over(binary->search, error);
}

static struct pm_error *find_debug_file(struct pm_binary *binary)
{
	PM_TRY(pm_search_debug_file(binary->search, binary->file, &binary->debug_file));
	return binary->debug_file ? NULL : pm_elf_file_check_sections(binary->file);
}

struct pm_elf_file *pm_binary_debug_file(struct pm_binary *binary)
{
	if (pm_once_begin(&binary->debug_file_once)) {
		if (!pm_elf_file_find(binary->file, ".debug_info"))
			pm_binary_note_bad_debug_info(binary, find_debug_file(binary));
		pm_once_end(&binary->debug_file_once);
	}
	return binary->debug_file;
}

/** Bytes of the file that are loaded in one piece: a segment, or a section of a kernel module. */
struct piece {
	uint64_t file_off;
	uint64_t elf_addr;
	uint64_t size; /* 0 for what is not loaded */
	bool is_code;
};

static size_t piece_count(const struct pm_elf_file *file)
{
	return file->facts.is_relocatable ? file->section_count : file->segment_count;
}

static struct piece piece_at(const struct pm_elf_file *file, size_t index)
{
	if (file->facts.is_relocatable) {
		const GElf_Shdr *header = &file->sections[index].header;
		bool is_loaded = (header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOBITS;
		return (struct piece){ header->sh_offset, header->sh_addr,
				       is_loaded ? header->sh_size : 0,
				       header->sh_flags & SHF_EXECINSTR };
	}
	const GElf_Phdr *segment = &file->segments[index];
	return (struct piece){ segment->p_offset, segment->p_vaddr,
			       segment->p_type == PT_LOAD ? segment->p_filesz : 0,
			       segment->p_flags & PF_X };
}

/** The link-time address of a file offset, through the segment or section that holds it. */
static bool file_address(struct pm_binary *binary, uint64_t file_off, uint64_t *out_elf_addr)
{
	bool is_found = false;
	for (size_t i = 0; i < piece_count(binary->file); i++) {
		struct piece piece = piece_at(binary->file, i);
		if (file_off < piece.file_off || file_off - piece.file_off >= piece.size)
			continue;
		*out_elf_addr = piece.elf_addr + (file_off - piece.file_off);
		is_found = true;
		if (piece.is_code)
			break; /* segments may overlap in the file, and it is code that runs */
	}
	return is_found;
}

/** What is left of a piece from @elf_addr on; of size 0 where none holds it. */
static struct piece piece_from(const struct pm_elf_file *file, uint64_t elf_addr)
{
	for (size_t i = 0; i < piece_count(file); i++) {
		struct piece piece = piece_at(file, i);
		uint64_t skipped = elf_addr - piece.elf_addr;
		if (elf_addr >= piece.elf_addr && skipped < piece.size)
			return (struct piece){ piece.file_off + skipped, elf_addr,
					       piece.size - skipped };
	}
	return (struct piece){ 0 };
}

bool pm_binary_file_offset(struct pm_binary *binary, uint64_t elf_addr, uint64_t *out_file_off)
{
	struct piece rest = piece_from(binary->file, elf_addr);
	if (rest.size)
		*out_file_off = rest.file_off;
	return rest.size != 0;
}

bool pm_binary_bytes_at(struct pm_binary *binary, uint64_t elf_addr, struct pm_section *out)
{
	const struct pm_elf_file *file = binary->file;
	struct piece rest = piece_from(file, elf_addr);
	if (!rest.size || rest.file_off >= file->image_size || file->is_debug_only)
		return false;
	*out = (struct pm_section){ .size = PM_MIN(rest.size, file->image_size - rest.file_off),
				    .elf_addr = elf_addr };
	pm_binary_note_unreadable(binary,
				  pm_elf_file_bytes(file, rest.file_off, out->size, &out->bytes));
	return out->bytes != NULL;
}

bool pm_binary_module_address(struct pm_binary *binary, const struct pm_module *module,
			      uint64_t offset, uint64_t *out_elf_addr)
{
	if (module->kind == PM_MODULE_KERNEL_MODULE) {
		*out_elf_addr = PM_RELOCATABLE_BASE + offset;
		return binary->file->facts.is_relocatable;
	}
	if (module->kind != PM_MODULE_KERNEL)
		return file_address(binary, offset, out_elf_addr);
	/* Without its run-time address there is no telling how far the kernel was moved. */
	uint64_t reference;
	if (pm_kernel_is_hidden(module) ||
	    !pm_binary_symbol_value(binary, pm_kernel_reference_symbol(module), &reference))
		return false;
	*out_elf_addr = reference + offset;
	return true;
}

bool pm_binary_section(struct pm_binary *binary, const char *name, struct pm_section *out)
{
	const struct pm_elf_file *file = binary->file;
	struct pm_elf_section *section = pm_elf_file_find(file, name);
	if (!section && (file = pm_binary_debug_file(binary)))
		section = pm_elf_file_find(file, name);
	if (!section)
		return false;
	pm_binary_note_unreadable(binary, pm_elf_file_read(file, section, out));
	return out->size != 0;
}

/** MiniDebugInfo: a compressed ELF file with the function symbols that are not exported. */
static struct pm_error *add_mini_debug_symbols(struct pm_binary *binary)
{
	struct pm_cursor packed;
	PM_TRY(pm_elf_file_cursor(binary->file, ".gnu_debugdata", &packed));
	if (!packed.size)
		return NULL;
	PM_SCOPED(pm_buffer) image = { 0 };
	PM_TRY(pm_error_wrap(pm_expand_elf_file(packed.data, packed.size, &image),
			     ".gnu_debugdata"));
	PM_TRY(pm_elf_file_adopt(&image, ".gnu_debugdata", &binary->mini_debug_file));
	return pm_symbol_table_add_elf(&binary->symbols, binary->mini_debug_file,
				       pm_elf_file_find_type(binary->mini_debug_file, SHT_SYMTAB));
}

/** The file with the full symbol table, or else the binary itself. */
static const struct pm_elf_file *symbol_file(struct pm_binary *binary)
{
	/* A binary that links to a debug file may have kept only its global symbols. */
	if (pm_elf_file_find_type(binary->file, SHT_SYMTAB) &&
	    !pm_elf_file_find(binary->file, ".gnu_debuglink"))
		return binary->file;
	const struct pm_elf_file *debug_file = pm_binary_debug_file(binary);
	return debug_file && pm_elf_file_find_type(debug_file, SHT_SYMTAB) ? debug_file :
									     binary->file;
}

static void load_symbols(struct pm_binary *binary)
{
	struct pm_symbol_table *table = &binary->symbols;
	const struct pm_elf_file *file = symbol_file(binary);
	struct pm_error *error =
		pm_symbol_table_add_elf(table, file, pm_elf_file_find_type(file, SHT_SYMTAB));
	if (!table->symbols.count) {
		struct pm_elf_section *exported = pm_elf_file_find_type(binary->file, SHT_DYNSYM);
		error = pm_error_first(error,
				       pm_symbol_table_add_elf(table, binary->file, exported));
		error = pm_error_first(error, add_mini_debug_symbols(binary));
		error = pm_error_first(error, pm_go_add_symbols(binary->file, table));
	}
	error = pm_error_first(error, pm_symbol_table_finish(table));
	error = pm_error_first(error,
			       table->fallbacks ? pm_plt_add_symbols(binary->file, table) : NULL);
	if (pm_error_code(error) == PM_ENOMEM)
		pm_symbol_table_fini(table);
	pm_binary_note_unreadable(binary, error);
}

static const struct pm_symbol_table *symbols_of(struct pm_binary *binary)
{
	if (pm_once_begin(&binary->symbols_once)) {
		binary->uses_twins_symbols =
			binary->twin &&
			pm_binary_reads_like_twin(binary, PM_FOR_SYMBOLS, symbol_file(binary),
						  symbol_file(binary->twin));
		if (!binary->uses_twins_symbols)
			load_symbols(binary);
		pm_once_end(&binary->symbols_once);
	}
	return binary->uses_twins_symbols ? symbols_of(binary->twin) : &binary->symbols;
}

const struct pm_symbol *pm_binary_symbol_at(struct pm_binary *binary, uint64_t elf_addr)
{
	return pm_symbol_table_find(symbols_of(binary), elf_addr);
}

struct pm_error *pm_binary_symbols(struct pm_binary *binary, const struct pm_symbol **out,
				   size_t *out_count)
{
	const struct pm_symbol_table *table = symbols_of(binary);
	*out = table->symbols.items;
	*out_count = table->symbols.count;
	return NULL;
}

static bool find_value(struct pm_binary *binary, const struct pm_elf_file *file,
		       unsigned table_type, const char *name)
{
	struct pm_elf_symbols symbols;
	pm_search_pass_over(
		binary->search,
		pm_elf_file_symbols(file, pm_elf_file_find_type(file, table_type), &symbols));
	for (size_t i = 0; i < symbols.count; i++) {
		struct pm_elf_symbol symbol = pm_elf_symbol_at(&symbols, i);
		if (symbol.section != SHN_UNDEF && symbol.type != STT_FILE &&
		    pm_text_equal(pm_elf_string(&symbols.strings, symbol.name), name)) {
			binary->value = symbol.elf_addr;
			return true;
		}
	}
	return false;
}

bool pm_binary_symbol_value(struct pm_binary *binary, const char *name, uint64_t *out_elf_addr)
{
	const struct pm_elf_file *file = symbol_file(binary);
	pthread_mutex_lock(&binary->value_lock);
	if (!binary->value_name || !pm_text_equal(binary->value_name, name)) {
		free(binary->value_name);
		binary->value_name = strdup(name);
		binary->has_value = find_value(binary, file, SHT_SYMTAB, name) ||
				    find_value(binary, binary->file, SHT_DYNSYM, name);
	}
	bool is_found = binary->has_value;
	if (is_found)
		*out_elf_addr = binary->value;
	pthread_mutex_unlock(&binary->value_lock);
	return is_found;
}

struct pm_build_id pm_binary_id(const struct pm_binary *binary)
{
	return pm_elf_file_id(binary->file);
}
