/*
 * Shares the reading of a file out among threads. The reader says what it will need, and each
 * thread claims the next slab of that and fills it. The reader takes the slabs in the same order.
 */
#ifndef PM_PERFDATA_READ_AHEAD_H
#define PM_PERFDATA_READ_AHEAD_H

#include "perfdata/slab.h"

struct pm_read_ahead;

/** Slabs are handed over to @store, which is borrowed. */
struct pm_error *pm_read_ahead_new(struct pm_run_store *store, struct pm_read_ahead **out);
/** Once no other thread uses it, and before the runs that it was to reload are freed. */
void pm_read_ahead_free(struct pm_read_ahead *ahead);

/** For any thread at any time, each with a @worker of its own below PM_MAX_JOBS. */
void pm_read_ahead_fill(struct pm_read_ahead *ahead, unsigned worker);

/* The rest are for the thread that reads. */

/** Between these two, no slab is being filled. Those filled before count as wrong guesses. */
void pm_read_ahead_lock_header(struct pm_read_ahead *ahead);
void pm_read_ahead_unlock_header(struct pm_read_ahead *ahead);

/** Gives @worker's slab the blocks that the thread has just used, as its cache still has them. */
struct pm_error *pm_read_ahead_restock(struct pm_read_ahead *ahead, unsigned worker);
/** A multiple of 8. */
void pm_read_ahead_size_slabs(struct pm_read_ahead *ahead, size_t bytes);
/** While it is idle: from now on, slabs are cut from @rest. */
void pm_read_ahead_plan_file(struct pm_read_ahead *ahead, const struct pm_file_part *rest);
/** The same for evicted runs, in the order in which they are needed. @runs is borrowed. */
void pm_read_ahead_plan_reloads(struct pm_read_ahead *ahead, struct pm_run *const *runs,
				size_t count);
/** Ends the plan, and drops the slabs that were claimed for it. */
void pm_read_ahead_cancel(struct pm_read_ahead *ahead);

enum pm_read_ahead_state { PM_AHEAD_IDLE, PM_AHEAD_PLANNED, PM_AHEAD_CLAIMED };
enum pm_read_ahead_state pm_read_ahead_state(struct pm_read_ahead *ahead);

/** Whether a slab is claimed, unless @worker would wait for it while it could fill another. */
bool pm_read_ahead_is_worth_taking(struct pm_read_ahead *ahead, unsigned worker);
/** Waits for the first claimed slab, and hands it over. It is lent until it is given back. */
const struct pm_slab *pm_read_ahead_take(struct pm_read_ahead *ahead, struct pm_slab_items *items);
void pm_read_ahead_give_back(struct pm_read_ahead *ahead);

#endif
