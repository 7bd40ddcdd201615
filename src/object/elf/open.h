/* Opens an ELF file: brings it into memory, and reads its headers and its build id. */
#ifndef PM_OBJECT_ELF_OPEN_H
#define PM_OBJECT_ELF_OPEN_H

#include "base/buffer.h"
#include "object/elf/file.h"

/* The address that we give a kernel module's first byte. DWARF takes zero for discarded code. */
#define PM_RELOCATABLE_BASE UINT64_C(0x10000000)

enum pm_elf_holding {
	PM_ELF_MAPPED,	 /* cheapest, but it raises SIGBUS if the file shrinks */
	PM_ELF_COPIED,	 /* reading it then fails with an error */
	PM_ELF_REOPENED, /* the same, without using up a mapping */
};

/** Opens a regular file, which may be compressed as kernel modules are. */
struct pm_error *pm_elf_file_open(const char *path, enum pm_elf_holding holding,
				  struct pm_elf_file **out);
/** The same for a file of @size bytes that is open. @fd stays the caller's. */
struct pm_error *pm_elf_file_from_fd(int fd, uint64_t size, const char *path,
				     enum pm_elf_holding holding, struct pm_elf_file **out);
/** Takes over the bytes of @image. */
struct pm_error *pm_elf_file_adopt(struct pm_buffer *image, const char *name,
				   struct pm_elf_file **out);
/** Frees what memory it can. Nothing that was read from it may be in use. */
void pm_elf_file_let_go(struct pm_elf_file *file);
void pm_elf_file_close(struct pm_elf_file *file);
PM_DEFINE_AUTO(pm_elf_file, pm_elf_file_close)

/** The GNU build id in a run of ELF notes, if any. */
struct pm_build_id pm_elf_notes_build_id(struct pm_cursor notes, unsigned alignment);

#endif
