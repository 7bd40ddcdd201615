/*
 * Preloaded, this stands in for perf_event_open(2) and sysfs on processors that are not here.
 *
 *   STAND_IN_MODEL  the processor, whose rules follow Linux's kernel/events/core.c,
 *                   arch/x86/events/ and drivers/perf/
 *   STAND_IN_ROOT   a folder whose sys/ and proc/ replace the files that describe it
 *   STAND_IN_LOG    gets a line for each event that is connected to a ring
 *   STAND_IN_LAST_CPU  the CPU on which everything seems to run
 *   STAND_IN_USER   if set, the caller is unprivileged, at kernel.perf_event_paranoid 2
 *
 * What the rules accept is opened for real as a timer or an idle event, and never on more than one
 * process: for the whole system, it is the caller itself.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define BRANCH(kind) PERF_SAMPLE_BRANCH_##kind
#define TRANSACTIONS (BRANCH(ABORT_TX) | BRANCH(IN_TX) | BRANCH(NO_TX))

enum { OTHER_CORE_TYPE = 10, IBS_TYPE = 11, FIRST_SMALL_CORE = 2, BRS_DEPTH = 16 };

static char descriptions[1024][320];

static bool is(const char *model)
{
	return strcmp(getenv("STAND_IN_MODEL"), model) == 0;
}

static const char *moved(const char *path, char *room)
{
	if (strncmp(path, "/sys/bus/event_source/", 22) && strcmp(path, "/proc/cpuinfo") &&
	    strcmp(path, "/sys/devices/system/cpu/online") &&
	    strcmp(path, "/sys/devices/system/cpu/present"))
		return path;
	snprintf(room, PATH_MAX, "%s%s", getenv("STAND_IN_ROOT"), path);
	return room;
}

int stat64(const char *path, struct stat64 *status)
{
	char room[PATH_MAX];
	return fstatat64(AT_FDCWD, moved(path, room), status, 0);
}

int open64(const char *path, int flags, ...)
{
	va_list arguments;
	va_start(arguments, flags);
	mode_t mode = va_arg(arguments, mode_t);
	va_end(arguments);
	char room[PATH_MAX];
	return openat64(AT_FDCWD, moved(path, room), flags, mode);
}

DIR *opendir(const char *path)
{
	char room[PATH_MAX];
	return NEXT(opendir)(moved(path, room));
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static int judge_intel(const struct perf_event_attr *attr, int cpu)
{
	bool is_small = is("hybrid") && cpu >= FIRST_SMALL_CORE;
	if (!is_generic(attr) && attr->type != (is_small ? OTHER_CORE_TYPE : PERF_TYPE_RAW))
		return ENOENT;
	/* Gracemont has no counter for the misses of its first cache. */
	if (is_small && attr->type == PERF_TYPE_HW_CACHE && attr->config == 0x10000)
		return ENOENT;
	if (is("guest") && (attr->precise_ip || attr->branch_sample_type))
		return EOPNOTSUPP;
	return 0;
}

static int judge_ibs(const struct perf_event_attr *attr, pid_t pid)
{
	bool filters = is("zen4") && (attr->config2 & 1);
	if (attr->branch_sample_type)
		return EOPNOTSUPP;
	if (attr->exclude_guest || attr->exclude_host || attr->exclude_idle)
		return EINVAL;
	if (!filters && (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv))
		return EINVAL;
	/* Zen 2 stands for a kernel before 6.2 too, where IBS follows no thread. */
	return is("zen2") && pid != -1 ? EINVAL : 0;
}

static int judge_amd(const struct perf_event_attr *attr, pid_t pid)
{
	if (attr->type == IBS_TYPE)
		return judge_ibs(attr, pid);
	if (!is_generic(attr) && attr->type != PERF_TYPE_RAW)
		return ENOENT;
	bool is_raw = attr->type == PERF_TYPE_RAW;
	bool has_ibs_form = is_raw ? attr->config == 0x76 || attr->config == 0xc1 :
				     attr->type == PERF_TYPE_HARDWARE && !attr->config;
	if (attr->precise_ip)
		return attr->precise_ip > 2 ? EOPNOTSUPP :
		       has_ibs_form	    ? judge_ibs(attr, pid) :
					      ENOENT;
	__u64 kinds = attr->branch_sample_type & ~(__u64)BRANCH(PLM_ALL);
	if (!kinds)
		return 0;
	if (is("zen2"))
		return EOPNOTSUPP;
	if (is("zen3"))
		return is_raw && attr->config == 0xc4 && !attr->freq &&
				       attr->sample_period > BRS_DEPTH && kinds == BRANCH(ANY) ?
			       0 :
			       EINVAL;
	__u64 lacking = TRANSACTIONS | BRANCH(CALL_STACK) | BRANCH(NO_FLAGS) | BRANCH(NO_CYCLES);
	return kinds & lacking ? EOPNOTSUPP : 0;
}

