/* Each worker counts into a buffer of its own, which it empties into the profile. */
#include "pipeline/count_stacks.h"

#include "base/parallel.h"
#include "perfdata/traced.h"
#include "pipeline/sample_times.h"
#include "pipeline/stack_finder.h"
#include "trace/source.h"

#define THREAD_CACHE_SIZE 256
/* With fewer samples the reading soon ends, and then all threads can load at once. */
#define SAMPLES_WORTH_PRELOADING 2048

struct cached_thread {
	uint64_t serial;
	uint32_t labels;
};

struct counted_event {
	bool is_known;
	uint32_t id; /* in the profile */
	struct pm_stack_count total;
};

struct counter {
	struct pm_stack_counting *counting;
	struct pm_stack_buffer *stacks;
	struct pm_sample_times times; /* used if the profile has a timeline */

	unsigned worker;
	PM_VECTOR(struct counted_event) events; /* by the recording's index */
	struct cached_thread threads[THREAD_CACHE_SIZE];
	struct pm_interner label_values;
	PM_VECTOR(uint32_t) label_sets;	     /* by id in label_values */
	PM_VECTOR(uint64_t) program_samples; /* by the recording's module index */

	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t samples;
	uint64_t unmapped_samples;
	bool awaits_kernel;
	struct pm_stack_finder finder;
};

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct pm_stack_counting *counting = context;
	counting->recording = recording;
	counting->shared.binaries = recording->binaries;
	counting->shared.has_many_workers = recording->jobs > 2;
	PM_TRY(pm_known_chains_init(&counting->known_chains));
	pm_preloader_start(&counting->preloader, &counting->shared, recording);
	struct pm_timeline *timeline = counting->shared.profile->timeline;
	const struct pm_timeline_source source = { .weight = counting->weight };
	return timeline ? pm_timeline_add_source(timeline, &source) : NULL;
}

static void counter_fini(void *state)
{
	struct counter *counter = state;
	free(counter->stacks);
	pm_sample_times_fini(&counter->times);
	PM_VECTOR_FINI(&counter->events);
	pm_interner_fini(&counter->label_values);
	PM_VECTOR_FINI(&counter->label_sets);
	PM_VECTOR_FINI(&counter->program_samples);
	pm_locations_fini(&counter->finder.locations);
}

static struct pm_error *counter_init(void *context, void *state)
{
	struct pm_stack_counting *counting = context;
	struct counter *counter = state;
	PM_TRY(pm_stack_buffer_new(PM_MAX_STACK_DEPTH + 1, &counter->stacks));
	counter->counting = counting;
	counter->worker = counting->workers++;
	counter->times.timeline = counting->shared.profile->timeline;
	counter->times.header = counting->recording->header;
	counter->first_ns = UINT64_MAX;
	counter->awaits_kernel = !counting->drops_kernel_frames;
	counter->finder.stacks = counter->stacks;
	counter->finder.known = &counting->known_chains;
	counter->finder.drops_kernel_frames = counting->drops_kernel_frames;
	counter->finder.locations.shared = &counting->shared;
	return NULL;
}

/** The first place makes `wall` the main event of the profile. */
static uint32_t position_of(const struct pm_recording *recording, const struct pm_event *event)
{
	if (!recording->leading_event)
		return event->index;
	return event == recording->leading_event ? 0 : event->index + 1;
}

static struct pm_error *add_event(const struct pm_stack_counting *counting,
				  const struct pm_event *event, uint32_t *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_header_put_distinct_name(counting->recording->header, event, &name);
	PM_TRY(pm_buffer_check(&name));
	return pm_stack_profile_event(counting->shared.profile, pm_buffer_string(&name),
				      pm_event_counts_time(event) ? "nanoseconds" : "count",
				      position_of(counting->recording, event), out);
}

static struct pm_error *count_event(struct counter *counter, const struct pm_item *item,
				    uint32_t *out)
{
	const struct pm_event *event = item->event;
	if (PM_UNLIKELY(event->index >= counter->events.count))
		PM_TRY(PM_VECTOR_RESIZE(&counter->events, event->index + 1));
	struct counted_event *counted = &counter->events.items[event->index];
	if (PM_UNLIKELY(!counted->is_known)) {
		PM_TRY(PM_LOCKED(&counter->counting->shared.lock,
				 add_event(counter->counting, event, &counted->id)));
		counted->is_known = true;
	}
	pm_count_add(&counted->total, (struct pm_stack_count){ 1, item->sample->period });
	*out = counted->id;
	return NULL;
}

