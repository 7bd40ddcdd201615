#include "record/engine/shadow.h"

#include "base/hash.h"

#define NO_PAGE UINT64_MAX

static uint16_t *find_slot(struct pm_shadow *shadow, uint64_t page_vaddr)
{
	size_t i = pm_hash_u64(page_vaddr) % PM_SHADOW_SLOTS;
	while (shadow->slots[i] && shadow->channel->page_vaddrs[shadow->slots[i] - 1] != page_vaddr)
		i = (i + 1) % PM_SHADOW_SLOTS;
	return &shadow->slots[i];
}

/** A page that comes twice keeps its first copy, which may have been written. */
static void index_new_pages(struct pm_shadow *shadow)
{
	struct pm_channel *channel = shadow->channel;
	for (; shadow->pages_indexed < channel->page_count; shadow->pages_indexed++) {
		uint32_t index = shadow->pages_indexed;
		uint16_t *slot = find_slot(shadow, channel->page_vaddrs[index]);
		if (!*slot)
			*slot = (uint16_t)(index + 1);
		channel->page_was_used[index] = false;
		shadow->holds_code[index] = false;
		shadow->has_had_unknown[index] = false;
	}
}

void pm_shadow_reset(struct pm_shadow *shadow, uint32_t page_limit)
{
	shadow->code_version++;
	shadow->page_limit = page_limit;
	shadow->pages_indexed = 0;
	shadow->pages_used = 0;
	memset(shadow->slots, 0, sizeof(shadow->slots));
	for (size_t i = 0; i < PM_SHADOW_RECENT; i++)
		shadow->readable[i].number = shadow->writable[i].number = NO_PAGE;
	index_new_pages(shadow);
}

static bool find_page(struct pm_shadow *shadow, uint64_t vaddr, size_t *out_index)
{
	struct pm_channel *channel = shadow->channel;
	uint64_t page_vaddr = vaddr - vaddr % PM_PAGE_BYTES;
	const uint16_t *slot = find_slot(shadow, page_vaddr);
	if (!*slot) {
		shadow->failure = PM_BURST_AT_UNKNOWN_VALUE;
		if (vaddr - PM_UNKNOWN_SEGMENT_BASE / 2 < PM_UNKNOWN_SEGMENT_BASE)
			return false;
		shadow->failure = PM_BURST_AT_LIMIT;
		if (shadow->pages_used >= shadow->page_limit ||
		    channel->page_count == PM_MAX_BURST_PAGES)
			return false;
		channel->wanted_vaddr = page_vaddr;
		pm_channel_ask(channel, PM_TURN_RECORDER_FETCH);
		index_new_pages(shadow);
		slot = find_slot(shadow, page_vaddr);
		shadow->failure = PM_BURST_AT_FAULT;
		if (!*slot)
			return false;
	}
	*out_index = *slot - 1;
	shadow->pages_used += !channel->page_was_used[*out_index];
	channel->page_was_used[*out_index] = true;
	return true;
}

/** False sets `failure`. */
static bool is_known(struct pm_shadow *shadow, size_t index, size_t offset, size_t size)
{
	if (!shadow->has_had_unknown[index] ||
	    !memchr(shadow->is_unknown[index] + offset, true, size))
		return true;
	shadow->failure = PM_BURST_AT_UNKNOWN_VALUE;
	return false;
}

/** The byte at @vaddr, which is in page @index. */
static uint8_t *use_page(struct pm_shadow *shadow, size_t index, uint64_t vaddr, bool for_writing)
{
	const struct pm_shadow_page page = { vaddr / PM_PAGE_BYTES, shadow->channel->pages[index] };
	if (for_writing && shadow->holds_code[index])
		shadow->code_version++;
	if (!shadow->has_had_unknown[index]) {
		shadow->readable[page.number % PM_SHADOW_RECENT] = page;
		if (for_writing && !shadow->holds_code[index])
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
		if (!shadow->holds_code[index])
			shadow->writable[(vaddr + done) / PM_PAGE_BYTES % PM_SHADOW_RECENT].number =
				NO_PAGE;
		shadow->holds_code[index] = true;
		memcpy(bytes + done, shadow->channel->pages[index] + offset, piece);
		done += piece;
	}
	return done;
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
		if (is_write && shadow->has_had_unknown[index])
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
		if (is_unknown && !shadow->has_had_unknown[index]) {
			size_t recent = (vaddr + done) / PM_PAGE_BYTES % PM_SHADOW_RECENT;
			shadow->readable[recent].number = shadow->writable[recent].number = NO_PAGE;
			shadow->has_had_unknown[index] = true;
			memset(shadow->is_unknown[index], false, PM_PAGE_BYTES);
		}
		if (shadow->has_had_unknown[index])
			memset(shadow->is_unknown[index] + offset, is_unknown, piece);
		shadow->code_version += shadow->holds_code[index];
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
