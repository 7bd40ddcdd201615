#include "optimize/step.h"

#include "base/file.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/program.h"
#include "os/task.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL_MS 10
#define GRACE_MS 3000
#define TAIL_BYTES (16 * PM_KIB)
#define TAIL_LINES 30

/*
 * The user's command is only ever an argument. The hook is added last, to leave room for the
 * recorder's agent, and the status goes to a file, to tell it from the recorder's own.
 */
static const char script[] =
	"LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}$1\" "
	"ASAN_OPTIONS=\"verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}\" "
	"/bin/sh -c \"$2\"; status=$?; echo $status >\"$3\"; exit $status";

struct pm_error *pm_words_add(pm_string_list *list, const char *const *words)
{
	for (; words && *words; words++)
		PM_TRY(PM_VECTOR_PUSH(list, *words));
	return NULL;
}

static struct pm_error *make_environment(const struct pm_loop *loop, pm_string_list *out)
{
	for (char **variable = environ; *variable; variable++) {
		bool is_replaced = false;
		PM_VECTOR_EACH(added, &loop->variables)
			is_replaced |= !strncmp(*variable, *added, strcspn(*added, "=") + 1);
		if (!is_replaced)
			PM_TRY(PM_VECTOR_PUSH(out, *variable));
	}
	PM_VECTOR_EACH(added, &loop->variables)
		PM_TRY(PM_VECTOR_PUSH(out, *added));
	return PM_VECTOR_PUSH(out, NULL);
}

/** In a session of its own, so that one signal reaches all of it, and it waits for no terminal. */
static struct pm_error *start(const struct pm_loop *loop, const char *const *words, pid_t *out)
{
	PM_AUTO_FREE pm_string_list environment = { 0 };
	PM_TRY(make_environment(loop, &environment));
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	unlink(loop->log); /* a daemon of the build may still write to the old one */
	bool is_ready =
		!posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
		!posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, loop->log,
						  O_WRONLY | O_CREAT | O_APPEND, DEFFILEMODE) &&
		!posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
	int number = is_ready ?
			     posix_spawn(out, words[0], &files, &attributes, (char *const *)words,
					 (char *const *)environment.items) :
			     ENOMEM;
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return number ? pm_error_system(number, "cannot run %s", words[0]) : NULL;
}

static bool is_stopped(struct pm_loop *loop, int wait_ms)
{
	struct pollfd stop = { loop->host->stop_fd, POLLIN };
	loop->is_stopped |= poll(&stop, 1, wait_ms) > 0;
	return loop->is_stopped;
}

/** Orphans are reaped at once too, since a script may be waiting for one to vanish. */
static int await(struct pm_loop *loop, pid_t pid)
{
	int status = 0;
	for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != pid;) {
		if (ended <= 0 && is_stopped(loop, POLL_MS))
			return PM_STATUS_SIGNAL_BASE + SIGINT;
	}
	return pm_shell_status(status);
}

static void signal_children(int signal_number)
{
	DIR *processes = opendir("/proc");
	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		uint64_t pid;
		if (pm_text_parse_u64(entry->d_name, &pid) &&
		    pm_task_status_read((int32_t)pid).parent_pid == getpid())
			kill((pid_t)pid, signal_number);
	}
	if (processes)
		closedir(processes);
}

/** Reaps those that have ended. */
static bool has_children(void)
{
	pid_t ended;
	while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return ended == 0;
}

/** A daemon that stayed would go on running the old build, and hold its port and its files. */
static void end_leftovers(pid_t group)
{
	if (!has_children())
		return;
	uint64_t began_ms = pm_monotonic_ms();
	kill(-group, SIGTERM);
	signal_children(SIGTERM);
	/* One that has changed its user may be beyond our signals. */
	while (has_children() && pm_monotonic_ms() - began_ms < 2 * (uint64_t)GRACE_MS) {
		if (pm_monotonic_ms() - began_ms > GRACE_MS)
			signal_children(SIGKILL);
		poll(NULL, 0, POLL_MS);
	}
}

