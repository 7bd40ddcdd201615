#include "base/cursor.h"
#include "format/gcov/gcov.h"
#include "format/gcov/layout.h"

#define SUMMARY_TOTALS_BYTES 40
#define CUTOFF_BYTES 20

struct reader {
	struct pm_compiler_profile *profile;
	struct pm_cursor in;
	bool has_files; /* the layout of version 3 */
	bool counts_words;
	PM_VECTOR(const char *) files;
	PM_VECTOR(uint32_t) names;
};

static void reader_fini(struct reader *reader)
{
	PM_VECTOR_FINI(&reader->files);
	PM_VECTOR_FINI(&reader->names);
}

static struct pm_error *damaged(const struct reader *reader, const char *what)
{
	return pm_error_new(PM_ECORRUPT, "the GCC profile is damaged (%s); make or copy it again",
			    reader->in.overrun ? "it is cut short" : what);
}

static struct pm_error *read_tag(struct reader *reader, uint32_t tag)
{
	bool is_there = pm_cursor_u32(&reader->in) == tag;
	pm_cursor_u32(&reader->in); /* a length, which writers get wrong and GCC ignores */
	return is_there ? NULL : damaged(reader, "a section is missing");
}

static struct pm_error *read_string(struct reader *reader, const char **out)
{
	uint64_t size = pm_cursor_u32(&reader->in);
	size *= reader->counts_words ? GCOV_WORD_BYTES : 1;
	struct pm_cursor text = pm_cursor_slice(&reader->in, size);
	*out = size ? pm_cursor_string(&text) : "";
	return text.overrun ? damaged(reader, "a name has no end") : NULL;
}

/** autofdo 0.19 counts words under any version. Then its first name, "", has four zero bytes. */
static bool first_name_is_a_word(struct pm_cursor in)
{
	pm_cursor_u32(&in);
	uint32_t length = pm_cursor_u32(&in);
	return length == 1 && pm_cursor_u32(&in) == 0;
}

static struct pm_error *read_names(struct reader *reader)
{
	PM_TRY(read_tag(reader, GCOV_TAG_NAMES));
	reader->counts_words |= !reader->has_files && first_name_is_a_word(reader->in);
	const char *text;
	for (uint32_t count = reader->has_files ? pm_cursor_u32(&reader->in) : 0; count; count--) {
		PM_TRY(read_string(reader, &text));
		PM_TRY(PM_VECTOR_PUSH(&reader->files, text));
	}
	for (uint32_t count = pm_cursor_u32(&reader->in); count; count--) {
		uint32_t name;
		PM_TRY(read_string(reader, &text));
		PM_TRY(pm_interner_add_string(&reader->profile->names, text, &name));
		PM_TRY(PM_VECTOR_PUSH(&reader->names, name));
		uint32_t file = reader->has_files ? pm_cursor_u32(&reader->in) : GCOV_ANY_FILE;
		if (file >= reader->files.count && file != GCOV_ANY_FILE)
			return damaged(reader, "a file is missing from its table");
		PM_TRY(pm_compiler_set_file(reader->profile, name,
					    file == GCOV_ANY_FILE ? "" :
								    reader->files.items[file]));
	}
	return NULL;
}

static struct pm_error *find_name(const struct reader *reader, uint64_t index, uint32_t *out)
{
	if (reader->in.overrun || index >= reader->names.count)
		return damaged(reader, "a name is missing from its table");
	*out = reader->names.items[index];
	return NULL;
}

static struct pm_line_key read_key(struct reader *reader)
{
	uint32_t word = pm_cursor_u32(&reader->in);
	return (struct pm_line_key){ word >> GCOV_DISCRIMINATOR_BITS,
				     word & GCOV_DISCRIMINATOR_MASK };
}

static struct pm_error *read_line(struct reader *reader, uint32_t instance)
{
	struct pm_line_key key = read_key(reader);
	uint32_t targets = pm_cursor_u32(&reader->in);
	uint64_t count = pm_cursor_u64(&reader->in);
	uint32_t line;
	PM_TRY(pm_compiler_add_line(reader->profile, instance, key, count, &line));
	pm_compiler_add_total(reader->profile, instance, count);
	for (; targets; targets--) {
		uint32_t name = 0;
		pm_cursor_u32(&reader->in);
		PM_TRY(find_name(reader, pm_cursor_u64(&reader->in), &name));
		PM_TRY(pm_compiler_add_target(reader->profile, line, name,
					      pm_cursor_u64(&reader->in)));
	}
	return reader->in.overrun ? damaged(reader, "") : NULL;
}

