#include "format/script_line.h"

#include "base/text.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"
#define ADDRESS_WIDTH 16
/* Each with the blank before it. Newer versions give an id 7 digits. */
#define PERIOD_WIDTH 11
#define ID_WIDTH 6
#define COMM_WIDTH 16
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

/** The width of the last word of @span with the blanks before it, which @line has. */
static size_t column_width(const char *line, struct pm_span span)
{
	struct pm_span before = without_last_word(span);
	return before.size ? (size_t)(end_of(span) - end_of(before)) :
			     (size_t)(end_of(span) - line) + 1;
}

/** One attempt to read a line as a heading. */
struct parser {
	const char *line;
	bool expects_ids;
	struct pm_script_heading heading;
};

static void restart(struct parser *parser)
{
	parser->heading = (struct pm_script_heading){ .pid = -1, .tid = -1, .cpu = -1 };
}

/** Reads from the right, since a thread's name may look like anything. True if it has a number. */
static bool parse_who(struct parser *parser, struct pm_span who)
{
	struct pm_script_heading *heading = &parser->heading;
	if (consists_of(last_word(who), DIGITS ":.") &&
	    memchr(last_word(who).text, ':', last_word(who).size))
		who = without_last_word(without_last_word(who)); /* the time of day */
	struct pm_span rest = who;
	if (consists_of(last_word(rest), "KUHGgMESp"))
		rest = without_last_word(rest); /* misc */
	bool has_cpu = (parser->expects_ids || last_word(rest).size >= strlen("[000]")) &&
		       parse_cpu(last_word(rest), heading);
	rest = has_cpu ? without_last_word(rest) : rest;
	bool has_ids = (parser->expects_ids || column_width(parser->line, rest) >= ID_WIDTH) &&
		       parse_ids(last_word(rest), heading);
	rest = has_ids ? without_last_word(rest) : rest;
	heading->comm = has_ids || has_cpu ? rest : who;
	const char *guest_end =
		pm_text_starts_with(rest.text, "VM:") ? strstr(rest.text, " VCPU:") : NULL;
	if (guest_end && end_of(word_at(guest_end)) < end_of(heading->comm))
		heading->comm = between(end_of(word_at(guest_end)), end_of(heading->comm));
	return has_ids || has_cpu;
}

/** Without a time between them, a period differs from an id by its column or by its order. */
static bool parse_who_and_period(struct parser *parser, struct pm_span who, bool has_event)
{
	struct pm_span rest = without_last_word(who);
	bool is_padded_name = end_of(who) - parser->line == COMM_WIDTH && !rest.size;
	if (!consists_of(last_word(who), DIGITS) || is_padded_name)
		return parse_who(parser, who);
	size_t width = column_width(parser->line, who);
	/* Text whose blanks were squeezed has no columns. */
	bool is_squeezed = has_event && width == last_word(who).size + 1 && parser->expects_ids;
	if (width >= PERIOD_WIDTH) {
		parse_who(parser, rest);
	} else if (!is_squeezed || !parse_who(parser, rest) ||
		   (parser->heading.cpu < 0 && parser->heading.pid < 0 &&
		    last_word(rest).size < ID_WIDTH / 2)) {
		parser->heading.pid = parser->heading.tid = parser->heading.cpu = -1;
		return parse_who(parser, who);
	}
	return parse_period(last_word(who), &parser->heading);
}

static bool fills_address_column(struct pm_span word, const char *previous_end)
{
	return consists_of(word, HEX_DIGITS) && word.size <= ADDRESS_WIDTH &&
	       end_of(word) - previous_end > ADDRESS_WIDTH;
}

static bool is_page_size(struct pm_span word)
{
	return pm_span_is(word, "N/A") ||
	       (word.size > 1 && strchr("KMG", end_of(word)[-1]) &&
		consists_of((struct pm_span){ word.text, word.size - 1 }, DIGITS));
}

/** Where the branches of @line begin, given a place in the first: FROM/TO/P/-/-/0. */
static const char *start_of_branches(const char *line, const char *inside)
{
	const char *end = line;
	const char *object_end = NULL;
	for (struct pm_span word = word_at(line);; word = word_at(end = end_of(word))) {
		/* -F brstacksym starts without a blank, and its names may have some. */
		if (pm_text_starts_with(word.text, "(/") || pm_text_starts_with(word.text, "(["))
			object_end = memchr(word.text, ')', word.size);
		if (end_of(word) > inside)
			return object_end ? object_end + 1 : end;
	}
}

/** Where the first field that starts with a label begins, or else where @span ends. */
static const char *start_of_labels(struct pm_span span)
{
	static const char *const labels[] = { " ABI:", " ilen:", " insn:", " IPC:" };
	for (const char *colon = span.text;
	     (colon = memchr(colon, ':', (size_t)(end_of(span) - colon))); colon++) {
		const struct pm_span before = { span.text, (size_t)(colon + 1 - span.text) };
		for (size_t i = 0; i < PM_COUNTOF(labels); i++) {
			if (ends_with(before, labels[i]))
				return colon + 1 - strlen(labels[i]);
		}
	}
	return end_of(span);
}

