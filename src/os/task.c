#include "os/task.h"

#include "base/file.h"
#include "base/text.h"
#include "os/kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define FLAG_FORKED_WITHOUT_EXEC 0x40

/* Fields count from 1, as in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_KERNEL_TIME = 15,
	STAT_CHILDREN_USER_TIME = 16,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_STACK = 28,
	STAT_CPU = 39
};

struct pm_task_stat pm_task_stat_read(int fd)
{
	char text[1024];
	ssize_t size = fd < 0 ? 0 : pread(fd, text, sizeof(text) - 1, 0);
	text[PM_MAX(size, 0)] = '\0';
	/* The second field is the name in parentheses, which may itself hold any character. */
	const char *next = strrchr(text, ')');
	if (!next || next[1] != ' ')
		return (struct pm_task_stat){ 0 };
	char state = next[2];
	uint64_t numbers[STAT_CPU + 1] = { 0 };
	for (int field = STAT_STATE; field <= STAT_CPU && (next = strchr(next, ' ')); field++) {
		next++;
		pm_text_scan_u64(&next, 10, &numbers[field]);
	}
	return (struct pm_task_stat){ .state = state,
				      .has_not_execed =
					      numbers[STAT_FLAGS] & FLAG_FORKED_WITHOUT_EXEC,
				      .parent_pid = (int32_t)numbers[STAT_PARENT],
				      .user_ticks = numbers[STAT_USER_TIME],
				      .kernel_ticks = numbers[STAT_KERNEL_TIME],
				      .children_user_ticks = numbers[STAT_CHILDREN_USER_TIME],
				      .thread_count = numbers[STAT_THREADS],
				      .start_ticks = numbers[STAT_START_TIME],
				      .stack_vaddr = numbers[STAT_STACK],
				      .cpu = numbers[STAT_CPU] };
}

struct pm_task_stat pm_task_stat_of(int32_t pid, int32_t tid)
{
	char path[64];
	if (tid)
		snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
	else
		snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	PM_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return pm_task_stat_read(fd);
}

/** The last of the numbers on the line @key, which have tabs between them, or 0. */
static uint64_t last_number(const char *status, const char *key, unsigned base)
{
	uint64_t number = 0;
	for (const char *next = pm_kernel_field(status, key);
	     pm_text_scan_u64(&next, base, &number) && *next == '\t';)
		next++;
	return number;
}

struct pm_task_status pm_task_status_read(int32_t id)
{
	PM_SCOPED(pm_buffer) buffer = { 0 };
	pm_kernel_read(&buffer, id == PM_TASK_SELF ? "/proc/self/status" : "/proc/%d/status", id);
	const char *text = pm_buffer_string(&buffer);
	/* A kernel without pid namespaces has no line NStgid. */
	const char *inner_key = *pm_kernel_field(text, "NStgid") ? "NStgid" : "Tgid";
	return (struct pm_task_status){
		.state = *pm_kernel_field(text, "State"),
		.has_memory = *pm_kernel_field(text, "VmSize"),
		.is_unfiltered = *pm_kernel_field(text, "Seccomp") == '0',
		.pid = (int32_t)last_number(text, "Tgid", 10),
		.inner_pid = (int32_t)last_number(text, inner_key, 10),
		.parent_pid = (int32_t)last_number(text, "PPid", 10),
		.tracer_tid = (int32_t)last_number(text, "TracerPid", 10),
		.uid = (uint32_t)last_number(text, "Uid", 10),
		.thread_count = last_number(text, "Threads", 10),
		.blocked_signals = last_number(text, "SigBlk", 16),
		.caught_signals = last_number(text, "SigCgt", 16),
		.effective_capabilities = last_number(text, "CapEff", 16),
		.bounding_capabilities = last_number(text, "CapBnd", 16),
	};
}
