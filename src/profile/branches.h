/*
 * Counts of sampled addresses, of ranges that ran straight through, and of taken branches, keyed by
 * module and offset. No binary is needed to build one or to add two up. All zeros is an empty one.
 * One thread uses it at a time.
 *
 * Code that no file is behind counts at offset 0 of its module and has no ranges. An input that
 * names no module is counted in one whose path is "": of kind PM_MODULE_FILE for file offsets, and
 * PM_MODULE_ANONYMOUS for link-time addresses. It stands for the binary that the user names.
 */
#ifndef PM_PROFILE_BRANCHES_H
#define PM_PROFILE_BRANCHES_H

#include "base/id_index.h"
#include "profile/modules.h"

enum pm_count_kind {
	PM_COUNT_ADDRESS, /* samples at `from`; `to` is the same place */
	PM_COUNT_RANGE,	  /* runs from `from` up to and including the branch at `to`; one module */
	PM_COUNT_BRANCH,  /* taken branches, those between modules included */
	PM_COUNT_KINDS,
};

struct pm_code_count {
	uint32_t from_module;
	uint32_t to_module;
	uint64_t from_offset;
	uint64_t to_offset;
	uint64_t count;
	uint64_t mispredicted; /* of a branch */
	uint64_t first_ns;     /* of an address: its earliest sample; 0 when unknown */
	uint64_t newest;       /* of a branch: how often it ended its stack, so no range follows */
};

struct pm_count_table {
	PM_VECTOR(struct pm_code_count) counts; /* each pair of places once */
	struct pm_id_index index;		/* built when needed */
};

struct pm_branch_profile {
	struct pm_module_table modules;
	struct pm_count_table tables[PM_COUNT_KINDS];
	/*
	 * How look-ahead went: see perfdata/burst_facts.h. `from` is a fact's place, `to_module`
	 * the program that ran, `to_offset` its number and `count` its amount.
	 */
	struct pm_count_table burst_facts;
	char *event;		/* what was sampled; NULL when unknown */
	uint64_t plain_samples; /* those that came without a branch stack */
};

/* The two modules of a struct pm_binary_counts. Any place outside has offset 0. */
enum { PM_INSIDE, PM_OUTSIDE };

/** The part of a branch profile that lies in one binary, at its link-time addresses. */
struct pm_binary_counts {
	struct pm_binary *binary;
	/* Sorted. Ranges and addresses lie inside, and so does at least one end of each branch. */
	struct pm_count_table tables[PM_COUNT_KINDS];
	uint64_t totals[PM_COUNT_KINDS];
};

/** Adds @count to the entry of its two places. A count of 0 adds nothing. */
struct pm_error *pm_count_table_add(struct pm_count_table *table,
				    const struct pm_code_count *count);
/** Makes room for @count entries in all, and builds the index if it was dropped. */
struct pm_error *pm_count_table_reserve(struct pm_count_table *table, size_t count);
/** Sorts by `from`, then by `to`, and adds up any repeats that were pushed onto `counts`. */
void pm_count_table_sort(struct pm_count_table *table);
void pm_count_table_fini(struct pm_count_table *table);

/**
 * Says that what is about to be added was sampled on @event, which may be NULL. Plain samples of
 * unlike events cannot be added up, so that fails. Branch stacks count executions on any event.
 */
struct pm_error *pm_branch_profile_set_event(struct pm_branch_profile *profile, const char *event,
					     bool has_branch_stacks);
/** Adds @weight times @part to @sum. @modules gives @sum's id for each module id in @part. */
struct pm_error *pm_branch_profile_add_counts(struct pm_branch_profile *sum,
					      const struct pm_branch_profile *part,
					      const uint32_t *modules, uint64_t weight);
/** Adds @weight times @part, with its modules and its event, to @sum. */
struct pm_error *pm_branch_profile_merge(struct pm_branch_profile *sum,
					 const struct pm_branch_profile *part, uint64_t weight);
/** Renumbers the modules in pm_module_compare() order, and sorts each table by `from` and `to`. */
struct pm_error *pm_branch_profile_sort(struct pm_branch_profile *profile, unsigned jobs);

/** Sums the counts of @kind by the module of `from`. The caller frees *out, indexed by module. */
struct pm_error *pm_branch_profile_totals(const struct pm_branch_profile *profile,
					  enum pm_count_kind kind, uint64_t **out);
bool pm_branch_profile_has_stacks(const struct pm_branch_profile *profile);
bool pm_branch_profile_is_empty(const struct pm_branch_profile *profile);
void pm_branch_profile_fini(struct pm_branch_profile *profile);
void pm_binary_counts_fini(struct pm_binary_counts *counts);

/** Whether two event names differ at most in their modifiers, or in the kind of core. */
bool pm_events_are_alike(const char *a, const char *b);

static inline double pm_share_of(uint64_t count, uint64_t total)
{
	return total ? (double)count / (double)total : 0;
}

#endif
