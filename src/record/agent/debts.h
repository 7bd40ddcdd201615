/*
 * A burst cannot follow a thread into the kernel, so the code after a system call or a page fault
 * would be counted too seldom. But what enters the kernel also leaves it. The unused rest of such
 * a burst's window is kept as a *debt*, and is run when a later tick finds any thread just there.
 */
#ifndef PM_RECORD_AGENT_DEBTS_H
#define PM_RECORD_AGENT_DEBTS_H

#include "base/macros.h"

/** Only so many are kept, and a new one may push an old one out. */
void pm_debts_add(uint64_t resume_vaddr, uint64_t slots);
bool pm_debts_has(uint64_t resume_vaddr);
/** Takes one out, and returns its window; or 0. */
uint64_t pm_debts_take(uint64_t resume_vaddr);
void pm_debts_clear(void);

#endif
