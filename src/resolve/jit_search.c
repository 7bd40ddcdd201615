#include "resolve/jit_search.h"

#include "base/file.h"
#include "object/host.h"
#include "resolve/jit_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Some maps are written on request after the recording, as by `jcmd Compiler.perfmap`. */
#define LATE_MAP_S 3600

struct search {
	const struct pm_jit_options *options;
	const struct pm_jit_subject *subject;
	enum pm_jit_format format;
	int32_t inner_pid;
	struct pm_live_process live; /* whatever has the pid now; all zeros for nothing */
	bool is_still_running;
	size_t root_length; /* of the /proc/PID/root that places start with, if they do */
	struct pm_buffer *place;
	int fd;
	bool is_out_of_memory;
};

/** The steps of a search can only answer no, even when the cause is that memory ran out. */
static void watch_memory(struct search *search)
{
	search->is_out_of_memory |= errno == ENOMEM || search->place->failed;
	errno = 0;
}

struct pm_jit_file_name pm_jit_file_name(enum pm_jit_format format, int32_t pid)
{
	struct pm_jit_file_name name;
	snprintf(name.text, sizeof(name.text),
		 format == PM_JIT_DUMP ? "jit-%d.dump" : "perf-%d.map", pid);
	return name;
}

static bool is_this_host(const struct pm_origin *origin)
{
	return !*origin->hostname || pm_host_is_origin(origin);
}

/** A wall-clock time that the process did not start before; 0 when none is known. */
static int64_t earliest_start_s(const struct search *search)
{
	const struct pm_header *header = search->options->header;
	int64_t since_boot_s = (int64_t)(search->subject->started_ns / PM_NS_PER_SECOND);
	if (header->wall_clock_ns > header->sample_clock_ns)
		return (int64_t)((header->wall_clock_ns - header->sample_clock_ns) /
				 PM_NS_PER_SECOND) +
		       since_boot_s;
	struct timespec uptime;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	int64_t booted_at_s = time(NULL) - uptime.tv_sec;
	int64_t written_at_s = search->options->origin->written_at_s;
	bool is_this_boot = since_boot_s <= uptime.tv_sec &&
			    (!written_at_s || written_at_s >= booted_at_s + since_boot_s);
	return is_this_boot ? booted_at_s + since_boot_s : 0;
}

/** Why the open file on this machine cannot be the recorded process's, or NULL if it can. */
static const char *objection(const struct search *search)
{
	const struct pm_origin *origin = search->options->origin;
	if (!is_this_host(origin))
		return "recorded on another host";
	struct statx status;
	if (statx(search->fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME | STATX_UID, &status))
		return "unreadable";
	int64_t changed_at_s = status.stx_mtime.tv_sec;
	if (search->is_still_running)
		return pm_live_process_disowns(&search->live, changed_at_s, status.stx_uid);
	if (changed_at_s + PM_CLOCK_SLACK_S < earliest_start_s(search))
		return "older than the process";
	bool has_successor = search->live.pid && changed_at_s >= search->live.started_at_s;
	bool is_late = origin->written_at_s && (status.stx_mask & STATX_BTIME) &&
		       status.stx_btime.tv_sec > origin->written_at_s + LATE_MAP_S;
	return has_successor || is_late ? "written by a later process" : NULL;
}

enum trust { NAMED_BY_USER, FOUND_HERE };

PM_PRINTF(3, 4)
static void try_path(struct search *search, enum trust trust, const char *format, ...)
{
	watch_memory(search);
	if (search->fd >= 0)
		return;
	search->place->size = 0;
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(search->place, format, arguments);
	va_end(arguments);
	const char *path = pm_buffer_string(search->place);
	if (trust == NAMED_BY_USER) {
		pm_error_free(pm_file_open_regular(path, &search->fd, NULL));
		watch_memory(search);
		return;
	}
	search->fd =
		search->root_length && !search->place->failed ?
			pm_live_process_open_file(search->live.pid, path + search->root_length) :
			pm_jit_open_plain(AT_FDCWD, path);
	watch_memory(search);
	const char *reason = search->fd < 0 ? NULL : objection(search);
	if (!reason)
		return;
	pm_file_close(&search->fd);
	pm_notes_item(search->options->notes, PM_NOTE_WARNING,
		      "ignored JIT files that cannot be the recorded process's "
		      "(--jit-dir DIR uses those in DIR regardless)",
		      "%s (%s)", pm_text_base_name(path), reason);
}

