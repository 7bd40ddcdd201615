#include "format/firefox/tables.h"

#include "base/text.h"

#define LIBRARY_RESOURCE 1
#define DRAIN_BYTES (4 * PM_MIB)
#define REPEATS_AT_ONCE 4096

struct resource {
	uint32_t module;
	uint32_t name;
};

struct function {
	uint32_t name;
	uint32_t resource;
	uint32_t file;
	uint32_t start_line;
};

/** A function that was not inlined. */
struct symbol {
	uint32_t module;
	uint32_t name;
};

struct pm_firefox_frame {
	uint32_t function;
	uint32_t symbol;
	uint32_t line;
	uint32_t inline_depth;
	uint32_t category;
	uint32_t address; /* in its library */
};

/** Most nodes have one child, which is then the next node and needs no index. */
struct pm_firefox_node {
	uint32_t prefix;
	uint32_t frame;
};

static void empty(struct pm_firefox_tables *tables)
{
	pm_interner_fini(&tables->strings);
	pm_interner_fini(&tables->resources);
	pm_interner_fini(&tables->functions);
	pm_interner_fini(&tables->symbols);
	pm_id_index_fini(&tables->node_index);
	tables->frames.count = tables->nodes.count = tables->indexed_nodes = tables->path.count = 0;
}

struct pm_error *pm_firefox_tables_start(struct pm_firefox_tables *tables)
{
	empty(tables);
	tables->thread++;
	tables->node_of_sample.count = 0;
	PM_TRY(PM_VECTOR_RESIZE(&tables->node_of_stack, tables->profile->counts.count));
	return PM_VECTOR_RESIZE(&tables->frame_of_location, tables->profile->lines.count);
}

void pm_firefox_tables_fini(struct pm_firefox_tables *tables)
{
	empty(tables);
	PM_VECTOR_FINI(&tables->node_of_sample);
	PM_VECTOR_FINI(&tables->node_of_stack);
	PM_VECTOR_FINI(&tables->frame_of_location);
	PM_VECTOR_FINI(&tables->frames);
	PM_VECTOR_FINI(&tables->nodes);
	PM_VECTOR_FINI(&tables->path);
	pm_buffer_fini(&tables->scratch);
}

struct pm_error *pm_firefox_string(struct pm_firefox_tables *tables, const char *text,
				   uint32_t *out)
{
	return pm_interner_add_string(&tables->strings, text, out);
}

static enum pm_firefox_category category_of(const struct pm_module *module)
{
	if (module->kind == PM_MODULE_MARKER)
		return pm_text_equal(module->path, PM_BLOCKED_FRAME)   ? PM_FIREFOX_BLOCKED :
		       pm_text_equal(module->path, PM_PREEMPTED_FRAME) ? PM_FIREFOX_PREEMPTED :
									 PM_FIREFOX_OTHER;
	if (pm_module_is_kernel(module))
		return PM_FIREFOX_KERNEL;
	return module->kind == PM_MODULE_ANONYMOUS ? PM_FIREFOX_JIT : PM_FIREFOX_USER;
}

/** Both results are PM_FIREFOX_NULL for code that lies in no file. */
static struct pm_error *add_resource(struct pm_firefox_tables *tables, uint32_t module_id,
				     uint32_t *out_module, uint32_t *out)
{
	const struct pm_module *module = pm_stack_profile_module_at(tables->profile, module_id);
	*out_module = *out = PM_FIREFOX_NULL;
	if (module->kind >= PM_MODULE_ANONYMOUS)
		return NULL;
	struct resource resource = { *out_module = module_id };
	PM_TRY(pm_firefox_string(tables, pm_text_base_name(module->path), &resource.name));
	return pm_interner_add(&tables->resources, &resource, sizeof(resource), out);
}

static struct pm_error *name_function(struct pm_firefox_tables *tables, uint32_t location,
				      const struct pm_line *line, struct function *function)
{
	const struct pm_stack_profile *profile = tables->profile;
	function->file = function->start_line = PM_FIREFOX_NULL;
	if (!line) {
		tables->scratch.size = 0;
		pm_stack_profile_put_unnamed(profile, location, &tables->scratch);
		const char *name;
		PM_TRY(pm_buffer_to_string(&tables->scratch, &name));
		return pm_firefox_string(tables, name, &function->name);
	}
	const struct pm_function *named = pm_stack_profile_function_at(profile, line->function);
	if (named->file)
		PM_TRY(pm_firefox_string(tables, pm_stack_profile_text(profile, named->file),
					 &function->file));
	if (named->start_line)
		function->start_line = named->start_line;
	return pm_firefox_string(tables, pm_stack_profile_text(profile, named->name),
				 &function->name);
}

