#include "base/cursor.h"
#include "format/llvm/layout.h"
#include "format/llvm/llvm.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

/* Deflate cannot shrink anything further, so a larger stated size is a lie. */
#define MAX_DEFLATE_RATIO 1032
#define MAX_INFLATED_BYTES PM_GIB
#define SUMMARY_TOTALS 4
#define EYTZINGER_TREES 3
#define MAKE_TEXT "make text of it with `llvm-profdata merge --sample --text`"

struct context {
	size_t first; /* in `frames`; the last frame is the function itself */
	size_t count;
};

struct reader {
	struct pm_compiler_profile *profile;
	struct pm_cursor in;
	uint64_t flags; /* of the section being read */
	uint64_t inflated_bytes;
	uint64_t promised_functions; /* by the summary */
	uint64_t functions;
	PM_VECTOR(uint32_t) names;
	PM_VECTOR(struct pm_caller) frames;
	PM_VECTOR(struct context) contexts;
};

static void reader_fini(struct reader *reader)
{
	PM_VECTOR_FINI(&reader->names);
	PM_VECTOR_FINI(&reader->frames);
	PM_VECTOR_FINI(&reader->contexts);
}

static struct pm_error *damaged(const char *what)
{
	return pm_error_new(PM_ECORRUPT, "the profile is damaged (%s); make or copy it again",
			    what);
}

static struct pm_error *cut_short(void)
{
	return damaged("it is cut short");
}

/** Each item takes at least a byte, which bounds every loop by the size of the input. */
static struct pm_error *read_count(struct reader *reader, uint64_t *out)
{
	*out = pm_cursor_uleb(&reader->in);
	return reader->in.overrun || *out > pm_cursor_left(&reader->in) ? cut_short() : NULL;
}

static struct pm_error *read_name(struct reader *reader, uint32_t *out)
{
	uint64_t index = pm_cursor_uleb(&reader->in);
	if (reader->in.overrun)
		return cut_short();
	if (index >= reader->names.count)
		return damaged("a name is missing from its table");
	*out = reader->names.items[index];
	return NULL;
}

static struct pm_error *read_key(struct reader *reader, struct pm_line_key *out)
{
	uint64_t offset = pm_cursor_uleb(&reader->in);
	uint64_t discriminator = pm_cursor_uleb(&reader->in);
	*out = (struct pm_line_key){ (uint32_t)offset, (uint32_t)discriminator };
	if (offset > PM_MAX_LINE_OFFSET || discriminator > UINT32_MAX)
		return damaged("a line offset is out of range");
	return reader->in.overrun ? cut_short() : NULL;
}

/** A writer works out the summary from the counts again, so little of it is kept. */
static struct pm_error *read_summary(struct reader *reader)
{
	if (reader->flags & LLVM_SUMMARY_VTABLES)
		return pm_error_new(PM_EUNSUPPORTED, "vtable counts are not supported");
	for (size_t i = 0; i < PM_COUNTOF(llvm_summary_flags); i++) {
		if (reader->flags & llvm_summary_flags[i].flag)
			reader->profile->traits |= llvm_summary_flags[i].trait;
	}
	for (size_t i = 0; i < SUMMARY_TOTALS; i++)
		pm_cursor_uleb(&reader->in);
	reader->promised_functions = pm_cursor_uleb(&reader->in);
	uint64_t cutoffs;
	PM_TRY(read_count(reader, &cutoffs));
	for (uint64_t i = 0; i < 3 * cutoffs; i++)
		pm_cursor_uleb(&reader->in);
	return NULL;
}

/** Functions refer to a name by its place in the three trees together. */
static struct pm_error *count_tree_names(struct reader *reader, uint64_t *out)
{
	const uint64_t fixed_hashes = LLVM_NAMES_HASHED | LLVM_NAMES_FIXED_WIDTH;
	*out = 0;
	for (size_t i = 0; i < EYTZINGER_TREES; i++)
		*out = pm_saturating_add(*out, pm_cursor_uleb(&reader->in));
	if ((reader->flags & fixed_hashes) == fixed_hashes &&
	    pm_saturating_multiply(*out, sizeof(uint64_t)) == pm_cursor_left(&reader->in))
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED,
			    "the profile's Eytzinger name table "
			    "(--md5-indexed-tables) has an unknown form; " MAKE_TEXT);
}

