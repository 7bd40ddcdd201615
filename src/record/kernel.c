#include "record/kernel.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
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

const char *pm_kernel_cpus(const char *state, struct pm_buffer *text)
{
	/* A minimal container may have no /sys. */
	if (!pm_kernel_read(text, "/sys/devices/system/cpu/%s", state))
		pm_buffer_printf(text, "0-%ld", PM_MAX(sysconf(_SC_NPROCESSORS_CONF), 1) - 1);
	text->size = strcspn(pm_buffer_string(text), "\n");
	return pm_buffer_string(text);
}

/** Steps over "3" or "0-7", and the comma after it. */
static bool scan_range(const char **list, uint64_t *out_first, uint64_t *out_last)
{
	const char *rest = *list;
	if (!pm_text_scan_u64(&rest, 10, out_first))
		return false;
	*out_last = *out_first;
	bool is_range = *rest == '-';
	rest += is_range;
	if (is_range && !pm_text_scan_u64(&rest, 10, out_last))
		return false;
	if (*out_first > *out_last || *out_last > INT_MAX)
		return false;
	*list = rest + (*rest == ',');
	return true;
}

bool pm_cpu_list_has(const char *list, int cpu)
{
	for (uint64_t first, last; list && scan_range(&list, &first, &last);) {
		if ((uint64_t)cpu >= first && (uint64_t)cpu <= last)
			return true;
	}
	return !list;
}

int pm_cpu_list_last(const char *list)
{
	int highest = -1;
	for (uint64_t first, last; scan_range(&list, &first, &last);)
		highest = PM_MAX(highest, (int)last);
	return *list ? -1 : highest;
}

struct pm_error *pm_kernel_list_folder(const char *path, struct pm_buffer *out)
{
	DIR *directory = opendir(path);
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_name[0] != '.')
			pm_buffer_printf(out, "%s\n", entry->d_name);
	}
	if (directory)
		closedir(directory);
	pm_buffer_u8(out, 0);
	return pm_buffer_check(out);
}

static struct pm_error *list_numbered_entries(const char *path, struct pm_id_list *out)
{
	PM_SCOPED(pm_buffer) names = { 0 };
	PM_TRY(pm_kernel_list_folder(path, &names));
	for (char *rest = (char *)names.data, *name; (name = strsep(&rest, "\n"));) {
		uint64_t id;
		if (pm_text_parse_u64(name, &id))
			PM_TRY(PM_VECTOR_PUSH(&out->ids, (int)id));
	}
	return NULL;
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

bool pm_kernel_owner(pid_t pid, uid_t *out)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", pid);
	struct stat status;
	if (stat(path, &status) != 0)
		return false;
	*out = status.st_uid;
	return true;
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
	return pm_kernel_open_member(attr, tid, cpu, -1, 0);
}

int pm_kernel_open_member(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd,
			  unsigned long flags)
{
	/* The kernel writes its own size into an attr that it finds too big. */
	struct perf_event_attr copy = *attr;
	for (;;) {
		int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, leader_fd,
				      flags | PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0 || errno != EMFILE || !pm_kernel_raise_descriptor_limit())
			return fd;
	}
}

int pm_kernel_try_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	PM_AUTO_CLOSE int fd = pm_kernel_open_event(attr, tid, cpu);
	return fd < 0 ? errno : 0;
}

struct perf_event_attr pm_kernel_idle_event(void)
{
	return (struct perf_event_attr){ .size = PM_RECORDED_ATTR_SIZE,
					 .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = 1,
					 .exclude_kernel = 1 };
}

bool pm_kernel_filters_events(void)
{
	/* The kernel answers an unknown flag with EINVAL, before it looks at who asks. */
	const unsigned long unknown_flag = 1UL << 31;
	const struct perf_event_attr idle = pm_kernel_idle_event();
	PM_AUTO_CLOSE int fd = pm_kernel_open_member(&idle, 0, -1, -1, unknown_flag);
	if (fd >= 0)
		return false;
	return pm_kernel_is_refusal(errno) ||
	       (errno == ENOSYS && access(PM_PARANOID_PATH, F_OK) == 0);
}
