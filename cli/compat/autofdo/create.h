/* What the drop-ins that read samples, or write LLVM profiles, have in common. */
#ifndef CLI_COMPAT_AUTOFDO_CREATE_H
#define CLI_COMPAT_AUTOFDO_CREATE_H

#include "cli/compat/autofdo/flags.h"

/* For reading samples, and for making source counts of them. */
extern const struct autofdo_flag autofdo_sample_flags[];
extern const struct autofdo_flag autofdo_source_flags[];

/** Adds the inputs that @list names with @separator between them. */
struct pm_error *autofdo_add_inputs(struct pm_job *job, const char *list, char separator);
/** Prepares the job, which has its inputs, and converts them to the --to format @format. */
struct pm_error *autofdo_convert(const struct autofdo_arguments *arguments, const char *format);
/** The --to format for --format=text, binary or extbinary. */
struct pm_error *autofdo_llvm_format(const struct autofdo_arguments *arguments, const char **out);

#endif
