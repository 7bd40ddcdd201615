#include "collect/lttng/lttng.h"

#include "base/file.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/maps.h"
#include "os/process.h"
#include "os/program.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define COMMAND_TIMEOUT_MS 60000
#define DAEMON_TIMEOUT_MS 30000
#define REGISTER_TIMEOUT_MS 5000
#define RETRY_PAUSE_MS 20
#define MAX_WORDS 16
/* PerfView reads no channel of another name. */
#define CHANNEL "--channel=channel0"
#define SUBBUFFER_SIZE "--subbuf-size=1M"

/** Runs `lttng` with the words that follow, up to a NULL. @output may be NULL. */
__attribute__((sentinel)) static struct pm_error *run(const struct pm_lttng *lttng,
						      struct pm_buffer *output, ...)
{
	/* Left to itself, lttng would start a daemon that stays for good. */
	const char *words[MAX_WORDS] = { "lttng", "--no-sessiond" };
	va_list arguments;
	va_start(arguments, output);
	for (size_t i = 2; i + 1 < MAX_WORDS && (words[i] = va_arg(arguments, const char *));)
		i++;
	va_end(arguments);
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_program_put_words(words, &text);
	if (!pm_text_equal(words[2], "list") && !pm_text_equal(words[2], "rotate"))
		pm_log_add(lttng->log, PM_LOG_LTTNG, PM_LOG_STEP, "%s", pm_buffer_string(&text));
	const struct pm_program program = { words, "LC_ALL=C", COMMAND_TIMEOUT_MS, true };
	return pm_error_wrap(pm_program_run(&program, output ? output : &text), "%s", words[2]);
}

static bool has_daemon(const struct pm_lttng *lttng)
{
	PM_AUTO(pm_error) error = run(lttng, NULL, "list", NULL);
	return !error;
}

static bool uses_lttng(int32_t pid)
{
	return pm_process_has_mapped(pid, "/liblttng-ust");
}

static bool is_registered(const struct pm_lttng *lttng, int32_t pid)
{
	struct pm_live_process process = { .inner_pid = pid };
	pm_live_process_read(pid, &process);
	char line[32];
	snprintf(line, sizeof(line), "PID: %d ", process.inner_pid);
	PM_SCOPED(pm_buffer) listed = { 0 };
	pm_error_free(run(lttng, &listed, "list", "--userspace", NULL));
	return strstr(pm_buffer_string(&listed), line) != NULL;
}

/** A running program takes a moment to find a new daemon, and its events until then are lost. */
static void wait_for_programs(const struct pm_lttng *lttng,
			      const struct pm_collect_options *options)
{
	uint64_t deadline_ms = pm_monotonic_ms() + REGISTER_TIMEOUT_MS;
	PM_VECTOR_EACH(pid, &options->pids) {
		while (uses_lttng(*pid) && !is_registered(lttng, *pid)) {
			if (pm_monotonic_ms() >= deadline_ms) {
				pm_log_add(
					lttng->log, PM_LOG_LTTNG, PM_LOG_FAILURE,
					"pid %d has not found the session daemon, so its events "
					"may be missing; it must run, and share /run and /dev/shm",
					*pid);
				break;
			}
			poll(NULL, 0, RETRY_PAUSE_MS);
		}
	}
}

static struct pm_error *start_daemon(struct pm_lttng *lttng, bool with_kernel)
{
	const char *const words[] = { "lttng-sessiond", with_kernel ? NULL : "--no-kernel", NULL };
	PM_AUTO_CLOSE int quiet_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	pm_log_add(lttng->log, PM_LOG_LTTNG, PM_LOG_STEP, "starting a session daemon");
	PM_TRY(pm_program_start(&(struct pm_program){ words, .has_own_session = true }, quiet_fd,
				&lttng->daemon));
	for (uint64_t end_ms = pm_monotonic_ms() + DAEMON_TIMEOUT_MS; pm_monotonic_ms() < end_ms;) {
		int status;
		if (pm_program_wait(lttng->daemon, RETRY_PAUSE_MS, &status)) {
			lttng->daemon = 0;
			return pm_error_new(PM_ESYSTEM, "lttng-sessiond exited with status %d",
					    status);
		}
		if (has_daemon(lttng))
			return NULL;
	}
	return pm_error_new(PM_ESYSTEM, "lttng-sessiond does not answer");
}

struct domain {
	const char *flag;
	const char *pid_field;
	const char *tid_field;
};

static const struct domain user_domain = { "--userspace", "--type=vpid", "--type=vtid" };
static const struct domain kernel_domain = { "--kernel", "--type=pid", "--type=tid" };

/** Before LTTng 2.12, the flag for user space was --pid too. */
static struct pm_error *track(const struct pm_lttng *lttng, const struct domain *domain,
			      const char *pids)
{
	const char *const flags[] = { "--vpid=", "--pid=" };
	struct pm_error *error = NULL;
	for (size_t i = domain == &kernel_domain; i < PM_COUNTOF(flags); i++) {
		PM_SCOPED(pm_buffer) word = { 0 };
		pm_buffer_printf(&word, "%s%s", flags[i], pids);
		pm_error_free(error);
		error = run(lttng, NULL, "track", "-s", lttng->session, domain->flag,
			    pm_buffer_string(&word), NULL);
		if (!error)
			break;
	}
	return error;
}

