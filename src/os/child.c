#include "os/child.h"

#include "base/file.h"
#include "os/program.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/**
 * Runs between fork and exec. The *gate* is a socket on which the child waits for a byte before it
 * goes on. A successful exec closes it; after a failed one, it carries errno to the parent.
 */
static void run_child(int gate_fd, char *const *command, char *const *environment,
		      bool keeps_standard_output)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
		_exit(0);
	if (keeps_standard_output)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvpe(command[0], command, environment);
	int number = errno;
	send(gate_fd, &number, sizeof(number), MSG_NOSIGNAL);
	_exit(number == ENOENT ? PM_STATUS_NOT_FOUND : PM_STATUS_NOT_EXECUTABLE);
}

struct pm_error *pm_child_fork(struct pm_child *child, char *const *command,
			       char *const *environment, bool keeps_standard_output)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return pm_error_system(errno, "cannot start %s", command[0]);
	PM_AUTO_CLOSE int ours = ends[0];
	PM_AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return pm_error_system(errno, "cannot start %s", command[0]);
	if (pid == 0) {
		close(ours);
		run_child(theirs, command, environment ? environment : environ,
			  keeps_standard_output);
	}
	*child =
		(struct pm_child){ .pid = pid, .gate_fd = pm_file_move(&ours), .name = command[0] };
	return NULL;
}

static bool wait_for(struct pm_child *child, int flags)
{
	int status = 0;
	if (child->pid && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) == 0)
		return false;
	if (WIFSTOPPED(status))
		return false;
	if (child->pid)
		child->status = pm_shell_status(status);
	child->pid = 0;
	return true;
}

struct pm_error *pm_child_start(struct pm_child *child)
{
	PM_AUTO_CLOSE int gate_fd = pm_file_move(&child->gate_fd);
	int number;
	if (send(gate_fd, "", 1, MSG_NOSIGNAL) != 1)
		number = errno;
	else if (TEMP_FAILURE_RETRY(read(gate_fd, &number, sizeof(number))) != sizeof(number))
		return NULL;
	wait_for(child, 0);
	return pm_error_system(number, "cannot run %s", child->name);
}

bool pm_child_reap(struct pm_child *child)
{
	return wait_for(child, WNOHANG);
}

void pm_child_fini(struct pm_child *child)
{
	if (!child->pid || child->gate_fd < 0)
		return;
	/* Another fork may hold a copy of the gate, so closing ours would not be noticed. */
	shutdown(child->gate_fd, SHUT_RDWR);
	pm_file_close(&child->gate_fd);
	wait_for(child, 0);
}
