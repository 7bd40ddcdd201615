/* The program's system calls that concern the agent. It sees those made through the C library. */
#ifndef PM_RECORD_AGENT_KERNEL_CALLS_H
#define PM_RECORD_AGENT_KERNEL_CALLS_H

#define PM_KERNEL_CALL_ARGUMENTS 6

/** Makes any system call for the program. Returns its result, or minus the error number. */
long pm_kernel_call(long number, const long *arguments);

#endif