static struct pm_error *read_names(struct reader *reader)
{
	bool is_hashed = reader->flags & LLVM_NAMES_HASHED;
	if (is_hashed)
		reader->profile->traits |= PM_TRAIT_HASHED_NAMES;
	if (is_hashed && (reader->flags & LLVM_NAMES_UNIQUE))
		reader->profile->traits |= PM_TRAIT_UNIQUE_NAMES;
	uint64_t count;
	PM_TRY(reader->flags & LLVM_NAMES_EYTZINGER ? count_tree_names(reader, &count) :
						      read_count(reader, &count));
	reader->names.count = 0;
	for (uint64_t i = 0; i < count && !reader->in.overrun; i++) {
		char hash[24];
		if (is_hashed)
			snprintf(hash, sizeof(hash), "%" PRIu64,
				 reader->flags & LLVM_NAMES_FIXED_WIDTH ?
					 pm_cursor_u64(&reader->in) :
					 pm_cursor_uleb(&reader->in));
		uint32_t id;
		PM_TRY(pm_interner_add_string(&reader->profile->names,
					      is_hashed ? hash : pm_cursor_string(&reader->in),
					      &id));
		PM_TRY(PM_VECTOR_PUSH(&reader->names, id));
	}
	return NULL;
}

static struct pm_error *read_contexts(struct reader *reader)
{
	uint64_t count;
	PM_TRY(read_count(reader, &count));
	for (uint64_t i = 0; i < count; i++) {
		uint64_t frames;
		PM_TRY(read_count(reader, &frames));
		if (!frames)
			return damaged("a context is empty");
		PM_TRY(PM_VECTOR_PUSH(&reader->contexts,
				      (struct context){ reader->frames.count, frames }));
		while (frames--) {
			struct pm_caller frame;
			PM_TRY(read_name(reader, &frame.name));
			PM_TRY(read_key(reader, &frame.site));
			PM_TRY(PM_VECTOR_PUSH(&reader->frames, frame));
		}
	}
	return NULL;
}

static struct pm_error *read_function_id(struct reader *reader, uint32_t *out)
{
	if (!(reader->profile->traits & PM_TRAIT_CONTEXTS)) {
		uint32_t name = 0;
		PM_TRY(read_name(reader, &name));
		return pm_compiler_add_function(reader->profile, name, out);
	}
	uint64_t index = pm_cursor_uleb(&reader->in);
	if (index >= reader->contexts.count)
		return damaged("a context is missing from its table");
	const struct pm_caller *frames = &reader->frames.items[reader->contexts.items[index].first];
	size_t callers = reader->contexts.items[index].count - 1;
	return pm_compiler_add_context(reader->profile, frames[callers].name, frames, callers, out);
}

typedef struct pm_error *instance_reader(struct reader *reader, uint32_t instance);

static struct pm_error *read_inlined(struct reader *reader, uint32_t parent, instance_reader *read)
{
	uint64_t count;
	PM_TRY(read_count(reader, &count));
	while (count--) {
		struct pm_line_key site;
		uint32_t name = 0;
		uint32_t inlined;
		PM_TRY(read_key(reader, &site));
		PM_TRY(read_name(reader, &name));
		PM_TRY(pm_compiler_add_inlined(reader->profile, parent, site, name, &inlined));
		PM_TRY(read(reader, inlined));
	}
	return NULL;
}

static struct pm_error *read_line(struct reader *reader, uint32_t instance)
{
	struct pm_line_key key;
	uint32_t line;
	uint64_t targets;
	PM_TRY(read_key(reader, &key));
	PM_TRY(pm_compiler_add_line(reader->profile, instance, key, pm_cursor_uleb(&reader->in),
				    &line));
	PM_TRY(read_count(reader, &targets));
	while (targets--) {
		uint32_t name = 0;
		PM_TRY(read_name(reader, &name));
		PM_TRY(pm_compiler_add_target(reader->profile, line, name,
					      pm_cursor_uleb(&reader->in)));
	}
	return NULL;
}

