/* Lists the files that name a recording's samples, each under the member name that it gets. */
#ifndef PM_JOB_ARCHIVE_FILES_H
#define PM_JOB_ARCHIVE_FILES_H

#include "pipeline/used_modules.h"

enum pm_archived_kind {
	PM_ARCHIVED_BINARY,
	PM_ARCHIVED_DEBUG_FILE,
	PM_ARCHIVED_KERNEL_SYMBOLS,
	PM_ARCHIVED_KERNEL_CODE,
	PM_ARCHIVED_JIT_FILE,
	PM_ARCHIVED_KINDS,
};

struct pm_archived_file {
	enum pm_archived_kind kind;
	const char *member;
	const char *origin; /* what it is, for people */
	/* Its bytes come from one of these three. */
	const char *path; /* as pm_search_open_file() takes it */
	struct pm_bytes bytes;
	uint64_t spool_offset; /* of `bytes.size` bytes */
};

/** Start from { .spool_fd = -1 }. */
struct pm_archive_files {
	PM_VECTOR(struct pm_archived_file) list;
	struct pm_used_modules used;
	int spool_fd; /* holds kernels' code, and the JIT files, which may change */
	uint64_t spool_size;
	bool lacks_ids; /* the recording does not tell which build some of its files were */
	bool has_stack_dumps;
	struct pm_interner members;
	struct pm_arena arena;
};

struct pm_error *pm_archive_files_find(struct pm_archive_files *files, struct pm_input *recording,
				       const struct pm_pipeline_options *options);
void pm_archive_files_fini(struct pm_archive_files *files);

#endif
