#include "trace/streams.h"

#include "base/bisect.h"
#include "base/file.h"
#include "trace/overlap.h"

#define MAX_PADDING 7

enum aux_flag { TRUNCATED = 1, HAS_GAPS = 4, COLLISION = 8, UNFRAMED = 0x100 };

static struct pm_error *find_stream(struct pm_aux_streams *streams, struct pm_aux_stream wanted,
				    struct pm_aux_stream **out)
{
	PM_VECTOR_EACH(stream, &streams->streams) {
		*out = stream;
		if (stream->index == wanted.index)
			return NULL;
	}
	if (streams->streams.count == PM_MAX_STREAMS)
		return pm_error_new(PM_ELIMIT,
				    "it has more traced CPUs or threads than the limit of %d; "
				    "record fewer",
				    PM_MAX_STREAMS);
	PM_TRY(PM_VECTOR_PUSH(&streams->streams, wanted));
	*out = &streams->streams.items[streams->streams.count - 1];
	return NULL;
}

struct pm_error *pm_aux_streams_add_buffer(struct pm_aux_streams *streams,
					   const struct pm_record *record)
{
	struct pm_cursor body = pm_record_body(record);
	struct pm_aux_extent extent = { .file_off = record->position.file_off + record->size };
	struct pm_aux_stream wanted = { 0 };
	extent.size = pm_cursor_u64(&body);
	extent.offset = pm_cursor_u64(&body);
	extent.reference = pm_cursor_u64(&body);
	wanted.index = pm_cursor_u32(&body);
	wanted.tid = (int32_t)pm_cursor_u32(&body);
	wanted.cpu = (int32_t)pm_cursor_u32(&body);
	/* The reader reports a file that is cut short. */
	extent.size = PM_MIN(extent.size,
			     streams->file_size - PM_MIN(streams->file_size, extent.file_off));
	if (body.overrun || !extent.size || record->position.file || record->position.is_compressed)
		return NULL;
	struct pm_aux_stream *stream;
	PM_TRY(find_stream(streams, wanted, &stream));
	return PM_VECTOR_PUSH(&stream->extents, extent);
}

struct pm_error *pm_aux_streams_add_mark(struct pm_aux_streams *streams,
					 const struct pm_record *record, int32_t cpu,
					 uint64_t moment)
{
	struct pm_cursor body = pm_record_body(record);
	struct pm_aux_mark mark = { .moment = moment, .cpu = cpu, .tid = pm_record_id(record).tid };
	uint64_t offset = pm_cursor_u64(&body);
	mark.size = pm_cursor_u64(&body);
	mark.end = pm_saturating_add(offset, mark.size);
	mark.flags = pm_cursor_u64(&body);
	if (body.overrun)
		return NULL;
	streams->truncations += (mark.flags & (TRUNCATED | HAS_GAPS)) != 0;
	streams->collisions += (mark.flags & COLLISION) != 0;
	return PM_VECTOR_PUSH(&streams->marks, mark);
}

/** perf pads each buffer to 8 bytes, which only the offset of the next one shows. */
static bool join_buffers(struct pm_aux_stream *stream)
{
	bool offsets_rise = true;
	for (size_t i = 1; i < stream->extents.count; i++) {
		struct pm_aux_extent *extent = &stream->extents.items[i];
		struct pm_aux_extent *last = extent - 1;
		uint64_t last_end = pm_saturating_add(last->offset, last->size);
		extent->follows_hole = extent->offset > last_end;
		if (extent->follows_hole)
			continue;
		if (last_end - extent->offset <= PM_MIN(MAX_PADDING, last->size - 1))
			last->size -= last_end - extent->offset;
		else
			offsets_rise = false;
	}
	return offsets_rise;
}

