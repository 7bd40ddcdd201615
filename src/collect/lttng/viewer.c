#include "collect/lttng/viewer.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/lttng/lttng.h"
#include "format/zip_reader.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define LIVE_ROUND_MS 1000

static struct pm_error *find_babeltrace(const char **out)
{
	*out = pm_program_find("babeltrace2", NULL) >= 0 ? "babeltrace2" : "babeltrace";
	if (pm_program_find(*out, NULL) >= 0)
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED,
			    "printing events takes babeltrace2, which `perfmill install` installs");
}

static struct pm_error *print_folder(const char *babeltrace, const char *path)
{
	const char *const words[] = { babeltrace, path, NULL };
	pid_t pid = 0;
	PM_TRY(pm_program_start(&(struct pm_program){ words }, -1, &pid));
	int status = 0;
	pm_program_wait(pid, 0, &status);
	/* A pager that is closed early, or Ctrl-C, is the user's choice. */
	if (!status || status == PM_STATUS_SIGNAL_BASE + SIGPIPE ||
	    status == PM_STATUS_SIGNAL_BASE + SIGINT)
		return NULL;
	return pm_error_new(PM_ESYSTEM, "%s exited with status %d", babeltrace, status);
}

/** Members are put in numbered folders, so that no name in the archive chooses a path. */
static struct pm_error *unpack_trace(struct pm_zip_reader *zip, size_t metadata, const char *root)
{
	const char *sibling = pm_zip_reader_name(zip, metadata);
	size_t length = (size_t)(pm_text_base_name(sibling) - sibling);
	char folder[PATH_MAX];
	snprintf(folder, sizeof(folder), "%s/%zu", root, metadata);
	if (mkdir(folder, 0700) != 0)
		return pm_error_system(errno, "cannot create %s", folder);
	for (size_t i = 0; i < pm_zip_reader_count(zip); i++) {
		const char *name = pm_zip_reader_name(zip, i);
		const char *base = pm_text_base_name(name);
		if (base != name + length || strncmp(name, sibling, length) != 0 || !*base ||
		    *base == '.')
			continue;
		PM_SCOPED(pm_buffer) path = { 0 };
		pm_buffer_printf(&path, "%s/%s", folder, i == metadata ? "metadata" : base);
		PM_AUTO_CLOSE int fd = open(pm_buffer_string(&path),
					    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
		if (fd < 0)
			return pm_error_system(errno, "cannot unpack %s", name);
		PM_TRY(pm_zip_reader_extract(zip, i, fd));
	}
	return NULL;
}

static struct pm_error *unpack_traces(const char *path, const char *root)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	PM_AUTO(pm_zip_reader) zip = NULL;
	PM_TRY(pm_error_wrap(pm_zip_reader_open(input, PM_ZIP_BY_PATH, &zip), "%s", path));
	bool has_traces = false;
	for (size_t i = 0; i < pm_zip_reader_count(zip); i++) {
		const char *base = pm_text_base_name(pm_zip_reader_name(zip, i));
		if (!pm_text_equal(base, "metadata") &&
		    !pm_text_equal(base, PM_LTTNG_HIDDEN_METADATA))
			continue;
		PM_TRY(pm_error_wrap(unpack_trace(zip, i, root), "%s", path));
		has_traces = true;
	}
	if (!has_traces)
		return pm_error_new(PM_EEMPTY,
				    "%s holds no events; leave out -viewer for its samples", path);
	return NULL;
}

struct pm_error *pm_viewer_print_archive(const char *path)
{
	const char *babeltrace;
	PM_TRY(find_babeltrace(&babeltrace));
	PM_AUTO_FREE char *root = NULL;
	PM_TRY(pm_folder_make_temporary(&root));
	struct pm_error *error = unpack_traces(path, root);
	if (!error)
		error = print_folder(babeltrace, root);
	pm_folder_remove(root);
	return error;
}

/** Prints the events since the last call. LTTng's own live mode would listen on the network. */
static struct pm_error *print_chunk(struct pm_lttng *lttng, const char *babeltrace)
{
	PM_SCOPED(pm_buffer) chunk = { 0 };
	PM_TRY(pm_lttng_rotate(lttng, &chunk));
	PM_SCOPED(pm_folder_list) files = { 0 };
	PM_TRY(pm_folder_list(pm_buffer_string(&chunk), &files));
	return files.paths.count ? print_folder(babeltrace, pm_buffer_string(&chunk)) : NULL;
}

static struct pm_error *follow(const struct pm_collect_options *options, const struct pm_log *log,
			       const char *root, int stop_fd)
{
	const char *babeltrace;
	PM_TRY(find_babeltrace(&babeltrace));
	PM_SCOPED(pm_lttng) lttng = { .log = log };
	pm_lttng_start(&lttng, options, root);
	if (!*lttng.session)
		return pm_error_new(PM_EEMPTY, "no LTTng session could be started; `collect` gets "
					       ".NET's events without one");
	PM_SCOPED(pm_buffer) printed = { 0 };
	pm_buffer_printf(&printed, "%s/" PM_LTTNG_FOLDER "/%s/archives", root, lttng.session);
	uint64_t end_ms =
		options->duration_s ? pm_monotonic_ms() + 1000 * options->duration_s : UINT64_MAX;
	for (bool is_over = false; !is_over;) {
		is_over = poll(&(struct pollfd){ stop_fd, POLLIN }, 1, LIVE_ROUND_MS) > 0 ||
			  pm_monotonic_ms() >= end_ms;
		PM_TRY(print_chunk(&lttng, babeltrace));
		pm_folder_remove(pm_buffer_string(&printed));
	}
	return NULL;
}

struct pm_error *pm_viewer_print_live(const struct pm_collect_options *options, int stop_fd,
				      struct pm_notes *notes)
{
	struct pm_log log;
	PM_TRY(pm_log_create_in_memory(&log));
	PM_AUTO_FREE char *root = NULL;
	struct pm_error *error = pm_folder_make_temporary(&root);
	if (!error) {
		error = follow(options, &log, root, stop_fd);
		pm_folder_remove(root);
	}
	pm_log_close_into(&log, notes);
	return error;
}
