/* A treap by start address. A change first copies the shared nodes on its paths, then edits. */
#include "machine/space.h"

#include "base/hash.h"

struct pm_space *pm_space_retain(struct pm_space *space)
{
	if (space)
		space->references++;
	return space;
}

void pm_space_release(struct pm_space *space)
{
	while (space && !--space->references) {
		struct pm_space *above = space->above;
		pm_space_release(space->below);
		free(space);
		space = above;
	}
}

const struct pm_mapping *pm_space_next(const struct pm_space *space, uint64_t vaddr)
{
	const struct pm_mapping *next = NULL;
	while (space) {
		bool qualifies = space->mapping.end_vaddr > vaddr;
		if (qualifies)
			next = &space->mapping;
		space = qualifies ? space->below : space->above;
	}
	return next;
}

static struct pm_space *new_node(const struct pm_mapping *mapping)
{
	struct pm_space *node = malloc(sizeof(*node));
	if (node)
		*node = (struct pm_space){ .mapping = *mapping,
					   .priority = (uint32_t)pm_hash_u64(mapping->start_vaddr),
					   .references = 1 };
	return node;
}

/** Makes the nodes that a split at @vaddr will touch this version's own. The tree stays equal. */
static struct pm_error *unshare_path(struct pm_space **link, uint64_t vaddr)
{
	while (*link) {
		struct pm_space *node = *link;
		if (node->references > 1) {
			PM_TRY_ALLOC(node = new_node(&(*link)->mapping));
			node->below = pm_space_retain((*link)->below);
			node->above = pm_space_retain((*link)->above);
			(*link)->references--;
			*link = node;
		}
		link = node->mapping.start_vaddr < vaddr ? &node->above : &node->below;
	}
	return NULL;
}

/** Leaves the mappings that start below @vaddr in *@low, cut off there, and returns the rest. */
static struct pm_space *split(struct pm_space **low, uint64_t vaddr)
{
	struct pm_space *rest = NULL;
	struct pm_space **high = &rest;
	for (struct pm_space *node = *low; node;) {
		if (node->mapping.start_vaddr < vaddr) {
			node->mapping.end_vaddr = PM_MIN(node->mapping.end_vaddr, vaddr);
			*low = node;
			low = &node->above;
			node = node->above;
		} else {
			*high = node;
			high = &node->below;
			node = node->below;
		}
	}
	*low = NULL;
	*high = NULL;
	return rest;
}

static struct pm_space *join(struct pm_space *low, struct pm_space *high)
{
	struct pm_space *root = NULL;
	struct pm_space **link = &root;
	while (low && high) {
		if (low->priority > high->priority) {
			*link = low;
			link = &low->above;
			low = low->above;
		} else {
			*link = high;
			link = &high->below;
			high = high->below;
		}
	}
	*link = low ? low : high;
	return root;
}

struct pm_error *pm_space_map(struct pm_space **space, const struct pm_mapping *mapping)
{
	/* The caller's mapping may lie in a node that the change frees. */
	const struct pm_mapping range = *mapping;
	if (range.start_vaddr >= range.end_vaddr)
		return NULL;
	PM_TRY(unshare_path(space, range.start_vaddr));
	PM_TRY(unshare_path(space, range.end_vaddr));
	PM_AUTO_FREE struct pm_space *added = NULL;
	if (range.module)
		PM_TRY_ALLOC(added = new_node(&range));
	struct pm_space *tail = NULL;
	const struct pm_mapping *overlapped = pm_space_find(*space, range.end_vaddr);
	if (overlapped && overlapped->start_vaddr < range.end_vaddr) {
		struct pm_mapping rest = *overlapped;
		rest.offset = pm_mapping_offset(overlapped, range.end_vaddr);
		rest.start_vaddr = range.end_vaddr;
		PM_TRY_ALLOC(tail = new_node(&rest));
	}
	struct pm_space *covered = split(space, range.start_vaddr);
	struct pm_space *above = split(&covered, range.end_vaddr);
	pm_space_release(covered);
	*space = join(join(*space, PM_MOVE(added)), join(tail, above));
	return NULL;
}
