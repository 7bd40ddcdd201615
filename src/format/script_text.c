/*
 * Tells the lines of the text apart. With few fields a heading can look like anything, and other
 * programs may have written into the text, so a doubtful line is judged by its neighbours.
 */
#include "format/script_text.h"

#include "base/lines.h"
#include "base/text.h"
#include "format/script_samples.h"

#include <inttypes.h>

/* Warnings of perf's may come before the first sample. */
#define MAX_LEADING_STRAYS 16
/* Without its tab, object or offset, a frame needs these to differ from "12 files written". */
#define MIN_ADDRESS_DIGITS 4
#define MAX_OWN_COLUMN 17

enum state {
	BETWEEN_SAMPLES,
	AFTER_HEADING,
	IN_CHAIN,
	IN_SIDE_BAND,
};

/** Which fields a heading has. */
enum field {
	HAS_COMM = 1 << 0,
	HAS_IDS = 1 << 1,
	HAS_TIME = 1 << 2,
	HAS_PERIOD = 1 << 3,
	HAS_EVENT = 1 << 4,
	HAS_ADDRESS = 1 << 5,
};

struct reader {
	struct pm_script_samples *samples;
	struct pm_lines lines;
	enum state state;
	bool has_samples;
	unsigned fields;       /* of the last sample's heading */
	bool has_tabs;	       /* before its frames */
	bool ends_chains;      /* with an empty line, as perf does */
	bool is_double_spaced; /* so that empty lines say nothing */
	bool is_interrupted;   /* by a stray, whose empty lines do not end the chain either */
	bool had_empty_chain;

	struct pm_buffer doubtful; /* the line before, if frames would show it to be a heading */
	uint64_t stray_lines;
	uint64_t first_stray_line;
};

static void reader_fini(struct reader *reader)
{
	pm_script_samples_free(reader->samples);
	pm_lines_fini(&reader->lines);
	pm_buffer_fini(&reader->doubtful);
}

static unsigned fields_of(const struct pm_script_heading *heading)
{
	return (heading->comm.size ? HAS_COMM : 0) |
	       (heading->tid >= 0 || heading->cpu >= 0 ? HAS_IDS : 0) |
	       (heading->has_time ? HAS_TIME : 0) | (heading->has_period ? HAS_PERIOD : 0) |
	       (heading->event.size ? HAS_EVENT : 0) | (heading->address ? HAS_ADDRESS : 0);
}

static bool has_all(unsigned fields, unsigned wanted)
{
	return (fields & wanted) == wanted;
}

/** Whether the line is a sample's heading whatever is around it. */
static bool is_unmistakable(const struct pm_script_heading *heading)
{
	unsigned fields = fields_of(heading);
	bool is_tracepoint =
		heading->event.size && memchr(heading->event.text, ':', heading->event.size);
	return has_all(fields, HAS_TIME | HAS_EVENT | HAS_IDS) ||
	       (is_tracepoint && (fields & (HAS_TIME | HAS_IDS))) ||
	       ((fields & HAS_ADDRESS) && (fields & (HAS_TIME | HAS_EVENT)));
}

/** Whether the heading has more than a thread's name, which any line could be. */
static bool is_marked(unsigned fields)
{
	return fields & (HAS_IDS | HAS_TIME | HAS_PERIOD | HAS_EVENT);
}

static bool is_like_the_last(const struct reader *reader, const struct pm_script_heading *heading)
{
	unsigned fields = fields_of(heading);
	if (!reader->has_samples)
		return (fields & HAS_ADDRESS) ||
		       (has_all(fields, HAS_IDS | HAS_EVENT) && heading->ends_in_event);
	/* A thread that has exited has the id -1. */
	return !((fields ^ reader->fields) & ~(unsigned)HAS_IDS) &&
	       (is_marked(fields) || (fields & HAS_ADDRESS)) &&
	       pm_script_samples_has_event(reader->samples, heading->event);
}

static struct pm_script_heading parse_heading(const struct reader *reader, const char *line)
{
	return pm_script_parse_heading(line, !reader->has_samples || (reader->fields & HAS_IDS));
}

static void count_stray(struct reader *reader, uint64_t number)
{
	if (!reader->stray_lines++)
		reader->first_stray_line = number;
	reader->is_interrupted = reader->state == AFTER_HEADING || reader->state == IN_CHAIN;
}