static int judge_brbe(const struct perf_event_attr *attr)
{
	if (!is_generic(attr) && attr->type != PERF_TYPE_RAW && attr->type != OTHER_CORE_TYPE)
		return ENOENT;
	if (attr->branch_sample_type &&
	    (attr->exclude_host ||
	     (attr->branch_sample_type & (TRANSACTIONS | BRANCH(CALL_STACK)))))
		return EOPNOTSUPP;
	return 0;
}

static int judge_permission(const struct perf_event_attr *attr, pid_t pid)
{
	__u64 levels = attr->branch_sample_type & BRANCH(PLM_ALL);
	/* Without levels of their own, branches get the event's. */
	bool sees_kernel_branches =
		attr->branch_sample_type && (levels ? levels != BRANCH(USER) : !attr->exclude_hv);
	return !attr->exclude_kernel || sees_kernel_branches || pid == -1 ? EACCES : 0;
}

static int judge(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	if (flags & ~(unsigned long)(PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP))
		return EINVAL;
	if (attr->branch_sample_type && !(attr->branch_sample_type & ~(__u64)BRANCH(PLM_ALL)))
		return EINVAL;
	if (getenv("STAND_IN_USER") && judge_permission(attr, pid))
		return EACCES;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->branch_sample_type ? EOPNOTSUPP : 0;
	if (is("none"))
		return ENOENT;
	if (is("brbe"))
		return judge_brbe(attr);
	return strncmp(getenv("STAND_IN_MODEL"), "zen", 3) ? judge_intel(attr, cpu) :
							     judge_amd(attr, pid);
}

static void describe(int fd, const struct perf_event_attr *attr, pid_t pid, int cpu, bool is_cgroup)
{
	snprintf(descriptions[fd], sizeof(descriptions[fd]),
		 "pid=%d cpu=%d type=%u config=%llu config1=%llu config2=%llu %s=%llu "
		 "sample_type=%llu branches=%llu exclude_user=%d exclude_kernel=%d "
		 "exclude_guest=%d precise_ip=%d mmap=%d cgroup=%d\n",
		 is_cgroup ? -1 : pid, cpu, attr->type, attr->config, attr->config1, attr->config2,
		 attr->freq ? "freq" : "period", attr->sample_period, attr->sample_type,
		 attr->branch_sample_type, attr->exclude_user, attr->exclude_kernel,
		 attr->exclude_guest, attr->precise_ip, attr->mmap, is_cgroup);
}

/** The last CPU of the model runs everything: the test keeps it all on one real CPU. */
static long open_event(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader,
		       unsigned long flags)
{
	bool is_cgroup = flags & PERF_FLAG_PID_CGROUP;
	if ((errno = judge(attr, is_cgroup ? -1 : pid, cpu, flags)))
		return -1;
	bool is_silent = cpu != atoi(getenv("STAND_IN_LAST_CPU"));
	struct perf_event_attr real = *attr;
	if (attr->type != PERF_TYPE_SOFTWARE)
		real.config = PERF_COUNT_SW_CPU_CLOCK;
	if (is_silent || attr->branch_sample_type)
		real.config = PERF_COUNT_SW_DUMMY;
	if (is_silent)
		real.mmap = real.mmap2 = real.comm = real.task = real.context_switch = 0;
	real.type = PERF_TYPE_SOFTWARE;
	real.sample_type &= ~(__u64)PERF_SAMPLE_BRANCH_STACK;
	real.branch_sample_type = real.precise_ip = real.exclude_user = 0;
	real.exclude_kernel = real.exclude_callchain_kernel = 1;
	long fd = NEXT(syscall)(SYS_perf_event_open, &real, is_cgroup || pid == -1 ? 0 : pid,
				cpu < 0 ? -1 : sched_getcpu(), leader, PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0 && fd < 1024)
		describe((int)fd, attr, pid, cpu, is_cgroup);
	return fd;
}

long syscall(long number, ...)
{
	va_list list;
	va_start(list, number);
	long words[6];
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event((void *)words[0], (pid_t)words[1], (int)words[2], (int)words[3],
				  (unsigned long)words[4]);
	return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list list;
	va_start(list, request);
	void *argument = va_arg(list, void *);
	va_end(list);
	if (request == PERF_EVENT_IOC_SET_OUTPUT && fd < 1024) {
		FILE *log = fopen(getenv("STAND_IN_LOG"), "ae");
		fputs(descriptions[fd], log);
		fclose(log);
	}
	return (int)NEXT(syscall)(SYS_ioctl, fd, request, argument);
}
