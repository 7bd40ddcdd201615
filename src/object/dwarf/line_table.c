#include "object/dwarf/line_table.h"

#include "base/bisect.h"

#include <dwarf.h>

#define MAX_PATH_BYTES 4096
#define MAX_PATHS 200000
#define LNCT_LLVM_SOURCE 0x2001 /* a column that dwarf.h does not name */

struct header_reader {
	const struct pm_dwarf_sections *sections;
	struct pm_cursor fields;
	unsigned version;
	unsigned offset_size;
	const char *compilation_directory;
	struct pm_arena *arena;
	PM_VECTOR(const char *) directories;
	PM_VECTOR(const char *) files;
	PM_VECTOR(struct pm_line_contents) contents; /* up to the last file that has any */
};

static void header_reader_fini(struct header_reader *reader)
{
	PM_VECTOR_FINI(&reader->directories);
	PM_VECTOR_FINI(&reader->files);
	PM_VECTOR_FINI(&reader->contents);
}

static struct pm_error *damaged(void)
{
	return pm_error_new(PM_ECORRUPT, "damaged line table");
}

static const char *join(struct pm_arena *arena, const char *directory, const char *name)
{
	size_t directory_length = strnlen(directory, MAX_PATH_BYTES);
	size_t name_length = strnlen(name, MAX_PATH_BYTES);
	if (name[0] == '/' || !directory_length || directory_length + name_length >= MAX_PATH_BYTES)
		return name;
	directory_length -= directory[directory_length - 1] == '/';
	char *path = pm_arena_allocate(arena, directory_length + name_length + 2);
	if (path) {
		memcpy(path, directory, directory_length);
		path[directory_length] = '/';
		memcpy(path + directory_length + 1, name, name_length + 1);
	}
	return path;
}

/** Directory 0 is the compilation directory, and the others may be relative to it. */
static struct pm_error *add_directory(struct header_reader *reader, const char *name)
{
	if (reader->directories.count == MAX_PATHS)
		return damaged();
	if (reader->directories.count)
		PM_TRY_ALLOC(name = join(reader->arena, reader->compilation_directory, name));
	else if (!*reader->compilation_directory)
		reader->compilation_directory = name;
	return PM_VECTOR_PUSH(&reader->directories, name);
}

static struct pm_error *add_file(struct header_reader *reader, const char *name, uint64_t directory)
{
	if (reader->files.count == MAX_PATHS)
		return damaged();
	if (directory < reader->directories.count)
		PM_TRY_ALLOC(
			name = join(reader->arena, reader->directories.items[directory], name));
	return PM_VECTOR_PUSH(&reader->files, name);
}

static struct pm_error *read_old_lists(struct header_reader *reader)
{
	struct pm_cursor *fields = &reader->fields;
	PM_TRY(add_directory(reader, reader->compilation_directory));
	for (const char *name; *(name = pm_cursor_string(fields));)
		PM_TRY(add_directory(reader, name));
	PM_TRY(PM_VECTOR_PUSH(&reader->files, "")); /* they count from 1 */
	for (const char *name; *(name = pm_cursor_string(fields));) {
		PM_TRY(add_file(reader, name, pm_cursor_uleb(fields)));
		pm_cursor_uleb(fields); /* time */
		pm_cursor_uleb(fields); /* size */
	}
	return NULL;
}

struct value {
	const char *text;
	uint64_t number;
	const uint8_t *data16;
};

static struct value read_value(struct header_reader *reader, uint64_t form)
{
	struct pm_cursor *fields = &reader->fields;
	struct value value = { .text = "" };
	switch (form) {
	case DW_FORM_string:
		value.text = pm_cursor_string(fields);
		break;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		value.text = pm_elf_string(
			&reader->sections
				 ->of[form == DW_FORM_strp ? PM_DWARF_STR : PM_DWARF_LINE_STR],
			pm_dwarf_word(fields, reader->offset_size));
		break;
	case DW_FORM_udata:
		value.number = pm_cursor_uleb(fields);
		break;
	case DW_FORM_data1:
		value.number = pm_cursor_u8(fields);
		break;
	case DW_FORM_data2:
		value.number = pm_cursor_u16(fields);
		break;
	case DW_FORM_data4:
	case DW_FORM_data8:
		value.number = pm_dwarf_word(fields, form == DW_FORM_data4 ? 4 : 8);
		break;
	case DW_FORM_data16:
		value.data16 = pm_cursor_bytes(fields, PM_MD5_BYTES);
		break;
	case DW_FORM_block:
		pm_cursor_skip(fields, pm_cursor_uleb(fields));
		break;
	default:
		fields->overrun = true;
	}
	return value;
}