static struct pm_error *find_labels(struct counter *counter, const struct pm_item *item,
				    uint32_t *out)
{
	struct pm_stack_counting *counting = counter->counting;
	const struct pm_label_choice *choice = &counting->labels;
	struct cached_thread *thread = &counter->threads[item->view->serial % THREAD_CACHE_SIZE];
	if (thread->serial != item->view->serial || choice->varies_within_view) {
		struct pm_label_value values[PM_MAX_LABELS];
		pm_labels_read(choice, item, values);
		uint32_t id;
		PM_TRY(pm_interner_add(&counter->label_values, values,
				       choice->count * sizeof(*values), &id));
		if (id == counter->label_sets.count) {
			PM_TRY(PM_LOCKED(
				&counting->shared.lock,
				pm_labels_intern(choice, values, counting->shared.profile, out)));
			PM_TRY(PM_VECTOR_PUSH(&counter->label_sets, *out));
		}
		*thread =
			(struct cached_thread){ item->view->serial, counter->label_sets.items[id] };
	}
	*out = thread->labels;
	return NULL;
}

static struct pm_error *empty_stacks(struct counter *counter)
{
	PM_TRY(pm_stack_buffer_empty(counter->stacks, counter->counting->shared.profile,
				     counter->worker, counter->counting->weight));
	pm_sample_times_take_ids(&counter->times, counter->stacks);
	return pm_stack_finder_learn(&counter->finder);
}

static struct pm_error *count_row(struct counter *counter, const struct pm_stack_row *row,
				  const struct pm_item *item)
{
	bool is_full = pm_stack_buffer_count(counter->stacks, row, item->sample->period);
	if (counter->times.timeline)
		PM_TRY(pm_sample_times_add(&counter->times, item, counter->stacks));
	if (PM_LIKELY(!is_full && !pm_stack_finder_is_full(&counter->finder)))
		return NULL;
	PM_TRY(empty_stacks(counter));
	return counter->samples < SAMPLES_WORTH_PRELOADING ?
		       NULL :
		       pm_preload_used_files(&counter->counting->preloader);
}

static struct pm_error *tally(struct counter *counter, const struct pm_item *item, bool is_unmapped)
{
	uint64_t time_ns = item->record->time_ns;
	if (time_ns && time_ns < PM_FIRST_FAKE_TIME_NS) {
		counter->first_ns = PM_MIN(counter->first_ns, pm_item_start_ns(item));
		counter->last_ns = PM_MAX(counter->last_ns, time_ns);
	}
	counter->samples++;
	counter->unmapped_samples += is_unmapped;
	const struct pm_module *program = item->view->program;
	if (!program)
		return NULL;
	if (PM_UNLIKELY(program->index >= counter->program_samples.count))
		PM_TRY(PM_VECTOR_RESIZE(&counter->program_samples, program->index + 1));
	counter->program_samples.items[program->index]++;
	return NULL;
}

static void foresee(void *state, struct pm_worker *worker, size_t index)
{
	struct counter *counter = state;
	pm_stack_finder_foresee(&counter->finder, worker, index);
}

static struct pm_error *count_sample(void *state, const struct pm_item *item)
{
	struct counter *counter = state;
	struct pm_stack_row row;
	bool is_unmapped;
	if (PM_UNLIKELY(counter->awaits_kernel && item->sample->mode == PM_MODE_KERNEL)) {
		counter->awaits_kernel = false;
		PM_TRY(pm_preload_beside_kernel(&counter->counting->preloader, item));
	}
	PM_TRY(pm_stack_finder_find(&counter->finder, item, &row, &is_unmapped));
	if (row.leaf == PM_NO_LOCATION)
		return NULL;
	PM_TRY(count_event(counter, item, &row.event));
	PM_TRY(find_labels(counter, item, &row.labels));
	PM_TRY(tally(counter, item, is_unmapped));
	return count_row(counter, &row, item);
}

static struct pm_error *time_record(void *state, const struct pm_item *item)
{
	struct counter *counter = state;
	return pm_sample_times_add_record(&counter->times, item);
}

static struct pm_error *commit_times(void *context PM_UNUSED, void *state)
{
	struct counter *counter = state;
	PM_TRY(empty_stacks(counter));
	return pm_sample_times_commit(&counter->times);
}

/** Only a program that has frames in the profile can be its main one. */
static void credit_programs(struct pm_stack_counting *counting, const struct counter *counter)
{
	for (uint32_t index = 0; index < counter->program_samples.count; index++) {
		uint32_t id;
		if (!pm_shared_profile_uses(&counting->shared, index, &id))
			continue;
		uint64_t *samples = &counting->shared.profile->program_samples.items[id];
		*samples = pm_saturating_add(
			*samples, pm_saturating_multiply(counter->program_samples.items[index],
							 counting->weight));
	}
}

