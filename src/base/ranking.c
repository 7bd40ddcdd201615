#include "base/ranking.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/vector.h"

/* Fewer entries than this are sorted by insertion. */
#define SMALL_GROUP 24
/* Fewer than this would leave most of 256 digits unused. */
#define MEDIUM_GROUP 128
/* Ties of up to this many, or in this many words, are left to `compare`. */
#define SMALL_TIE 4
#define MAX_WORDS 64
#define FEWEST_TO_RANK 512
#define ENTRIES_PER_TASK 2048
#define ENTRIES_PER_SHARE 65536
#define BUCKET_BITS 13
#define BUCKETS (1 << BUCKET_BITS)

struct sorting {
	const struct pm_ranking_key *key;
	struct pm_ranking *ranking;
	uint64_t *first_words; /* by id */
	struct pm_ranked *entries;
	int bucket_shift;
	size_t share_size;
	uint32_t (*places)[BUCKETS]; /* for each share; in the end the last has the buckets' ends */
	const uint32_t *bucket_ends;
};

static int compare_entries(const void *a, const void *b, void *context)
{
	const struct pm_ranking_key *key = context;
	return key->compare(key->context, ((const struct pm_ranked *)a)->id,
			    ((const struct pm_ranked *)b)->id);
}

static void sort_by_comparing(const struct pm_ranking_key *key, struct pm_ranked *entries,
			      size_t count)
{
	if (count > SMALL_TIE) {
		pm_sort_with(entries, count, sizeof(*entries), compare_entries, (void *)key);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		uint32_t moved = entries[i].id;
		size_t place = i;
		for (; place && key->compare(key->context, entries[place - 1].id, moved) > 0;
		     place--)
			entries[place].id = entries[place - 1].id;
		entries[place].id = moved;
	}
}

/** How far to shift words for the highest @bits of their @differences, which are not 0. */
static int shift_for(uint64_t differences, int bits)
{
	return PM_MAX(64 - bits - __builtin_clzll(differences), 0);
}

/** The same for @entries. -1 when their words are all equal. */
static int telling_shift(const struct pm_ranked *entries, size_t count, int bits)
{
	uint64_t differences = 0;
	for (size_t i = 1; i < count; i++)
		differences |= entries[i].word ^ entries[0].word;
	return differences ? shift_for(differences, bits) : -1;
}

static void sort_by_insertion(struct pm_ranked *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct pm_ranked moved = entries[i];
		size_t place = i;
		for (; place && entries[place - 1].word > moved.word; place--)
			entries[place] = entries[place - 1];
		entries[place] = moved;
	}
}

