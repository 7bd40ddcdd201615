/*
 * LLVM's pseudo-probes (-fpseudo-probe-for-profiling). Each marks where a block or a call of a
 * function's original control flow ended up, so one may have many copies, or none.
 */
#ifndef PM_OBJECT_PROBES_H
#define PM_OBJECT_PROBES_H

#include "base/map.h"
#include "base/vector.h"
#include "object/binary.h"

#define PM_NO_PROBE_SCOPE UINT32_MAX
/** The probe of a function's first block. */
#define PM_ENTRY_PROBE 1

struct pm_probed_function {
	const char *name; /* not NUL-ended; it lives as long as the binary */
	size_t name_size;
	uint64_t checksum; /* of its control flow */
};

/** A function's own code, or a copy of it that was inlined at a call probe of `parent`. */
struct pm_probe_scope {
	uint32_t function;
	uint32_t parent; /* lower than its own index, or PM_NO_PROBE_SCOPE */
	uint32_t site;
	uint32_t first_probe;
	uint32_t probe_count;
};

struct pm_probe {
	uint64_t elf_addr;
	uint32_t scope;
	uint32_t id;
	uint32_t discriminator;
	bool is_call;
};

/** All zeros is empty. */
struct pm_probes {
	PM_VECTOR(struct pm_probed_function) functions;
	PM_VECTOR(struct pm_probe_scope) scopes;
	PM_VECTOR(struct pm_probe) probes;     /* by scope */
	PM_VECTOR(struct pm_probe) by_address; /* the same ones */
};

/** A copy whose call had lost its probe has no site, and counts as the function itself. */
static inline bool pm_probe_scope_has_site(const struct pm_probe_scope *scope)
{
	return scope->site != 0;
}

bool pm_binary_has_probes(struct pm_binary *binary);

/**
 * Reads the probes of some symbols. Probes name their symbol by a hash, and @wanted leads from
 * that to the struct pm_symbol.
 */
struct pm_error *pm_probes_init(struct pm_probes *probes, struct pm_binary *binary,
				const struct pm_map *wanted);
void pm_probes_fini(struct pm_probes *probes);

/** The index in `by_address` of the first probe at or after @elf_addr. */
size_t pm_probes_from(const struct pm_probes *probes, uint64_t elf_addr);
/** The probe of the call or tail call at @elf_addr, or NULL. */
const struct pm_probe *pm_probes_call_at(const struct pm_probes *probes, uint64_t elf_addr);

#endif
