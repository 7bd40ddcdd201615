/* Which of a project's binaries ran, and which compiler built each. */
#ifndef PM_OPTIMIZE_SURVEY_H
#define PM_OPTIMIZE_SURVEY_H

#include "base/arena.h"
#include "base/string_list.h"
#include "pgo/targets.h"

enum pm_built_by { PM_BY_GCC, PM_BY_CLANG, PM_BY_RUSTC, PM_BY_GO, PM_BY_COUNT };

struct pm_project_binary {
	const char *path; /* where it ran */
	const char *file; /* where it is now: there, or in a cache */
	struct pm_build_id id;
	uint64_t samples;
	enum pm_built_by compiler; /* PM_BY_COUNT without debug info */
	unsigned gcc_major;
	unsigned rustc_minor;
	bool has_probes;
};

/** All zeros is empty. */
struct pm_survey {
	PM_VECTOR(struct pm_project_binary) binaries; /* the busiest first */
	uint64_t samples[PM_BY_COUNT + 1];	      /* by compiler */
	uint64_t usable_samples;		      /* in binaries with debug info */
	const char *busiest_other;		      /* that is not the project's, or NULL */
	struct pm_arena arena;
};

struct pm_survey_request {
	const char *const *recordings;
	size_t count;
	const char *cache; /* of binaries; NULL for the user's */
	/* The project's binaries are those written since then. With 0, `convert` chooses them. */
	uint64_t built_at_ns;
};

/** Adds the counts in @pgo, which has no targets yet. */
struct pm_error *pm_survey_add(struct pm_survey *survey, const struct pm_survey_request *request,
			       struct pm_pgo *pgo);
void pm_survey_fini(struct pm_survey *survey);
/** Whether enough samples lie in code by @compiler to make a profile for it. */
bool pm_survey_has(const struct pm_survey *survey, enum pm_built_by compiler);

/** A time that parts the files written before this call from those written after it. */
uint64_t pm_next_file_time_ns(void);
/** Whether @path exists, and was written at or after @time_ns. */
bool pm_file_is_newer(const char *path, uint64_t time_ns);

#endif
