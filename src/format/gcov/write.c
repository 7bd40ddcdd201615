#include "format/gcov/gcov.h"
#include "format/gcov/layout.h"

struct writer {
	const struct pm_compiler_profile *profile;
	uint32_t version;
	struct pm_name_table names;
	PM_VECTOR(const struct pm_line_count *) lines;
	struct pm_buffer section;
};

static void writer_fini(struct writer *writer)
{
	pm_name_table_fini(&writer->names);
	PM_VECTOR_FINI(&writer->lines);
	pm_buffer_fini(&writer->section);
}

uint32_t pm_gcov_version_for(unsigned major)
{
	return major <= 11 ? 1 : major <= 15 ? 2 : 3;
}

const char *pm_gcov_readers(uint32_t version)
{
	static const char *const readers[] = { "no current GCC", "GCC 11 and older", "GCC 12 to 15",
					       "GCC 16" };
	return readers[version < PM_COUNTOF(readers) ? version : 0];
}

static void put_string(const struct writer *writer, const char *text, struct pm_buffer *out)
{
	size_t size = strlen(text) + 1;
	bool counts_words = writer->version != 2 && writer->version != 3;
	size_t padded_size = counts_words ? PM_ALIGN_UP(size, GCOV_WORD_BYTES) : size;
	pm_buffer_le32(out, (uint32_t)(counts_words ? padded_size / GCOV_WORD_BYTES : size));
	pm_buffer_bytes(out, text, size);
	pm_buffer_fill(out, 0, padded_size - size);
}

/** GCC's counts are signed. */
static void put_count(uint64_t count, struct pm_buffer *out)
{
	pm_buffer_le64(out, PM_MIN(count, (uint64_t)INT64_MAX));
}

static void put_summary(const struct pm_compiler_summary *summary, struct pm_buffer *out)
{
	pm_buffer_le32(out, GCOV_TAG_SUMMARY);
	put_count(summary->total, out);
	put_count(summary->largest_count, out);
	put_count(summary->largest_head, out);
	put_count(summary->line_count, out);
	put_count(summary->function_count, out);
	put_count(PM_CUTOFF_COUNT, out);
	for (size_t i = 0; i < PM_CUTOFF_COUNT; i++) {
		pm_buffer_le32(out, summary->cutoffs[i].per_million);
		put_count(summary->cutoffs[i].smallest_count, out);
		put_count(summary->cutoffs[i].line_count, out);
	}
}

static struct pm_error *end_section(struct writer *writer, uint32_t tag, struct pm_buffer *out)
{
	pm_buffer_le32(out, tag);
	pm_buffer_le32(out, (uint32_t)(writer->section.size / GCOV_WORD_BYTES));
	pm_buffer_bytes(out, writer->section.data, writer->section.size);
	writer->section.size = 0;
	return pm_buffer_check(&writer->section);
}

/** Name 0 is the empty string, which GCC takes for "no function". */
static struct pm_error *put_names(struct writer *writer)
{
	struct pm_buffer *out = &writer->section;
	PM_SCOPED(pm_interner) files = { 0 };
	PM_SCOPED(pm_buffer) names = { 0 };
	for (size_t i = 0; i <= writer->names.sorted.count; i++) {
		uint32_t name = i ? writer->names.sorted.items[i - 1] : 0;
		put_string(writer, i ? pm_compiler_name_text(writer->profile, name) : "", &names);
		if (writer->version != 3)
			continue;
		const char *file = i ? pm_compiler_file_of(writer->profile, name) : NULL;
		uint32_t index = GCOV_ANY_FILE;
		if (file && *file)
			PM_TRY(pm_interner_add_string(&files, file, &index));
		pm_buffer_le32(&names, index);
	}
	if (writer->version == 3)
		pm_buffer_le32(out, pm_interner_count(&files));
	PM_VECTOR_EACH(file, &files.keys)
		put_string(writer, file->bytes, out);
	pm_buffer_le32(out, (uint32_t)writer->names.sorted.count + 1);
	pm_buffer_bytes(out, names.data, names.size);
	return pm_buffer_check(&names);
}

