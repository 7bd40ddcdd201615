#include "collect/session.h"

#include "base/file.h"
#include "collect/lttng/lttng.h"
#include "collect/process_monitor.h"
#include "collect/sampling.h"
#include "collect/symbol_files.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MAX_RESERVE_BYTES (512 * PM_MIB)

struct pm_session {
	const struct pm_collect_options *options;
	struct pm_log log;
	struct pm_dotnet_context context;
	struct pm_lttng lttng;
	struct pm_monitor *monitor;
	struct pm_sampling *sampling;
	uint64_t first_free_bytes;
};

static struct pm_error *check_targets(const struct pm_collect_options *options)
{
	PM_VECTOR_EACH(pid, &options->pids) {
		struct pm_live_process process;
		if (!pm_live_process_read(*pid, &process))
			return pm_error_new(PM_EEMPTY, "there is no process %d; `ps -e` lists them",
					    *pid);
		if (process.leader_pid != *pid)
			return pm_error_new(PM_EUSAGE, "%d is a thread; give its process, -pid %d",
					    *pid, process.leader_pid);
	}
	return NULL;
}

struct pm_error *pm_session_describe(const struct pm_collect_options *options,
				     struct pm_notes *notes, struct pm_buffer *out)
{
	PM_TRY(check_targets(options));
	struct pm_log log;
	PM_TRY(pm_log_create_in_memory(&log));
	const struct pm_sampling_request request = { options, &log,
						     options->selection.has_process_lifetime };
	struct pm_error *error = pm_sampling_describe(&request, out);
	pm_log_close_into(&log, notes);
	PM_TRY(error);
	PM_TRY(pm_dotnet_describe(options, out));
	const struct pm_buffer *events = &options->selection.lttng_events;
	if (!options->without_lttng && events->size)
		pm_buffer_printf(out, "LTTng %.*s\n", (int)events->size,
				 (const char *)events->data);
	return pm_buffer_check(out);
}

/** UINT64_MAX when the file system does not say. */
static uint64_t free_bytes(int fd)
{
	struct statvfs disk;
	if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
		return UINT64_MAX;
	return pm_saturating_multiply(geteuid() ? disk.f_bavail : disk.f_bfree, disk.f_frsize);
}

/** The archive may go to the same disk, and takes up to half the space of the raw data. */
static bool is_nearly_full(const struct pm_session *session)
{
	uint64_t left = free_bytes(session->context.directory_fd);
	uint64_t used = session->first_free_bytes - PM_MIN(left, session->first_free_bytes);
	if (left >= PM_MIN(used / 3 * 2, MAX_RESERVE_BYTES))
		return false;
	pm_log_add(
		&session->log, PM_LOG_SESSION, PM_LOG_FAILURE,
		"the disk of %s is nearly full, with no space left but for the archive; set TMPDIR",
		pm_file_temporary_directory());
	return true;
}

static struct pm_error *prepare_folder(struct pm_session *session, const char *directory)
{
	int fd = session->context.directory_fd =
		open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || mkdirat(fd, PM_BINARIES_FOLDER, 0700) != 0)
		return pm_error_system(errno, "cannot write");
	PM_TRY(pm_log_create(fd, &session->log));
	session->first_free_bytes = free_bytes(fd);
	struct utsname system = { 0 };
	uname(&system);
	pm_log_add(&session->log, PM_LOG_SESSION, PM_LOG_STEP,
		   "perfmill " PM_VERSION " on %s %s %s", system.sysname, system.release,
		   system.machine);
	return NULL;
}

static bool has_runtime(const struct pm_collect_options *options)
{
	bool is_possible = !options->pids.count;
	PM_VECTOR_EACH(pid, &options->pids) {
		struct pm_live_process process;
		is_possible |=
			pm_live_process_read(*pid, &process) && pm_diagnostics_exist(&process);
	}
	return is_possible && !options->without_eventpipe;
}

