/* A job's output: what it may not be, and putting it in place. */
#ifndef PM_JOB_OUTPUT_H
#define PM_JOB_OUTPUT_H

#include "job/job.h"

/** Whether @output, which may be NULL, has this ending, in either case. */
bool pm_path_ends_with(const char *output, const char *ending);
/** Whether @output is the existing file that @path, or for "-" standard input, leads to. */
bool pm_path_would_replace(const char *output, const char *path);

/** Refuses, before any work, a folder that takes no file and a terminal for what @is_binary. */
struct pm_error *pm_job_check_output(const struct pm_job *job, bool is_binary);
/** Opens the output. It may not be an input, nor a program. */
struct pm_error *pm_job_open_output(const struct pm_job *job, struct pm_output **out);
/** For one of several files: opens @path as the output and writes @buffer, but does not commit. */
struct pm_error *pm_job_stage(const struct pm_job *job, const char *path, struct pm_buffer *buffer,
			      struct pm_output **out);
/** pm_job_check(), then commits. */
struct pm_error *pm_job_commit(const struct pm_job *job, struct pm_output *output);
/** Opens the output, writes @buffer and commits. */
struct pm_error *pm_job_save(const struct pm_job *job, struct pm_buffer *buffer);

#endif
