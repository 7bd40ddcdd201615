#include "format/script_text.h"

#include "base/lines.h"
#include "base/text.h"
#include "format/script_line.h"

#define MAX_FRAMES 65536
#define MAX_EVENTS 65535
#define MAX_CACHED_BYTES (32 * PM_MIB)
/* Warnings of perf's may come before the first sample. */
#define MAX_LEADING_STRAYS 16
#define NO_ID UINT32_MAX
#define NAMELESS_EVENT "samples"
/* The text in a trace.zip has such samples, without a period, to keep PerfView's clock right. */
#define SPACER "idle_or_not_recorded"
#define MODIFIERS "ukhIGHpPSDWeb"

/** Names and files are the profile's strings. */
struct frame {
	uint64_t vaddr;
	uint32_t name;
	uint32_t module;
	uint32_t file;
	uint32_t line;
	uint32_t plain_location; /* what it comes to by itself and without a line */
	bool is_inlined;
};

enum state {
	BETWEEN_SAMPLES,
	AFTER_UNREAD_LINE, /* which frames would show to be a heading */
	AFTER_HEADING,
	AFTER_ADDRESS, /* a heading that ends in a frame, which a chain would replace */
	IN_CHAIN,
	IN_SIDE_BAND,
};

struct reader {
	const struct pm_script_text_options *options;
	struct pm_stack_profile *profile;
	struct pm_lines lines;
	struct pm_buffer text;
	struct pm_buffer unread;
	uint64_t unread_lines;
	uint64_t first_unread_line;

	struct pm_interner frame_lines;
	PM_VECTOR(struct frame) known_frames; /* by id in frame_lines */
	struct pm_interner event_names;
	PM_VECTOR(uint32_t) events; /* by id in event_names; NO_ID for one that is left out */
	uint64_t first_ns;
	uint64_t last_ns;

	enum state state;
	uint32_t event; /* NO_ID to leave the sample out */
	uint32_t labels;
	uint64_t period;
	PM_VECTOR(struct frame) frames;
	PM_VECTOR(struct pm_line) inline_stack;
	PM_VECTOR(uint32_t) key; /* a struct pm_stack_key */
};

static void reader_fini(struct reader *reader)
{
	pm_lines_fini(&reader->lines);
	pm_buffer_fini(&reader->text);
	pm_buffer_fini(&reader->unread);
	pm_interner_fini(&reader->frame_lines);
	PM_VECTOR_FINI(&reader->known_frames);
	pm_interner_fini(&reader->event_names);
	PM_VECTOR_FINI(&reader->events);
	PM_VECTOR_FINI(&reader->frames);
	PM_VECTOR_FINI(&reader->inline_stack);
	PM_VECTOR_FINI(&reader->key);
}

/** Lends @span as a string until the next call. */
static const char *string_of(struct reader *reader, struct pm_span span)
{
	reader->text.size = 0;
	pm_buffer_bytes(&reader->text, span.text, span.size);
	return pm_buffer_string(&reader->text);
}

static struct pm_error *add_module(struct reader *reader, struct pm_span object, uint32_t *out)
{
	struct pm_module module = { .path = object.size ? string_of(reader, object) : "[unknown]" };
	const char *name = pm_text_base_name(module.path);
	/* The kind of kernel code that no file stands behind, so that nothing is looked up anew. */
	if (pm_text_starts_with(name, "[kernel.") || pm_text_starts_with(name, "[guest.kernel.") ||
	    pm_text_starts_with(name, "vmlinux") || pm_text_starts_with(name, "bpf_prog_") ||
	    pm_text_ends_with(name, ".ko") || strstr(name, ".ko."))
		module.kind = PM_MODULE_KERNEL_CODE;
	else
		module.kind = object.size ? PM_MODULE_FILE : PM_MODULE_UNMAPPED;
	return pm_stack_profile_module(reader->profile, &module, out);
}

static struct pm_error *learn_frame(struct reader *reader, const char *line, struct frame *out)
{
	struct pm_script_frame parsed = pm_script_parse_frame(line);
	*out = (struct frame){ .vaddr = parsed.vaddr, .is_inlined = parsed.is_inlined };
	PM_TRY(add_module(reader, parsed.object, &out->module));
	/* The address may be virtual or a file's, so a frame without a name must not get one later.
	 */
	if (!parsed.symbol.size) {
		const char *object = pm_text_base_name(
			pm_stack_profile_module_at(reader->profile, out->module)->path);
		reader->text.size = 0;
		pm_buffer_printf(&reader->text, *object == '[' ? "%s" : "[%s]", object);
	}
	const char *name = parsed.symbol.size ? string_of(reader, parsed.symbol) :
						pm_buffer_string(&reader->text);
	PM_TRY(pm_stack_profile_string(reader->profile, name, &out->name));
	return pm_stack_profile_named_location(reader->profile, out->module, 0, name,
					       &out->plain_location);
}

