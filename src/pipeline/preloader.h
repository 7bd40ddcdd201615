/*
 * Loads the symbols and debug info of a recording's files beside other work, so that naming need
 * not wait for them. It loads only what naming reads too, so no note depends on the threads.
 */
#ifndef PM_PIPELINE_PRELOADER_H
#define PM_PIPELINE_PRELOADER_H

#include "pipeline/consumer.h"
#include "pipeline/locations.h"

#include <stdatomic.h>

enum pm_preload { PM_PRELOAD_NOTHING, PM_PRELOAD_SYMBOLS, PM_PRELOAD_DEBUG_INFO };

/** Shared by the workers of one recording. Set `what`, zero the rest, and start it. */
struct pm_preloader {
	enum pm_preload what;
	struct pm_shared_profile *shared;
	size_t files_taken;	     /* of the profile's `first_frames` */
	_Atomic int64_t spare_bytes; /* of debug info that may still load */
	atomic_bool has_met_kernel;
};

void pm_preloader_start(struct pm_preloader *preloader, struct pm_shared_profile *shared,
			const struct pm_recording *recording);
/** Loads the files that were used so far, while other workers go on reading. */
struct pm_error *pm_preload_used_files(struct pm_preloader *preloader);
/**
 * For a sample in the kernel. The first one has to wait for kallsyms, and in a small recording all
 * the others with it. Meanwhile a second thread loads the files that its batch was sampled in.
 */
struct pm_error *pm_preload_beside_kernel(struct pm_preloader *preloader,
					  const struct pm_item *item);

#endif
