/* What the drop-ins that read samples, or write LLVM profiles, have in common. */
#ifndef CLI_COMPAT_AUTOFDO_CREATE_H
#define CLI_COMPAT_AUTOFDO_CREATE_H

#include "cli/compat/autofdo/flags.h"
#include "job/format.h"

/* For reading samples, and for making a compiler profile of them. */
extern const struct pm_flag autofdo_sample_flags[];
extern const struct pm_flag autofdo_compiler_flags[];

/** Adds the inputs that @list names with @separator between them. */
struct pm_error *autofdo_add_inputs(struct pm_settings *settings, const char *list, char separator);
/** Converts the inputs to @format. */
struct pm_error *autofdo_convert(struct invocation *invocation,
				 const struct pm_output_format *format);
/** The format for --format=text, binary or extbinary; NULL for any other word. */
const struct pm_output_format *autofdo_llvm_format(const char *word);

#endif