static struct pm_error *add_frames(struct pm_firefox_tables *tables, uint32_t id)
{
	const struct pm_location *location = pm_stack_profile_location_at(tables->profile, id);
	size_t count;
	const struct pm_line *lines = pm_stack_profile_lines_of(tables->profile, id, &count);
	struct function function;
	struct symbol symbol;
	PM_TRY(add_resource(tables, location->module, &symbol.module, &function.resource));
	bool has_library = symbol.module != PM_FIREFOX_NULL;
	struct pm_firefox_frame frame = {
		.symbol = PM_FIREFOX_NULL,
		.category = category_of(pm_stack_profile_module_of(tables->profile, id)),
		.address = has_library && location->offset <= INT32_MAX ?
				   (uint32_t)location->offset :
				   PM_FIREFOX_NULL,
	};
	tables->frame_of_location.items[id] =
		(struct pm_firefox_id){ tables->thread, (uint32_t)tables->frames.count };
	for (; frame.inline_depth < PM_MAX(count, 1); frame.inline_depth++) {
		const struct pm_line *line = count ? &lines[count - 1 - frame.inline_depth] : NULL;
		PM_TRY(name_function(tables, id, line, &function));
		PM_TRY(pm_interner_add(&tables->functions, &function, sizeof(function),
				       &frame.function));
		symbol.name = function.name;
		if (!frame.inline_depth && has_library)
			PM_TRY(pm_interner_add(&tables->symbols, &symbol, sizeof(symbol),
					       &frame.symbol));
		frame.line = line && line->line ? line->line : PM_FIREFOX_NULL;
		PM_TRY(PM_VECTOR_PUSH(&tables->frames, frame));
	}
	return NULL;
}

static bool is_node(const void *nodes, uint32_t id, const void *wanted)
{
	return memcmp((const struct pm_firefox_node *)nodes + id, wanted,
		      sizeof(struct pm_firefox_node)) == 0;
}

/** Moves *@node, which is PM_FIREFOX_NULL for the root, on to its child for @frame. */
static inline struct pm_error *descend(struct pm_firefox_tables *tables, uint32_t frame,
				       uint32_t *node)
{
	const struct pm_firefox_node child = { *node, frame };
	uint32_t next = *node + 1;
	if (next < tables->nodes.count && is_node(tables->nodes.items, next, &child)) {
		*node = next;
		return NULL;
	}
	if (next != tables->nodes.count) {
		PM_TRY(pm_id_index_reserve(&tables->node_index, tables->indexed_nodes + 1));
		uint32_t hash = (uint32_t)pm_hash_u64((uint64_t)child.prefix << 32 | frame);
		struct pm_id_slot *slot = pm_id_index_find(&tables->node_index, hash, is_node,
							   tables->nodes.items, &child);
		if (slot->id_plus_one) {
			*node = slot->id_plus_one - 1;
			return NULL;
		}
		*slot = (struct pm_id_slot){ hash, (uint32_t)tables->nodes.count + 1 };
		tables->indexed_nodes++;
	}
	*node = (uint32_t)tables->nodes.count;
	return PM_VECTOR_PUSH(&tables->nodes, child);
}

struct pm_error *pm_firefox_stack(struct pm_firefox_tables *tables, uint32_t stack, uint32_t *out)
{
	struct pm_firefox_id *known = &tables->node_of_stack.items[stack];
	*out = known->id;
	if (known->thread == tables->thread)
		return NULL;
	const struct pm_profile_stack key = pm_stack_profile_stack_at(tables->profile, stack);
	size_t level = 0;
	while (level < PM_MIN(key.depth, tables->path.count) &&
	       tables->path.items[level].location == pm_stack_location(&key, key.depth - 1 - level))
		level++;
	uint32_t node = level ? tables->path.items[level - 1].node : PM_FIREFOX_NULL;
	for (tables->path.count = level; level < key.depth; level++) {
		uint32_t location = pm_stack_location(&key, key.depth - 1 - level);
		const struct pm_firefox_id *first = &tables->frame_of_location.items[location];
		if (PM_UNLIKELY(first->thread != tables->thread))
			PM_TRY(add_frames(tables, location));
		uint32_t frame = first->id;
		do
			PM_TRY(descend(tables, frame++, &node));
		while (frame < tables->frames.count && tables->frames.items[frame].inline_depth);
		PM_TRY(PM_VECTOR_PUSH(&tables->path, (struct pm_firefox_step){ location, node }));
	}
	*known = (struct pm_firefox_id){ tables->thread, *out = node };
	return NULL;
}

