#include "trace/source.h"

#include "base/bisect.h"
#include "base/file.h"
#include "object/kernel/names.h"
#include "object/search/search.h"

#include <errno.h>
#include <sys/stat.h>

#define CLOCK_SLACK_NS (10 * PM_NS_PER_MS)

static struct pm_error *add_mark(struct pm_trace_source *source, const struct pm_record *record,
				 uint64_t moment)
{
	const struct pm_record_id who = pm_record_id(record);
	const struct pm_id_entry *id = pm_header_id(source->history.header, who.id);
	return pm_aux_streams_add_mark(&source->streams, record,
				       who.cpu < 0 && id ? id->cpu : who.cpu, moment);
}

static struct pm_error *take_record(struct pm_trace_source *source, const struct pm_record *record,
				    uint64_t moment)
{
	if (moment && moment < PM_FIRST_FAKE_TIME_NS) {
		source->first_moment = pm_earliest_ns(source->first_moment, moment);
		source->last_moment = PM_MAX(source->last_moment, moment);
	}
	switch (record->type) {
	case PM_RECORD_AUXTRACE:
		return pm_aux_streams_add_buffer(&source->streams, record);
	case PM_RECORD_AUX:
		return add_mark(source, record, moment);
	case PM_RECORD_AUX_OUTPUT_HW_ID:
		pm_trace_setup_take_id(&source->setup, record);
		return NULL;
	case PM_RECORD_SAMPLE:
		source->sampled_traces +=
			record->event && pm_event_samples(record->event, PM_SAMPLE_AUX);
		return NULL;
	default:
		return pm_history_add(&source->history, record, moment);
	}
}

static struct pm_error *open_again(struct pm_trace_source *source)
{
	const struct pm_trace_request *request = &source->request;
	const struct pm_reader_options options = { .sort_limit_bytes = request->sort_limit_bytes };
	struct stat status;
	PM_TRY(pm_input_reopen(request->input, &source->input));
	PM_TRY(pm_reader_open_for_trace(source->input, &options, &source->reader));
	source->streams.fd = pm_reader_descriptor(source->reader);
	if (fstat(source->streams.fd, &status) != 0)
		return pm_error_system(errno, "cannot read it again");
	source->streams.file_size = (uint64_t)status.st_size;
	source->history.header = pm_reader_header(source->reader);
	return pm_machines_new(source->history.header, request->origin, false, NULL,
			       &source->history.machines);
}

/** `perf record --kcore` copies the code of the running kernel, with all its patches. */
static struct pm_error *open_kernel_image(struct pm_trace_source *source, uint32_t machine_pid)
{
	if (pm_map_find(&source->kernel_images, machine_pid))
		return NULL;
	const struct pm_kcore_path path = pm_kcore_path(machine_pid, "kcore");
	const char *name = path.text;
	PM_AUTO_CLOSE int fd = -1;
	struct stat status;
	PM_TRY(pm_input_open_beside(source->request.input, name, &fd));
	if (fd < 0 || fstat(fd, &status) != 0)
		return NULL;
	PM_AUTO(pm_elf_file) image = NULL;
	enum pm_elf_holding holding =
		pm_search_holding(pm_binaries_search(source->request.binaries));
	struct pm_error *error =
		pm_elf_file_from_fd(fd, (uint64_t)status.st_size, name, holding, &image);
	if (error) {
		pm_notes_add(source->request.notes, PM_NOTE_DAMAGE, "cannot use %s: %s", name,
			     pm_error_message(error));
		return pm_only_out_of_memory(error);
	}
	struct pm_map_entry *entry = pm_map_entry(&source->kernel_images, machine_pid);
	PM_TRY_ALLOC(entry);
	entry->pointer = PM_MOVE(image);
	return NULL;
}

/** Without a clock, a CPU's trace is that of the thread of its AUX record, unless others ran too.
 */
static void find_company(struct pm_trace_source *source, struct pm_aux_stream *stream)
{
	struct pm_aux_mark *marks = stream->marks.items;
	bool traces_kernel = !pm_attr_has(&source->setup.event->attr, PM_ATTR_EXCLUDE_KERNEL);
	for (size_t i = 0; i <= stream->marks.count; i++) {
		const struct pm_trace_spot spot = { stream, i ? marks[i - 1].end : 0, .tid = -1,
						    .cpu = stream->cpu };
		const struct pm_placed_spot placed = pm_trace_place(source, &spot);
		*(i < stream->marks.count ? &marks[i].company : &stream->company_after_marks) =
			(uint8_t)pm_history_company(&source->history, &placed.context,
						    placed.moment, stream->tid < 0, traces_kernel);
	}
}

struct pm_error *pm_trace_source_init(struct pm_trace_source *source)
{
	PM_TRY(open_again(source));
	PM_TRY(pm_trace_setup_init(&source->setup, source->history.header));
	const struct pm_event *event = source->setup.event;
	source->has_times = pm_event_samples(event, PM_SAMPLE_TIME) && event->trailer_size;
	source->has_clock = source->has_times && source->setup.has_clock &&
			    !source->request.itrace->ignores_times;
	for (uint64_t records = 0;;) {
		const struct pm_record *record;
		PM_TRY(pm_reader_next(source->reader, &record));
		if (!record)
			break;
		PM_TRY(take_record(source, record, pm_trace_moment(source, record, &records)));
	}
	PM_TRY(pm_history_settle(&source->history));
	PM_TRY(pm_aux_streams_settle(&source->streams, &source->setup));
	PM_VECTOR_EACH(stream, &source->streams.streams) {
		if (!source->has_clock && stream->cpu >= 0)
			find_company(source, stream);
	}
	const struct pm_trace_facts facts = {
		source->setup.kind == PM_TRACE_SPE, source->has_clock, source->streams.bytes,
		pm_saturating_multiply(source->last_moment - source->first_moment,
				       source->streams.streams.count)
	};
	source->itrace = pm_itrace_settle(source->request.itrace, source->request.uses, facts);
	PM_VECTOR_EACH(cpu, &source->history.virtual_cpus)
		PM_TRY(open_kernel_image(source, cpu->machine_pid));
	return open_kernel_image(source, 0);
}

