#include "format/script_samples.h"

#include "base/event_scope.h"
#include "base/text.h"

#define MAX_FRAMES 65536
#define MAX_EVENTS 65535
#define MAX_CACHED_BYTES (32 * PM_MIB)
#define NO_ID UINT32_MAX
#define NAMELESS_EVENT "samples"
/* The text in a trace.zip has such samples, without a period, to keep PerfView's clock right. */
#define SPACER "idle_or_not_recorded"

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

struct pm_script_samples {
	const struct pm_script_text_options *options;
	struct pm_stack_profile *profile;
	struct pm_buffer text;

	struct pm_interner frame_lines;
	PM_VECTOR(struct frame) known_frames; /* by id in frame_lines */
	struct pm_interner event_names;
	PM_VECTOR(uint32_t) events; /* by id in event_names; NO_ID for one that is left out */
	bool events_alternate;	    /* rather than follow one another */
	uint64_t first_ns;
	uint64_t last_ns;

	bool has_chain;
	uint32_t event; /* NO_ID to leave the sample out, and before the first */
	uint32_t labels;
	uint64_t period;
	PM_VECTOR(struct frame) frames;
	PM_VECTOR(struct pm_line) inline_stack;
	PM_VECTOR(uint32_t) key; /* a struct pm_stack_key */
};

struct pm_error *pm_script_samples_new(const struct pm_script_text_options *options,
				       struct pm_stack_profile *profile,
				       struct pm_script_samples **out)
{
	struct pm_script_samples *samples = malloc(sizeof(*samples));
	PM_TRY_ALLOC(samples);
	*samples = (struct pm_script_samples){
		.options = options, .profile = profile, .first_ns = UINT64_MAX, .event = NO_ID
	};
	*out = samples;
	return NULL;
}

void pm_script_samples_free(struct pm_script_samples *samples)
{
	if (!samples)
		return;
	pm_buffer_fini(&samples->text);
	pm_interner_fini(&samples->frame_lines);
	PM_VECTOR_FINI(&samples->known_frames);
	pm_interner_fini(&samples->event_names);
	PM_VECTOR_FINI(&samples->events);
	PM_VECTOR_FINI(&samples->frames);
	PM_VECTOR_FINI(&samples->inline_stack);
	PM_VECTOR_FINI(&samples->key);
	free(samples);
}

/** Lends @span as a string until the next call. */
static const char *string_of(struct pm_script_samples *samples, struct pm_span span)
{
	samples->text.size = 0;
	pm_buffer_bytes(&samples->text, span.text, span.size);
	return pm_buffer_string(&samples->text);
}

static struct pm_error *add_module(struct pm_script_samples *samples, struct pm_span object,
				   uint32_t *out)
{
	struct pm_module module = { .path = object.size ? string_of(samples, object) :
							  "[unknown]" };
	const char *name = pm_text_base_name(module.path);
	/* The text has the names already. With this kind, no kernel image is searched for. */
	if (pm_text_starts_with(name, "[kernel.") || pm_text_starts_with(name, "[guest.kernel.") ||
	    pm_text_starts_with(name, "vmlinux") || pm_text_starts_with(name, "bpf_prog_") ||
	    pm_text_ends_with(name, ".ko") || strstr(name, ".ko."))
		module.kind = PM_MODULE_KERNEL_CODE;
	else
		module.kind = object.size ? PM_MODULE_FILE : PM_MODULE_UNMAPPED;
	return pm_stack_profile_module(samples->profile, &module, out);
}

static struct pm_error *learn_frame(struct pm_script_samples *samples, const char *line,
				    struct frame *out)
{
	struct pm_script_frame parsed = pm_script_parse_frame(line);
	*out = (struct frame){ .vaddr = parsed.vaddr, .is_inlined = parsed.is_inlined };
	PM_TRY(add_module(samples, parsed.object, &out->module));
	/* The address may be virtual or an offset, so it must never be looked up: name it now. */
	if (!parsed.symbol.size) {
		const char *object = pm_text_base_name(
			pm_stack_profile_module_at(samples->profile, out->module)->path);
		samples->text.size = 0;
		pm_buffer_printf(&samples->text, *object == '[' ? "%s" : "[%s]", object);
	}
	const char *name = parsed.symbol.size ? string_of(samples, parsed.symbol) :
						pm_buffer_string(&samples->text);
	PM_TRY(pm_stack_profile_string(samples->profile, name, &out->name));
	if (pm_remark_named(name))
		return pm_stack_profile_marker(samples->profile, name, &out->plain_location);
	return pm_stack_profile_named_location(samples->profile, out->module, name,
					       &out->plain_location);
}

