/* The modules that a profile's offsets refer to. All zeros is an empty table. */
#ifndef PM_PROFILE_MODULES_H
#define PM_PROFILE_MODULES_H

#include "base/interner.h"
#include "object/binaries.h"

/** Modules are the same when their kind, path, build id and two flags are. */
struct pm_module_table {
	struct pm_interner keys;
	PM_VECTOR(struct pm_module) modules; /* by id, which is also each one's `index` */
};

/** Stands for the addresses that lie in no mapping. */
extern const struct pm_module pm_unmapped_module;

/** Copies @module, or widens the address range of the same one. */
struct pm_error *pm_module_table_add(struct pm_module_table *table, const struct pm_module *module,
				     uint32_t *out);
void pm_module_table_fini(struct pm_module_table *table);

/** A total order by content, for output that does not depend on the order of arrival. */
int pm_module_compare(const struct pm_module *a, const struct pm_module *b);

/**
 * Copies the identity of a module of an open recording, with what only that recording can settle:
 * the build id of the file that it is known to be, or that the file at its path is another one.
 * The address range is left empty, since the sequencer may still be widening it.
 */
struct pm_error *pm_module_pin(struct pm_binaries *binaries, const struct pm_module *module,
			       struct pm_module *out);
/** The same for counts that are used at once: it adds no notes, and takes no guess for an id. */
struct pm_error *pm_module_identify(struct pm_binaries *binaries, const struct pm_module *module,
				    struct pm_module *out);

#endif