void pm_trace_source_fini(struct pm_trace_source *source)
{
	PM_MAP_EACH(entry, &source->kernel_images)
		pm_elf_file_close(entry->pointer);
	pm_map_fini(&source->kernel_images);
	pm_history_fini(&source->history);
	pm_machines_free(source->history.machines);
	pm_aux_streams_fini(&source->streams);
	pm_trace_setup_fini(&source->setup);
	pm_reader_close(source->reader);
	pm_input_close(source->input);
}

/** The AUX record that covers the spot, if any. Without a time, the spot gets that record's. */
static const struct pm_aux_mark *place_by_marks(const struct pm_trace_source *source,
						const struct pm_trace_spot *spot,
						struct pm_placed_spot *placed)
{
	const struct pm_aux_stream *stream = spot->stream;
	size_t passed =
		PM_COUNT_UP_TO(stream->marks.items, stream->marks.count, end, spot->position);
	const struct pm_aux_mark *mark =
		passed < stream->marks.count ? &stream->marks.items[passed] : NULL;
	placed->until_position = mark ? mark->end : UINT64_MAX;
	placed->moment = placed->context.since = spot->time_ns;
	if (!spot->time_ns) {
		placed->moment = mark && mark->moment ? mark->moment : source->last_moment;
		placed->context.since = passed ? stream->marks.items[passed - 1].moment : 0;
	}
	return mark;
}

static int32_t find_thread(const struct pm_trace_source *source, const struct pm_trace_spot *spot,
			   const struct pm_aux_mark *mark, struct pm_placed_spot *placed)
{
	if (spot->tid >= 0)
		return spot->tid;
	if (spot->stream->cpu < 0)
		return spot->stream->tid;
	enum pm_company company = mark ? mark->company : spot->stream->company_after_marks;
	placed->context.is_thread_doubted = company != PM_ALONE;
	if (company == PM_WITH_OTHER_PROCESSES)
		return -1;
	/* A thread that alone is traced leaves an AUX record whenever it leaves the CPU. */
	bool trusts_time = spot->time_ns &&
			   (source->history.has_switches || source->setup.kind == PM_TRACE_PT);
	if (!trusts_time && mark && mark->tid >= 0)
		return mark->tid;
	int32_t tid =
		pm_history_thread_on(&source->history, 0, spot->cpu, placed->moment,
				     spot->is_starting && spot->time_ns, &placed->context.until);
	return tid == -1 && spot->stream->tid > 0 ? spot->stream->tid : tid;
}

/** Turns the context of a virtual CPU's thread into that of what ran inside. */
static void enter_guest(const struct pm_trace_source *source, uint64_t moment,
			struct pm_trace_context *context)
{
	const struct pm_history *history = &source->history;
	struct pm_traced_thread *thread = &context->thread;
	thread->is_guest = true;
	thread->virtual_cpu = pm_history_virtual_cpu(history, thread->pid, thread->tid);
	context->machine_pid = (uint32_t)thread->pid;
	if (!thread->virtual_cpu) {
		context->generation = source->request.guest_code ? context->generation : NULL;
		return;
	}
	int32_t vcpu = history->virtual_cpus.items[thread->virtual_cpu - 1].vcpu;
	thread->tid = pm_history_thread_on(history, context->machine_pid, vcpu, moment, false,
					   &context->until);
	pm_history_describe(history, moment, context);
}

struct pm_placed_spot pm_trace_place(const struct pm_trace_source *source,
				     const struct pm_trace_spot *spot)
{
	struct pm_placed_spot placed = { .context = { .thread.cpu = spot->cpu,
						      .until = UINT64_MAX } };
	struct pm_trace_context *context = &placed.context;
	const struct pm_aux_mark *mark = place_by_marks(source, spot, &placed);
	context->thread.tid = find_thread(source, spot, mark, &placed);
	pm_history_describe(&source->history, placed.moment, context);
	if (spot->is_guest)
		enter_guest(source, placed.moment, context);
	else if (context->is_thread_doubted)
		context->thread.tid = -1; /* its process may still be known */
	for (size_t i = 0; i < PM_COUNTOF(source->request.edges_ns); i++) {
		if (source->request.edges_ns[i] > placed.moment)
			context->until = PM_MIN(context->until, source->request.edges_ns[i]);
	}
	return placed;
}

bool pm_trace_time_is_possible(const struct pm_trace_source *source,
			       const struct pm_aux_stream *stream, uint64_t position,
			       uint64_t time_ns)
{
	/* An AUX record comes after its bytes. The next one allows for a position on their edge. */
	size_t count = stream->marks.count;
	size_t passed = PM_COUNT_UP_TO(stream->marks.items, count, end, position);
	uint64_t end_ns =
		passed < count ? stream->marks.items[PM_MIN(passed + 1, count - 1)].moment : 0;
	return !time_ns || !end_ns ||
	       (time_ns <= pm_saturating_add(end_ns, CLOCK_SLACK_NS) &&
		pm_saturating_add(time_ns, CLOCK_SLACK_NS) >= source->first_moment);
}
