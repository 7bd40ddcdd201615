/* An ELF file, with the separate debug file that belongs to it. Any thread may use one. */
#ifndef PM_OBJECT_BINARY_H
#define PM_OBJECT_BINARY_H

#include "base/error.h"
#include "object/elf/types.h"
#include "object/module/module.h"

struct pm_binary;

const struct pm_binary_facts *pm_binary_facts(const struct pm_binary *binary);
/** Its build id, or else its fingerprint: see object/elf/fingerprint.h. */
struct pm_build_id pm_binary_id(const struct pm_binary *binary);

/** The link-time address of @offset into @module, whose code this binary holds. */
bool pm_binary_module_address(struct pm_binary *binary, const struct pm_module *module,
			      uint64_t offset, uint64_t *out_elf_addr);
/** The file offset of a link-time address, through the segment or section that holds it. */
bool pm_binary_file_offset(struct pm_binary *binary, uint64_t elf_addr, uint64_t *out_file_off);
/** Lends the bytes from @elf_addr to the end of its segment. False where the file has none. */
bool pm_binary_bytes_at(struct pm_binary *binary, uint64_t elf_addr, struct pm_section *out);
/** The first section of this name that has bytes, in the binary or else in its debug file. */
bool pm_binary_section(struct pm_binary *binary, const char *name, struct pm_section *out);

/** The function that holds @elf_addr, or NULL. Among aliases the choice is stable. */
const struct pm_symbol *pm_binary_symbol_at(struct pm_binary *binary, uint64_t elf_addr);
/** Every function symbol, aliases included, by address and then by preference. */
struct pm_error *pm_binary_symbols(struct pm_binary *binary, const struct pm_symbol **out,
				   size_t *out_count);
/** The value of any defined symbol, data included. */
bool pm_binary_symbol_value(struct pm_binary *binary, const char *name, uint64_t *out_elf_addr);

#endif
