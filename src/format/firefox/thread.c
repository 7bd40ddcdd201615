#include "format/firefox/thread.h"

#include "base/text.h"

/* A selection takes a sample whole or not at all, so a long wait is cut into several. */
#define PIECES_PER_TIMELINE 200
#define STACKS_AT_ONCE 32
#define MILLION 1000000

enum { INSTANT_PHASE, INTERVAL_PHASE };
enum sample_column { STACK, TIME, WEIGHT, CPU_TIME };
enum marker_column { NAME, START, END, PHASE, CATEGORY, DATA };

static void put_millionths(struct pm_firefox_sink *sink, const char *key, uint64_t value)
{
	struct pm_buffer *text = &sink->text;
	pm_json_key(&sink->json, key);
	pm_buffer_decimal(text, value / MILLION, 0, ' ');
	if (value % MILLION) {
		pm_buffer_char(text, '.');
		pm_buffer_decimal(text, value % MILLION, 6, '0');
	}
	pm_firefox_drain(sink);
}

void pm_firefox_put_time(struct pm_firefox_sink *sink, const char *key, uint64_t ns)
{
	put_millionths(sink, key, ns);
}

/** The viewer has no unit for other events, so their periods count in average samples. */
void pm_firefox_put_weight(struct pm_firefox_writer *writer, struct pm_stack_count count)
{
	uint64_t millionths = pm_saturating_multiply(count.samples, MILLION);
	if (writer->weighs_time)
		millionths = count.period_sum;
	else if (writer->options->sums_periods)
		millionths =
			pm_saturating_multiply(count.period_sum, MILLION) / writer->mean_period;
	put_millionths(&writer->sink, NULL, millionths);
}

static bool is_sample(const struct pm_firefox_writer *writer, const struct pm_timed *entry)
{
	return pm_timed_is_counted(entry) &&
	       pm_firefox_event_of(writer, entry->stack) == writer->options->event;
}

struct pm_error *pm_firefox_fill_tables(const struct pm_firefox_writer *writer,
					const struct pm_timeline_thread *thread,
					struct pm_firefox_tables *tables)
{
	PM_SCOPED(pm_timeline_reader) reader = { writer->profile->timeline, thread };
	uint32_t stacks[STACKS_AT_ONCE];
	size_t count = 0;
	PM_TRY(pm_firefox_tables_start(tables));
	for (const struct pm_timed *entry;;) {
		PM_TRY(pm_timeline_next(&reader, &entry));
		if (!entry)
			return pm_firefox_add_samples(tables, stacks, count);
		if (is_sample(writer, entry))
			stacks[count++] = entry->stack;
		if (count == STACKS_AT_ONCE) {
			PM_TRY(pm_firefox_add_samples(tables, stacks, count));
			count = 0;
		}
	}
}

struct sample_pass {
	enum sample_column column;
	uint64_t weight;  /* of the thread's source */
	uint64_t count;	  /* of pieces */
	uint64_t entry;	  /* which sample of the thread is being cut into them */
	uint64_t last_ns; /* samples must be in order */
};

static void put_sample(struct pm_firefox_writer *writer, struct sample_pass *pass,
		       const struct pm_timed *entry)
{
	pass->count++;
	pass->last_ns = PM_MAX(pass->last_ns, entry->time_ns);
	if (pass->column == STACK)
		pm_firefox_put_index(&writer->sink,
				     writer->tables->node_of_sample.items[pass->entry]);
	else if (pass->column == TIME)
		pm_firefox_put_time(&writer->sink, NULL, pass->last_ns);
	else if (pass->column == WEIGHT)
		pm_firefox_put_weight(
			writer, (struct pm_stack_count){
					pass->weight,
					pm_saturating_multiply(entry->period, pass->weight) });
	else
		pm_firefox_put_index(
			&writer->sink,
			entry->kind == PM_TIMED_SAMPLE ?
				(uint32_t)PM_MIN(entry->duration_ns / 1000, INT32_MAX) :
				0);
}

static void put_pieces(struct pm_firefox_writer *writer, struct sample_pass *pass,
		       struct pm_timed entry)
{
	uint64_t longest_ns = writer->profile->timeline->duration_ns / PIECES_PER_TIMELINE + 1;
	bool is_cut = entry.kind != PM_TIMED_SAMPLE && writer->weighs_time;
	uint64_t left = is_cut ? entry.duration_ns / longest_ns + 1 : 1;
	struct pm_timed piece = entry;
	for (left = PM_MIN(left, PIECES_PER_TIMELINE); left; left--) {
		piece.period = entry.period / left;
		entry.period -= piece.period;
		put_sample(writer, pass, &piece);
		piece.time_ns += piece.period;
	}
	pass->entry++;
}

static struct pm_error *put_sample_column(struct pm_firefox_writer *writer,
					  const struct pm_timeline_thread *thread,
					  struct sample_pass *pass)
{
	PM_SCOPED(pm_timeline_reader) reader = { writer->profile->timeline, thread };
	for (const struct pm_timed *entry; !writer->sink.error;) {
		PM_TRY(pm_timeline_next(&reader, &entry));
		if (!entry)
			break;
		if (is_sample(writer, entry))
			put_pieces(writer, pass, *entry);
	}
	return NULL;
}

