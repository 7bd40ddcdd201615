#include "collect/dotnet/dotnet.h"

#include "base/file.h"
#include "collect/dotnet/runtime_methods.h"
#include "os/kernel.h"
#include "os/maps.h"
#include "perfview/runtime_events.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LEVEL_INFORMATIONAL 4
#define LEVEL_VERBOSE 5
/* A single-file program never maps System.Runtime.dll, so it counts as started at this age. */
#define SURELY_STARTED_S 3

typedef PM_VECTOR(struct pm_provider) provider_list;

static struct pm_error *choose_providers(const struct pm_collect_options *options,
					 bool with_runtime, provider_list *out)
{
	const struct pm_event_choice *selection = &options->selection;
	uint32_t level = selection->is_verbose ? LEVEL_VERBOSE : LEVEL_INFORMATIONAL;
	if (with_runtime && selection->keywords)
		PM_TRY(PM_VECTOR_PUSH(out, (struct pm_provider){ PM_RUNTIME_PROVIDER,
								 selection->keywords, level }));
	if (with_runtime && selection->private_keywords)
		PM_TRY(PM_VECTOR_PUSH(out,
				      (struct pm_provider){ PM_RUNTIME_PROVIDER "Private",
							    selection->private_keywords, level }));
	PM_VECTOR_EACH(provider, &options->providers)
		PM_TRY(PM_VECTOR_PUSH(out, *provider));
	return NULL;
}

struct pm_error *pm_dotnet_describe(const struct pm_collect_options *options, struct pm_buffer *out)
{
	PM_AUTO_FREE provider_list providers = { 0 };
	if (!options->without_eventpipe)
		PM_TRY(choose_providers(options, true, &providers));
	PM_VECTOR_EACH(provider, &providers)
		pm_buffer_printf(out, "EventPipe %s keywords=%#" PRIx64 " level=%" PRIu32 "\n",
				 provider->name, provider->keywords, provider->level);
	return NULL;
}

bool pm_dotnet_is_ready(const struct pm_live_process *process)
{
	return time(NULL) - process->started_at_s > SURELY_STARTED_S ||
	       pm_process_has_mapped(process->pid, "/System.Runtime.dll");
}

static void report(const struct pm_dotnet *dotnet, enum pm_log_source source,
		   struct pm_error *error)
{
	pm_log_failure(dotnet->context->log, source,
		       pm_error_wrap(error, "pid %d", dotnet->process.pid));
}

/** Finds out which JIT files are on already: the runtime has each one open while it is. */
static void find_open_maps(struct pm_dotnet *dotnet)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "/proc/%d/fd", dotnet->process.pid);
	DIR *folder = opendir(path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, path, sizeof(path) - 1);
		path[PM_MAX(length, 0)] = '\0';
		for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++)
			dotnet->was_on[format] |= pm_text_equal(
				pm_text_base_name(path),
				pm_jit_file_name(format, dotnet->process.inner_pid).text);
	}
	if (folder)
		closedir(folder);
}

static struct pm_error *enable_maps(struct pm_dotnet *dotnet)
{
	find_open_maps(dotnet);
	if (dotnet->was_on[PM_JIT_MAP] && dotnet->was_on[PM_JIT_DUMP])
		return NULL;
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_live_process_map_directory(dotnet->process.pid, &path);
	PM_AUTO_CLOSE int fd =
		pm_live_process_open_folder(dotnet->process.pid, pm_buffer_string(&path));

	struct pm_error *error = pm_diagnostics_enable_maps(&dotnet->process, PM_MAP_AND_DUMP);
	if (pm_error_code(error) == PM_EUNSUPPORTED) {
		pm_error_free(error);
		return NULL; /* before .NET 8: the names come from the trace */
	}
	if (!error)
		dotnet->map_directory_fd = pm_file_move(&fd);
	return pm_error_wrap(error, "cannot turn on its perf map");
}

/** If so, EventPipe leaves out the runtime's events, which PerfView would count twice. */
static bool sends_to_lttng(const struct pm_dotnet *dotnet)
{
	const struct pm_live_process *process = &dotnet->process;
	return dotnet->context->has_lttng && process->inner_pid == process->pid &&
	       pm_process_has_mapped(process->pid, "/libcoreclrtraceptprovider.so") &&
	       pm_process_has_mapped(process->pid, "/liblttng-ust.so.0");
}

