#include "object/go_symbols.h"

#define MAGIC_OF_GO_1_18 0xfffffff0
#define MAGIC_OF_GO_1_20 0xfffffff1
#define ROW_BYTES 8
#define LARGEST_CODE_ALIGNMENT 64

/* The words after the magic, two zeros and two sizes. Offsets count from the magic. */
enum header_word { FUNCTION_COUNT, CODE_START = 2, NAMES_OFFSET, ROWS_OFFSET = 7, WORD_COUNT };

struct function_table {
	struct pm_section names;
	/* Each row is a u32 code offset and the u32 offset of a description; then the code's end.
	 */
	struct pm_cursor rows;
	uint64_t count;
	uint64_t code_elf_addr;
};

static uint32_t u32_at(struct pm_cursor cursor, uint64_t offset)
{
	pm_cursor_skip(&cursor, offset);
	return pm_cursor_u32(&cursor);
}

static bool read_header(const struct pm_elf_file *file, const struct pm_section *contents,
			struct function_table *out)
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
	    words[FUNCTION_COUNT] >= (contents->size - rows_at) / ROW_BYTES)
		return false;
	*out = (struct function_table){
		.names = { contents->bytes + names_at, contents->size - names_at },
		.rows = pm_cursor_over(contents->bytes + rows_at, contents->size - rows_at,
				       file->swap),
		.count = words[FUNCTION_COUNT],
		.code_elf_addr = words[CODE_START],
	};
	return true;
}

/** Newer linkers leave the start out. It is that of .text, unless C code shares the section. */
static bool find_code(const struct pm_elf_file *file, struct function_table *functions)
{
	const struct pm_elf_section *text = pm_elf_file_find(file, ".text");
	if (!text || functions->code_elf_addr)
		return text && pm_elf_section_holds(text, functions->code_elf_addr);
	functions->code_elf_addr = text->header.sh_addr;
	uint64_t code_size = u32_at(functions->rows, functions->count * ROW_BYTES);
	return text->header.sh_size - code_size < LARGEST_CODE_ALIGNMENT;
}

struct pm_error *pm_go_add_symbols(const struct pm_elf_file *file, struct pm_symbol_table *table)
{
	struct pm_elf_section *section = pm_elf_file_find(file, ".gopclntab");
	if (!section)
		section = pm_elf_file_find(file, ".data.rel.ro.gopclntab");
	struct pm_section contents;
	PM_TRY(pm_elf_file_read(file, section, &contents));
	struct function_table functions;
	if (!read_header(file, &contents, &functions) || !find_code(file, &functions))
		return NULL;
	for (uint64_t row = 0; row < functions.count * ROW_BYTES; row += ROW_BYTES) {
		uint32_t start = u32_at(functions.rows, row);
		uint32_t end = u32_at(functions.rows, row + ROW_BYTES);
		/* A description repeats the code offset, and then has that of the name. */
		uint64_t description = u32_at(functions.rows, row + 4);
		const char *name =
			pm_elf_string(&functions.names, u32_at(functions.rows, description + 4));
		if (*name && start < end && u32_at(functions.rows, description) == start)
			PM_TRY(PM_VECTOR_PUSH(&table->symbols,
					      (struct pm_symbol){
						      .name = name,
						      .elf_addr = functions.code_elf_addr + start,
						      .size = end - start,
					      }));
	}
	return NULL;
}
