/*
 * A stripped file's unwind tables still tell where each function starts. Such a function goes by a
 * *stand-in* for its name, "[FILE+0xADDRESS]", which is known by its form in any format.
 */
#ifndef PM_BASE_STAND_IN_H
#define PM_BASE_STAND_IN_H

#include "base/arena.h"

/** NULL when out of memory. */
char *pm_stand_in_make(struct pm_arena *arena, const char *path, uint64_t elf_addr);
bool pm_name_is_stand_in(const char *name);

#endif
