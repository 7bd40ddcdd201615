/* Frames that have no caller, though no unwind table says so: where threads and coroutines start.
 */
#ifndef PM_RESOLVE_STACK_ROOTS_H
#define PM_RESOLVE_STACK_ROOTS_H

#include "resolve/code_site.h"

enum pm_go_root { PM_GO_NO_ROOT, PM_GO_ROOT, PM_GO_STACK_SWITCH };

/** Go's tables describe these like any function, though nothing above them is their caller. */
enum pm_go_root pm_site_go_root(const struct pm_unwind_site *site);

/** The program's first instruction, or a call soon after it that no other function claims. */
bool pm_site_is_entry_code(const struct pm_unwind_site *site);

/**
 * Whether @site is where the C library calls main() or a thread's function. Only its own start-up
 * code is above that.
 */
bool pm_site_starts_thread(const struct pm_unwind_site *site);

/**
 * Whether @site is a return address that no call left: makecontext() and its like put one at the
 * top of a new stack. It is the address of the code that ends the coroutine.
 */
bool pm_site_is_planted(const struct pm_unwind_site *site);

#endif
