/*
 * Finds the accesses for which the thread will wait on main memory. They matter more to its speed
 * than anything else.
 *
 * A burst times a load from each cache line before it first uses that. But the tick and whatever
 * else ran just then have pushed some lines out. So a slow load counts only if its line is new to
 * the recent bursts, and its instruction has a habit of such loads. On a busy machine the caches
 * may be *cold*, so that all loads are slow. Then it is the whole page that must be new.
 */
#ifndef PM_RECORD_ENGINE_MISSES_H
#define PM_RECORD_ENGINE_MISSES_H

#include "record/engine/shadow.h"

#define PM_SEEN_PLACES 4096
#define PM_WATCHED_LOADS 4096

/** All zeros knows nothing. */
struct pm_misses {
	bool is_cold;
	uint16_t seen[PM_SEEN_PLACES];	  /* hashes of some lines and pages that had a slow load */
	uint8_t habits[PM_WATCHED_LOADS]; /* by a hash of the instruction's address */
};

/** Starts a burst. The code at @ip has just run, so only cold caches can lack it. */
void pm_misses_start(struct pm_misses *misses, struct pm_shadow *shadow, uint64_t ip);
/** For pm_misses_slots(). */
uint32_t pm_misses_judge(struct pm_misses *misses, struct pm_shadow *shadow, uint64_t ip,
			 uint64_t vaddr);

/** What the instruction at @ip will take beyond a cache hit. Call it before the access itself. */
static inline uint32_t pm_misses_slots(struct pm_misses *misses, struct pm_shadow *shadow,
				       uint64_t ip, uint64_t vaddr)
{
	const struct pm_shadow_page *page = pm_shadow_guess_page(shadow, vaddr);
	bool is_judged =
		(page->number == vaddr / PM_PAGE_BYTES) & pm_has_line(page->judged_lines, vaddr);
	return is_judged ? 0 : pm_misses_judge(misses, shadow, ip, vaddr);
}

#endif
