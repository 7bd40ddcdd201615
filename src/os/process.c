#include "os/process.h"

#include "base/file.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/kernel.h"
#include "os/root.h"
#include "os/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool pm_live_process_read(int32_t pid, struct pm_live_process *out)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	PM_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const struct pm_task_stat stat = pm_task_stat_read(fd);
	/* A process whose main thread has ended shows as a zombie while its other threads run. */
	if (!stat.state || (stat.state == 'Z' && stat.thread_count == 1))
		return false;
	const struct pm_task_status status = pm_task_status_read(pid);
	if (!status.pid)
		return false;
	*out = (struct pm_live_process){
		.pid = pid,
		.leader_pid = status.pid,
		.parent_pid = status.parent_pid,
		.inner_pid = status.inner_pid,
		.uid = status.uid,
		.start_ticks = stat.start_ticks,
		.started_at_s =
			pm_clock_booted_at_s() + (int64_t)stat.start_ticks / sysconf(_SC_CLK_TCK),
		.stack_vaddr = stat.stack_vaddr,
		.has_not_execed = stat.has_not_execed,
	};
	return true;
}

bool pm_live_process_variable(int32_t pid, const char *name, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/%d/environ", pid);
	const char *first = pm_buffer_string(&text);
	size_t length = strlen(name);
	for (size_t at = 0; !text.failed && at < text.size; at += strlen(first + at) + 1) {
		const char *entry = first + at;
		if (pm_text_starts_with(entry, name) && entry[length] == '=' && entry[length + 1]) {
			pm_buffer_text(out, entry + length + 1);
			return true;
		}
	}
	return false;
}

void pm_live_process_map_directory(int32_t pid, struct pm_buffer *out)
{
	if (!pm_live_process_variable(pid, "DOTNET_PerfMapJitDumpPath", out) &&
	    !pm_live_process_variable(pid, "COMPlus_PerfMapJitDumpPath", out))
		pm_buffer_text(out, "/tmp");
}

const char *pm_live_process_disowns(const struct pm_live_process *process, int64_t changed_at_s,
				    uint32_t owner)
{
	if (changed_at_s + PM_CLOCK_SLACK_S < process->started_at_s)
		return "older than the process";
	return owner == process->uid || !owner || owner == geteuid() ? NULL : "another user's";
}

int pm_open_plain_file(int directory_fd, const char *name)
{
	struct stat status;
	if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    !S_ISREG(status.st_mode))
		return -1;
	PM_AUTO_CLOSE int fd = openat(directory_fd, name,
				      O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
		return -1;
	return pm_file_move(&fd);
}

/** Opens the process's "root" or "cwd". Once the main thread has ended, only the others show it. */
static int open_place(int32_t pid, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	PM_SCOPED(pm_id_list) threads = { 0 };
	if (fd < 0 && errno == ENOENT)
		pm_error_free(pm_kernel_threads(pid, &threads));
	for (size_t i = 0; fd < 0 && i < threads.ids.count; i++) {
		snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, threads.ids.items[i],
			 name);
		fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	return fd;
}

int pm_live_process_open_folder(int32_t pid, const char *path)
{
	PM_AUTO_CLOSE int root_fd = open_place(pid, "root");
	PM_AUTO_CLOSE int start_fd = *path == '/' ? -1 : open_place(pid, "cwd");
	PM_AUTO_CLOSE int fd = pm_root_resolve(root_fd, start_fd, path);
	return fd < 0 ? -1 : openat(fd, ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int pm_live_process_open_file(int32_t pid, const char *path)
{
	const char *name = pm_text_base_name(path);
	PM_AUTO_FREE char *folder = strndup(path, (size_t)(name - path));
	PM_AUTO_CLOSE int fd = folder ? pm_live_process_open_folder(pid, folder) : -1;
	return fd < 0 ? -1 : pm_open_plain_file(fd, name);
}
