/* Downloads by build id from the servers in DEBUGINFOD_URLS. Without them nothing is loaded. */
#ifndef PM_OBJECT_SEARCH_DEBUGINFOD_H
#define PM_OBJECT_SEARCH_DEBUGINFOD_H

#include "base/build_id.h"
#include "base/notes.h"

enum pm_debuginfod_artifact {
	PM_DEBUGINFOD_EXECUTABLE,
	PM_DEBUGINFOD_DEBUG_FILE,
};

/** The path of the file in the client's cache, which the caller frees; or NULL. Any thread. */
char *pm_debuginfod_fetch(enum pm_debuginfod_artifact artifact, const struct pm_build_id *id,
			  struct pm_notes *notes);
/** The same for the source file that the debug info of the build @id calls @source_path. */
char *pm_debuginfod_fetch_source(const struct pm_build_id *id, const char *source_path,
				 struct pm_notes *notes);

#endif
