#include "object/dwarf/handle.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/mman.h>

#define ROOM_BYTES (8 * PM_MIB)
#define ROOM_BYTES_PER_UNIT (2 * PM_KIB)

struct pm_error *pm_dwarf_check_room(size_t unit_count)
{
	size_t size = ROOM_BYTES + unit_count * ROOM_BYTES_PER_UNIT;
	void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	PM_TRY_ALLOC(room != MAP_FAILED);
	munmap(room, size);
	return NULL;
}

struct pm_error *pm_dwarf_handle_init(struct pm_dwarf_handle *handle,
				      const struct pm_dwarf_image *image)
{
	PM_TRY(pm_dwarf_check_room(0));
	PM_TRY_ALLOC(handle->elf = elf_memory((char *)image->bytes, image->size));
	errno = 0;
	handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
	return handle->dwarf ? NULL : pm_dwarf_error();
}

void pm_dwarf_handle_fini(struct pm_dwarf_handle *handle)
{
	dwarf_end(handle->dwarf);
	elf_end(handle->elf);
	*handle = (struct pm_dwarf_handle){ 0 };
}

bool pm_dwarf_unit_at(const struct pm_dwarf_handle *handle, uint64_t offset, Dwarf_Die *out)
{
	Dwarf_Die inside;
	return dwarf_offdie(handle->dwarf, offset, &inside) &&
	       dwarf_diecu(&inside, out, NULL, NULL);
}

bool pm_dwarf_number(Dwarf_Die *die, unsigned name, uint64_t *out)
{
	Dwarf_Attribute attribute;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), out) == 0;
}

bool pm_dwarf_follow(const Dwarf_Attribute *reference, Dwarf_Die *out)
{
	if (!reference)
		return false;
	Dwarf_Attribute link = *reference;
	/* libdw 0.188 follows the standard form into the wrong file, and its GNU twin rightly. */
	if (link.form == DW_FORM_ref_sup4)
		link.form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(&link, out) != NULL;
}

struct pm_error *pm_dwarf_error(void)
{
	if (errno == ENOMEM) /* libdw's own error numbers are private */
		return pm_error_nomem();
	return pm_error_new(PM_ECORRUPT, "%s", dwarf_errmsg(-1));
}
