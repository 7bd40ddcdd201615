#include "record/look_ahead/shadow.h"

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

uint8_t *pm_shadow_find(struct pm_shadow *shadow, uint64_t vaddr, bool for_writing)
{
	size_t index;
	if (!find_page(shadow, vaddr, &index))
		return NULL;
	const struct pm_shadow_page page = { vaddr / PM_PAGE_BYTES, shadow->channel->pages[index] };
	shadow->readable[page.number % PM_SHADOW_RECENT] = page;
	if (for_writing && shadow->holds_code[index])
		shadow->code_version++;
	else if (for_writing)
		shadow->writable[page.number % PM_SHADOW_RECENT] = page;
	return page.bytes + vaddr % PM_PAGE_BYTES;
}

size_t pm_shadow_fetch_code(struct pm_shadow *shadow, uint64_t vaddr, uint8_t *bytes, size_t size)
{
	size_t done = 0;
	for (size_t index; done < size && find_page(shadow, vaddr + done, &index);) {
		if (!shadow->holds_code[index])
			shadow->writable[(vaddr + done) / PM_PAGE_BYTES % PM_SHADOW_RECENT].number =
				NO_PAGE;
		shadow->holds_code[index] = true;
		size_t offset = (vaddr + done) % PM_PAGE_BYTES;
		size_t piece = PM_MIN(size - done, PM_PAGE_BYTES - offset);
		memcpy(bytes + done, shadow->channel->pages[index] + offset, piece);
		done += piece;
	}
	return done;
}

bool pm_shadow_transfer(struct pm_shadow *shadow, uint64_t vaddr, void *bytes, size_t size,
			bool is_write)
{
	for (size_t done = 0; done < size;) {
		uint8_t *memory = pm_shadow_find(shadow, vaddr + done, is_write);
		if (!memory)
			return false;
		uint8_t *ours = (uint8_t *)bytes + done;
		size_t piece = PM_MIN(size - done, PM_PAGE_BYTES - (vaddr + done) % PM_PAGE_BYTES);
		memcpy(is_write ? memory : ours, is_write ? ours : memory, piece);
		done += piece;
	}
	return true;
}