static struct pm_error *add_frame(struct reader *reader, const char *line)
{
	if (reader->frames.count == MAX_FRAMES)
		return pm_error_new(
			PM_ELIMIT,
			"line %llu: a stack has more than %d frames; cut it with --max-stack",
			(unsigned long long)reader->lines.number, MAX_FRAMES);
	if (reader->frame_lines.arena.total_bytes > MAX_CACHED_BYTES) {
		pm_interner_fini(&reader->frame_lines);
		reader->known_frames.count = 0;
	}
	uint32_t id;
	PM_TRY(pm_interner_add_string(&reader->frame_lines, line, &id));
	if (id == reader->known_frames.count) {
		struct frame frame;
		PM_TRY(learn_frame(reader, line, &frame));
		PM_TRY(PM_VECTOR_PUSH(&reader->known_frames, frame));
	}
	return PM_VECTOR_PUSH(&reader->frames, reader->known_frames.items[id]);
}

/** The frames from @first to @last are one address: inlined functions, then the one they are in. */
static struct pm_error *add_location(struct reader *reader, const struct frame *first,
				     const struct frame *last)
{
	struct pm_stack_profile *profile = reader->profile;
	if (first == last && !first->file)
		return PM_VECTOR_PUSH(&reader->key, first->plain_location);
	reader->inline_stack.count = 0;
	for (const struct frame *frame = first; frame <= last; frame++) {
		struct pm_line line = { .line = frame->line };
		const char *name = pm_stack_profile_text(profile, frame->name);
		PM_TRY(pm_stack_profile_function(profile, name, name,
						 pm_stack_profile_text(profile, frame->file), 0,
						 &line.function));
		PM_TRY(PM_VECTOR_PUSH(&reader->inline_stack, line));
	}
	struct pm_location location = { .module = last->module };
	uint32_t id;
	PM_TRY(pm_stack_profile_line_list(profile, reader->inline_stack.items,
					  reader->inline_stack.count, &location.given_lines));
	PM_TRY(pm_stack_profile_location(profile, &location, &id));
	return PM_VECTOR_PUSH(&reader->key, id);
}

static struct pm_error *add_sample(struct reader *reader)
{
	if (!reader->frames.count)
		PM_TRY(add_frame(reader, ""));
	if (!reader->period &&
	    pm_text_equal(pm_stack_profile_text(reader->profile, reader->frames.items[0].name),
			  SPACER))
		return NULL;
	reader->key.count = 0;
	PM_TRY(PM_VECTOR_PUSH(&reader->key, reader->event));
	PM_TRY(PM_VECTOR_PUSH(&reader->key, reader->labels));
	const struct frame *end = reader->frames.items + reader->frames.count;
	size_t depth = 0;
	for (const struct frame *first = reader->frames.items, *last; first < end;
	     first = last + 1, depth++) {
		for (last = first;
		     last->is_inlined && last + 1 < end && last[1].vaddr == first->vaddr;)
			last++;
		PM_TRY(add_location(reader, first, last));
	}
	return pm_stack_profile_add(reader->profile, (const struct pm_stack_key *)reader->key.items,
				    depth, (struct pm_stack_count){ 1, reader->period });
}

static struct pm_error *end_sample(struct reader *reader)
{
	enum state state = reader->state;
	reader->state = BETWEEN_SAMPLES;
	if (state == AFTER_UNREAD_LINE && !reader->unread_lines++)
		reader->first_unread_line = reader->lines.number - 1;
	if (state >= AFTER_HEADING && state <= IN_CHAIN && reader->event != NO_ID)
		PM_TRY(add_sample(reader));
	reader->frames.count = 0;
	return NULL;
}

/** Whether @name is @plain with modifiers, as "cycles:u" is "cycles". */
static bool is_variant(const char *name, const char *plain)
{
	const char *rest = pm_text_starts_with(name, plain) ? name + strlen(plain) : "";
	return *rest == ':' && strspn(rest + 1, MODIFIERS) == strlen(rest + 1);
}