struct pm_error *pm_firefox_put_samples(struct pm_firefox_writer *writer,
					const struct pm_timeline_thread *thread)
{
	static const char *const keys[] = { "stack", "time", "weight", "threadCPUDelta" };
	struct pm_json *json = &writer->sink.json;
	struct sample_pass pass = { 0 };
	uint64_t weight = writer->profile->timeline->sources.items[thread->source].weight;
	pm_json_open(json, "samples", '{');
	pm_json_string(json, "weightType", writer->weighs_time ? "tracing-ms" : "samples");
	for (enum sample_column column = STACK; column <= CPU_TIME; column++) {
		if (column == WEIGHT && weight == 1 && !writer->options->sums_periods) {
			pm_json_string(json, keys[column], NULL);
			continue;
		}
		if (column == CPU_TIME && !writer->profile->timeline->has_cpu_times)
			continue;
		pass = (struct sample_pass){ column, weight };
		pm_json_open(json, keys[column], '[');
		PM_TRY(put_sample_column(writer, thread, &pass));
		pm_json_close(json, ']');
	}
	pm_json_number(json, "length", pass.count);
	pm_json_close(json, '}');
	return NULL;
}

bool pm_firefox_next_field(const struct pm_buffer *detail, size_t *at, struct pm_firefox_field *out)
{
	if (*at >= detail->size)
		return false;
	const char *text = (const char *)detail->data + *at;
	*out = (struct pm_firefox_field){ *text == PM_MARKER_NUMBER, text + 1 };
	out->value = out->key + strlen(out->key) + 1;
	*at += (size_t)(out->value - text) + strlen(out->value) + 1;
	/* The viewer reads these two itself. */
	if (pm_text_equal(out->key, "type"))
		out->key = "type_";
	if (pm_text_equal(out->key, "cause"))
		out->key = "cause_";
	return true;
}

/** @detail is NULL for a wait. */
static struct pm_error *put_data(struct pm_firefox_writer *writer, const struct pm_timed *entry,
				 const struct pm_buffer *detail)
{
	struct pm_firefox_sink *sink = &writer->sink;
	const char *type = detail ? (const char *)detail->data : PM_FIREFOX_WAIT_MARKER;
	pm_json_open(&sink->json, NULL, '{');
	pm_firefox_put_name(sink, "type", type);
	struct pm_firefox_field field;
	for (size_t at = strlen(type) + 1; detail && pm_firefox_next_field(detail, &at, &field);) {
		if (!field.is_number) {
			pm_firefox_put_name(sink, field.key, field.value);
			continue;
		}
		pm_json_key(&sink->json, field.key);
		pm_buffer_text(&sink->text, field.value);
	}
	uint32_t node = PM_FIREFOX_NULL;
	if (entry->stack != PM_NO_STACK)
		PM_TRY(pm_firefox_stack(writer->tables, entry->stack, &node));
	if (node != PM_FIREFOX_NULL) {
		pm_json_open(&sink->json, "cause", '{');
		pm_json_number(&sink->json, "stack", node);
		pm_json_close(&sink->json, '}');
	}
	pm_json_close(&sink->json, '}');
	return NULL;
}

static struct pm_error *put_marker(struct pm_firefox_writer *writer,
				   struct pm_timeline_reader *reader, enum marker_column column)
{
	struct pm_firefox_sink *sink = &writer->sink;
	const struct pm_timed *entry = &reader->entry;
	bool is_wait = pm_timed_is_wait(entry);
	bool is_blocked = entry->kind == PM_TIMED_BLOCKED;
	if (!is_wait && (column == NAME || column == DATA))
		PM_TRY(pm_timeline_read_detail(reader, entry->detail));
	uint32_t index = PM_FIREFOX_NULL;
	switch (column) {
	case NAME:
		PM_TRY(pm_firefox_string(writer->tables,
					 !is_wait   ? (const char *)reader->detail.data :
					 is_blocked ? "Blocked" :
						      "Preempted",
					 &index));
		break;
	case START:
	case END:
		pm_firefox_put_time(sink, NULL,
				    column == START ? entry->time_ns : pm_timed_end_ns(entry));
		return NULL;
	case PHASE:
		index = is_wait ? INTERVAL_PHASE : INSTANT_PHASE;
		break;
	case CATEGORY:
		/* The colour of blocked time is none, which a marker must not have. */
		index = !is_wait   ? PM_FIREFOX_KERNEL :
			is_blocked ? PM_FIREFOX_OTHER :
				     PM_FIREFOX_PREEMPTED;
		break;
	case DATA:
		return put_data(writer, entry, is_wait ? NULL : &reader->detail);
	}
	pm_firefox_put_index(sink, index);
	return NULL;
}

static struct pm_error *put_marker_column(struct pm_firefox_writer *writer,
					  const struct pm_timeline_thread *thread,
					  enum marker_column column, uint64_t *out_count)
{
	PM_SCOPED(pm_timeline_reader) reader = { writer->profile->timeline, thread };
	*out_count = 0;
	for (const struct pm_timed *entry; writer->has_markers && thread && !writer->sink.error;) {
		PM_TRY(pm_timeline_next(&reader, &entry));
		if (!entry)
			break;
		if (entry->kind == PM_TIMED_MARKER ||
		    (pm_timed_is_wait(entry) &&
		     pm_firefox_event_of(writer, entry->stack) == writer->options->wait_event)) {
			PM_TRY(put_marker(writer, &reader, column));
			++*out_count;
		}
	}
	return NULL;
}

struct pm_error *pm_firefox_put_markers(struct pm_firefox_writer *writer,
					const struct pm_timeline_thread *thread)
{
	static const char *const keys[] = { "name",  "startTime", "endTime",
					    "phase", "category",  "data" };
	struct pm_json *json = &writer->sink.json;
	uint64_t count = 0;
	pm_json_open(json, "markers", '{');
	for (enum marker_column column = NAME; column <= DATA; column++) {
		pm_json_open(json, keys[column], '[');
		PM_TRY(put_marker_column(writer, thread, column, &count));
		pm_json_close(json, ']');
	}
	pm_json_number(json, "length", count);
	pm_json_close(json, '}');
	return NULL;
}
