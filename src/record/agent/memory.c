#include "record/agent/memory.h"

#include "base/hash.h"
#include "record/agent/session.h"
#include "record/agent/system.h"

#define ADVICE_POPULATE_READ 22 /* not in the headers before Linux 5.14 */

/** Reading a device's register may change the device. The kernel populates no such page. */
static bool is_ordinary(struct pm_own_memory *memory, uint64_t page_vaddr)
{
	uint64_t hash = pm_hash_u64(page_vaddr);
	uint32_t *vetted = &memory->vetted[page_vaddr / PM_PAGE_BYTES % PM_VETTED_PAGES];
	if (*vetted == hash >> 32 || !pm_session_has(PM_AGENT_CAN_POPULATE))
		return true;
	if (PM_SYSCALL(madvise, page_vaddr, PM_PAGE_BYTES, ADVICE_POPULATE_READ) != 0)
		return false;
	*vetted = (uint32_t)(hash >> 32);
	return true;
}

static uint8_t *fetch(struct pm_page_source *self, uint64_t page_vaddr,
		      enum pm_burst_end *out_failure)
{
	uint8_t *page = (uint8_t *)(uintptr_t)page_vaddr;
	if (pm_session.vdso_vaddr - page_vaddr - 1 < pm_session.config.vvar_bytes)
		return page;
	/*
	 * A missing page may have to come from another thread, through userfaultfd. That one may
	 * need a lock which this thread has released only in its burst.
	 */
	uint8_t state = 0;
	bool is_mapped = PM_SYSCALL(mincore, page_vaddr, PM_PAGE_BYTES, &state) == 0;
	*out_failure = is_mapped && !(state & 1) ? PM_BURST_AT_ABSENT_PAGE : PM_BURST_AT_FAULT;
	return (state & 1) && is_ordinary((struct pm_own_memory *)self, page_vaddr) ? page : NULL;
}

void pm_own_memory_init(struct pm_own_memory *memory)
{
	memory->source = (struct pm_page_source){ fetch, .is_in_place = true };
}
