/* Names for (module, offset): from ELF symbols, kallsyms, the recording itself, and DWARF. */
#ifndef PM_RESOLVE_NAMER_H
#define PM_RESOLVE_NAMER_H

#include "object/binaries.h"
#include "object/demangle.h"
#include "object/source.h"

/** Strings live as long as the symbolizer and the module. */
struct pm_name {
	const char *name;	 /* demangled; NULL when its function is not known */
	const char *system_name; /* as the symbol table has it */
	uint64_t distance;	 /* from the symbol's first byte */
	bool is_stand_in;	 /* the function has no symbol: see base/stand_in.h */
};

/** One for each thread; they share what is loaded through the set of binaries. */
struct pm_symbolizer;

struct pm_error *pm_symbolizer_new(struct pm_binaries *binaries, struct pm_symbolizer **out);
void pm_symbolizer_free(struct pm_symbolizer *symbolizer);
/** Names are PM_NAMES_FULL unless this is called before the first lookup. */
void pm_symbolizer_set_style(struct pm_symbolizer *symbolizer, enum pm_name_style style);

/* A symbolizer remembers modules by address, so it must not outlive those it was asked about. */

struct pm_error *pm_symbolizer_name(struct pm_symbolizer *symbolizer,
				    const struct pm_module *module, uint64_t offset,
				    struct pm_name *out);
/** Lends the inline stack until the next call. Its depth is 0 without debug info. */
struct pm_error *pm_symbolizer_source(struct pm_symbolizer *symbolizer,
				      const struct pm_module *module, uint64_t offset,
				      const struct pm_source_stack **out);
/** @name itself when it is not mangled. */
struct pm_error *pm_symbolizer_demangle(struct pm_symbolizer *symbolizer, const char *name,
					const char **out);

#endif