static void drop_doubtful(struct reader *reader)
{
	if (reader->doubtful.size && *reader->doubtful.data != '#')
		count_stray(reader, reader->lines.number - 1);
	reader->doubtful.size = 0;
}

static struct pm_error *start_sample(struct reader *reader, const struct pm_script_heading *heading)
{
	reader->state = AFTER_HEADING;
	reader->has_samples = true;
	reader->fields = fields_of(heading);
	reader->is_interrupted = reader->had_empty_chain = false;
	return pm_script_samples_start(reader->samples, heading);
}

static bool is_frame_after_heading(const struct reader *reader, const char *line)
{
	size_t digits = pm_script_address_digits(line);
	return digits && (pm_script_ends_like_frame(line) ||
			  (!reader->has_tabs && digits >= MIN_ADDRESS_DIGITS));
}

/** Editors, mail and web pages turn a frame's tab into blanks, or trim it. */
static bool is_frame_without_tab(const struct reader *reader, const char *line,
				 const struct pm_script_heading *heading)
{
	if (!is_frame_after_heading(reader, line) || is_unmistakable(heading) ||
	    (heading->address && heading->address != line + strspn(line, " ")))
		return false;
	/* With -F ip,sym and no chains, such a line is a sample by itself. */
	if (reader->has_samples && reader->fields == HAS_ADDRESS)
		return false;
	if (reader->state == IN_CHAIN && !reader->ends_chains && is_marked(fields_of(heading)))
		return !is_like_the_last(reader, heading);
	if (reader->state == AFTER_HEADING || reader->state == IN_CHAIN)
		return true;
	/* The frames of a chain have a wider column than a sample's own. */
	bool is_in_chain_column =
		strspn(line, " ") + pm_script_address_digits(line) > MAX_OWN_COLUMN;
	return is_in_chain_column ||
	       (pm_script_ends_like_frame(line) &&
		(reader->doubtful.size || (reader->has_samples && reader->fields)));
}

/** Whether the doubtful line is the heading of the frame that follows it. */
static bool confirms_heading(const struct reader *reader, const struct pm_script_heading *heading)
{
	bool is_open = reader->state == AFTER_HEADING || reader->state == IN_CHAIN;
	if (!reader->has_samples)
		return true;
	if (is_marked(reader->fields))
		return !is_open && is_marked(fields_of(heading));
	return !is_open || (reader->state == IN_CHAIN && !reader->ends_chains);
}

static struct pm_error *read_frame(struct reader *reader, const char *line)
{
	reader->has_tabs |= *line == '\t';
	if (reader->doubtful.size || reader->state == BETWEEN_SAMPLES) {
		const struct pm_script_heading heading =
			parse_heading(reader, pm_buffer_string(&reader->doubtful));
		if (confirms_heading(reader, &heading)) {
			PM_TRY(start_sample(reader, &heading));
			reader->doubtful.size = 0;
		} else if (reader->had_empty_chain && !reader->doubtful.size) {
			reader->is_double_spaced = true;
			reader->state = AFTER_HEADING;
		}
		drop_doubtful(reader);
	}
	if (reader->state == BETWEEN_SAMPLES) {
		count_stray(reader, reader->lines.number); /* its heading is lost */
		return NULL;
	}
	reader->state = IN_CHAIN;
	reader->is_interrupted = false;
	return pm_script_samples_add_frame(reader->samples, line);
}

static void end_chain(struct reader *reader)
{
	drop_doubtful(reader);
	/* With so few fields any line looks like a heading, so only an empty one ends a sample. */
	if (reader->is_double_spaced || (reader->is_interrupted && is_marked(reader->fields)))
		return;
	reader->ends_chains |= reader->state == IN_CHAIN;
	reader->had_empty_chain |= reader->state == AFTER_HEADING;
	reader->state = BETWEEN_SAMPLES;
}

/** What -F srccode, brstackinsn and ipc put on lines of their own. */
static bool is_annotation(const struct reader *reader, const char *line)
{
	if (*line == '|')
		return reader->has_samples && strspn(line + 1, "0123456789");
	return *line == '\t' && (strchr(line + 1, '\t') || pm_text_ends_with(line, ":") ||
				 pm_script_find_tail(line) == line);
}

/** After a chain, registers, branches and the like take the place of the empty line. */
static bool is_tail(const struct reader *reader, const char *line)
{
	if (reader->state == IN_CHAIN && strstr(line, "/-/-/"))
		return true;
	return *line == ' ' && reader->state != BETWEEN_SAMPLES &&
	       pm_script_find_tail(line) == line;
}

