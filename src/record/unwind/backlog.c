#include "record/unwind/backlog.h"

#include "base/file.h"
#include "base/parallel.h"
#include "perfdata/stream.h"
#include "record/look_ahead/affinity.h"
#include "record/unwind/stack_copy.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#define URGENT_BYTES PM_MIB
/* Past the first size, samples lose their stacks. Past the second, the kernel counts losses. */
#define MOST_BYTES_WITH_STACKS (32 * PM_MIB)
#define MOST_BYTES (96 * PM_MIB)

struct pm_backlog {
	struct pm_counter_set *counters;
	const struct pm_header *header;
	PM_VECTOR(struct pollfd) watches; /* `stop_fd`, then the rings */
	int round_ms;
	int stop_fd;
	int ready_fd;
	pthread_t thread;
	bool has_thread;

	bool is_urgent; /* since the last call for the batch to be taken */

	pthread_mutex_t lock;
	struct pm_backlog_batch batch;
	uint8_t joined[UINT16_MAX]; /* a record that wraps around the end of its ring */
};

static void put_word(struct pm_buffer *out, uint64_t word)
{
	pm_buffer_bytes(out, &word, sizeof(word));
}

/** Cuts the copy of the stack to its valid bytes. One spare word shows that it was not full. */
static void put_sample(struct pm_backlog_batch *batch, const struct pm_record *record,
		       const struct pm_sample *sample)
{
	struct pm_buffer *out = &batch->records;
	const struct pm_stack_copy_place place = pm_stack_copy_place(record, sample);
	bool has_room = out->size < MOST_BYTES_WITH_STACKS;
	size_t valid = sample->user_stack.size;
	size_t kept = has_room ? PM_MIN(sample->user_stack_capacity, PM_ALIGN_UP(valid, 8) + 8) : 0;
	batch->dropped_stacks += !has_room && valid;

	struct perf_event_header header = { record->type, record->misc };
	header.size =
		(uint16_t)(record->size - (sample->user_stack_capacity - kept) - (kept ? 0 : 8));
	pm_buffer_bytes(out, &header, sizeof(header));
	pm_buffer_bytes(out, record->bytes + sizeof(header), place.stack_at - sizeof(header));
	put_word(out, kept);
	pm_buffer_bytes(out, sample->user_stack.bytes, kept);
	if (kept)
		put_word(out, valid);
	pm_buffer_bytes(out, record->bytes + place.end, record->size - place.end);
}

static void put_record(struct pm_backlog *backlog, struct pm_record *record)
{
	struct pm_sample sample;
	pm_header_identify(backlog->header, record);
	/* A file may be reachable only while its process lives. */
	backlog->is_urgent |=
		record->type == PM_RECORD_MMAP2 || backlog->batch.records.size >= URGENT_BYTES;
	if (record->type == PM_RECORD_SAMPLE && record->event &&
	    pm_sample_decode(record, &sample) && sample.user_stack_capacity)
		put_sample(&backlog->batch, record, &sample);
	else
		pm_buffer_bytes(&backlog->batch.records, record->bytes, record->size);
}

static void empty_ring(struct pm_backlog *backlog, struct pm_ring *ring, size_t most_bytes)
{
	struct perf_event_mmap_page *control = ring->control;
	const uint8_t *data = (const uint8_t *)control + control->data_offset;
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = control->data_tail;
	while (tail < head && backlog->batch.records.size < most_bytes) {
		size_t start = tail & (ring->data_bytes - 1);
		struct pm_record record = { 0 };
		pm_record_frame(&record, data + start, false);
		size_t before_wrap = PM_MIN(ring->data_bytes - start, record.size);
		bool has_late_ids = ring->has_late_ids;
		if (record.size > before_wrap || has_late_ids) {
			memcpy(backlog->joined, data + start, before_wrap);
			memcpy(backlog->joined + before_wrap, data, record.size - before_wrap);
			record.bytes = backlog->joined;
		}
		if (has_late_ids)
			pm_ring_use_known_ids(ring, backlog->joined, record.size);
		put_record(backlog, &record);
		tail += record.size;
		__atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
	}
}

