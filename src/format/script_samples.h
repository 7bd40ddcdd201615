/* Adds the samples of `perf script` text to a profile, once its lines have been told apart. */
#ifndef PM_FORMAT_SCRIPT_SAMPLES_H
#define PM_FORMAT_SCRIPT_SAMPLES_H

#include "base/notes.h"
#include "format/script_line.h"
#include "profile/stacks.h"

struct pm_script_text_options {
	struct pm_notes *notes;
	bool labels_cpus;
	bool has_time_range;
	uint64_t start_ns; /* both ends are included */
	uint64_t end_ns;
	bool (*takes_event)(const void *context, const char *name);
	const void *context;
};

struct pm_script_samples;

/** Borrows @options and @profile. */
struct pm_error *pm_script_samples_new(const struct pm_script_text_options *options,
				       struct pm_stack_profile *profile,
				       struct pm_script_samples **out);
void pm_script_samples_free(struct pm_script_samples *samples);

/** Ends the sample before, and starts one. */
struct pm_error *pm_script_samples_start(struct pm_script_samples *samples,
					 const struct pm_script_heading *heading);
/** Adds the next outer frame. The first one takes the place of the heading's own. */
struct pm_error *pm_script_samples_add_frame(struct pm_script_samples *samples, const char *line);
/** Gives the last frame the source line that @line may be. */
struct pm_error *pm_script_samples_add_source(struct pm_script_samples *samples, const char *line,
					      bool *out_is_source);
/** Whether an earlier sample had this event. */
bool pm_script_samples_has_event(const struct pm_script_samples *samples, struct pm_span event);
/** Ends the last sample. */
struct pm_error *pm_script_samples_finish(struct pm_script_samples *samples);

#endif
