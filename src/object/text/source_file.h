/* One file that may be source code, read into memory. */
#ifndef PM_OBJECT_TEXT_SOURCE_FILE_H
#define PM_OBJECT_TEXT_SOURCE_FILE_H

#include "base/arena.h"
#include "object/dwarf/line_table.h"

#define PM_MAX_SOURCE_BYTES (32 * PM_MIB)

struct pm_source_file {
	const char *refusal; /* why it was not read; else NULL */
	const char **lines;
	size_t line_count;
	uint8_t md5[PM_MD5_BYTES];
	bool is_named_like_source; /* after links are followed */
	int64_t modified_at_ns;
	int64_t changed_at_ns; /* its ctime, which no program can set back */
};

/** Reads the open regular file @fd into @arena. */
struct pm_error *pm_source_file_read(int fd, struct pm_arena *arena, struct pm_source_file *out);
/** Fills in only the lines, from a copy of @text. */
struct pm_error *pm_source_file_split(const char *text, size_t size, struct pm_arena *arena,
				      struct pm_source_file *out);
/** Whether @path has the ending of a compiled language, or is a header of the C++ library. */
bool pm_path_is_named_like_source(const char *path);

#endif