/** Describes the file that was added last. */
static struct pm_error *add_contents(struct header_reader *reader, struct pm_line_contents contents)
{
	/* A column has a value for every file, so these stand for none. */
	static const uint8_t zeros[PM_MD5_BYTES];
	if (contents.md5 && memcmp(contents.md5, zeros, sizeof(zeros)) == 0)
		contents.md5 = NULL;
	if (contents.text && !contents.text[strspn(contents.text, "\n")])
		contents.text = NULL;
	if (!contents.md5 && !contents.text)
		return NULL;
	PM_TRY(PM_VECTOR_RESIZE(&reader->contents, reader->files.count));
	reader->contents.items[reader->files.count - 1] = contents;
	return NULL;
}

/** A list of version 5, which starts by describing its columns. */
static struct pm_error *read_described_list(struct header_reader *reader, bool is_of_files)
{
	struct pm_cursor *fields = &reader->fields;
	unsigned column_count = pm_cursor_u8(fields);
	struct pm_cursor description = *fields;
	for (unsigned i = 0; i < 2 * column_count; i++)
		pm_cursor_uleb(fields);
	for (uint64_t left = pm_cursor_uleb(fields); left && column_count && !fields->overrun;
	     left--) {
		struct pm_cursor columns = description;
		const char *name = "";
		uint64_t directory = 0;
		struct pm_line_contents contents = { 0 };
		for (unsigned i = 0; i < column_count; i++) {
			uint64_t content = pm_cursor_uleb(&columns);
			struct value value = read_value(reader, pm_cursor_uleb(&columns));
			name = content == DW_LNCT_path ? value.text : name;
			directory = content == DW_LNCT_directory_index ? value.number : directory;
			contents.md5 = content == DW_LNCT_MD5 ? value.data16 : contents.md5;
			contents.text = content == LNCT_LLVM_SOURCE ? value.text : contents.text;
		}
		PM_TRY(is_of_files ? add_file(reader, name, directory) :
				     add_directory(reader, name));
		if (is_of_files)
			PM_TRY(add_contents(reader, contents));
	}
	return NULL;
}

struct pm_error *pm_line_header_read(const struct pm_dwarf_sections *sections, uint64_t offset,
				     const char *compilation_directory, struct pm_arena *arena,
				     struct pm_line_header *out)
{
	PM_SCOPED(header_reader) reader = {
		.sections = sections,
		.compilation_directory = compilation_directory,
		.arena = arena,
	};
	struct pm_cursor section = pm_dwarf_cursor(sections, PM_DWARF_LINE, offset);
	struct pm_line_header header = { .program = pm_dwarf_next_part(&section,
								       &reader.offset_size) };
	reader.version = pm_cursor_u16(&header.program);
	pm_cursor_skip(&header.program,
		       reader.version >= 5 ? 2 : 0); /* address and segment sizes */
	reader.fields = pm_cursor_slice(&header.program,
					pm_dwarf_word(&header.program, reader.offset_size));
	struct pm_cursor *fields = &reader.fields;
	header.instruction_bytes = pm_cursor_u8(fields);
	pm_cursor_skip(fields, reader.version >= 4 ? 2 : 1); /* VLIW width, default is_stmt */
	header.line_base = (int8_t)pm_cursor_u8(fields);
	header.line_range = pm_cursor_u8(fields);
	header.opcode_base = pm_cursor_u8(fields);
	if (reader.version < 2 || reader.version > 5 || !header.line_range || !header.opcode_base)
		return damaged();
	header.operand_counts = pm_cursor_bytes(fields, header.opcode_base - 1U);
	if (reader.version < 5) {
		PM_TRY(read_old_lists(&reader));
	} else {
		PM_TRY(read_described_list(&reader, false));
		PM_TRY(read_described_list(&reader, true));
	}
	if (fields->overrun)
		return damaged();
	header.file_count = reader.files.count;
	if (header.file_count)
		PM_TRY_ALLOC(header.files = (const char **)pm_arena_copy(
				     arena, (const void *)reader.files.items,
				     header.file_count * sizeof(*header.files)));
	if (reader.contents.count) {
		PM_TRY(PM_VECTOR_RESIZE(&reader.contents, header.file_count));
		PM_TRY_ALLOC(header.contents =
				     pm_arena_copy(arena, reader.contents.items,
						   header.file_count * sizeof(*header.contents)));
	}
	*out = header;
	return NULL;
}

struct machine {
	struct pm_line_table *table;
	const struct pm_line_header *header;
	const struct pm_range_map *code;
	struct pm_cursor program;
	struct pm_line_row row;
	size_t first_row; /* of the sequence under way */
};

static const struct pm_line_row initial_row = { .file = 1, .line = 1 };

/** Of several rows at one address the last counts, as it does for LLVM's tools. */
static struct pm_error *emit_row(struct machine *machine)
{
	struct pm_line_table *table = machine->table;
	struct pm_line_row row = machine->row;
	machine->row.discriminator = 0;
	if (table->rows.count > machine->first_row) {
		struct pm_line_row *last = &table->rows.items[table->rows.count - 1];
		if (last->elf_addr == row.elf_addr)
			*last = row;
		if (last->elf_addr >= row.elf_addr)
			return NULL;
	}
	return PM_VECTOR_PUSH(&table->rows, row);
}

