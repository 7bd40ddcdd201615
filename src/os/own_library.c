#include "os/own_library.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* What the kernel runs in the portable tarball: see packaging/launcher.c. */
#define PORTABLE_LOADER "/lib/perfmill/loader/perfmill"
/* Followed by the user's id. $TMPDIR and $HOME may hold the very characters that are in the way. */
#define LINKS_FOLDER "/tmp/perfmill-links-"

/** The executable or the shared library that this code is in. */
static char *find_own_file(void)
{
	Dl_info place = { 0 };
	bool is_library = dladdr((void *)find_own_file, &place) && place.dli_fname &&
			  pm_text_starts_with(pm_text_base_name(place.dli_fname), "libperfmill.so");
	return realpath(is_library ? place.dli_fname : "/proc/self/exe", NULL);
}

/** Beside a lone copy of the command in /tmp, anyone could leave a file of that name. */
static bool is_trusted(const char *path, const char *own_path)
{
	struct stat library;
	struct stat own;
	if (access(path, R_OK) != 0 || stat(path, &library) != 0 || !S_ISREG(library.st_mode))
		return false;
	return !library.st_uid || library.st_uid == geteuid() ||
	       (own_path && stat(own_path, &own) == 0 && library.st_uid == own.st_uid);
}

/** The first trusted file @name in @folders, which are absolute or start at our own; or NULL. */
static char *search(const char *name, const char *const *folders)
{
	PM_AUTO_FREE char *own = find_own_file();
	for (; *folders; folders++) {
		bool is_absolute = **folders == '/';
		PM_SCOPED(pm_buffer) guess = { 0 };
		if (own && !is_absolute)
			pm_buffer_bytes(&guess, own, (size_t)(pm_text_base_name(own) - own));
		pm_buffer_printf(&guess, "%s/%s", *folders, name);
		PM_AUTO_FREE char *path =
			own || is_absolute ? realpath(pm_buffer_string(&guess), NULL) : NULL;
		if (path && is_trusted(path, own))
			return PM_MOVE(path);
	}
	return NULL;
}

/** Only its owner can change what is in it, and /tmp lets nobody else move it. */
static bool make_own_folder(const char *path)
{
	struct stat status;
	if (mkdir(path, S_IRWXU) == 0) /* programs may change their user */
		chmod(path, S_IRWXU | S_IXGRP | S_IXOTH);
	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/** The link stays, since a daemon may go on starting programs after perfmill has ended. */
static struct pm_error *link_to_folder(const char *path, struct pm_arena *arena,
				       const char **out_path)
{
	const char *name = pm_text_base_name(path);
	size_t length = (size_t)(name - path);
	const char *target = pm_arena_copy(arena, path, length);
	const char *folder = pm_arena_printf(arena, LINKS_FOLDER "%u", geteuid());
	PM_TRY_ALLOC(target && folder);
	const char *link =
		pm_arena_printf(arena, "%s/%016" PRIx64, folder, pm_hash_bytes(path, length));
	PM_TRY_ALLOC(link);
	char found[PATH_MAX] = "";
	if (!make_own_folder(folder) || (symlink(target, link) != 0 && errno != EEXIST) ||
	    readlink(link, found, sizeof(found) - 1) < 0 || !pm_text_equal(found, target))
		return pm_error_new(PM_EUNSUPPORTED,
				    "LD_PRELOAD cannot hold the path %s, and no link to it can be "
				    "made in %s, which must be a folder of your own",
				    path, folder);
	PM_TRY_ALLOC(*out_path = pm_arena_printf(arena, "%s/%s", link, name));
	return NULL;
}

bool pm_own_library_is_linked(const char *path)
{
	return pm_text_starts_with(path, LINKS_FOLDER);
}

struct pm_error *pm_own_library_find(const char *name, struct pm_arena *arena,
				     const char **out_path)
{
	static const char *const folders[] = {
		".",			/* in a build */
		"perfmill",		/* from an installed library */
		PM_OWN_FOLDER_FROM_BIN, /* from an installed command */
		"../agent",		/* from the portable tarball's loader */
		PM_OWN_FOLDER,		/* from a program that links us in */
		NULL,
	};
	PM_AUTO_FREE char *path = search(name, folders);
	if (!path)
		return pm_error_new(PM_EUNSUPPORTED, "%s is not installed with this perfmill",
				    name);
	if (strpbrk(path, " :$"))
		return link_to_folder(path, arena, out_path);
	PM_TRY_ALLOC(*out_path = pm_arena_string(arena, path));
	return NULL;
}

struct pm_error *pm_installed_command_find(struct pm_arena *arena, const char **out_path)
{
	static const char *const folders[] = { ".", PM_BIN_FROM_LIB, PM_BIN_FOLDER, NULL };
	PM_AUTO_FREE char *path = search("perfmill", folders);
	if (!path)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"this needs the perfmill command, which is not installed with the library");
	PM_TRY_ALLOC(*out_path = pm_arena_string(arena, path));
	return NULL;
}

struct pm_error *pm_own_command_find(struct pm_arena *arena, const char **out_path)
{
	PM_AUTO_FREE char *own = realpath("/proc/self/exe", NULL);
	if (!own)
		return pm_error_system(errno, "/proc/self/exe");
	if (pm_text_ends_with(own, PORTABLE_LOADER))
		*out_path = pm_arena_printf(arena, "%.*s/bin/perfmill",
					    (int)(strlen(own) - strlen(PORTABLE_LOADER)), own);
	else
		*out_path = pm_arena_string(arena, own);
	PM_TRY_ALLOC(*out_path);
	return NULL;
}
