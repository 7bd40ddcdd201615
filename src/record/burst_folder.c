#include "record/burst_folder.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* What follows the host's name, as in "-20260131T235959.123Z.pmd". It sorts by time. */
#define DIGITS_2 "[0-9][0-9]"
#define DIGITS_6 DIGITS_2 DIGITS_2 DIGITS_2
#define NAME_PATTERN "-" DIGITS_2 DIGITS_6 "T" DIGITS_6 ".[0-9]" DIGITS_2 "Z.pmd"

static struct pm_error *make_folders(const char *path)
{
	PM_AUTO_FREE char *parent = strdup(path);
	PM_TRY_ALLOC(parent);
	for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(parent, 0777); /* the last one says what went wrong */
		*slash = '/';
	}
	if (mkdir(path, 0777) != 0 && errno != EEXIST)
		return pm_error_system(errno, "%s: cannot make the folder", path);
	return NULL;
}

struct pm_error *pm_burst_folder_init(struct pm_burst_folder *folder)
{
	const char *path = folder->path;
	if (gethostname(folder->host, sizeof(folder->host) - 1) != 0 || !folder->host[0])
		folder->host[0] = '_';
	for (char *next = folder->host; *next; next++) {
		if (!isalnum((unsigned char)*next) &&
		    (next == folder->host || !strchr(".-", *next)))
			*next = '_';
	}
	PM_TRY(make_folders(path));
	PM_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) != 0)
		return pm_error_system(errno, "%s: cannot keep digests there", path);
	return NULL;
}

void pm_burst_folder_put_path(const struct pm_burst_folder *folder, struct pm_buffer *out)
{
	struct timespec now;
	struct tm parts;
	char time[32];
	clock_gettime(CLOCK_REALTIME, &now);
	strftime(time, sizeof(time), "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &parts));
	pm_buffer_printf(out, "%s/%s-%s.%03ldZ.pmd", folder->path, folder->host, time,
			 now.tv_nsec / 1000000);
}

/** The room that one of this host's digests takes; 0 for any other file. */
static uint64_t room_taken(const struct pm_burst_folder *folder, int folder_fd, const char *name)
{
	struct stat status;
	if (!pm_text_starts_with(name, folder->host) ||
	    fnmatch(NAME_PATTERN, name + strlen(folder->host), 0) != 0 ||
	    fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
		return 0;
	return (uint64_t)PM_MAX(status.st_size, status.st_blocks * 512);
}

struct pm_error *pm_burst_folder_prune(const struct pm_burst_folder *folder, const char *kept_path,
				       struct pm_notes *notes)
{
	PM_AUTO_CLOSE int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	PM_AUTO_FREE struct dirent **entries = NULL;
	int count = fd < 0 ? -1 : scandir(folder->path, &entries, NULL, alphasort);
	if (count < 0)
		return pm_error_system(errno, "%s", folder->path);
	const char *kept = pm_text_base_name(kept_path);
	uint64_t used = room_taken(folder, fd, kept);
	if (used > folder->limit_bytes)
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "one digest is larger than --max-disk, so only the newest is kept");
	struct pm_error *error = NULL;
	for (int i = count; i-- > 0; free(entries[i])) {
		const char *name = entries[i]->d_name;
		uint64_t room = pm_text_equal(name, kept) ? 0 : room_taken(folder, fd, name);
		used += room;
		if (!room || used <= folder->limit_bytes)
			continue;
		if (unlinkat(fd, name, 0) == 0)
			pm_notes_count(
				notes, PM_NOTE_SUMMARY, 1,
				"deleted the {count} oldest digest{s} to stay within --max-disk");
		else if (errno != ENOENT && !error)
			error = pm_error_system(errno, "%s/%s: cannot delete", folder->path, name);
	}
	return error;
}
