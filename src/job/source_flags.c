#include "job/source_flags.h"

#include <errno.h>
#include <sys/stat.h>

static PM_DEFINE_OPTIONS(pm_source_options, .shows_unproven = false);

const struct pm_flag pm_source_flags[] = {
	{ "source-dir", 0, "DIR", "a folder that holds the source code now; may repeat",
	  PM_AS_WORDS(pm_source_options, directories, 0) },
	{ "trust-source", 0, NULL, "also show source that fits the build, but is newer than it",
	  PM_AS_SWITCH(pm_source_options, shows_unproven) },
	{ 0 },
};

struct pm_error *pm_job_source_texts(const struct pm_job *job, struct pm_source_texts **out)
{
	const struct pm_source_options *options = PM_OPTIONS(job->settings, pm_source_options);
	PM_VECTOR_EACH(folder, &options->directories) {
		struct stat status;
		bool exists = stat(*folder, &status) == 0;
		if (!exists || !S_ISDIR(status.st_mode))
			return pm_error_system(exists ? ENOTDIR : errno, "--source-dir %s",
					       *folder);
	}
	return pm_source_texts_new(job->pipeline.binaries, options, out);
}