static struct pm_error *read_body(struct reader *reader, uint32_t id)
{
	struct pm_instance *instance = &reader->profile->instances.items[id];
	instance->total = pm_saturating_add(instance->total, pm_cursor_uleb(&reader->in));
	uint64_t lines;
	PM_TRY(read_count(reader, &lines));
	while (lines--)
		PM_TRY(read_line(reader, id));
	return read_inlined(reader, id, read_body);
}

static struct pm_error *read_functions(struct reader *reader)
{
	while (pm_cursor_left(&reader->in)) {
		uint64_t head = pm_cursor_uleb(&reader->in);
		reader->functions++;
		uint32_t id = 0;
		PM_TRY(read_function_id(reader, &id));
		struct pm_instance *function = &reader->profile->instances.items[id];
		function->head = pm_saturating_add(function->head, head);
		PM_TRY(read_body(reader, id));
	}
	return NULL;
}

static struct pm_error *read_instance_metadata(struct reader *reader, uint32_t id)
{
	struct pm_instance *instance = &reader->profile->instances.items[id];
	if (reader->flags & LLVM_METADATA_CHECKSUMS)
		instance->checksum = pm_cursor_uleb(&reader->in);
	if (reader->flags & LLVM_METADATA_ATTRIBUTES)
		instance->attributes = (uint32_t)pm_cursor_uleb(&reader->in);
	if (reader->profile->traits & PM_TRAIT_CONTEXTS)
		return NULL;
	return read_inlined(reader, id, read_instance_metadata);
}

static struct pm_error *read_metadata(struct reader *reader)
{
	if (reader->flags & LLVM_METADATA_CHECKSUMS)
		reader->profile->traits |= PM_TRAIT_PROBES;
	while (pm_cursor_left(&reader->in)) {
		uint32_t id = 0;
		PM_TRY(read_function_id(reader, &id));
		PM_TRY(read_instance_metadata(reader, id));
	}
	return NULL;
}

static struct pm_error *read_symbols(struct reader *reader)
{
	if (reader->flags & LLVM_SYMBOLS_HASHED)
		return pm_error_new(PM_EUNSUPPORTED,
				    "a symbol list of hashes (--md5-prof-sym-list) "
				    "is not supported; " MAKE_TEXT);
	for (uint32_t id; pm_cursor_left(&reader->in);)
		PM_TRY(pm_interner_add_string(&reader->profile->cold_symbols,
					      pm_cursor_string(&reader->in), &id));
	return NULL;
}

static struct pm_error *inflate_section(struct reader *reader, uint8_t **out_bytes)
{
	uint64_t size = pm_cursor_uleb(&reader->in);
	uint64_t packed_size = pm_cursor_uleb(&reader->in);
	const uint8_t *packed = pm_cursor_bytes(&reader->in, packed_size);
	if (!packed || size / MAX_DEFLATE_RATIO > packed_size)
		return cut_short();
	reader->inflated_bytes += size;
	if (reader->inflated_bytes > MAX_INFLATED_BYTES)
		return pm_error_new(PM_ELIMIT, "the profile unpacks to more than 1 GiB");
	PM_TRY_ALLOC(*out_bytes = malloc(size + 1));
	uLongf actual_size = size;
	int status = uncompress(*out_bytes, &actual_size, packed, packed_size);
	PM_TRY_ALLOC(status != Z_MEM_ERROR);
	if (status != Z_OK || actual_size != size)
		return damaged("a section does not unpack");
	reader->in = pm_cursor_little_endian(*out_bytes, size);
	return NULL;
}

/** The table of offsets is not here: it only lets a compiler skip functions. */
static const struct section_kind {
	const char *name;
	struct pm_error *(*read)(struct reader *reader);
	uint64_t own_flags;
} section_kinds[] = {
	[LLVM_SECTION_SUMMARY] = { "summary", read_summary, LLVM_SUMMARY_FLAGS },
	[LLVM_SECTION_NAMES] = { "name table", read_names,
				 LLVM_NAMES_HASHED | LLVM_NAMES_FIXED_WIDTH | LLVM_NAMES_UNIQUE |
					 LLVM_NAMES_EYTZINGER },
	[LLVM_SECTION_SYMBOLS] = { "symbol list", read_symbols, LLVM_SYMBOLS_HASHED },
	[LLVM_SECTION_METADATA] = { "metadata", read_metadata,
				    LLVM_METADATA_CHECKSUMS | LLVM_METADATA_ATTRIBUTES },
	[LLVM_SECTION_CONTEXTS] = { "context table", read_contexts },
	[LLVM_SECTION_FUNCTIONS] = { "function section", read_functions },
};

