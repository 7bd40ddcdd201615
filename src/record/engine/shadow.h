/*
 * A thread's memory as a burst sees it. Pages are fetched on demand, and writes go to copies, which
 * are made a cache line at a time.
 */
#ifndef PM_RECORD_ENGINE_SHADOW_H
#define PM_RECORD_ENGINE_SHADOW_H

#include "record/engine/burst.h"

#define PM_LINE_BYTES 64
#define PM_ALL_LINES UINT64_MAX
#define PM_SHADOW_SLOTS (2 * PM_MAX_BURST_PAGES)
#define PM_SHADOW_RECENT 256

struct pm_page_source {
	/** Lends a page until the burst ends. NULL sets *@out_failure. */
	uint8_t *(*fetch)(struct pm_page_source *self, uint64_t page_vaddr,
			  enum pm_burst_end *out_failure);
	bool is_in_place; /* the pages are the thread's own, and not copies that may be written */
};

struct pm_shadow_page {
	uint64_t number;       /* the address divided by the page size */
	uint8_t *bytes[2];     /* for the lines that are not copied, and for those that are */
	uint64_t copied_lines; /* a bit for each; none or all if it holds code */
	uint64_t judged_lines; /* for engine/misses.h */
	bool holds_code;
};

struct pm_shadow {
	struct pm_page_source *source;
	/* Changes whenever code that was fetched may no longer be what memory holds. */
	uint32_t code_version;
	enum pm_burst_end failure; /* why an access failed */
	uint32_t page_limit;
	uint32_t page_count;
	uint32_t copy_count;
	/* These hold indexes of `pages`, whose first one matches no address. */
	uint16_t recent[PM_SHADOW_RECENT];
	uint16_t slots[PM_SHADOW_SLOTS]; /* a hash table of all */
	struct pm_shadow_page pages[1 + PM_MAX_BURST_PAGES];
	_Alignas(PM_PAGE_BYTES) uint8_t copies[PM_MAX_BURST_PAGES][PM_PAGE_BYTES];
};

/** Starts a burst, which may use @page_limit pages. */
void pm_shadow_reset(struct pm_shadow *shadow, uint32_t page_limit);
/** NULL sets `failure`. */
struct pm_shadow_page *pm_shadow_find_page(struct pm_shadow *shadow, uint64_t vaddr);
/** The byte at @vaddr, and with it the rest of its page. NULL sets `failure`. */
uint8_t *pm_shadow_find(struct pm_shadow *shadow, uint64_t vaddr, bool for_writing);
/** The same for code. */
const uint8_t *pm_shadow_find_code(struct pm_shadow *shadow, uint64_t vaddr);
/** Copies up to @size bytes of code, and returns how many could be read. */
size_t pm_shadow_fetch_code(struct pm_shadow *shadow, uint64_t vaddr, uint8_t *bytes, size_t size);
/** These copy between @bytes and memory, across pages. False sets `failure`. */
bool pm_shadow_read(struct pm_shadow *shadow, uint64_t vaddr, void *bytes, size_t size);
bool pm_shadow_write(struct pm_shadow *shadow, uint64_t vaddr, const void *bytes, size_t size);

static inline uint64_t pm_low_bytes(uint64_t value, unsigned size)
{
	return value & (UINT64_MAX >> (64 - 8 * size));
}

/** The page of @vaddr if that was used lately, or else some other one. */
static inline struct pm_shadow_page *pm_shadow_guess_page(struct pm_shadow *shadow, uint64_t vaddr)
{
	return &shadow->pages[shadow->recent[vaddr / PM_PAGE_BYTES % PM_SHADOW_RECENT]];
}

static inline uint64_t pm_line_bit(uint64_t vaddr)
{
	return UINT64_C(1) << (vaddr % PM_PAGE_BYTES / PM_LINE_BYTES);
}

static inline bool pm_has_line(uint64_t lines, uint64_t vaddr)
{
	return lines & pm_line_bit(vaddr);
}

/** As pm_shadow_find_code(). */
static inline const uint8_t *pm_shadow_code(struct pm_shadow *shadow, uint64_t vaddr)
{
	const struct pm_shadow_page *page = pm_shadow_guess_page(shadow, vaddr);
	if (PM_UNLIKELY(page->number != vaddr / PM_PAGE_BYTES || !page->holds_code))
		return pm_shadow_find_code(shadow, vaddr);
	return page->bytes[page->copied_lines & 1] + vaddr % PM_PAGE_BYTES;
}

/** How far a word must start before @vaddr to end within its line. Whole words need no branch. */
static inline size_t pm_word_lead(uint64_t vaddr)
{
	return PM_MAX(vaddr % PM_LINE_BYTES + sizeof(uint64_t), PM_LINE_BYTES) - PM_LINE_BYTES;
}

/** Reads an unsigned number of @size bytes. */
static inline bool pm_shadow_load(struct pm_shadow *shadow, uint64_t vaddr, unsigned size,
				  uint64_t *out)
{
	const struct pm_shadow_page *page = pm_shadow_guess_page(shadow, vaddr);
	size_t lead = pm_word_lead(vaddr);
	uint64_t word = 0;
	if (PM_UNLIKELY(page->number != vaddr / PM_PAGE_BYTES || lead + size > sizeof(word))) {
		*out = 0;
		return pm_shadow_read(shadow, vaddr, out, size);
	}
	const uint8_t *bytes = page->bytes[pm_has_line(page->copied_lines, vaddr)];
	memcpy(&word, bytes + vaddr % PM_PAGE_BYTES - lead, sizeof(word));
	*out = pm_low_bytes(word >> 8 * lead, size);
	return true;
}

/** Writes the low @size bytes of @value. */
static inline bool pm_shadow_store(struct pm_shadow *shadow, uint64_t vaddr, unsigned size,
				   uint64_t value)
{
	const struct pm_shadow_page *page = pm_shadow_guess_page(shadow, vaddr);
	size_t lead = pm_word_lead(vaddr);
	uint64_t word;
	if (PM_UNLIKELY(page->number != vaddr / PM_PAGE_BYTES || lead + size > sizeof(word) ||
			!pm_has_line(page->copied_lines, vaddr) || page->holds_code))
		return pm_shadow_write(shadow, vaddr, &value, size);
	uint8_t *bytes = page->bytes[1] + vaddr % PM_PAGE_BYTES - lead;
	memcpy(&word, bytes, sizeof(word));
	word ^= pm_low_bytes((word >> 8 * lead) ^ value, size) << 8 * lead;
	memcpy(bytes, &word, sizeof(word));
	return true;
}

#endif
