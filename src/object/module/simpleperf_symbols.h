/* The symbol tables that simpleperf stores in a recording, for the files that were sampled. */
#ifndef PM_OBJECT_MODULE_SIMPLEPERF_SYMBOLS_H
#define PM_OBJECT_MODULE_SIMPLEPERF_SYMBOLS_H

#include "object/elf/symbol_table.h"
#include "object/module/module.h"

/** The stored table of one module. All zeros is an empty one. The owner releases `table`. */
struct pm_simpleperf_symbols {
	struct pm_symbol_table table;
	uint64_t bias; /* from an offset into the module to an address in the table */
};

/** Whether @module's recording holds symbols for it. */
bool pm_simpleperf_has_symbols(const struct pm_module *module);
/** Copies @module's table out of its origin. A damaged one gives the symbols before the damage. */
struct pm_error *pm_simpleperf_symbols_init(struct pm_simpleperf_symbols *symbols,
					    const struct pm_module *module);

#endif
