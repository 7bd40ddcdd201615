/* The flags of the commands that show source code. */
#ifndef PM_JOB_SOURCE_FLAGS_H
#define PM_JOB_SOURCE_FLAGS_H

#include "job/job.h"
#include "object/text/source_texts.h"

PM_DECLARE_OPTIONS(pm_source_options);

#define PM_SOURCE_FLAGS                                                                  \
	{ "source-dir", 0, "DIR", "a folder that holds the source code now; may repeat", \
	  PM_AS_WORDS(pm_source_options, directories, 0) },                              \
	{                                                                                \
		"trust-source", 0, NULL,                                                 \
			"also show source that fits the build, but is newer than it",    \
			PM_AS_SWITCH(pm_source_options, shows_unproven)                  \
	}

extern const struct pm_flag pm_source_flags[]; /* just those */

/** A set of texts that follows those flags. The caller owns *out. */
struct pm_error *pm_job_source_texts(const struct pm_job *job, uint64_t ran_wall_ns,
				     struct pm_source_texts **out);

#endif