static struct pm_error *read_other(struct reader *reader, const char *line)
{
	const struct pm_script_heading heading = parse_heading(reader, line);
	if (heading.is_side_band) {
		drop_doubtful(reader);
		reader->state = IN_SIDE_BAND;
		return NULL;
	}
	if (is_frame_without_tab(reader, line, &heading))
		return read_frame(reader, line);
	drop_doubtful(reader);
	bool is_source = false;
	if (!is_unmistakable(&heading) && !heading.address && reader->state != BETWEEN_SAMPLES)
		PM_TRY(pm_script_samples_add_source(reader->samples, line, &is_source));
	if (is_source)
		return NULL;
	if (is_unmistakable(&heading) || is_like_the_last(reader, &heading))
		return start_sample(reader, &heading);
	if (reader->state == IN_SIDE_BAND)
		reader->state = BETWEEN_SAMPLES;
	pm_buffer_text(&reader->doubtful, line);
	return pm_buffer_check(&reader->doubtful);
}

static struct pm_error *read_line(struct reader *reader, const char *line)
{
	if (*line == '\t' && reader->state == IN_SIDE_BAND)
		return NULL;
	if (*line == '\t' && (pm_script_address_digits(line) ||
			      (pm_text_ends_with(line, ")") && strstr(line, " ("))))
		return read_frame(reader, line);
	if (is_annotation(reader, line))
		return NULL;
	if (!*line || is_tail(reader, line)) {
		end_chain(reader);
		return NULL;
	}
	return read_other(reader, line);
}

struct pm_error *pm_script_text_read(struct pm_input *input,
				     const struct pm_script_text_options *options,
				     struct pm_stack_profile *profile)
{
	PM_SCOPED(reader) reader = { .lines.input = input };
	PM_TRY(pm_script_samples_new(options, profile, &reader.samples));
	profile->is_script_text = true;
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&reader.lines, &line));
		if (!line)
			break;
		struct pm_error *error = read_line(&reader, line);
		if (error)
			return pm_error_wrap(error, "line %" PRIu64, reader.lines.number);
	}
	reader.lines.number++;
	drop_doubtful(&reader);
	pm_notes_count(
		options->notes, PM_NOTE_DAMAGE, reader.stray_lines,
		"skipped {count} line{s} unlike a sample of `perf script`, from line %" PRIu64
		" on",
		reader.first_stray_line);
	return pm_script_samples_finish(reader.samples);
}

/** Whether @line, after the one that was read as @before, is a frame. */
static bool shows_frame(const char *line, const struct pm_script_heading *before)
{
	size_t digits = pm_script_address_digits(line);
	if (digits &&
	    (*line == '\t' || (is_marked(fields_of(before)) && pm_script_ends_like_frame(line))))
		return true;
	return digits >= MIN_ADDRESS_DIGITS && has_all(fields_of(before), HAS_IDS | HAS_EVENT);
}

enum pm_script_evidence pm_script_text_evidence(const struct pm_input *input)
{
	struct pm_text_head head = input->text_head;
	char *rest = strlen(head.text) == head.size ? head.text : NULL;
	/* The comments that `--header` prints on a large machine can fill the whole head. */
	bool is_from_perf = rest && pm_text_starts_with(rest, "# ========\n# ");
	if (rest && strstr(rest, "\n# Samples: "))
		return PM_SCRIPT_NO_SIGN; /* of `perf report` */
	struct pm_script_heading before = pm_script_parse_heading("", true);
	size_t strays = 0;
	size_t lone_addresses = 0;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (!*line)
			continue;
		const struct pm_script_heading heading = pm_script_parse_heading(line, true);
		is_from_perf |= heading.is_side_band;
		if (heading.is_side_band)
			continue;
		if (is_unmistakable(&heading) || shows_frame(line, &before))
			return strays < MAX_LEADING_STRAYS ? PM_SCRIPT_SAMPLE : PM_SCRIPT_SIGNS;
		bool has_address = heading.address || (pm_script_address_digits(line) &&
						       pm_script_ends_like_frame(line));
		lone_addresses += has_address;
		strays += !has_address && *line != '#';
		before = heading;
	}
	/* With -F srcline and srccode, a sample has two lines more. */
	return is_from_perf || (lone_addresses && 2 * lone_addresses >= strays) ? PM_SCRIPT_SIGNS :
										  PM_SCRIPT_NO_SIGN;
}
