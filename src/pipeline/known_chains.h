/*
 * Remembers what came of the callers in recorded chains. Most samples repeat the callers of an
 * earlier one, and are then spared all work on those frames. It is a cache of at most 21 MiB, which
 * any thread reads and fills without a lock.
 *
 * A chain is known by its hash alone, as keeping its addresses would take eight times the memory.
 * A lookup takes one chain for another with a chance of 2^-68 at most.
 */
#ifndef PM_PIPELINE_KNOWN_CHAINS_H
#define PM_PIPELINE_KNOWN_CHAINS_H

#include "base/hash.h"
#include "resolve/jit.h"

#include <stdatomic.h>

struct pm_chain_answer {
	uint32_t callers; /* an id in the profile's `caller_lists` */
	uint8_t traits;	  /* enum pm_stack_trait */
	struct pm_jit_span span;
};

struct pm_chain_lesson {
	struct pm_wide_hash key;
	struct pm_chain_answer answer;
};

struct pm_known_chains {
	_Atomic(struct pm_chain_table *) table;
};

struct pm_error *pm_known_chains_init(struct pm_known_chains *chains);
void pm_known_chains_prefetch(const struct pm_known_chains *chains, uint64_t key_high);
bool pm_known_chains_find(const struct pm_known_chains *chains, struct pm_wide_hash key,
			  uint64_t time_ns, struct pm_chain_answer *out);
/** The caller found @hits chains since it last added some. The table grows only while it pays. */
struct pm_error *pm_known_chains_add(struct pm_known_chains *chains,
				     const struct pm_chain_lesson *lessons, size_t count,
				     size_t hits);
void pm_known_chains_fini(struct pm_known_chains *chains);

#endif
