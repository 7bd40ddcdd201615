/* The distinct modules of a recording, each with the build id that the recording gives it. */
#ifndef PM_MACHINE_CATALOG_H
#define PM_MACHINE_CATALOG_H

#include "machine/space.h"
#include "perfdata/header.h"

struct pm_module_range {
	uint64_t base_vaddr;
	uint64_t start_offset;
	uint64_t end_offset;
};

/** Set the first three fields and zero the rest. */
struct pm_catalog {
	const struct pm_header *header;
	const struct pm_origin *origin;
	struct pm_notes *notes;

	struct pm_interner keys;
	PM_VECTOR(struct pm_module *) modules;
	const struct pm_module *last_module; /* that pm_catalog_module() gave */
	/* Kept apart until the end, as workers read the modules while these still grow. */
	PM_VECTOR(struct pm_module_range) ranges;
	struct pm_map kernel_module_ids;

	/* The header's build ids by machine and path, and the modules that wait for one. */
	struct pm_interner paths;
	PM_VECTOR(struct pm_path_entry) by_path;
	PM_VECTOR(struct pm_module *) earlier_at_path; /* by module */
	size_t build_ids_taken;

	struct pm_arena arena;
};

/** Finds or adds the module that @wanted describes. For kernel code, that gives the range too. */
struct pm_error *pm_catalog_module(struct pm_catalog *catalog, const struct pm_module *wanted,
				   bool is_32_bit_process, const struct pm_module **out);
/** Widens the module's range to hold @mapping. */
void pm_catalog_cover(struct pm_catalog *catalog, const struct pm_mapping *mapping);
/* These two write to the modules, so no worker may be running. */
struct pm_error *pm_catalog_take_build_ids(struct pm_catalog *catalog);
void pm_catalog_settle(struct pm_catalog *catalog);
void pm_catalog_fini(struct pm_catalog *catalog);

#endif
