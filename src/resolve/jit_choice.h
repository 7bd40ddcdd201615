/* Which function of which JIT file a process ran at an address. Any thread may ask. */
#ifndef PM_RESOLVE_JIT_CHOICE_H
#define PM_RESOLVE_JIT_CHOICE_H

#include "resolve/jit_search.h"

#include <stdatomic.h>

/** One perf map or jitdump. */
struct pm_jit_source {
	struct pm_jit_table table;
	struct pm_module module;
	int64_t changed_at_ns;
	int32_t creator_pid; /* as a jitdump states it, so in the pid namespace of its process */
	bool has_sample_clock;
	bool is_cut;
};

/** Why a name may be wrong or missing, so that the user can be warned. */
enum pm_jit_doubt {
	PM_JIT_CERTAIN,
	PM_JIT_NO_FILE,
	PM_JIT_REUSED_IN_MAP,  /* several functions had the address; this is the last */
	PM_JIT_REUSED_IN_DUMP, /* the same, since the samples use another clock */
	PM_JIT_OVERWRITTEN,    /* no name, as the file is that of another life with this pid */
	PM_JIT_CROWDED,	       /* no name, as too many functions of others hide it */
	PM_JIT_DOUBT_COUNT,
};

struct pm_jit_process {
	struct pm_jit_subject subject; /* without a jitdump that it only inherited */
	struct pm_jit_life life;
	struct pm_jit_source *sources[PM_JIT_FORMAT_COUNT]; /* NULL for a file that is not there */
	const struct pm_jit_process *parent;		    /* whose code it got by a fork */
	bool has_names;					    /* itself or through its parent */
	atomic_bool has_told[PM_JIT_DOUBT_COUNT];
};

/** What an address means from one time to another, both included. */
struct pm_jit_answer {
	const struct pm_jit_process *process;
	uint64_t vaddr;
	uint64_t from_ns;
	uint64_t until_ns;
	const struct pm_named_code *code; /* NULL for no name */
};

/** @module holds @vaddr, and is NULL for unmapped memory. */
struct pm_jit_answer pm_jit_choose(const struct pm_jit_options *options,
				   const struct pm_jit_process *process,
				   const struct pm_module *module, uint64_t vaddr, uint64_t time_ns,
				   enum pm_jit_doubt *out_doubt);

#endif
