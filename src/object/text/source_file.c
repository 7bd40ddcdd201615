#include "object/text/source_file.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <md5.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const source_endings[] = {
	"c",   "h",   "cc",  "cp",  "cpp", "cxx", "c++",  "cppm", "ixx",  "hh",	  "hpp",   "hxx",
	"h++", "tcc", "tpp", "ipp", "inl", "inc", "def",  "i",	  "ii",	  "m",	  "mm",	   "cu",
	"cuh", "s",   "asm", "rs",  "go",  "zig", "d",	  "nim",  "ml",	  "hs",	  "swift", "f",
	"for", "f77", "f90", "f95", "f03", "f08", "adb",  "ads",  "pas",  "pp",	  "y",	   "yy",
	"l",   "ll",  "rl",  "pyx", "cob", "cbl", "odin", "cr",	  "vala", "ispc",
};

bool pm_path_is_named_like_source(const char *path)
{
	const char *dot = strrchr(pm_text_base_name(path), '.');
	if (!dot)
		return strstr(path, "/include/c++/") != NULL;
	for (size_t i = 0; i < PM_COUNTOF(source_endings); i++) {
		if (strcasecmp(dot + 1, source_endings[i]) == 0)
			return true;
	}
	return false;
}

/** Asks what is really open, since a link called main.c may lead anywhere. */
static bool is_open_file_named_like_source(int fd)
{
	char link[32];
	char path[PATH_MAX] = "";
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, path, sizeof(path) - 1) > 0 && pm_path_is_named_like_source(path);
}

struct pm_error *pm_source_file_split(const char *text, size_t size, struct pm_arena *arena,
				      struct pm_source_file *out)
{
	char *next = pm_arena_copy(arena, text, size);
	PM_TRY_ALLOC(next);
	next += pm_text_starts_with(next, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	size_t most = 1;
	for (const char *end = next; (end = strchr(end, '\n')); end++)
		most++;
	PM_TRY_ALLOC(out->lines =
			     (const char **)pm_arena_allocate(arena, most * sizeof(*out->lines)));
	while (*next) {
		char *line = next;
		size_t length = strcspn(line, "\n");
		next += length + (line[length] == '\n');
		line[length - (length && line[length - 1] == '\r')] = '\0';
		out->lines[out->line_count++] = line;
	}
	return NULL;
}

static int64_t nanoseconds_of(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * PM_NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

struct pm_error *pm_source_file_read(int fd, struct pm_arena *arena, struct pm_source_file *out)
{
	struct stat status;
	*out = (struct pm_source_file){ .refusal = "it cannot be read" };
	if (fstat(fd, &status) != 0)
		return NULL;
	/* The files of /proc claim to be empty, and reading some of them waits or has effects. */
	if (!status.st_size || (uint64_t)status.st_size > PM_MAX_SOURCE_BYTES) {
		out->refusal = status.st_size ? "it is larger than 32 MiB" : "it is empty";
		return NULL;
	}
	size_t size = (size_t)status.st_size;
	PM_AUTO_FREE char *text = malloc(size);
	PM_TRY_ALLOC(text);
	PM_AUTO(pm_error) error = pm_file_read_at(fd, 0, text, size, &size);
	/* The times are taken afterwards, so that they cover a change during the read. */
	if (error || fstat(fd, &status) != 0)
		return NULL;
	if (memchr(text, '\0', size)) {
		out->refusal = "it is not text";
		return NULL;
	}
	*out = (struct pm_source_file){ .is_named_like_source = is_open_file_named_like_source(fd),
					.modified_at_ns = nanoseconds_of(status.st_mtim),
					.changed_at_ns = nanoseconds_of(status.st_ctim) };
	MD5_CTX state;
	MD5Init(&state);
	MD5Update(&state, (const uint8_t *)text, size);
	MD5Final(out->md5, &state);
	return pm_source_file_split(text, size, arena, out);
}
