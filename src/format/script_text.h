/* Reads the text that `perf script` or `perfmill script` printed back into stacks. */
#ifndef PM_FORMAT_SCRIPT_TEXT_H
#define PM_FORMAT_SCRIPT_TEXT_H

#include "base/input.h"
#include "base/notes.h"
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

/** *@out_shows_sample says whether the head has more than comments and PERF_RECORD_ lines. */
bool pm_script_text_recognizes(const struct pm_input *input, bool *out_shows_sample);
/** Lines that it cannot read are counted as damage. Every frame comes out named. */
struct pm_error *pm_script_text_read(struct pm_input *input,
				     const struct pm_script_text_options *options,
				     struct pm_stack_profile *profile);

#endif
