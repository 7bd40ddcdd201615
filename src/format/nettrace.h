/* Reads the events of a .nettrace file, as .NET's EventPipe writes it, in time order. */
#ifndef PM_FORMAT_NETTRACE_H
#define PM_FORMAT_NETTRACE_H

#include "base/cursor.h"
#include "base/input.h"

struct pm_nettrace_kind {
	const char *provider;
	uint32_t id;
	uint32_t version;
};

/** Valid during the call. */
struct pm_nettrace_event {
	const struct pm_nettrace_kind *kind;
	uint64_t time_ns; /* on Linux, of CLOCK_MONOTONIC */
	uint64_t thread;
	struct pm_cursor payload;
	struct pm_utf16 *utf16; /* for the strings in the payload */
};

struct pm_nettrace_facts {
	uint32_t pointer_size; /* set before the first event */
	uint64_t events;
	uint64_t lost_events; /* that the runtime had no room for */
	bool is_cut;	      /* it ends early, as when the process was killed */
};

typedef struct pm_error *pm_nettrace_visitor(void *context, const struct pm_nettrace_event *event);

/** Whatever precedes damage is visited before the damage is reported, as PM_ECORRUPT. */
struct pm_error *pm_nettrace_read(struct pm_input *input, pm_nettrace_visitor *visit, void *context,
				  struct pm_nettrace_facts *facts);

/** Appends a NUL-ended UTF-16 string as UTF-8 without the NUL, and steps past it. */
void pm_nettrace_put_string(struct pm_utf16 *utf16, struct pm_cursor *cursor,
			    struct pm_buffer *out);

#endif
