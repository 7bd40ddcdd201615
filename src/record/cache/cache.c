#include "record/cache/cache.h"

#include "base/file.h"
#include "base/text.h"
#include "object/search/cache_folders.h"
#include "record/cache/build_ids.h"
#include "record/cache/entry.h"
#include "record/cache/trim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LIMIT_VARIABLE "PERFMILL_CACHE_MIB"
#define DEFAULT_LIMIT_MIB 2048
#define SPARED_DISK_BYTES (64 * PM_MIB)
#define LOCK_TRIES 3000
#define LOCK_PAUSE_US 10000
/* Only the holder of the lock writes it, so one name does, and the next one clears it away. */
#define INCOMING_NAME "incoming"

struct pm_cache {
	int fd;
	int annex_fd;
	int lock_fd;
	uint64_t limit_bytes;
	uint64_t used_bytes; /* by this recording */
	bool has_grown;
};

struct link {
	char text[sizeof(".build-id/xx/") + 2 * PM_BUILD_ID_MAX];
};

static struct link link_of(const struct pm_build_id *id)
{
	struct link link;
	const struct pm_build_id_text digits = pm_build_id_text(id);
	snprintf(link.text, sizeof(link.text), ".build-id/%.2s/%s", digits.hex, digits.hex + 2);
	return link;
}

