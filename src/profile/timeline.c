#include "profile/timeline.h"

#include "base/file.h"
#include "base/ranking.h"
#include "base/text.h"

#define MAX_HELD_DETAIL_BYTES (4 * PM_MIB)

struct pm_error *pm_timeline_new(uint64_t limit_bytes, struct pm_timeline **out)
{
	PM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct pm_timeline){ .limit_bytes = limit_bytes,
				      .entries_fd = -1,
				      .details_fd = -1 };
	return NULL;
}

void pm_timeline_free(struct pm_timeline *timeline)
{
	if (!timeline)
		return;
	PM_VECTOR_EACH(thread, &timeline->threads) {
		PM_VECTOR_FINI(&thread->runs);
		PM_VECTOR_FINI(&thread->held);
	}
	PM_VECTOR_FINI(&timeline->threads);
	PM_VECTOR_FINI(&timeline->sources);
	pm_map_fini(&timeline->living);
	pm_interner_fini(&timeline->names);
	pm_buffer_fini(&timeline->details);
	pm_file_close(&timeline->entries_fd);
	pm_file_close(&timeline->details_fd);
	free(timeline);
}

struct pm_error *pm_timeline_add_source(struct pm_timeline *timeline,
					const struct pm_timeline_source *source)
{
	pm_map_fini(&timeline->living);
	timeline->living = (struct pm_map){ 0 };
	return PM_VECTOR_PUSH(&timeline->sources, (struct pm_timeline_source){
							  .weight = PM_MAX(source->weight, 1),
							  .first_ns = UINT64_MAX,
							  .wall_offset_ns = source->wall_offset_ns,
						  });
}

static uint64_t key_of(int32_t pid, int32_t tid)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

static struct pm_error *add_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
				   uint32_t *out)
{
	struct pm_map_entry *entry = pm_map_entry(&timeline->living, key_of(pid, tid));
	PM_TRY_ALLOC(entry);
	entry->number = *out = (uint32_t)timeline->threads.count;
	const struct pm_timeline_thread thread = { (uint32_t)timeline->sources.count - 1, pid, tid,
						   "", "" };
	return PM_VECTOR_PUSH(&timeline->threads, thread);
}

struct pm_error *pm_timeline_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
				    uint32_t *out)
{
	const struct pm_map_entry *entry = pm_map_find(&timeline->living, key_of(pid, tid));
	if (!entry)
		return add_thread(timeline, pid, tid, out);
	*out = (uint32_t)entry->number;
	return NULL;
}

static struct pm_error *set_name(struct pm_timeline *timeline, const char **field, const char *name)
{
	if (pm_text_equal(*field, name))
		return NULL;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&timeline->names, name, &id));
	*field = pm_interner_string(&timeline->names, id);
	return NULL;
}

struct pm_error *pm_timeline_name_thread(struct pm_timeline *timeline, uint32_t thread,
					 const char *name, const char *process_name)
{
	PM_TRY(set_name(timeline, &timeline->threads.items[thread].name, name));
	return set_name(timeline, &timeline->threads.items[thread].process_name, process_name);
}

struct pm_error *pm_timeline_start_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
					  uint64_t time_ns)
{
	uint32_t id;
	PM_TRY(pm_timeline_thread(timeline, pid, tid, &id));
	if (timeline->threads.items[id].count)
		PM_TRY(add_thread(timeline, pid, tid, &id));
	struct pm_timeline_thread *thread = &timeline->threads.items[id];
	thread->start_ns = time_ns;
	thread->has_start = true;
	thread->has_end = false;
	return NULL;
}

void pm_timeline_end_thread(struct pm_timeline *timeline, int32_t pid, int32_t tid,
			    uint64_t time_ns)
{
	const struct pm_map_entry *entry = pm_map_find(&timeline->living, key_of(pid, tid));
	if (!entry)
		return;
	struct pm_timeline_thread *thread = &timeline->threads.items[entry->number];
	thread->end_ns = PM_MAX(thread->end_ns, time_ns);
	thread->has_end = true;
}

static uint64_t start_of_entry(const void *entry)
{
	return ((const struct pm_timed *)entry)->time_ns;
}

static int compare_runs(const void *left, const void *right)
{
	const struct pm_timeline_run *a = left;
	const struct pm_timeline_run *b = right;
	return a->first_ns != b->first_ns ? PM_COMPARE(a->first_ns, b->first_ns) :
					    PM_COMPARE(a->file_off, b->file_off);
}

