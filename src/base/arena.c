#include "base/arena.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_BLOCK_BYTES (32 * PM_MIB)

struct pm_arena_block {
	struct pm_arena_block *previous;
	uint64_t bytes[];
};

static bool add_block(struct pm_arena *arena, size_t needed)
{
	/* Blocks grow with the arena, so that the many tiny arenas stay tiny. */
	size_t size = PM_MIN(PM_MAX(arena->total_bytes, 512), MAX_BLOCK_BYTES);
	size = PM_MAX(size, needed);
	size = pm_memory_good_size(sizeof(struct pm_arena_block) + size) -
	       sizeof(struct pm_arena_block);
	struct pm_arena_block *block = malloc(sizeof(*block) + size);
	if (!block)
		return false;
	pm_memory_prefer_huge_pages(block, size);
	block->previous = arena->blocks;
	arena->blocks = block;
	arena->next = (char *)block->bytes;
	arena->left = size;
	arena->total_bytes += size;
	return true;
}

static void *take(struct pm_arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = PM_ALIGN_UP(PM_MAX(size, 1), 8);
	if (size > arena->left && !add_block(arena, size))
		return NULL;
	void *bytes = arena->next;
	arena->next += size;
	arena->left -= size;
	return bytes;
}

void *pm_arena_allocate(struct pm_arena *arena, size_t size)
{
	void *bytes = take(arena, size);
	return bytes ? memset(bytes, 0, size) : NULL;
}

void *pm_arena_copy(struct pm_arena *arena, const void *bytes, size_t size)
{
	char *copy = size < SIZE_MAX ? take(arena, size + 1) : NULL;
	if (!copy)
		return NULL;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

char *pm_arena_string(struct pm_arena *arena, const char *text)
{
	return pm_arena_copy(arena, text, strlen(text));
}

char *pm_arena_printf(struct pm_arena *arena, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;
	char *copy = pm_arena_copy(arena, text, (size_t)length);
	free(text);
	return copy;
}

void pm_arena_fini(struct pm_arena *arena)
{
	while (arena->blocks) {
		struct pm_arena_block *previous = arena->blocks->previous;
		free(arena->blocks);
		arena->blocks = previous;
	}
	*arena = (struct pm_arena){ 0 };
}
