#include "format/pprof/write_samples.h"

#include "format/pprof/fields.h"
#include "format/protobuf.h"

#define STACKS_PER_PIECE 2048
#define STACKS_TO_SURVEY 4096
/* Three tags and lengths, and two values. */
#define MAX_FIXED_BYTES (3 + 5 * PM_MAX_ULEB_BYTES)

/** Frames are most of a profile, and copying a ready varint takes no branch. */
struct pm_ready_varint {
	uint8_t bytes[7];
	uint8_t size;
};

struct usage {
	const struct pm_ranking *by_content;
	const uint32_t *counts; /* by location */
};

static void set_usage_words(const void *context, struct pm_ranked *entries, size_t count,
			    size_t index PM_UNUSED)
{
	const struct usage *usage = context;
	for (struct pm_ranked *entry = entries; entry < entries + count; entry++)
		entry->word = (uint64_t)~usage->counts[entry->id] << 32 |
			      usage->by_content->ranks[entry->id];
}

/** The most used get the shortest ids, which takes a third off the bytes to compress. */
static struct pm_error *rank_by_usage(struct pm_pprof_samples *samples, unsigned jobs)
{
	const struct pm_stack_order *order = samples->order;
	PM_AUTO_FREE uint32_t *counts = calloc(order->locations.count + 1, sizeof(*counts));
	PM_TRY_ALLOC(counts);
	size_t stride = 1 + order->stacks.count / STACKS_TO_SURVEY;
	for (size_t rank = 0; rank < order->stacks.count; rank += stride) {
		const struct pm_profile_stack key =
			pm_stack_profile_stack_at(samples->profile, order->stacks.ids[rank]);
		for (size_t i = 0; i < key.depth; i++)
			counts[pm_stack_location(&key, i)]++;
	}
	const struct usage usage = { &order->locations, counts };
	const struct pm_ranking_key key = { &usage, set_usage_words, NULL };
	return pm_ranking_init(&samples->locations, &key, order->locations.count, jobs);
}

struct pm_error *pm_pprof_samples_prepare(struct pm_pprof_samples *samples, unsigned jobs)
{
	PM_TRY(rank_by_usage(samples, jobs));
	PM_TRY(PM_VECTOR_RESIZE(&samples->location_ids, samples->locations.count));
	for (size_t id = 0; id < samples->locations.count; id++) {
		struct pm_ready_varint *varint = &samples->location_ids.items[id];
		uint8_t *end = pm_store_uleb(varint->bytes, samples->locations.ranks[id] + 1);
		varint->size = (uint8_t)(end - varint->bytes);
	}
	/* Each sample has a value in every column. */
	samples->stacks_per_piece = 1 + STACKS_PER_PIECE / (1 + samples->column_count / 128);
	samples->piece_count = (samples->order->stacks.count + samples->stacks_per_piece - 1) /
			       samples->stacks_per_piece;
	return NULL;
}

/** Returns where the contents go, after one byte for their length. */
static inline uint8_t *open_field(uint8_t *at, unsigned field)
{
	*at = (uint8_t)(field << 3 | PM_WIRE_LENGTH);
	return at + 2;
}

/** Moves the contents up if their length needs more room. Returns their end. */
static inline uint8_t *close_field(uint8_t *start, uint8_t *end)
{
	size_t size = (size_t)(end - start);
	size_t extra = 0;
	for (size_t rest = size >> 7; rest; rest >>= 7)
		extra++;
	if (extra)
		memmove(start + extra, start, size);
	return pm_store_uleb(start - 1, size) + size;
}

static uint8_t *put_values(const struct pm_pprof_samples *samples, uint32_t event,
			   struct pm_stack_count count, uint8_t *at)
{
	size_t column = 0;
	for (size_t first = samples->columns.items[event]; column < first; column++)
		*at++ = 0;
	if (!samples->profile->events.items[event].is_bare) {
		at = pm_store_uleb(at, PM_MIN(count.samples, INT64_MAX));
		column++;
	}
	at = pm_store_uleb(at, PM_MIN(count.period_sum, INT64_MAX));
	while (++column < samples->column_count)
		*at++ = 0;
	return at;
}

static inline uint8_t *put_id(const struct pm_ready_varint *id, uint8_t *at)
{
	size_t size = id->size;
	memcpy(at, id, sizeof(*id));
	return at + size;
}

static void put_sample(const struct pm_pprof_samples *samples, uint32_t stack,
		       struct pm_buffer *out)
{
	const struct pm_profile_stack key = pm_stack_profile_stack_at(samples->profile, stack);
	if (samples->columns.items[key.event] == PM_PPROF_NO_COLUMN)
		return;
	const struct pm_ready_varint *ids = samples->location_ids.items;
	const size_t *labels =
		&samples->label_starts.items[samples->order->label_sets.ranks[key.labels]];
	size_t label_size = labels[1] - labels[0];
	uint8_t *at = pm_buffer_room(out, MAX_FIXED_BYTES + key.depth * sizeof(*ids) +
						  samples->column_count + label_size);
	if (!at)
		return;
	uint8_t *sample = open_field(at, PROFILE_SAMPLE);
	uint8_t *field = at = open_field(sample, SAMPLE_LOCATION);
	if (key.depth)
		at = put_id(&ids[key.leaf], at);
	for (size_t i = 1; i < key.depth; i++)
		at = put_id(&ids[key.callers[i - 1]], at);
	field = open_field(close_field(field, at), SAMPLE_VALUE);
	at = put_values(samples, key.event, samples->profile->counts.items[stack], field);
	at = close_field(field, at);
	if (label_size)
		memcpy(at, samples->label_bytes.data + labels[0], label_size);
	out->size = (size_t)(close_field(sample, at + label_size) - out->data);
}

void pm_pprof_samples_put(const struct pm_pprof_samples *samples, size_t piece,
			  struct pm_buffer *out)
{
	const struct pm_stack_order *order = samples->order;
	size_t first = piece * samples->stacks_per_piece;
	size_t end = PM_MIN(first + samples->stacks_per_piece, order->stacks.count);
	for (size_t rank = first; rank < end; rank++) {
		pm_stack_order_prefetch(order, samples->profile, rank);
		put_sample(samples, order->stacks.ids[rank], out);
	}
}

void pm_pprof_samples_fini(struct pm_pprof_samples *samples)
{
	PM_VECTOR_FINI(&samples->columns);
	pm_buffer_fini(&samples->label_bytes);
	PM_VECTOR_FINI(&samples->label_starts);
	pm_ranking_fini(&samples->locations);
	PM_VECTOR_FINI(&samples->location_ids);
}
