/* A thread's call stack and its last branches, as they follow from the steps of a trace. */
#ifndef PM_TRACE_CALLS_H
#define PM_TRACE_CALLS_H

#include "perfdata/sections.h"
#include "trace/piece.h"

struct pm_call {
	uint64_t return_vaddr;
	uint32_t hidden; /* of the frames outside it, when it was made */
	bool is_detour;	 /* a system call or an interrupt, after which the code goes on as it was */
};

/** All zeros is a thread of which nothing is known. */
struct pm_calls {
	PM_VECTOR(struct pm_call) frames; /* the outermost first */
	size_t hidden; /* frames from before a gap, which count again once a return leads to one */
	bool is_cut;   /* there are callers outside the outermost frame */
	bool is_doubted; /* trace was lost while it did not run, so perhaps it did */
	uint64_t losses; /* of trace, that it has been doubted for */
	uint64_t life;	 /* of its process */

	struct pm_branch *branches; /* a ring */
	size_t branch_count;	    /* ever added since the last gap */
};

/** Tells which function an address lies in. Set `code` and zero the rest. */
struct pm_function_finder {
	struct pm_code_reader code;
	const struct pm_trace_context *context;
	struct pm_map tables; /* by a binary's address: its struct pm_cfi */
	struct pm_known_function {
		uint64_t key;
		uint64_t start_vaddr;
		bool switches_stacks;
	} known[1024];
};

void pm_function_finder_fini(struct pm_function_finder *finder);

void pm_calls_fini(struct pm_calls *calls);
/** Applies the branch of @run. */
struct pm_error *pm_calls_follow(struct pm_calls *calls, const struct pm_step *run,
				 struct pm_function_finder *finder);
struct pm_error *pm_calls_remember(struct pm_calls *calls, const struct pm_step *run, size_t depth);
/** For a process that @parent has forked, if that is seen to be in a system call. */
struct pm_error *pm_calls_inherit(struct pm_calls *calls, const struct pm_calls *parent,
				  enum pm_architecture architecture);
/** For a gap. If @may_return, the thread may still come back to the frames that it had. */
void pm_calls_break(struct pm_calls *calls, bool may_return);

/** Appends the chain of a sample at @vaddr, as perfdata/unwound_chain.h has it. */
void pm_calls_put_chain(const struct pm_calls *calls, uint64_t vaddr, size_t depth,
			enum pm_architecture architecture, struct pm_packer *out);
/** Appends up to @depth entries of a branch stack. */
void pm_calls_put_branches(const struct pm_calls *calls, size_t depth, struct pm_packer *out);

#endif
