/* A snapshot is all that a ring buffer holds, so it may begin with the end of the one before. */
#ifndef PM_TRACE_OVERLAP_H
#define PM_TRACE_OVERLAP_H

#include "base/error.h"

struct pm_snapshot {
	uint64_t file_off;
	uint64_t size;
};

struct pm_overlap {
	uint64_t size;	  /* of the bytes that are repeated; 0 if none is */
	uint64_t padding; /* the zeros that perf put after them in the earlier snapshot */
};

/** Compares the contents, since the offsets of snapshots do not count the ring's turns. */
struct pm_error *pm_overlap_find(int fd, const struct pm_snapshot *earlier,
				 const struct pm_snapshot *later, struct pm_overlap *out);

#endif
