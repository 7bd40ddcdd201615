#include "collect/sdt/probes.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/sdt/notes.h"
#include "os/kernel.h"
#include "os/maps.h"
#include "os/process.h"
#include "record/events/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SITES 256
#define GROUP_PREFIX "perfmill_"
#define MAX_DEFINITIONS_BYTES PM_MIB

struct search {
	struct pm_sdt_probes *probes;
	const char *pattern; /* PROVIDER:NAME */
	size_t matches;
	struct pm_interner seen_files;
	struct pm_interner *seen_sites;
	const char *path; /* of the file being read, as its process names it */
	int fd;
};

/** Each write is one command. */
static bool send_command(int fd, struct pm_buffer *command)
{
	bool is_done = !command->failed && write(fd, command->data, command->size) > 0;
	command->size = 0;
	return is_done;
}

/** Removes our own definitions, or else those that a killed collection left behind. */
static void remove_definitions(int fd, bool ours)
{
	PM_SCOPED(pm_buffer) listed = { 0 };
	if (pm_buffer_room(&listed, MAX_DEFINITIONS_BYTES))
		pm_error_free(
			pm_file_read_at(fd, 0, listed.data, MAX_DEFINITIONS_BYTES, &listed.size));
	PM_SCOPED(pm_buffer) command = { 0 };
	for (const char *at = pm_buffer_string(&listed); (at = strstr(at, "p:" GROUP_PREFIX));) {
		const char *name = at + strlen("p:");
		at = name + strlen(GROUP_PREFIX);
		uint64_t pid;
		if (!pm_text_scan_u64(&at, 10, &pid) || *at != '/' || pid > INT32_MAX)
			continue;
		if (ours ? (pid_t)pid != getpid() : kill((pid_t)pid, 0) == 0 || errno != ESRCH)
			continue;
		pm_buffer_printf(&command, "-:%.*s\n", (int)strcspn(name, " \n"), name);
		send_command(fd, &command);
	}
}

static void open_definitions(struct pm_sdt_probes *probes)
{
	PM_AUTO_CLOSE int root = -1;
	PM_AUTO(pm_error) error = pm_tracefs_open(&root);
	/* Without O_APPEND, opening it may remove everyone's probes. */
	if (!error)
		probes->definitions_fd =
			openat(root, "uprobe_events", O_RDWR | O_APPEND | O_CLOEXEC);
	if (probes->definitions_fd >= 0)
		remove_definitions(probes->definitions_fd, false);
	else
		pm_log_add(probes->log, PM_LOG_PROBES, PM_LOG_FAILURE,
			   "their arguments are not recorded, as that takes root and tracefs");
}

/** Makes the site a tracepoint whose fields are its arguments. False if the kernel will not. */
static bool define(const struct search *search, const struct pm_sdt_site *site, const char *label)
{
	struct pm_sdt_probes *probes = search->probes;
	PM_SCOPED(pm_buffer) command = { 0 };
	pm_buffer_printf(&command, "p:" GROUP_PREFIX "%d/site%zu /proc/self/fd/%d:%#" PRIx64,
			 getpid(), probes->events.count, search->fd, site->file_off);
	if (site->semaphore_file_off)
		pm_buffer_printf(&command, "(%#" PRIx64 ")", site->semaphore_file_off);
	unsigned left_out = pm_sdt_put_arguments(site, &command);
	pm_log_add(probes->log, PM_LOG_PROBES, PM_LOG_STEP, "%s in %s is %s", label, search->path,
		   pm_buffer_string(&command));
	pm_buffer_char(&command, '\n');
	bool is_defined = send_command(probes->definitions_fd, &command);
	if (left_out || !is_defined)
		pm_log_add(probes->log, PM_LOG_PROBES, PM_LOG_FAILURE,
			   "%s lacks arguments that this kernel's uprobes cannot read (%s)", label,
			   site->arguments);
	return is_defined;
}

