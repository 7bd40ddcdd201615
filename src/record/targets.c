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

bool pm_targets_have_ended(struct pm_targets *targets)
{
	PM_SCOPED(pm_buffer) status = { 0 };
	size_t ended = 0;
	PM_VECTOR_EACH(target, &targets->processes) {
		struct pollfd watch = { .fd = target->watch_fd, .events = POLLIN };
		if (!target->has_ended)
			target->has_ended = watch.fd >= 0 ? poll(&watch, 1, 0) > 0 :
							    !is_alive(target->pid, &status);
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
