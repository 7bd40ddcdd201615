#include "os/program.h"

#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define GRACE_MS 10000
#define MAX_OUTPUT_BYTES (64 * PM_KIB)

int pm_program_find(const char *name, struct pm_buffer *out_path)
{
	const char *next = getenv("PATH");
	for (int place = 0; next && *next; place++) {
		const char *end = strchrnul(next, ':');
		PM_SCOPED(pm_buffer) path = { 0 };
		pm_buffer_printf(&path, "%.*s/%s", (int)(end - next), next, name);
		const char *text = pm_buffer_string(&path);
		struct stat status;
		/* An empty entry means the current folder, where anyone may have put a program. */
		if (end > next && access(text, X_OK) == 0 && stat(text, &status) == 0 &&
		    S_ISREG(status.st_mode)) {
			if (out_path)
				pm_buffer_text(out_path, text);
			return place;
		}
		next = *end ? end + 1 : end;
	}
	return -1;
}

/** Runs between fork and exec, so it keeps to what is safe in a signal handler. */
static _Noreturn void become(const struct pm_program *program, const char *path,
			     const char *const *environment, int output_fd)
{
	if (program->has_own_session) {
		setsid();
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	}
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	if (output_fd >= 0) {
		dup2(output_fd, STDOUT_FILENO);
		dup2(output_fd, STDERR_FILENO);
	}
	execve(path, (char *const *)program->words, (char *const *)environment);
	_exit(PM_STATUS_NOT_EXECUTABLE);
}

struct pm_error *pm_program_start(const struct pm_program *program, int output_fd, pid_t *out)
{
	PM_SCOPED(pm_buffer) found = { 0 };
	if (pm_program_find(program->words[0], &found) < 0)
		return pm_error_new(PM_EUNSUPPORTED, "%s is not in PATH", program->words[0]);
	const char *path = pm_buffer_string(&found);
	PM_AUTO_FREE PM_VECTOR(const char *) environment = { 0 };
	const char *added = program->variable;
	for (char **variable = environ; variable && *variable; variable++) {
		if (!added || strncmp(*variable, added, strcspn(added, "=") + 1) != 0)
			PM_TRY(PM_VECTOR_PUSH(&environment, *variable));
	}
	PM_TRY(PM_VECTOR_PUSH(&environment, added));
	PM_TRY(PM_VECTOR_PUSH(&environment, NULL));
	pid_t pid = fork();
	if (pid < 0)
		return pm_error_system(errno, "cannot start %s", path);
	if (!pid)
		become(program, path, environment.items, output_fd);
	*out = pid;
	return NULL;
}

bool pm_program_wait(pid_t pid, uint64_t timeout_ms, int *out_status)
{
	uint64_t deadline_ms = pm_monotonic_ms() + timeout_ms;
	for (int pause_ms = 1;; pause_ms += pause_ms < 20) {
		int status = 0;
		pid_t ended = waitpid(pid, &status, timeout_ms ? WNOHANG : 0);
		if (ended > 0 || (ended < 0 && errno != EINTR)) {
			*out_status = pm_shell_status(status);
			return true;
		}
		if (timeout_ms && pm_monotonic_ms() >= deadline_ms)
			return false;
		poll(NULL, 0, pause_ms);
	}
}

void pm_program_end(pid_t pid)
{
	int status;
	kill(pid, SIGTERM);
	if (pm_program_wait(pid, GRACE_MS, &status))
		return;
	kill(getpgid(pid) == pid ? -pid : pid, SIGKILL);
	pm_program_wait(pid, 0, &status);
}

void pm_program_put_words(const char *const *words, struct pm_buffer *out)
{
	for (const char *const *word = words; *word; word++)
		pm_buffer_printf(out, "%s%s", word == words ? "" : " ", *word);
}

/** Keeps the end of what it printed, where a program says why it failed. */
static struct pm_error *read_output(int fd, struct pm_buffer *output)
{
	off_t size = lseek(fd, 0, SEEK_END);
	uint64_t skipped = size > (off_t)MAX_OUTPUT_BYTES ? (uint64_t)size - MAX_OUTPUT_BYTES : 0;
	output->size = 0;
	PM_TRY_ALLOC(pm_buffer_room(output, MAX_OUTPUT_BYTES));
	PM_TRY(pm_file_read_at(fd, skipped, output->data, MAX_OUTPUT_BYTES, &output->size));
	while (output->size && output->data[output->size - 1] <= ' ')
		output->size--;
	return NULL;
}

struct pm_error *pm_program_run(const struct pm_program *program, struct pm_buffer *output)
{
	/* Not a pipe: a daemon that the program starts would hold it open. */
	PM_AUTO_CLOSE int fd = output ? memfd_create("output", MFD_CLOEXEC) : -1;
	if (output && fd < 0)
		return pm_error_system(errno, "cannot start %s", program->words[0]);
	pid_t pid = 0;
	PM_TRY(pm_program_start(program, fd, &pid));
	int status;
	if (!pm_program_wait(pid, program->timeout_ms, &status)) {
		pm_program_end(pid);
		return pm_error_new(PM_ESYSTEM, "%s did not finish in time", program->words[0]);
	}
	if (output)
		PM_TRY(read_output(fd, output));
	if (!status)
		return NULL;
	const char *text = output ? pm_buffer_string(output) : "";
	const char *newline = strrchr(text, '\n');
	return pm_error_new(PM_ESYSTEM, "%s exited with status %d%s%s", program->words[0], status,
			    *text ? ": " : "", newline ? newline + 1 : text);
}
