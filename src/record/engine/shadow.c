#include "record/engine/shadow.h"

#include "base/hash.h"

#define NO_PAGE UINT64_MAX

static uint16_t *find_slot(struct pm_shadow *shadow, uint64_t vaddr)
{
	uint64_t number = vaddr / PM_PAGE_BYTES;
	size_t i = pm_hash_u64(number) % PM_SHADOW_SLOTS;
	while (shadow->slots[i] && shadow->pages[shadow->slots[i]].number != number)
		i = (i + 1) % PM_SHADOW_SLOTS;
	return &shadow->slots[i];
}

void pm_shadow_reset(struct pm_shadow *shadow, uint32_t page_limit)
{
	shadow->code_version++;
	shadow->page_limit = PM_MIN(page_limit, PM_MAX_BURST_PAGES);
	shadow->page_count = shadow->copy_count = 0;
	shadow->pages[0].number = NO_PAGE;
	memset(shadow->recent, 0, sizeof(shadow->recent));
	memset(shadow->slots, 0, sizeof(shadow->slots));
}

/** Returns its index. 0 sets `failure`. */
static uint16_t fetch_page(struct pm_shadow *shadow, uint64_t vaddr)
{
	shadow->failure = PM_BURST_AT_UNKNOWN_VALUE;
	if (vaddr - PM_UNKNOWN_SEGMENT_BASE / 2 < PM_UNKNOWN_SEGMENT_BASE)
		return 0;
	shadow->failure = PM_BURST_AT_LIMIT;
	if (shadow->page_count >= shadow->page_limit)
		return 0;
	struct pm_page_source *source = shadow->source;
	uint8_t *bytes = source->fetch(source, vaddr - vaddr % PM_PAGE_BYTES, &shadow->failure);
	if (!bytes)
		return 0;
	shadow->pages[++shadow->page_count] = (struct pm_shadow_page){
		.number = vaddr / PM_PAGE_BYTES,
		.bytes = { bytes, bytes },
		.copied_lines = source->is_in_place ? 0 : PM_ALL_LINES,
	};
	return (uint16_t)shadow->page_count;
}

struct pm_shadow_page *pm_shadow_find_page(struct pm_shadow *shadow, uint64_t vaddr)
{
	struct pm_shadow_page *page = pm_shadow_guess_page(shadow, vaddr);
	if (page->number == vaddr / PM_PAGE_BYTES)
		return page;
	uint16_t *slot = find_slot(shadow, vaddr);
	if (!*slot)
		*slot = fetch_page(shadow, vaddr);
	if (!*slot)
		return NULL;
	page = &shadow->pages[*slot];
	shadow->recent[page->number % PM_SHADOW_RECENT] = *slot;
	return page;
}

static void copy_lines(struct pm_shadow *shadow, struct pm_shadow_page *page, uint64_t lines)
{
	if (!page->copied_lines)
		page->bytes[1] = shadow->copies[shadow->copy_count++];
	for (uint64_t missing = lines & ~page->copied_lines; missing; missing &= missing - 1) {
		size_t offset = (size_t)__builtin_ctzll(missing) * PM_LINE_BYTES;
		memcpy(page->bytes[1] + offset, page->bytes[0] + offset, PM_LINE_BYTES);
	}
	page->copied_lines |= lines;
}

static void prepare_write(struct pm_shadow *shadow, struct pm_shadow_page *page, uint64_t lines)
{
	copy_lines(shadow, page, page->holds_code ? PM_ALL_LINES : lines);
	shadow->code_version += page->holds_code;
}

static uint8_t *byte_of(const struct pm_shadow_page *page, uint64_t vaddr)
{
	return page->bytes[pm_has_line(page->copied_lines, vaddr)] + vaddr % PM_PAGE_BYTES;
}

/** A page that has all its lines in one place. */
static struct pm_shadow_page *find_whole_page(struct pm_shadow *shadow, uint64_t vaddr)
{
	struct pm_shadow_page *page = pm_shadow_find_page(shadow, vaddr);
	if (page && page->copied_lines)
		copy_lines(shadow, page, PM_ALL_LINES);
	return page;
}

/** How much of @size bytes at @vaddr lies before the next multiple of @unit. */
static size_t first_piece(uint64_t vaddr, size_t size, size_t unit)
{
	return PM_MIN(size, unit - vaddr % unit);
}

uint8_t *pm_shadow_find(struct pm_shadow *shadow, uint64_t vaddr, bool for_writing)
{
	struct pm_shadow_page *page = find_whole_page(shadow, vaddr);
	if (page && for_writing)
		prepare_write(shadow, page, PM_ALL_LINES);
	return page ? byte_of(page, vaddr) : NULL;
}

const uint8_t *pm_shadow_find_code(struct pm_shadow *shadow, uint64_t vaddr)
{
	struct pm_shadow_page *page = find_whole_page(shadow, vaddr);
	if (!page)
		return NULL;
	page->holds_code = true;
	return byte_of(page, vaddr);
}

/** In a way that is quick for a few bytes, where memcpy() would take longer to start. */
static void copy_piece(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t done = 0;
	for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t))
		memcpy(to + done, from + done, sizeof(uint64_t));
	for (; done < size; done++)
		to[done] = ((const volatile uint8_t *)from)[done];
}

size_t pm_shadow_fetch_code(struct pm_shadow *shadow, uint64_t vaddr, uint8_t *bytes, size_t size)
{
	size_t done = 0;
	while (done < size) {
		size_t piece = first_piece(vaddr + done, size - done, PM_PAGE_BYTES);
		const uint8_t *code = pm_shadow_find_code(shadow, vaddr + done);
		if (!code)
			break;
		copy_piece(bytes + done, code, piece);
		done += piece;
	}
	return done;
}

bool pm_shadow_read(struct pm_shadow *shadow, uint64_t vaddr, void *bytes, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece, vaddr += piece) {
		piece = first_piece(vaddr, size - done, PM_LINE_BYTES);
		const struct pm_shadow_page *page = pm_shadow_find_page(shadow, vaddr);
		if (!page)
			return false;
		copy_piece((uint8_t *)bytes + done, byte_of(page, vaddr), piece);
	}
	return true;
}

bool pm_shadow_write(struct pm_shadow *shadow, uint64_t vaddr, const void *bytes, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece, vaddr += piece) {
		piece = first_piece(vaddr, size - done, PM_LINE_BYTES);
		struct pm_shadow_page *page = pm_shadow_find_page(shadow, vaddr);
		if (!page)
			return false;
		prepare_write(shadow, page, pm_line_bit(vaddr));
		copy_piece(byte_of(page, vaddr), (const uint8_t *)bytes + done, piece);
	}
	return true;
}
