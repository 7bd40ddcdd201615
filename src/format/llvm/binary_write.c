#include "base/text.h"
#include "format/llvm/layout.h"
#include "format/llvm/llvm.h"

#include <zlib.h>

#define MAX_SECTIONS 9

struct section {
	enum llvm_section_type type;
	uint64_t flags;
	struct pm_buffer data;
	uint64_t file_off;
};

struct writer {
	const struct pm_compiler_profile *profile;
	struct pm_name_table names;
	/* Indices into profile->functions, by context and name; and the place of each in that. */
	PM_VECTOR(uint32_t) by_context;
	PM_VECTOR(uint32_t) context_places;
	struct section sections[MAX_SECTIONS]; /* in table order */
	size_t section_count;
};

static void writer_fini(struct writer *writer)
{
	pm_name_table_fini(&writer->names);
	PM_VECTOR_FINI(&writer->by_context);
	PM_VECTOR_FINI(&writer->context_places);
	for (size_t i = 0; i < writer->section_count; i++)
		pm_buffer_fini(&writer->sections[i].data);
}

static bool has_contexts(const struct writer *writer)
{
	return writer->profile->traits & PM_TRAIT_CONTEXTS;
}

static void put_name(const struct writer *writer, uint32_t name, struct pm_buffer *out)
{
	pm_buffer_uleb(out, writer->names.places.items[name]);
}

static void put_key(struct pm_line_key key, struct pm_buffer *out)
{
	pm_buffer_uleb(out, key.offset);
	pm_buffer_uleb(out, key.discriminator);
}

static void put_function_id(const struct writer *writer, size_t index, struct pm_buffer *out)
{
	if (has_contexts(writer))
		pm_buffer_uleb(out, writer->context_places.items[index]);
	else
		put_name(writer, writer->profile->functions[index]->name, out);
}

static void put_summary(const struct pm_compiler_summary *summary, struct pm_buffer *out)
{
	pm_buffer_uleb(out, summary->total);
	pm_buffer_uleb(out, summary->largest_count);
	pm_buffer_uleb(out, summary->largest_head);
	pm_buffer_uleb(out, summary->line_count);
	pm_buffer_uleb(out, summary->function_count);
	pm_buffer_uleb(out, PM_CUTOFF_COUNT);
	for (size_t i = 0; i < PM_CUTOFF_COUNT; i++) {
		pm_buffer_uleb(out, summary->cutoffs[i].per_million);
		pm_buffer_uleb(out, summary->cutoffs[i].smallest_count);
		pm_buffer_uleb(out, summary->cutoffs[i].line_count);
	}
}

/** Returns the section's flags. */
static uint64_t put_names(const struct writer *writer, bool hashes, struct pm_buffer *out)
{
	unsigned traits = writer->profile->traits;
	uint64_t flags = traits & PM_TRAIT_UNIQUE_NAMES ? LLVM_NAMES_UNIQUE : 0;
	pm_buffer_uleb(out, writer->names.sorted.count);
	PM_VECTOR_EACH(id, &writer->names.sorted) {
		const char *name = pm_compiler_name_text(writer->profile, *id);
		uint64_t hash;
		flags |= strstr(name, ".__uniq.") ? LLVM_NAMES_UNIQUE : 0;
		if (!hashes)
			pm_buffer_bytes(out, name, strlen(name) + 1);
		else if ((traits & PM_TRAIT_HASHED_NAMES) && pm_text_parse_u64(name, &hash))
			pm_buffer_le64(out, hash);
		else
			pm_buffer_le64(out, pm_name_hash(name));
	}
	return flags | (hashes ? LLVM_NAMES_HASHED | LLVM_NAMES_FIXED_WIDTH : 0);
}

static void put_body(const struct writer *writer, const struct pm_instance *instance,
		     struct pm_buffer *out)
{
	pm_buffer_uleb(out, instance->total);
	pm_buffer_uleb(out, instance->line_count);
	for (size_t i = 0; i < instance->line_count; i++) {
		const struct pm_line_count *line = instance->lines[i];
		put_key(line->key, out);
		pm_buffer_uleb(out, line->count);
		pm_buffer_uleb(out, line->target_count);
		for (size_t j = 0; j < line->target_count; j++) {
			put_name(writer, line->targets[j]->name, out);
			pm_buffer_uleb(out, line->targets[j]->count);
		}
	}
	pm_buffer_uleb(out, instance->inlined_count);
	for (size_t i = 0; i < instance->inlined_count; i++) {
		put_key(instance->inlined[i]->site, out);
		put_name(writer, instance->inlined[i]->name, out);
		put_body(writer, instance->inlined[i], out);
	}
}

static void put_function(const struct writer *writer, size_t index, struct pm_buffer *out)
{
	pm_buffer_uleb(out, writer->profile->functions[index]->head);
	put_function_id(writer, index, out);
	put_body(writer, writer->profile->functions[index], out);
}