static struct pm_error *join_snapshots(const struct pm_aux_streams *streams,
				       struct pm_aux_stream *stream)
{
	struct pm_aux_extent *kept = stream->extents.items;
	struct pm_snapshot whole = { kept->file_off, kept->size };
	for (size_t i = 1; i < stream->extents.count; i++) {
		struct pm_aux_extent next = stream->extents.items[i];
		const struct pm_snapshot later = { next.file_off, next.size };
		struct pm_overlap overlap;
		PM_TRY(pm_overlap_find(streams->fd, &whole, &later, &overlap));
		if (overlap.size == next.size)
			continue;
		whole = later;
		kept->size -= PM_MIN(overlap.padding, kept->size - 1);
		next.follows_hole = !overlap.size;
		next.file_off += overlap.size;
		next.size -= overlap.size;
		*++kept = next;
	}
	stream->extents.count = (size_t)(kept + 1 - stream->extents.items);
	return NULL;
}

static struct pm_aux_stream *stream_of(struct pm_aux_streams *streams, const struct pm_map *owners,
				       const struct pm_aux_mark *mark)
{
	struct pm_aux_stream *stream = pm_map_pointer(owners, (uint32_t)mark->cpu);
	if (!stream)
		stream = pm_map_pointer(owners, UINT64_C(1) << 32 | (uint32_t)mark->tid);
	bool is_unplaced =
		streams->streams.count == 1 && (mark->cpu < 0 || streams->streams.items->cpu < 0);
	return stream || !is_unplaced ? stream : streams->streams.items;
}

static struct pm_error *hand_out_marks(struct pm_aux_streams *streams, bool is_snapshot)
{
	PM_SCOPED(pm_map) owners = { 0 };
	PM_VECTOR_EACH(stream, &streams->streams) {
		struct pm_map_entry *entry = pm_map_entry(
			&owners, stream->cpu >= 0 ? (uint32_t)stream->cpu :
						    UINT64_C(1) << 32 | (uint32_t)stream->tid);
		PM_TRY_ALLOC(entry);
		entry->pointer = stream;
	}
	PM_VECTOR_EACH(mark, &streams->marks) {
		struct pm_aux_stream *stream = stream_of(streams, &owners, mark);
		if (stream)
			stream->is_unframed |= (mark->flags & UNFRAMED) != 0;
		if (stream && !is_snapshot)
			PM_TRY(PM_VECTOR_PUSH(&stream->marks, *mark));
		else if (!is_snapshot)
			streams->lost_bytes = pm_saturating_add(streams->lost_bytes, mark->size);
	}
	PM_VECTOR_FINI(&streams->marks);
	return NULL;
}

/** How many of the stream's bytes lie before @offset. */
static uint64_t position_of(const struct pm_aux_stream *stream, uint64_t offset)
{
	size_t count = PM_COUNT_UP_TO(stream->extents.items, stream->extents.count, offset, offset);
	if (!count)
		return 0;
	const struct pm_aux_extent *extent = &stream->extents.items[count - 1];
	return extent->position + PM_MIN(offset - extent->offset, extent->size);
}

/** Turns the marks' offsets into positions, and keeps only those that rise. */
static void place_marks(struct pm_aux_streams *streams, struct pm_aux_stream *stream)
{
	size_t kept = 0;
	PM_VECTOR_EACH(mark, &stream->marks) {
		struct pm_aux_mark placed = *mark;
		placed.end = position_of(stream, mark->end);
		placed.size =
			placed.end - position_of(stream, mark->end - PM_MIN(mark->size, mark->end));
		streams->lost_bytes =
			pm_saturating_add(streams->lost_bytes, mark->size - placed.size);
		if (!kept || placed.end >= stream->marks.items[kept - 1].end)
			stream->marks.items[kept++] = placed;
	}
	stream->marks.count = kept;
}

static int compare_begins(const void *left, const void *right)
{
	return PM_COMPARE(((const struct pm_aux_span *)left)->begin,
			  ((const struct pm_aux_span *)right)->begin);
}

