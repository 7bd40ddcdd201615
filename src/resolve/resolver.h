/* Builds a sample's call stack from whichever of chain, LBR stack and stack dump it has. */
#ifndef PM_RESOLVE_RESOLVER_H
#define PM_RESOLVE_RESOLVER_H

#include "resolve/chain_check.h"
#include "resolve/chain_tally.h"
#include "resolve/jit_cuts.h"
#include "resolve/unwinder.h"

#define PM_FOUND_MAPPINGS 256

/** It holds as long as a view with that layout lives. */
struct pm_found_mapping {
	uint64_t layout;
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

	/* Of the last stack. */
	uint8_t traits;		 /* enum pm_stack_trait */
	struct pm_jit_span span; /* when its addresses have these names */
	struct pm_stack stack;
};

void pm_resolver_fini(struct pm_resolver *resolver);

/** Fills in resolver->stack: see pm_item_stack() and its neighbours. */
struct pm_error *pm_resolver_stack(struct pm_resolver *resolver, enum pm_stack_form form);
/** PM_MODE_UNKNOWN tries user space and then the kernel. */
struct pm_error *pm_resolver_place(struct pm_resolver *resolver, uint64_t vaddr,
				   enum pm_cpu_mode mode, struct pm_frame *out);
/** Places the user address of a sample that is yet to come, and fetches its unwind rule. */
void pm_resolver_place_coming(struct pm_resolver *resolver, const struct pm_view *view,
			      uint64_t vaddr, struct pm_frame *out);

/*
 * The rest is for a caller that remembers stacks. It takes samples with neither registers nor
 * hardware calls nor an old program, whose chain starts with a marker and an address. In one
 * layout, their callers follow from the rest of the chain and from the leaf's *bearing*.
 */
struct pm_leaf_bearing {
	uint64_t kind;
	/* Both are 0 for a leaf that has the same callers as any other of its kind. */
	uint64_t vaddr;
	uint64_t sampled_vaddr;
};

enum pm_first_frame {
	PM_FIRST_PLAIN,
	PM_FIRST_MAY_BEAR, /* a guess that its bearing will have addresses */
	PM_FIRST_IN_DATA, /* callers beside it are taken for code too, so no bearing tells enough */
};

/** Places the first address of @chain, for a sample of @view that is yet to come. */
enum pm_first_frame pm_resolver_place_first(struct pm_resolver *resolver,
					    const struct pm_view *view,
					    const struct pm_words *chain, struct pm_frame *out);
/** Makes that @frame the leaf of the whole stack of the sample at hand. */
struct pm_error *pm_resolver_leaf(struct pm_resolver *resolver, struct pm_frame *frame,
				  struct pm_leaf_bearing *out);
/** Counts the sample at hand for the notes, as if its stack had been built and had @traits. */
void pm_resolver_count(struct pm_resolver *resolver, unsigned traits);

#endif
