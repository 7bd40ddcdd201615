/*
 * Preloaded in the portable tarball. iconv loads a module for UTF-16, which must belong to the
 * tarball's C library and not to the machine's. Only GCONV_PATH can name the list of modules. The C
 * library reads it once, so it is set for just that moment, and no child process sees it.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <iconv.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void find_converters(void)
{
	Dl_info self;
	char *path = dladdr((void *)find_converters, &self) ? strdup(self.dli_fname) : NULL;
	int folder = path ? open(dirname(path), O_PATH) : -1;
	free(path);
	if (folder < 0)
		return;
	/* The folder's own path would be split at a colon. */
	char name[32];
	snprintf(name, sizeof(name), "/proc/self/fd/%d", folder);
	const char *users = getenv("GCONV_PATH");
	setenv("GCONV_PATH", name, 1);
	iconv_close(iconv_open("UTF-8", "UCS-4"));
	if (users)
		setenv("GCONV_PATH", users, 1);
	else
		unsetenv("GCONV_PATH");
	close(folder);
}
