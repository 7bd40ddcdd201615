#include "perfview/trace_zip.h"

#include "base/file.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"
#include "perfview/members.h"
#include "perfview/runtime_events.h"
#include "perfview/sample_events.h"
#include "pipeline/used_modules.h"
#include "resolve/jit.h"
#include "rewrite/pinner.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

/* Older PerfViews look for "ust" in the path, and all take the pointer size from its end. */
#define CTF_FOLDER "ctf/ust/64-bit"

struct archive {
	const struct pm_trace_zip_request *request;
	struct pm_trace_zip_contents *contents;
	struct pm_notes *notes;
	const char *root; /* NAME.trace */
	struct pm_zip_writer *zip;
	struct pm_ctf *ctf;
	const char *hostname;
	uint64_t epoch_ns;
	uint64_t lttng_time_ns; /* some time within its traces */
	bool has_stack_dumps;
	bool has_process_events;
	struct pm_used_modules used;
	bool needs_pins; /* ids must be added to perf.data, or later builds would seem to fit it */
	struct pm_interner jit_files; /* those that are in the archive */
	struct pm_arena arena;
};

static void archive_fini(struct archive *archive)
{
	pm_ctf_free(archive->ctf);
	pm_zip_writer_free(archive->zip);
	pm_used_modules_fini(&archive->used);
	pm_interner_fini(&archive->jit_files);
	pm_arena_fini(&archive->arena);
}

static struct pm_error *add_file(struct archive *archive, const char *name, int fd)
{
	PM_TRY(pm_zip_writer_begin(archive->zip, "%s/%s", archive->root, name));
	return pm_zip_writer_copy(archive->zip, fd);
}

static struct pm_error *add_jit_file(void *context, const char *name, int fd)
{
	struct archive *archive = context;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&archive->jit_files, name, &id));
	if (id < archive->contents->jit_files)
		return NULL;
	archive->contents->jit_files++;
	return add_file(archive, name, fd);
}

/**
 * A recording with private stack dumps, or with samples that the filters leave out, goes into the
 * archive as `scrub` writes it. No other member may then hold what `scrub` takes out.
 */
static bool is_scrubbed(const struct archive *archive)
{
	return archive->has_stack_dumps || !pm_filter_is_empty(&archive->request->pipeline->filter);
}

/** Runs after the text is complete, while the recording is still open. */
static struct pm_error *finish_recording(void *context, const struct pm_recording *recording)
{
	struct archive *archive = context;
	const struct pm_header *header = recording->header;
	PM_VECTOR_EACH(event, &header->events)
		archive->has_stack_dumps |= pm_event_samples(
			*event, PM_SAMPLE_STACK_USER | PM_SAMPLE_REGS_USER | PM_SAMPLE_REGS_INTR);
	if (!is_scrubbed(archive)) {
		PM_TRY_ALLOC(archive->hostname =
				     pm_arena_string(&archive->arena, header->hostname));
		if (header->wall_clock_ns > header->sample_clock_ns)
			archive->epoch_ns = header->wall_clock_ns - header->sample_clock_ns;
	}
	PM_VECTOR_EACH(module, &archive->used.by_index) {
		struct pm_build_id pin = { 0 };
		if (*module && !(*module)->is_pinned)
			PM_TRY(pm_pinner_choose_id(recording->binaries, *module, false, &pin));
		archive->needs_pins |= pin.size != 0;
	}
	return pm_jit_visit_files(recording->jit, add_jit_file, archive);
}

static struct pm_error *add_text(struct archive *archive)
{
	const struct pm_pipeline_options *options = archive->request->pipeline;
	const char *name = pm_arena_printf(&archive->arena, "%s/perf.data.txt", archive->root);
	PM_TRY_ALLOC(name);
	PM_AUTO(pm_perfview_text) text = NULL;
	PM_TRY(pm_perfview_text_new(archive->zip, name, &options->filter, &archive->contents->text,
				    &text));
	const struct pm_consumer consumers[] = { pm_perfview_text_consumer(text),
						 pm_find_used_modules(&archive->used),
						 { .context = archive,
						   .finish = finish_recording } };
	return pm_pipeline_run(archive->request->recording, options, consumers,
			       PM_COUNTOF(consumers));
}

/** Reads the recording a second time, as a zip cannot take the text and these events at once. */
static struct pm_error *add_sample_events(struct archive *archive)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_reopen(archive->request->recording, &input));
	return pm_sample_events_convert(input, archive->request->pipeline, is_scrubbed(archive),
					archive->ctf, &archive->contents->events,
					&archive->has_process_events);
}