struct pm_error *pm_llvm_write_binary(const struct pm_compiler_profile *profile,
				      struct pm_buffer *out)
{
	PM_SCOPED(writer) writer = { .profile = profile };
	if (profile->traits & (PM_TRAIT_PROBES | PM_TRAIT_CONTEXTS | PM_TRAIT_HASHED_NAMES))
		return pm_error_new(PM_EUNSUPPORTED,
				    "LLVM's plain binary form cannot hold probes, contexts or MD5 "
				    "names; write the extensible form (--to llvm)");
	PM_TRY(pm_name_table_init(&writer.names, profile));
	pm_buffer_uleb(out, LLVM_BINARY_MAGIC);
	pm_buffer_uleb(out, LLVM_VERSION);
	put_summary(&profile->summary, out);
	put_names(&writer, false, out);
	for (size_t i = 0; i < profile->function_count; i++)
		put_function(&writer, i, out);
	return pm_buffer_check(out);
}

static struct section *add_section(struct writer *writer, enum llvm_section_type type,
				   uint64_t flags)
{
	struct section *section = &writer->sections[writer->section_count++];
	*section = (struct section){ .type = type, .flags = flags };
	return section;
}

static int compare_contexts(const void *a, const void *b, void *context)
{
	const struct pm_compiler_profile *profile = ((const struct writer *)context)->profile;
	return pm_compiler_compare_contexts(profile, profile->functions[*(const uint32_t *)a],
					    profile->functions[*(const uint32_t *)b]);
}

static struct pm_error *add_contexts(struct writer *writer)
{
	struct pm_buffer *out = &add_section(writer, LLVM_SECTION_CONTEXTS, 0)->data;
	size_t count = has_contexts(writer) ? writer->profile->function_count : 0;
	for (uint32_t i = 0; i < count; i++)
		PM_TRY(PM_VECTOR_PUSH(&writer->by_context, i));
	pm_sort_with(writer->by_context.items, count, sizeof(uint32_t), compare_contexts, writer);
	PM_TRY(PM_VECTOR_RESIZE(&writer->context_places, count));
	pm_buffer_uleb(out, count);
	for (uint32_t place = 0; place < count; place++) {
		uint32_t index = writer->by_context.items[place];
		const struct pm_instance *function = writer->profile->functions[index];
		const struct pm_caller *callers;
		size_t caller_count = pm_compiler_callers_of(writer->profile, function, &callers);
		writer->context_places.items[index] = place;
		pm_buffer_uleb(out, caller_count + 1);
		for (size_t i = 0; i <= caller_count; i++) {
			put_name(writer, i < caller_count ? callers[i].name : function->name, out);
			put_key(i < caller_count ? callers[i].site : (struct pm_line_key){ 0 },
				out);
		}
	}
	return NULL;
}

