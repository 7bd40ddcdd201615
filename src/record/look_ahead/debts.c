#include "record/look_ahead/debts.h"

#include "base/file.h"

#include <sys/ioctl.h>

/* This bounds the cost of a thread that does little but call the kernel. */
#define MOST_STOPS 16

/** -1 where the processor has no breakpoint to spare. */
static int open_breakpoint(const struct pm_ring *ring, const struct pm_debt *debt)
{
	const struct perf_event_attr attr = pm_ticks_breakpoint_attr(debt->vaddr);
	PM_AUTO_CLOSE int fd = pm_kernel_open_event(&attr, debt->tid, ring->cpu);
	bool fires_once = fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
			  ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
	return fires_once ? pm_file_move(&fd) : -1;
}

static size_t find(const struct pm_breakpoint_debts *debts, pid_t tid)
{
	size_t index = 0;
	while (index < PM_MAX_BREAKPOINT_DEBTS && debts->debts[index].tid != tid)
		index++;
	return index;
}

static void drop(struct pm_breakpoint_debts *debts, size_t index)
{
	if (debts->debts[index].tid)
		pm_file_close(&debts->fds[index]);
	debts->debts[index].tid = 0;
}

static void put(struct pm_breakpoint_debts *debts, struct pm_debt debt)
{
	if (++debt.stops > MOST_STOPS)
		return;
	pthread_mutex_lock(&debts->lock);
	size_t index = find(debts, debt.tid);
	if (index == PM_MAX_BREAKPOINT_DEBTS)
		index = find(debts, 0);
	if (index == PM_MAX_BREAKPOINT_DEBTS)
		index = debts->next_evicted++ % PM_MAX_BREAKPOINT_DEBTS;
	drop(debts, index);
	debts->fds[index] = open_breakpoint(debts->ring, &debt);
	if (debts->fds[index] >= 0)
		debts->debts[index] = debt;
	pthread_mutex_unlock(&debts->lock);
}

void pm_breakpoint_debts_add(struct pm_breakpoint_debts *debts, pid_t tid,
			     const struct pm_burst_summary *end, const struct pm_debt *repaid)
{
	put(debts, (struct pm_debt){ tid, end->resume_vaddr, end->left_slots,
				     repaid ? repaid->stops : 0 });
}

bool pm_breakpoint_debts_take(struct pm_breakpoint_debts *debts, const struct pm_tick *tick,
			      struct pm_debt *out)
{
	pthread_mutex_lock(&debts->lock);
	size_t index = find(debts, tick->tid);
	bool is_owed = index < PM_MAX_BREAKPOINT_DEBTS &&
		       debts->debts[index].vaddr == tick->breakpoint_vaddr;
	if (is_owed) {
		*out = debts->debts[index];
		drop(debts, index);
	}
	pthread_mutex_unlock(&debts->lock);
	return is_owed;
}

void pm_breakpoint_debts_retry(struct pm_breakpoint_debts *debts, const struct pm_debt *debt)
{
	put(debts, *debt);
}

void pm_breakpoint_debts_fini(struct pm_breakpoint_debts *debts)
{
	for (size_t i = 0; i < PM_MAX_BREAKPOINT_DEBTS; i++)
		drop(debts, i);
}