static double cpu_seconds_of_children(void)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_CHILDREN, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/** @otherwise if the shell never got to write it. */
static int read_status(const char *path, int otherwise)
{
	PM_SCOPED(pm_buffer) bytes = { 0 };
	pm_error_free(pm_file_read_whole(path, PM_KIB, &bytes));
	const char *text = pm_buffer_string(&bytes);
	uint64_t status;
	return pm_text_scan_u64(&text, 10, &status) ? (int)status : otherwise;
}

struct pm_error *pm_step_run(struct pm_loop *loop, const struct pm_step *step,
			     double *out_cpu_seconds)
{
	const char *status_path = pm_loop_scratch_path(loop, ".status");
	PM_AUTO_FREE pm_string_list words = { 0 };
	PM_TRY(pm_words_add(&words, step->words));
	if (step->command)
		PM_TRY(pm_words_add(&words, PM_WORDS("/bin/sh", "-c", script, "sh", loop->hook,
						     step->command, status_path)));
	PM_TRY(PM_VECTOR_PUSH(&words, NULL));
	PM_TRY_ALLOC(!loop->is_out_of_memory);
	loop->has_failed_step = false;
	if (is_stopped(loop, 0))
		return pm_error_new(PM_EREFUSED, "stopped before %s", step->what);
	/* A subreaper becomes the parent of every daemon that is started below it. */
	prctl(PR_SET_CHILD_SUBREAPER, !step->leaves_daemons);
	double before = cpu_seconds_of_children();
	pid_t pid = 0;
	PM_TRY(start(loop, words.items, &pid));
	int status = await(loop, pid);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	end_leftovers(pid);
	if (out_cpu_seconds)
		*out_cpu_seconds = cpu_seconds_of_children() - before;
	if (loop->is_stopped)
		return pm_error_new(PM_EREFUSED, "stopped during %s", step->what);
	status = step->ignores_program ? read_status(status_path, status) : status;
	loop->has_failed_step = status;
	return status ? pm_error_new(PM_ESYSTEM, "%s exited with status %d", step->what, status) :
			NULL;
}

/** The last lines of the log, as a string that may be cut up. NULL if it cannot be read. */
static char *read_tail(const struct pm_loop *loop)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t file_size = 0;
	size_t size = 0;
	PM_AUTO(pm_error) error = pm_file_open_regular(loop->log, &fd, &file_size);
	PM_AUTO_FREE char *bytes = calloc(TAIL_BYTES, 1);
	if (!error && bytes)
		error = pm_file_read_at(fd, file_size - PM_MIN(file_size, TAIL_BYTES), bytes,
					TAIL_BYTES, &size);
	if (error || !bytes)
		return NULL;
	size_t first = size;
	for (unsigned lines = 0; first && (lines += bytes[first - 1] == '\n') <= TAIL_LINES;) {
		first--;
		if (!bytes[first] || bytes[first] == '\t')
			bytes[first] = ' ';
	}
	return strndup(bytes + first, size - first);
}

void pm_step_relay_warnings(struct pm_loop *loop)
{
	PM_AUTO_FREE char *tail = read_tail(loop);
	char *rest = tail;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (pm_text_skip(&line, "perfmill record: warning: ") ||
		    pm_text_skip(&line, "perfmill convert: warning: "))
			pm_notes_add(loop->host->notes, PM_NOTE_WARNING, "%s", line);
	}
}

struct pm_error *pm_step_keep_log(struct pm_loop *loop, struct pm_buffer *out,
				  const char **out_path)
{
	PM_AUTO_FREE char *tail = out ? read_tail(loop) : NULL;
	char *rest = tail;
	for (const char *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
		pm_buffer_text(out, "  | ");
		pm_text_put_printable(out, line);
		pm_buffer_char(out, '\n');
	}
	const char *path = pm_loop_text(loop, "%s/failed.log", loop->folder);
	PM_TRY(pm_copy_file(loop->log, path, 0));
	*out_path = path;
	return NULL;
}
