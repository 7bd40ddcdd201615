/* A process that runs now, as /proc shows it, and the files that it sees under its own root. */
#ifndef PM_OS_PROCESS_H
#define PM_OS_PROCESS_H

#include "base/buffer.h"

/* File times, start times and a recording's clock are each a little off from the others. */
#define PM_CLOCK_SLACK_S 3

struct pm_live_process {
	int32_t pid;
	int32_t leader_pid; /* differs when `pid` is only a thread */
	int32_t parent_pid;
	int32_t inner_pid; /* in its own pid namespace; the names of its JIT files hold this one */
	uint32_t uid;	   /* that it creates files as */
	uint64_t start_ticks; /* since boot; with the pid, they tell it from every other process */
	int64_t started_at_s; /* on the wall clock */
	uint64_t stack_vaddr; /* of the main thread; 0 for another user's process */
	bool has_not_execed;  /* since it was forked */
};

/** False when there is no such process, or it has ended. */
bool pm_live_process_read(int32_t pid, struct pm_live_process *out);
/** Appends the value that @name had in its environment at exec. False if unset or empty. */
bool pm_live_process_variable(int32_t pid, const char *name, struct pm_buffer *out);
/** Appends the folder, as the process names it, in which it writes its perf map. */
void pm_live_process_map_directory(int32_t pid, struct pm_buffer *out);

/** Why a file that was last changed at @changed_at_s cannot be @process's, or NULL if it can. */
const char *pm_live_process_disowns(const struct pm_live_process *process, int64_t changed_at_s,
				    uint32_t owner);

/**
 * Opens the regular file @name in the folder @directory_fd (or AT_FDCWD), but not through a final
 * symbolic link, as anyone may plant one in /tmp. -1 when there is none.
 */
int pm_open_plain_file(int directory_fd, const char *name);

/**
 * Opens the folder @path with O_PATH, as the process would find it: no link and no ".." leads out
 * of its root, as they would in a path below /proc/PID/root. -1 when there is none.
 */
int pm_live_process_open_folder(int32_t pid, const char *path);
/** Like pm_open_plain_file(), for a @path whose folder is found in that way. */
int pm_live_process_open_file(int32_t pid, const char *path);

#endif
