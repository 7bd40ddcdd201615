#include "os/root.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS_FOLLOWED 40

struct walk {
	int root_fd;
	int fd; /* of the place reached */
	unsigned links_left;
};

static bool is_at_root(const struct walk *walk)
{
	struct stat root;
	struct stat place;
	return fstat(walk->root_fd, &root) != 0 || fstat(walk->fd, &place) != 0 ||
	       (root.st_dev == place.st_dev && root.st_ino == place.st_ino);
}

static void enter(struct walk *walk, int folder_fd, const char *name)
{
	int next_fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	pm_file_close(&walk->fd);
	walk->fd = next_fd;
}

/** By hand, as openat2() with RESOLVE_IN_ROOT takes Linux 5.6. */
static void follow(struct walk *walk, const char *path)
{
	PM_AUTO_FREE char *names = walk->links_left-- ? strdup(path) : NULL;
	if (!names)
		pm_file_close(&walk->fd);
	else if (*path == '/')
		enter(walk, walk->root_fd, ".");
	char *rest = names;
	for (const char *name; walk->fd >= 0 && (name = strtok_r(NULL, "/", &rest));) {
		char link[PATH_MAX];
		ssize_t length = readlinkat(walk->fd, name, link, sizeof(link) - 1);
		if (length > 0) {
			link[length] = '\0';
			follow(walk, link);
		} else if (!pm_text_equal(name, "..") || !is_at_root(walk)) {
			enter(walk, walk->fd, name);
		}
	}
}

int pm_root_resolve(int root_fd, int start_fd, const char *path)
{
	struct walk walk = { root_fd, -1, MAX_LINKS_FOLLOWED + 1 };
	if (*path != '/')
		enter(&walk, start_fd, ".");
	follow(&walk, path);
	return walk.fd;
}
