#include "object/source.h"
#include "object/dwarf/split.h"
#include "object/search/debug_file.h"

#include "base/parallel.h"
#include "object/binary_parts.h"
#include "object/dwarf/file_facts.h"
#include "object/dwarf/scopes.h"
#include "object/twins.h"

#include <dwarf.h>

#define UNITS_PER_ROOM_CHECK 64

struct unit {
	uint64_t offset; /* into .debug_info */
	struct pm_once once;
	const char *name;
	const char *producer;
	const struct pm_line_header *header;
	struct pm_line_table lines;
	struct pm_scopes scopes;
};

struct pm_source {
	struct pm_binary *binary;
	struct pm_debug_info info;
	struct pm_elf_file *shared_file;
	struct pm_supplement shared; /* what the debug info calls it */
	struct pm_split_places split_places;
	bool has_split_units;
	PM_VECTOR(struct unit *) units;
	size_t all_unit_count;		 /* also those without code */
	struct pm_range_map unit_ranges; /* to the complement of an index, so that the first wins */

	pthread_mutex_t lock;
	struct pm_dwarf_reader *idle_readers;
};

static void source_free(struct pm_source *source)
{
	if (!source)
		return;
	PM_VECTOR_EACH(unit, &source->units) {
		pm_once_fini(&(*unit)->once);
		pm_line_table_fini(&(*unit)->lines);
		pm_scopes_fini(&(*unit)->scopes);
		free(*unit);
	}
	while (source->idle_readers) {
		struct pm_dwarf_reader *reader = source->idle_readers;
		source->idle_readers = reader->next_idle;
		pm_dwarf_reader_free(reader);
	}
	PM_VECTOR_FINI(&source->units);
	pm_range_map_fini(&source->unit_ranges);
	pm_range_map_fini(&source->info.code);
	pm_dwarf_image_fini(&source->info.own);
	pm_dwarf_image_fini(&source->info.shared);
	pm_elf_file_close(source->shared_file);
	pm_elf_file_close(source->split_places.package);
	pm_once_fini(&source->split_places.package_once);
	pthread_mutex_destroy(&source->lock);
	free(source);
}
PM_DEFINE_AUTO(pm_source, source_free)

/** A libdw handle is not safe to share, so there are as many as threads have needed at once. */
static struct pm_error *take_reader(struct pm_source *source, struct pm_dwarf_reader **out)
{
	pthread_mutex_lock(&source->lock);
	*out = source->idle_readers;
	if (*out)
		source->idle_readers = (*out)->next_idle;
	pthread_mutex_unlock(&source->lock);
	return *out ? NULL : pm_dwarf_reader_new(&source->info, out);
}

static void return_reader(struct pm_source *source, struct pm_dwarf_reader *reader)
{
	pthread_mutex_lock(&source->lock);
	reader->next_idle = source->idle_readers;
	source->idle_readers = reader;
	pthread_mutex_unlock(&source->lock);
}

/** dwz names the file that it shares between binaries in one of two ways. */
static struct pm_error *open_shared_file(struct pm_source *source, const struct pm_elf_file *file)
{
	struct pm_cursor link;
	PM_TRY(pm_elf_file_cursor(file, ".gnu_debugaltlink", &link));
	struct pm_supplement named = { .path = pm_cursor_string(&link) };
	named.id = pm_build_id_from(link.data ? link.data + link.position : NULL,
				    pm_cursor_left(&link));
	if (!link.size)
		PM_TRY(pm_elf_file_supplement(file, &named));
	if (!*named.path)
		return NULL;
	source->shared = named;
	struct pm_search *search = source->binary->search;
	PM_SCOPED(pm_paths) paths = { 0 };
	PM_AUTO_FREE char *real_path = realpath(file->facts.path, NULL);
	if (named.path[0] == '/')
		pm_paths_add(&paths, "%s%s", search->root, named.path);
	else if (real_path)
		pm_paths_add(&paths, "%.*s%s", pm_search_folder_length(real_path), real_path,
			     named.path);
	pm_search_add_folder_paths(search, named.path, "", &paths);
	PM_TRY(pm_search_debug_file_by_id(search, &named.id, &paths, &source->shared_file));
	if (source->shared_file)
		return pm_dwarf_image_load(&source->info.shared, source->shared_file);
	pm_notes_item(search->notes, PM_NOTE_DAMAGE,
		      "inline frames lack names, as {count} shared debug file{s} (dwz) cannot be "
		      "found (give its folder with --debug-dir)",
		      "%s", named.path);
	return NULL;
}

