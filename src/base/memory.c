#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#define LARGE_BYTES (4 * PM_MIB)
#define HUGE_PAGE_BYTES (2 * PM_MIB)
#define MALLOC_OVERHEAD 64
#define MANY_PAGES_BYTES (64 * PM_KIB)
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/** From the start of its page, since realloc() cannot move a mapping that advice has split. */
static void advise(void *bytes, size_t size, int advice)
{
	size_t before = (uintptr_t)bytes % (size_t)sysconf(_SC_PAGESIZE);
	(void)madvise((char *)bytes - before, before + size, advice);
}

void pm_memory_prefer_huge_pages(void *bytes, size_t size)
{
	if (bytes && size >= LARGE_BYTES)
		advise(bytes, size, MADV_HUGEPAGE);
}

size_t pm_memory_good_size(size_t size)
{
	/* The kernel aligns a mapping to huge pages when its size is a multiple of them. */
	if (size < LARGE_BYTES || size > SIZE_MAX / 2)
		return size;
	return PM_ALIGN_UP(size + MALLOC_OVERHEAD, HUGE_PAGE_BYTES) - MALLOC_OVERHEAD;
}

void pm_memory_populate(void *bytes, size_t size)
{
	if (bytes && size >= MANY_PAGES_BYTES)
		advise(bytes, size, MADV_POPULATE_WRITE);
}

void pm_memory_forget_mapped(const void *bytes, size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t before = -(uintptr_t)bytes % page;
	if (size >= before + page)
		(void)madvise((char *)bytes + before, (size - before) / page * page, MADV_DONTNEED);
}

void *pm_memory_table(size_t count, size_t item_size)
{
	void *items = calloc(count, item_size);
	pm_memory_prefer_huge_pages(items, count * item_size);
	pm_memory_populate(items, count * item_size);
	return items;
}
