/*
 * DWARF line tables, versions 2 to 5. libdw merges a table's sequences into one sorted list, in
 * which the rows of discarded code cannot be told from the real ones that they overlap; and it
 * runs the whole program to give the file names.
 */
#ifndef PM_OBJECT_DWARF_LINE_TABLE_H
#define PM_OBJECT_DWARF_LINE_TABLE_H

#include "base/arena.h"
#include "object/dwarf/range_map.h"
#include "object/dwarf/sections.h"

#define PM_MD5_BYTES 16

/** What version 5 may say of a file's contents. Either is NULL where it does not. */
struct pm_line_contents {
	const uint8_t *md5;
	const char *text; /* from -gembed-source */
};

struct pm_line_header {
	const char **files; /* whole paths, by the number that DWARF gives them */
	size_t file_count;
	const struct pm_line_contents *contents; /* by the same number; NULL if no file has any */

	struct pm_cursor program;
	const uint8_t *operand_counts; /* of each standard opcode, from 1 */
	uint8_t instruction_bytes;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
};

struct pm_line_row {
	uint64_t elf_addr;
	uint32_t file;
	uint32_t line;
	uint32_t column;
	uint32_t discriminator;
};

/** All zeros is an empty table. */
struct pm_line_table {
	PM_VECTOR(struct pm_line_row) rows;
	PM_VECTOR(size_t) sequence_ends; /* where in `rows` each stops; the next starts there */
	struct pm_range_map sequences;
};

/** Reads the header at @offset into .debug_line. The paths are put in @arena. */
struct pm_error *pm_line_header_read(const struct pm_dwarf_sections *sections, uint64_t offset,
				     const char *compilation_directory, struct pm_arena *arena,
				     struct pm_line_header *out);

static inline const char *pm_line_header_file(const struct pm_line_header *header, uint64_t number)
{
	return number < header->file_count ? header->files[number] : "";
}

/** Keeps the sequences that start within @code. After an error, those before it can be used. */
struct pm_error *pm_line_table_read(struct pm_line_table *table,
				    const struct pm_line_header *header,
				    const struct pm_range_map *code);
/** The last row at or before @elf_addr, or NULL. Lowers *@limit to where the next starts. */
const struct pm_line_row *pm_line_table_find(const struct pm_line_table *table, uint64_t elf_addr,
					     uint64_t *limit, size_t *sequence_hint,
					     size_t *row_hint);
void pm_line_table_fini(struct pm_line_table *table);

#endif