static struct pm_error *add_unit(struct pm_source *source, Dwarf_Die *top, uint64_t offset)
{
	uint32_t index = (uint32_t)source->units.count;
	source->has_split_units |= pm_split_is_skeleton(top);
	size_t ranges_before = source->unit_ranges.ranges.count;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	ptrdiff_t next = 0;
	while ((next = dwarf_ranges(top, next, &base, &start, &end)) > 0) {
		if (pm_range_map_holds(&source->info.code, start))
			PM_TRY(pm_range_map_add(&source->unit_ranges, start, end, ~index));
	}
	if (next < 0 && dwarf_hasattr(top, DW_AT_ranges))
		pm_binary_note_bad_debug_info(source->binary, pm_dwarf_error());
	if (source->unit_ranges.ranges.count == ranges_before)
		return NULL;
	PM_TRY(PM_VECTOR_RESERVE(&source->units, index + 1));
	struct unit *unit = calloc(1, sizeof(*unit));
	PM_TRY_ALLOC(unit);
	*unit = (struct unit){ .offset = offset, .name = "", .producer = "" };
	pm_once_init(&unit->once);
	source->units.items[source->units.count++] = unit;
	return NULL;
}

/** By the units' own ranges, since Clang writes no .debug_aranges. */
static struct pm_error *list_units(struct pm_source *source, struct pm_dwarf_reader *reader)
{
	struct pm_cursor units = pm_dwarf_cursor(&source->info.own.sections, PM_DWARF_INFO, 0);
	bool is_damaged = false;
	for (unsigned offset_size; pm_cursor_left(&units);
	     pm_dwarf_next_part(&units, &offset_size)) {
		if (source->all_unit_count++ % UNITS_PER_ROOM_CHECK == 0)
			PM_TRY(pm_dwarf_check_room(UNITS_PER_ROOM_CHECK));
		Dwarf_Die top;
		int tag =
			pm_dwarf_unit_at(&reader->own, units.position, &top) ? dwarf_tag(&top) : 0;
		if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
			PM_TRY(add_unit(source, &top, units.position));
		else
			is_damaged |= tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit;
	}
	if (is_damaged || units.overrun)
		pm_binary_note_bad_debug_info(source->binary,
					      pm_error_new(PM_ECORRUPT, "a DWARF unit is damaged"));
	return pm_range_map_finish(&source->unit_ranges);
}

static struct pm_error *open_source(struct pm_binary *binary, const struct pm_elf_file *file,
				    struct pm_source **out)
{
	PM_AUTO(pm_source) source = calloc(1, sizeof(*source));
	PM_TRY_ALLOC(source);
	source->binary = binary;
	source->split_places =
		(struct pm_split_places){ binary->search, binary->file, file->facts.path };
	pm_once_init(&source->split_places.package_once);
	pthread_mutex_init(&source->lock, NULL);
	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;
		if (pm_elf_section_is_code(&file->sections[i]))
			PM_TRY(pm_range_map_add(&source->info.code, header->sh_addr,
						header->sh_addr + header->sh_size, 0));
	}
	PM_TRY(pm_range_map_finish(&source->info.code));
	PM_TRY(pm_dwarf_image_load(&source->info.own, file));
	PM_TRY(open_shared_file(source, file));
	PM_TRY(pm_dwarf_reader_new(&source->info, &source->idle_readers));
	PM_TRY(list_units(source, source->idle_readers));
	pm_dwarf_image_let_go(&source->info.own, PM_DWARF_INFO, 0, UINT64_MAX);
	*out = PM_MOVE(source);
	return NULL;
}

