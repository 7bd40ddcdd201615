/*
 * GCC gives no linkage name to a C++ function that no other file can see, so all of its lambdas are
 * called "operator()". The entries around such a function tell it from its namesakes.
 */
#ifndef PM_OBJECT_DWARF_QUALIFIER_H
#define PM_OBJECT_DWARF_QUALIFIER_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"

#include "object/dwarf/values.h"

/** DWARF has no links to parents, so this keeps what it learns on the way down. */
struct pm_qualifier {
	const struct pm_split_unit *split; /* NULL for an ordinary unit; the rest starts as zeros */
	struct pm_map children;		   /* by the address of their parent */
	struct pm_arena arena;
};

/** Appends what comes before the name of @function, such as "app::main::{lambda:12}::". */
struct pm_error *pm_qualifier_put_prefix(struct pm_qualifier *qualifier, Dwarf_Die *function,
					 struct pm_buffer *out);
void pm_qualifier_fini(struct pm_qualifier *qualifier);

#endif
