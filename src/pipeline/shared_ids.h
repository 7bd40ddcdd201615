/*
 * The location ids that any worker has learnt, which the others read without a lock. Otherwise the
 * time under the profile's lock would grow with the number of workers. All zeros is empty.
 */
#ifndef PM_PIPELINE_SHARED_IDS_H
#define PM_PIPELINE_SHARED_IDS_H

#include "base/error.h"

struct pm_shared_ids {
	_Atomic(struct pm_shared_id_table *) table;
};

/** For any thread at any time. It may miss what is being added. @owner is not NULL. */
bool pm_shared_ids_find(const struct pm_shared_ids *ids, const void *owner, uint64_t offset,
			uint32_t *out);
/** For one thread at a time. Past a limit, nothing more is kept. */
struct pm_error *pm_shared_ids_add(struct pm_shared_ids *ids, const void *owner, uint64_t offset,
				   uint32_t id);
void pm_shared_ids_fini(struct pm_shared_ids *ids);

#endif
