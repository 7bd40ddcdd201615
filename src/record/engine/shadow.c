#include "record/engine/shadow.h"

#include "base/hash.h"

#define NO_PAGE UINT64_MAX
/* In ticks of the time stamp counter, which are about cycles. They include the measurement. */
#define LEAST_MISS_CYCLES 280
#define MEASURING_CYCLES 80
/* Longer ones were interrupted. */
#define MOST_MISS_CYCLES 600
#define USUAL_MISS_CYCLES 300

static uint16_t *find_slot(struct pm_shadow *shadow, uint64_t vaddr)
{
	uint64_t number = vaddr / PM_PAGE_BYTES;
	size_t i = pm_hash_u64(number) % PM_SHADOW_SLOTS;
	while (shadow->slots[i] && shadow->pages[shadow->slots[i] - 1].page.number != number)
		i = (i + 1) % PM_SHADOW_SLOTS;
	return &shadow->slots[i];
}

void pm_shadow_reset(struct pm_shadow *shadow, uint32_t page_limit)
{
	shadow->code_version++;
	shadow->page_limit = PM_MIN(page_limit, PM_MAX_BURST_PAGES);
	shadow->page_count = shadow->copy_count = 0;
	shadow->code.number = NO_PAGE;
	memset(shadow->slots, 0, sizeof(shadow->slots));
	memset(shadow->loaded_lines, 0, sizeof(shadow->loaded_lines));
	for (size_t i = 0; i < PM_SHADOW_RECENT; i++)
		shadow->readable[i].number = shadow->writable[i].number = NO_PAGE;
}

static bool find_page(struct pm_shadow *shadow, uint64_t vaddr, size_t *out_index)
{
	uint16_t *slot = find_slot(shadow, vaddr);
	if (!*slot) {
		shadow->failure = PM_BURST_AT_UNKNOWN_VALUE;
		if (vaddr - PM_UNKNOWN_SEGMENT_BASE / 2 < PM_UNKNOWN_SEGMENT_BASE)
			return false;
		shadow->failure = PM_BURST_AT_LIMIT;
		if (shadow->page_count >= shadow->page_limit)
			return false;
		uint8_t *bytes = shadow->source->fetch(
			shadow->source, vaddr - vaddr % PM_PAGE_BYTES, &shadow->failure);
		if (!bytes)
			return false;
		shadow->pages[shadow->page_count++] = (struct pm_fetched_page){
			{ vaddr / PM_PAGE_BYTES, bytes },
			.may_be_written = !shadow->source->is_in_place,
		};
		*slot = (uint16_t)shadow->page_count;
	}
	*out_index = *slot - 1;
	return true;
}

#ifdef __x86_64__
static uint64_t time_load(const uint8_t *byte)
{
	__builtin_ia32_lfence();
	uint64_t start = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
	(void)*(const volatile uint8_t *)byte;
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc() - start;
}

uint32_t pm_shadow_measure_miss(struct pm_shadow *shadow, uint64_t vaddr)
{
	if (!shadow->source->is_in_place) {
		/* A copy says nothing about the caches. A page that is new to us is likely cold. */
		uint64_t hash = pm_hash_u64(vaddr / PM_PAGE_BYTES);
		uint32_t *seen = &shadow->seen_pages[hash % PM_SHADOW_SEEN];
		bool is_new = *seen != hash >> 32;
		*seen = (uint32_t)(hash >> 32);
		return is_new ? USUAL_MISS_CYCLES * PM_SLOTS_PER_CYCLE : 0;
	}
	size_t index;
	if (!find_page(shadow, vaddr, &index) || shadow->pages[index].may_be_written)
		return 0;
	/* Our own work disturbs the nearer caches, so only a wait for main memory is believed. */
	uint64_t cycles = time_load(shadow->pages[index].page.bytes + vaddr % PM_PAGE_BYTES);
	if (cycles < LEAST_MISS_CYCLES)
		return 0;
	return (uint32_t)(PM_MIN(cycles, MOST_MISS_CYCLES) - MEASURING_CYCLES) * PM_SLOTS_PER_CYCLE;
}
#endif

/** False sets `failure`. */
static bool is_known(struct pm_shadow *shadow, size_t index, size_t offset, size_t size)
{
	if (!shadow->pages[index].has_had_unknown ||
	    !memchr(shadow->is_unknown[index] + offset, true, size))
		return true;
	shadow->failure = PM_BURST_AT_UNKNOWN_VALUE;
	return false;
}

