#include "object/elf/go_symbols.h"

#define MAGIC_OF_GO_1_18 0xfffffff0
#define MAGIC_OF_GO_1_20 0xfffffff1
#define TABLE_ALIGNMENT 4

/* The words after the magic, two zeros and two sizes. Offsets count from the magic. */
enum header_word {
	FUNCTION_COUNT,
	CODE_START = 2,
	NAMES_OFFSET,
	VALUES_OFFSET = 6,
	ROWS_OFFSET,
	WORD_COUNT,
};

/* Words of the runtime's `moduledata`, which has had a section of its own since Go 1.26. */
enum module_word { MODULE_TABLE, MODULE_CODE_START = 22 };

static size_t word_bytes(const struct pm_elf_file *file)
{
	return file->facts.is_64_bit ? 8 : 4;
}

static bool read_header(const struct pm_elf_file *file, const struct pm_section *contents,
			struct pm_go_table *out)
{
	struct pm_cursor header = pm_cursor_over(contents->bytes, contents->size, file->swap);
	uint32_t magic = pm_cursor_u32(&header);
	if ((magic != MAGIC_OF_GO_1_18 && magic != MAGIC_OF_GO_1_20) || pm_cursor_u16(&header))
		return false;
	pm_cursor_skip(&header, 1);
	if (pm_cursor_u8(&header) != word_bytes(file))
		return false;
	uint64_t words[WORD_COUNT];
	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = pm_elf_word(file, &header);
	uint64_t names_at = words[NAMES_OFFSET];
	uint64_t rows_at = words[ROWS_OFFSET];
	if (header.overrun || names_at >= contents->size || rows_at >= contents->size ||
	    words[FUNCTION_COUNT] >= (contents->size - rows_at) / PM_GO_ROW_BYTES)
		return false;
	*out = (struct pm_go_table){
		.names = { contents->bytes + names_at, contents->size - names_at },
		.rows = pm_cursor_over(contents->bytes + rows_at, contents->size - rows_at,
				       file->swap),
		.values = pm_cursor_over(contents->bytes, contents->size, file->swap),
		.count = words[FUNCTION_COUNT],
		.code_elf_addr = words[CODE_START],
	};
	pm_cursor_skip(&out->values, words[VALUES_OFFSET]);
	return true;
}

/** Some linkers leave a pointer of a position-independent file at 0, for the loader to fill in. */
static struct pm_error *fill_in_pointer(const struct pm_elf_file *file, uint64_t elf_addr,
					uint64_t *pointer)
{
	struct pm_cursor entries;
	PM_TRY(pm_elf_file_cursor(file, ".rela.dyn", &entries));
	struct pm_elf_relocation entry;
	while (!*pointer && pm_elf_relocation_next(file, SHT_RELA, &entries, &entry)) {
		if (entry.place == elf_addr && !entry.symbol)
			*pointer = entry.addend;
	}
	return NULL;
}

static struct pm_error *read_module_word(const struct pm_elf_file *file, enum module_word word,
					 uint64_t *out)
{
	struct pm_section module;
	PM_TRY(pm_elf_file_read(file, pm_elf_file_find(file, ".go.module"), &module));
	struct pm_cursor cursor = pm_cursor_over(module.bytes, module.size, file->swap);
	pm_cursor_skip(&cursor, word * word_bytes(file));
	*out = pm_elf_word(file, &cursor);
	return cursor.overrun ?
		       NULL :
		       fill_in_pointer(file, module.elf_addr + word * word_bytes(file), out);
}

/** Finds where Go's code starts as its runtime does, since C code may come first in .text. */
static struct pm_error *find_code(const struct pm_elf_file *file, uint64_t table_elf_addr,
				  uint64_t *code_elf_addr)
{
	uint64_t modules_table;
	PM_TRY(read_module_word(file, MODULE_TABLE, &modules_table));
	if (modules_table && modules_table == table_elf_addr)
		return read_module_word(file, MODULE_CODE_START, code_elf_addr);
	return fill_in_pointer(file, table_elf_addr + 8 + CODE_START * word_bytes(file),
			       code_elf_addr);
}

struct pm_error *pm_go_table_open(const struct pm_elf_file *file, struct pm_go_table *out)
{
	*out = (struct pm_go_table){ 0 };
	struct pm_elf_section *section = pm_elf_file_find(file, ".gopclntab");
	if (!section)
		section = pm_elf_file_find(file, ".data.rel.ro.gopclntab");
	/* Up to Go 1.25, a C linker merges the table of a position-independent file into this. */
	if (!section && pm_elf_file_find(file, ".go.buildinfo"))
		section = pm_elf_file_find(file, ".data.rel.ro");
	struct pm_section rest;
	PM_TRY(pm_elf_file_read(file, section, &rest));
	struct pm_go_table table = { 0 };
	while (rest.size >= TABLE_ALIGNMENT && !read_header(file, &rest, &table))
		rest = (struct pm_section){ rest.bytes + TABLE_ALIGNMENT,
					    rest.size - TABLE_ALIGNMENT,
					    rest.elf_addr + TABLE_ALIGNMENT };
	if (table.count)
		PM_TRY(find_code(file, rest.elf_addr, &table.code_elf_addr));
	const struct pm_elf_section *text = pm_elf_file_find(file, ".text");
	if (text && pm_elf_section_holds(text, table.code_elf_addr))
		*out = table;
	return NULL;
}

struct pm_error *pm_go_add_symbols(const struct pm_elf_file *file, struct pm_symbol_table *table)
{
	struct pm_go_table functions;
	PM_TRY(pm_go_table_open(file, &functions));
	for (uint64_t row = 0; row < functions.count * PM_GO_ROW_BYTES; row += PM_GO_ROW_BYTES) {
		uint32_t start = pm_go_u32_at(functions.rows, row);
		uint32_t end = pm_go_u32_at(functions.rows, row + PM_GO_ROW_BYTES);
		/* A description repeats the code offset, and then has that of the name. */
		uint64_t description = pm_go_u32_at(functions.rows, row + 4);
		const char *name = pm_elf_string(&functions.names,
						 pm_go_u32_at(functions.rows, description + 4));
		if (*name && start < end && pm_go_u32_at(functions.rows, description) == start)
			PM_TRY(PM_VECTOR_PUSH(&table->symbols,
					      (struct pm_symbol){
						      .name = name,
						      .elf_addr = functions.code_elf_addr + start,
						      .size = end - start,
					      }));
	}
	return NULL;
}