static struct pm_error *learn_event(struct reader *reader, const char *name, bool has_period,
				    uint32_t *out)
{
	struct pm_stack_profile *profile = reader->profile;
	*out = NO_ID;
	if (reader->events.count == MAX_EVENTS)
		return pm_error_new(
			PM_ELIMIT, "it names more than %d events; is it the text of `perf script`?",
			MAX_EVENTS);
	if (!reader->options->takes_event(reader->options->context, name))
		return NULL;
	for (uint32_t id = 0; id < profile->events.count; id++) {
		const char *known = pm_stack_profile_text(profile, profile->events.items[id].name);
		if (is_variant(name, known) || is_variant(known, name)) {
			pm_notes_add(reader->options->notes, PM_NOTE_WARNING,
				     "samples of %s are counted as %s; --event takes one of them",
				     name, known);
			*out = id;
			return NULL;
		}
	}
	bool counts_time = has_period && (pm_text_starts_with(name, "cpu-clock") ||
					  pm_text_starts_with(name, "task-clock") ||
					  pm_text_starts_with(name, "offcpu-time"));
	return pm_stack_profile_event(profile, name, counts_time ? "nanoseconds" : "count",
				      (uint32_t)profile->events.count, out);
}

static struct pm_error *find_event(struct reader *reader, const struct pm_script_heading *heading)
{
	const char *name = heading->event.size ? string_of(reader, heading->event) : NAMELESS_EVENT;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&reader->event_names, name, &id));
	if (id == reader->events.count) {
		PM_TRY(learn_event(reader, name, heading->has_period, &reader->event));
		PM_TRY(PM_VECTOR_PUSH(&reader->events, reader->event));
	}
	reader->event = reader->events.items[id];
	return NULL;
}

static struct pm_error *find_labels(struct reader *reader, const struct pm_script_heading *heading)
{
	struct pm_stack_profile *profile = reader->profile;
	const struct {
		const char *key;
		const char *unit;
		int64_t value;
	} numbers[] = { { "pid", "id", heading->pid },
			{ "tid", "id", heading->tid },
			{ "cpu", "cpu", reader->options->labels_cpus ? heading->cpu : -1 } };
	struct pm_label labels[PM_COUNTOF(numbers) + 1] = { 0 };
	struct pm_label *label = labels;
	for (size_t i = 0; i < PM_COUNTOF(numbers); i++) {
		if (numbers[i].value < 0)
			continue;
		*label = (struct pm_label){ .is_number = true, .number = numbers[i].value };
		PM_TRY(pm_stack_profile_string(profile, numbers[i].key, &label->key));
		PM_TRY(pm_stack_profile_string(profile, numbers[i].unit, &label->unit));
		label++;
	}
	if (heading->comm.size) {
		PM_TRY(pm_stack_profile_string(profile, "comm", &label->key));
		PM_TRY(pm_stack_profile_string(profile, string_of(reader, heading->comm),
					       &label->text));
		label++;
	}
	return pm_stack_profile_label_set(profile, labels, (size_t)(label - labels),
					  &reader->labels);
}

static struct pm_error *start_sample(struct reader *reader, const struct pm_script_heading *heading)
{
	const struct pm_script_text_options *options = reader->options;
	reader->state = heading->is_side_band ? IN_SIDE_BAND :
			heading->address      ? AFTER_ADDRESS :
						AFTER_HEADING;
	if (heading->is_side_band)
		return NULL;
	if (options->has_time_range && !heading->has_time)
		return pm_error_new(PM_EUNSUPPORTED,
				    "line %llu has no time for --time; print it with -F +time",
				    (unsigned long long)reader->lines.number);
	PM_TRY(find_event(reader, heading));
	if (options->has_time_range &&
	    (heading->time_ns < options->start_ns || heading->time_ns > options->end_ns))
		reader->event = NO_ID;
	if (heading->has_time && reader->event != NO_ID) {
		reader->first_ns = PM_MIN(reader->first_ns, heading->time_ns);
		reader->last_ns = PM_MAX(reader->last_ns, heading->time_ns);
	}
	reader->period = heading->has_period ? heading->period : 1;
	PM_TRY(find_labels(reader, heading));
	return heading->address ? add_frame(reader, heading->address) : NULL;
}

static struct pm_error *read_frame(struct reader *reader, const char *line)
{
	if (reader->state == IN_SIDE_BAND)
		return NULL;
	if (reader->state == BETWEEN_SAMPLES || reader->state == AFTER_UNREAD_LINE) {
		const struct pm_script_heading heading = pm_script_parse_bare_heading(
			reader->state == BETWEEN_SAMPLES ? "" : pm_buffer_string(&reader->unread));
		PM_TRY(start_sample(reader, &heading));
	}
	if (reader->state != IN_CHAIN)
		reader->frames.count = 0;
	reader->state = IN_CHAIN;
	return add_frame(reader, line);
}