/** Tries where the process wrote the file, under @root. */
static void try_root(struct search *search, enum trust trust, const char *root)
{
	const char *dump = search->subject->dump ? search->subject->dump->path : NULL;
	const struct pm_jit_file_name map = pm_jit_file_name(PM_JIT_MAP, search->inner_pid);
	if (search->format == PM_JIT_DUMP) {
		if (dump)
			try_path(search, trust, "%s%s", root, dump);
		return;
	}
	PM_SCOPED(pm_buffer) directory = { 0 };
	if (search->is_still_running) {
		pm_live_process_map_directory(search->live.pid, &directory);
		try_path(search, trust, "%s%s/%s", root, pm_buffer_string(&directory), map.text);
	}
	try_path(search, trust, "%s/tmp/%s", root, map.text);
	if (dump)
		try_path(search, trust, "%s%.*s%s", root, (int)(pm_text_base_name(dump) - dump),
			 dump, map.text);
}

/** Tries @name among the input's companions, and in --jit-dir. */
static struct pm_error *try_name(struct search *search, const char *name)
{
	const struct pm_jit_options *options = search->options;
	if (options->directory)
		try_path(search, NAMED_BY_USER, "%s/%s", options->directory, name);
	if (search->fd >= 0 || !options->companions)
		return NULL;
	search->place->size = 0;
	pm_buffer_text(search->place, name);
	return options->companions->open(options->companions, name, &search->fd);
}

static void identify(struct search *search)
{
	const struct pm_origin *origin = search->options->origin;
	int32_t pid = (int32_t)search->subject->pid;
	search->inner_pid = pid;
	if (pid > 0 && is_this_host(origin) && pm_live_process_read(pid, &search->live)) {
		int64_t started_at_s = search->live.started_at_s;
		search->is_still_running = !origin->written_at_s ||
					   started_at_s <= origin->written_at_s + PM_CLOCK_SLACK_S;
	}
	const struct pm_module *dump = search->subject->dump;
	if (search->is_still_running)
		search->inner_pid = search->live.inner_pid;
	else if (dump && dump->pid == pid)
		pm_jitdump_path_pid(dump->path, &search->inner_pid);
}

struct pm_error *pm_jit_search(const struct pm_jit_options *options,
			       const struct pm_jit_subject *subject, enum pm_jit_format format,
			       struct pm_buffer *place, int *out_fd)
{
	struct search search = { options, subject, format, .place = place, .fd = -1 };
	errno = 0;
	identify(&search);
	watch_memory(&search);
	PM_TRY(try_name(&search, pm_jit_file_name(format, (int32_t)subject->pid).text));
	if (format == PM_JIT_DUMP && subject->dump)
		PM_TRY(try_name(&search, pm_text_base_name(subject->dump->path)));
	else if (search.inner_pid != subject->pid)
		PM_TRY(try_name(&search, pm_jit_file_name(format, search.inner_pid).text));
	if (options->symfs)
		try_root(&search, NAMED_BY_USER, options->symfs);
	char root[32] = "";
	if (search.is_still_running)
		snprintf(root, sizeof(root), "/proc/%d/root", search.live.pid);
	/* Another user's root is closed to us, and is ours anyway unless it is a container's. */
	if (*root && access(root, X_OK) != 0 && search.inner_pid == subject->pid)
		*root = '\0';
	search.root_length = strlen(root);
	try_root(&search, FOUND_HERE, root);
	if (search.is_out_of_memory) {
		pm_file_close(&search.fd);
		return pm_error_nomem();
	}
	*out_fd = search.fd;
	return NULL;
}
