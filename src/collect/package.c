#include "collect/package.h"

#include "base/file.h"
#include "base/parallel.h"
#include "collect/common/log.h"
#include "collect/symbol_files.h"
#include "perfview/trace_zip.h"
#include "record/old_output.h"

#include <inttypes.h>

#define MAX_LOG_BYTES (64 * PM_MIB)

struct summary {
	const char *log;
	struct pm_notes *notes;
	bool is_complete; /* the session came to its end */
};

/** One line: what @source gave, or else why it gave nothing. Empties @gave. */
static void add_line(const struct summary *summary, enum pm_log_source source, const char *title,
		     struct pm_buffer *gave, const char *usual_reason)
{
	PM_SCOPED(pm_buffer) reasons = { 0 };
	pm_log_put_reasons(summary->log, source, &reasons);
	if (!gave->size && !reasons.size)
		pm_buffer_text(&reasons, usual_reason);
	pm_notes_add(summary->notes, PM_NOTE_SUMMARY, "  %-13s%s%s%s", title,
		     gave->size ? pm_buffer_string(gave) : "none",
		     !reasons.size ? "" :
		     gave->size	   ? "; " :
				     ": ",
		     pm_buffer_string(&reasons));
	gave->size = 0;
}

static void summarize(const struct summary *summary, struct pm_trace_zip_contents *contents)
{
	const struct pm_text_counts *text = &contents->text;
	PM_SCOPED(pm_buffer) gave = { 0 };
	if (text->cpu_samples)
		pm_buffer_printf(&gave, "%" PRIu64, text->cpu_samples);
	add_line(summary, PM_LOG_SAMPLES, "CPU samples", &gave,
		 summary->is_complete ? "nothing ran on a CPU meanwhile" :
					"none had been stored yet");
	if (text->switches)
		pm_notes_add(summary->notes, PM_NOTE_SUMMARY, "  %-13s%" PRIu64 " thread switches",
			     "blocked time", text->switches);
	if (text->jit_frames)
		pm_notes_add(summary->notes, PM_NOTE_SUMMARY,
			     "  %-13s%" PRIu64 " of %" PRIu64 " frames", "JIT names",
			     text->named_jit_frames, text->jit_frames);
	if (contents->runtime_events)
		pm_buffer_printf(&gave,
				 "%" PRIu64 " events from %" PRIu64 " .NET process%s, %" PRIu64
				 " of them also in CTF, with %" PRIu64 " GC%s",
				 contents->runtime_events, contents->runtime_processes,
				 contents->runtime_processes == 1 ? "" : "es",
				 contents->converted_runtime_events, contents->collections,
				 pm_text_plural(contents->collections));
	add_line(summary, PM_LOG_EVENTPIPE, "EventPipe", &gave, "no selected event happened");
	if (contents->lttng_bytes)
		pm_buffer_printf(&gave, "%" PRIu64 " bytes of events", contents->lttng_bytes);
	add_line(summary, PM_LOG_LTTNG, "LTTng", &gave,
		 "no selected event came (.NET sends them with DOTNET_EnableEventLog=1 and "
		 "lttng-ust up to 2.12; -rawevents selects other programs')");
	add_line(summary, PM_LOG_PROBES, "probes", &contents->events,
		 "no SDT probe or tracepoint fired");
}

/** A recorder that could not write has left no file, or a useless one; the log says why. */
static struct pm_error *open_recording(const char *path, struct pm_input **out)
{
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_error) absent = pm_input_open(path, &input);
	PM_AUTO(pm_reader) reader = NULL;
	PM_AUTO(pm_error) useless =
		absent ? NULL : pm_reader_open(input, &(struct pm_reader_options){ 0 }, &reader);
	pm_reader_close(PM_MOVE(reader));
	return absent || useless ? NULL : pm_input_open(path, out);
}

static struct pm_error *write_archive(const char *directory, const char *path,
				      struct pm_output *output, bool copies_files,
				      struct pm_notes *notes,
				      struct pm_trace_zip_contents *contents)
{
	PM_SCOPED(pm_arena) arena = { 0 };
	const char *kept = pm_arena_printf(&arena, "%s/" PM_BINARIES_FOLDER, directory);
	const char *recording = pm_arena_printf(&arena, "%s/" PM_RECORDING_NAME, directory);
	PM_TRY_ALLOC(kept && recording);
	const struct pm_search_options search = { .debug_directories = &kept,
						  .debug_directory_count = 1,
						  .copies_files = copies_files };
	PM_AUTO(pm_binaries) binaries = NULL;
	PM_TRY(pm_binaries_new(&search, notes, &binaries));
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(open_recording(recording, &input));
	const struct pm_pipeline_options pipeline = { .jobs = pm_parallel_default_jobs(),
						      .jit_directory = directory,
						      .binaries = binaries,
						      .notes = notes };
	const struct pm_trace_zip_request request = { path, output, &pipeline, input, directory };
	return pm_trace_zip_write(&request, contents);
}

struct pm_error *pm_package(const char *directory, const char *path, struct pm_output *output,
			    bool copies_files, struct pm_notes *notes)
{
	PM_SCOPED(pm_buffer) log_path = { 0 };
	PM_SCOPED(pm_buffer) log = { 0 };
	pm_buffer_printf(&log_path, "%s/" PM_LOG_NAME, directory);
	PM_AUTO(pm_error) no_log =
		pm_file_read_whole(pm_buffer_string(&log_path), MAX_LOG_BYTES, &log);
	if (no_log)
		return pm_error_new(PM_EEMPTY, "%s holds no collection: it has no " PM_LOG_NAME,
				    directory);
	struct summary summary = { pm_buffer_string(&log), notes };
	PM_SCOPED(pm_trace_zip_contents) contents = { 0 };
	struct pm_error *error =
		write_archive(directory, path, output, copies_files, notes, &contents);
	pm_log_note_failures(summary.log, notes);
	PM_TRY(error);
	bool has_data = pm_trace_zip_has_data(&contents);
	/* An earlier archive is renamed even without new data, or it would pass for this one. */
	PM_TRY(pm_old_output_keep(path, PM_ZIP_MAGIC, notes));
	if (has_data)
		PM_TRY(pm_output_commit(output));
	PM_SCOPED(pm_buffer) end = { 0 };
	pm_log_put_reasons(summary.log, PM_LOG_SESSION, &end);
	summary.is_complete = end.size;
	if (!summary.is_complete)
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "the collecting process was killed, so the last events are missing");
	pm_notes_add(notes, PM_NOTE_SUMMARY,
		     "%s:", end.size ? pm_buffer_string(&end) : "collected");
	summarize(&summary, &contents);
	if (!has_data)
		return pm_error_new(PM_EEMPTY,
				    "no source gave any data, so %s was not written; see to any "
				    "warning above, or "
				    "collect for longer",
				    path);
	pm_notes_add(notes, PM_NOTE_SUMMARY, "wrote %s (%.2f MB), for PerfView or `perfmill view`",
		     path, (double)pm_output_size(output) / 1e6);
	return NULL;
}