const char *pm_script_find_tail(const char *line)
{
	const char *branch = strstr(line, "/-/-/");
	const char *end = branch ? start_of_branches(line, branch) : line + strlen(line);
	end = start_of_labels((struct pm_span){ line, (size_t)(end - line) });
	struct pm_span rest = { line, (size_t)(end - line) };
	while (rest.size && is_blank(end_of(rest)[-1]))
		rest.size--;
	if (*end || ends_with(rest, ")"))
		return end_of(rest);
	while (is_page_size(last_word(rest)))
		rest.size = (size_t)(end_of(without_last_word(rest)) - line);
	/* A physical address has a column without a blank before it. */
	struct pm_span before = without_last_word(rest);
	const char *column = before.size ? end_of(before) : line;
	if (consists_of(last_word(rest), HEX_DIGITS) && last_word(rest).size < ADDRESS_WIDTH &&
	    end_of(rest) - column == ADDRESS_WIDTH)
		return column;
	return between(line, end_of(rest)).size ? end_of(rest) : line;
}

/** An event's data comes first, so the address is the last number in a column of its width. */
static const char *find_address(const char *text)
{
	const char *address = NULL;
	const char *tail = pm_script_find_tail(text);
	struct pm_span first = word_at(text);
	const char *previous_end = text;
	for (struct pm_span word = first; word.size && word.text < tail;
	     word = word_at(previous_end = end_of(word))) {
		if (fills_address_column(word, previous_end))
			address = word.text;
	}
	if (!address && consists_of(first, HEX_DIGITS) && pm_script_ends_like_frame(text))
		return first.text;
	return address;
}

static void parse_event(const char *text, struct pm_script_heading *heading)
{
	struct pm_span word = word_at(text);
	heading->is_side_band = pm_text_starts_with(word.text, "PERF_RECORD_");
	/* Older versions name some events "raw 0x1a8". */
	if (pm_span_is(word, "raw") && ends_with(word_at(end_of(word)), ":"))
		word = between(word.text, end_of(word_at(end_of(word))));
	if (ends_with(word, ":")) {
		heading->event = (struct pm_span){ word.text, word.size - 1 };
		text = end_of(word);
		heading->ends_in_event = !word_at(text).size;
	}
	heading->address = find_address(text);
}

static void parse_what(const char *text, struct pm_script_heading *heading)
{
	struct pm_span word = word_at(text);
	/* Without an event's name, a period and an address differ only in their columns. */
	if ((ends_with(word_at(end_of(word)), ":") || end_of(word) - text < ADDRESS_WIDTH) &&
	    parse_period(word, heading))
		text = end_of(word);
	parse_event(text, heading);
}

static bool parse_with_time(struct parser *parser, bool needs_number)
{
	const char *line = parser->line;
	for (struct pm_span word = word_at(line); word.size; word = word_at(end_of(word))) {
		restart(parser);
		if (parse_time(word, &parser->heading.time_ns) &&
		    (parse_who(parser, between(line, word.text)) || !needs_number)) {
			parser->heading.has_time = true;
			parse_what(end_of(word), &parser->heading);
			return true;
		}
	}
	return false;
}

/** An event without a number before it is a tracepoint, or has at most columns after it. */
static bool looks_like_event(struct pm_span word)
{
	struct pm_span next = word_at(end_of(word));
	return memchr(word.text, ':', word.size - 1) || !next.size ||
	       fills_address_column(next, end_of(word));
}

static bool parse_with_event(struct parser *parser, const char *end)
{
	const char *line = parser->line;
	for (struct pm_span word = word_at(line); word.size && word.text < end;
	     word = word_at(end_of(word))) {
		bool is_record = pm_text_starts_with(word.text, "PERF_RECORD_");
		if (word.size < 2 || (!ends_with(word, ":") && !is_record))
			continue;
		restart(parser);
		if (parse_who_and_period(parser, between(line, word.text), true) || is_record ||
		    looks_like_event(word)) {
			parse_event(word.text, &parser->heading);
			return true;
		}
	}
	return false;
}

/** Where the last word before the first column of an address ends, or else the line's tail. */
static const char *find_columns(const char *line)
{
	const char *tail = pm_script_find_tail(line);
	const char *end = line;
	for (struct pm_span word = word_at(line); word.size && word.text < tail;
	     word = word_at(end = end_of(word))) {
		if (fills_address_column(word, end))
			break;
	}
	return end;
}

struct pm_script_heading pm_script_parse_heading(const char *line, bool expects_ids)
{
	struct parser parser = { .line = line, .expects_ids = expects_ids };
	if (parse_with_time(&parser, true) || parse_with_time(&parser, false))
		return parser.heading;
	const char *columns = find_columns(line);
	if (parse_with_event(&parser, columns))
		return parser.heading;
	restart(&parser);
	parser.expects_ids = false;
	parse_who_and_period(&parser, between(line, columns), false);
	parser.heading.address = find_address(columns);
	return parser.heading;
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
	struct pm_span rest = between(end_of(address), pm_script_find_tail(end_of(address)));
	/* Fields that are not known here may follow the object too. */
	const char *path = strstr(end_of(address), " (/");
	path = path ? path : strstr(end_of(address), " ([");
	path = path && path < end_of(rest) ? path : NULL;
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
	struct pm_span text = between(line, pm_script_find_tail(line));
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

size_t pm_script_address_digits(const char *line)
{
	struct pm_span word = word_at(line);
	/* After a tab come the instructions of -F brstackinsn. */
	return consists_of(word, HEX_DIGITS) && word.size <= ADDRESS_WIDTH &&
			       *end_of(word) != '\t' ?
		       word.size :
		       0;
}

bool pm_script_ends_like_frame(const char *line)
{
	return strstr(line, " (/") || strstr(line, " ([") || strstr(line, "+0x") ||
	       strstr(line, INLINED);
}
