/* Where each machine basic block lies, as Clang's -fbasic-block-address-map records it. */
#ifndef PM_OBJECT_BLOCK_MAP_H
#define PM_OBJECT_BLOCK_MAP_H

#include "base/vector.h"
#include "object/binary.h"

#define PM_NO_BLOCK UINT32_MAX

struct pm_basic_block {
	uint64_t elf_addr;
	uint32_t size; /* may be 0 */
	uint32_t id;   /* by which Clang knows it in its function; the entry's is 0 */
	uint32_t function;
	bool is_landing_pad;
	bool can_fall_through;
};

struct pm_mapped_function {
	uint64_t elf_addr;
	uint32_t first_block; /* its entry */
	uint32_t block_count;
	bool is_in_text; /* the linker can order no other section with the rest */
};

/** Blocks that lie one after another. A function that has been split has several such runs. */
struct pm_block_run {
	uint64_t elf_addr;
	uint32_t first_block;
	uint32_t block_count;
};

/** All zeros is empty. */
struct pm_block_map {
	PM_VECTOR(struct pm_mapped_function) functions;
	PM_VECTOR(struct pm_basic_block) blocks; /* by function, and in each run by address */
	PM_VECTOR(struct pm_block_run) runs;	 /* by address */
};

/** Stays empty for a binary without a map. */
struct pm_error *pm_block_map_init(struct pm_block_map *map, struct pm_binary *binary);
void pm_block_map_fini(struct pm_block_map *map);

/** The block that holds the byte at @elf_addr, or PM_NO_BLOCK. */
uint32_t pm_block_map_find(const struct pm_block_map *map, uint64_t elf_addr);
/**
 * Where a branch to @elf_addr arrives: at the first of any empty blocks there. A return to the
 * padding after a block arrives in that block.
 */
uint32_t pm_block_map_find_target(const struct pm_block_map *map, uint64_t elf_addr);

#endif
