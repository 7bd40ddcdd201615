#include "trace/window.h"

#define SMALL_READ_BYTES (4 * PM_KIB)

struct pm_error *pm_trace_window_open(struct pm_trace_window *window,
				      const struct pm_aux_streams *streams,
				      const struct pm_aux_stream *stream, uint64_t position,
				      uint64_t end, uint64_t expected_end)
{
	if (!window->bytes)
		PM_TRY_ALLOC(window->bytes = malloc(PM_TRACE_WINDOW_BYTES + PM_TRACE_WINDOW_SLACK));
	*window = (struct pm_trace_window){ streams,	  stream,	 end,
					    expected_end, window->bytes, position };
	return NULL;
}

void pm_trace_window_fini(struct pm_trace_window *window)
{
	free(window->bytes);
}

struct pm_error *pm_trace_window_slide(struct pm_trace_window *window)
{
	uint64_t start = pm_trace_window_position(window);
	uint64_t wanted =
		window->expected_end - PM_MIN(window->expected_end, start) + SMALL_READ_BYTES;
	size_t size = PM_MIN(PM_MIN(wanted, PM_TRACE_WINDOW_BYTES), window->end - start);
	window->start = start;
	window->at = window->size = 0;
	PM_TRY(pm_aux_stream_read(window->streams, window->stream, start, window->bytes, size));
	memset(window->bytes + size, 0, PM_TRACE_WINDOW_SLACK);
	window->size = size;
	return NULL;
}