static uint32_t name_index(const struct writer *writer, uint32_t name)
{
	return writer->names.places.items[name] + 1;
}

static void put_key(struct pm_line_key key, struct pm_buffer *out)
{
	pm_buffer_le32(out, key.offset << GCOV_DISCRIMINATOR_BITS |
				    (key.discriminator & GCOV_DISCRIMINATOR_MASK));
}

/**
 * GCC up to 12 ignores discriminators, and gives a line's last record to all its blocks. That has
 * to be the smallest: GCC raises a block to the count of its other lines, but never lowers one.
 * With the largest, the start of a `for` would seem to run as often as its test.
 */
static int compare_lines(const void *left, const void *right)
{
	const struct pm_line_count *a = *(const struct pm_line_count *const *)left;
	const struct pm_line_count *b = *(const struct pm_line_count *const *)right;
	int order = PM_COMPARE(a->key.offset, b->key.offset);
	if (!order)
		order = PM_COMPARE(b->count, a->count);
	return order ? order : pm_line_key_compare(a->key, b->key);
}

static struct pm_error *put_instance(struct writer *writer, const struct pm_instance *instance)
{
	struct pm_buffer *out = &writer->section;
	pm_buffer_le32(out, name_index(writer, instance->name));
	pm_buffer_le32(out, (uint32_t)instance->line_count);
	pm_buffer_le32(out, (uint32_t)instance->inlined_count);
	writer->lines.count = 0;
	for (size_t i = 0; i < instance->line_count; i++)
		PM_TRY(PM_VECTOR_PUSH(&writer->lines, instance->lines[i]));
	pm_sort((void *)writer->lines.items, writer->lines.count, sizeof(void *), compare_lines);
	for (size_t i = 0; i < writer->lines.count; i++) {
		const struct pm_line_count *line = writer->lines.items[i];
		put_key(line->key, out);
		pm_buffer_le32(out, (uint32_t)line->target_count);
		put_count(line->count, out);
		for (size_t j = 0; j < line->target_count; j++) {
			pm_buffer_le32(out, GCOV_CALL_TARGET);
			put_count(name_index(writer, line->targets[j]->name), out);
			put_count(line->targets[j]->count, out);
		}
	}
	for (size_t i = 0; i < instance->inlined_count; i++) {
		put_key(instance->inlined[i]->site, out);
		PM_TRY(put_instance(writer, instance->inlined[i]));
	}
	return NULL;
}

struct pm_error *pm_gcov_write(const struct pm_compiler_profile *profile, uint32_t version,
			       struct pm_buffer *out)
{
	PM_SCOPED(writer) writer = { .profile = profile, .version = version };
	PM_TRY(pm_name_table_init(&writer.names, profile));
	pm_buffer_le32(out, GCOV_MAGIC);
	pm_buffer_le32(out, version);
	pm_buffer_le32(out, 0);
	if (version == 3)
		put_summary(&profile->summary, out);
	PM_TRY(put_names(&writer));
	PM_TRY(end_section(&writer, GCOV_TAG_NAMES, out));
	pm_buffer_le32(&writer.section, (uint32_t)profile->function_count);
	for (size_t i = 0; i < profile->function_count; i++) {
		put_count(profile->functions[i]->head, &writer.section);
		if (version == 3)
			put_count(profile->functions[i]->first_ns, &writer.section);
		PM_TRY(put_instance(&writer, profile->functions[i]));
	}
	PM_TRY(end_section(&writer, GCOV_TAG_FUNCTIONS, out));
	pm_buffer_le32(out, GCOV_TAG_MODULES);
	pm_buffer_le32(out, 0);
	pm_buffer_le32(out, 0);
	pm_buffer_fill(&writer.section, 0, (size_t)GCOV_WORKING_SET_WORDS * GCOV_WORD_BYTES);
	PM_TRY(end_section(&writer, GCOV_TAG_WORKING_SET, out));
	return pm_buffer_check(out);
}
