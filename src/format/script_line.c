#include "format/script_line.h"

#include "base/text.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"
#define ADDRESS_WIDTH 16
#define INLINED " (inlined)"

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static const char *end_of(struct pm_span span)
{
	return span.text + span.size;
}

static struct pm_span between(const char *start, const char *end)
{
	while (start < end && is_blank(*start))
		start++;
	while (end > start && is_blank(end[-1]))
		end--;
	return (struct pm_span){ start, (size_t)(end - start) };
}

static struct pm_span word_at(const char *text)
{
	text += strspn(text, BLANKS);
	return (struct pm_span){ text, strcspn(text, BLANKS) };
}

static struct pm_span last_word(struct pm_span span)
{
	const char *start = end_of(span);
	while (start > span.text && !is_blank(start[-1]))
		start--;
	return between(start, end_of(span));
}

static struct pm_span without_last_word(struct pm_span span)
{
	return between(span.text, last_word(span).text);
}

static bool consists_of(struct pm_span word, const char *characters)
{
	return word.size && strspn(word.text, characters) >= word.size;
}

static bool ends_with(struct pm_span span, const char *suffix)
{
	size_t size = strlen(suffix);
	return span.size >= size && memcmp(end_of(span) - size, suffix, size) == 0;
}

static bool scan_id(const char **text, int64_t *out)
{
	bool is_negative = **text == '-';
	uint64_t id;
	*text += is_negative;
	if (!pm_text_scan_u64(text, 10, &id) || id > UINT32_MAX)
		return false;
	*out = is_negative ? -1 : (int32_t)id;
	return true;
}

/** One number is the thread, since that is what perf prints by default. */
static bool parse_ids(struct pm_span word, struct pm_script_heading *heading)
{
	const char *next = word.text;
	int64_t pid = -1;
	int64_t tid;
	if (!word.size || !scan_id(&next, &tid))
		return false;
	if (*next == '/') {
		next++;
		pid = tid;
		if (!scan_id(&next, &tid))
			return false;
	}
	if (next != end_of(word))
		return false;
	heading->pid = pid;
	heading->tid = tid;
	return true;
}

static bool parse_cpu(struct pm_span word, struct pm_script_heading *heading)
{
	const char *next = word.text + 1;
	int64_t cpu;
	if (word.size < 3 || *word.text != '[' || !scan_id(&next, &cpu) || *next != ']' ||
	    next + 1 != end_of(word))
		return false;
	heading->cpu = cpu;
	return true;
}

static bool parse_time(struct pm_span word, uint64_t *out_ns)
{
	const char *next = word.text;
	return ends_with(word, ":") && memchr(word.text, '.', word.size) &&
	       pm_text_scan_seconds(&next, out_ns) && next + 1 == end_of(word);
}

static bool parse_period(struct pm_span word, struct pm_script_heading *heading)
{
	const char *next = word.text;
	heading->has_period =
		consists_of(word, DIGITS) && pm_text_scan_u64(&next, 10, &heading->period);
	return heading->has_period;
}

/** Reads from the right, since a thread's name may look like anything. True if it has a number. */
static bool parse_who(struct pm_span who, struct pm_script_heading *heading)
{
	struct pm_span rest = who;
	if (consists_of(last_word(rest), DIGITS ":.") &&
	    memchr(last_word(rest).text, ':', last_word(rest).size))
		rest = without_last_word(without_last_word(rest)); /* the time of day */
	if (consists_of(last_word(rest), "KUHGgMESp"))
		rest = without_last_word(rest); /* misc */
	bool has_cpu = parse_cpu(last_word(rest), heading);
	rest = has_cpu ? without_last_word(rest) : rest;
	bool has_ids = parse_ids(last_word(rest), heading);
	rest = has_ids ? without_last_word(rest) : rest;
	heading->comm = has_ids || has_cpu ? rest : who;
	const char *guest_end =
		pm_text_starts_with(rest.text, "VM:") ? strstr(rest.text, " VCPU:") : NULL;
	if (guest_end && end_of(word_at(guest_end)) < end_of(heading->comm))
		heading->comm = between(end_of(word_at(guest_end)), end_of(heading->comm));
	return has_ids || has_cpu;
}

/** The sample's address is the last number in a column of its width, after any data of the event.
 */
static const char *find_address(const char *text)
{
	const char *address = NULL;
	struct pm_span first = word_at(text);
	const char *previous_end = text;
	for (struct pm_span word = first; word.size; word = word_at(previous_end = end_of(word))) {
		if (consists_of(word, HEX_DIGITS) && word.size <= ADDRESS_WIDTH &&
		    end_of(word) - previous_end > ADDRESS_WIDTH)
			address = word.text;
	}
	if (!address && consists_of(first, HEX_DIGITS) &&
	    (strstr(text, " (/") || strstr(text, " ([")))
		return first.text;
	return address;
}

static void parse_what(const char *text, struct pm_script_heading *heading)
{
	struct pm_span word = word_at(text);
	struct pm_span second = word_at(end_of(word));
	/* Without an event's name, a period and an address differ only in their columns. */
	if ((ends_with(second, ":") || end_of(word) - text < ADDRESS_WIDTH) &&
	    parse_period(word, heading)) {
		text = end_of(word);
		word = second;
	}
	heading->is_side_band = pm_text_starts_with(word.text, "PERF_RECORD_");
	/* Older versions name some events "raw 0x1a8". */
	if (pm_span_is(word, "raw") && ends_with(word_at(end_of(word)), ":"))
		word = between(word.text, end_of(word_at(end_of(word))));
	if (ends_with(word, ":")) {
		heading->event = (struct pm_span){ word.text, word.size - 1 };
		text = end_of(word);
	}
	heading->address = find_address(text);
}

