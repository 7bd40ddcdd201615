/* The files besides a binary that hold its names and lines. */
#ifndef PM_OBJECT_DEBUG_PARTS_H
#define PM_OBJECT_DEBUG_PARTS_H

#include "object/binary.h"

enum pm_debug_part_kind {
	PM_PART_DEBUG_FILE,
	PM_PART_SHARED_FILE, /* of dwz */
	PM_PART_PACKAGE,     /* .dwp */
	PM_PART_SPLIT_UNIT,  /* .dwo */
};

struct pm_debug_part {
	enum pm_debug_part_kind kind;
	const char *path;	     /* as pm_search_open() takes it */
	struct pm_build_id build_id; /* of a shared file */
	uint64_t unit_id;	     /* of a split unit */
};

typedef struct pm_error *pm_debug_part_visitor(void *context, const struct pm_debug_part *part);

/** Looks for all of them, whatever code they are about. Those that are missing get a note. */
struct pm_error *pm_debug_parts_visit(struct pm_binary *binary, pm_debug_part_visitor *visit,
				      void *context);

#endif