struct pm_error *pm_firefox_add_samples(struct pm_firefox_tables *tables, const uint32_t *stacks,
					size_t count)
{
	/* Waiting for memory is most of the cost. */
	for (size_t i = 0; i < count; i++) {
		const struct pm_profile_stack stack =
			pm_stack_profile_stack_at(tables->profile, stacks[i]);
		pm_prefetch(&tables->node_of_stack.items[stacks[i]]);
		pm_prefetch(stack.callers);
		pm_prefetch(stack.callers + PM_MAX(stack.depth, 1) - 1);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t node;
		PM_TRY(pm_firefox_stack(tables, stacks[i], &node));
		PM_TRY(PM_VECTOR_PUSH(&tables->node_of_sample, node));
	}
	return NULL;
}

void pm_firefox_drain(struct pm_firefox_sink *sink)
{
	if (sink->text.size < DRAIN_BYTES)
		return;
	if (!sink->error)
		sink->error = pm_gzip_flush(&sink->gzip, &sink->text);
	sink->text.size = 0;
}

/** This runs for every cell of the large tables, so it does without the JSON writer. */
static inline void put_cell(struct pm_firefox_sink *sink, uint32_t value, const char *null)
{
	if (sink->json.has_member)
		pm_buffer_char(&sink->text, ',');
	sink->json.has_member = true;
	if (value == PM_FIREFOX_NULL)
		pm_buffer_text(&sink->text, null);
	else if (value < 10)
		pm_buffer_char(&sink->text, (char)('0' + value));
	else
		pm_buffer_decimal(&sink->text, value, 0, ' ');
	if (PM_UNLIKELY(sink->text.size >= DRAIN_BYTES))
		pm_firefox_drain(sink);
}

void pm_firefox_put_index(struct pm_firefox_sink *sink, uint32_t index)
{
	put_cell(sink, index, "null");
}

void pm_firefox_put_name(struct pm_firefox_sink *sink, const char *key, const char *text)
{
	PM_SCOPED(pm_buffer) printable = { 0 };
	pm_text_put_printable(&printable, text);
	pm_json_string(&sink->json, key, pm_buffer_string(&printable));
	sink->text.failed |= printable.failed;
	pm_firefox_drain(sink);
}

/** A column that has @cell in each of its @count rows. */
static void put_constant(struct pm_firefox_sink *sink, const char *key, size_t count,
			 const char *cell)
{
	PM_SCOPED(pm_buffer) repeats = { 0 };
	for (size_t i = 0; i < PM_MIN(count, REPEATS_AT_ONCE); i++) {
		pm_buffer_char(&repeats, ',');
		pm_buffer_text(&repeats, cell);
	}
	sink->text.failed |= repeats.failed;
	pm_json_open(&sink->json, key, '[');
	for (size_t done = 0; done < count && !repeats.failed; done += REPEATS_AT_ONCE) {
		size_t size = PM_MIN(count - done, REPEATS_AT_ONCE) * (strlen(cell) + 1);
		pm_buffer_bytes(&sink->text, repeats.data + !done, size - !done);
		pm_firefox_drain(sink);
	}
	pm_json_close(&sink->json, ']');
}

/** A column with @cell for each `row` below @count. Where that is PM_FIREFOX_NULL, it has @null. */
#define PUT_COLUMN(key, count, cell, null)                   \
	do {                                                 \
		pm_json_open(&sink->json, key, '[');         \
		for (uint32_t row = 0; row < (count); row++) \
			put_cell(sink, cell, null);          \
		pm_json_close(&sink->json, ']');             \
	} while (0)

#define ROW_OF(type, table) ((const struct type *)pm_interner_bytes(&tables->table, row))