static struct pm_error *enable(const struct pm_lttng *lttng, const struct domain *domain,
			       const struct pm_collect_options *options, const char *events)
{
	const char *session = lttng->session;
	const char *flag = domain->flag;
	PM_TRY(run(lttng, NULL, "enable-channel", "-s", session, flag, SUBBUFFER_SIZE, "channel0",
		   NULL));
	PM_TRY(run(lttng, NULL, "add-context", "-s", session, flag, CHANNEL, domain->pid_field,
		   domain->tid_field, "--type=procname", NULL));
	PM_SCOPED(pm_buffer) pids = { 0 };
	PM_VECTOR_EACH(pid, &options->pids) {
		struct pm_live_process process = { .inner_pid = *pid };
		if (domain == &user_domain)
			pm_live_process_read(*pid, &process);
		pm_buffer_printf(&pids, "%s%d", pids.size ? "," : "", process.inner_pid);
	}
	if (pids.size)
		PM_TRY(track(lttng, domain, pm_buffer_string(&pids)));
	return run(lttng, NULL, "enable-event", "-s", session, flag, CHANNEL, "--", events, NULL);
}

static struct pm_error *create_session(struct pm_lttng *lttng, const char *directory)
{
	char name[sizeof(lttng->session)];
	snprintf(name, sizeof(name), "perfmill-%lld-%d", (long long)time(NULL), getpid());
	PM_SCOPED(pm_buffer) output = { 0 };
	pm_buffer_printf(&output, "--output=%s/" PM_LTTNG_FOLDER "/%s", directory, name);
	/* PerfView reads only CTF 1.8. An LTTng that lacks this flag writes nothing else. */
	PM_AUTO(pm_error) is_older = run(lttng, NULL, "create", name, pm_buffer_string(&output),
					 "--trace-format=ctf-1.8", NULL);
	if (is_older)
		PM_TRY(run(lttng, NULL, "create", name, pm_buffer_string(&output), NULL));
	memcpy(lttng->session, name, sizeof(name));
	return NULL;
}

static struct pm_error *start_session(struct pm_lttng *lttng,
				      const struct pm_collect_options *options,
				      const char *directory)
{
	bool with_kernel = options->selection.has_process_lifetime;
	if (!has_daemon(lttng)) {
		PM_TRY(start_daemon(lttng, with_kernel));
		wait_for_programs(lttng, options);
	}
	PM_TRY(create_session(lttng, directory));
	const struct pm_buffer *selected = &options->selection.lttng_events;
	if (selected->size) {
		PM_AUTO_FREE char *events = strndup((const char *)selected->data, selected->size);
		PM_TRY_ALLOC(events);
		PM_TRY(enable(lttng, &user_domain, options, events));
	}
	PM_AUTO(pm_error) no_kernel = with_kernel ?
					      enable(lttng, &kernel_domain, options,
						     "sched_process_exec,sched_process_exit") :
					      NULL;
	if (no_kernel)
		pm_log_add(lttng->log, PM_LOG_LTTNG, PM_LOG_REASON,
			   "its kernel modules are not there, so tracepoints stood in for them");
	if (no_kernel && !selected->size)
		return NULL;
	PM_TRY(run(lttng, NULL, "start", lttng->session, NULL));
	lttng->has_user_events = selected->size;
	lttng->has_kernel_events = with_kernel && !no_kernel;
	return NULL;
}

static const char *reason_to_skip(const struct pm_lttng *lttng,
				  const struct pm_collect_options *options)
{
	if (options->without_lttng)
		return "turned off by -nolttng";
	if (pm_program_find("lttng", NULL) < 0)
		return "lttng is not installed, or not in PATH (.NET does not need it)";
	bool is_of_use = !options->pids.count || options->selection.has_process_lifetime;
	PM_VECTOR_EACH(pid, &options->pids)
		is_of_use |= uses_lttng(*pid);
	if (!is_of_use && !has_daemon(lttng))
		return "the process has not loaded lttng-ust (.NET does with "
		       "DOTNET_EnableEventLog=1, "
		       "and lttng-ust up to 2.12)";
	return NULL;
}

void pm_lttng_start(struct pm_lttng *lttng, const struct pm_collect_options *options,
		    const char *directory)
{
	const char *reason = reason_to_skip(lttng, options);
	if (!reason &&
	    pm_log_failure(lttng->log, PM_LOG_LTTNG, start_session(lttng, options, directory)))
		reason = "it failed";
	if (!reason)
		return;
	pm_log_add(lttng->log, PM_LOG_LTTNG, PM_LOG_REASON, "%s", reason);
	pm_lttng_fini(lttng);
}

struct pm_error *pm_lttng_rotate(struct pm_lttng *lttng, struct pm_buffer *out_path)
{
	static const char marker[] = "readable at ";
	PM_SCOPED(pm_buffer) output = { 0 };
	PM_TRY(run(lttng, &output, "rotate", lttng->session, NULL));
	const char *path = strstr(pm_buffer_string(&output), marker);
	if (!path)
		return pm_error_new(PM_EUNSUPPORTED, "lttng rotate did not say where the trace is");
	pm_buffer_bytes(out_path, path + strlen(marker), strcspn(path, "\n") - strlen(marker));
	return pm_buffer_check(out_path);
}

void pm_lttng_fini(struct pm_lttng *lttng)
{
	if (*lttng->session) {
		PM_SCOPED(pm_buffer) output = { 0 };
		pm_log_failure(lttng->log, PM_LOG_LTTNG,
			       run(lttng, &output, "destroy", lttng->session, NULL));
		const char *warning = strstr(pm_buffer_string(&output), "Warning: ");
		if (warning)
			pm_log_add(lttng->log, PM_LOG_LTTNG, PM_LOG_FAILURE, "%.*s",
				   (int)strcspn(warning, "\n"), warning);
	}
	if (lttng->daemon)
		pm_program_end(lttng->daemon);
	*lttng = (struct pm_lttng){ .log = lttng->log };
}
