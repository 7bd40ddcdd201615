#include "pipeline/known_chains.h"

#include "base/memory.h"

#define FIRST_SETS 256
#define GROWTH 4
#define MAX_SETS (1 << 18)
/* A smaller table is no test of whether chains repeat. */
#define TRIAL_SETS 4096
#define WAYS 2
#define PLACE_SHIFT 40
#define PLACE_MASK ((UINT64_C(1) << (64 - PLACE_SHIFT)) - 1)

struct words {
	uint64_t seal;	/* half of the key, mixed with the rest, so that a torn slot matches none */
	uint64_t facts; /* the key's place, the traits and the callers */
	uint64_t from_ns;
	uint64_t until_ns;
};

struct slot {
	_Atomic uint64_t seal, facts, from_ns, until_ns;
};

struct set {
	_Alignas(64) struct slot slots[WAYS]; /* the newer first */
};

struct pm_chain_table {
	struct pm_chain_table *smaller; /* which a reader may still be in */
	size_t set_count;
	struct set *sets;
	void *memory;
	_Alignas(64) atomic_size_t added;
	atomic_size_t hits;
	atomic_bool is_outgrown;
};

#define LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

static inline struct words load(const struct slot *slot)
{
	return (struct words){ LOAD(slot->seal), LOAD(slot->facts), LOAD(slot->from_ns),
			       LOAD(slot->until_ns) };
}

static inline void store(struct slot *slot, struct words words)
{
	STORE(slot->seal, words.seal);
	STORE(slot->facts, words.facts);
	STORE(slot->from_ns, words.from_ns);
	STORE(slot->until_ns, words.until_ns);
}

static inline uint64_t mix(struct words words)
{
	return pm_hash_pair(pm_hash_pair(words.from_ns, words.until_ns), words.facts);
}

static inline struct set *set_at(const struct pm_chain_table *table, uint64_t place)
{
	return &table->sets[place & (table->set_count - 1)];
}

void pm_known_chains_prefetch(const struct pm_known_chains *chains, uint64_t key_high)
{
	pm_prefetch(set_at(chains->table, key_high));
}

bool pm_known_chains_find(const struct pm_known_chains *chains, struct pm_wide_hash key,
			  uint64_t time_ns, struct pm_chain_answer *out)
{
	const struct set *set = set_at(chains->table, key.high);
	for (size_t way = 0; way < WAYS; way++) {
		struct words words = load(&set->slots[way]);
		if (words.facts >> PLACE_SHIFT != (key.high & PLACE_MASK) ||
		    words.seal != (key.low ^ mix(words)) || time_ns < words.from_ns ||
		    time_ns > words.until_ns)
			continue;
		*out = (struct pm_chain_answer){ (uint32_t)words.facts,
						 (uint8_t)(words.facts >> 32),
						 { words.from_ns, words.until_ns } };
		return true;
	}
	return false;
}

/** Returns whether it is new. */
static bool put(struct pm_chain_table *table, struct words words)
{
	struct slot *slots = set_at(table, words.facts >> PLACE_SHIFT)->slots;
	struct words newer = load(&slots[0]);
	if (newer.seal == words.seal)
		return false;
	store(&slots[1], newer);
	store(&slots[0], words);
	return true;
}

static struct pm_error *new_table(struct pm_chain_table *smaller, struct pm_chain_table **out)
{
	size_t set_count = smaller ? GROWTH * smaller->set_count : FIRST_SETS;
	PM_AUTO_FREE char *memory = pm_memory_table(set_count + 1, sizeof(struct set));
	PM_TRY_ALLOC(memory &&
		     (*out = aligned_alloc(_Alignof(struct pm_chain_table), sizeof(**out))));
	struct set *sets = (void *)(memory + -(uintptr_t)memory % sizeof(struct set));
	**out = (struct pm_chain_table){ smaller, set_count, sets, PM_MOVE(memory) };
	for (size_t i = 0; smaller && i < smaller->set_count; i++) {
		for (size_t way = WAYS; way--;) {
			struct words words = load(&smaller->sets[i].slots[way]);
			if (words.seal)
				put(*out, words);
		}
	}
	return NULL;
}

/** Of the threads that find it too small, only one gets true. */
static bool must_grow(struct pm_chain_table *table, size_t added, size_t hits)
{
	added += atomic_fetch_add(&table->added, added);
	hits += atomic_fetch_add(&table->hits, hits);
	bool pays = table->set_count < TRIAL_SETS || hits > added / 8;
	return table->set_count < MAX_SETS && added > table->set_count / 2 * 3 && pays &&
	       !atomic_exchange(&table->is_outgrown, true);
}

struct pm_error *pm_known_chains_add(struct pm_known_chains *chains,
				     const struct pm_chain_lesson *lessons, size_t count,
				     size_t hits)
{
	struct pm_chain_table *table = chains->table;
	size_t added = 0;
	for (size_t i = 0; i < count; i++)
		pm_prefetch(set_at(table, lessons[i].key.high));
	for (const struct pm_chain_lesson *lesson = lessons; lesson < lessons + count; lesson++) {
		const struct pm_chain_answer *answer = &lesson->answer;
		struct words words = { 0,
				       lesson->key.high << PLACE_SHIFT |
					       (uint64_t)answer->traits << 32 | answer->callers,
				       answer->span.from_ns, answer->span.until_ns };
		words.seal = lesson->key.low ^ mix(words);
		added += put(table, words);
	}
	if (must_grow(table, added, hits)) {
		PM_TRY(new_table(table, &table));
		chains->table = table;
	}
	return NULL;
}

struct pm_error *pm_known_chains_init(struct pm_known_chains *chains)
{
	struct pm_chain_table *table;
	PM_TRY(new_table(NULL, &table));
	chains->table = table;
	return NULL;
}

void pm_known_chains_fini(struct pm_known_chains *chains)
{
	for (struct pm_chain_table *smaller, *table = chains->table; table; table = smaller) {
		smaller = table->smaller;
		free(table->memory);
		free(table);
	}
	chains->table = NULL;
}
