#include "os/process.h"

#include "base/file.h"
#include "base/text.h"
#include "os/root.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_PROC_FILE_BYTES (16 * PM_MIB)
#define STATE_FIELD 3
#define FLAGS_FIELD 9
#define THREAD_COUNT_FIELD 20
#define START_TIME_FIELD 22
#define STACK_FIELD 28
#define FLAG_FORKED_WITHOUT_EXEC 0x40

const char *pm_live_process_file(int32_t pid, const char *name, struct pm_buffer *text)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	text->size = 0;
	PM_AUTO(pm_error) error = pm_file_read_whole(path, MAX_PROC_FILE_BYTES, text);
	if (error)
		text->size = 0;
	return pm_buffer_string(text);
}

/** The last number on the line of /proc/PID/status that @key starts. */
static uint64_t last_number(const char *status, const char *key, uint64_t fallback)
{
	const char *next = strstr(status, key);
	uint64_t number = fallback;
	for (next = next ? next + strlen(key) : ""; *next == '\t';) {
		next++;
		if (!pm_text_scan_u64(&next, 10, &number))
			break;
	}
	return number;
}

/** Fields count from 1, as in proc(5). The second is the name, which may hold anything. */
static const char *stat_field(const char *line, unsigned number)
{
	const char *next = strrchr(line, ')');
	for (unsigned field = 2; next && field < number; field++)
		next = strchr(next + 1, ' ');
	return next ? next + 1 : "";
}

static uint64_t stat_number(const char *line, unsigned number)
{
	const char *digits = stat_field(line, number);
	uint64_t value;
	return pm_text_scan_u64(&digits, 10, &value) ? value : 0;
}

bool pm_live_process_read(int32_t pid, struct pm_live_process *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	struct pm_live_process process = { .pid = pid };
	const char *line = pm_live_process_file(pid, "stat", &text);
	const char *start = stat_field(line, START_TIME_FIELD);
	bool has_ended = *stat_field(line, STATE_FIELD) == 'Z' &&
			 pm_text_starts_with(stat_field(line, THREAD_COUNT_FIELD), "1 ");
	if (has_ended || !pm_text_scan_u64(&start, 10, &process.start_ticks))
		return false;
	process.stack_vaddr = stat_number(line, STACK_FIELD);
	process.has_not_execed = stat_number(line, FLAGS_FIELD) & FLAG_FORKED_WITHOUT_EXEC;
	struct timespec uptime;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	process.started_at_s =
		time(NULL) - uptime.tv_sec + (int64_t)process.start_ticks / sysconf(_SC_CLK_TCK);
	const char *status = pm_live_process_file(pid, "status", &text);
	process.inner_pid = (int32_t)last_number(status, "\nNStgid:", (uint64_t)pid);
	process.leader_pid = (int32_t)last_number(status, "\nTgid:", (uint64_t)pid);
	process.parent_pid = (int32_t)last_number(status, "\nPPid:", 0);
	process.uid = (uint32_t)last_number(status, "\nUid:", 0);
	*out = process;
	return true;
}

bool pm_live_process_variable(int32_t pid, const char *name, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	const char *first = pm_live_process_file(pid, "environ", &text);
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

int pm_jit_open_plain(int directory_fd, const char *name)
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

/** Once the main thread has ended, only the others still show the process's places. */
static int open_place_of_thread(int32_t pid, const char *name)
{
	char path[NAME_MAX + 64];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *threads = opendir(path);
	if (!threads)
		return -1;
	int fd = -1;
	for (const struct dirent *thread; fd < 0 && (thread = readdir(threads));) {
		snprintf(path, sizeof(path), "%s/%s", thread->d_name, name);
		fd = openat(dirfd(threads), path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	closedir(threads);
	return fd;
}

static int open_place(int32_t pid, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 && errno == ENOENT ? open_place_of_thread(pid, name) : fd;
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
	return fd < 0 ? -1 : pm_jit_open_plain(fd, name);
}