static struct pm_error *read_section(struct reader *reader, uint64_t type)
{
	if (!reader->in.size)
		return NULL;
	/* From this type on, sections hold counts, which must not be passed over. */
	if (type > LLVM_SECTION_FUNCTIONS)
		return pm_error_new(PM_EUNSUPPORTED,
				    "the profile has counts in a section of the unknown type "
				    "%" PRIu64 "; " MAKE_TEXT,
				    type);
	const struct section_kind *kind = &section_kinds[type];
	if (!kind->read)
		return NULL;
	uint64_t unknown = reader->flags & ~(LLVM_COMPRESSED | LLVM_FLAT | kind->own_flags);
	if (unknown)
		return pm_error_new(PM_EUNSUPPORTED,
				    "the profile's %s has the unknown flags 0x%" PRIx64
				    "; " MAKE_TEXT,
				    kind->name, unknown);
	PM_AUTO_FREE uint8_t *inflated = NULL;
	if (reader->flags & LLVM_COMPRESSED)
		PM_TRY(inflate_section(reader, &inflated));
	PM_TRY(kind->read(reader));
	if (reader->in.overrun)
		return cut_short();
	return pm_cursor_left(&reader->in) ? damaged("a section has stray bytes") : NULL;
}

static struct pm_error *read_sections(struct reader *reader)
{
	struct pm_cursor table = reader->in;
	uint64_t unclaimed = table.size;
	for (uint64_t count = pm_cursor_u64(&table); count && !table.overrun; count--) {
		uint64_t type = pm_cursor_u64(&table);
		reader->flags = pm_cursor_u64(&table);
		struct pm_cursor file = pm_cursor_little_endian(table.data, table.size);
		pm_cursor_skip(&file, pm_cursor_u64(&table));
		reader->in = pm_cursor_slice(&file, pm_cursor_u64(&table));
		if (table.overrun || file.overrun)
			return cut_short();
		if (reader->in.size > unclaimed)
			return damaged("its sections overlap");
		unclaimed -= reader->in.size;
		PM_TRY(read_section(reader, type));
	}
	return table.overrun ? cut_short() : NULL;
}

struct pm_error *pm_llvm_read_binary(const uint8_t *bytes, size_t size,
				     struct pm_compiler_profile *profile)
{
	PM_SCOPED(reader) reader = { .profile = profile,
				     .in = pm_cursor_little_endian(bytes, size) };
	profile->compiler = PM_COMPILER_LLVM;
	uint64_t magic = pm_cursor_uleb(&reader.in);
	uint64_t version = pm_cursor_uleb(&reader.in);
	if (reader.in.overrun)
		return cut_short();
	if (version < LLVM_VERSION || version > LLVM_NEWEST_VERSION)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"the profile has version %" PRIu64 "%s, not %d or %d; " MAKE_TEXT, version,
			version == LLVM_COMPOSITE_VERSION ? " (composite sections)" : "",
			LLVM_VERSION, LLVM_NEWEST_VERSION);
	if (magic == LLVM_EXTENSIBLE_MAGIC)
		return read_sections(&reader);
	PM_TRY(read_summary(&reader));
	PM_TRY(read_names(&reader));
	PM_TRY(read_functions(&reader));
	/* Nothing else marks the end of this form. */
	bool is_whole = !reader.in.overrun && reader.functions >= reader.promised_functions;
	return is_whole ? NULL : cut_short();
}

enum pm_llvm_form pm_llvm_form_of(const struct pm_input *input)
{
	struct pm_cursor cursor = pm_cursor_little_endian(input->head, input->head_size);
	uint64_t magic = pm_cursor_uleb(&cursor);
	if (magic == LLVM_BINARY_MAGIC || magic == LLVM_EXTENSIBLE_MAGIC)
		return magic == LLVM_BINARY_MAGIC ? PM_LLVM_BINARY : PM_LLVM_EXTENSIBLE;
	struct pm_text_head head = input->text_head;
	return pm_llvm_is_text(head.text) ? PM_LLVM_TEXT : PM_LLVM_NONE;
}
