/* Where to look for the perf maps and jitdumps of a recording. */
#ifndef PM_RESOLVE_JIT_OPTIONS_H
#define PM_RESOLVE_JIT_OPTIONS_H

#include "object/module/module.h"
#include "resolve/jit_lives.h"

struct pm_search;

/** All of it is borrowed. Only the input, the header and the origin must be given. */
struct pm_jit_options {
	const struct pm_input *input;
	const struct pm_header *header; /* for the clock that samples were taken on */
	const struct pm_origin *origin;
	const char *symfs;
	const char *directory;		  /* --jit-dir: holds perf-PID.map and jit-PID.dump */
	struct pm_companions *companions; /* of the input */
	const struct pm_search
		*places; /* for the copies that `record` kept in the build-id cache */
	struct pm_notes *notes;
	unsigned jobs;
	struct pm_jit_lives *lives; /* pm_jit_new() sets it in its copy */
};

#endif
