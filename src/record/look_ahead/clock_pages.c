#include "record/look_ahead/clock_pages.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/maps.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t pm_clock_pages_measure(void)
{
	uint64_t vdso_vaddr = getauxval(AT_SYSINFO_EHDR);
	PM_SCOPED(pm_maps) maps = pm_maps_read(getpid());
	for (struct pm_maps_entry mapping; pm_maps_next(&maps, &mapping);) {
		if (pm_text_starts_with(mapping.path, "[vvar") && mapping.start_vaddr < vdso_vaddr)
			return vdso_vaddr - mapping.start_vaddr;
	}
	return 0;
}

static uint64_t find_vdso(pid_t tid)
{
	PM_SCOPED(pm_buffer) pairs = { 0 };
	pm_kernel_read(&pairs, "/proc/%d/auxv", tid);
	struct pm_cursor rest = pm_cursor_over(pairs.data, pairs.size, false);
	while (!rest.overrun) {
		uint64_t type = pm_cursor_u64(&rest);
		uint64_t value = pm_cursor_u64(&rest);
		if (type == AT_SYSINFO_EHDR)
			return value;
	}
	return 0;
}

static uint64_t time_namespace(pid_t tid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/ns/time", tid);
	struct stat file;
	return stat(path, &file) == 0 ? file.st_ino : 0;
}

uint64_t pm_clock_page_offset(uint64_t clock_bytes, pid_t tid, uint64_t vaddr)
{
	uint64_t offset = find_vdso(tid) - vaddr;
	return offset <= clock_bytes && time_namespace(tid) == time_namespace(getpid()) ? offset :
											  0;
}
