/* When a binary was built, as far as the times of its files tell. */
#ifndef PM_OBJECT_TEXT_BUILD_TIME_H
#define PM_OBJECT_TEXT_BUILD_TIME_H

#include "object/binary.h"

struct pm_build_time {
	bool is_known;
	bool is_original; /* the file was written here, not unpacked or copied with its time */
	int64_t at_ns;
};

/** The earliest of the binary, its debug file, and the same build at @module's path. */
struct pm_build_time pm_build_time_of(struct pm_binary *binary, const struct pm_module *module);

#endif
