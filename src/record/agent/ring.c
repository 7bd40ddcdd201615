#include "record/agent/ring.h"

#include "record/agent/session.h"
#include "record/agent/surroundings.h"
#include "record/agent/system.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

/** A recorder that maps it must be sure that it cannot shrink. */
static struct pm_agent_ring *share_ring(size_t bytes)
{
	int fd = (int)PM_SYSCALL(memfd_create, PM_AGENT_THREAD_NAME,
				 MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return NULL;
	struct pm_agent_ring *ring = NULL;
	if (PM_SYSCALL(ftruncate, fd, bytes) == 0 &&
	    PM_SYSCALL(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		ring = pm_map_memory(bytes, fd);
	if (ring)
		PM_SYSCALL(madvise, ring, bytes, MADV_DONTFORK);
	if (ring && !pm_session_greet(PM_AGENT_FINE, fd))
		PM_SYSCALL(munmap, PM_MOVE(ring), bytes);
	PM_SYSCALL(close, fd);
	return ring;
}

/** Past the limit on a file's size, the kernel would send SIGXFSZ. */
static uint64_t allowed_ring_bytes(void)
{
	uint64_t limit = pm_soft_limit(RLIMIT_FSIZE);
	uint64_t bytes = pm_session.config.ring_bytes;
	while (bytes && sizeof(struct pm_agent_ring) + bytes > limit)
		bytes /= 2;
	return bytes;
}

/** A ring that nobody has read for a second may have lost its reader, which a greeting finds out.
 */
static void check_reader(struct pm_ring_writer *writer)
{
	uint64_t tail = writer->ring->tail;
	bool is_read = tail != writer->seen_tail || tail == writer->head;
	writer->seen_tail = tail;
	writer->unread_ns = is_read ? 0 : writer->unread_ns + pm_session.config.interval_ns;
	if (writer->ring->is_closed) {
		pm_session_end();
	} else if (writer->unread_ns >= PM_NS_PER_SECOND) {
		writer->unread_ns = 0;
		pm_session_greet(PM_AGENT_FINE, -1);
	}
}

void pm_ring_writer_fini(struct pm_ring_writer *writer)
{
	if (writer->ring)
		PM_SYSCALL(munmap, PM_MOVE(writer->ring), sizeof(*writer->ring) + writer->size);
}

bool pm_ring_writer_connect(struct pm_ring_writer *writer, bool *out_is_new)
{
	if (writer->ring && writer->session_number == pm_session.number)
		check_reader(writer);
	uint32_t number = pm_session.number;
	if (writer->session_number != number)
		pm_ring_writer_fini(writer);
	if (writer->ring || !number)
		return writer->ring != NULL;
	*writer = (struct pm_ring_writer){ .size = allowed_ring_bytes(), .session_number = number };
	if (writer->size < 2 * PM_AGENT_MAX_MESSAGE_BYTES)
		pm_session_fail(PM_AGENT_NO_MEMORY);
	else
		writer->ring = share_ring(sizeof(*writer->ring) + writer->size);
	*out_is_new = true;
	return writer->ring != NULL;
}

struct pm_agent_message *pm_ring_writer_reserve(struct pm_ring_writer *writer, size_t body_bytes)
{
	struct pm_agent_ring *ring = writer->ring;
	uint64_t size = sizeof(struct pm_agent_message) + PM_ALIGN_UP(body_bytes, 8);
	uint64_t to_end = writer->size - writer->head % writer->size;
	uint64_t padding = size > to_end ? to_end : 0;
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
	if (writer->head + padding + size - tail > writer->size) {
		ring->ticks_without_room++;
		return NULL;
	}
	if (padding) {
		const uint32_t fields[] = { (uint32_t)padding, PM_AGENT_PADDING };
		memcpy(ring->bytes + writer->head % writer->size, fields, sizeof(fields));
		writer->head += padding;
	}
	return (void *)(ring->bytes + writer->head % writer->size);
}

void pm_ring_writer_commit(struct pm_ring_writer *writer, struct pm_agent_message *message,
			   const struct pm_agent_message *header, size_t body_bytes)
{
	size_t padded_bytes = PM_ALIGN_UP(body_bytes, 8);
	for (size_t at = body_bytes; at < padded_bytes; at++)
		((uint8_t *)(message + 1))[at] = 0;
	*message = *header;
	message->size = (uint32_t)(sizeof(*message) + padded_bytes);
	writer->head += sizeof(*message) + padded_bytes;
	atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}
