#include "format/folded_read.h"

#include "base/lines.h"
#include "base/text.h"
#include "profile/fractions.h"

#define MAX_FRAMES 65536
#define MAX_COLUMNS 2
#define DIGITS "0123456789"
#define MAX_EXPONENT 400
#define MAX_DECIMALS (3 * (PM_FRACTION_SCALES - 1))

/** The count at the end of a line: 12, 0.25 or 1.5e+06. */
struct count {
	uint64_t value;
	unsigned scale;	   /* see profile/fractions.h */
	bool is_too_small; /* it is not 0, but was rounded to that */
};

struct reader {
	struct pm_stack_profile *profile;
	struct pm_lines lines;
	size_t columns;
	size_t first_column;				  /* that is kept */
	uint32_t events[MAX_COLUMNS][PM_FRACTION_SCALES]; /* each an id plus one, or 0 */
	uint64_t too_small;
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

/** digits times ten to the exponent. Unlike strtod(), this is exact and knows no locale. */
struct decimal {
	uint64_t digits;
	int exponent;
};

static bool scan_decimal(const char *text, struct decimal *out)
{
	*out = (struct decimal){ 0 };
	if (!pm_text_scan_u64(&text, 10, &out->digits) &&
	    !(*text == '.' && strspn(text + 1, DIGITS)))
		return false;
	for (text += *text == '.'; *text >= '0' && *text <= '9'; text++) {
		if (out->digits < INT64_MAX / 10 && out->exponent > -MAX_EXPONENT) {
			out->digits = 10 * out->digits + (uint64_t)(*text - '0');
			out->exponent--;
		}
	}
	if (*text != 'e' && *text != 'E')
		return !*text;
	bool is_negative = *++text == '-';
	text += is_negative || *text == '+';
	uint64_t exponent;
	if (!pm_text_scan_u64(&text, 10, &exponent) || exponent > MAX_EXPONENT)
		return false;
	out->exponent += is_negative ? -(int)exponent : (int)exponent;
	return !*text;
}

static void round_to(struct decimal *number, int exponent)
{
	for (; number->exponent < exponent; number->exponent++)
		number->digits = number->digits / 10 +
				 (number->exponent + 1 == exponent && number->digits % 10 >= 5);
}

/** False if it is too large for any scale. */
static bool to_count(struct decimal number, struct count *out)
{
	bool is_zero = !number.digits;
	round_to(&number, -MAX_DECIMALS);
	for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++)
		number.digits /= 10;
	out->scale = number.exponent < 0 ? (unsigned)(2 - number.exponent) / 3 : 0;
	out->is_too_small = !is_zero && !number.digits;
	for (;; out->scale--) {
		round_to(&number, -3 * (int)out->scale);
		out->value = number.digits;
		for (int power = -3 * (int)out->scale; power < number.exponent; power++)
			out->value = pm_saturating_multiply(out->value, 10);
		if (!out->scale)
			return out->value < UINT64_MAX || !number.exponent;
		/* Leaves room to add up many. */
		if (out->value < UINT64_C(1) << 48)
			return true;
	}
}

/** Cuts the count and the blanks before it off @line. False if it has none. */
static bool take_count(char *line, struct count *out)
{
	char *start = line + strlen(line);
	while (start > line && start[-1] != ' ' && start[-1] != '\t')
		start--;
	struct decimal number;
	if (start == line || !scan_decimal(start, &number) || !to_count(number, out))
		return false;
	while (start > line && (start[-1] == ' ' || start[-1] == '\t'))
		start--;
	*start = '\0';
	return true;
}

static bool take_counts(char *line, size_t columns, struct count counts[MAX_COLUMNS])
{
	while (columns && take_count(line, &counts[columns - 1]))
		columns--;
	return !columns;
}

/**
 * Comments start with "# ", but so may a thread's name at the start of a stack. A semicolon tells
 * them apart: in prose a blank follows it, and in a stack none does.
 */
static bool is_comment(const char *line)
{
	if (*line != '#' || (line[1] && line[1] != ' '))
		return !*line;
	const char *separator = strchr(line, ';');
	return !separator || separator[1] == ' ' || !strchr(DIGITS, line[strlen(line) - 1]);
}

/** Whether every stack, and at least one, has two counts. Otherwise a name ends in a number. */
static struct pm_error *has_two_counts(struct pm_input *input, bool *out)
{
	PM_SCOPED(pm_lines) lines = { .input = input };
	for (*out = false;;) {
		char *line;
		struct count count;
		PM_TRY(pm_lines_next(&lines, &line));
		if (!line)
			return NULL;
		if (!is_comment(line) && take_count(line, &count) &&
		    !(*out = take_count(line, &count)))
			return NULL;
	}
}

/**
 * Whether lines end in one count or in two. The first lines mostly settle it. If they do not, the
 * whole text is read once ahead, for which a pipe is copied to a scratch file.
 */
static struct pm_error *count_columns(struct pm_input *input, size_t *out)
{
	struct pm_text_head head = input->text_head;
	*out = 1;
	char *rest = head.text;
	for (char *line; (line = strsep(&rest, "\n")) && rest;) {
		struct count count;
		if (!is_comment(line) && take_count(line, &count) && !take_count(line, &count))
			return NULL;
	}
	bool has_two;
	PM_TRY(pm_input_make_seekable(input));
	PM_TRY(has_two_counts(input, &has_two));
	input->position = 0;
	*out += has_two;
	return NULL;
}

