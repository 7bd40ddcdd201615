/* Finds the perf map and the jitdump of a recorded process, and refuses those of any other. */
#ifndef PM_RESOLVE_JIT_SEARCH_H
#define PM_RESOLVE_JIT_SEARCH_H

#include "machine/view.h"
#include "resolve/frame.h"
#include "resolve/jit_options.h"

enum pm_jit_format { PM_JIT_DUMP, PM_JIT_MAP, PM_JIT_FORMAT_COUNT };

/** A process as the recording knows it. It has no padding, so that it can be a key. */
struct pm_jit_subject {
	int64_t pid;
	uint64_t started_ns;	      /* 0 when it was there before the recording */
	const struct pm_module *dump; /* the mapping that announced its jitdump, or NULL */
};

struct pm_jit_file_name {
	char text[32];
};

struct pm_jit_file_name pm_jit_file_name(enum pm_jit_format format, int32_t pid);

/** *out_fd is -1 when there is no such file. Otherwise @place tells it from all other files. */
struct pm_error *pm_jit_search(const struct pm_jit_options *options,
			       const struct pm_jit_subject *subject, enum pm_jit_format format,
			       struct pm_buffer *place, int *out_fd);

/** The pid of the process that @subject is a fork of, if both still run; else 0. */
int32_t pm_jit_search_parent(const struct pm_jit_options *options,
			     const struct pm_jit_subject *subject);

#endif
