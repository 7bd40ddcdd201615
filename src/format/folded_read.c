#include "format/folded_read.h"

#include "base/lines.h"
#include "base/text.h"

#define MAX_FRAMES 65536

struct reader {
	struct pm_stack_profile *profile;
	struct pm_lines lines;
	uint32_t event;
	uint32_t module;
	struct pm_interner names;
	PM_VECTOR(uint32_t) locations; /* by id in `names` */
	PM_VECTOR(uint32_t) key;       /* a struct pm_stack_key */
};

static void reader_fini(struct reader *reader)
{
	pm_lines_fini(&reader->lines);
	pm_interner_fini(&reader->names);
	PM_VECTOR_FINI(&reader->locations);
	PM_VECTOR_FINI(&reader->key);
}

/** Cuts the count off @line. Some tools write fractions, which are rounded. */
static bool take_count(char *line, uint64_t *out, bool *out_is_rounded)
{
	char *start = line + strlen(line);
	while (start > line && start[-1] != ' ' && start[-1] != '\t')
		start--;
	const char *next = start;
	if (start == line || !pm_text_scan_u64(&next, 10, out))
		return false;
	const char *decimals = next + (*next == '.');
	if (decimals[strspn(decimals, "0123456789")])
		return false;
	*out_is_rounded = decimals[strspn(decimals, "0")];
	*out = pm_saturating_add(*out, *decimals >= '5');
	while (start > line && (start[-1] == ' ' || start[-1] == '\t'))
		start--;
	*start = '\0';
	return true;
}

static struct pm_error *add_frame(struct reader *reader, const char *name)
{
	uint32_t id;
	PM_TRY(pm_interner_add_string(&reader->names, name, &id));
	if (id == reader->locations.count) {
		uint32_t location;
		if (pm_text_equal(name, PM_TRUNCATED_FRAME))
			PM_TRY(pm_stack_profile_marker(reader->profile, name, &location));
		else
			PM_TRY(pm_stack_profile_named_location(reader->profile, reader->module, 0,
							       *name ? name : "[unknown]",
							       &location));
		PM_TRY(PM_VECTOR_PUSH(&reader->locations, location));
	}
	return PM_VECTOR_PUSH(&reader->key, reader->locations.items[id]);
}

static struct pm_error *add_stack(struct reader *reader, char *names, uint64_t count)
{
	reader->key.count = 0;
	PM_TRY(PM_VECTOR_PUSH(&reader->key, reader->event));
	PM_TRY(PM_VECTOR_PUSH(&reader->key, 0)); /* no labels */
	size_t depth = 1;
	for (char *separator = names + strlen(names);
	     (separator = memrchr(names, ';', (size_t)(separator - names))); depth++) {
		if (depth == MAX_FRAMES)
			return pm_error_new(
				PM_ELIMIT, "line %llu: a stack has more than %d frames; shorten it",
				(unsigned long long)reader->lines.number, MAX_FRAMES);
		PM_TRY(add_frame(reader, separator + 1));
		*separator = '\0';
	}
	PM_TRY(add_frame(reader, names));
	return pm_stack_profile_add(reader->profile, (const struct pm_stack_key *)reader->key.items,
				    depth, (struct pm_stack_count){ count, count });
}

static bool is_comment(const char *line)
{
	return !*line || pm_text_equal(line, "#") || pm_text_starts_with(line, "# ");
}

struct pm_error *pm_folded_read(struct pm_input *input, struct pm_notes *notes,
				struct pm_stack_profile *profile)
{
	PM_SCOPED(reader) reader = { .profile = profile, .lines.input = input };
	const struct pm_module nowhere = { .path = "[unknown]", .kind = PM_MODULE_UNMAPPED };
	PM_TRY(pm_stack_profile_module(profile, &nowhere, &reader.module));
	PM_TRY(pm_stack_profile_event(profile, "samples", "count", 0, &reader.event));
	profile->events.items[reader.event].is_bare = true;
	uint64_t rounded = 0;
	uint64_t unread = 0;
	uint64_t first_unread = 0;
	bool has_callers = false;
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&reader.lines, &line));
		if (!line)
			break;
		uint64_t count = 0;
		bool is_rounded = false;
		if (is_comment(line))
			continue;
		has_callers |= strchr(line, ';') != NULL;
		if (!take_count(line, &count, &is_rounded))
			first_unread = unread++ ? first_unread : reader.lines.number;
		else if (count)
			PM_TRY(add_stack(&reader, line, count));
		rounded += is_rounded;
	}
	/* Much other text ends its lines in a number, such as BOLT's. */
	if (!has_callers && profile->counts.count)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "took text for folded stacks, though no line has a ';'", "%s",
			      input->name);
	pm_notes_count(notes, PM_NOTE_WARNING, rounded,
		       "rounded {count} fractional count{s} to whole ones");
	pm_notes_count(notes, PM_NOTE_DAMAGE, unread,
		       "skipped {count} line{s} without a count at the end, from line %llu on",
		       (unsigned long long)first_unread);
	return NULL;
}

bool pm_folded_recognizes(const struct pm_input *input)
{
	PM_SCOPED(pm_buffer) head = { 0 };
	pm_lines_head(input, &head);
	bool is_text = strlen(pm_buffer_string(&head)) == head.size;
	bool is_whole = input->head_size < PM_INPUT_HEAD_BYTES;
	size_t good = 0;
	size_t bad = 0;
	bool has_stack = false;
	for (char *rest = is_text && !head.failed ? (char *)head.data : NULL; rest;) {
		char *line = strsep(&rest, "\n");
		for (char *end = line + strlen(line);
		     end > line && (end[-1] == ' ' || end[-1] == '\t');)
			*--end = '\0';
		uint64_t count;
		bool is_rounded;
		if (is_comment(line))
			continue;
		/* The head ends within a line, which may be its only one. */
		bool is_cut = !rest && !is_whole;
		bool is_good = is_cut ? good || strchr(line, ';') :
					take_count(line, &count, &is_rounded) && *line != ' ';
		good += is_good;
		bad += !is_good;
		has_stack |= is_good && strchr(line, ';');
	}
	return has_stack ? good >= bad : good && !bad;
}
