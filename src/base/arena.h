/* Memory that never moves and is freed all at once. All zeros is an empty arena. One thread. */
#ifndef PM_BASE_ARENA_H
#define PM_BASE_ARENA_H

#include "base/macros.h"

struct pm_arena {
	struct pm_arena_block *blocks;
	char *next;
	size_t left;
	size_t total_bytes;
};

/* Each returns NULL when out of memory. Results are aligned to 8 bytes. */

/** Zeroed bytes. */
void *pm_arena_allocate(struct pm_arena *arena, size_t size);
/** A copy of @size bytes, followed by a NUL. */
void *pm_arena_copy(struct pm_arena *arena, const void *bytes, size_t size);
char *pm_arena_string(struct pm_arena *arena, const char *text);
char *pm_arena_printf(struct pm_arena *arena, const char *format, ...) PM_PRINTF(2, 3);

void pm_arena_fini(struct pm_arena *arena);

#endif
