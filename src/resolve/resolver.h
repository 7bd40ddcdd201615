/* Builds a sample's call stack from whichever of chain, LBR stack and stack dump it has. */
#ifndef PM_RESOLVE_RESOLVER_H
#define PM_RESOLVE_RESOLVER_H

#include "resolve/chain_check.h"
#include "resolve/chain_tally.h"
#include "resolve/jit_cuts.h"
#include "resolve/unwinder.h"

#define PM_FOUND_MAPPINGS 256

/** It holds as long as the view with that serial lives. */
struct pm_found_mapping {
	uint64_t serial;
	const struct pm_space *space;
	const struct pm_mapping *mapping;
};

/** One for each thread. Set the first group of fields and zero the rest. */
struct pm_resolver {
	struct pm_unwinder *unwinder;	  /* NULL to ignore stack dumps */
	struct pm_chain_checker *checker; /* NULL to take chains as they are */
	struct pm_jit_cache *jit;
	bool chains_are_adjusted; /* simpleperf stores return addresses one byte back already */

	/* The sample that is being resolved. */
	const struct pm_view *view;
	const struct pm_event *event; /* whose layout the record has */
	const struct pm_sample *sample;
	struct pm_words deferred; /* its user frames, when they came in a later record */

	PM_VECTOR(uint8_t) jit_verdicts; /* by module */
	struct pm_found_mapping found[PM_FOUND_MAPPINGS];
	uint64_t chains_at_limit;
	struct pm_chain_tally linked_chains;
	struct pm_chain_tally unwound_chains;
	struct pm_jit_cuts jit_cuts;
	struct pm_stack stack;
};

void pm_resolver_fini(struct pm_resolver *resolver);

/** Fills in resolver->stack: see pm_item_stack() and its neighbours. */
struct pm_error *pm_resolver_stack(struct pm_resolver *resolver, enum pm_stack_form form);
/** PM_MODE_UNKNOWN tries user space and then the kernel. */
struct pm_error *pm_resolver_place(struct pm_resolver *resolver, uint64_t vaddr,
				   enum pm_cpu_mode mode, struct pm_frame *out);

#endif
