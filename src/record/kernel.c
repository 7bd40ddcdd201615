#include "record/kernel.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TEXT_LIMIT_BYTES PM_GIB

bool pm_kernel_read(struct pm_buffer *text, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	text->size = 0;
	PM_AUTO(pm_error) error = pm_file_read_whole(path, TEXT_LIMIT_BYTES, text);
	return !error;
}

long pm_kernel_setting(const char *path, long fallback)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	if (!pm_kernel_read(&text, "%s", path))
		return fallback;
	char *end;
	const char *start = pm_buffer_string(&text);
	long value = strtol(start, &end, 10);
	return end == start ? fallback : value;
}

const char *pm_kernel_field(const char *text, const char *key)
{
	for (const char *line = text; *line; line += *line == '\n') {
		if (pm_text_starts_with(line, key)) {
			const char *rest = line + strlen(key);
			rest += strspn(rest, " \t");
			if (*rest == ':')
				return rest + 1 + strspn(rest + 1, " \t");
		}
		line = strchrnul(line, '\n');
	}
	return "";
}

uint64_t pm_kernel_time_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * PM_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

struct pm_error *pm_kernel_online_cpus(struct pm_id_list *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	/* A minimal container may have no /sys. */
	if (!pm_kernel_read(&text, "/sys/devices/system/cpu/online"))
		pm_buffer_printf(&text, "0-%ld", PM_MAX(sysconf(_SC_NPROCESSORS_CONF), 1) - 1);
	const char *rest = pm_buffer_string(&text);
	for (uint64_t first; pm_text_scan_u64(&rest, 10, &first); rest += *rest == ',') {
		uint64_t last = first;
		rest += *rest == '-';
		pm_text_scan_u64(&rest, 10, &last);
		for (uint64_t cpu = first; cpu <= last; cpu++)
			PM_TRY(PM_VECTOR_PUSH(&out->ids, (int)cpu));
	}
	return out->ids.count ? NULL : pm_error_new(PM_ESYSTEM, "cannot list this machine's CPUs");
}

static struct pm_error *list_numbered_entries(const char *path, struct pm_id_list *out)
{
	DIR *directory = opendir(path);
	if (!directory)
		return NULL;
	struct pm_error *error = NULL;
	for (const struct dirent *entry; !error && (entry = readdir(directory));) {
		uint64_t id;
		if (pm_text_parse_u64(entry->d_name, &id))
			error = PM_VECTOR_PUSH(&out->ids, (int)id);
	}
	closedir(directory);
	return error;
}

struct pm_error *pm_kernel_processes(struct pm_id_list *out)
{
	return list_numbered_entries("/proc", out);
}

struct pm_error *pm_kernel_threads(pid_t pid, struct pm_id_list *out)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbered_entries(path, out);
}

int pm_kernel_watch_process(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool pm_kernel_raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
		return false;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

int pm_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return pm_kernel_open_member(attr, tid, cpu, -1);
}

int pm_kernel_open_member(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd)
{
	/* The kernel writes its own size into an attr that it finds too big. */
	struct perf_event_attr copy = *attr;
	for (;;) {
		int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, leader_fd,
				      PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0 || errno != EMFILE || !pm_kernel_raise_descriptor_limit())
			return fd;
	}
}
