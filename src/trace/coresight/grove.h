/*
 * The trees that no piece is using. OpenCSD never gives back all that a new tree costs, and takes
 * the longer to destroy one the more there are, so all threads use the same ones again.
 */
#ifndef PM_TRACE_CORESIGHT_GROVE_H
#define PM_TRACE_CORESIGHT_GROVE_H

#include "trace/coresight/tree.h"

#include <pthread.h>

struct pm_coresight_grove {
	struct pm_opencsd library; /* first, so that a pointer to the grove serves for it */
	pthread_mutex_t lock;
	struct pm_map idle; /* by stream and purpose: the first of a list */
};

/** As in struct pm_trace_decoder. */
struct pm_error *pm_coresight_grove_open(void **out);
void pm_coresight_grove_fini(void *grove);

/** A tree for the stream of @decoding's piece, with the callbacks of @wanted. */
struct pm_error *pm_coresight_grove_take(const struct pm_decoding *decoding,
					 const struct pm_coresight_tree *wanted,
					 struct pm_coresight_tree **out);
/** Takes over @tree, which came from the same piece. */
void pm_coresight_grove_put(const struct pm_decoding *decoding, struct pm_coresight_tree *tree);
/** For one that is not put back. */
void pm_coresight_tree_free(struct pm_coresight_tree *tree);

#endif