static struct pm_error *read_source(struct reader *reader, const char *line, bool *out_is_source)
{
	struct pm_span file;
	uint32_t number = 0;
	bool is_inlined;
	*out_is_source =
		reader->frames.count && pm_script_parse_source(line, &file, &number, &is_inlined);
	if (!*out_is_source)
		return NULL;
	struct frame *frame = &reader->frames.items[reader->frames.count - 1];
	frame->line = number;
	frame->is_inlined |= is_inlined;
	return pm_stack_profile_string(reader->profile, string_of(reader, file), &frame->file);
}

/** After a chain, registers and branches take the place of the empty line. */
static bool is_sample_tail(const char *line)
{
	return pm_text_starts_with(line, " ABI:") || pm_text_starts_with(line, " 0x");
}

static struct pm_error *read_line(struct reader *reader, const char *line)
{
	if (*line == '\t')
		return read_frame(reader, line);
	if (!*line || is_sample_tail(line) || pm_text_starts_with(line, "PERF_RECORD_"))
		return end_sample(reader);
	struct pm_script_heading heading;
	bool is_heading = pm_script_parse_heading(line, &heading);
	bool is_certain = is_heading && heading.has_time && (heading.tid >= 0 || heading.cpu >= 0);
	if (!is_certain) {
		bool is_source;
		PM_TRY(read_source(reader, line, &is_source));
		if (is_source)
			return NULL;
		/* Some editors turn a frame's tab into blanks. */
		if (pm_script_starts_with_address(line) &&
		    (reader->state == IN_CHAIN || (!is_heading && reader->state != AFTER_ADDRESS &&
						   reader->state != BETWEEN_SAMPLES)))
			return read_frame(reader, line);
	}
	PM_TRY(end_sample(reader));
	if (*line == '#' && !is_certain)
		return NULL;
	if (is_heading)
		return start_sample(reader, &heading);
	reader->state = AFTER_UNREAD_LINE;
	reader->unread.size = 0;
	pm_buffer_text(&reader->unread, line);
	return pm_buffer_check(&reader->unread);
}

struct pm_error *pm_script_text_read(struct pm_input *input,
				     const struct pm_script_text_options *options,
				     struct pm_stack_profile *profile)
{
	PM_SCOPED(reader) reader = {
		.options = options, .profile = profile, .lines.input = input, .first_ns = UINT64_MAX
	};
	for (;;) {
		char *line;
		PM_TRY(pm_lines_next(&reader.lines, &line));
		if (!line)
			break;
		PM_TRY(read_line(&reader, line));
	}
	reader.lines.number++;
	PM_TRY(end_sample(&reader));
	if (reader.first_ns < reader.last_ns)
		profile->duration_ns = reader.last_ns - reader.first_ns;
	pm_notes_count(
		options->notes, PM_NOTE_DAMAGE, reader.unread_lines,
		"skipped {count} line{s} unlike a sample of `perf script`, from line %llu on",
		(unsigned long long)reader.first_unread_line);
	return pm_buffer_check(&reader.text);
}

bool pm_script_text_recognizes(const struct pm_input *input, bool *out_shows_sample)
{
	PM_SCOPED(pm_buffer) head = { 0 };
	pm_lines_head(input, &head);
	bool is_text = strlen(pm_buffer_string(&head)) == head.size && !head.failed;
	char *rest = is_text ? (char *)head.data : NULL;
	/* A large machine's header is longer than the head. */
	bool is_from_perf = rest && pm_text_starts_with(rest, "# ========\n# ") &&
			    !strstr(rest, "\n# Samples: ");
	*out_shows_sample = false;
	for (unsigned strays = 0; rest && strays < MAX_LEADING_STRAYS && !*out_shows_sample;) {
		const char *line = strsep(&rest, "\n");
		struct pm_script_heading heading;
		if (*line == '#' || !*line)
			continue;
		bool is_heading = pm_script_parse_heading(line, &heading);
		bool is_side_band = is_heading && heading.is_side_band;
		is_from_perf |= is_side_band;
		strays += !is_side_band;
		*out_shows_sample =
			is_heading && !is_side_band ?
				heading.address || (heading.has_time && heading.event.size) :
				*line == '\t' && pm_script_starts_with_address(line);
	}
	return is_from_perf || *out_shows_sample;
}
