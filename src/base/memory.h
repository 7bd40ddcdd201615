/* Advice to the kernel on how large tables are used. */
#ifndef PM_BASE_MEMORY_H
#define PM_BASE_MEMORY_H

#include "base/macros.h"

/**
 * Asks for huge pages under an allocation, if it is large enough. Call it before the first write.
 * With small pages, page faults and misses of the TLB are a third of the time of a large profile.
 */
void pm_memory_prefer_huge_pages(void *bytes, size_t size);
/** A size of at least @size for malloc(). A large one then starts and ends with a huge page. */
size_t pm_memory_good_size(size_t size);
/**
 * Makes the pages of a table at once. A fresh page that is read before it is written faults twice,
 * and interrupts all other threads.
 */
void pm_memory_populate(void *bytes, size_t size);
/** Takes the whole pages of a range of a mapped file out of the process, until they are next read.
 */
void pm_memory_forget_mapped(const void *bytes, size_t size);
/** calloc() with huge pages that are made at once, for a table that will be used all over. */
void *pm_memory_table(size_t count, size_t item_size);

#endif