/** A radix sort, from the highest bits in which the words differ. */
static void sort_by_word(struct pm_ranked *entries, struct pm_ranked *scratch, size_t count)
{
	if (count < SMALL_GROUP) {
		sort_by_insertion(entries, count);
		return;
	}
	int bits = count < MEDIUM_GROUP ? 5 : 8;
	int shift = telling_shift(entries, count, bits);
	if (shift < 0)
		return;
	size_t digits = (size_t)1 << bits;
	uint32_t places[257];
	memset(places, 0, (digits + 1) * sizeof(*places));
	for (size_t i = 0; i < count; i++)
		places[((entries[i].word >> shift) & (digits - 1)) + 1]++;
	for (size_t digit = 1; digit < digits; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		scratch[places[(entries[i].word >> shift) & (digits - 1)]++] = entries[i];
	memcpy(entries, scratch, count * sizeof(*entries));
	for (size_t digit = 0, start = 0; digit < digits; start = places[digit++]) {
		if (places[digit] - start > 1)
			sort_by_word(entries + start, scratch, places[digit] - start);
	}
}

/**
 * Sorts entries that have their word @index, and agree in those before it. All their ties get the
 * next word in one call, since only a long loop can fetch ahead.
 */
static void sort_group(const struct pm_ranking_key *key, struct pm_ranked *entries,
		       struct pm_ranked *scratch, size_t count, size_t index)
{
	sort_by_word(entries, scratch, count);
	if (!key->compare)
		return;
	bool has_ties = false;
	for (size_t i = 0; i < count; i++) {
		uint64_t word = entries[i].word;
		scratch[i].word = word;
		entries[i].needs_word = (i && entries[i - 1].word == word) ||
					(i + 1 < count && entries[i + 1].word == word);
		has_ties |= entries[i].needs_word;
	}
	if (!has_ties)
		return;
	key->set_words(key->context, entries, count, index + 1);
	for (size_t start = 0, end = 0; start < count; start = end) {
		uint64_t word = scratch[start].word;
		while (end < count && scratch[end].word == word)
			end++;
		if (end - start <= SMALL_TIE || !word || index == MAX_WORDS)
			sort_by_comparing(key, entries + start, end - start);
		else
			sort_group(key, entries + start, scratch + start, end - start, index + 1);
	}
}

static struct pm_error *set_first_words(void *context, size_t start, size_t end)
{
	const struct sorting *sorting = context;
	const struct pm_ranking_key *key = sorting->key;
	struct pm_ranked entries[ENTRIES_PER_TASK];
	for (size_t id = start; id < end; id++)
		entries[id - start] = (struct pm_ranked){ .id = (uint32_t)id, .needs_word = true };
	if (key->set_words)
		key->set_words(key->context, entries, end - start, 0);
	for (size_t id = start; id < end; id++)
		sorting->first_words[id] = entries[id - start].word;
	return NULL;
}

static struct pm_error *count_share(void *context, size_t share, unsigned worker PM_UNUSED)
{
	const struct sorting sorting = *(const struct sorting *)context;
	size_t end = PM_MIN((share + 1) * sorting.share_size, sorting.ranking->count);
	for (size_t i = share * sorting.share_size; i < end; i++)
		sorting.places[share][(sorting.first_words[i] >> sorting.bucket_shift) % BUCKETS]++;
	return NULL;
}

static struct pm_error *scatter_share(void *context, size_t share, unsigned worker PM_UNUSED)
{
	const struct sorting sorting = *(const struct sorting *)context;
	uint32_t *places = sorting.places[share];
	size_t end = PM_MIN((share + 1) * sorting.share_size, sorting.ranking->count);
	for (size_t i = share * sorting.share_size; i < end; i++) {
		size_t bucket = (sorting.first_words[i] >> sorting.bucket_shift) % BUCKETS;
		sorting.entries[places[bucket]++] =
			(struct pm_ranked){ sorting.first_words[i], (uint32_t)i, true };
	}
	return NULL;
}

/** Each thread has a share of the entries, and its own place in every bucket. */
static struct pm_error *fill_buckets(struct sorting *sorting, size_t shares)
{
	size_t count = sorting->ranking->count;
	uint64_t differences = 1;
	for (size_t id = 1; id < count; id++)
		differences |= sorting->first_words[id] ^ sorting->first_words[0];
	sorting->bucket_shift = shift_for(differences, BUCKET_BITS);
	sorting->share_size = count / shares + 1;
	PM_TRY(pm_parallel_for((unsigned)shares, shares, count_share, sorting));
	for (uint32_t bucket = 0, start = 0; bucket < BUCKETS; bucket++) {
		for (size_t share = 0; share < shares; share++) {
			uint32_t size = sorting->places[share][bucket];
			sorting->places[share][bucket] = start;
			start += size;
		}
	}
	sorting->bucket_ends = sorting->places[shares - 1];
	return pm_parallel_for((unsigned)shares, shares, scatter_share, sorting);
}

static size_t first_boundary_from(const struct sorting *sorting, size_t place)
{
	size_t low = 0;
	for (size_t step = BUCKETS / 2; step; step /= 2)
		low += sorting->bucket_ends[low + step - 1] < place ? step : 0;
	return place ? sorting->bucket_ends[low] : 0;
}

/** Sorts the buckets that start in a range of the entries, so that no bucket is split. */
static struct pm_error *sort_buckets(void *context, size_t from, size_t to)
{
	const struct sorting *sorting = context;
	size_t start = first_boundary_from(sorting, from);
	size_t end = first_boundary_from(sorting, to);
	struct pm_ranked *entries = sorting->entries;
	PM_AUTO_FREE struct pm_ranked *scratch = malloc((end - start + 1) * sizeof(*scratch));
	PM_TRY_ALLOC(scratch);
	if (sorting->key->set_words)
		sort_group(sorting->key, entries + start, scratch, end - start, 0);
	else
		sort_by_comparing(sorting->key, entries + start, end - start);
	for (size_t rank = start; rank < end; rank++)
		sorting->ranking->ids[rank] = entries[rank].id;
	return NULL;
}

static void *allocate(size_t count, size_t item_size)
{
	size_t size = pm_memory_good_size((count + 1) * item_size);
	void *items = malloc(size);
	pm_memory_prefer_huge_pages(items, size);
	return items;
}

struct pm_error *pm_ranking_init(struct pm_ranking *ranking, const struct pm_ranking_key *key,
				 size_t count, unsigned jobs)
{
	size_t shares = PM_MIN(PM_MAX(jobs, 1), 1 + count / ENTRIES_PER_SHARE);
	PM_AUTO_FREE struct pm_ranked *entries = allocate(count, sizeof(*entries));
	PM_AUTO_FREE void *places = calloc(shares, BUCKETS * sizeof(uint32_t));
	/* The ids and their ranks take the place of the first words, once those are used. */
	uint64_t *first_words = allocate(count, sizeof(*first_words));
	ranking->ids = (void *)first_words;
	PM_TRY_ALLOC(entries && places && ranking->ids);
	ranking->ranks = key->omits_ranks ? NULL : ranking->ids + count;
	ranking->count = count;
	struct sorting sorting = { key, ranking, first_words, entries, .places = places };
	PM_TRY(pm_parallel_for_ranges(jobs, count, ENTRIES_PER_TASK, set_first_words, &sorting));
	PM_TRY(fill_buckets(&sorting, shares));
	PM_TRY(pm_parallel_for_ranges(jobs, count, ENTRIES_PER_TASK, sort_buckets, &sorting));
	for (uint32_t rank = 0; ranking->ranks && rank < count; rank++)
		ranking->ranks[ranking->ids[rank]] = rank;
	return NULL;
}

void pm_ranking_fini(struct pm_ranking *ranking)
{
	free(ranking->ids);
	*ranking = (struct pm_ranking){ 0 };
}

struct array {
	const char *items;
	size_t item_size;
	uint64_t (*word_of)(const void *item);
	int (*compare)(const void *a, const void *b);
};

static void set_item_words(const void *context, struct pm_ranked *entries, size_t count,
			   size_t index)
{
	const struct array *array = context;
	for (struct pm_ranked *entry = entries; entry < entries + count; entry++)
		entry->word =
			index ? 0 : array->word_of(array->items + entry->id * array->item_size);
}

static int compare_items(const void *a, const void *b, void *context)
{
	const struct array *array = context;
	int order = PM_COMPARE(array->word_of(a), array->word_of(b));
	return order || !array->compare ? order : array->compare(a, b);
}

static int compare_item_ids(const void *context, uint32_t a, uint32_t b)
{
	const struct array *array = context;
	int order = array->compare(array->items + a * array->item_size,
				   array->items + b * array->item_size);
	return order ? order : PM_COMPARE(a, b);
}

static struct pm_error *sort_by_ranking(struct array *array, char *items, size_t count)
{
	const struct pm_ranking_key key = { array, set_item_words,
					    array->compare ? compare_item_ids : NULL,
					    .omits_ranks = true };
	size_t size = array->item_size;
	PM_SCOPED(pm_ranking) ranking = { 0 };
	PM_TRY(pm_ranking_init(&ranking, &key, count, 1));
	PM_AUTO_FREE char *copy = malloc(count * size);
	PM_TRY_ALLOC(copy);
	memcpy(copy, items, count * size);
	for (size_t rank = 0; rank < count; rank++)
		memcpy(items + rank * size, copy + ranking.ids[rank] * size, size);
	return NULL;
}

void pm_sort_by_word(void *items, size_t count, size_t item_size, uint64_t (*word_of)(const void *),
		     int (*compare)(const void *, const void *))
{
	if (count < 2)
		return;
	struct array array = { items, item_size, word_of, compare };
	bool pays = count >= FEWEST_TO_RANK && count <= UINT32_MAX;
	PM_AUTO(pm_error) no_memory = pays ? sort_by_ranking(&array, items, count) : NULL;
	if (!pays || no_memory)
		pm_sort_with(items, count, item_size, compare_items, &array);
}