/** Ties are never broken by the stack, whose id depends on how the threads ran. */
static void sort_held(struct pm_timeline_thread *thread)
{
	if (thread->is_unsorted)
		PM_VECTOR_SORT_BY_WORD(&thread->held, start_of_entry, NULL);
	thread->is_unsorted = false;
}

static void prepare_for_reading(struct pm_timeline_thread *thread)
{
	sort_held(thread);
	PM_VECTOR_SORT(&thread->runs, compare_runs);
}

static struct pm_error *write_scratch(int *fd, uint64_t *file_size, const void *bytes, size_t size)
{
	struct pm_error *error = *fd < 0 ? pm_file_open_temporary(fd) : NULL;
	if (!error)
		error = pm_file_write(*fd, bytes, size);
	*file_size += size;
	return pm_error_wrap(
		error, "the timeline needs a scratch file in %s (TMPDIR names another folder)",
		pm_file_temporary_directory());
}

static struct pm_error *spill(struct pm_timeline *timeline)
{
	PM_VECTOR_EACH(thread, &timeline->threads) {
		if (!thread->held.count)
			continue;
		sort_held(thread);
		const struct pm_timeline_run run = { timeline->entries_file_size,
						     thread->held.count,
						     thread->held.items[0].time_ns };
		PM_TRY(PM_VECTOR_PUSH(&thread->runs, run));
		PM_TRY(write_scratch(&timeline->entries_fd, &timeline->entries_file_size,
				     thread->held.items, run.count * sizeof(struct pm_timed)));
		PM_VECTOR_FINI(&thread->held);
	}
	timeline->held_count = 0;
	return NULL;
}

struct pm_error *pm_timeline_add(struct pm_timeline *timeline, uint32_t index,
				 const struct pm_timed *entry)
{
	if (PM_UNLIKELY(timeline->held_count++ * sizeof(*entry) >= timeline->limit_bytes))
		PM_TRY(spill(timeline));
	struct pm_timeline_thread *thread = &timeline->threads.items[index];
	struct pm_timeline_source *source = &timeline->sources.items[thread->source];
	if (thread->held.count)
		thread->is_unsorted |=
			entry->time_ns < thread->held.items[thread->held.count - 1].time_ns;
	/* The kernel still runs for a thread after it has reported its exit. */
	thread->start_ns = PM_MIN(thread->start_ns, entry->time_ns);
	thread->end_ns = PM_MAX(thread->end_ns, pm_timed_end_ns(entry));
	thread->count++;
	source->first_ns = PM_MIN(source->first_ns, entry->time_ns);
	source->last_ns = PM_MAX(source->last_ns, pm_timed_end_ns(entry));
	timeline->has_markers |= entry->kind == PM_TIMED_MARKER;
	timeline->has_cpu_times |= entry->kind == PM_TIMED_SAMPLE && entry->duration_ns;
	if (pm_timed_is_counted(entry))
		timeline->samples = pm_saturating_add(timeline->samples, source->weight);
	return PM_VECTOR_PUSH(&thread->held, *entry);
}

struct pm_error *pm_timeline_add_detail(struct pm_timeline *timeline, const void *bytes,
					size_t size, uint64_t *out)
{
	struct pm_buffer *held = &timeline->details;
	if (held->size >= PM_MIN(MAX_HELD_DETAIL_BYTES, timeline->limit_bytes)) {
		PM_TRY(write_scratch(&timeline->details_fd, &timeline->details_file_size,
				     held->data, held->size));
		held->size = 0;
	}
	*out = (timeline->details_file_size + held->size) * (PM_MAX_DETAIL_BYTES + 1) + size;
	pm_buffer_bytes(held, bytes, size);
	return pm_buffer_check(held);
}

static struct pm_error *append_thread(struct pm_timeline *into, const struct pm_timeline *from,
				      const struct pm_timeline_thread *old, const uint32_t *stacks)
{
	uint32_t id;
	PM_TRY(add_thread(into, old->pid, old->tid, &id));
	PM_TRY(pm_timeline_name_thread(into, id, old->name, old->process_name));
	struct pm_timeline_thread *thread = &into->threads.items[id];
	thread->start_ns = old->start_ns;
	thread->end_ns = old->end_ns;
	thread->has_start = old->has_start;
	thread->has_end = old->has_end;
	PM_SCOPED(pm_timeline_reader) reader = { from, old };
	for (;;) {
		const struct pm_timed *next;
		PM_TRY(pm_timeline_next(&reader, &next));
		if (!next)
			return NULL;
		struct pm_timed entry = *next;
		if (entry.stack != PM_NO_STACK &&
		    (entry.stack = stacks[entry.stack]) == PM_NO_STACK)
			continue;
		if (entry.kind == PM_TIMED_MARKER) {
			PM_TRY(pm_timeline_read_detail(&reader, entry.detail));
			PM_TRY(pm_timeline_add_detail(into, reader.detail.data, reader.detail.size,
						      &entry.detail));
		}
		PM_TRY(pm_timeline_add(into, id, &entry));
	}
}

