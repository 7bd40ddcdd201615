/*
 * The vDSO reads clocks from pages of the kernel's that lie just below it. No other process can
 * read them, but a sandbox has the same ones.
 */
#ifndef PM_RECORD_LOOK_AHEAD_CLOCK_PAGES_H
#define PM_RECORD_LOOK_AHEAD_CLOCK_PAGES_H

#include "base/macros.h"

#include <sys/types.h>

/** Their size, which is the same in every process. */
uint64_t pm_clock_pages_measure(void);
/** How far below the vDSO of @tid the page at @vaddr is. 0 unless it is one that we have too. */
uint64_t pm_clock_page_offset(uint64_t clock_bytes, pid_t tid, uint64_t vaddr);

#endif
