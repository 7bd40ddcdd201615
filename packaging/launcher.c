/*
 * bin/perfmill of the portable tarball. It runs the real program with the tarball's own dynamic
 * loader and libraries, which an ELF file cannot ask for by a relative path. The environment stays
 * as it is, so the programs that perfmill starts use the libraries of their own machine.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/** Finds the folder above bin/, whatever link this program was started through. */
static char *find_prefix(void)
{
	char *path = realpath("/proc/self/exe", NULL);
	for (int level = 0; path && level < 2; level++) {
		char *slash = strrchr(path, '/');
		if (slash)
			*slash = '\0';
	}
	return path;
}

static char *path_under(const char *prefix, const char *rest)
{
	char *path;
	return asprintf(&path, "%s/%s", prefix, rest) < 0 ? NULL : path;
}

static int fail(const char *what, const char *remedy)
{
	fprintf(stderr, "perfmill: error: %s: %s; %s\n", what, strerror(errno), remedy);
	return 1;
}

int main(int argc, char **argv)
{
	char *prefix = find_prefix();
	if (!prefix)
		return fail("/proc/self/exe", "mount /proc");
	/* The loader's file is called perfmill, because that is the name that ps will show. */
	char *loader = path_under(prefix, "lib/perfmill/loader/perfmill");
	char *program = path_under(prefix, "lib/perfmill/perfmill");
	/* The loader fills in $ORIGIN. It would split a path of ours at a colon. */
	char *words[] = { loader,	   "--library-path", "$ORIGIN", "--preload",
			  "converters.so", "--argv0",	     argv[0],	program };
	char **command = calloc(1, sizeof(words) + (size_t)argc * sizeof(*argv));
	if (!loader || !program || !command)
		return fail("cannot start", "free some memory");
	memcpy(command, words, sizeof(words));
	memcpy(command + sizeof(words) / sizeof(*words), argv + 1, (size_t)argc * sizeof(*argv));
	execv(loader, command);
	return fail(loader,
		    "keep the unpacked folder whole, and link to bin/perfmill from elsewhere");
}
