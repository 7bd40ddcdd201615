/*
 * Puts the ids of a table in order. A key is seen as a row of 64-bit *words*. One word of each key
 * is copied beside its id and sorted there, so most comparisons never read the table itself.
 */
#ifndef PM_BASE_RANKING_H
#define PM_BASE_RANKING_H

#include "base/error.h"

/** All zeros is empty. */
struct pm_ranking {
	uint32_t *ids;	 /* in order */
	uint32_t *ranks; /* by id; NULL with `omits_ranks` */
	size_t count;
};

struct pm_ranked {
	uint64_t word;
	uint32_t id;
	bool needs_word;
};

/** The functions run on several threads at once. */
struct pm_ranking_key {
	const void *context;
	/*
	 * Optional. Gives word @index of their keys to those entries that need it. Lower words come
	 * first, and 0 stands for the end of a key.
	 */
	void (*set_words)(const void *context, struct pm_ranked *entries, size_t count,
			  size_t index);
	/*
	 * Orders ids whose first words are equal, and agrees with the later words. Without it, a
	 * key is one word and ties go by id.
	 */
	int (*compare)(const void *context, uint32_t a, uint32_t b);
	bool omits_ranks;
};

/** Ranks the ids below @count. @ranking is empty, and needs pm_ranking_fini() in any case. */
struct pm_error *pm_ranking_init(struct pm_ranking *ranking, const struct pm_ranking_key *key,
				 size_t count, unsigned jobs);
void pm_ranking_fini(struct pm_ranking *ranking);

/**
 * Sorts a vector by a word of each item, and where those are equal by @compare, which
 * may be NULL. It takes about a third of the time of qsort().
 */
#define PM_VECTOR_SORT_BY_WORD(vector, word_of, compare)                                     \
	pm_sort_by_word((vector)->items, (vector)->count, sizeof(*(vector)->items), word_of, \
			compare)

void pm_sort_by_word(void *items, size_t count, size_t item_size, uint64_t (*word_of)(const void *),
		     int (*compare)(const void *, const void *));

#endif
