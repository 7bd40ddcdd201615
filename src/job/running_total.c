#include "job/running_total.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void note_no_lock(struct pm_notes *notes, const char *path)
{
	PM_AUTO(pm_error) cause = pm_error_system(errno, "%s cannot be locked", path);
	pm_notes_add(notes, PM_NOTE_WARNING,
		     "%s; runs that add to it at the same time lose counts, so let them take turns",
		     pm_error_message(cause));
}

static bool is_file_at(const char *path, int fd)
{
	struct stat named;
	struct stat opened;
	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

struct pm_error *pm_total_lock(const char *path, struct pm_notes *notes, int *out_lock)
{
	struct stat status;
	*out_lock = -1;
	/* The run that held the lock has put a new file in its place, which is locked in turn. */
	while (!pm_text_equal(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
		PM_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (fd < 0)
			return pm_error_system(errno, "%s: cannot write", path);
		/* Not flock(), which would wait for ever under `flock SUM perfmill merge ...`. */
		struct flock whole = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
		if (TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &whole)) != 0) {
			note_no_lock(notes, path);
			break;
		}
		if (is_file_at(path, fd)) {
			*out_lock = pm_file_move(&fd);
			break;
		}
	}
	return NULL;
}

struct pm_error *pm_total_lock_new(const char *path, struct pm_notes *notes, int *out_lock)
{
	PM_SCOPED(pm_buffer) folder = { 0 };
	pm_buffer_printf(&folder, "%.*s.", (int)(pm_text_base_name(path) - path), path);
	PM_AUTO_CLOSE int fd = -1;
	if (!pm_text_equal(path, "-") && access(path, F_OK) != 0) {
		fd = open(pm_buffer_string(&folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		PM_TRY(pm_buffer_check(&folder));
		/* A folder cannot be opened for writing, which the other kind of lock needs. */
		if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0)
			note_no_lock(notes, path);
	}
	if (access(path, F_OK) == 0)
		return pm_total_lock(path, notes, out_lock);
	*out_lock = pm_file_move(&fd);
	return NULL;
}