static struct pm_error *read_body(struct reader *reader, uint32_t instance)
{
	uint32_t lines = pm_cursor_u32(&reader->in);
	uint32_t calls = pm_cursor_u32(&reader->in);
	for (; lines; lines--)
		PM_TRY(read_line(reader, instance));
	for (; calls; calls--) {
		struct pm_line_key site = read_key(reader);
		uint32_t name = 0;
		uint32_t inlined;
		PM_TRY(find_name(reader, pm_cursor_u32(&reader->in), &name));
		PM_TRY(pm_compiler_add_inlined(reader->profile, instance, site, name, &inlined));
		PM_TRY(read_body(reader, inlined));
	}
	return NULL;
}

static struct pm_error *read_functions(struct reader *reader)
{
	PM_TRY(read_tag(reader, GCOV_TAG_FUNCTIONS));
	for (uint32_t count = pm_cursor_u32(&reader->in); count; count--) {
		uint64_t head = pm_cursor_u64(&reader->in);
		uint64_t first_ns = reader->has_files ? pm_cursor_u64(&reader->in) : 0;
		uint32_t name = 0;
		uint32_t id;
		PM_TRY(find_name(reader, pm_cursor_u32(&reader->in), &name));
		PM_TRY(pm_compiler_add_function(reader->profile, name, &id));
		struct pm_instance *function = &reader->profile->instances.items[id];
		function->head = pm_saturating_add(function->head, head);
		function->first_ns = function->first_ns ? function->first_ns : first_ns;
		PM_TRY(read_body(reader, id));
	}
	return reader->in.overrun ? damaged(reader, "") : NULL;
}

struct pm_error *pm_gcov_read(const uint8_t *bytes, size_t size,
			      struct pm_compiler_profile *profile)
{
	PM_SCOPED(reader) reader = { .profile = profile, .in = pm_cursor_over(bytes, size, false) };
	reader.in.swap = pm_cursor_u32(&reader.in) != GCOV_MAGIC;
	uint32_t version = pm_cursor_u32(&reader.in);
	pm_cursor_u32(&reader.in);
	/* autofdo writes one version word for every layout, so the content must tell which. */
	struct pm_cursor summary = reader.in;
	reader.has_files = pm_cursor_u32(&summary) == GCOV_TAG_SUMMARY;
	if (reader.has_files) {
		pm_cursor_skip(&summary, SUMMARY_TOTALS_BYTES);
		pm_cursor_array(&summary, pm_cursor_u64(&summary), CUTOFF_BYTES);
		reader.in = summary;
	}
	if (version > PM_GCOV_NEWEST_VERSION && version <= UINT8_MAX)
		return pm_error_new(PM_EUNSUPPORTED,
				    "the GCC profile has version %u; versions 1 to %d can be read",
				    version, PM_GCOV_NEWEST_VERSION);
	reader.counts_words = !reader.has_files && version != 2;
	profile->compiler = PM_COMPILER_GCC;
	profile->gcov_version = reader.has_files ? 3 : version == 2 ? 2 : 1;
	PM_TRY(read_names(&reader));
	return read_functions(&reader);
}

bool pm_gcov_recognize(const struct pm_input *input)
{
	struct pm_cursor in = pm_cursor_over(input->head, input->head_size, false);
	uint32_t magic = pm_cursor_u32(&in);
	in.swap = magic != GCOV_MAGIC;
	pm_cursor_skip(&in, 2 * (uint64_t)GCOV_WORD_BYTES);
	/* The .gcda files of instrumented programs have the same magic, and other tags. */
	uint32_t tag = pm_cursor_u32(&in);
	return (magic == GCOV_MAGIC || __builtin_bswap32(magic) == GCOV_MAGIC) &&
	       (in.overrun || tag == GCOV_TAG_NAMES || tag == GCOV_TAG_SUMMARY);
}
