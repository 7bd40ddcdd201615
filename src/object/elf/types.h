/* The parts of an ELF file that other folders are given, without libelf's headers. */
#ifndef PM_OBJECT_ELF_TYPES_H
#define PM_OBJECT_ELF_TYPES_H

#include "base/architecture.h"
#include "base/build_id.h"

struct pm_binary_facts {
	const char *path;
	struct pm_build_id build_id;
	enum pm_architecture architecture;
	bool is_64_bit;
	bool is_big_endian;
	bool is_relocatable; /* a kernel module: its sections get addresses of our own making */
	uint64_t entry_elf_addr;
	uint64_t eh_frame_header_elf_addr; /* from PT_GNU_EH_FRAME; 0 without it */
};

struct pm_symbol {
	const char *name; /* mangled */
	uint64_t elf_addr;
	uint64_t size;
	bool is_local;
	bool is_weak;
	bool is_unsized; /* the file gives no size, so it reaches to the next symbol */
	bool is_plt;	 /* a stub, named NAME@plt */
};

/** The contents of a section, decompressed. They live as long as the file. */
struct pm_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t elf_addr;
};

#endif
