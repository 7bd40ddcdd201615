/*
 * A burst reads the program's memory in place and runs its instructions, so it can fault. For as
 * long as any thread is in a burst, a handler of ours takes the place of the program's. A thread
 * of the program that faults meanwhile waits, and then faults again into its own handler.
 */
#ifndef PM_RECORD_AGENT_FAULTS_H
#define PM_RECORD_AGENT_FAULTS_H

#include "base/macros.h"

#include <ucontext.h>

/** Changes @context so that it goes on after a fault of ours. False if this thread runs none. */
typedef bool pm_fault_recovery(ucontext_t *context, bool is_fault);

bool pm_is_fault_signal(int signal_number);
/** For a handler that has all signals blocked. False if the program needs its own handlers now. */
bool pm_faults_catch(pm_fault_recovery *recover);
void pm_faults_release(void);

/* Around the program's own look at, or change of, the handler of a fault. */
void pm_faults_hold_off(void);
void pm_faults_let_on(void);
/** In the child of a fork. */
void pm_faults_reset(void);

#endif