/** Adds the recording as one plain file, or as `scrub` writes it. */
static struct pm_error *add_copy(struct archive *archive, bool scrubs)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_reopen(archive->request->recording, &input));
	PM_AUTO(pm_output) copy = NULL;
	PM_TRY(pm_output_open_scratch(&copy));
	struct pm_pipeline_options options = *archive->request->pipeline;
	options.notes = NULL;
	struct pm_rewrite rewrite = { input, copy, &options };
	PM_TRY(scrubs ? pm_rewrite_scrubbed(&rewrite, &(struct pm_scrub_options){ 0 }) :
			pm_rewrite_plain(&rewrite));
	if (scrubs && !rewrite.samples)
		return pm_error_new(PM_EEMPTY, "it has no samples");
	return add_file(archive, PM_RECORDING_NAME, pm_output_descriptor(copy));
}

/** A plain copy would lose the stacks with the dumps, and name the threads that are left out. */
static struct pm_error *add_scrubbed_copy(struct archive *archive)
{
	const char *held = archive->has_stack_dumps ?
				   "copies of stacks or registers, which are private" :
				   "what the filters leave out";
	PM_AUTO(pm_error) error = add_copy(archive, true);
	enum pm_error_code code = pm_error_code(error);
	if (!error)
		pm_notes_add(archive->notes, PM_NOTE_SUMMARY,
			     "the archive's perf.data is as `scrub` writes it, and its events have "
			     "no fields, since the recording holds %s",
			     held);
	else if (code == PM_EEMPTY || code == PM_EUNSUPPORTED || code == PM_EUSAGE)
		pm_notes_add(archive->notes, PM_NOTE_WARNING,
			     "the archive has the text that PerfView reads, but not the recording, "
			     "which holds %s and cannot be scrubbed: %s",
			     held, pm_error_message(error));
	else
		return PM_MOVE(error);
	return NULL;
}

static struct pm_error *add_recording(struct archive *archive)
{
	const struct pm_input *input = archive->request->recording;
	PM_TRY(add_text(archive));
	if (archive->contents->text.other_samples)
		PM_TRY(add_sample_events(archive));
	if (is_scrubbed(archive))
		return add_scrubbed_copy(archive);
	return input->is_directory || archive->needs_pins ?
		       add_copy(archive, false) :
		       add_file(archive, PM_RECORDING_NAME, input->fd);
}

static struct pm_error *open_session_file(struct archive *archive, const char *name, int *out_fd)
{
	const char *path =
		pm_arena_printf(&archive->arena, "%s/%s", archive->request->directory, name);
	PM_TRY_ALLOC(path);
	return pm_file_open_regular(path, out_fd, NULL);
}

static struct pm_error *add_session_file(struct archive *archive, const char *name)
{
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(open_session_file(archive, name, &fd));
	return add_file(archive, name, fd);
}

/** The file is named COMM.PID.nettrace. */
static struct pm_error *identify(struct archive *archive, const char *name,
				 struct pm_runtime_trace *trace)
{
	const char *base = pm_text_base_name(name);
	const char *dot = memrchr(base, '.', strlen(base) - strlen(".nettrace"));
	const char *digits = dot ? dot + 1 : "";
	uint64_t pid = 0;
	pm_text_scan_u64(&digits, 10, &pid);
	trace->pid = (int32_t)pid;
	PM_TRY_ALLOC(trace->comm =
			     pm_arena_copy(&archive->arena, base, dot ? (size_t)(dot - base) : 0));
	return NULL;
}

static struct pm_error *add_nettrace(struct archive *archive, const char *name)
{
	struct pm_runtime_trace trace = { 0 };
	PM_TRY(identify(archive, name, &trace));
	int fd = -1;
	PM_TRY(open_session_file(archive, name, &fd));
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_adopt(fd, name, &input));
	PM_AUTO(pm_error) error = pm_runtime_events_convert(input, archive->ctf, &trace);
	if (error && pm_error_code(error) != PM_ECORRUPT && pm_error_code(error) != PM_EUNSUPPORTED)
		return PM_MOVE(error);
	if (error || trace.facts.is_cut)
		pm_notes_add(archive->notes, PM_NOTE_DAMAGE,
			     "EventPipe: the trace of pid %d lacks its last events: %s", trace.pid,
			     error ? pm_error_message(error) :
				     "it is cut short, as when a process is killed");
	pm_notes_count(
		archive->notes, PM_NOTE_DAMAGE, trace.facts.lost_events,
		"EventPipe: the runtime dropped {count} event{s}; choose fewer with -events");
	struct pm_trace_zip_contents *contents = archive->contents;
	uint64_t events = trace.facts.events - trace.bookkeeping_events;
	if (!events)
		return NULL;
	contents->runtime_processes++;
	contents->runtime_events += events;
	contents->converted_runtime_events += trace.converted;
	contents->collections += trace.collections;
	return add_file(archive, name, input->fd);
}

