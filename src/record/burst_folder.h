/* The folder that continuous recording fills with digests named HOST-TIME.pmd. */
#ifndef PM_RECORD_BURST_FOLDER_H
#define PM_RECORD_BURST_FOLDER_H

#include "base/notes.h"

#include <limits.h>

struct pm_burst_folder {
	const char *path; /* borrowed */
	uint64_t limit_bytes;
	char host[HOST_NAME_MAX + 1];
};

/** Sets `host`. Makes the folder if need be, and checks that it can be written to. */
struct pm_error *pm_burst_folder_init(struct pm_burst_folder *folder);
/** Appends the path of a digest whose burst begins now. */
void pm_burst_folder_put_path(const struct pm_burst_folder *folder, struct pm_buffer *out);
/**
 * Deletes this host's oldest digests until the rest fit the limit. The one at @kept_path stays,
 * and other files are neither counted nor touched, so that hosts can share a folder.
 */
struct pm_error *pm_burst_folder_prune(const struct pm_burst_folder *folder, const char *kept_path,
				       struct pm_notes *notes);

#endif
