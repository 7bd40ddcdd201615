/*
 * The times at which tracing started. A timestamp follows the first packets after a start, but
 * OpenCSD needs their code at once, and an exec or a switch may have come in the pause before them.
 * So the packets of a piece are read once beforehand.
 */
#ifndef PM_TRACE_CORESIGHT_STARTS_H
#define PM_TRACE_CORESIGHT_STARTS_H

#include "trace/coresight/tree.h"

/* Stands for the beginning of a piece where the index of a Trace On packet is asked for. */
#define PM_BEFORE_ALL_PACKETS ((ocsd_trc_index_t)~0U)

/** All zeros is an empty one. */
struct pm_coresight_starts {
	struct pm_map ticks;		/* by trace id and index */
	uint64_t waiting[PM_TRACE_IDS]; /* the key of a start that has no time yet, or 0 */
	bool has_failed;
};

/** The `take_packet` of the tree below. */
void pm_coresight_starts_take(const void *lead, ocsd_datapath_op_t operation,
			      ocsd_trc_index_t index, const void *packet, uint32_t size,
			      const uint8_t *bytes);
/** Reads all that @window has left, and puts it back where it was. */
struct pm_error *pm_coresight_starts_read(struct pm_coresight_starts *starts,
					  struct pm_coresight_tree *tree,
					  struct pm_trace_window *window);
/** The first timestamp after a start, or 0 if another start came sooner. */
uint64_t pm_coresight_start_ticks(const struct pm_coresight_starts *starts, uint8_t id,
				  ocsd_trc_index_t index);
void pm_coresight_starts_fini(struct pm_coresight_starts *starts);

#endif