/** A path that leads to the file being read for as long as the probes last. */
static struct pm_error *hold_file(const struct search *search, const char **out_path)
{
	struct pm_sdt_probes *probes = search->probes;
	PM_TRY(PM_VECTOR_RESERVE(&probes->file_fds, probes->file_fds.count + 1));
	int fd = fcntl(search->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return pm_error_system(errno, "cannot keep %s open", search->path);
	probes->file_fds.items[probes->file_fds.count++] = fd;
	PM_TRY_ALLOC(*out_path = pm_arena_printf(&probes->arena, "/proc/self/fd/%d", fd));
	return NULL;
}

static struct pm_error *add_site(void *context, const struct pm_sdt_site *site)
{
	struct search *search = context;
	struct pm_sdt_probes *probes = search->probes;
	struct pm_arena *arena = &probes->arena;
	const char *label = pm_arena_printf(arena, "%s:%s", site->provider, site->name);
	PM_TRY_ALLOC(label);
	if (fnmatch(search->pattern, label, 0) != 0)
		return NULL;
	search->matches++;
	struct stat file = { 0 };
	fstat(search->fd, &file);
	const uint64_t key[] = { file.st_dev, file.st_ino, site->file_off };
	uint32_t id;
	PM_TRY(pm_interner_add(search->seen_sites, key, sizeof(key), &id));
	if (id < probes->events.count)
		return NULL;
	if (id == MAX_SITES)
		return pm_error_new(PM_EUSAGE,
				    "-sdt matches more than %d places; name fewer probes",
				    MAX_SITES);
	struct pm_recorder_event event = { .name = label, .label = label, .is_optional = true };
	if (probes->definitions_fd >= 0 && define(search, site, label)) {
		PM_TRY_ALLOC(event.name = pm_arena_printf(arena, GROUP_PREFIX "%d:site%zu",
							  getpid(), probes->events.count));
	} else {
		PM_TRY(hold_file(search, &event.uprobe_path));
		event.uprobe_file_off = site->file_off;
		event.uprobe_semaphore_off = (uint32_t)site->semaphore_file_off;
	}
	return PM_VECTOR_PUSH(&probes->events, event);
}

/** @fd is -1 for a file that could not be opened. */
static struct pm_error *search_file(struct search *search, const char *path, int fd)
{
	struct stat file;
	if (fd < 0 || fstat(fd, &file) != 0)
		return NULL;
	const uint64_t key[] = { file.st_dev, file.st_ino };
	uint32_t count = pm_interner_count(&search->seen_files);
	uint32_t id;
	PM_TRY(pm_interner_add(&search->seen_files, key, sizeof(key), &id));
	search->path = path;
	search->fd = fd;
	return id == count ? pm_sdt_notes_read(fd, (uint64_t)file.st_size, add_site, search) : NULL;
}

static struct pm_error *search_processes(struct search *search,
					 const struct pm_collect_options *options)
{
	PM_SCOPED(pm_id_list) pids = { 0 };
	PM_VECTOR_EACH(pid, &options->pids)
		PM_TRY(PM_VECTOR_PUSH(&pids.ids, *pid));
	if (!pids.ids.count)
		PM_TRY(pm_kernel_processes(&pids));
	PM_VECTOR_EACH(pid, &pids.ids) {
		PM_SCOPED(pm_maps) maps = pm_maps_read(*pid);
		for (const char *path; (path = pm_maps_next_code_file(&maps));) {
			PM_AUTO_CLOSE int fd = pm_live_process_open_file(*pid, path);
			PM_TRY(search_file(search, path, fd));
		}
	}
	return NULL;
}

static struct pm_error *search_for(struct search *search, const char *request,
				   const struct pm_collect_options *options)
{
	const char *colon = strrchr(request, ':');
	const char *path_end = colon ? memrchr(request, ':', (size_t)(colon - request)) : NULL;
	search->pattern = path_end ? path_end + 1 : request;
	PM_AUTO_FREE char *path = strndup(request, path_end ? (size_t)(path_end - request) : 0);
	PM_TRY_ALLOC(path);
	PM_AUTO_CLOSE int fd = -1;
	PM_AUTO(pm_error) unreadable = *path ? pm_file_open_regular(path, &fd, NULL) : NULL;
	PM_TRY(*path ? search_file(search, path, fd) : search_processes(search, options));
	if (!search->matches)
		pm_log_add(search->probes->log, PM_LOG_PROBES, PM_LOG_FAILURE,
			   "there is no SDT probe %s in %s; `readelf -n FILE` lists a file's, and "
			   "-sdt FILE:PROVIDER:NAME takes one that is not loaded yet",
			   search->pattern, *path ? path : "the running code");
	return NULL;
}

struct pm_error *pm_sdt_probes_find(struct pm_sdt_probes *probes,
				    const struct pm_collect_options *options, bool defines)
{
	if (options->probes.count && defines)
		open_definitions(probes);
	PM_SCOPED(pm_interner) seen_sites = { 0 };
	PM_VECTOR_EACH(request, &options->probes) {
		struct search search = { probes, .seen_sites = &seen_sites };
		struct pm_error *error = search_for(&search, *request, options);
		pm_interner_fini(&search.seen_files);
		PM_TRY(error);
	}
	return NULL;
}

void pm_sdt_probes_fini(struct pm_sdt_probes *probes)
{
	if (probes->definitions_fd >= 0)
		remove_definitions(probes->definitions_fd, true);
	pm_file_close(&probes->definitions_fd);
	PM_VECTOR_EACH(fd, &probes->file_fds)
		pm_file_close(fd);
	PM_VECTOR_FINI(&probes->file_fds);
	PM_VECTOR_FINI(&probes->events);
	pm_arena_fini(&probes->arena);
}
