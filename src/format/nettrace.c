/* Versions 4 and 5 of the format: a stream of FastSerialization objects, most of them blocks. */
#include "format/nettrace.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"

#include <inttypes.h>

#define MAX_BLOCK_BYTES (64 * PM_MIB)
/* The runtime sets a sequence point every few megabytes, so this is never reached in practice. */
#define MAX_UNSORTED_BYTES (128 * PM_MIB)
#define MAX_TYPE_NAME 32
#define TRACE_OBJECT_SIZE 48

enum tag { TAG_END_OF_STREAM = 1, TAG_BEGIN_OBJECT = 5, TAG_END_OBJECT = 6 };

/* Which fields an event has. Those that it lacks are as in the event before it. */
enum event_flag {
	HAS_KIND = 1 << 0,
	HAS_SEQUENCE = 1 << 1,
	HAS_THREAD = 1 << 2,
	HAS_STACK = 1 << 3,
	HAS_ACTIVITY = 1 << 4,
	HAS_RELATED_ACTIVITY = 1 << 5,
	HAS_PAYLOAD_SIZE = 1 << 7,
};

struct event_header {
	uint64_t kind_id;
	uint32_t sequence;
	uint64_t capturing_thread;
	uint64_t thread;
	uint64_t ticks;
	uint64_t payload_size;
};

struct held_event {
	uint64_t ticks;
	size_t arrival;
	const struct pm_nettrace_kind *kind;
	uint64_t thread;
	size_t payload_at;
	size_t payload_size;
};

struct reader {
	struct pm_input *input;
	pm_nettrace_visitor *visit;
	void *context;
	struct pm_nettrace_facts *facts;
	uint64_t ticks_per_second;
	struct pm_utf16 utf16;
	struct pm_buffer block;
	struct pm_map kinds;
	struct pm_map sequences; /* the last number of each capturing thread */
	struct pm_arena arena;
	/* Events are in order only across sequence points, so they wait here for the next one. */
	PM_VECTOR(struct held_event) held;
	struct pm_buffer payloads;
};

static void reader_fini(struct reader *reader)
{
	pm_utf16_fini(&reader->utf16);
	pm_buffer_fini(&reader->block);
	pm_map_fini(&reader->kinds);
	pm_map_fini(&reader->sequences);
	pm_arena_fini(&reader->arena);
	PM_VECTOR_FINI(&reader->held);
	pm_buffer_fini(&reader->payloads);
}

void pm_nettrace_put_string(struct pm_utf16 *utf16, struct pm_cursor *cursor, struct pm_buffer *out)
{
	struct pm_cursor start = *cursor;
	size_t size = 0;
	while (pm_cursor_u16(cursor))
		size += 2;
	if (size && pm_utf16_put(utf16, pm_cursor_bytes(&start, size), size, out))
		pm_buffer_text(out, PM_REPLACEMENT_CHARACTER); /* for half of a surrogate pair */
}

static struct pm_error *damaged(const struct reader *reader, const char *what)
{
	return pm_error_new(PM_ECORRUPT, "%s is damaged, before byte %" PRIu64, what,
			    reader->input->position);
}

/** Lends the next @size bytes. At the end of the file it sets is_cut, and *out is shorter. */
static struct pm_error *take(struct reader *reader, size_t size, struct pm_cursor *out)
{
	uint8_t *room = pm_buffer_room(&reader->block, size);
	PM_TRY_ALLOC(room);
	size_t got;
	PM_TRY(pm_input_read(reader->input, room, size, &got));
	reader->facts->is_cut |= got < size;
	*out = pm_cursor_little_endian(room, got);
	return NULL;
}

static int compare_events(const void *left, const void *right)
{
	const struct held_event *a = left;
	const struct held_event *b = right;
	return a->ticks != b->ticks ? PM_COMPARE(a->ticks, b->ticks) :
				      PM_COMPARE(a->arrival, b->arrival);
}

