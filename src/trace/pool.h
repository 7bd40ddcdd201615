/*
 * Decodes the pieces of all streams on several threads, a little ahead of their use. One thread at
 * a time takes the results, and decodes too while it has to wait.
 */
#ifndef PM_TRACE_POOL_H
#define PM_TRACE_POOL_H

#include "trace/piece.h"

struct pm_piece_pool;

/** Fails with PM_EUNSUPPORTED if the decoder's library is missing. */
struct pm_error *pm_piece_pool_open(const struct pm_trace_source *source,
				    struct pm_piece_pool **out);
void pm_piece_pool_close(struct pm_piece_pool *pool);

/** Lends the next output of the stream at @index, until the next call for it. NULL at its end. */
struct pm_error *pm_piece_pool_next(struct pm_piece_pool *pool, size_t index,
				    const struct pm_piece **out);
/** How many bytes of trace lie in the pieces that have been taken. */
uint64_t pm_piece_pool_progress(const struct pm_piece_pool *pool);

#endif
