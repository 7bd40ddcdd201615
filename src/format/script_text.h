/* Reads the text that `perf script` or `perfmill script` printed back into stacks. */
#ifndef PM_FORMAT_SCRIPT_TEXT_H
#define PM_FORMAT_SCRIPT_TEXT_H

#include "base/input.h"
#include "format/script_samples.h"

enum pm_script_evidence {
	PM_SCRIPT_NO_SIGN,
	PM_SCRIPT_SIGNS,  /* its header, PERF_RECORD_ lines, bare addresses, or a late sample */
	PM_SCRIPT_SAMPLE, /* near the start */
};

/** What speaks for the head of @input being such text. */
enum pm_script_evidence pm_script_text_evidence(const struct pm_input *input);
/** Lines that it cannot read are counted as damage. Every frame comes out named. */
struct pm_error *pm_script_text_read(struct pm_input *input,
				     const struct pm_script_text_options *options,
				     struct pm_stack_profile *profile);

#endif
