#include "perfview/trace_zip.h"

#include "base/text.h"
#include "job/format.h"

#include <inttypes.h>

static void summarize(const struct pm_job *job, const struct pm_input *input,
		      struct pm_trace_zip_contents *contents)
{
	const struct pm_text_counts *text = &contents->text;
	if (input->companions)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "only the recording and its JIT files come along from %s, not "
			     "other files such as LTTng or EventPipe traces",
			     input->name);
	if (!text->cpu_samples && !text->switches)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "there are no CPU samples, so PerfView will show no stacks; record "
			     "with -e cpu-clock for those");
	pm_notes_add(job->notes, PM_NOTE_SUMMARY,
		     "wrote %" PRIu64 " CPU sample%s and %" PRIu64
		     " thread switches for PerfView%s%s",
		     text->cpu_samples, pm_text_plural(text->cpu_samples), text->switches,
		     contents->events.size ? "; as CTF events: " : "",
		     pm_buffer_string(&contents->events));
}

static struct pm_error *write_trace_zip(const struct pm_job *job, struct pm_input *input,
					struct pm_output *output)
{
	pm_job_note_idle(job, pm_stack_flags, "trace-zip output");
	const struct pm_trace_zip_request request = { job->output, output, &job->pipeline, input };
	PM_SCOPED(pm_trace_zip_contents) contents = { 0 };
	PM_TRY(pm_error_wrap(pm_trace_zip_write(&request, &contents), "%s", input->name));
	if (!pm_trace_zip_has_data(&contents))
		return pm_error_new(
			PM_EEMPTY, "%s: no samples%s; `perfmill info` shows what is there",
			input->name, !pm_job_is_filtered(job) ? "" : " pass the filters");
	summarize(job, input, &contents);
	return NULL;
}

const struct pm_output_format pm_output_trace_zip = {
	.name = "trace-zip",
	.read_by = "PerfView",
	.endings = { PM_TRACE_ZIP_ENDING },
	.is_binary = true,
	.is_private = true,
	.write_recording = write_trace_zip,
};
