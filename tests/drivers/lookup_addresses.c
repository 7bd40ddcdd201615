/*
 * usage: lookup_addresses BINARY [DEBUG_DIR] < ADDRESSES
 * For each hexadecimal link-time address, prints a line of JSON: its symbol, the end of the run
 * that shares its answer, and its source frames. Notes go to standard error.
 */
#include "base/text.h"
#include "object/binaries.h"
#include "object/source.h"

#include <inttypes.h>
#include <stdio.h>

static void put_answer(struct pm_buffer *line, const struct pm_symbol *symbol,
		       const struct pm_source_stack *stack)
{
	pm_buffer_text(line, "{\"symbol\":");
	pm_text_put_json(line, symbol ? symbol->name : "");
	pm_buffer_printf(line, ",\"end\":%" PRIu64 ",\"frames\":[", stack->end_elf_addr);
	for (size_t i = 0; i < stack->depth; i++) {
		const struct pm_source_frame *frame = &stack->frames[i];
		pm_buffer_text(line, i ? ",[" : "[");
		pm_text_put_json(line, frame->name);
		pm_buffer_char(line, ',');
		pm_text_put_json(line, frame->file);
		pm_buffer_printf(line, ",%u,%u,%u,", frame->line, frame->column,
				 frame->discriminator);
		pm_text_put_json(line, frame->declaration_file);
		pm_buffer_printf(line, ",%u]", frame->declaration_line);
	}
	pm_buffer_text(line, "]}");
}

static struct pm_error *run(int argc, char **argv, struct pm_notes *notes)
{
	struct pm_search_options options = {
		.debug_directories = (const char *const *)argv + 2,
		.debug_directory_count = (size_t)argc - 2,
	};
	PM_AUTO(pm_binaries) binaries = NULL;
	PM_TRY(pm_binaries_new(&options, notes, &binaries));
	struct pm_binary *binary;
	PM_TRY(pm_binaries_open(binaries, argv[1], &binary));
	struct pm_source_stack stack = { 0 };
	PM_SCOPED(pm_buffer) line = { 0 };
	for (char text[64]; fgets(text, sizeof(text), stdin); line.size = 0) {
		uint64_t elf_addr = strtoull(text, NULL, 16);
		PM_TRY(pm_source_lookup(binary, elf_addr, &stack));
		put_answer(&line, pm_binary_symbol_at(binary, elf_addr), &stack);
		puts(pm_buffer_string(&line));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	PM_AUTO(pm_notes) notes = NULL;
	PM_AUTO(pm_error) error = pm_notes_new(&notes);
	error = error ? error : run(argc, argv, notes);
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_notes_render(notes, PM_NOTE_DAMAGE, "", true, &text);
	pm_notes_render(notes, PM_NOTE_WARNING, "", true, &text);
	fprintf(stderr, "%s%s", pm_buffer_string(&text), error ? pm_error_message(error) : "");
	return error != NULL;
}
