/* The flags of `record`, and the recorder's options that they stand for. */
#ifndef CLI_RECORD_FLAGS_H
#define CLI_RECORD_FLAGS_H

#include "cli/command.h"
#include "record/events/options.h"

extern const struct pm_flag record_flags[];

/** Fills in @options, whose lists the job owns. */
struct pm_error *record_flags_read(struct invocation *invocation,
				   struct pm_recorder_options *options, uint64_t *duration_ns);

#endif
