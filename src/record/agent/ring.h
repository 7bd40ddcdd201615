/* The writing end of one ring. All zeros has none. */
#ifndef PM_RECORD_AGENT_RING_H
#define PM_RECORD_AGENT_RING_H

#include "record/agent/protocol.h"

struct pm_ring_writer {
	struct pm_agent_ring *ring;
	uint64_t size; /* of its `bytes` */
	uint64_t head;
	uint32_t session_number;
	uint64_t seen_tail;
	uint64_t unread_ns; /* the time of the ticks since that last moved */
};

/** Makes sure that it has a ring which the current recorder reads. *@out_is_new may become true. */
bool pm_ring_writer_connect(struct pm_ring_writer *writer, bool *out_is_new);
void pm_ring_writer_fini(struct pm_ring_writer *writer);
/** Room for a message with a body of up to @body_bytes, which follows it. NULL if there is none. */
struct pm_agent_message *pm_ring_writer_reserve(struct pm_ring_writer *writer, size_t body_bytes);
/** Publishes the reserved @message as a copy of @header, with the first @body_bytes of its body. */
void pm_ring_writer_commit(struct pm_ring_writer *writer, struct pm_agent_message *message,
			   const struct pm_agent_message *header, size_t body_bytes);

#endif
