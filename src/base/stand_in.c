#include "base/stand_in.h"

#include "base/text.h"

#include <inttypes.h>

char *pm_stand_in_make(struct pm_arena *arena, const char *path, uint64_t elf_addr)
{
	return pm_arena_printf(arena, "[%s+0x%" PRIx64 "]", pm_text_base_name(path), elf_addr);
}

bool pm_name_is_stand_in(const char *name)
{
	const char *plus = *name == '[' ? strrchr(name, '+') : NULL;
	if (!plus || !pm_text_starts_with(plus, "+0x"))
		return false;
	const char *digits = plus + strlen("+0x");
	uint64_t elf_addr;
	return pm_text_scan_u64(&digits, 16, &elf_addr) && pm_text_equal(digits, "]");
}
