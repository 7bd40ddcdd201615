/* Small questions for the running kernel: its settings, clocks, CPUs, threads and perf events. */
#ifndef PM_RECORD_KERNEL_H
#define PM_RECORD_KERNEL_H

#include "base/buffer.h"
#include "base/vector.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/types.h>

#define PM_PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
#define PM_MAX_SAMPLE_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
/* The oldest attr that has every field we set, so that old readers take the file. */
#define PM_RECORDED_ATTR_SIZE PERF_ATTR_SIZE_VER5
#define PM_NS_PER_MS UINT64_C(1000000)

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
/** Replaces @text with a file of /proc or /sys. False when it cannot be read. */
bool pm_kernel_read(struct pm_buffer *text, const char *path_format, ...) PM_PRINTF(2, 3);
/** What follows "@key:" and blanks at the start of a line of @text, or "". */
const char *pm_kernel_field(const char *text, const char *key);
uint64_t pm_kernel_time_ns(clockid_t clock);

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
/** perf_event_open(2), closed on exec. Out of descriptors, it raises the soft limit once. */
int pm_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int cpu);
/** The same, in the group of @leader_fd unless that is -1, and with PERF_FLAG_ values. */
int pm_kernel_open_member(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd,
			  unsigned long flags);
/** 0 when the event can be opened, else the error number. */
int pm_kernel_try_event(const struct perf_event_attr *attr, pid_t tid, int cpu);
/** An event that is switched off, would count nothing, and takes the least permission. */
struct perf_event_attr pm_kernel_idle_event(void);
/** Whether a seccomp filter keeps perf_event_open(2) from reaching the kernel. */
bool pm_kernel_filters_events(void);

static inline bool pm_kernel_is_refusal(int number)
{
	return number == EACCES || number == EPERM;
}

#endif
