/*
 * A *job* is one run of a command: its settings, and the state that follows from them. It does not
 * change once it is made. Code that needs other values for a while passes on a changed copy.
 */
#ifndef PM_JOB_JOB_H
#define PM_JOB_JOB_H

#include "job/frontend.h"
#include "job/settings.h"

struct pm_job {
	const struct pm_settings *settings;
	const struct pm_frontend *frontend;
	struct pm_notes *notes;
	const char *output;		     /* "-" is standard output */
	struct pm_pipeline_options pipeline; /* complete, with the set of binaries */
	struct pm_arena *arena;		     /* for what lives as long as the settings */
};

/** @settings and @frontend must outlive @job. Start from all zeros. */
struct pm_error *pm_job_init(struct pm_job *job, struct pm_settings *settings,
			     const struct pm_frontend *frontend);
void pm_job_fini(struct pm_job *job);

/** The path of the input, for commands that take one. */
static inline const char *pm_job_input_path(const struct pm_job *job)
{
	return job->settings->inputs.items[0].path;
}

static inline bool pm_job_is_filtered(const struct pm_job *job)
{
	return !pm_filter_is_empty(&job->pipeline.filter);
}

/** Warns of each of @flags that was given, that it has no effect on @what. */
void pm_job_note_idle(const struct pm_job *job, const struct pm_flag *flags, const char *what);
/** Warns that --jobs has no effect, if it asks for several threads. */
void pm_job_note_one_thread(const struct pm_job *job);
/** The error for filters that leave no sample. */
struct pm_error *pm_job_nothing_passes(void);
/** Fails under --strict once damage has been noted. Call it before anything is committed. */
struct pm_error *pm_job_check(const struct pm_job *job);

/* These call the frontend's functions of the same names, where it has them. */
void pm_job_show_notes(const struct pm_job *job);
struct pm_error *pm_job_prepare_process(const struct pm_job *job, unsigned needs);

#endif