static const struct pm_script_heading blank_heading = { .pid = -1, .tid = -1, .cpu = -1 };

static bool parse_with_time(const char *line, bool needs_number, struct pm_script_heading *out)
{
	for (struct pm_span word = word_at(line); word.size; word = word_at(end_of(word))) {
		*out = blank_heading;
		if (parse_time(word, &out->time_ns) &&
		    (parse_who(between(line, word.text), out) || !needs_number)) {
			out->has_time = true;
			parse_what(end_of(word), out);
			return true;
		}
	}
	return false;
}

static bool parse_without_time(const char *line, struct pm_script_heading *out)
{
	for (struct pm_span word = word_at(line); word.size; word = word_at(end_of(word))) {
		if (word.size < 2 ||
		    (!ends_with(word, ":") && !pm_text_starts_with(word.text, "PERF_RECORD_")))
			continue;
		struct pm_span before = between(line, word.text);
		*out = blank_heading;
		/* A number here is the period if the thread's comes before it. */
		bool has_period = consists_of(last_word(before), DIGITS) &&
				  parse_who(without_last_word(before), out);
		if (has_period || parse_who(before, out)) {
			parse_what(has_period ? last_word(before).text : word.text, out);
			return true;
		}
	}
	return false;
}

bool pm_script_parse_heading(const char *line, struct pm_script_heading *out)
{
	return parse_with_time(line, true, out) || parse_with_time(line, false, out) ||
	       parse_without_time(line, out);
}

struct pm_script_heading pm_script_parse_bare_heading(const char *line)
{
	struct pm_script_heading heading = blank_heading;
	struct pm_span who = between(line, line + strlen(line));
	if (ends_with(who, ":")) {
		heading.event = last_word(who);
		heading.event.size--;
		who = without_last_word(who);
	}
	parse_who(who, &heading);
	return heading;
}

/** Drops a final "+0x1f". */
static struct pm_span without_offset(struct pm_span span)
{
	struct pm_span rest = span;
	while (rest.size && strchr(HEX_DIGITS, end_of(rest)[-1]))
		rest.size--;
	return rest.size < span.size && ends_with(rest, "+0x") ?
		       (struct pm_span){ span.text, rest.size - 3 } :
		       span;
}

/** The parenthesis that the last character of @span closes, or NULL. */
static const char *opening_of(struct pm_span span)
{
	size_t depth = 0;
	for (const char *next = end_of(span); ends_with(span, ")") && next > span.text;) {
		next--;
		depth += *next == ')';
		if (*next == '(' && --depth == 0)
			return next;
	}
	return NULL;
}

struct pm_script_frame pm_script_parse_frame(const char *line)
{
	struct pm_script_frame frame = { 0 };
	struct pm_span address = word_at(line);
	const char *digits = address.text;
	pm_text_scan_u64(&digits, 16, &frame.vaddr);
	struct pm_span rest = between(end_of(address), line + strlen(line));
	/* Registers, branches or page sizes may follow the object. */
	const char *path = strstr(end_of(address), " (/");
	path = path ? path : strstr(end_of(address), " ([");
	const char *path_end = path && !ends_with(rest, ")") ? strstr(path, ") ") : NULL;
	if (path_end)
		rest = between(rest.text, path_end + 1);
	const char *opening = opening_of(rest);
	if (!opening && path && ends_with(rest, ")"))
		opening = path + 1;
	if (opening && is_blank(opening[-1])) {
		frame.object = without_offset(
			(struct pm_span){ opening + 1, (size_t)(end_of(rest) - opening) - 2 });
		rest = between(rest.text, opening);
	}
	frame.symbol = without_offset(rest);
	frame.is_inlined = pm_span_is(frame.object, "inlined");
	if (frame.is_inlined || pm_span_is(frame.object, "[unknown]"))
		frame.object.size = 0;
	if (pm_span_is(frame.symbol, "[unknown]"))
		frame.symbol.size = 0;
	return frame;
}

bool pm_script_parse_source(const char *line, struct pm_span *out_file, uint32_t *out_line,
			    bool *out_is_inlined)
{
	if (!pm_text_starts_with(line, "  ") || !line[2] || is_blank(line[2]))
		return false;
	struct pm_span text = between(line, line + strlen(line));
	*out_is_inlined = ends_with(text, INLINED);
	text.size -= *out_is_inlined ? strlen(INLINED) : 0;
	*out_file = (struct pm_span){ text.text, 0 };
	const char *colon = memrchr(text.text, ':', text.size);
	const char *digits = colon ? colon + 1 : text.text;
	uint64_t number;
	if (!colon || !pm_text_scan_u64(&digits, 10, &number) || digits != end_of(text) ||
	    number > UINT32_MAX)
		return ends_with(text, "]") && !memchr(text.text, ' ', text.size);
	out_file->size = pm_text_starts_with(text.text, "??:") ? 0 : (size_t)(colon - text.text);
	*out_line = (uint32_t)number;
	return true;
}

bool pm_script_starts_with_address(const char *line)
{
	return is_blank(*line) && consists_of(word_at(line), HEX_DIGITS);
}
