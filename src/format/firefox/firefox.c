#include "format/firefox/firefox.h"

#include "base/parallel.h"
#include "base/text.h"
#include "format/firefox/thread.h"
#include "profile/stack_order.h"

#include <stdio.h>

#define GECKO_VERSION 24
#define PROCESSED_VERSION 49
#define USUAL_INTERVAL_NS 1000000
#define GUID_BYTES 16
#define ENTRIES_WORTH_A_WORKER 4096

static void pm_firefox_writer_fini(struct pm_firefox_writer *writer)
{
	for (size_t i = 0; i < PM_FIREFOX_THREADS_AT_ONCE; i++)
		pm_firefox_tables_fini(&writer->table_sets[i]);
	pm_interner_fini(&writer->sink.libraries);
	pm_buffer_fini(&writer->sink.text);
	pm_error_free(writer->sink.error);
	free(writer->event_of_stack);
}

static void put_words(struct pm_json *json, const char *key, const char *first, const char *second)
{
	pm_json_open(json, key, '[');
	if (first)
		pm_json_string(json, NULL, first);
	if (second)
		pm_json_string(json, NULL, second);
	pm_json_close(json, ']');
}

static void put_categories(struct pm_json *json)
{
	static const char *const categories[][2] = {
		[PM_FIREFOX_OTHER] = { "Other", "grey" },
		[PM_FIREFOX_USER] = { "User", "yellow" },
		[PM_FIREFOX_KERNEL] = { "Kernel", "orange" },
		[PM_FIREFOX_JIT] = { "JIT", "green" },
		[PM_FIREFOX_BLOCKED] = { "Blocked", "transparent" },
		[PM_FIREFOX_PREEMPTED] = { "Preempted", "red" },
	};
	pm_json_open(json, "categories", '[');
	for (size_t i = 0; i < PM_COUNTOF(categories); i++) {
		pm_json_open(json, NULL, '{');
		pm_json_string(json, "name", categories[i][0]);
		pm_json_string(json, "color", categories[i][1]);
		put_words(json, "subcategories", "Other", NULL);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
}

/** The viewer shows only the fields that a marker's schema lists. @detail is NULL for a wait. */
static void put_schema(struct pm_firefox_sink *sink, const struct pm_buffer *detail)
{
	struct pm_json *json = &sink->json;
	const char *name = detail ? (const char *)detail->data : PM_FIREFOX_WAIT_MARKER;
	pm_json_open(json, NULL, '{');
	pm_firefox_put_name(sink, "name", name);
	put_words(json, "display", "marker-chart", "marker-table");
	pm_json_open(json, "data", '[');
	struct pm_firefox_field field;
	for (size_t at = strlen(name) + 1; detail && pm_firefox_next_field(detail, &at, &field);) {
		pm_json_open(json, NULL, '{');
		pm_json_string(json, "key", field.key);
		pm_json_string(json, "label", field.key);
		pm_json_string(json, "format", "string");
		pm_json_bool(json, "searchable", true);
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
	pm_json_close(json, '}');
}

static struct pm_error *put_schemas_of(struct pm_firefox_writer *writer,
				       const struct pm_timeline_thread *thread,
				       struct pm_interner *known)
{
	PM_SCOPED(pm_timeline_reader) reader = { writer->profile->timeline, thread };
	for (const struct pm_timed *entry;;) {
		PM_TRY(pm_timeline_next(&reader, &entry));
		if (!entry)
			return NULL;
		if (entry->kind != PM_TIMED_MARKER)
			continue;
		uint32_t count = pm_interner_count(known);
		uint32_t id;
		PM_TRY(pm_timeline_read_detail(&reader, entry->detail));
		PM_TRY(pm_interner_add_string(known, (const char *)reader.detail.data, &id));
		if (id == count)
			put_schema(&writer->sink, &reader.detail);
	}
}

static struct pm_error *put_schemas(struct pm_firefox_writer *writer)
{
	const struct pm_timeline *timeline = writer->profile->timeline;
	PM_SCOPED(pm_interner) known = { 0 };
	pm_json_open(&writer->sink.json, "markerSchema", '[');
	put_schema(&writer->sink, NULL);
	for (size_t i = 0; timeline->has_markers && i < timeline->threads.count; i++)
		PM_TRY(put_schemas_of(writer, &timeline->threads.items[i], &known));
	pm_json_close(&writer->sink.json, ']');
	return NULL;
}

/** The shortest mean period of the events that sample time. The viewer zooms in no further. */
static uint64_t interval_ns(const struct pm_stack_profile *profile)
{
	uint64_t shortest_ns = UINT64_MAX;
	PM_VECTOR_EACH(event, &profile->events) {
		const char *name = pm_stack_profile_text(profile, event->name);
		if (event->samples && pm_text_starts_with(name, "traced-time"))
			return PM_MAX(event->period_sum / event->samples, 1);
		if (event->samples && !event->is_bare && strstr(name, "-clock"))
			shortest_ns = PM_MIN(shortest_ns, event->period_sum / event->samples);
	}
	return shortest_ns > 1000 && shortest_ns != UINT64_MAX ? shortest_ns : USUAL_INTERVAL_NS;
}

/** Importers know the format by this member coming first. */
static struct pm_error *put_meta(struct pm_firefox_writer *writer)
{
	struct pm_firefox_sink *sink = &writer->sink;
	struct pm_json *json = &sink->json;
	pm_json_open(json, "meta", '{');
	pm_json_number(json, "version", GECKO_VERSION);
	pm_json_number(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	pm_firefox_put_time(sink, "interval", interval_ns(writer->profile));
	pm_firefox_put_time(sink, "startTime", writer->profile->start_wall_ns);
	pm_firefox_put_name(sink, "product", writer->options->title);
	pm_json_number(json, "processType", 0);
	pm_json_number(json, "stackwalk", 1);
	/* Otherwise the viewer would send the names of the libraries to Mozilla's server. */
	pm_json_bool(json, "symbolicated", true);
	pm_json_bool(json, "usesOnlyOneStackType", true);
	pm_json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	pm_json_open(json, "sampleUnits", '{');
	pm_json_string(json, "time", "ms");
	pm_json_string(json, "eventDelay", "ms");
	pm_json_string(json, "threadCPUDelta", "\xc2\xb5s");
	pm_json_close(json, '}');
	put_categories(json);
	PM_TRY(put_schemas(writer));
	pm_json_close(json, '}');
	return NULL;
}

/** Inputs may have the same ids, so those of later ones get a suffix. */
static void put_id(struct pm_json *json, const char *key, int32_t id, uint32_t source)
{
	char text[32];
	snprintf(text, sizeof(text), source ? "%d.%u" : "%d", id, source);
	pm_json_string(json, key, text);
}

static void open_thread(struct pm_firefox_writer *writer, const struct pm_timeline_thread *thread)
{
	struct pm_firefox_sink *sink = &writer->sink;
	struct pm_json *json = &sink->json;
	pm_json_open(json, NULL, '{');
	pm_firefox_put_name(sink, "name", *thread->name ? thread->name : "(unnamed)");
	pm_firefox_put_name(sink, "processName", thread->process_name);
	pm_json_string(json, "processType", "default");
	pm_json_bool(json, "isMainThread", thread->pid == thread->tid);
	put_id(json, "pid", thread->pid, thread->source);
	put_id(json, "tid", thread->tid, thread->source);
	pm_firefox_put_time(sink, "registerTime", thread->start_ns);
	if (thread->has_end)
		pm_firefox_put_time(sink, "unregisterTime", thread->end_ns);
	else
		pm_json_string(json, "unregisterTime", NULL);
	pm_json_number(json, "processStartupTime", 0);
	pm_json_string(json, "processShutdownTime", NULL);
	put_words(json, "pausedRanges", NULL, NULL);
}

static struct pm_error *close_thread(struct pm_firefox_writer *writer,
				     const struct pm_timeline_thread *thread)
{
	PM_TRY(pm_firefox_put_markers(writer, thread));
	pm_firefox_put_tables(writer->tables, &writer->sink);
	pm_json_close(&writer->sink.json, '}');
	return PM_MOVE(writer->sink.error);
}

struct group {
	struct pm_firefox_writer *writer;
	const struct pm_timeline_thread *threads;
};

static struct pm_error *fill_tables(void *context, size_t index, unsigned worker PM_UNUSED)
{
	const struct group *group = context;
	return pm_firefox_fill_tables(group->writer, &group->threads[index],
				      &group->writer->table_sets[index]);
}

static struct pm_error *put_timed_threads(struct pm_firefox_writer *writer)
{
	const struct pm_timeline *timeline = writer->profile->timeline;
	size_t most = PM_MIN(PM_MAX(writer->options->jobs, 1), PM_FIREFOX_THREADS_AT_ONCE);
	for (size_t first = 0; first < timeline->threads.count; first += most) {
		struct group group = { writer, &timeline->threads.items[first] };
		size_t count = PM_MIN(timeline->threads.count - first, most);
		uint64_t entries = 0;
		for (size_t i = 0; i < count; i++)
			entries += group.threads[i].count;
		PM_TRY(pm_parallel_for(entries < ENTRIES_WORTH_A_WORKER ? 1 : count, count,
				       fill_tables, &group));
		for (size_t i = 0; i < count; i++) {
			writer->tables = &writer->table_sets[i];
			open_thread(writer, &group.threads[i]);
			PM_TRY(pm_firefox_put_samples(writer, &group.threads[i]));
			PM_TRY(close_thread(writer, &group.threads[i]));
		}
	}
	return NULL;
}

/** Each stack is one sample with its whole weight, in an order that means nothing. */
static struct pm_error *put_untimed_samples(struct pm_firefox_writer *writer,
					    const struct pm_stack_count *counts,
					    const uint32_t *stacks, size_t count)
{
	struct pm_json *json = &writer->sink.json;
	pm_json_open(json, "samples", '{');
	pm_json_string(json, "weightType", writer->weighs_time ? "tracing-ms" : "samples");
	pm_json_number(json, "length", count);
	pm_json_open(json, "stack", '[');
	for (size_t i = 0; i < count; i++) {
		uint32_t node;
		PM_TRY(pm_firefox_stack(writer->tables, stacks[i], &node));
		pm_firefox_put_index(&writer->sink, node);
	}
	pm_json_close(json, ']');
	pm_json_open(json, "time", '[');
	for (uint32_t i = 0; i < count; i++)
		pm_firefox_put_index(&writer->sink, i);
	pm_json_close(json, ']');
	pm_json_open(json, "weight", '[');
	for (size_t i = 0; i < count; i++)
		pm_firefox_put_weight(writer, counts[stacks[i]]);
	pm_json_close(json, ']');
	pm_json_close(json, '}');
	return NULL;
}

static struct pm_error *put_untimed_thread(struct pm_firefox_writer *writer)
{
	PM_AUTO_FREE struct pm_stack_count *counts = NULL;
	PM_AUTO_FREE PM_VECTOR(uint32_t) stacks = { 0 };
	PM_SCOPED(pm_stack_order) order = { 0 };
	PM_TRY(pm_stack_profile_untimed(writer->profile, &counts));
	PM_TRY(pm_stack_order_init(&order, writer->profile, writer->options->jobs));
	for (size_t rank = 0; rank < order.stacks.count; rank++) {
		uint32_t id = order.stacks.ids[rank];
		if (counts[id].samples && pm_firefox_event_of(writer, id) == writer->options->event)
			PM_TRY(PM_VECTOR_PUSH(&stacks, id));
	}
	if (!stacks.count)
		return NULL;
	const char *name = "(samples without times)";
	PM_TRY(pm_firefox_tables_start(writer->tables = writer->table_sets));
	open_thread(writer, &(struct pm_timeline_thread){ 0, -1, -1, name, name });
	PM_TRY(put_untimed_samples(writer, counts, stacks.items, stacks.count));
	return close_thread(writer, NULL);
}

/** Breakpad reads the start of a build id as a little-endian GUID, and adds an age of 0. */
static void put_breakpad_id(struct pm_json *json, const struct pm_build_id *id)
{
	static const uint8_t order[GUID_BYTES] = { 3, 2, 1,  0,	 5,  4,	 7,  6,
						   8, 9, 10, 11, 12, 13, 14, 15 };
	char text[2 * GUID_BYTES + 2];
	for (size_t i = 0; i < GUID_BYTES; i++)
		snprintf(text + 2 * i, sizeof(text) - 2 * i, "%02X0",
			 order[i] < id->size ? id->bytes[order[i]] : 0);
	pm_json_string(json, "breakpadId", text);
}

static void put_libraries(struct pm_firefox_writer *writer)
{
	struct pm_firefox_sink *sink = &writer->sink;
	pm_json_open(&sink->json, "libs", '[');
	PM_VECTOR_EACH(library, &sink->libraries.keys) {
		const uint32_t *id = library->bytes;
		const struct pm_module *module = pm_stack_profile_module_at(writer->profile, *id);
		bool has_id =
			module->build_id.size && !pm_build_id_is_fingerprint(&module->build_id);
		pm_json_open(&sink->json, NULL, '{');
		pm_firefox_put_name(sink, "name", pm_text_base_name(module->path));
		pm_firefox_put_name(sink, "path", module->path);
		pm_firefox_put_name(sink, "debugName", pm_text_base_name(module->path));
		pm_firefox_put_name(sink, "debugPath", module->path);
		put_breakpad_id(&sink->json, &module->build_id);
		pm_json_string(&sink->json, "codeId",
			       has_id ? pm_build_id_text(&module->build_id).hex : NULL);
		pm_json_string(&sink->json, "arch", NULL);
		pm_json_close(&sink->json, '}');
	}
	pm_json_close(&sink->json, ']');
}

static struct pm_error *prepare(struct pm_firefox_writer *writer)
{
	const struct pm_stack_profile *profile = writer->profile;
	const struct pm_stack_event *event = &profile->events.items[writer->options->event];
	writer->sink.json = (struct pm_json){ &writer->sink.text, PM_JSON_COMPACT };
	for (size_t i = 0; i < PM_FIREFOX_THREADS_AT_ONCE; i++)
		writer->table_sets[i].profile = profile;
	writer->weighs_time =
		writer->options->sums_periods &&
		pm_text_equal(pm_stack_profile_text(profile, event->unit), "nanoseconds");
	writer->mean_period = PM_MAX(event->period_sum / PM_MAX(event->samples, 1), 1);
	writer->has_markers =
		profile->timeline->has_markers || writer->options->wait_event != UINT32_MAX;
	if (profile->events.count == 1)
		return NULL;
	PM_TRY_ALLOC(writer->event_of_stack = calloc(profile->counts.count + 1, sizeof(uint32_t)));
	for (uint32_t id = 0; id < profile->counts.count; id++) {
		writer->event_of_stack[id] = profile->stacks.items[id].event;
	}
	return NULL;
}

struct pm_error *pm_firefox_write(const struct pm_stack_profile *profile,
				  const struct pm_firefox_options *options,
				  struct pm_output *output)
{
	PM_SCOPED(pm_firefox_writer) writer = { profile, options,
						.sink.gzip = { output, options->jobs } };
	struct pm_json *json = &writer.sink.json;
	PM_TRY(prepare(&writer));
	pm_json_open(json, NULL, '{');
	PM_TRY(put_meta(&writer));
	pm_json_open(json, "threads", '[');
	PM_TRY(put_timed_threads(&writer));
	if (!pm_stack_profile_is_timed(profile))
		PM_TRY(put_untimed_thread(&writer));
	pm_json_close(json, ']');
	put_libraries(&writer);
	pm_json_close(json, '}');
	PM_TRY(PM_MOVE(writer.sink.error));
	return pm_gzip_finish(&writer.sink.gzip, &writer.sink.text);
}
