/* Reads through the bytes of a stream, a part at a time. */
#ifndef PM_TRACE_WINDOW_H
#define PM_TRACE_WINDOW_H

#include "trace/streams.h"

#define PM_TRACE_WINDOW_BYTES (64 * PM_KIB)
/* Zeros follow the bytes that were read, so that a packet can be looked at before it is measured.
 */
#define PM_TRACE_WINDOW_SLACK 32

/** All zeros, until it is opened. It can be opened again. */
struct pm_trace_window {
	const struct pm_aux_streams *streams;
	const struct pm_aux_stream *stream;
	uint64_t end;
	uint64_t expected_end; /* past this it reads in small parts */
	uint8_t *bytes;	       /* never moves */
	uint64_t start;	       /* the position of bytes[0] */
	size_t size;
	size_t at; /* the next to take */
};

struct pm_error *pm_trace_window_open(struct pm_trace_window *window,
				      const struct pm_aux_streams *streams,
				      const struct pm_aux_stream *stream, uint64_t position,
				      uint64_t end, uint64_t expected_end);
void pm_trace_window_fini(struct pm_trace_window *window);
struct pm_error *pm_trace_window_slide(struct pm_trace_window *window);

static inline uint64_t pm_trace_window_position(const struct pm_trace_window *window)
{
	return window->start + window->at;
}

static inline size_t pm_trace_window_left(const struct pm_trace_window *window)
{
	return window->size - window->at;
}

/** Has @size bytes ready, which is at most 1 KiB, unless the end comes first. */
static inline struct pm_error *pm_trace_window_need(struct pm_trace_window *window, size_t size)
{
	bool is_short =
		pm_trace_window_left(window) < size && window->start + window->size < window->end;
	return PM_UNLIKELY(is_short) ? pm_trace_window_slide(window) : NULL;
}

static inline void pm_trace_window_seek(struct pm_trace_window *window, uint64_t position)
{
	if (position - window->start > window->size) {
		window->start = position;
		window->size = 0;
	}
	window->at = position - window->start;
}

#endif
