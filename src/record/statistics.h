/* What went into one recording, and why it ended. */
#ifndef PM_RECORD_STATISTICS_H
#define PM_RECORD_STATISTICS_H

#include "base/macros.h"

enum pm_recording_end { PM_END_OF_TARGET, PM_END_OF_DURATION, PM_END_OF_ROOM, PM_END_BY_REQUEST };

struct pm_recording_statistics {
	enum pm_recording_end end;
	uint64_t samples;
	uint64_t lost_records;
	uint64_t throttles;
	uint64_t file_bytes;
	uint64_t duration_ns;
	bool has_branches;
	bool has_switches;
};

#endif
