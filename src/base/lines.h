/*
 * Streams the lines of a text input as people really save them: LF, CRLF or CR line ends, no final
 * newline, UTF-8 or, after a byte order mark, UTF-16. Every text format reads through this.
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
	struct pm_utf16 utf16;	    /* open only for UTF-16 */
	struct pm_buffer undecoded; /* the start of a character that the last read cut */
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

#endif
