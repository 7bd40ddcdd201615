/* The target's memory as a burst sees it: pages fetched on demand, which only the burst writes. */
#ifndef PM_RECORD_ENGINE_SHADOW_H
#define PM_RECORD_ENGINE_SHADOW_H

#include "record/look_ahead/channel.h"

#define PM_SHADOW_SLOTS (2 * PM_MAX_BURST_PAGES)
#define PM_SHADOW_RECENT 64

struct pm_shadow_page {
	uint64_t number; /* the address divided by the page size */
	uint8_t *bytes;
};

struct pm_shadow {
	struct pm_channel *channel;
	/* Changes whenever code that was fetched may no longer be what memory holds. */
	uint32_t code_version;
	enum pm_burst_end failure; /* why an access failed */
	uint32_t page_limit;
	uint32_t pages_indexed;
	uint32_t pages_used;
	/* Pages that need no more bookkeeping for a read, and for a write. */
	struct pm_shadow_page readable[PM_SHADOW_RECENT];
	struct pm_shadow_page writable[PM_SHADOW_RECENT];
	uint16_t slots[PM_SHADOW_SLOTS]; /* a hash table of page indexes plus one */
	bool holds_code[PM_MAX_BURST_PAGES];
	/* Bytes whose value is unknown. A page that has had any is never among the recent ones. */
	bool has_had_unknown[PM_MAX_BURST_PAGES];
	uint8_t is_unknown[PM_MAX_BURST_PAGES][PM_PAGE_BYTES];
};

/** Starts a burst, which may use @page_limit pages, with those that the channel holds. */
void pm_shadow_reset(struct pm_shadow *shadow, uint32_t page_limit);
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