static void open_table(struct pm_firefox_sink *sink, const char *key, size_t count)
{
	pm_json_open(&sink->json, key, '{');
	pm_json_number(&sink->json, "length", count);
}

static void put_nodes(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink)
{
	const struct pm_firefox_node *nodes = tables->nodes.items;
	size_t count = tables->nodes.count;
	open_table(sink, "stackTable", count);
	PUT_COLUMN("prefix", count, nodes[row].prefix, "null");
	PUT_COLUMN("frame", count, nodes[row].frame, "null");
	PUT_COLUMN("category", count, tables->frames.items[nodes[row].frame].category, "null");
	put_constant(sink, "subcategory", count, "0");
	pm_json_close(&sink->json, '}');
}

static void put_frames(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink)
{
	const struct pm_firefox_frame *frames = tables->frames.items;
	size_t count = tables->frames.count;
	open_table(sink, "frameTable", count);
	PUT_COLUMN("address", count, frames[row].address, "-1");
	PUT_COLUMN("inlineDepth", count, frames[row].inline_depth, "null");
	PUT_COLUMN("category", count, frames[row].category, "null");
	PUT_COLUMN("func", count, frames[row].function, "null");
	PUT_COLUMN("nativeSymbol", count, frames[row].symbol, "null");
	PUT_COLUMN("line", count, frames[row].line, "null");
	put_constant(sink, "subcategory", count, "0");
	put_constant(sink, "innerWindowID", count, "0");
	put_constant(sink, "implementation", count, "null");
	put_constant(sink, "column", count, "null");
	pm_json_close(&sink->json, '}');
}

static void put_functions(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink)
{
	size_t count = pm_interner_count(&tables->functions);
	open_table(sink, "funcTable", count);
	PUT_COLUMN("name", count, ROW_OF(function, functions)->name, "null");
	PUT_COLUMN("resource", count, ROW_OF(function, functions)->resource, "-1");
	PUT_COLUMN("fileName", count, ROW_OF(function, functions)->file, "null");
	PUT_COLUMN("lineNumber", count, ROW_OF(function, functions)->start_line, "null");
	put_constant(sink, "columnNumber", count, "null");
	put_constant(sink, "isJS", count, "false");
	put_constant(sink, "relevantForJS", count, "false");
	pm_json_close(&sink->json, '}');
}

static uint32_t library_of(struct pm_firefox_sink *sink, uint32_t module)
{
	uint32_t library = 0;
	if (!sink->error)
		sink->error = pm_interner_add(&sink->libraries, &module, sizeof(module), &library);
	return library;
}

static void put_resources(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink)
{
	size_t count = pm_interner_count(&tables->resources);
	open_table(sink, "resourceTable", count);
	PUT_COLUMN("lib", count, library_of(sink, ROW_OF(resource, resources)->module), "null");
	PUT_COLUMN("name", count, ROW_OF(resource, resources)->name, "null");
	PUT_COLUMN("type", count, LIBRARY_RESOURCE, "null");
	put_constant(sink, "host", count, "null");
	pm_json_close(&sink->json, '}');
}

/** The viewer tells symbols apart by their addresses, so each has that of its first frame. */
static void put_symbols(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink)
{
	size_t count = pm_interner_count(&tables->symbols);
	open_table(sink, "nativeSymbols", count);
	PUT_COLUMN("libIndex", count, library_of(sink, ROW_OF(symbol, symbols)->module), "null");
	PUT_COLUMN("name", count, ROW_OF(symbol, symbols)->name, "null");
	put_constant(sink, "functionSize", count, "null");
	pm_json_open(&sink->json, "address", '[');
	uint32_t next = 0;
	PM_VECTOR_EACH(frame, &tables->frames) {
		if (frame->symbol == next) {
			put_cell(sink, frame->address, "0");
			next++;
		}
	}
	pm_json_close(&sink->json, ']');
	pm_json_close(&sink->json, '}');
}

void pm_firefox_put_tables(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink)
{
	put_nodes(tables, sink);
	put_frames(tables, sink);
	put_functions(tables, sink);
	put_resources(tables, sink);
	put_symbols(tables, sink);
	pm_json_open(&sink->json, "stringArray", '[');
	PM_VECTOR_EACH(string, &tables->strings.keys)
		pm_firefox_put_name(sink, NULL, string->bytes);
	pm_json_close(&sink->json, ']');
}