static struct pm_error *release_events(struct reader *reader)
{
	const char *payloads;
	PM_TRY(pm_buffer_to_string(&reader->payloads, &payloads));
	PM_VECTOR_SORT(&reader->held, compare_events);
	size_t count = reader->held.count;
	reader->held.count = 0;
	reader->payloads.size = 0;
	const uint64_t rate = reader->ticks_per_second;
	for (const struct held_event *held = reader->held.items; count--; held++) {
		const struct pm_nettrace_event event = {
			held->kind,
			held->ticks / rate * PM_NS_PER_SECOND +
				held->ticks % rate * PM_NS_PER_SECOND / rate,
			held->thread,
			pm_cursor_little_endian(payloads + held->payload_at, held->payload_size),
			&reader->utf16,
		};
		reader->facts->events++;
		PM_TRY(reader->visit(reader->context, &event));
	}
	return NULL;
}

/**
 * A thread numbers its events from 1, so a gap in the numbers counts dropped events. A number that
 * goes down means that a new thread has taken over the id.
 */
static struct pm_error *follow_sequence(struct reader *reader, uint64_t thread, uint32_t number,
					unsigned step)
{
	struct pm_map_entry *last = pm_map_entry(&reader->sequences, thread);
	PM_TRY_ALLOC(last);
	if (number > last->number + step)
		reader->facts->lost_events += number - last->number - step;
	last->number = number;
	return NULL;
}

static struct pm_error *define_kind(struct reader *reader, struct pm_cursor *payload)
{
	PM_SCOPED(pm_buffer) provider = { 0 };
	struct pm_map_entry *entry = pm_map_entry(&reader->kinds, pm_cursor_u32(payload));
	struct pm_nettrace_kind *kind = pm_arena_allocate(&reader->arena, sizeof(*kind));
	PM_TRY_ALLOC(entry && kind);
	pm_nettrace_put_string(&reader->utf16, payload, &provider);
	kind->id = pm_cursor_u32(payload);
	while (pm_cursor_u16(payload))
		continue;	    /* the event's name */
	pm_cursor_skip(payload, 8); /* keywords */
	kind->version = pm_cursor_u32(payload);
	PM_TRY(pm_buffer_check(&provider));
	PM_TRY_ALLOC(kind->provider = pm_arena_string(&reader->arena, pm_buffer_string(&provider)));
	entry->pointer = kind;
	return payload->overrun ? damaged(reader, "an event's description") : NULL;
}

static struct pm_error *hold_event(struct reader *reader, const struct event_header *header,
				   const struct pm_cursor *payload)
{
	const struct held_event event = { header->ticks,
					  reader->held.count,
					  pm_map_pointer(&reader->kinds, header->kind_id),
					  header->thread,
					  reader->payloads.size,
					  payload->size };
	if (!event.kind)
		return damaged(reader, "an event's kind");
	PM_TRY(follow_sequence(reader, header->capturing_thread, header->sequence, 1));
	pm_buffer_bytes(&reader->payloads, payload->data, payload->size);
	PM_TRY(PM_VECTOR_PUSH(&reader->held, event));
	if (reader->payloads.size + reader->held.count * sizeof(event) > MAX_UNSORTED_BYTES)
		return release_events(reader);
	return NULL;
}

static void read_event_header(struct pm_cursor *block, struct event_header *header)
{
	uint8_t flags = pm_cursor_u8(block);
	if (flags & HAS_KIND)
		header->kind_id = pm_cursor_uleb(block);
	if (flags & HAS_SEQUENCE) {
		header->sequence += (uint32_t)pm_cursor_uleb(block);
		header->capturing_thread = pm_cursor_uleb(block);
		pm_cursor_uleb(block); /* the processor */
	}
	header->sequence += header->kind_id != 0;
	if (flags & HAS_THREAD)
		header->thread = pm_cursor_uleb(block);
	if (flags & HAS_STACK)
		pm_cursor_uleb(block);
	header->ticks += pm_cursor_uleb(block);
	pm_cursor_skip(block,
		       (flags & HAS_ACTIVITY ? 16 : 0) + (flags & HAS_RELATED_ACTIVITY ? 16 : 0));
	if (flags & HAS_PAYLOAD_SIZE)
		header->payload_size = pm_cursor_uleb(block);
}

static struct pm_error *read_events(struct reader *reader, struct pm_cursor *block, bool defines)
{
	uint16_t header_size = pm_cursor_u16(block);
	bool is_compressed = pm_cursor_u16(block) & 1;
	pm_cursor_skip(block, (uint64_t)header_size - 4);
	if (!block->overrun && !is_compressed)
		return pm_error_new(PM_EUNSUPPORTED, "its event headers are not compressed");
	struct event_header header = { 0 };
	while (pm_cursor_left(block)) {
		read_event_header(block, &header);
		struct pm_cursor payload = pm_cursor_slice(block, header.payload_size);
		if (!payload.overrun)
			PM_TRY(defines ? define_kind(reader, &payload) :
					 hold_event(reader, &header, &payload));
	}
	return block->overrun && !reader->facts->is_cut ? damaged(reader, "a block of events") :
							  NULL;
}