static struct pm_error *start_tracing(struct pm_dotnet *dotnet)
{
	const struct pm_dotnet_context *context = dotnet->context;
	int32_t pid = dotnet->process.pid;
	bool with_runtime = !sends_to_lttng(dotnet);
	if (!with_runtime)
		pm_log_add(context->log, PM_LOG_EVENTPIPE, PM_LOG_REASON,
			   "pid %d sends its runtime events to LTTng", pid);
	PM_AUTO_FREE provider_list providers = { 0 };
	PM_TRY(choose_providers(context->options, with_runtime, &providers));
	/* Even a trace of nothing ends with the names of the methods. */
	if (!providers.count)
		PM_TRY(PM_VECTOR_PUSH(&providers, (struct pm_provider){ PM_EVENTPIPE_PROVIDER }));
	PM_SCOPED(pm_buffer) comm = { 0 };
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_buffer_text(&name, PM_EVENTPIPE_FOLDER "/");
	pm_kernel_read(&comm, "/proc/%d/comm", pid);
	for (const char *at = pm_buffer_string(&comm); *at && *at != '\n'; at++) {
		bool is_plain = (isascii(*at) && isalnum(*at)) || *at == '-' ||
				(*at == '.' && at != (const char *)comm.data);
		pm_buffer_char(&name, is_plain ? *at : '_');
	}
	pm_buffer_printf(&name, "%s.%d.nettrace", comm.size > 1 ? "" : "dotnet", pid);
	PM_AUTO_CLOSE int stream_fd = -1;
	PM_TRY(pm_diagnostics_start_tracing(&dotnet->process, providers.items, providers.count,
					    &dotnet->session, &stream_fd));
	(void)mkdirat(context->directory_fd, PM_EVENTPIPE_FOLDER, 0700);
	dotnet->file_fd = openat(context->directory_fd, pm_buffer_string(&name),
				 O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (dotnet->file_fd < 0)
		return pm_error_system(errno, "cannot create its trace");
	dotnet->stream_fd = pm_file_move(&stream_fd);
	pm_log_add(context->log, PM_LOG_EVENTPIPE, PM_LOG_STEP, "tracing pid %d", pid);
	return NULL;
}

static bool has_stacks(const struct pm_collect_options *options)
{
	return !options->without_samples || options->has_scheduler_events ||
	       options->tracepoints.count || options->probes.count;
}

void pm_dotnet_attach(struct pm_dotnet *dotnet, const struct pm_dotnet_context *context,
		      const struct pm_live_process *process)
{
	*dotnet = (struct pm_dotnet){ context,	       *process,      .map_directory_fd = -1,
				      .stream_fd = -1, .file_fd = -1, .stop_fd = -1 };
	const struct pm_collect_options *options = context->options;
	struct pm_error *error = has_stacks(options) ? enable_maps(dotnet) : NULL;
	bool is_unresponsive = pm_error_code(error) == PM_ESYSTEM;
	report(dotnet, PM_LOG_JIT, error);
	if (is_unresponsive)
		pm_log_add(context->log, PM_LOG_EVENTPIPE, PM_LOG_REASON, "pid %d does not answer",
			   process->pid);
	else if (!options->without_eventpipe)
		report(dotnet, PM_LOG_EVENTPIPE, start_tracing(dotnet));
}

bool pm_dotnet_receive(struct pm_dotnet *dotnet)
{
	uint8_t bytes[64 * PM_KIB];
	ssize_t count = recv(dotnet->stream_fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return true;
	struct pm_error *error =
		count > 0 ? pm_file_write(dotnet->file_fd, bytes, (size_t)count) : NULL;
	bool is_stored = !error;
	report(dotnet, PM_LOG_EVENTPIPE, error);
	/* The runtime ends a session whose stream is closed. */
	if (count <= 0 || !is_stored)
		pm_file_close(&dotnet->stream_fd);
	return is_stored;
}

bool pm_dotnet_ask_to_stop(struct pm_dotnet *dotnet)
{
	PM_AUTO(pm_error) error =
		pm_diagnostics_stop_tracing(&dotnet->process, dotnet->session, &dotnet->stop_fd);
	return !error;
}

static struct pm_error *restore_maps(const struct pm_dotnet *dotnet)
{
	const struct pm_live_process *process = &dotnet->process;
	PM_TRY(pm_diagnostics_disable_maps(process));
	if (!dotnet->was_on[PM_JIT_MAP] && !dotnet->was_on[PM_JIT_DUMP])
		return NULL;
	return pm_diagnostics_enable_maps(process,
					  dotnet->was_on[PM_JIT_MAP] ? PM_MAP_ONLY : PM_DUMP_ONLY);
}

static struct pm_error *complete_map(struct pm_dotnet *dotnet)
{
	PM_AUTO(pm_input) trace = NULL;
	PM_TRY(pm_input_adopt(pm_file_move(&dotnet->file_fd), "its trace", &trace));
	bool has_map = dotnet->map_directory_fd >= 0 || dotnet->was_on[PM_JIT_MAP];
	PM_SCOPED(pm_buffer) lines = { 0 };
	pm_buffer_char(&lines, '\n'); /* the copy may end inside a line */
	PM_TRY(pm_runtime_methods_put_map(trace, !has_map, &lines));
	PM_AUTO_CLOSE int fd = openat(dotnet->context->directory_fd,
				      pm_jit_file_name(PM_JIT_MAP, dotnet->process.pid).text,
				      O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fd < 0)
		return pm_error_system(errno, "cannot add its precompiled methods");
	off_t size = lseek(fd, 0, SEEK_END);
	char last = '\n';
	size_t skipped = size <= 0 || (pread(fd, &last, 1, size - 1) == 1 && last == '\n');
	return pm_error_wrap(pm_file_write(fd, lines.data + skipped, lines.size - skipped),
			     "cannot add its precompiled methods");
}

void pm_dotnet_detach(struct pm_dotnet *dotnet, bool is_alive)
{
	pm_file_close(&dotnet->stream_fd);
	pm_file_close(&dotnet->stop_fd);
	if (dotnet->file_fd >= 0 && has_stacks(dotnet->context->options))
		report(dotnet, PM_LOG_JIT, complete_map(dotnet));
	pm_file_close(&dotnet->file_fd);
	if (dotnet->map_directory_fd < 0)
		return;
	PM_AUTO(pm_error) error = is_alive ? restore_maps(dotnet) : NULL;
	if (error && pm_diagnostics_exist(&dotnet->process))
		report(dotnet, PM_LOG_JIT, pm_error_wrap(PM_MOVE(error), "its perf map stays on"));
	for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++) {
		if (!dotnet->was_on[format])
			unlinkat(dotnet->map_directory_fd,
				 pm_jit_file_name(format, dotnet->process.inner_pid).text, 0);
	}
	pm_file_close(&dotnet->map_directory_fd);
}