static bool is_in_folder_of(const char *path, const char *sibling)
{
	return strncmp(path, sibling, (size_t)(pm_text_base_name(sibling) - sibling)) == 0;
}

/** Newer LTTng writes plain text, in a dialect at which PerfView's parser throws. */
static struct pm_error *add_lttng_metadata(struct archive *archive, const char *path)
{
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(open_session_file(archive, path, &fd));
	if (pm_ctf_metadata_has_packets(fd))
		return add_file(archive, path, fd);
	pm_notes_add(archive->notes, PM_NOTE_WARNING,
		     "LTTng: PerfView cannot read the events of this version of LTTng; print them "
		     "with `perfmill view ZIP -viewer lttng`");
	const char *hidden = pm_arena_printf(&archive->arena, "%.*s" PM_LTTNG_HIDDEN_METADATA,
					     (int)(pm_text_base_name(path) - path), path);
	PM_TRY_ALLOC(hidden);
	return add_file(archive, hidden, fd);
}

/** PerfView refuses a trace without events, so each of LTTng's goes in only if it has some. */
static struct pm_error *add_lttng_trace(struct archive *archive, const struct pm_folder_list *files,
					const char *metadata)
{
	uint64_t bytes = 0;
	PM_VECTOR_EACH(path, &files->paths) {
		if (!is_in_folder_of(*path, metadata))
			continue;
		PM_AUTO_CLOSE int fd = -1;
		PM_TRY(open_session_file(archive, *path, &fd));
		bytes += pm_ctf_event_bytes(fd, &archive->lttng_time_ns);
	}
	archive->contents->lttng_bytes += bytes;
	PM_VECTOR_EACH(path, &files->paths) {
		if (bytes && is_in_folder_of(*path, metadata))
			PM_TRY(*path == metadata ? add_lttng_metadata(archive, metadata) :
						   add_session_file(archive, *path));
	}
	return NULL;
}

static struct pm_error *add_directory(struct archive *archive)
{
	PM_SCOPED(pm_folder_list) files = { 0 };
	PM_TRY(pm_folder_list(archive->request->directory, &files));
	PM_VECTOR_EACH(item, &files.paths) {
		const char *path = *item;
		bool is_map = pm_text_starts_with(path, "perf-") && pm_text_ends_with(path, ".map");
		PM_AUTO_CLOSE int fd = -1;
		if (pm_text_starts_with(path, PM_EVENTPIPE_FOLDER "/") &&
		    pm_text_ends_with(path, ".nettrace")) {
			PM_TRY(add_nettrace(archive, path));
		} else if (pm_text_starts_with(path, PM_LTTNG_FOLDER "/") &&
			   pm_text_ends_with(path, "/metadata")) {
			PM_TRY(add_lttng_trace(archive, &files, path));
		} else if (!strchr(path, '/') && (is_map || pm_jit_is_dump_path(path))) {
			PM_TRY(open_session_file(archive, path, &fd));
			PM_TRY(add_jit_file(archive, path, fd));
		}
	}
	return NULL;
}

/**
 * PerfView fails to open an archive whose CTF traces hold no event that it knows. This adds one
 * beside the last event of @ctf, or at @time_ns if that has none. It is an EventSource's: any
 * program may send those, and no view adds them up.
 */
static struct pm_error *add_known_event(struct pm_ctf *ctf, uint64_t time_ns)
{
	static const struct pm_ctf_field fields[] = { { "EventID", PM_CTF_SIGNED, 4 },
						      { "EventName", PM_CTF_STRING },
						      { "EventSourceName", PM_CTF_STRING },
						      { "Payload", PM_CTF_STRING } };
	static const char strings[] = "Archive\0perfmill\0"
				      "`perfmill view ZIP -viewer lttng` prints the events that "
				      "PerfView leaves out";
	PM_SCOPED(pm_buffer) payload = { 0 };
	pm_buffer_le32(&payload, 0);
	pm_buffer_bytes(&payload, strings, sizeof(strings));
	struct pm_ctf_event event = pm_ctf_last_event(ctf);
	event.payload = &payload;
	if (!event.time_ns)
		event.time_ns = time_ns;
	PM_TRY(pm_ctf_declare(ctf, "DotNETRuntime:EventSource", fields, PM_COUNTOF(fields),
			      &event.class_id));
	PM_TRY(pm_ctf_add(ctf, &event));
	return pm_ctf_end_stream(ctf);
}

