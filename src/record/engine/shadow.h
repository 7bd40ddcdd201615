/* A thread's memory as a burst sees it. Pages are fetched on demand, and writes go to copies. */
#ifndef PM_RECORD_ENGINE_SHADOW_H
#define PM_RECORD_ENGINE_SHADOW_H

#include "record/engine/burst.h"

#define PM_SHADOW_SLOTS (2 * PM_MAX_BURST_PAGES)
#define PM_SHADOW_RECENT 64
#define PM_SHADOW_SEEN 4096
#define PM_SHADOW_LINES 512

struct pm_page_source {
	/** Lends a page until the burst ends. NULL sets *@out_failure. */
	uint8_t *(*fetch)(struct pm_page_source *self, uint64_t page_vaddr,
			  enum pm_burst_end *out_failure);
	bool is_in_place; /* the pages are the thread's own, and not copies that may be written */
};

struct pm_shadow_page {
	uint64_t number; /* the address divided by the page size */
	uint8_t *bytes;
};

struct pm_shadow {
	struct pm_page_source *source;
	/* Changes whenever code that was fetched may no longer be what memory holds. */
	uint32_t code_version;
	enum pm_burst_end failure; /* why an access failed */
	uint32_t page_limit;
	uint32_t page_count;
	uint32_t copy_count;
	struct pm_shadow_page code; /* the latest that had code, if no byte of it is unknown */
	/* Pages that need no more bookkeeping for a read, and for a write. */
	struct pm_shadow_page readable[PM_SHADOW_RECENT];
	struct pm_shadow_page writable[PM_SHADOW_RECENT];
	uint16_t slots[PM_SHADOW_SLOTS];	/* a hash table of page indexes plus one */
	uint32_t loaded_lines[PM_SHADOW_LINES]; /* some of the cache lines that this burst has read
						 */
	uint32_t seen_pages[PM_SHADOW_SEEN];	/* some of the pages that any burst has read */
	struct pm_fetched_page {
		struct pm_shadow_page page;
		bool may_be_written;
		bool holds_code;
		bool has_had_unknown; /* then it is never among the recent ones */
	} pages[PM_MAX_BURST_PAGES];
	_Alignas(PM_PAGE_BYTES) uint8_t copies[PM_MAX_BURST_PAGES][PM_PAGE_BYTES];
	uint8_t is_unknown[PM_MAX_BURST_PAGES][PM_PAGE_BYTES]; /* for each byte of those pages */
};

/** Starts a burst, which may use @page_limit pages. */
void pm_shadow_reset(struct pm_shadow *shadow, uint32_t page_limit);
/** The slots that a first load from the cache line of @vaddr takes beyond a cache hit. */
uint32_t pm_shadow_measure_miss(struct pm_shadow *shadow, uint64_t vaddr);
/** Whether the code at @vaddr is still these @size bytes. */
bool pm_shadow_has_code(struct pm_shadow *shadow, uint64_t vaddr, const uint8_t *bytes,
			size_t size);
/** The byte at @vaddr, and with it the rest of its page, all known. NULL sets `failure`. */
uint8_t *pm_shadow_find(struct pm_shadow *shadow, uint64_t vaddr, bool for_writing);
/** Copies up to @size bytes of code, and returns how many could be read. */
size_t pm_shadow_fetch_code(struct pm_shadow *shadow, uint64_t vaddr, uint8_t *bytes, size_t size);
/** Copies between @bytes and memory, across pages. */
bool pm_shadow_transfer(struct pm_shadow *shadow, uint64_t vaddr, void *bytes, size_t size,
			bool is_write);
/** Makes bytes unknown, so that reading them fails until they are written, or known again. */
bool pm_shadow_mark(struct pm_shadow *shadow, uint64_t vaddr, size_t size, bool is_unknown);
bool pm_shadow_has_unknown(struct pm_shadow *shadow, uint64_t vaddr, size_t size);

/** Call it before the load itself, which brings the line into the cache. */
static inline uint32_t pm_shadow_miss_slots(struct pm_shadow *shadow, uint64_t vaddr)
{
	uint32_t line = (uint32_t)(vaddr / 64);
	uint32_t *loaded = &shadow->loaded_lines[line % PM_SHADOW_LINES];
	if (*loaded == line)
		return 0;
	*loaded = line;
	return pm_shadow_measure_miss(shadow, vaddr);
}

static inline void pm_copy_small(void *to, const void *from, size_t size)
{
	if (size == 8)
		memcpy(to, from, 8);
	else if (size == 4)
		memcpy(to, from, 4);
	else if (size == 1)
		memcpy(to, from, 1);
	else
		memcpy(to, from, size);
}

static inline bool pm_shadow_read(struct pm_shadow *shadow, uint64_t vaddr, void *bytes,
				  size_t size)
{
	const struct pm_shadow_page *page =
		&shadow->readable[vaddr / PM_PAGE_BYTES % PM_SHADOW_RECENT];
	if (PM_UNLIKELY(page->number != vaddr / PM_PAGE_BYTES ||
			vaddr % PM_PAGE_BYTES + size > PM_PAGE_BYTES))
		return pm_shadow_transfer(shadow, vaddr, bytes, size, false);
	pm_copy_small(bytes, page->bytes + vaddr % PM_PAGE_BYTES, size);
	return true;
}

static inline bool pm_shadow_write(struct pm_shadow *shadow, uint64_t vaddr, void *bytes,
				   size_t size)
{
	const struct pm_shadow_page *page =
		&shadow->writable[vaddr / PM_PAGE_BYTES % PM_SHADOW_RECENT];
	if (PM_UNLIKELY(page->number != vaddr / PM_PAGE_BYTES ||
			vaddr % PM_PAGE_BYTES + size > PM_PAGE_BYTES))
		return pm_shadow_transfer(shadow, vaddr, bytes, size, true);
	pm_copy_small(page->bytes + vaddr % PM_PAGE_BYTES, bytes, size);
	return true;
}

#endif
