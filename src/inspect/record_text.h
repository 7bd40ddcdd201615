/* A kernel record other than a sample, in the words that `perf script` and `perf report -D` use. */
#ifndef PM_INSPECT_RECORD_TEXT_H
#define PM_INSPECT_RECORD_TEXT_H

#include "perfdata/record.h"

/**
 * Appends "PERF_RECORD_COMM exec: sleep:17/17" and a line end; a few kinds take several lines.
 * Kinds of which perf prints no details, tool records among them, give just their name.
 */
void pm_record_put_text(const struct pm_record *record, struct pm_buffer *out);

/** How to print the body of one type of record. Either part may be NULL. */
struct pm_record_format {
	const char *layout; /* of its fixed start: see pm_record_put_layout() */
	/** Leaves @body overrun if the record is cut short. What it printed is then dropped. */
	void (*put_rest)(const struct pm_record *record, struct pm_cursor *body,
			 struct pm_buffer *out);
};

/** pm_record_put_text() with a format of the caller's. */
void pm_record_put_as(const struct pm_record *record, const struct pm_record_format *format,
		      struct pm_buffer *out);
/** Prints @layout with numbers from @body: %U, %D and %X take 64 bits, %u and %d 32, and %h 16. */
void pm_record_put_layout(const char *layout, struct pm_cursor *body, struct pm_buffer *out);

#endif
