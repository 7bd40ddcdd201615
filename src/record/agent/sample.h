/* Takes the sample of one tick. These run on a lane's stack, with its faults caught. */
#ifndef PM_RECORD_AGENT_SAMPLE_H
#define PM_RECORD_AGENT_SAMPLE_H

#include "record/agent/lane.h"
#include "record/agent/threads.h"

/** Computes a burst from @context, and sends it. */
void pm_sample_burst(struct pm_thread *thread, const ucontext_t *context, uint64_t period_ns);
/** Runs the debts that are due where @context is. */
void pm_sample_debts(struct pm_thread *thread, const ucontext_t *context);
/** Sends the address of @context, with its registers and stack if the session asks for them. */
void pm_sample_plain(struct pm_thread *thread, const ucontext_t *context, uint64_t period_ns);
/** For pm_faults_catch(). */
bool pm_sample_recover(ucontext_t *context, bool is_fault);

#endif
