/*
 * Streams the lines of a text input as people really save them: LF, CRLF or CR line ends, a byte
 * order mark, UTF-16, no final newline. Every text format reads through this.
 */
#ifndef PM_BASE_LINES_H
#define PM_BASE_LINES_H

#include "base/input.h"

#define PM_MAX_LINE_BYTES (16 * PM_MIB)

/** Start from { .input = input }; the input stays the caller's. */
struct pm_lines {
	struct pm_input *input;
	uint64_t number; /* of the line last returned, from 1 */
	bool allows_nul; /* for a file in which a garbled line must not cost the others */

	struct pm_buffer text;
	size_t consumed;
	int encoding;
	bool started;
	bool at_end;
};

/**
 * Lends the next line, without its line end or trailing blanks, until the next call. The caller
 * may change it in place. *out is NULL at the end. A NUL byte in the text is an error, or
 * with `allows_nul` reads as "?".
 */
struct pm_error *pm_lines_next(struct pm_lines *lines, char **out);
void pm_lines_fini(struct pm_lines *lines);

/** Appends @input's head as UTF-8 with LF line ends and no byte order mark, to tell its kind. */
void pm_lines_head(const struct pm_input *input, struct pm_buffer *out);

#endif