static struct pm_error *find_event(struct reader *reader, size_t column, unsigned scale,
				   uint32_t *out)
{
	uint32_t *known = &reader->events[column][scale];
	if (!*known) {
		const char *name = reader->columns == 1 ? "samples" : column ? "after" : "before";
		PM_TRY(pm_stack_profile_event(reader->profile, name, pm_fraction_unit(scale),
					      (uint32_t)column, out));
		reader->profile->events.items[*out].is_bare = true;
		reader->profile->events.items[*out].is_default = column > 0;
		*known = *out + 1;
	}
	*out = *known - 1;
	return NULL;
}

static struct pm_error *add_frame(struct reader *reader, const char *name)
{
	uint32_t id;
	PM_TRY(pm_interner_add_string(&reader->names, name, &id));
	if (id == reader->locations.count) {
		uint32_t location;
		if (pm_remark_named(name))
			PM_TRY(pm_stack_profile_marker(reader->profile, name, &location));
		else
			PM_TRY(pm_stack_profile_named_location(reader->profile, reader->module,
							       *name ? name : "[unknown]",
							       &location));
		PM_TRY(PM_VECTOR_PUSH(&reader->locations, location));
	}
	return PM_VECTOR_PUSH(&reader->key, reader->locations.items[id]);
}

static struct pm_error *make_key(struct reader *reader, char *names, size_t *out_depth)
{
	reader->key.count = 0;
	PM_TRY(PM_VECTOR_PUSH(&reader->key, 0)); /* the event */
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
	*out_depth = depth;
	return add_frame(reader, names);
}

static struct pm_error *add_stack(struct reader *reader, char *names, const struct count *counts)
{
	size_t depth = 0;
	for (size_t column = reader->first_column; column < reader->columns; column++) {
		uint64_t value = counts[column].value;
		reader->too_small += counts[column].is_too_small;
		if (!value)
			continue;
		if (!depth)
			PM_TRY(make_key(reader, names, &depth));
		struct pm_stack_key *key = (struct pm_stack_key *)reader->key.items;
		PM_TRY(find_event(reader, column, counts[column].scale, &key->event));
		PM_TRY(pm_stack_profile_add(reader->profile, key, depth,
					    (struct pm_stack_count){ value, value }));
	}
	return NULL;
}

struct pm_error *pm_folded_read(struct pm_input *input, bool keeps_before, struct pm_notes *notes,
				struct pm_stack_profile *profile)
{
	PM_SCOPED(reader) reader = { .profile = profile, .lines.input = input };
	PM_TRY(pm_stack_profile_module(profile, &pm_unmapped_module, &reader.module));
	PM_TRY(count_columns(input, &reader.columns));
	reader.first_column = keeps_before ? 0 : reader.columns - 1;
	if (reader.first_column)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "every stack has two counts, before and after; took the second, and "
			      "--event before takes the first",
			      "%s", input->name);
	uint64_t unread = 0;
	uint64_t first_unread = 0;
	bool has_callers = false;
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&reader.lines, &line));
		if (!line)
			break;
		struct count counts[MAX_COLUMNS];
		if (is_comment(line))
			continue;
		has_callers |= strchr(line, ';') != NULL;
		if (!take_counts(line, reader.columns, counts))
			first_unread = unread++ ? first_unread : reader.lines.number;
		else
			PM_TRY(add_stack(&reader, line, counts));
	}
	/* Much other text ends its lines in a number, such as BOLT's. */
	if (!has_callers && profile->counts.count)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "took text for folded stacks, though no line has a ';'", "%s",
			      input->name);
	pm_notes_count(notes, PM_NOTE_DAMAGE, reader.too_small,
		       "left out {count} count{s} below a billionth; weigh in a smaller unit");
	pm_notes_count(notes, PM_NOTE_DAMAGE, unread,
		       "skipped {count} line{s} without a count at the end, from line %llu on",
		       (unsigned long long)first_unread);
	return NULL;
}

bool pm_folded_recognizes(const struct pm_input *input)
{
	struct pm_text_head head = input->text_head;
	bool is_text = strlen(head.text) == head.size;
	bool is_whole = input->head_size < PM_INPUT_HEAD_BYTES;
	size_t good = 0;
	size_t bad = 0;
	bool has_stack = false;
	for (char *rest = is_text ? head.text : NULL; rest;) {
		char *line = strsep(&rest, "\n");
		for (char *end = line + strlen(line);
		     end > line && (end[-1] == ' ' || end[-1] == '\t');)
			*--end = '\0';
		struct count count;
		if (is_comment(line))
			continue;
		/* The head ends within a line, which may be its only one. */
		bool is_cut = !rest && !is_whole;
		bool is_good =
			is_cut ? good || strchr(line, ';') :
				 take_count(line, &count) && (*line != ' ' || strchr(line, ';'));
		good += is_good;
		bad += !is_good;
		has_stack |= is_good && strchr(line, ';');
	}
	return has_stack ? good >= bad : good && !bad;
}
