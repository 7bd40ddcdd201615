#include "job/source_flags.h"

#include <errno.h>
#include <sys/stat.h>

PM_DEFINE_OPTIONS(pm_source_options, .shows_unproven = false);

const struct pm_flag pm_source_flags[] = { PM_SOURCE_FLAGS, { 0 } };

struct pm_error *pm_job_source_texts(const struct pm_job *job, uint64_t ran_wall_ns,
				     struct pm_source_texts **out)
{
	const struct pm_source_options *options = PM_OPTIONS(job->settings, pm_source_options);
	PM_VECTOR_EACH(folder, &options->directories) {
		struct stat status;
		bool exists = stat(*folder, &status) == 0;
		if (!exists || !S_ISDIR(status.st_mode))
			return pm_error_system(exists ? ENOTDIR : errno, "--source-dir %s",
					       *folder);
	}
	return pm_source_texts_new(job->pipeline.binaries, options, ran_wall_ns, out);
}