static struct pm_error *end_sequence(struct machine *machine)
{
	struct pm_line_table *table = machine->table;
	uint64_t end = machine->row.elf_addr;
	machine->row = initial_row;
	if (table->rows.count == machine->first_row)
		return NULL;
	uint64_t start = table->rows.items[machine->first_row].elf_addr;
	if (!pm_range_map_holds(machine->code, start)) {
		table->rows.count = machine->first_row; /* the linker discarded its code */
		return NULL;
	}
	machine->first_row = table->rows.count;
	PM_TRY(PM_VECTOR_PUSH(&table->sequence_ends, table->rows.count));
	return pm_range_map_add(&table->sequences, start, end,
				(uint32_t)table->sequence_ends.count - 1);
}

static struct pm_error *run_extended(struct machine *machine)
{
	struct pm_cursor operands =
		pm_cursor_slice(&machine->program, pm_cursor_uleb(&machine->program));
	uint8_t opcode = pm_cursor_u8(&operands);
	if (opcode == DW_LNE_end_sequence)
		return end_sequence(machine);
	if (opcode == DW_LNE_set_address)
		machine->row.elf_addr =
			pm_dwarf_word(&operands, (unsigned)pm_cursor_left(&operands));
	else if (opcode == DW_LNE_set_discriminator)
		machine->row.discriminator = (uint32_t)pm_cursor_uleb(&operands);
	return NULL;
}

static struct pm_error *run_standard(struct machine *machine, uint8_t opcode)
{
	const struct pm_line_header *header = machine->header;
	struct pm_cursor *program = &machine->program;
	struct pm_line_row *row = &machine->row;
	switch (opcode) {
	case 0:
		return run_extended(machine);
	case DW_LNS_copy:
		return emit_row(machine);
	case DW_LNS_advance_pc:
		row->elf_addr += pm_cursor_uleb(program) * header->instruction_bytes;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)pm_cursor_sleb(program);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)pm_cursor_uleb(program);
		break;
	case DW_LNS_set_column:
		row->column = (uint32_t)pm_cursor_uleb(program);
		break;
	case DW_LNS_const_add_pc:
		row->elf_addr += (uint64_t)((255U - header->opcode_base) / header->line_range) *
				 header->instruction_bytes;
		break;
	case DW_LNS_fixed_advance_pc:
		row->elf_addr += pm_cursor_u16(program);
		break;
	default:
		for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
			pm_cursor_uleb(program);
	}
	return NULL;
}

static struct pm_error *run_program(struct machine *machine)
{
	const struct pm_line_header *header = machine->header;
	while (pm_cursor_left(&machine->program)) {
		uint8_t opcode = pm_cursor_u8(&machine->program);
		if (opcode < header->opcode_base) {
			PM_TRY(run_standard(machine, opcode));
			continue;
		}
		unsigned step = opcode - header->opcode_base;
		machine->row.elf_addr +=
			(uint64_t)(step / header->line_range) * header->instruction_bytes;
		machine->row.line +=
			(uint32_t)(header->line_base + (int)(step % header->line_range));
		PM_TRY(emit_row(machine));
	}
	return machine->program.overrun ? damaged() : NULL;
}

struct pm_error *pm_line_table_read(struct pm_line_table *table,
				    const struct pm_line_header *header,
				    const struct pm_range_map *code)
{
	struct machine machine = { table, header, code, header->program, initial_row };
	struct pm_error *error = run_program(&machine);
	return pm_error_first(pm_range_map_finish(&table->sequences), error);
}

const struct pm_line_row *pm_line_table_find(const struct pm_line_table *table, uint64_t elf_addr,
					     uint64_t *limit, size_t *sequence_hint,
					     size_t *row_hint)
{
	const struct pm_range *sequence =
		pm_range_map_find(&table->sequences, elf_addr, limit, sequence_hint);
	if (!sequence)
		return NULL;
	size_t first = sequence->value ? table->sequence_ends.items[sequence->value - 1] : 0;
	size_t count = table->sequence_ends.items[sequence->value] - first;
	const struct pm_line_row *rows = table->rows.items + first;
	size_t after = PM_COUNT_UP_TO_NEAR(rows, count, elf_addr, elf_addr, row_hint);
	if (after < count)
		*limit = PM_MIN(*limit, rows[after].elf_addr);
	return &rows[after - 1];
}

void pm_line_table_fini(struct pm_line_table *table)
{
	PM_VECTOR_FINI(&table->rows);
	PM_VECTOR_FINI(&table->sequence_ends);
	pm_range_map_fini(&table->sequences);
}
