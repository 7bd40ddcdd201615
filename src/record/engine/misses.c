#include "record/engine/misses.h"

#ifdef __x86_64__
#include "base/hash.h"

/* In ticks of the time stamp counter, which are about cycles. They include the measurement. */
#define MEASURING_CYCLES 60
#define LEAST_MISS_CYCLES 200
/* Longer ones were interrupted. */
#define MOST_MISS_CYCLES 600
/* A busy core's clock runs faster than that counter. */
#define SLOTS_PER_COUNTED_CYCLE (PM_SLOTS_PER_CYCLE + 1)

/* A habit grows with each slow load from a new place, and shrinks with each other load. */
#define LEAST_HABIT 1
#define LEAST_COLD_HABIT 2
#define STRONGEST_HABIT 3

/** A copy says nothing about the caches. Only new pages count then, which miss the TLB as well. */
static uint64_t time_load(const struct pm_shadow *shadow, const struct pm_shadow_page *page,
			  uint64_t vaddr)
{
	if (!shadow->source->is_in_place)
		return MOST_MISS_CYCLES;
	const volatile uint8_t *byte = page->bytes[0] + vaddr % PM_PAGE_BYTES;
	__builtin_ia32_lfence();
	uint64_t start = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
	(void)*byte;
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc() - start;
}

void pm_misses_start(struct pm_misses *misses, struct pm_shadow *shadow, uint64_t ip)
{
	const struct pm_shadow_page *page = pm_shadow_find_page(shadow, ip);
	if (!page)
		return;
	/* The page has been used for code alone, so a first load waits for its translation too. */
	time_load(shadow, page, ip + PM_PAGE_BYTES / 2);
	misses->is_cold = time_load(shadow, page, ip) >= LEAST_MISS_CYCLES;
}

static bool is_new(struct pm_misses *misses, uint64_t vaddr)
{
	uint64_t hash = pm_hash_u64(vaddr / (misses->is_cold ? PM_PAGE_BYTES : PM_LINE_BYTES));
	uint16_t *seen = &misses->seen[hash % PM_SEEN_PLACES];
	bool differs = *seen != hash >> 48;
	*seen = (uint16_t)(hash >> 48);
	return differs;
}

uint32_t pm_misses_judge(struct pm_misses *misses, struct pm_shadow *shadow, uint64_t ip,
			 uint64_t vaddr)
{
	struct pm_shadow_page *page = pm_shadow_find_page(shadow, vaddr);
	if (!page || pm_has_line(page->judged_lines, vaddr))
		return 0;
	page->judged_lines |= misses->is_cold ? PM_ALL_LINES : pm_line_bit(vaddr);
	uint64_t cycles = time_load(shadow, page, vaddr);
	uint8_t *habit = &misses->habits[pm_hash_u64(ip) % PM_WATCHED_LOADS];
	if (cycles < LEAST_MISS_CYCLES || !is_new(misses, vaddr)) {
		*habit -= *habit > 0;
		return 0;
	}
	bool is_believed = *habit >= (misses->is_cold ? LEAST_COLD_HABIT : LEAST_HABIT);
	*habit += *habit < STRONGEST_HABIT;
	cycles = PM_MIN(cycles, MOST_MISS_CYCLES) - MEASURING_CYCLES;
	return is_believed ? (uint32_t)cycles * SLOTS_PER_COUNTED_CYCLE : 0;
}
#endif
