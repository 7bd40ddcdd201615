#include "resolve/jit_search.h"
#include "base/text.h"

#include "base/file.h"
#include "object/module/host.h"
#include "object/search/cache_folders.h"
#include "object/search/search.h"
#include "os/process.h"
#include "resolve/jit_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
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
	struct pm_error *error;
	char refusal[NAME_MAX + 64]; /* the first file that was refused, and why */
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

/** `scrub` leaves an empty host name, and a recorder that was killed may leave none. */
static bool is_this_host(const struct pm_jit_options *options)
{
	if (options->header->features[PM_FEATURE_HOSTNAME].bytes)
		return pm_host_is_origin(options->origin);
	return pm_host_may_be_origin(options->origin);
}

/** Whether what has the pid now started while the recording ran, or before. */
static bool is_recorded_one(const struct search *search, const struct pm_jit_life *life)
{
	uint64_t last_ns = pm_jit_lives_last_ns(search->options->lives);
	int64_t started_ns = pm_jit_date(search->live.started_at_s - PM_CLOCK_SLACK_S, 0);
	return search->is_still_running && life->files_closed_ns == PM_JIT_NEVER &&
	       !(last_ns && pm_jit_date_is_after(search->options, started_ns, last_ns));
}

static const char *objection_by_date(const struct search *search, const struct pm_jit_life *life,
				     const struct statx *status)
{
	const struct pm_jit_options *options = search->options;
	int64_t changed_at_s = status->stx_mtime.tv_sec;
	int64_t changed_at_ns = pm_jit_date(changed_at_s, status->stx_mtime.tv_nsec);
	/* A jitdump may lie on a file server, whose clock is its own. */
	int64_t slack_ns = search->format == PM_JIT_DUMP ? PM_CLOCK_SLACK_S * PM_NS_PER_SECOND : 0;
	if (pm_jit_date_is_before(options, changed_at_ns + slack_ns, life->born_ns))
		return "older than the process";
	if (is_recorded_one(search, life))
		return pm_live_process_disowns(&search->live, changed_at_s, status->stx_uid);
	if (life->files_closed_ns != PM_JIT_NEVER)
		return pm_jit_date_is_after(options, changed_at_ns, life->files_closed_ns) ?
			       "written by a later process" :
			       NULL;
	bool has_successor = search->live.pid && changed_at_s >= search->live.started_at_s;
	int64_t written_at_s = options->origin->written_at_s;
	bool is_late = written_at_s && (status->stx_mask & STATX_BTIME) &&
		       status->stx_btime.tv_sec > written_at_s + LATE_MAP_S;
	return has_successor || is_late ? "written by a later process" : NULL;
}

/** Why the open file on this machine cannot be the recorded process's, or NULL if it can. */
static const char *objection(struct search *search)
{
	const struct pm_jit_options *options = search->options;
	if (!is_this_host(options))
		return *options->origin->hostname ? "recorded on another host" :
						    "the recording names no host";
	struct statx status;
	struct pm_jit_life life;
	search->error = pm_error_first(
		search->error, pm_jit_lives_foresee(options->lives, (int32_t)search->subject->pid,
						    search->subject->started_ns, &life));
	if (search->error ||
	    statx(search->fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME | STATX_UID, &status))
		return "unreadable";
	return objection_by_date(search, &life, &status);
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
			pm_open_plain_file(AT_FDCWD, path);
	watch_memory(search);
	const char *reason = search->fd < 0 ? NULL : objection(search);
	if (!reason)
		return;
	pm_file_close(&search->fd);
	if (!*search->refusal)
		snprintf(search->refusal, sizeof(search->refusal), "%s (%s)",
			 pm_text_base_name(path), reason);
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

/** These come last, since a runtime may have added to its own file after the recording. */
static void try_kept_copies(struct search *search)
{
	const struct pm_jit_options *options = search->options;
	char suffix[sizeof(struct pm_jit_file_name) + 1];
	snprintf(suffix, sizeof(suffix), "/%s",
		 pm_jit_file_name(search->format, (int32_t)search->subject->pid).text);
	PM_SCOPED(pm_paths) paths = { 0 };
	PM_VECTOR_EACH(entry, &options->header->build_ids) {
		if (options->places && !paths.list.count &&
		    pm_text_equal(entry->path, PM_JIT_FILES_NAME))
			pm_search_add_id_paths(options->places, &entry->id, suffix, &paths);
	}
	search->is_out_of_memory |= paths.failed;
	search->root_length = 0;
	PM_VECTOR_EACH(path, &paths.list)
		try_path(search, FOUND_HERE, "%s", *path);
}

static void identify(struct search *search)
{
	const struct pm_origin *origin = search->options->origin;
	int32_t pid = (int32_t)search->subject->pid;
	search->inner_pid = pid;
	if (pid > 0 && is_this_host(search->options) && pm_live_process_read(pid, &search->live)) {
		int64_t started_at_s = search->live.started_at_s;
		search->is_still_running =
			search->live.leader_pid == pid &&
			(!origin->written_at_s ||
			 started_at_s <= origin->written_at_s + PM_CLOCK_SLACK_S);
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
	PM_AUTO_CLOSE int root_fd = *root ? pm_live_process_open_folder(search.live.pid, "/") : -1;
	watch_memory(&search);
	if (root_fd < 0 && search.inner_pid == subject->pid)
		*root = '\0';
	search.root_length = strlen(root);
	try_root(&search, FOUND_HERE, root);
	if (search.fd < 0)
		try_kept_copies(&search);
	if (search.fd < 0 && *search.refusal)
		pm_notes_item(options->notes, PM_NOTE_WARNING,
			      "ignored JIT files that cannot be the recorded process's "
			      "(--jit-dir DIR uses those in DIR regardless)",
			      "%s", search.refusal);
	if (search.error || search.is_out_of_memory) {
		pm_file_close(&search.fd);
		return search.error ? search.error : pm_error_nomem();
	}
	*out_fd = search.fd;
	return NULL;
}

int32_t pm_jit_search_parent(const struct pm_jit_options *options,
			     const struct pm_jit_subject *subject)
{
	struct search search = { options, subject };
	identify(&search);
	struct pm_live_process parent;
	/* An exec moves the stack, and so an adoptive parent such as init has it elsewhere too. */
	bool is_fork = search.is_still_running && search.live.stack_vaddr &&
		       search.live.has_not_execed &&
		       pm_live_process_read(search.live.parent_pid, &parent) &&
		       parent.stack_vaddr == search.live.stack_vaddr;
	return is_fork ? parent.pid : 0;
}
