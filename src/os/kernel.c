#include "os/kernel.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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
	if (error)
		text->size = 0;
	return !error;
}

long pm_kernel_setting(const char *path, long fallback)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "%s", path);
	char *end;
	const char *start = pm_buffer_string(&text);
	long value = strtol(start, &end, 10);
	return end == start ? fallback : value;
}

const char *pm_kernel_field(const char *text, const char *key)
{
	for (const char *at = text; (at = strstr(at, key)); at++) {
		const char *rest = at + strlen(key);
		rest += strspn(rest, " \t");
		if ((at == text || at[-1] == '\n') && *rest == ':')
			return rest + 1 + strspn(rest + 1, " \t");
	}
	return "";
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
