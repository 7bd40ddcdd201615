/*
 * The two files in which /proc describes a task, that is, a process or one of its threads: `stat`
 * and `status`. proc(5) defines their fields.
 */
#ifndef PM_OS_TASK_H
#define PM_OS_TASK_H

#include "base/macros.h"

/** In place of an id: the calling process, even where /proc belongs to another pid namespace. */
#define PM_TASK_SELF INT32_MIN

/** Times are in clock ticks, of which a second has sysconf(_SC_CLK_TCK). */
struct pm_task_stat {
	char state;	     /* 'R' for runnable, 'Z' for ended but not yet waited for, and so on */
	bool has_not_execed; /* since it was forked */
	int32_t parent_pid;
	uint64_t user_ticks;
	uint64_t kernel_ticks;
	uint64_t children_user_ticks; /* of those that its process has waited for */
	uint64_t thread_count;	      /* of its process */
	uint64_t start_ticks;	      /* since boot */
	uint64_t stack_vaddr;	      /* 0 for another user's task */
	uint64_t cpu;		      /* on which it last ran */
};

/**
 * Reads the open `stat` file @fd from its start, and allocates nothing. All zeros when the task is
 * gone, or @fd is -1.
 */
struct pm_task_stat pm_task_stat_read(int fd);

/** The same for the thread @tid of process @pid, or with 0 for the whole process. */
struct pm_task_stat pm_task_stat_of(int32_t pid, int32_t tid);

struct pm_task_status {
	char state;	    /* as above; 'T' and 't' are stopped by a signal and by a tracer */
	bool has_memory;    /* false for a kernel thread, and for a task that is ending */
	bool is_unfiltered; /* seccomp is known to be off */
	int32_t pid;	    /* of its process */
	int32_t inner_pid;  /* the same, as the process's own pid namespace counts */
	int32_t parent_pid;
	int32_t tracer_tid; /* 0 when nothing traces it */
	uint32_t uid;	    /* that it creates files as */
	uint64_t thread_count;
	uint64_t blocked_signals; /* a bit for each, with signal 1 in the lowest */
	uint64_t caught_signals;
	uint64_t effective_capabilities; /* a bit for each */
	uint64_t bounding_capabilities;
};

/** All zeros when there is no task @id. */
struct pm_task_status pm_task_status_read(int32_t id);

#endif