static struct pm_error *start_sampling(struct pm_session *session, const char *directory)
{
	const struct pm_collect_options *options = session->options;
	const struct pm_lttng *lttng = &session->lttng;
	const struct pm_sampling_request request = { options, &session->log,
						     options->selection.has_process_lifetime &&
							     !lttng->has_kernel_events };
	struct pm_error *error = pm_sampling_start(&request, directory, &session->sampling);
	bool has_other_source =
		lttng->has_user_events || lttng->has_kernel_events || has_runtime(options);
	if (pm_error_code(error) == PM_EUSAGE || (error && !has_other_source))
		return error;
	if (options->without_samples)
		pm_log_add(&session->log, PM_LOG_SAMPLES, PM_LOG_REASON, "turned off by -%s",
			   options->without_samples);
	if (!options->probes.count && !options->tracepoints.count &&
	    !options->has_scheduler_events && !options->has_faults &&
	    !options->has_hardware_events && !request.has_process_lifetime)
		pm_log_add(&session->log, PM_LOG_PROBES, PM_LOG_REASON,
			   "not asked for (-sdt, -tracepoints)");
	if (pm_log_failure(&session->log, PM_LOG_SAMPLES, error) && !options->without_samples)
		pm_log_add(&session->log, PM_LOG_SAMPLES, PM_LOG_REASON, "the recorder failed");
	return NULL;
}

struct pm_error *pm_session_start(const struct pm_collect_options *options, const char *directory,
				  struct pm_session **out)
{
	PM_TRY(check_targets(options));
	PM_AUTO(pm_session) session = calloc(1, sizeof(*session));
	PM_TRY_ALLOC(session);
	session->options = options;
	session->log.fd = -1;
	session->lttng.log = &session->log;
	session->context = (struct pm_dotnet_context){ options, &session->log, -1 };
	PM_TRY(pm_error_wrap(prepare_folder(session, directory), "%s", directory));
	/* The recorder comes last and goes first, so that it does not see the others at work. */
	pm_lttng_start(&session->lttng, options, directory);
	session->context.has_lttng = session->lttng.has_user_events;
	PM_TRY(pm_monitor_start(&session->context, &session->monitor));
	PM_TRY(start_sampling(session, directory));
	*out = PM_MOVE(session);
	return NULL;
}

/** NULL while it goes on. */
static const char *step(struct pm_session *session, int stop_fd, uint64_t deadline_ms)
{
	enum pm_monitor_result result = PM_MONITOR_GO_ON;
	if (pm_log_failure(&session->log, PM_LOG_SESSION,
			   pm_monitor_step(session->monitor, stop_fd, deadline_ms, &result)))
		return "until it failed";
	if (result == PM_MONITOR_NO_ROOM || pm_sampling_has_failed(session->sampling) ||
	    is_nearly_full(session))
		return "until no more could be stored";
	if (result == PM_MONITOR_NO_TARGET)
		return "until the target exited";
	if (result == PM_MONITOR_STOPPED)
		return "until it was stopped";
	return pm_monotonic_ms() >= deadline_ms ? "as asked" : NULL;
}

void pm_session_run(struct pm_session *session, int stop_fd)
{
	uint64_t duration_s = session->options->duration_s;
	uint64_t start_ms = pm_monotonic_ms();
	uint64_t deadline_ms = duration_s ? start_ms + 1000 * duration_s : UINT64_MAX;
	const char *end;
	while (!(end = step(session, stop_fd, deadline_ms)))
		continue;
	pm_log_add(&session->log, PM_LOG_SESSION, PM_LOG_REASON, "collected for %.1f s, %s",
		   (double)(pm_monotonic_ms() - start_ms) / 1000, end);
}

void pm_session_stop(struct pm_session *session)
{
	if (!session)
		return;
	pm_sampling_stop(session->sampling);
	pm_monitor_stop(session->monitor);
	pm_lttng_fini(&session->lttng);
	pm_file_close(&session->log.fd);
	pm_file_close(&session->context.directory_fd);
	free(session);
}
