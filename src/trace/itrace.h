/* Which samples are made from a hardware trace: perf's --itrace, or what suits the consumers. */
#ifndef PM_TRACE_ITRACE_H
#define PM_TRACE_ITRACE_H

#include "base/error.h"

#define PM_MAX_ITRACE_DEPTH 1024

/** What a consumer wants of a trace when the user does not say. */
enum pm_trace_use {
	PM_TRACE_FOR_STACKS = 1 << 0,	     /* periodic samples with call stacks */
	PM_TRACE_FOR_BRANCH_STACKS = 1 << 1, /* the same, with their last branches */
	PM_TRACE_FOR_COUNTS = 1 << 2,	     /* exact counts: see perfdata/traced.h */
	PM_TRACE_FOR_TIMELINE = 1 << 3,	     /* stacks that weigh as long as they lasted */
	PM_TRACE_FOR_MEMORY = 1 << 4,	     /* loads and stores */
	PM_TRACE_FOR_LISTING = 1 << 5,	     /* what `perf script` shows */
	PM_TRACE_FOR_SURVEY = 1 << 6,	     /* beside another: it may yield nothing */
};

enum pm_itrace_kind {
	PM_ITRACE_INSTRUCTIONS = 1 << 0, /* i */
	PM_ITRACE_BRANCHES = 1 << 1,	 /* b */
	PM_ITRACE_CALLS = 1 << 2,	 /* c */
	PM_ITRACE_RETURNS = 1 << 3,	 /* r */
	PM_ITRACE_ERRORS = 1 << 4,	 /* e */
	PM_ITRACE_FIRST_CACHE = 1 << 5,	 /* f */
	PM_ITRACE_LAST_CACHE = 1 << 6,	 /* m */
	PM_ITRACE_TLB = 1 << 7,		 /* t */
	PM_ITRACE_REMOTE = 1 << 8,	 /* a */
	PM_ITRACE_MEMORY = 1 << 9,	 /* M */
	/* These have no letter. */
	PM_ITRACE_COUNTS = 1 << 10,
	PM_ITRACE_DURATIONS = 1 << 11,

	PM_ITRACE_ANY_BRANCHES = PM_ITRACE_BRANCHES | PM_ITRACE_CALLS | PM_ITRACE_RETURNS,
	PM_ITRACE_OF_ACCESSES = PM_ITRACE_FIRST_CACHE | PM_ITRACE_LAST_CACHE | PM_ITRACE_TLB |
				PM_ITRACE_REMOTE | PM_ITRACE_MEMORY,
};

enum pm_itrace_unit { PM_UNIT_UNSTATED, PM_UNIT_INSTRUCTIONS, PM_UNIT_TICKS, PM_UNIT_NS };

/** All zeros leaves the choice to the consumers. */
struct pm_itrace {
	bool is_given;
	bool is_off;	/* --no-itrace */
	unsigned kinds; /* enum pm_itrace_kind */
	enum pm_itrace_unit unit;
	uint64_t period;
	bool has_jitter;       /* so that samples keep step with no loop */
	unsigned chain_depth;  /* g; 0 for no call chains */
	unsigned branch_depth; /* l; 0 for no branch stacks */
	uint64_t skipped;      /* s: so many samples are left out at the start */
	unsigned quickness;    /* q: no code is read; qq: only sync points count */
	bool ignores_times;    /* Z */
	bool hides_overflows;  /* e-o */
	bool hides_losses;     /* e-l */
	char idle_letters[16]; /* that perf has, and that make nothing here */
	/* CoreSight's ranges end at each branch that was not taken too, as simpleperf has them. */
	bool splits_ranges;
};

/** Whether the decoders must pass on each branch or operation, and not only their counts. */
static inline bool pm_itrace_needs_steps(const struct pm_itrace *itrace)
{
	return itrace->kinds & ~(unsigned)(PM_ITRACE_COUNTS | PM_ITRACE_ERRORS);
}

/** Reads the letters of --itrace. */
struct pm_error *pm_itrace_parse(const char *text, struct pm_itrace *itrace);

/** What of a recording the defaults depend on. */
struct pm_trace_facts {
	bool is_of_operations; /* SPE: single operations, not the flow */
	bool has_clock;
	uint64_t bytes;
	uint64_t most_ns; /* that its streams can have run for, together */
};

/** @given, with all that it leaves open chosen for @uses, which are enum pm_trace_use. */
struct pm_itrace pm_itrace_settle(const struct pm_itrace *given, unsigned uses,
				  struct pm_trace_facts facts);

#endif
