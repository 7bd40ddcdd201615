#include "object/go_symbols.h"

#define MAGIC_OF_GO_1_18 0xfffffff0
#define MAGIC_OF_GO_1_20 0xfffffff1
#define LARGEST_CODE_ALIGNMENT 64

/* The words after the magic, two zeros and two sizes. Offsets count from the magic. */
enum header_word {
	FUNCTION_COUNT,
	CODE_START = 2,
	NAMES_OFFSET,
	VALUES_OFFSET = 6,
	ROWS_OFFSET,
	WORD_COUNT,
};

static bool read_header(const struct pm_elf_file *file, const struct pm_section *contents,
			struct pm_go_table *out)
{
	struct pm_cursor header = pm_cursor_over(contents->bytes, contents->size, file->swap);
	uint32_t magic = pm_cursor_u32(&header);
	pm_cursor_skip(&header, 4);
	uint64_t words[WORD_COUNT];
	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = file->facts.is_64_bit ? pm_cursor_u64(&header) : pm_cursor_u32(&header);
	uint64_t names_at = words[NAMES_OFFSET];
	uint64_t rows_at = words[ROWS_OFFSET];
	if (header.overrun || (magic != MAGIC_OF_GO_1_18 && magic != MAGIC_OF_GO_1_20) ||
	    names_at >= contents->size || rows_at >= contents->size ||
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

/** Newer linkers leave the start out. It is that of .text, unless C code shares the section. */
static bool find_code(const struct pm_elf_file *file, struct pm_go_table *functions)
{
	const struct pm_elf_section *text = pm_elf_file_find(file, ".text");
	if (!text || functions->code_elf_addr)
		return text && pm_elf_section_holds(text, functions->code_elf_addr);
	functions->code_elf_addr = text->header.sh_addr;
	uint64_t code_size = pm_go_u32_at(functions->rows, functions->count * PM_GO_ROW_BYTES);
	return text->header.sh_size - code_size < LARGEST_CODE_ALIGNMENT;
}

struct pm_error *pm_go_table_open(const struct pm_elf_file *file, struct pm_go_table *out)
{
	struct pm_elf_section *section = pm_elf_file_find(file, ".gopclntab");
	if (!section)
		section = pm_elf_file_find(file, ".data.rel.ro.gopclntab");
	struct pm_section contents;
	PM_TRY(pm_elf_file_read(file, section, &contents));
	if (!read_header(file, &contents, out) || !find_code(file, out))
		*out = (struct pm_go_table){ 0 };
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
