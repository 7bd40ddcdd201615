/* The lines of `perf script` text, from any version of perf and with most choices of fields. */
#ifndef PM_FORMAT_SCRIPT_LINE_H
#define PM_FORMAT_SCRIPT_LINE_H

#include "base/macros.h"

/** A part of a line. Absent parts are empty. */
struct pm_span {
	const char *text;
	size_t size;
};

/** COMM PID/TID [CPU] TIME: PERIOD EVENT: and then an address, or a tracepoint's fields. */
struct pm_script_heading {
	struct pm_span comm;
	struct pm_span event;
	int64_t pid; /* -1 when absent, like tid and cpu */
	int64_t tid;
	int64_t cpu;
	uint64_t time_ns;
	uint64_t period;
	bool has_time;
	bool has_period;
	bool ends_in_event;
	bool is_side_band;   /* a PERF_RECORD_ line, not a sample */
	const char *address; /* where the sample's own frame starts, or NULL */
};

/** ADDRESS SYMBOL+OFFSET (OBJECT) */
struct pm_script_frame {
	uint64_t vaddr;
	struct pm_span symbol;
	struct pm_span object;
	bool is_inlined;
};

/**
 * Any line can be a heading, if only a thread's name: it is for the caller to judge by what it has.
 * @expects_ids says whether a number that is too narrow for a thread's column is one all the same.
 */
struct pm_script_heading pm_script_parse_heading(const char *line, bool expects_ids);
struct pm_script_frame pm_script_parse_frame(const char *line);
/** The "  FILE:LINE" under a frame. The file is empty for "  OBJECT[ADDRESS]". */
bool pm_script_parse_source(const char *line, struct pm_span *out_file, uint32_t *out_line,
			    bool *out_is_inlined);
/** The number of digits of the address that @line starts with, or 0. */
size_t pm_script_address_digits(const char *line);
/** Whether @line ends as only frames do: in an object or an offset. */
bool pm_script_ends_like_frame(const char *line);
/** Where the fields that follow a sample's frame begin: registers, branches, page sizes... */
const char *pm_script_find_tail(const char *line);

static inline bool pm_span_is(struct pm_span span, const char *text)
{
	return span.size == strlen(text) && (!span.size || memcmp(span.text, text, span.size) == 0);
}

#endif
