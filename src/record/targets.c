#include "record/targets.h"

#include "base/file.h"
#include "base/text.h"

#include <poll.h>

static uint64_t number_field(struct pm_buffer *status, const char *key)
{
	const char *digits = pm_kernel_field(pm_buffer_string(status), key);
	uint64_t number = 0;
	pm_text_scan_u64(&digits, 10, &number);
	return number;
}

static bool is_alive(pid_t pid, struct pm_buffer *status)
{
	return pm_kernel_read(status, "/proc/%d/status", pid) &&
	       (*pm_kernel_field(pm_buffer_string(status), "State") != 'Z' ||
		number_field(status, "Threads") > 1);
}

static bool is_thread_alive(pid_t tid, struct pm_buffer *status)
{
	return pm_kernel_read(status, "/proc/%d/status", tid) &&
	       *pm_kernel_field(pm_buffer_string(status), "State") != 'Z';
}

struct pm_error *pm_targets_add_thread(struct pm_targets *targets, pid_t tid)
{
	PM_SCOPED(pm_buffer) status = { 0 };
	if (!is_thread_alive(tid, &status))
		return pm_error_new(PM_ESYSTEM, "there is no thread %d", tid);
	PM_VECTOR_EACH(target, &targets->processes) {
		if (target->tid == tid)
			return NULL;
	}
	pid_t pid = (pid_t)number_field(&status, "Tgid");
	return PM_VECTOR_PUSH(&targets->processes,
			      (struct pm_target){ .pid = pid, .tid = tid, .watch_fd = -1 });
}

struct pm_error *pm_targets_add(struct pm_targets *targets, pid_t id)
{
	PM_SCOPED(pm_buffer) status = { 0 };
	if (!is_alive(id, &status))
		return pm_error_new(PM_ESYSTEM, "there is no process %d", id);
	pid_t pid = (pid_t)number_field(&status, "Tgid");
	PM_VECTOR_EACH(target, &targets->processes) {
		if (target->pid == pid)
			return NULL;
	}
	PM_TRY(PM_VECTOR_RESERVE(&targets->processes, targets->processes.count + 1));
	targets->processes.items[targets->processes.count++] =
		(struct pm_target){ .pid = pid, .watch_fd = pm_kernel_watch_process(pid) };
	return NULL;
}

static bool has_ended(const struct pm_target *target, struct pm_buffer *status)
{
	if (target->watch_fd >= 0)
		return poll(&(struct pollfd){ target->watch_fd, POLLIN }, 1, 0) > 0;
	return target->tid ? !is_thread_alive(target->tid, status) : !is_alive(target->pid, status);
}

bool pm_targets_have_ended(struct pm_targets *targets)
{
	PM_SCOPED(pm_buffer) status = { 0 };
	size_t ended = 0;
	PM_VECTOR_EACH(target, &targets->processes) {
		target->has_ended = target->has_ended || has_ended(target, &status);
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
