#include "record/targets.h"

#include "base/file.h"
#include "os/task.h"

#include <poll.h>

/** A process whose main thread has ended shows as a zombie while its other threads run. */
static bool is_alive(struct pm_task_status status, bool as_process)
{
	return status.state && (status.state != 'Z' || (as_process && status.thread_count > 1));
}

struct pm_error *pm_targets_add(struct pm_targets *targets, pid_t id, bool is_thread)
{
	const struct pm_task_status status = pm_task_status_read(id);
	if (!is_alive(status, !is_thread))
		return pm_error_new(PM_ESYSTEM, "there is no %s %d",
				    is_thread ? "thread" : "process", id);
	struct pm_target added = { .pid = status.pid, .tid = is_thread ? id : 0 };
	PM_VECTOR_EACH(target, &targets->processes) {
		if (target->pid == added.pid && target->tid == added.tid)
			return NULL;
	}
	PM_TRY(PM_VECTOR_RESERVE(&targets->processes, targets->processes.count + 1));
	added.watch_fd = is_thread ? -1 : pm_kernel_watch_process(added.pid);
	targets->processes.items[targets->processes.count++] = added;
	return NULL;
}

static bool has_ended(const struct pm_target *target)
{
	if (target->watch_fd >= 0)
		return poll(&(struct pollfd){ target->watch_fd, POLLIN }, 1, 0) > 0;
	return !is_alive(pm_task_status_read(target->tid ? target->tid : target->pid),
			 !target->tid);
}

bool pm_targets_have_ended(struct pm_targets *targets)
{
	size_t ended = 0;
	PM_VECTOR_EACH(target, &targets->processes) {
		target->has_ended = target->has_ended || has_ended(target);
		if (target->has_ended)
			pm_file_close(&target->watch_fd);
		ended += target->has_ended;
	}
	return ended && ended == targets->processes.count;
}

void pm_targets_fini(struct pm_targets *targets)
{
	PM_VECTOR_EACH(target, &targets->processes)
		pm_file_close(&target->watch_fd);
	PM_VECTOR_FINI(&targets->processes);
}