static void empty_rings(struct pm_backlog *backlog, size_t most_bytes)
{
	struct pm_backlog_batch *batch = &backlog->batch;
	pthread_mutex_lock(&backlog->lock);
	batch->is_new = true;
	for (int pass = 0; pass < 2; pass++) {
		batch->settled_size = batch->records.size;
		PM_VECTOR_EACH(ring, &backlog->counters->rings)
			empty_ring(backlog, ring, most_bytes);
	}
	pthread_mutex_unlock(&backlog->lock);
}

static void *watch_rings(void *context)
{
	struct pm_backlog *backlog = context;
	/* A filter of system calls, such as systemd's, may kill whoever asks for this. */
	if (prctl(PR_GET_SECCOMP) <= 0)
		pm_affinity_hurry();
	while (!backlog->watches.items[0].revents) {
		poll(backlog->watches.items, backlog->watches.count, backlog->round_ms);
		empty_rings(backlog, MOST_BYTES);
		if (backlog->is_urgent)
			eventfd_write(backlog->ready_fd, 1);
		backlog->is_urgent = false;
	}
	return NULL;
}

struct pm_error *pm_backlog_start(struct pm_counter_set *counters, const struct pm_header *header,
				  int round_ms, struct pm_backlog **out)
{
	PM_AUTO(pm_backlog) backlog = calloc(1, sizeof(*backlog));
	PM_TRY_ALLOC(backlog);
	backlog->counters = counters;
	backlog->header = header;
	backlog->round_ms = round_ms;
	pthread_mutex_init(&backlog->lock, NULL);
	backlog->stop_fd = eventfd(0, EFD_CLOEXEC);
	backlog->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (backlog->stop_fd < 0 || backlog->ready_fd < 0)
		return pm_error_system(errno, "cannot prepare to unwind");
	PM_TRY(PM_VECTOR_PUSH(&backlog->watches, (struct pollfd){ backlog->stop_fd, POLLIN }));
	PM_VECTOR_EACH(ring, &counters->rings)
		PM_TRY(PM_VECTOR_PUSH(&backlog->watches, (struct pollfd){ ring->fd, POLLIN }));
	backlog->has_thread = pm_parallel_start(&backlog->thread, watch_rings, backlog);
	if (!backlog->has_thread)
		return pm_error_new(PM_ESYSTEM, "cannot start a thread for unwinding; raise "
						"`ulimit -u`, or use --call-graph fp");
	*out = PM_MOVE(backlog);
	return NULL;
}

int pm_backlog_descriptor(const struct pm_backlog *backlog)
{
	return backlog->ready_fd;
}

void pm_backlog_take(struct pm_backlog *backlog, struct pm_backlog_batch *batch)
{
	eventfd_t rounds;
	eventfd_read(backlog->ready_fd, &rounds);
	struct pm_backlog_batch empty = { .records = batch->records };
	empty.records.size = 0;
	pthread_mutex_lock(&backlog->lock);
	*batch = backlog->batch;
	backlog->batch = empty;
	pthread_mutex_unlock(&backlog->lock);
}

static void end_thread(struct pm_backlog *backlog)
{
	if (!backlog->has_thread)
		return;
	eventfd_write(backlog->stop_fd, 1);
	pthread_join(backlog->thread, NULL);
	backlog->has_thread = false;
}

void pm_backlog_stop(struct pm_backlog *backlog)
{
	end_thread(backlog);
	empty_rings(backlog, SIZE_MAX);
}

void pm_backlog_free(struct pm_backlog *backlog)
{
	if (!backlog)
		return;
	end_thread(backlog);
	pm_file_close(&backlog->stop_fd);
	pm_file_close(&backlog->ready_fd);
	PM_VECTOR_FINI(&backlog->watches);
	pm_buffer_fini(&backlog->batch.records);
	pthread_mutex_destroy(&backlog->lock);
	free(backlog);
}
