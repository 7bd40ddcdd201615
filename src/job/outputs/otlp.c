#include "format/otlp.h"

#include "job/format.h"
#include "job/profile_name.h"

#define LARGEST_USUAL_REQUEST (64 * PM_MIB)

struct otlp_options {
	const char *service;
};

static PM_DEFINE_OPTIONS(otlp_options, NULL);

static const struct pm_flag flags[] = {
	{ "service-name", 0, "NAME", "otlp: the service (default: the busiest program)",
	  PM_AS_TEXT(otlp_options, service) },
	{ 0 },
};

static struct pm_error *write_otlp(const struct pm_job *job, struct pm_stack_profile *profile,
				   struct pm_output *output)
{
	const char *service = PM_OPTIONS(job->settings, otlp_options)->service;
	PM_SCOPED(pm_buffer) request = { 0 };
	PM_TRY(pm_otlp_put(profile, service ? service : pm_job_profile_name(job, profile),
			   job->pipeline.jobs, &request));
	if (request.size > LARGEST_USUAL_REQUEST)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "receivers may refuse over 64 MiB; narrow it with --time, --comm or "
			     "--labels none");
	return pm_output_flush(output, &request);
}

const struct pm_output_format pm_output_otlp = {
	.name = "otlp",
	.read_by = "OpenTelemetry collectors",
	.endings = { ".otlp" },
	.is_binary = true,
	.flags = flags,
	.write_stacks = write_otlp,
};
