/* Thread names and stack frames, spelled so that PerfView's parser reads them as they are meant. */
#ifndef PM_PERFVIEW_NAMES_H
#define PM_PERFVIEW_NAMES_H

#include "resolve/frame_cache.h"
#include "resolve/namer.h"

void pm_perfview_put_comm(struct pm_buffer *out, const char *comm);

/** Set `namer.binaries` and `architecture`, and zero the rest. */
struct pm_perfview_frames {
	struct pm_namer namer;
	enum pm_architecture architecture;
	uint64_t jit_count; /* the frames written that lie in a JIT's code */
	uint64_t named_jit_count;

	struct pm_frame_cache lines; /* each entry: whether it is a JIT's frame, then its line */
};

/** Appends a line for each frame. No line shows a word of data or a real address of the kernel. */
struct pm_error *pm_perfview_put_stack(struct pm_perfview_frames *frames,
				       const struct pm_stack *stack, struct pm_buffer *out);
void pm_perfview_frames_fini(struct pm_perfview_frames *frames);

#endif
