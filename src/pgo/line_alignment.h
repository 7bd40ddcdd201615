/* Finding where the lines of a function went, by comparing two of its shapes much as diff does. */
#ifndef PM_PGO_LINE_ALIGNMENT_H
#define PM_PGO_LINE_ALIGNMENT_H

#include "pgo/shape.h"

#define PM_LINE_IS_GONE UINT32_MAX

/** One function of some shapes. */
struct pm_shape_of {
	struct pm_shapes *shapes;
	uint32_t function;
};

struct pm_line_move {
	uint32_t from;
	uint32_t to; /* or PM_LINE_IS_GONE */
};

typedef PM_VECTOR(struct pm_line_move) pm_line_moves;

/**
 * Appends the lines of @old that are not at the same offset in @now, by offset. Lines come and go
 * with optimization, so one has moved only if that explains the two shapes clearly better.
 */
struct pm_error *pm_lines_align(struct pm_shape_of old, struct pm_shape_of now, pm_line_moves *out);
/** How alike the lines at equal offsets are. It is highest for equal shapes, and may be negative.
 */
int64_t pm_shapes_likeness(struct pm_shape_of a, struct pm_shape_of b);

#endif