/** NULL without DWARF. */
static const struct pm_elf_file *dwarf_file_of(struct pm_binary *binary)
{
	const struct pm_elf_file *file = pm_binary_debug_file(binary);
	file = file ? file : binary->file;
	return pm_elf_file_find(file, ".debug_info") ? file : NULL;
}

static struct pm_source *source_of(struct pm_binary *binary);

/** NULL also if parts of it would be looked for beside @binary. */
static struct pm_source *source_of_twin(struct pm_binary *binary, const struct pm_elf_file *file)
{
	const struct pm_elf_file *twins = binary->twin ? dwarf_file_of(binary->twin) : NULL;
	if (!twins || !pm_binary_reads_like_twin(binary, PM_FOR_SOURCE, file, twins))
		return NULL;
	struct pm_source *source = source_of(binary->twin);
	if (!source || source->has_split_units || (source->shared.path && file == binary->file))
		return NULL;
	return source;
}

static struct pm_source *source_of(struct pm_binary *binary)
{
	if (pm_once_begin(&binary->source_once)) {
		const struct pm_elf_file *file = dwarf_file_of(binary);
		binary->source = file ? source_of_twin(binary, file) : NULL;
		if (file && !binary->source) {
			pm_binary_note_bad_debug_info(binary,
						      open_source(binary, file, &binary->source));
			binary->free_source = source_free;
		}
		pm_once_end(&binary->source_once);
	}
	return binary->source;
}

bool pm_source_is_available(struct pm_binary *binary)
{
	const struct pm_source *source = source_of(binary);
	return source && source->units.count;
}

uint64_t pm_source_file_size(struct pm_binary *binary)
{
	const struct pm_elf_file *file = dwarf_file_of(binary);
	return file ? file->image_size : 0;
}

struct pm_error *pm_source_check(struct pm_binary *binary)
{
	const struct pm_source *source = source_of(binary);
	const struct pm_error *failure = binary->debug_info_failure;
	if (!failure && source)
		failure = source->binary->debug_info_failure;
	if (!failure)
		return NULL;
	return pm_error_new(pm_error_code(failure),
			    "the debug info of %s cannot be read (%s); get a whole, readable copy "
			    "of that file",
			    binary->file->facts.path, pm_error_message(failure));
}

const char *pm_source_missing_shared_file(struct pm_binary *binary)
{
	const struct pm_source *source = source_of(binary);
	return source && !source->shared_file ? source->shared.path : NULL;
}

bool pm_source_lacks_split_units(struct pm_binary *binary)
{
	const struct pm_source *source = source_of(binary);
	return source && source->split_places.lacks_units;
}

static struct pm_error *visit_split_unit(struct pm_source *source, struct pm_dwarf_reader *reader,
					 const struct unit *unit, pm_debug_part_visitor *visit,
					 void *context)
{
	PM_TRY(pm_dwarf_check_room(source->all_unit_count));
	Dwarf_Die top;
	if (!pm_dwarf_unit_at(&reader->own, unit->offset, &top) || !pm_split_is_skeleton(&top))
		return NULL;
	PM_SCOPED(pm_split_unit) split = { 0 };
	pm_binary_note_bad_debug_info(source->binary,
				      pm_split_unit_init(&split, &source->split_places,
							 &source->info.own.sections, &top));
	if (!split.handle.dwarf)
		return NULL;
	const struct pm_elf_file *file = split.file ? split.file : source->split_places.package;
	return visit(context,
		     &(struct pm_debug_part){ split.file ? PM_PART_SPLIT_UNIT : PM_PART_PACKAGE,
					      file->facts.path, .unit_id = split.id });
}

