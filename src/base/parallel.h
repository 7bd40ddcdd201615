/* Running independent tasks on several threads. */
#ifndef PM_BASE_PARALLEL_H
#define PM_BASE_PARALLEL_H

#include "base/error.h"

#include <pthread.h>

#define PM_MAX_JOBS 256

/** The processors that this process may use, capped where more threads stop paying. */
unsigned pm_parallel_default_jobs(void);

/**
 * Starts a thread on another processor than the caller's, and then lets it use the same ones as
 * the caller. Left to the kernel, the two can share one processor for 20 ms while others idle.
 */
bool pm_parallel_start(pthread_t *out, void *(*function)(void *), void *argument);

/** For a lock that is held briefly: waking a thread takes longer, so this first spins a while. */
void pm_parallel_lock(pthread_mutex_t *lock);

/** Evaluates @call, which yields an error or NULL, with the mutex at @lock held. */
#define PM_LOCKED(lock, call)                            \
	__extension__({                                  \
		pthread_mutex_lock(lock);                \
		struct pm_error *locked_error_ = (call); \
		pthread_mutex_unlock(lock);              \
		locked_error_;                           \
	})

/** @worker is below the number of jobs, and no two running tasks share one. */
typedef struct pm_error *pm_parallel_task(void *context, size_t index, unsigned worker);

/**
 * Calls @task for each index below @count on up to @jobs threads, the caller's among them.
 * After a failure no further task starts, and the error of the lowest index is returned.
 */
struct pm_error *pm_parallel_for(unsigned jobs, size_t count, pm_parallel_task *task,
				 void *context);

/** Works on the indexes from @start up to, but not including, @end. */
typedef struct pm_error *pm_parallel_range_task(void *context, size_t start, size_t end);

/** The same for items too small to be a task each: a task gets a range of up to @range_size. */
struct pm_error *pm_parallel_for_ranges(unsigned jobs, size_t count, size_t range_size,
					pm_parallel_range_task *task, void *context);

#endif