/** LTTng's traces are copied unread, so they never count as having an event that PerfView knows. */
static struct pm_error *finish_events(struct archive *archive)
{
	const struct pm_trace_zip_contents *contents = archive->contents;
	bool has_events = contents->events.size || contents->converted_runtime_events ||
			  contents->lttng_bytes;
	if (has_events && !archive->has_process_events && !contents->collections)
		PM_TRY(add_known_event(archive->ctf, archive->lttng_time_ns));
	return pm_ctf_finish(archive->ctf, archive->hostname, archive->epoch_ns);
}

static struct pm_error *add_log(struct archive *archive)
{
	const struct pm_trace_zip_contents *contents = archive->contents;
	PM_SCOPED(pm_buffer) text = { 0 };
	if (archive->request->directory)
		PM_TRY(add_session_file(archive, PM_LOG_NAME));
	else
		PM_TRY(pm_zip_writer_begin(archive->zip, "%s/" PM_LOG_NAME, archive->root));
	pm_buffer_printf(&text,
			 "step: archive: perfmill " PM_VERSION " wrote %" PRIu64
			 " CPU samples, %" PRIu64 " switches, %" PRIu64
			 " other samples and %" PRIu64 " runtime events\n",
			 contents->text.cpu_samples, contents->text.switches,
			 contents->text.other_samples, contents->runtime_events);
	pm_notes_render(archive->notes, PM_NOTE_DAMAGE, "warning: archive: ", true, &text);
	pm_notes_render(archive->notes, PM_NOTE_WARNING, "warning: archive: ", true, &text);
	return pm_zip_writer_flush(archive->zip, &text);
}

/** Windows unpacks these archives too, and PerfView looks at every name in them. */
static struct pm_error *name_root(struct archive *archive)
{
	const char *base = pm_text_base_name(archive->request->path);
	size_t length = strlen(base);
	if (pm_text_ends_with(base, ".zip"))
		length -=
			strlen(pm_text_ends_with(base, PM_TRACE_ZIP_ENDING) ? PM_TRACE_ZIP_ENDING :
									      ".zip");
	PM_AUTO_FREE char *stem = strndup(base, length);
	PM_TRY_ALLOC(stem);
	PM_SCOPED(pm_buffer) root = { 0 };
	pm_text_put_file_name(&root, *stem && !pm_text_equal(stem, "-") ? stem : "perf");
	PM_TRY(pm_buffer_check(&root));
	PM_TRY_ALLOC(archive->root =
			     pm_arena_printf(&archive->arena, "%s.trace", pm_buffer_string(&root)));
	return NULL;
}

static struct pm_error *begin_archive(struct archive *archive)
{
	const struct pm_trace_zip_request *request = archive->request;
	PM_TRY(name_root(archive));
	struct stat status = { .st_mtime = time(NULL) };
	if (request->recording && !request->recording->is_directory)
		PM_TRY(pm_input_make_seekable(request->recording));
	if (request->recording)
		(void)fstat(request->recording->fd, &status);
	struct utsname system = { 0 };
	if (request->directory && uname(&system) == 0)
		archive->epoch_ns = pm_clock_ns(CLOCK_REALTIME) - pm_clock_ns(CLOCK_MONOTONIC);
	const char *ctf_folder = pm_arena_printf(&archive->arena, "%s/" CTF_FOLDER, archive->root);
	archive->hostname = pm_arena_string(&archive->arena, system.nodename);
	PM_TRY_ALLOC(ctf_folder && archive->hostname);
	PM_TRY(pm_zip_writer_new(request->output, request->pipeline->jobs, status.st_mtime,
				 &archive->zip));
	return pm_ctf_new(archive->zip, ctf_folder, &archive->ctf);
}

struct pm_error *pm_trace_zip_write(const struct pm_trace_zip_request *request,
				    struct pm_trace_zip_contents *contents)
{
	PM_SCOPED(archive) archive = { request, contents, request->pipeline->notes };
	PM_TRY(begin_archive(&archive));
	if (request->recording)
		PM_TRY(add_recording(&archive));
	if (request->directory)
		PM_TRY(add_directory(&archive));
	PM_TRY(finish_events(&archive));
	PM_TRY(add_log(&archive));
	return pm_zip_writer_finish(archive.zip);
}