static struct pm_error *read_sequence_point(struct reader *reader, struct pm_cursor *block)
{
	pm_cursor_skip(block, 8); /* its time */
	for (uint32_t count = pm_cursor_u32(block); count && pm_cursor_left(block) >= 12; count--) {
		uint64_t thread = pm_cursor_u64(block);
		PM_TRY(follow_sequence(reader, thread, pm_cursor_u32(block), 0));
	}
	return release_events(reader);
}

static struct pm_error *read_block(struct reader *reader, const char *type)
{
	struct pm_cursor bytes;
	PM_TRY(take(reader, 4, &bytes));
	uint32_t size = pm_cursor_u32(&bytes);
	if (size > MAX_BLOCK_BYTES)
		return damaged(reader, "a block's size");
	PM_TRY(take(reader, -reader->input->position % 4, &bytes));
	PM_TRY(take(reader, size, &bytes));
	if (pm_text_equal(type, "EventBlock") || pm_text_equal(type, "MetadataBlock"))
		return read_events(reader, &bytes, *type == 'M');
	return pm_text_equal(type, "SPBlock") ? read_sequence_point(reader, &bytes) : NULL;
}

static struct pm_error *read_trace(struct reader *reader)
{
	struct pm_cursor bytes;
	PM_TRY(take(reader, TRACE_OBJECT_SIZE, &bytes));
	pm_cursor_skip(&bytes, 24); /* the date, and the ticks at that moment */
	uint64_t rate = pm_cursor_u64(&bytes);
	reader->facts->pointer_size = pm_cursor_u32(&bytes);
	if (rate)
		reader->ticks_per_second = rate;
	return NULL;
}

/** Reads an object whose first tag has been read. */
static struct pm_error *read_object(struct reader *reader)
{
	struct pm_cursor bytes;
	PM_TRY(take(reader, 14, &bytes));
	pm_cursor_skip(&bytes, 10); /* two more tags, and two versions */
	uint32_t length = pm_cursor_u32(&bytes);
	if (length > MAX_TYPE_NAME)
		return damaged(reader, "an object's type");
	PM_TRY(take(reader, length + 1, &bytes));
	if (reader->facts->is_cut)
		return NULL;
	char type[MAX_TYPE_NAME + 1] = "";
	memcpy(type, bytes.data, length);
	PM_TRY(pm_text_equal(type, "Trace") ? read_trace(reader) : read_block(reader, type));
	PM_TRY(take(reader, 1, &bytes));
	if (!reader->facts->is_cut && pm_cursor_u8(&bytes) != TAG_END_OBJECT)
		return damaged(reader, "an object's end");
	return NULL;
}

static struct pm_error *read_objects(struct reader *reader)
{
	static const char magic[] = "Nettrace\x14\0\0\0!FastSerialization.1";
	struct pm_cursor bytes;
	PM_TRY(take(reader, sizeof(magic) - 1, &bytes));
	if (memcmp(bytes.data, magic, bytes.size) != 0)
		return pm_error_new(PM_EUNSUPPORTED, "it is not a nettrace file of version 4 or 5");
	while (!reader->facts->is_cut) {
		PM_TRY(take(reader, 1, &bytes));
		uint8_t tag = pm_cursor_u8(&bytes);
		if (bytes.overrun || tag == TAG_END_OF_STREAM)
			break;
		PM_TRY(tag == TAG_BEGIN_OBJECT ? read_object(reader) :
						 damaged(reader, "an object"));
	}
	return NULL;
}

struct pm_error *pm_nettrace_read(struct pm_input *input, pm_nettrace_visitor *visit, void *context,
				  struct pm_nettrace_facts *facts)
{
	PM_SCOPED(reader) reader = { input, visit, context, facts, PM_NS_PER_SECOND };
	PM_TRY(pm_utf16_init(&reader.utf16, "UTF-16LE"));
	struct pm_error *error = read_objects(&reader);
	return pm_error_first(release_events(&reader), error);
}
