/*
 * An address space as a persistent tree. A version never changes while anyone else holds it, so
 * workers look addresses up without locks while the sequencer maps more. NULL is the empty space.
 * Only the sequencer maps, retains and releases.
 */
#ifndef PM_MACHINE_SPACE_H
#define PM_MACHINE_SPACE_H

#include "base/error.h"
#include "object/module/module.h"

struct pm_mapping {
	uint64_t start_vaddr;
	uint64_t end_vaddr; /* exclusive */
	uint64_t offset;    /* into the module, of start_vaddr */
	const struct pm_module *module;
	bool is_executable;
};

struct pm_space {
	struct pm_mapping mapping;
	struct pm_space *below;
	struct pm_space *above;
	uint32_t priority;
	uint32_t references;
};

static inline bool pm_mapping_holds(const struct pm_mapping *mapping, uint64_t vaddr)
{
	return vaddr - mapping->start_vaddr < mapping->end_vaddr - mapping->start_vaddr;
}

static inline uint64_t pm_mapping_offset(const struct pm_mapping *mapping, uint64_t vaddr)
{
	return vaddr - mapping->start_vaddr + mapping->offset;
}

/** Whether two mappings that hold @vaddr have the same bytes there. */
static inline bool pm_mappings_agree(const struct pm_mapping *a, const struct pm_mapping *b,
				     uint64_t vaddr)
{
	return a->module == b->module && pm_mapping_offset(a, vaddr) == pm_mapping_offset(b, vaddr);
}

/** The mapping that holds @vaddr, or NULL. It lives as long as this version. */
static inline const struct pm_mapping *pm_space_find(const struct pm_space *space, uint64_t vaddr)
{
	while (space) {
		if (vaddr < space->mapping.start_vaddr)
			space = space->below;
		else if (vaddr >= space->mapping.end_vaddr)
			space = space->above;
		else
			return &space->mapping;
	}
	return NULL;
}

/** The first mapping that ends above @vaddr, or NULL. Walks a space from 0 upwards. */
const struct pm_mapping *pm_space_next(const struct pm_space *space, uint64_t vaddr);

/** Changes *@space so that @mapping covers what it overlaps. Without a module, it unmaps that. */
struct pm_error *pm_space_map(struct pm_space **space, const struct pm_mapping *mapping);
struct pm_space *pm_space_retain(struct pm_space *space);
void pm_space_release(struct pm_space *space);

#endif
