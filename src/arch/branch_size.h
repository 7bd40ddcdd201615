/* How long a branch instruction is, since branch records give only its first byte. */
#ifndef PM_ARCH_BRANCH_SIZE_H
#define PM_ARCH_BRANCH_SIZE_H

#include "base/architecture.h"

/** 0 when @code is surely no branch, call or return. 1 where instructions are not decoded. */
unsigned pm_branch_size(enum pm_architecture architecture, const uint8_t *code, size_t size);

#endif
