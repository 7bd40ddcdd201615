/* Small questions for the running kernel: its files in /proc and /sys, its CPUs and processes. */
#ifndef PM_OS_KERNEL_H
#define PM_OS_KERNEL_H

#include "base/buffer.h"
#include "base/vector.h"

#include <sys/types.h>

/** CPU numbers, or process or thread ids. */
struct pm_id_list {
	PM_VECTOR(int) ids;
};

static inline void pm_id_list_fini(struct pm_id_list *list)
{
	PM_VECTOR_FINI(&list->ids);
}

/** The number that a file of /proc or /sys starts with, or @fallback. */
long pm_kernel_setting(const char *path, long fallback);
/** Replaces @text with a file of /proc or /sys. False, with @text empty, if that fails. */
bool pm_kernel_read(struct pm_buffer *text, const char *path_format, ...) PM_PRINTF(2, 3);
/** What follows "@key:" and blanks at the start of a line of @text, or "". */
const char *pm_kernel_field(const char *text, const char *key);

/** Fills @out with a line for each entry of a folder, and a NUL. A missing folder has none. */
struct pm_error *pm_kernel_list_folder(const char *path, struct pm_buffer *out);

/** The CPUs that are in @state, "online" or "present", as a list such as "0-3,8" in @text. */
const char *pm_kernel_cpus(const char *state, struct pm_buffer *text);
/** Whether such a list has @cpu. NULL has them all. */
bool pm_cpu_list_has(const char *list, int cpu);
/** The highest number in such a list, or -1 if it is none. */
int pm_cpu_list_last(const char *list);

/* These append, and add nothing for a process that is gone. */
struct pm_error *pm_kernel_processes(struct pm_id_list *out);
struct pm_error *pm_kernel_threads(pid_t pid, struct pm_id_list *out);
/** The user as whom @pid runs. False when it is gone. */
bool pm_kernel_owner(pid_t pid, uid_t *out);

/** A descriptor that becomes readable when @pid ends, or -1 (before Linux 5.3). */
int pm_kernel_watch_process(pid_t pid);
/** Raises the soft limit to the hard one. False when it is there already. */
bool pm_kernel_raise_descriptor_limit(void);

#endif
