#include "os/own_library.h"

#include "base/text.h"

#include <dlfcn.h>
#include <unistd.h>

/** The executable or the shared library that this code is in. */
static char *find_own_file(void)
{
	Dl_info place = { 0 };
	bool is_library = dladdr((void *)find_own_file, &place) && place.dli_fname &&
			  pm_text_starts_with(pm_text_base_name(place.dli_fname), "libperfmill.so");
	return realpath(is_library ? place.dli_fname : "/proc/self/exe", NULL);
}

struct pm_error *pm_own_library_find(const char *name, struct pm_arena *arena,
				     const char **out_path)
{
	/* Beside us in a build; where an installation puts it; and for a program that links us in.
	 */
	static const char *const folders[] = { ".", "perfmill", PM_OWN_FOLDER_FROM_BIN,
					       PM_OWN_FOLDER };
	PM_AUTO_FREE char *own = find_own_file();
	int own_folder = own ? (int)(pm_text_base_name(own) - own) : 0;
	for (size_t i = 0; i < PM_COUNTOF(folders); i++) {
		bool is_absolute = folders[i][0] == '/';
		const char *guess =
			pm_arena_printf(arena, "%.*s%s/%s", is_absolute ? 0 : own_folder,
					own ? own : "", folders[i], name);
		PM_TRY_ALLOC(guess);
		PM_AUTO_FREE char *path = own || is_absolute ? realpath(guess, NULL) : NULL;
		if (!path || access(path, R_OK) != 0)
			continue;
		if (strpbrk(path, " :$"))
			return pm_error_new(PM_EUNSUPPORTED,
					    "LD_PRELOAD cannot hold its path, %s, which has a "
					    "space, a colon or a dollar",
					    path);
		PM_TRY_ALLOC(*out_path = pm_arena_string(arena, path));
		return NULL;
	}
	return pm_error_new(PM_EUNSUPPORTED, "%s is not installed with this perfmill", name);
}