/** The byte at @vaddr, which is in page @index. */
static uint8_t *use_page(struct pm_shadow *shadow, size_t index, uint64_t vaddr, bool for_writing)
{
	struct pm_fetched_page *fetched = &shadow->pages[index];
	if (for_writing && !fetched->may_be_written) {
		fetched->page.bytes = memcpy(shadow->copies[shadow->copy_count++],
					     fetched->page.bytes, PM_PAGE_BYTES);
		fetched->may_be_written = true;
		shadow->code.number = NO_PAGE;
	}
	const struct pm_shadow_page page = fetched->page;
	if (for_writing && shadow->pages[index].holds_code)
		shadow->code_version++;
	if (!shadow->pages[index].has_had_unknown) {
		shadow->readable[page.number % PM_SHADOW_RECENT] = page;
		if (for_writing && !shadow->pages[index].holds_code)
			shadow->writable[page.number % PM_SHADOW_RECENT] = page;
	}
	return page.bytes + vaddr % PM_PAGE_BYTES;
}

uint8_t *pm_shadow_find(struct pm_shadow *shadow, uint64_t vaddr, bool for_writing)
{
	size_t index;
	size_t offset = vaddr % PM_PAGE_BYTES;
	if (!find_page(shadow, vaddr, &index) ||
	    !is_known(shadow, index, offset, PM_PAGE_BYTES - offset))
		return NULL;
	return use_page(shadow, index, vaddr, for_writing);
}

size_t pm_shadow_fetch_code(struct pm_shadow *shadow, uint64_t vaddr, uint8_t *bytes, size_t size)
{
	size_t done = 0;
	for (size_t index; done < size && find_page(shadow, vaddr + done, &index);) {
		size_t offset = (vaddr + done) % PM_PAGE_BYTES;
		size_t piece = PM_MIN(size - done, PM_PAGE_BYTES - offset);
		if (!is_known(shadow, index, offset, piece))
			break;
		if (!shadow->pages[index].holds_code)
			shadow->writable[(vaddr + done) / PM_PAGE_BYTES % PM_SHADOW_RECENT].number =
				NO_PAGE;
		shadow->pages[index].holds_code = true;
		if (!shadow->pages[index].has_had_unknown)
			shadow->code = shadow->pages[index].page;
		memcpy(bytes + done, shadow->pages[index].page.bytes + offset, piece);
		done += piece;
	}
	return done;
}

bool pm_shadow_has_code(struct pm_shadow *shadow, uint64_t vaddr, const uint8_t *bytes, size_t size)
{
	size_t offset = vaddr % PM_PAGE_BYTES;
	if (shadow->code.number == vaddr / PM_PAGE_BYTES && offset + size <= PM_PAGE_BYTES)
		return memcmp(shadow->code.bytes + offset, bytes, size) == 0;
	uint8_t now[PM_X86_MAX_LENGTH];
	return pm_shadow_fetch_code(shadow, vaddr, now, size) == size &&
	       memcmp(now, bytes, size) == 0;
}

bool pm_shadow_transfer(struct pm_shadow *shadow, uint64_t vaddr, void *bytes, size_t size,
			bool is_write)
{
	for (size_t done = 0, index; done < size;) {
		size_t offset = (vaddr + done) % PM_PAGE_BYTES;
		size_t piece = PM_MIN(size - done, PM_PAGE_BYTES - offset);
		if (!find_page(shadow, vaddr + done, &index) ||
		    (!is_write && !is_known(shadow, index, offset, piece)))
			return false;
		if (is_write && shadow->pages[index].has_had_unknown)
			memset(shadow->is_unknown[index] + offset, false, piece);
		uint8_t *memory = use_page(shadow, index, vaddr + done, is_write);
		uint8_t *ours = (uint8_t *)bytes + done;
		memcpy(is_write ? memory : ours, is_write ? ours : memory, piece);
		done += piece;
	}
	return true;
}

bool pm_shadow_mark(struct pm_shadow *shadow, uint64_t vaddr, size_t size, bool is_unknown)
{
	for (size_t done = 0, index; done < size;) {
		size_t offset = (vaddr + done) % PM_PAGE_BYTES;
		size_t piece = PM_MIN(size - done, PM_PAGE_BYTES - offset);
		if (!find_page(shadow, vaddr + done, &index))
			return false;
		if (is_unknown && !shadow->pages[index].has_had_unknown) {
			size_t recent = (vaddr + done) / PM_PAGE_BYTES % PM_SHADOW_RECENT;
			shadow->readable[recent].number = shadow->writable[recent].number = NO_PAGE;
			shadow->pages[index].has_had_unknown = true;
			shadow->code.number = NO_PAGE;
			memset(shadow->is_unknown[index], false, PM_PAGE_BYTES);
		}
		if (shadow->pages[index].has_had_unknown)
			memset(shadow->is_unknown[index] + offset, is_unknown, piece);
		shadow->code_version += shadow->pages[index].holds_code;
		done += piece;
	}
	return true;
}

bool pm_shadow_has_unknown(struct pm_shadow *shadow, uint64_t vaddr, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t offset = (vaddr + done) % PM_PAGE_BYTES;
		size_t piece = PM_MIN(size - done, PM_PAGE_BYTES - offset);
		uint16_t slot = *find_slot(shadow, vaddr + done - offset);
		if (slot && !is_known(shadow, slot - 1, offset, piece))
			return true;
		done += piece;
	}
	return false;
}
