#include "record/look_ahead/nonstop.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define XSAVE_MXCSR_AT 24
#define DEFAULT_MXCSR 0x1f80
/* Of the list of robust futexes in glibc's thread descriptor, which is where FS points. */
#define ROBUST_LIST_OFFSET 0x2e0

/** Only a tracer may ask for the base of FS, but glibc tells the kernel of an address near it. */
static uint64_t find_thread_pointer(pid_t tid)
{
	uintptr_t list_vaddr;
	size_t list_size;
	if (syscall(SYS_get_robust_list, tid, &list_vaddr, &list_size) != 0 || !list_vaddr)
		return PM_UNKNOWN_SEGMENT_BASE;
	uintptr_t vaddr = list_vaddr - ROBUST_LIST_OFFSET;
	/* The descriptor's first and third words point to itself. */
	uint64_t words[3];
	const struct iovec ours = { words, sizeof(words) };
	const struct iovec theirs = { (void *)vaddr, sizeof(words) };
	bool is_descriptor = process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == sizeof(words) &&
			     words[0] == vaddr && words[2] == vaddr;
	return is_descriptor ? vaddr : PM_UNKNOWN_SEGMENT_BASE;
}

void pm_nonstop_state(const struct pm_tick *tick, struct pm_thread_state *out)
{
	*out = (struct pm_thread_state){ .ip = tick->ip,
					 .flags = tick->flags,
					 .fs_base = find_thread_pointer(tick->tid),
					 .gs_base = PM_UNKNOWN_SEGMENT_BASE,
					 .lacks_vectors = true };
	memcpy(out->general, tick->general, sizeof(out->general));
	memcpy(out->xsave + XSAVE_MXCSR_AT, &(uint32_t){ DEFAULT_MXCSR }, sizeof(uint32_t));
}

bool pm_nonstop_is_in_time(struct pm_nonstop *nonstop)
{
	if (!nonstop->has_moved)
		nonstop->has_moved = !pm_ticked_thread_is_still(nonstop->thread);
	return !nonstop->has_moved;
}

bool pm_nonstop_trusts_page(struct pm_nonstop *nonstop, uint64_t vaddr)
{
	if (pm_nonstop_is_in_time(nonstop))
		return true;
	if (!nonstop->maps.lines.capacity)
		nonstop->maps = pm_maps_read(nonstop->thread->tick->tid);
	/* A read-only, private copy of a file cannot have changed. */
	nonstop->maps.next = 0;
	for (struct pm_maps_entry mapping; pm_maps_next(&nonstop->maps, &mapping);) {
		if (vaddr < mapping.end_vaddr)
			return vaddr >= mapping.start_vaddr && mapping.inode &&
			       mapping.flags == MAP_PRIVATE && !(mapping.protection & PROT_WRITE);
	}
	return false;
}

void pm_nonstop_fini(struct pm_nonstop *nonstop)
{
	pm_maps_fini(&nonstop->maps);
}
