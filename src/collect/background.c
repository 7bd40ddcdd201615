#include "collect/background.h"

#include "base/file.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/process.h"
#include "os/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define EXIT_POLL_MS 20 /* each turn of a wait is a thread switch that may be recorded */
#define EXIT_POLLS 100
#define LONGEST_SUSPENSION_MS 2000
/* The collector sleeps for at most 10 s at a time, while a runtime ends its trace. */
#define LONGEST_STANDSTILL_MS 12000

/* The collecting process locks the first byte of the lock file, and `stop` the second. */
enum role { COLLECTOR, STOPPER };

static struct flock lock_of(enum role role)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = role, .l_len = 1
	};
}

static struct pm_error *name_folders(struct pm_background *background)
{
	const char *directory = pm_file_temporary_directory();
	PM_AUTO_FREE char *absolute = realpath(directory, NULL);
	if (!absolute)
		return pm_error_system(errno, "cannot use %s (set TMPDIR)", directory);
	char *path;
	PM_TRY_ALLOC(asprintf(&path, "%s/perfmill-session-%u", absolute, geteuid()) >= 0);
	background->path = path;
	PM_TRY_ALLOC(asprintf(&path, "%s/data", background->path) >= 0);
	background->data_path = path;
	return NULL;
}

/** The folder's name is easy to guess, so someone else may have made it first. */
static struct pm_error *open_lock(struct pm_background *background)
{
	PM_AUTO_CLOSE int fd =
		open(background->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (fd < 0 && errno == ENOENT)
		return pm_error_new(PM_EEMPTY, "no collection has been started; run `start NAME` "
					       "first, as the same user and with the same TMPDIR");
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid() ||
	    (status.st_mode & 077))
		return pm_error_new(PM_EREFUSED,
				    "%s is not a private folder of yours; remove it, or set TMPDIR",
				    background->path);
	background->lock_fd = openat(fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return background->lock_fd < 0 ? pm_error_system(errno, "%s", background->path) : NULL;
}

struct pm_error *pm_background_create(struct pm_background *background)
{
	PM_TRY(name_folders(background));
	if (mkdir(background->path, 0700) != 0 && errno != EEXIST)
		return pm_error_system(errno, "cannot create %s (set TMPDIR)", background->path);
	PM_TRY(open_lock(background));
	struct flock lock = lock_of(COLLECTOR);
	if (fcntl(background->lock_fd, F_SETLK, &lock) != 0 ||
	    access(background->data_path, F_OK) == 0)
		return pm_error_new(PM_EREFUSED, "a collection has been started already; run `stop "
						 "NAME` first, or set TMPDIR to run a second one");
	if (mkdir(background->data_path, 0700) == 0)
		return NULL;
	struct pm_error *error = pm_error_system(errno, "cannot create %s", background->data_path);
	pm_folder_remove(background->path);
	return error;
}

/** A process gives up its locks a moment before it is gone. */
static void wait_for_exit(pid_t pid)
{
	struct pm_live_process process;
	for (int polls = 0; polls < EXIT_POLLS && pm_live_process_read(pid, &process); polls++)
		poll(NULL, 0, EXIT_POLL_MS);
}

static bool is_suspended(pid_t pid)
{
	char state = pm_task_status_read(pid).state;
	return state == 'T' || state == 't';
}

/** Takes the collector's lock. Its last steps may be long, so this waits for as long as it runs. */
static struct pm_error *wait_for_collector(const struct pm_background *background, pid_t pid)
{
	const struct flock lock = lock_of(COLLECTOR);
	uint64_t last_active_ms = pm_monotonic_ms();
	uint64_t last_unsuspended_ms = last_active_ms;
	uint64_t used_ns = 0;
	while (fcntl(background->lock_fd, F_SETLK, &lock) != 0) {
		if (errno != EAGAIN && errno != EACCES)
			return pm_error_system(errno, "%s", background->path);
		uint64_t earlier_ns = used_ns;
		used_ns = pm_clock_cpu_time_ns(pid);
		if (used_ns != earlier_ns)
			last_active_ms = pm_monotonic_ms();
		/* A debugger may hold the main thread alone, while the others use time. */
		if (!is_suspended(pid))
			last_unsuspended_ms = pm_monotonic_ms();
		if (pm_monotonic_ms() - last_unsuspended_ms > LONGEST_SUSPENSION_MS)
			return pm_error_new(PM_EREFUSED,
					    "the collecting process, pid %d, is suspended, as by a "
					    "debugger; let it go on, and run `stop` again",
					    pid);
		if (pm_monotonic_ms() - last_active_ms > LONGEST_STANDSTILL_MS)
			return pm_error_new(
				PM_EREFUSED,
				"the collecting process, pid %d, has not run for %d s, as "
				"in a frozen cgroup or a paused container; let it go on, "
				"and run `stop` again",
				pid, LONGEST_STANDSTILL_MS / 1000);
		poll(NULL, 0, EXIT_POLL_MS);
	}
	return NULL;
}

struct pm_error *pm_background_stop(struct pm_background *background)
{
	PM_TRY(name_folders(background));
	PM_TRY(open_lock(background));
	struct flock lock = lock_of(STOPPER);
	if (fcntl(background->lock_fd, F_SETLK, &lock) != 0)
		return pm_error_new(PM_EREFUSED, "another `stop` is at work on the collection");
	struct flock holder = lock_of(COLLECTOR);
	if (fcntl(background->lock_fd, F_GETLK, &holder) != 0)
		return pm_error_system(errno, "%s", background->path);
	bool is_running = holder.l_type != F_UNLCK;
	if (is_running && (holder.l_pid <= 0 || kill(holder.l_pid, SIGTERM) != 0) && errno != ESRCH)
		return pm_error_new(PM_EREFUSED,
				    "the collecting process is out of reach; run `stop` "
				    "where `start` was run");
	/* After SIGSTOP, it would not see the request. */
	if (is_running && holder.l_pid > 0)
		kill(holder.l_pid, SIGCONT);
	PM_TRY(wait_for_collector(background, holder.l_pid));
	if (is_running)
		wait_for_exit(holder.l_pid);
	return NULL;
}

void pm_background_fini(struct pm_background *background)
{
	pm_file_close(&background->lock_fd);
	free(background->path);
	free(background->data_path);
}