static struct pm_error *add_cut(struct pm_aux_stream *stream, uint64_t position, bool is_loss)
{
	return PM_VECTOR_PUSH(&stream->spans,
			      (struct pm_aux_span){ .begin = position, .follows_loss = is_loss });
}

/** CoreSight starts afresh for each AUX record. The other kinds break only where data is lost. */
static struct pm_error *cut_spans(struct pm_aux_stream *stream, bool cuts_at_marks, uint64_t size)
{
	PM_VECTOR_EACH(extent, &stream->extents) {
		if (extent->follows_hole || !extent->position)
			PM_TRY(add_cut(stream, extent->position, extent->follows_hole));
	}
	PM_VECTOR_EACH(mark, &stream->marks) {
		bool is_loss = mark->flags & (TRUNCATED | HAS_GAPS);
		if (cuts_at_marks)
			PM_TRY(add_cut(stream, mark->end - mark->size, is_loss));
		if (cuts_at_marks || is_loss)
			PM_TRY(add_cut(stream, mark->end, is_loss));
	}
	PM_VECTOR_SORT(&stream->spans, compare_begins);
	struct pm_aux_span *last = stream->spans.items;
	PM_VECTOR_EACH(span, &stream->spans) {
		if (span->begin == last->begin) {
			last->follows_loss |= span->follows_loss;
		} else if (span->begin < size) {
			last->end = span->begin;
			*++last = *span;
		}
	}
	last->end = size;
	stream->spans.count = (size_t)(last + 1 - stream->spans.items);
	return NULL;
}

static int compare_indexes(const void *left, const void *right)
{
	return PM_COMPARE(((const struct pm_aux_stream *)left)->index,
			  ((const struct pm_aux_stream *)right)->index);
}

struct pm_error *pm_aux_streams_settle(struct pm_aux_streams *streams,
				       const struct pm_trace_setup *setup)
{
	PM_VECTOR_SORT(&streams->streams, compare_indexes);
	PM_TRY(hand_out_marks(streams, setup->is_snapshot));
	PM_VECTOR_EACH(stream, &streams->streams) {
		if (setup->is_snapshot)
			PM_TRY(join_snapshots(streams, stream));
		else if (!join_buffers(stream))
			stream->marks.count = 0; /* their offsets mean nothing */
		uint64_t size = 0;
		PM_VECTOR_EACH(extent, &stream->extents) {
			extent->position = size;
			size += extent->size;
		}
		streams->bytes += size;
		place_marks(streams, stream);
		PM_TRY(cut_spans(stream, setup->kind == PM_TRACE_CORESIGHT, size));
	}
	return NULL;
}

void pm_aux_streams_fini(struct pm_aux_streams *streams)
{
	PM_VECTOR_EACH(stream, &streams->streams) {
		PM_VECTOR_FINI(&stream->extents);
		PM_VECTOR_FINI(&stream->marks);
		PM_VECTOR_FINI(&stream->spans);
	}
	PM_VECTOR_FINI(&streams->streams);
	PM_VECTOR_FINI(&streams->marks);
}

const struct pm_aux_extent *pm_aux_stream_extent(const struct pm_aux_stream *stream,
						 uint64_t position)
{
	return &stream->extents.items[PM_COUNT_UP_TO(stream->extents.items, stream->extents.count,
						     position, position) -
				      1];
}

struct pm_error *pm_aux_stream_read(const struct pm_aux_streams *streams,
				    const struct pm_aux_stream *stream, uint64_t position,
				    uint8_t *bytes, size_t size)
{
	for (const struct pm_aux_extent *extent = pm_aux_stream_extent(stream, position); size;
	     extent++) {
		uint64_t into = position - extent->position;
		size_t part = PM_MIN(size, extent->size - into);
		PM_TRY(pm_file_read_exactly_at(streams->fd, extent->file_off + into, bytes, part));
		position += part;
		bytes += part;
		size -= part;
	}
	return NULL;
}