struct pm_error *pm_timeline_append(struct pm_timeline *into, struct pm_timeline *from,
				    const uint32_t *stacks, uint64_t weight)
{
	uint32_t last_source = UINT32_MAX;
	PM_VECTOR_EACH(thread, &from->threads) {
		if (thread->source != last_source) {
			struct pm_timeline_source source = from->sources.items[thread->source];
			source.weight = pm_saturating_multiply(source.weight, weight);
			PM_TRY(pm_timeline_add_source(into, &source));
			last_source = thread->source;
		}
		prepare_for_reading(thread);
		PM_TRY(append_thread(into, from, thread, stacks));
	}
	return NULL;
}

static uint64_t wall_start_ns(const struct pm_timeline_source *source)
{
	return source->wall_offset_ns ? source->first_ns + source->wall_offset_ns : UINT64_MAX;
}

/** Those that know no wall clock come last, in the order in which they were given. */
static int compare_sources(const void *left, const void *right)
{
	const struct pm_timeline_source *a = *(struct pm_timeline_source *const *)left;
	const struct pm_timeline_source *b = *(struct pm_timeline_source *const *)right;
	int order = PM_COMPARE(wall_start_ns(a), wall_start_ns(b));
	return order ? order : PM_COMPARE(a, b);
}

static struct pm_error *place_sources(struct pm_timeline *timeline)
{
	PM_AUTO_FREE PM_VECTOR(struct pm_timeline_source *) order = { 0 };
	PM_VECTOR_EACH(source, &timeline->sources) {
		if (source->first_ns <= source->last_ns)
			PM_TRY(PM_VECTOR_PUSH(&order, source));
	}
	PM_VECTOR_SORT(&order, compare_sources);
	const struct pm_timeline_source *previous = NULL;
	PM_VECTOR_EACH(each, &order) {
		struct pm_timeline_source *source = *each;
		source->start_ns = timeline->duration_ns;
		if (previous && source->wall_offset_ns) {
			uint64_t later_ns = wall_start_ns(source) - wall_start_ns(previous);
			source->start_ns = PM_MIN(source->start_ns,
						  pm_saturating_add(previous->start_ns, later_ns));
		}
		uint64_t end_ns =
			pm_saturating_add(source->start_ns, source->last_ns - source->first_ns);
		timeline->duration_ns = PM_MAX(timeline->duration_ns, end_ns);
		previous = source;
	}
	return NULL;
}

static void place_life(struct pm_timeline_thread *thread, const struct pm_timeline_source *source)
{
	thread->has_start &= thread->start_ns >= source->first_ns;
	thread->has_end &= thread->end_ns <= source->last_ns;
	uint64_t start_ns = thread->has_start ? thread->start_ns : source->first_ns;
	uint64_t end_ns = thread->has_end ? thread->end_ns : source->last_ns;
	thread->start_ns = pm_saturating_add(source->start_ns, start_ns - source->first_ns);
	thread->end_ns = pm_saturating_add(source->start_ns, end_ns - source->first_ns);
}

static int compare_threads(const void *left, const void *right)
{
	const struct pm_timeline_thread *a = left;
	const struct pm_timeline_thread *b = right;
	int order = PM_COMPARE(a->source, b->source);
	if (!order)
		order = PM_COMPARE(a->pid, b->pid);
	if (!order) /* the main thread comes first, even where ids have wrapped around */
		order = PM_COMPARE(a->tid != a->pid, b->tid != b->pid);
	if (!order)
		order = PM_COMPARE(a->tid, b->tid);
	return order ? order : PM_COMPARE(a->start_ns, b->start_ns);
}

struct pm_error *pm_timeline_finish(struct pm_timeline *timeline)
{
	PM_TRY(place_sources(timeline));
	size_t kept = 0;
	PM_VECTOR_EACH(thread, &timeline->threads) {
		if (!thread->count)
			continue;
		prepare_for_reading(thread);
		place_life(thread, &timeline->sources.items[thread->source]);
		timeline->threads.items[kept++] = *thread;
	}
	timeline->threads.count = kept;
	PM_VECTOR_SORT(&timeline->threads, compare_threads);
	timeline->is_finished = true;
	return NULL;
}