/** Clang finds functions only through the offsets, which must come before them in the table. */
static struct pm_error *add_functions(struct writer *writer, bool is_split, uint64_t flat)
{
	const struct pm_compiler_profile *profile = writer->profile;
	uint64_t ordered = has_contexts(writer) ? LLVM_OFFSETS_ORDERED : 0;
	struct pm_buffer *index = &add_section(writer, LLVM_SECTION_OFFSETS, flat | ordered)->data;
	struct pm_buffer *bodies = &add_section(writer, LLVM_SECTION_FUNCTIONS, flat)->data;
	/* One more than each offset, so that 0 is a function of the other section. */
	PM_AUTO_FREE uint64_t *starts = calloc(profile->function_count + 1, sizeof(*starts));
	PM_TRY_ALLOC(starts);
	size_t count = 0;
	for (size_t i = 0; i < profile->function_count; i++) {
		if (is_split && !profile->functions[i]->inlined_count != !!flat)
			continue;
		starts[i] = bodies->size + 1;
		put_function(writer, i, bodies);
		count++;
	}
	pm_buffer_uleb(index, count);
	for (size_t place = 0; place < profile->function_count; place++) {
		size_t i = ordered ? writer->by_context.items[place] : place;
		if (starts[i]) {
			put_function_id(writer, i, index);
			pm_buffer_uleb(index, starts[i] - 1);
		}
	}
	return NULL;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct pm_error *add_symbols(struct writer *writer)
{
	struct pm_buffer *out = &add_section(writer, LLVM_SECTION_SYMBOLS, 0)->data;
	PM_AUTO_FREE PM_VECTOR(const char *) names = { 0 };
	PM_VECTOR_EACH(key, &writer->profile->cold_symbols.keys)
		PM_TRY(PM_VECTOR_PUSH(&names, key->bytes));
	pm_sort((void *)names.items, names.count, sizeof(*names.items), compare_strings);
	PM_VECTOR_EACH(name, &names)
		pm_buffer_bytes(out, *name, strlen(*name) + 1);
	return NULL;
}

static void put_metadata(const struct writer *writer, const struct pm_instance *instance,
			 struct section *section)
{
	struct pm_buffer *out = &section->data;
	if (section->flags & LLVM_METADATA_CHECKSUMS)
		pm_buffer_uleb(out, instance->checksum);
	if (section->flags & LLVM_METADATA_ATTRIBUTES)
		pm_buffer_uleb(out, instance->attributes);
	if (has_contexts(writer))
		return;
	pm_buffer_uleb(out, instance->inlined_count);
	for (size_t i = 0; i < instance->inlined_count; i++) {
		put_key(instance->inlined[i]->site, out);
		put_name(writer, instance->inlined[i]->name, out);
		put_metadata(writer, instance->inlined[i], section);
	}
}

static void add_metadata(struct writer *writer)
{
	unsigned traits = writer->profile->traits;
	uint64_t flags = traits & PM_TRAIT_PROBES ? LLVM_METADATA_CHECKSUMS : 0;
	if (traits & (PM_TRAIT_CONTEXTS | PM_TRAIT_PREINLINED))
		flags |= LLVM_METADATA_ATTRIBUTES;
	struct section *section = add_section(writer, LLVM_SECTION_METADATA, flags);
	for (size_t i = 0; flags && i < writer->profile->function_count; i++) {
		put_function_id(writer, i, &section->data);
		put_metadata(writer, writer->profile->functions[i], section);
	}
}

static struct pm_error *compress_section(struct section *section)
{
	section->flags |= LLVM_COMPRESSED;
	if (!section->data.size)
		return NULL;
	uLongf size = compressBound(section->data.size);
	PM_AUTO_FREE uint8_t *packed = malloc(size);
	PM_TRY_ALLOC(packed && compress2(packed, &size, section->data.data, section->data.size,
					 Z_BEST_COMPRESSION) == Z_OK);
	size_t plain_size = section->data.size;
	section->data.size = 0;
	pm_buffer_uleb(&section->data, plain_size);
	pm_buffer_uleb(&section->data, size);
	pm_buffer_bytes(&section->data, packed, size);
	return pm_buffer_check(&section->data);
}

/** Data lies in the order in which LLVM writes it, so that equal profiles are equal files. */
static void put_sections(struct writer *writer, bool is_split, struct pm_buffer *out)
{
	static const uint8_t plain_order[] = { 0, 1, 2, 4, 5, 3, 6 };
	static const uint8_t split_order[] = { 0, 1, 2, 4, 3, 6, 5, 7, 8 };
	const uint8_t *order = is_split ? split_order : plain_order;
	pm_buffer_uleb(out, LLVM_EXTENSIBLE_MAGIC);
	pm_buffer_uleb(out, LLVM_VERSION);
	pm_buffer_le64(out, writer->section_count);
	uint64_t file_off = out->size + writer->section_count * LLVM_SECTION_ENTRY_BYTES;
	for (size_t i = 0; i < writer->section_count; i++) {
		writer->sections[order[i]].file_off = file_off;
		file_off += writer->sections[order[i]].data.size;
	}
	for (size_t i = 0; i < writer->section_count; i++) {
		pm_buffer_le64(out, writer->sections[i].type);
		pm_buffer_le64(out, writer->sections[i].flags);
		pm_buffer_le64(out, writer->sections[i].file_off);
		pm_buffer_le64(out, writer->sections[i].data.size);
	}
	for (size_t i = 0; i < writer->section_count; i++)
		pm_buffer_bytes(out, writer->sections[order[i]].data.data,
				writer->sections[order[i]].data.size);
}

struct pm_error *pm_llvm_write_extensible(const struct pm_compiler_profile *profile,
					  const struct pm_llvm_options *options,
					  struct pm_buffer *out)
{
	PM_SCOPED(writer) writer = { .profile = profile };
	PM_TRY(pm_name_table_init(&writer.names, profile));
	struct section *summary = add_section(&writer, LLVM_SECTION_SUMMARY, 0);
	for (size_t i = 0; i < PM_COUNTOF(llvm_summary_flags); i++) {
		if (profile->traits & llvm_summary_flags[i].trait)
			summary->flags |= llvm_summary_flags[i].flag;
	}
	put_summary(&profile->summary, &summary->data);
	struct section *names = add_section(&writer, LLVM_SECTION_NAMES, 0);
	names->flags = put_names(&writer,
				 options->hashes_names || (profile->traits & PM_TRAIT_HASHED_NAMES),
				 &names->data);
	PM_TRY(add_contexts(&writer));
	PM_TRY(add_functions(&writer, options->splits_layout, 0));
	if (options->splits_layout)
		PM_TRY(add_functions(&writer, true, LLVM_FLAT));
	PM_TRY(add_symbols(&writer));
	add_metadata(&writer);
	for (size_t i = 0; i < writer.section_count; i++) {
		PM_TRY(pm_buffer_check(&writer.sections[i].data));
		if (options->compresses || (options->compresses_symbols &&
					    writer.sections[i].type == LLVM_SECTION_SYMBOLS))
			PM_TRY(compress_section(&writer.sections[i]));
	}
	put_sections(&writer, options->splits_layout, out);
	return pm_buffer_check(out);
}
