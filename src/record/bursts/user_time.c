#include "record/bursts/user_time.h"

#include "base/text.h"

#include <unistd.h>

/* Fields of /proc/PID/stat, by their numbers in proc(5). */
enum { NAME_FIELD = 2, USER_FIELD = 14, CHILDREN_USER_FIELD = 16 };

/** 0 for a process that is gone. */
static uint64_t read_user_ns(const struct pm_timed_process *process)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/%d/stat", process->pid);
	const char *next = strrchr(pm_buffer_string(&text), ')');
	uint64_t sum = 0;
	for (int field = NAME_FIELD + 1; next && (next = strchr(next, ' ')); field++) {
		next++;
		uint64_t clock_ticks;
		if ((field == USER_FIELD ||
		     (field == CHILDREN_USER_FIELD && process->counts_children)) &&
		    pm_text_scan_u64(&next, 10, &clock_ticks))
			sum += clock_ticks;
	}
	return sum * (PM_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct pm_error *pm_user_time_follow(struct pm_user_time *time, pid_t pid, bool counts_children)
{
	struct pm_timed_process process = { pid, counts_children };
	process.user_ns = read_user_ns(&process);
	return PM_VECTOR_PUSH(&time->processes, process);
}

uint64_t pm_user_time_take(struct pm_user_time *time)
{
	uint64_t used_ns = 0;
	size_t kept = 0;
	PM_VECTOR_EACH(process, &time->processes) {
		uint64_t user_ns = read_user_ns(process);
		if (user_ns < process->user_ns)
			continue;
		used_ns += user_ns - process->user_ns;
		process->user_ns = user_ns;
		time->processes.items[kept++] = *process;
	}
	time->processes.count = kept;
	return used_ns;
}

void pm_user_time_fini(struct pm_user_time *time)
{
	PM_VECTOR_FINI(&time->processes);
}
