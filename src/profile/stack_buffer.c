#include "profile/stack_buffer.h"

#include "base/hash.h"

#define MAX_STACKS 3072
#define MAX_KEY_BYTES (288 * PM_KIB)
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

bool pm_stack_buffer_count(struct pm_stack_buffer *buffer, size_t depth, uint64_t period)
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
		return false;
	}
	buffer->last = buffer->count;
	*slot = (struct slot){ (uint16_t)(key.hash >> 16), (uint16_t)buffer->count };
	buffer->keys[buffer->count] = key;
	buffer->counts[buffer->count++] = (struct pm_stack_count){ 1, period };
	buffer->key_bytes += key.size;
	return buffer->count == MAX_STACKS || buffer->key_bytes >= MAX_KEY_BYTES;
}

struct pm_error *pm_stack_buffer_empty(struct pm_stack_buffer *buffer,
				       struct pm_stack_profile *profile, unsigned worker,
				       uint64_t weight)
{
	size_t count = buffer->count;
	for (size_t i = 0; weight != 1 && i < count; i++)
		buffer->counts[i] = pm_count_times(buffer->counts[i], weight);
	buffer->count = 0;
	buffer->key_bytes = 0;
	return pm_stack_table_add(
		pm_stack_profile_rows(profile), worker,
		&(struct pm_counted_stacks){ buffer->keys, buffer->counts, buffer->ids, count });
}

uint32_t pm_stack_buffer_last(const struct pm_stack_buffer *buffer)
{
	return (uint32_t)buffer->last;
}

uint32_t pm_stack_buffer_id(const struct pm_stack_buffer *buffer, uint32_t place)
{
	return buffer->ids[place];
}
