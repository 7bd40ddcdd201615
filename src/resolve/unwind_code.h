/*
 * A row of an unwind table for code that has none, such as hand-written assembly. It follows the
 * instructions from a frame's address to a return, and sees where that takes the return address
 * and the saved registers from. It needs no symbols.
 */
#ifndef PM_RESOLVE_UNWIND_CODE_H
#define PM_RESOLVE_UNWIND_CODE_H

#include "resolve/code_site.h"

/** False when no return is near, or the stack pointer cannot be followed to it. */
bool pm_unwind_row_from_code(const struct pm_unwind_site *site, struct pm_cfi_row *out);

#endif
