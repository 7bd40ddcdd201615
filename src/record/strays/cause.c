#include "record/strays/cause.h"

#include "base/text.h"
#include "os/kernel.h"
#include "os/maps.h"
#include "record/agent/protocol.h"
#include "record/agent_link/library.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static long count_filters(pid_t tid)
{
	PM_SCOPED(pm_buffer) status = { 0 };
	pm_kernel_read(&status, "/proc/%d/status", tid);
	return strtol(pm_kernel_field(pm_buffer_string(&status), "Seccomp_filters"), NULL, 10);
}

/** The socket on which agents greet the recorder can be reached only from its own. */
static bool has_other_network(pid_t tid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/ns/net", tid);
	struct stat theirs;
	struct stat ours;
	return stat(path, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
	       theirs.st_ino != ours.st_ino;
}

static void put_reason(pid_t pid, pid_t tid, struct pm_buffer *out)
{
	char path[64];
	int length = snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	PM_AUTO(pm_error) obstacle = pm_agent_library_check_program(path);
	bool has_agent = pm_process_has_mapped(tid, "/" PM_AGENT_FILE_NAME);
	if (obstacle && !has_agent && pm_text_starts_with(pm_error_message(obstacle), path))
		pm_buffer_text(out, pm_error_message(obstacle) + length + 1);
	else if (access(path, F_OK) != 0)
		pm_buffer_text(out, "runs with other privileges");
	else if (!has_agent)
		pm_buffer_text(out, "was started without the agent's variables");
	else if (count_filters(tid) > count_filters(getpid()))
		pm_buffer_text(out, "filters its system calls");
	else if (has_other_network(tid))
		pm_buffer_text(out, "is in another network namespace");
	else if (tid != pid)
		pm_buffer_text(out, "has threads that the agent cannot follow");
	else
		pm_buffer_text(out, "keeps its agent from working");
}

void pm_stray_describe(pid_t pid, pid_t tid, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/%d/comm", pid);
	const char *name = pm_buffer_string(&text);
	pm_buffer_printf(out, "%.*s (", (int)strcspn(name, "\n"), name);
	put_reason(pid, tid, out);
	pm_buffer_text(out, ")");
}
