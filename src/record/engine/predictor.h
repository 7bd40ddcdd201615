/*
 * Guesses which branches the processor will mispredict: those that went elsewhere the last time
 * that they were reached by the same path. It sees only the bursts, and the real predictor sees
 * everything. So a path that is new to it is taken to be predicted.
 */
#ifndef PM_RECORD_ENGINE_PREDICTOR_H
#define PM_RECORD_ENGINE_PREDICTOR_H

#include "base/hash.h"

#define PM_PREDICTED_PATHS 4096
#define PM_PATH_BITS 10

/** All zeros knows nothing. */
struct pm_predictor {
	uint64_t path; /* where the latest branches went */
	struct pm_prediction {
		uint8_t path_hash;
		uint8_t turn;
	} predictions[PM_PREDICTED_PATHS];
};

/** Learns where a branch went. @turn tells that way from its others, and moves the path on by
 * @turn_bits. */
static inline bool pm_predictor_misses(struct pm_predictor *predictor, uint64_t from_vaddr,
				       uint8_t turn, unsigned turn_bits)
{
	uint64_t hash = pm_hash_u64(from_vaddr ^ predictor->path << (64 - PM_PATH_BITS));
	struct pm_prediction *last = &predictor->predictions[hash % PM_PREDICTED_PATHS];
	struct pm_prediction now = { (uint8_t)(hash >> 56) | 1, turn };
	bool misses = (last->path_hash == now.path_hash) & (last->turn != turn);
	*last = now;
	predictor->path = predictor->path << turn_bits ^ turn % 16;
	return misses;
}

#endif
