/* What the steps of one run of pm_optimize() share. */
#ifndef PM_OPTIMIZE_LOOP_H
#define PM_OPTIMIZE_LOOP_H

#include "optimize/options.h"

struct pm_loop {
	const struct pm_optimize_options *options;
	const struct pm_optimize_host *host;
	const char *perfmill; /* these paths are absolute */
	const char *hook;
	const char *folder;
	char *scratch;		 /* a folder that is removed at the end */
	const char *log;	 /* of the latest step */
	unsigned files_named;	 /* in `scratch` */
	pm_string_list replaced; /* the paths that pm_loop_keep() has set an older file aside for */
	bool has_failed_step;	 /* the latest one */
	bool is_stopped;	 /* by the user */

	/* Of the latest build. Later commands get its variables too, as they may compile. */
	pm_string_list variables;
	uint64_t built_at_ns;
	uint64_t compiles;
	const char *clang;     /* NULL if none ran */
	pm_string_list linked; /* programs and libraries, of which some may be gone again */
	bool stamps_target;

	struct pm_arena arena;
	bool is_out_of_memory;
};

/** Checks what can be checked before anything is built. Start from `options` and `host`. */
struct pm_error *pm_loop_init(struct pm_loop *loop);
void pm_loop_fini(struct pm_loop *loop);

/** Text that lives as long as @loop. Without memory it is "", and no further step will run. */
const char *pm_loop_text(struct pm_loop *loop, const char *format, ...) PM_PRINTF(2, 3);
/** A new path in the scratch folder. */
const char *pm_loop_scratch_path(struct pm_loop *loop, const char *ending);
/** Copies the file @from to @name in the user's folder, where an older one becomes NAME.old. */
struct pm_error *pm_loop_keep(struct pm_loop *loop, const char *from, const char *name,
			      const char **out_path);
/** Puts back the files in `replaced`. The project itself may be built with them. */
struct pm_error *pm_loop_undo_keeping(struct pm_loop *loop);
/** Shows a line of progress now. */
void pm_loop_say(struct pm_loop *loop, const char *format, ...) PM_PRINTF(2, 3);

/** @flags are enum pm_output_flags. */
struct pm_error *pm_copy_file(const char *from, const char *to, unsigned flags);

#endif