struct pm_error *pm_debug_parts_visit(struct pm_binary *binary, pm_debug_part_visitor *visit,
				      void *context)
{
	const struct pm_elf_file *debug_file = pm_binary_debug_file(binary);
	if (debug_file)
		PM_TRY(visit(context, &(struct pm_debug_part){ PM_PART_DEBUG_FILE,
							       debug_file->facts.path }));
	struct pm_source *source = source_of(binary);
	if (!source)
		return NULL;
	if (source->shared_file)
		PM_TRY(visit(context, &(struct pm_debug_part){ PM_PART_SHARED_FILE,
							       source->shared_file->facts.path,
							       source->shared.id }));
	struct pm_dwarf_reader *reader;
	PM_TRY(take_reader(source, &reader));
	struct pm_error *error = NULL;
	for (size_t i = 0; i < source->units.count && !error; i++)
		error = visit_split_unit(source, reader, source->units.items[i], visit, context);
	return_reader(source, reader);
	return error;
}

static struct pm_error *read_scopes(struct pm_source *source, struct pm_dwarf_reader *reader,
				    struct unit *unit, Dwarf_Die *top)
{
	PM_TRY(pm_dwarf_check_room(source->all_unit_count));
	PM_SCOPED(pm_split_unit) split = { 0 };
	if (pm_split_is_skeleton(top))
		PM_TRY(pm_split_unit_init(&split, &source->split_places, &source->info.own.sections,
					  top));
	const struct pm_split_unit *rest = split.handle.dwarf ? &split : NULL;
	top = rest ? &split.top : top;
	const char *name = pm_arena_string(&reader->arena, pm_value_text(rest, top, DW_AT_name));
	const char *producer =
		pm_arena_string(&reader->arena, pm_value_text(rest, top, DW_AT_producer));
	PM_TRY_ALLOC(name && producer);
	unit->name = name;
	unit->producer = producer;
	return pm_scopes_read(&unit->scopes, reader, top, unit->header, rest);
}

static struct pm_error *index_unit(struct pm_source *source, struct unit *unit)
{
	PM_TRY(pm_dwarf_check_room(source->all_unit_count));
	struct pm_dwarf_reader *reader;
	PM_TRY(take_reader(source, &reader));
	Dwarf_Die top;
	struct pm_error *error = NULL;
	if (pm_dwarf_unit_at(&reader->own, unit->offset, &top)) {
		error = pm_dwarf_reader_header(reader, &top, &unit->header);
		error = pm_error_first(
			error, pm_line_table_read(&unit->lines, unit->header, &source->info.code));
		error = pm_error_first(error, read_scopes(source, reader, unit, &top));
	}
	return_reader(source, reader);
	struct pm_cursor rest =
		pm_dwarf_cursor(&source->info.own.sections, PM_DWARF_INFO, unit->offset);
	unsigned offset_size;
	pm_dwarf_image_let_go(&source->info.own, PM_DWARF_INFO, unit->offset,
			      pm_dwarf_next_part(&rest, &offset_size).size);
	pm_dwarf_image_let_go(&source->info.own, PM_DWARF_LINE, 0, UINT64_MAX);
	return error;
}

static inline struct pm_error *load_unit(struct pm_source *source, struct unit *unit)
{
	if (!pm_once_begin(&unit->once))
		return NULL;
	struct pm_error *error = index_unit(source, unit);
	pm_once_end(&unit->once);
	if (pm_error_code(error) == PM_ENOMEM)
		return error;
	pm_binary_note_bad_debug_info(source->binary, error);
	return NULL;
}

struct loading {
	struct pm_source *source;
	struct unit **units;
};

static struct pm_error *load_listed_unit(void *context, size_t index, unsigned worker PM_UNUSED)
{
	struct loading *loading = context;
	return load_unit(loading->source, loading->units[index]);
}

