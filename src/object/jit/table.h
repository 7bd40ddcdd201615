/*
 * Which function a JIT compiler had at an address at a given time. Fill it, seal it, and then any
 * thread may look up. All zeros is an empty one.
 */
#ifndef PM_OBJECT_JIT_TABLE_H
#define PM_OBJECT_JIT_TABLE_H

#include "base/interner.h"
#include "base/vector.h"

#define PM_JIT_MAX_FUNCTIONS (UINT32_C(1) << 25)
#define PM_JIT_MAX_NAME_BYTES (32 * PM_KIB)
#define PM_JIT_NONE UINT32_MAX

/** Code whose name depends on the time of the sample, since a JIT uses its addresses again. */
struct pm_named_code {
	const char *name;
	const struct pm_module *module; /* to show in place of the mapping's */
	uint64_t start_vaddr;
	const struct pm_jit_details *details; /* usually NULL */
};

struct pm_jit_function {
	struct pm_named_code code; /* its module is for the table's user to set */
	uint64_t end_vaddr;	   /* exclusive */
	uint64_t loaded_ns;	   /* the same for all in a file without times */
	uint32_t arrival;
	int32_t writer_pid; /* 0 for the process that made the file */
};

struct pm_jit_table {
	PM_VECTOR(struct pm_jit_function) functions; /* once sealed: by time, then by arrival */
	struct pm_arena names;			     /* and details */
	struct pm_interner files;		     /* of their source lines */

	PM_VECTOR(uint32_t) lone;      /* the functions that overlap no other, by address */
	PM_VECTOR(uint32_t) by_writer; /* the others, by writer and time, if forks wrote any */

	/*
	 * For the rest, a segment tree whose leaves are the stretches between neighbouring bounds.
	 * Each node lists the functions that cover all of it, oldest first. So a lookup is
	 * logarithmic however often an address was reused.
	 */
	PM_VECTOR(uint64_t) bounds;
	PM_VECTOR(uint32_t) list_starts;
	PM_VECTOR(uint32_t) lists;
};

/** The two loads at an address that lie around a time: indexes of functions, or PM_JIT_NONE. */
struct pm_jit_loads {
	uint32_t before; /* the newest one at or before the time */
	uint32_t after;
};

/** Ignores empty ranges. @name must live as long as the table: see `names`. */
struct pm_error *pm_jit_table_add(struct pm_jit_table *table, uint64_t start_vaddr, uint64_t size,
				  uint64_t loaded_ns, const char *name, int32_t writer_pid);
struct pm_error *pm_jit_table_seal(struct pm_jit_table *table);
struct pm_jit_loads pm_jit_table_find(const struct pm_jit_table *table, uint64_t vaddr,
				      uint64_t time_ns);
/** The newest at @vaddr that @writer_pid loaded before function @end. It needs `by_writer`. */
uint32_t pm_jit_table_find_by(const struct pm_jit_table *table, int32_t writer_pid, uint64_t vaddr,
			      uint32_t end);
void pm_jit_table_fini(struct pm_jit_table *table);

#endif
