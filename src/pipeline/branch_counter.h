/*
 * Turns samples into counts of addresses, ranges and branches.
 *
 *   older entry         newer entry
 *   from -> to ........ from -> to
 *           '-- range --'
 *
 * Each entry costs one table lookup: (from, to, the newer entry's from) is counted as a whole, and
 * only the distinct ones are later checked and split into a range and a branch.
 */
#ifndef PM_PIPELINE_BRANCH_COUNTER_H
#define PM_PIPELINE_BRANCH_COUNTER_H

#include "machine/view.h"
#include "perfdata/burst_facts.h"
#include "profile/branches.h"

#include <pthread.h>

/* Some Intel processors repeat the newest entry. Only a loop this short may really do so. */
#define PM_DEFAULT_REPEAT_STRIDE 0x1000
#define PM_MAX_RANGE_BYTES PM_MIB

enum pm_branch_fault {
	PM_FAULT_REPEATED,
	PM_FAULT_WRONG_PATH,
	PM_FAULT_BACKWARD,
	PM_FAULT_TOO_LONG,
	PM_FAULT_TWO_MODULES,
	PM_FAULT_KINDS,
};

/** Where counters on any number of threads add up. Their modules must outlive it. */
struct pm_branch_tally {
	pthread_mutex_t lock;
	/* Its module ids index `modules`. 0 is no mapping, and an id that is not used has NULL. */
	struct pm_branch_profile counts;
	PM_VECTOR(const struct pm_module *) modules;
	uint64_t samples;
	uint64_t faults[PM_FAULT_KINDS];
	/* For Arm SPE, which samples single branches. */
	bool has_sampled_branches;
	struct pm_count_table not_taken;
};

struct pm_error *pm_branch_tally_new(struct pm_branch_tally **out);
void pm_branch_tally_free(struct pm_branch_tally *tally);

/** Makes room for @module, which may be NULL, and gives its id. */
struct pm_error *pm_branch_tally_add_module(struct pm_branch_tally *tally,
					    const struct pm_module *module, uint32_t *out_id);
/** Adds a fact that was recorded for the thread of @view, which may be NULL. Any thread. */
struct pm_error *pm_branch_tally_add_fact(struct pm_branch_tally *tally, const struct pm_view *view,
					  struct pm_burst_fact fact);

/**
 * Adds @weight times a tally whose counters are flushed to @sum, and notes its faults. Modules are
 * pinned if @pins_modules, and else identified, unless @binaries is NULL.
 */
struct pm_error *pm_branch_tally_finish(const struct pm_branch_tally *tally,
					struct pm_binaries *binaries, bool pins_modules,
					struct pm_notes *notes, uint64_t weight,
					struct pm_branch_profile *sum);

/** One thread uses a counter. It holds at most about 10 MiB. */
struct pm_branch_counter;

/** A @repeat_stride of 0 is the default. */
struct pm_error *pm_branch_counter_new(struct pm_branch_tally *tally, uint64_t repeat_stride,
				       struct pm_branch_counter **out);
void pm_branch_counter_free(struct pm_branch_counter *counter);
PM_DEFINE_AUTO(pm_branch_counter, pm_branch_counter_free)

/** Makes each later sample count @weight times, rather than once. */
void pm_branch_counter_set_weight(struct pm_branch_counter *counter, uint64_t weight);
/**
 * Says that the samples are bursts of look-ahead, where no entry is a hardware fault and an empty
 * stack is a whole one. The branches of later samples count @stack_weight times.
 */
void pm_branch_counter_expect_bursts(struct pm_branch_counter *counter, uint64_t stack_weight);
/** Counts the sample's address, unless that is 0, and its branch stack if @with_branches. */
struct pm_error *pm_branch_counter_add(struct pm_branch_counter *counter,
				       const struct pm_view *view, const struct pm_sample *sample,
				       bool with_branches);
/** Moves what was counted to the tally. */
struct pm_error *pm_branch_counter_flush(struct pm_branch_counter *counter, unsigned jobs);

#endif