static struct pm_error *add_frame(struct pm_script_samples *samples, const char *line)
{
	if (samples->frames.count == MAX_FRAMES)
		return pm_error_new(PM_ELIMIT,
				    "a stack has more than %d frames; cut it with --max-stack",
				    MAX_FRAMES);
	if (samples->frame_lines.arena.total_bytes > MAX_CACHED_BYTES) {
		pm_interner_fini(&samples->frame_lines);
		samples->known_frames.count = 0;
	}
	uint32_t id;
	PM_TRY(pm_interner_add_string(&samples->frame_lines, line, &id));
	if (id == samples->known_frames.count) {
		struct frame frame;
		PM_TRY(learn_frame(samples, line, &frame));
		PM_TRY(PM_VECTOR_PUSH(&samples->known_frames, frame));
	}
	return PM_VECTOR_PUSH(&samples->frames, samples->known_frames.items[id]);
}

/** The frames from @first to @last are one address: inlined functions, then the one they are in. */
static struct pm_error *add_location(struct pm_script_samples *samples, const struct frame *first,
				     const struct frame *last)
{
	struct pm_stack_profile *profile = samples->profile;
	if (first == last && !first->file)
		return PM_VECTOR_PUSH(&samples->key, first->plain_location);
	samples->inline_stack.count = 0;
	for (const struct frame *frame = first; frame <= last; frame++) {
		struct pm_line line = { .line = frame->line };
		const char *name = pm_stack_profile_text(profile, frame->name);
		PM_TRY(pm_stack_profile_function(profile, name, name,
						 pm_stack_profile_text(profile, frame->file), 0,
						 &line.function));
		PM_TRY(PM_VECTOR_PUSH(&samples->inline_stack, line));
	}
	struct pm_location location = { .module = last->module };
	uint32_t id;
	PM_TRY(pm_stack_profile_line_list(profile, samples->inline_stack.items,
					  samples->inline_stack.count, &location.given_lines));
	PM_TRY(pm_stack_profile_location(profile, &location, &id));
	return PM_VECTOR_PUSH(&samples->key, id);
}

static struct pm_error *add_sample(struct pm_script_samples *samples)
{
	if (!samples->frames.count)
		PM_TRY(add_frame(samples, ""));
	if (!samples->period &&
	    pm_text_equal(pm_stack_profile_text(samples->profile, samples->frames.items[0].name),
			  SPACER))
		return NULL;
	samples->key.count = 0;
	PM_TRY(PM_VECTOR_PUSH(&samples->key, samples->event));
	PM_TRY(PM_VECTOR_PUSH(&samples->key, samples->labels));
	const struct frame *end = samples->frames.items + samples->frames.count;
	size_t depth = 0;
	for (const struct frame *first = samples->frames.items, *last; first < end;
	     first = last + 1, depth++) {
		for (last = first;
		     last->is_inlined && last + 1 < end && last[1].vaddr == first->vaddr;)
			last++;
		PM_TRY(add_location(samples, first, last));
	}
	return pm_stack_profile_add(samples->profile,
				    (const struct pm_stack_key *)samples->key.items, depth,
				    (struct pm_stack_count){ 1, samples->period });
}

static struct pm_error *end_sample(struct pm_script_samples *samples)
{
	if (samples->event != NO_ID)
		PM_TRY(add_sample(samples));
	samples->frames.count = 0;
	samples->has_chain = false;
	return NULL;
}

static struct pm_error *learn_event(struct pm_script_samples *samples, const char *name,
				    bool has_period, uint32_t *out)
{
	struct pm_stack_profile *profile = samples->profile;
	*out = NO_ID;
	if (samples->events.count == MAX_EVENTS)
		return pm_error_new(
			PM_ELIMIT, "it names more than %d events; is it the text of `perf script`?",
			MAX_EVENTS);
	if (!samples->options->takes_event(samples->options->context, name))
		return NULL;
	bool counts_time = has_period && (pm_text_starts_with(name, "cpu-clock") ||
					  pm_text_starts_with(name, "task-clock") ||
					  pm_text_starts_with(name, "offcpu-time"));
	return pm_stack_profile_event(profile, name, counts_time ? "nanoseconds" : "count",
				      (uint32_t)profile->events.count, out);
}

