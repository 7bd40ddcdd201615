/* Without perf events the kernel reports no mappings, so the agent sends them as they are needed.
 */
#ifndef PM_RECORD_AGENT_MAPS_H
#define PM_RECORD_AGENT_MAPS_H

#include "record/agent/ring.h"

#define PM_MAX_SENT_RANGES 4096

/** The code that one ring has been told of. All zeros, or with `is_current` false, is none. */
struct pm_sent_maps {
	bool is_current;
	uint64_t libraries; /* a hash of the dynamic loader's list at that time */
	size_t count;
	size_t latest_found;
	struct pm_sent_range {
		uint64_t start_vaddr;
		uint64_t end_vaddr;
	} ranges[PM_MAX_SENT_RANGES]; /* in order */
	char text[16 * PM_KIB];
};

/** Marks the maps as outdated if a library has come or gone. It may fault. */
void pm_sent_maps_check_libraries(struct pm_sent_maps *maps);
/** The same if there is code at @vaddr that was not sent. */
void pm_sent_maps_check_address(struct pm_sent_maps *maps, uint64_t vaddr);
/** Sends them all, if they are outdated. */
void pm_sent_maps_update(struct pm_sent_maps *maps, struct pm_ring_writer *writer,
			 const struct pm_agent_message *header);

#endif
