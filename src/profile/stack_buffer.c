#include "profile/stack_buffer.h"

#include "base/hash.h"

/* The room beyond the usual is touched only while another thread keeps the profile busy. */
#define USUAL_STACKS 3072
#define USUAL_KEY_BYTES (288 * PM_KIB)
#define MAX_STACKS (8 * USUAL_STACKS)
#define MAX_KEY_BYTES (8 * USUAL_KEY_BYTES)
/* A stack that loses its slot is merely listed twice. So few stay in the nearest cache. */
#define SLOTS 4096

struct slot {
	/* The high half of the hash, which spares most new stacks a look at the key. */
	uint16_t tag;
	uint16_t index; /* may be stale */
};

struct pm_stack_buffer {
	size_t count;
	size_t key_bytes;
	size_t last;
	struct slot slots[SLOTS];
	struct pm_hashed_key keys[MAX_STACKS];
	struct pm_stack_count counts[MAX_STACKS];
	uint32_t ids[MAX_STACKS];
	uint32_t key_words[];
};

struct pm_error *pm_stack_buffer_new(size_t max_depth, struct pm_stack_buffer **out)
{
	PM_TRY_ALLOC(*out = calloc(1,
				   sizeof(**out) + MAX_KEY_BYTES + pm_stack_key_size(max_depth)));
	return NULL;
}

struct pm_stack_key *pm_stack_buffer_next(struct pm_stack_buffer *buffer)
{
	return (void *)&buffer->key_words[buffer->key_bytes / sizeof(*buffer->key_words)];
}

static enum pm_stack_buffer_level level(const struct pm_stack_buffer *buffer)
{
	if (buffer->count < USUAL_STACKS && buffer->key_bytes < USUAL_KEY_BYTES)
		return PM_STACKS_FIT;
	bool is_full = buffer->count == MAX_STACKS || buffer->key_bytes >= MAX_KEY_BYTES;
	return is_full ? PM_STACKS_FULL : PM_STACKS_NEARLY_FULL;
}

enum pm_stack_buffer_level pm_stack_buffer_count(struct pm_stack_buffer *buffer, size_t depth,
						 uint64_t period)
{
	const struct pm_hashed_key key =
		pm_hashed_key_of(pm_stack_buffer_next(buffer), pm_stack_key_size(depth));
	struct slot *slot = &buffer->slots[key.hash % SLOTS];
	size_t index = slot->index;
	const struct pm_hashed_key *known = &buffer->keys[index];
	if (slot->tag == key.hash >> 16 && index < buffer->count && known->size == key.size &&
	    memcmp(known->bytes, key.bytes, key.size) == 0) {
		pm_count_add(&buffer->counts[index], (struct pm_stack_count){ 1, period });
		buffer->last = index;
		return PM_STACKS_FIT;
	}
	buffer->last = buffer->count;
	*slot = (struct slot){ (uint16_t)(key.hash >> 16), (uint16_t)buffer->count };
	buffer->keys[buffer->count] = key;
	buffer->counts[buffer->count++] = (struct pm_stack_count){ 1, period };
	buffer->key_bytes += key.size;
	return level(buffer);
}

struct pm_error *pm_stack_buffer_empty(struct pm_stack_buffer *buffer,
				       struct pm_stack_profile *profile, uint64_t weight)
{
	size_t count = buffer->count;
	for (struct pm_stack_count *each = buffer->counts;
	     weight != 1 && each < buffer->counts + count; each++) {
		each->samples = pm_saturating_multiply(each->samples, weight);
		each->period_sum = pm_saturating_multiply(each->period_sum, weight);
	}
	buffer->count = 0;
	buffer->key_bytes = 0;
	return pm_stack_profile_add_many(profile, buffer->keys, buffer->counts, count, buffer->ids);
}

uint32_t pm_stack_buffer_last(const struct pm_stack_buffer *buffer)
{
	return (uint32_t)buffer->last;
}

uint32_t pm_stack_buffer_id(const struct pm_stack_buffer *buffer, uint32_t place)
{
	return buffer->ids[place];
}
