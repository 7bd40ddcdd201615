/* Lazy work that the first thread to ask does, and that all may then read without a lock. */
#ifndef PM_BASE_ONCE_H
#define PM_BASE_ONCE_H

#include "base/macros.h"

#include <pthread.h>
#include <stdatomic.h>

struct pm_once {
	pthread_mutex_t lock;
	atomic_bool is_done;
};

static inline void pm_once_init(struct pm_once *once)
{
	pthread_mutex_init(&once->lock, NULL);
	atomic_init(&once->is_done, false);
}

/** True for the one caller that is to do the work and call pm_once_end(). Others wait for it. */
static inline bool pm_once_begin(struct pm_once *once)
{
	if (PM_LIKELY(atomic_load_explicit(&once->is_done, memory_order_acquire)))
		return false;
	pthread_mutex_lock(&once->lock);
	if (!atomic_load_explicit(&once->is_done, memory_order_relaxed))
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void pm_once_end(struct pm_once *once)
{
	atomic_store_explicit(&once->is_done, true, memory_order_release);
	pthread_mutex_unlock(&once->lock);
}

static inline void pm_once_fini(struct pm_once *once)
{
	pthread_mutex_destroy(&once->lock);
}

#endif