/** Makes what is missing of the folder @path, and opens it. It follows no link. -1 on failure. */
static int make_folders(int start_fd, const char *path)
{
	PM_AUTO_FREE char *names = strdup(path);
	PM_AUTO_CLOSE int fd = names ? fcntl(start_fd, F_DUPFD_CLOEXEC, 0) : -1;
	char *rest = names;
	for (const char *name; fd >= 0 && (name = strtok_r(NULL, "/", &rest));) {
		PM_AUTO_CLOSE int parent_fd = pm_file_move(&fd);
		if (mkdirat(parent_fd, name, 0755) == 0 || errno == EEXIST)
			fd = openat(parent_fd, name,
				    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return pm_file_move(&fd);
}

static struct pm_error *read_limit(uint64_t *out_bytes)
{
	const char *text = secure_getenv(LIMIT_VARIABLE);
	uint64_t mib = DEFAULT_LIMIT_MIB;
	if (text && *text && !pm_text_parse_u64(text, &mib))
		return pm_error_new(PM_EUSAGE, LIMIT_VARIABLE " must be a whole number, not '%s'",
				    text);
	*out_bytes = pm_saturating_multiply(mib, PM_MIB);
	return NULL;
}

/** Root's files would keep the owner from adding any, and the owner could redirect its writes. */
static struct pm_error *open_folder(struct pm_cache *cache, const char *path)
{
	if (mkdir(path, 0700) != 0 && errno != EEXIST)
		return pm_error_system(errno, "%s", path);
	struct stat status;
	cache->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (cache->fd < 0 || fstat(cache->fd, &status) != 0)
		return pm_error_system(errno, "%s", path);
	if (status.st_uid != geteuid())
		return pm_error_new(PM_EREFUSED, "%s belongs to another user", path);
	cache->annex_fd = make_folders(cache->fd, PM_CACHE_ANNEX);
	return cache->annex_fd < 0 ? pm_error_system(errno, "%s", path) : NULL;
}

static struct pm_error *lock(struct pm_cache *cache)
{
	cache->lock_fd =
		openat(cache->annex_fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	for (int tries = 0; cache->lock_fd >= 0 && tries < LOCK_TRIES; tries++) {
		if (flock(cache->lock_fd, LOCK_EX | LOCK_NB) == 0)
			return NULL;
		if (errno != EWOULDBLOCK)
			break;
		usleep(LOCK_PAUSE_US);
	}
	return pm_error_system(errno, "cannot lock it");
}

struct pm_error *pm_cache_open(const char *given, struct pm_cache **out)
{
	PM_SCOPED(pm_paths) folders = { 0 };
	pm_cache_folders(given, NULL, &folders);
	PM_TRY_ALLOC(!folders.failed);
	if (!folders.list.count)
		return pm_error_new(PM_EREFUSED, "this user has no home folder");
	const char *path = folders.list.items[0];
	PM_AUTO(pm_cache) cache = malloc(sizeof(*cache));
	PM_TRY_ALLOC(cache);
	*cache = (struct pm_cache){ .fd = -1, .annex_fd = -1, .lock_fd = -1 };
	PM_TRY(read_limit(&cache->limit_bytes));
	*out = NULL;
	if (!cache->limit_bytes || pm_text_equal(path, PM_NO_CACHE))
		return NULL;
	PM_TRY(open_folder(cache, path));
	PM_TRY(pm_error_wrap(lock(cache), "%s", path));
	*out = PM_MOVE(cache);
	return NULL;
}

void pm_cache_close(struct pm_cache *cache)
{
	if (!cache)
		return;
	pm_file_close(&cache->lock_fd);
	pm_file_close(&cache->annex_fd);
	pm_file_close(&cache->fd);
	free(cache);
}

/** perf caches a hard link, which changes when the binary is written over, so it is no copy. */
static bool is_safe_copy(const struct pm_cache_entry *entry, const struct pm_cache_file *file,
			 const struct stat *status)
{
	if (status->st_nlink != 1)
		return false;
	if (!pm_text_equal(file->name, "elf") || pm_build_id_is_fingerprint(&file->id))
		return true;
	PM_AUTO_CLOSE int fd = openat(entry->fd, file->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const struct pm_build_id id = pm_build_id_of_file(fd);
	return pm_build_id_matches(&id, &file->id);
}

/** A copy below @least_bytes does not count: with the same id, it is a stripped one. */
static bool holds(struct pm_cache *cache, int root_fd, const struct pm_cache_file *file,
		  uint64_t least_bytes)
{
	PM_SCOPED(pm_cache_entry) entry;
	struct stat status;
	if (!pm_cache_entry_open(&entry, root_fd, link_of(&file->id).text) ||
	    fstatat(entry.fd, file->name, &status, 0) != 0 ||
	    (uint64_t)status.st_size < least_bytes || !is_safe_copy(&entry, file, &status))
		return false;
	if (entry.is_ours) {
		pm_cache_entry_touch(&entry);
		cache->used_bytes += (uint64_t)status.st_size + PM_CACHE_ENTRY_OVERHEAD_BYTES;
	}
	return true;
}

static bool has_copy(struct pm_cache *cache, const struct pm_cache_file *file, uint64_t least_bytes)
{
	return holds(cache, cache->fd, file, least_bytes) ||
	       holds(cache, cache->annex_fd, file, least_bytes);
}

bool pm_cache_has(struct pm_cache *cache, const struct pm_cache_file *file)
{
	return has_copy(cache, file, 1);
}

/** The path is the target's to choose, so it must not lead into the cache's own folders. */
static const char *folder_for(const char *path)
{
	const char *inner = path + strspn(path, "/");
	bool is_plain =
		*inner && *inner != '.' && !strstr(inner, "/..") && strlen(inner) < PATH_MAX / 2;
	return is_plain ? inner : "[other]";
}

/** Does nothing where the link, or the folder that it would lead to, exists already. */
static void make_entry(int root_fd, const struct pm_cache_file *file)
{
	struct link link = link_of(&file->id);
	struct stat status;
	if (fstatat(root_fd, link.text, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return;
	const char *folder = folder_for(file->path);
	const struct pm_build_id_text id = pm_build_id_text(&file->id);
	char target[PATH_MAX];
	snprintf(target, sizeof(target), "../../%s/%s", folder, id.hex);
	link.text[strlen(".build-id/xx")] = '\0';
	PM_AUTO_CLOSE int links_fd = make_folders(root_fd, link.text);
	PM_AUTO_CLOSE int parent_fd = make_folders(root_fd, folder);
	if (links_fd < 0 || parent_fd < 0 || mkdirat(parent_fd, id.hex, 0755) != 0)
		return;
	PM_AUTO_CLOSE int fd = make_folders(parent_fd, id.hex);
	if (fd >= 0 && pm_cache_entry_claim(fd) && symlinkat(target, links_fd, id.hex + 2) != 0)
		(void)unlinkat(parent_fd, id.hex, AT_REMOVEDIR);
}

/** Moves the incoming file into place. False where the place is not ours to fill. */
static bool place(struct pm_cache *cache, int root_fd, const struct pm_cache_file *file,
		  uint64_t size)
{
	make_entry(root_fd, file);
	PM_SCOPED(pm_cache_entry) entry;
	if (!pm_cache_entry_open(&entry, root_fd, link_of(&file->id).text) || !entry.is_ours)
		return false;
	struct stat old;
	if (fstatat(entry.fd, file->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !pm_cache_entry_lists(&entry, file->name, (uint64_t)old.st_size))
		return false;
	return pm_cache_entry_list(&entry, file->name, size) &&
	       renameat(cache->annex_fd, INCOMING_NAME, entry.fd, file->name) == 0;
}

static struct pm_error *check_room(const struct pm_cache *cache, uint64_t size)
{
	if (cache->used_bytes + size + PM_CACHE_ENTRY_OVERHEAD_BYTES > cache->limit_bytes)
		return pm_error_new(PM_ELIMIT,
				    "past the limit of %" PRIu64 " MiB; raise " LIMIT_VARIABLE,
				    (uint64_t)(cache->limit_bytes / PM_MIB));
	struct statvfs disk;
	if (fstatvfs(cache->fd, &disk) == 0 && disk.f_blocks &&
	    size + SPARED_DISK_BYTES > pm_saturating_multiply(disk.f_bavail, disk.f_frsize))
		return pm_error_new(PM_ELIMIT, "its disk is nearly full");
	return NULL;
}

static bool has_time(int fd, const struct timespec *modified)
{
	struct stat status;
	return fstat(fd, &status) == 0 && status.st_mtim.tv_sec == modified->tv_sec &&
	       status.st_mtim.tv_nsec == modified->tv_nsec;
}

static struct pm_error *copy_in(const struct pm_cache *cache, const struct pm_cache_file *file,
				const struct stat *source)
{
	(void)unlinkat(cache->annex_fd, INCOMING_NAME, 0);
	PM_AUTO_CLOSE int fd = openat(cache->annex_fd, INCOMING_NAME,
				      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t count = fd < 0 ? -1 : 1;
	off_t done = 0;
	while (count > 0 && done < source->st_size)
		count = sendfile(fd, file->fd, &done, (size_t)(source->st_size - done));
	if (count < 0)
		return pm_error_system(errno, "cannot copy it");
	if (done < source->st_size || (file->modified && !has_time(file->fd, file->modified)))
		return pm_error_new(PM_EREFUSED, "it was written over meanwhile");
	/* A perf map's time tells which of the processes with its pid wrote it. */
	(void)futimens(fd, (const struct timespec[]){ source->st_atim, source->st_mtim });
	return NULL;
}

struct pm_error *pm_cache_keep(struct pm_cache *cache, const struct pm_cache_file *file)
{
	struct stat source;
	if (fstat(file->fd, &source) != 0)
		return pm_error_system(errno, "cannot read it");
	uint64_t size = (uint64_t)source.st_size;
	if (has_copy(cache, file, size))
		return NULL;
	PM_TRY(check_room(cache, size));
	struct pm_error *error = copy_in(cache, file, &source);
	if (!error && !(file->is_for_perf && place(cache, cache->fd, file, size)) &&
	    !place(cache, cache->annex_fd, file, size))
		error = pm_error_system(errno, "cannot make its folder");
	(void)unlinkat(cache->annex_fd, INCOMING_NAME, 0);
	cache->used_bytes += error ? 0 : size + PM_CACHE_ENTRY_OVERHEAD_BYTES;
	cache->has_grown |= !error;
	return error;
}

struct pm_error *pm_cache_finish(struct pm_cache *cache)
{
	return cache->has_grown ? pm_cache_trim(cache->fd, cache->annex_fd, cache->limit_bytes) :
				  NULL;
}