static struct pm_error *find_event(struct pm_script_samples *samples,
				   const struct pm_script_heading *heading)
{
	const char *name =
		heading->event.size ? string_of(samples, heading->event) : NAMELESS_EVENT;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&samples->event_names, name, &id));
	if (id == samples->events.count) {
		PM_TRY(learn_event(samples, name, heading->has_period, &samples->event));
		PM_TRY(PM_VECTOR_PUSH(&samples->events, samples->event));
	}
	samples->events_alternate |= id + 1 < samples->events.count;
	samples->event = samples->events.items[id];
	if (samples->event != NO_ID && !heading->has_period)
		samples->profile->events.items[samples->event].lacks_periods = true;
	return NULL;
}

static struct pm_error *find_labels(struct pm_script_samples *samples,
				    const struct pm_script_heading *heading)
{
	struct pm_stack_profile *profile = samples->profile;
	const struct {
		const char *key;
		const char *unit;
		int64_t value;
	} numbers[] = { { "pid", "id", heading->pid },
			{ "tid", "id", heading->tid },
			{ "cpu", "cpu", samples->options->labels_cpus ? heading->cpu : -1 } };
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
		PM_TRY(pm_stack_profile_string(profile, string_of(samples, heading->comm),
					       &label->text));
		label++;
	}
	return pm_stack_profile_label_set(profile, labels, (size_t)(label - labels),
					  &samples->labels);
}

struct pm_error *pm_script_samples_start(struct pm_script_samples *samples,
					 const struct pm_script_heading *heading)
{
	const struct pm_script_text_options *options = samples->options;
	PM_TRY(end_sample(samples));
	if (options->has_time_range && !heading->has_time)
		return pm_error_new(PM_EUNSUPPORTED,
				    "the sample has no time for --time; print it with -F +time");
	PM_TRY(find_event(samples, heading));
	if (options->has_time_range &&
	    (heading->time_ns < options->start_ns || heading->time_ns > options->end_ns))
		samples->event = NO_ID;
	if (heading->has_time && samples->event != NO_ID) {
		samples->first_ns = PM_MIN(samples->first_ns, heading->time_ns);
		samples->last_ns = PM_MAX(samples->last_ns, heading->time_ns);
	}
	samples->period = heading->has_period ? heading->period : 1;
	PM_TRY(find_labels(samples, heading));
	return heading->address ? add_frame(samples, heading->address) : NULL;
}

struct pm_error *pm_script_samples_add_frame(struct pm_script_samples *samples, const char *line)
{
	if (!samples->has_chain)
		samples->frames.count = 0;
	samples->has_chain = true;
	return add_frame(samples, line);
}

struct pm_error *pm_script_samples_add_source(struct pm_script_samples *samples, const char *line,
					      bool *out_is_source)
{
	struct pm_span file;
	uint32_t number = 0;
	bool is_inlined;
	*out_is_source =
		samples->frames.count && pm_script_parse_source(line, &file, &number, &is_inlined);
	if (!*out_is_source)
		return NULL;
	struct frame *frame = &samples->frames.items[samples->frames.count - 1];
	frame->line = number;
	frame->is_inlined |= is_inlined;
	return pm_stack_profile_string(samples->profile, string_of(samples, file), &frame->file);
}

bool pm_script_samples_has_event(const struct pm_script_samples *samples, struct pm_span event)
{
	uint32_t id;
	if (!event.size)
		event = (struct pm_span){ NAMELESS_EVENT, strlen(NAMELESS_EVENT) };
	return pm_interner_find(&samples->event_names, event.text, event.size, &id);
}

/**
 * Texts get joined, and some versions of perf print an event's modifiers only once. Such spellings
 * of one event get one place, as they would have in separate inputs.
 */
static void place_spellings_together(struct pm_stack_profile *profile)
{
	for (size_t i = 1; i < profile->events.count; i++) {
		struct pm_stack_event *event = &profile->events.items[i];
		struct pm_event_scope a =
			pm_event_scope_of(pm_stack_profile_text(profile, event[-1].name));
		struct pm_event_scope b =
			pm_event_scope_of(pm_stack_profile_text(profile, event->name));
		if (a.stem_size == b.stem_size && memcmp(a.stem, b.stem, a.stem_size) == 0)
			event->position = event->last_position = event[-1].position;
	}
}

struct pm_error *pm_script_samples_finish(struct pm_script_samples *samples)
{
	PM_TRY(end_sample(samples));
	if (!samples->events_alternate)
		place_spellings_together(samples->profile);
	if (samples->first_ns < samples->last_ns)
		samples->profile->duration_ns = samples->last_ns - samples->first_ns;
	return pm_buffer_check(&samples->text);
}