struct pm_error *pm_source_load(struct pm_binary *binary, const uint64_t *elf_addrs, size_t count,
				unsigned jobs)
{
	struct pm_source *source = source_of(binary);
	if (!source)
		return NULL;
	PM_AUTO_FREE bool *is_listed = calloc(source->units.count + 1, sizeof(*is_listed));
	PM_TRY_ALLOC(is_listed);
	PM_AUTO_FREE PM_VECTOR(struct unit *) units = { 0 };
	for (size_t i = 0, hint = 0; i < count; i++) {
		uint64_t end = UINT64_MAX;
		const struct pm_range *range =
			pm_range_map_find(&source->unit_ranges, elf_addrs[i], &end, &hint);
		if (!range || is_listed[~range->value])
			continue;
		is_listed[~range->value] = true;
		PM_TRY(PM_VECTOR_PUSH(&units, source->units.items[~range->value]));
	}
	return pm_parallel_for(jobs, units.count, load_listed_unit,
			       &(struct loading){ source, units.items });
}

static void fill_frames(const struct unit *unit, uint64_t elf_addr, struct pm_source_stack *out)
{
	const struct pm_line_row *row = pm_line_table_find(
		&unit->lines, elf_addr, &out->end_elf_addr, &out->hints.sequence, &out->hints.row);
	const struct pm_range *range = pm_range_map_find(&unit->scopes.innermost, elf_addr,
							 &out->end_elf_addr, &out->hints.scope);
	struct pm_source_frame frame = { .name = "", .file = "", .declaration_file = "" };
	if (row) {
		frame.file = pm_line_header_file(unit->header, row->file);
		frame.line = row->line;
		frame.column = row->column;
		frame.discriminator = row->discriminator;
	}
	if (row && !range)
		out->frames[out->depth++] = frame;
	for (uint32_t index = range ? range->value : PM_NO_SCOPE; index != PM_NO_SCOPE;) {
		const struct pm_scope *scope = &unit->scopes.list.items[index];
		frame.name = scope->function->name;
		frame.qualified_name = scope->function->qualified_name;
		frame.declaration_file = scope->function->file;
		frame.declaration_line = scope->function->line;
		out->frames[out->depth++] = frame;
		frame.file = pm_line_header_file(unit->header, scope->call_file);
		frame.line = scope->call_line;
		frame.column = scope->call_column;
		frame.discriminator = scope->call_discriminator;
		index = scope->caller;
	}
}

struct pm_error *pm_source_lookup(struct pm_binary *binary, uint64_t elf_addr,
				  struct pm_source_stack *out)
{
	out->depth = 0;
	out->end_elf_addr = UINT64_MAX;
	out->unit_name = "";
	out->producer = "";
	struct pm_source *source = source_of(binary);
	const struct pm_range *range =
		source ? pm_range_map_find(&source->unit_ranges, elf_addr, &out->end_elf_addr,
					   &out->hints.unit) :
			 NULL;
	if (!range)
		return NULL;
	struct unit *unit = source->units.items[~range->value];
	PM_TRY(load_unit(source, unit));
	out->unit_name = unit->name;
	out->producer = unit->producer;
	fill_frames(unit, elf_addr, out);
	return NULL;
}

struct pm_error *pm_source_unit_at(struct pm_binary *binary, uint64_t elf_addr,
				   struct pm_unit_tables *out)
{
	*out = (struct pm_unit_tables){ 0 };
	struct pm_source *source = source_of(binary);
	uint64_t end = UINT64_MAX;
	size_t hint = 0;
	const struct pm_range *range =
		source ? pm_range_map_find(&source->unit_ranges, elf_addr, &end, &hint) : NULL;
	if (!range)
		return NULL;
	struct unit *unit = source->units.items[~range->value];
	PM_TRY(load_unit(source, unit));
	*out = (struct pm_unit_tables){ unit->header, &unit->lines, &unit->scopes };
	return NULL;
}