static struct pm_error *merge(void *context, void *state)
{
	struct pm_stack_counting *counting = context;
	struct counter *counter = state;
	counting->first_ns = PM_MIN(counting->first_ns, counter->first_ns);
	counting->last_ns = PM_MAX(counting->last_ns, counter->last_ns);
	counting->samples += counter->samples;
	counting->unmapped_samples += counter->unmapped_samples;
	credit_programs(counting, counter);
	PM_VECTOR_EACH(event, &counter->events) {
		if (event->is_known)
			pm_stack_profile_count_event(
				counting->shared.profile, event->id,
				pm_count_times(event->total, counting->weight));
	}
	return empty_stacks(counter);
}

static struct pm_error *add_perf_comments(struct pm_stack_profile *profile,
					  const struct pm_header *header)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	uint32_t id;
	if (*header->perf_version) {
		pm_buffer_printf(&text, "perf-version:%s", header->perf_version);
		PM_TRY(pm_interner_add_string(&profile->comments, pm_buffer_string(&text), &id));
	}
	text.size = 0;
	PM_VECTOR_EACH(word, &header->command_line)
		pm_buffer_printf(&text, "%s%s", text.size ? " " : "perf-command:", *word);
	PM_TRY(pm_buffer_check(&text));
	return text.size ? pm_interner_add(&profile->comments, text.data, text.size, &id) : NULL;
}

static void add_times(const struct pm_stack_counting *counting, const struct pm_header *header)
{
	struct pm_stack_profile *profile = counting->shared.profile;
	if (profile->timeline && header->wall_clock_ns)
		profile->timeline->sources.items[profile->timeline->sources.count - 1]
			.wall_offset_ns = header->wall_clock_ns - header->sample_clock_ns;
	if (counting->first_ns > counting->last_ns)
		return;
	profile->duration_ns =
		pm_saturating_add(profile->duration_ns, counting->last_ns - counting->first_ns);
	uint64_t wall_ns = header->wall_clock_ns + (counting->first_ns - header->sample_clock_ns);
	if (header->wall_clock_ns && (!profile->start_wall_ns || wall_ns < profile->start_wall_ns))
		profile->start_wall_ns = wall_ns;
}

/** The event that recorded a trace has no samples but those that were made from it. */
static bool is_shown(const struct pm_recording *recording, const struct pm_event *event)
{
	return event->traced != PM_TRACED_COUNTS &&
	       !(recording->trace && event->index == recording->trace->setup.event->index);
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct pm_stack_counting *counting = context;
	uint32_t id;
	PM_VECTOR_EACH(event, &recording->header->events) {
		if (is_shown(recording, *event))
			PM_TRY(add_event(counting, *event, &id));
	}
	if (counting->adds_perf_comments)
		PM_TRY(add_perf_comments(counting->shared.profile, recording->header));
	add_times(counting, recording->header);
	/* Most recordings have a few unmapped samples: those that skid past an exec, or into the
	 * kernel of a user-only event. While they are under 1%, only -v reports them. */
	bool is_notable = counting->unmapped_samples > counting->samples / 100;
	pm_notes_count(
		recording->notes, is_notable ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
		counting->unmapped_samples,
		"no recorded mapping holds the address of {count} sample{s}, shown as [unknown]; "
		"if its record was lost or overwritten, record with a larger buffer (-m)");
	return pm_shared_profile_settle(&counting->shared);
}

void pm_stack_counting_init(struct pm_stack_counting *counting, struct pm_stack_profile *profile)
{
	*counting = (struct pm_stack_counting){ .weight = 1, .first_ns = UINT64_MAX };
	counting->shared.profile = profile;
	pthread_mutex_init(&counting->shared.lock, NULL);
}

struct pm_consumer pm_count_stacks(struct pm_stack_counting *counting)
{
	const struct pm_timeline *timeline = counting->shared.profile->timeline;
	bool keeps_times = timeline;
	return (struct pm_consumer){
		.context = counting,
		.start = start,
		.takes_waits = true,
		.trace_uses = keeps_times && timeline->wants_markers ? PM_TRACE_FOR_TIMELINE :
								       PM_TRACE_FOR_STACKS,
		.state_size = sizeof(struct counter),
		.state_init = counter_init,
		.foresee = foresee,
		.sample = count_sample,
		.record = keeps_times ? time_record : NULL,
		.ordered_batch = keeps_times ? commit_times : NULL,
		.state_merge = merge,
		.state_fini = counter_fini,
		.finish = finish,
	};
}

void pm_stack_counting_fini(struct pm_stack_counting *counting)
{
	PM_VECTOR_FINI(&counting->shared.modules);
	PM_VECTOR_FINI(&counting->shared.first_frames);
	pm_known_chains_fini(&counting->known_chains);
	pm_shared_ids_fini(&counting->shared.ids);
	pthread_mutex_destroy(&counting->shared.lock);
}
