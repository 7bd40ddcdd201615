/*
 * Kernel code whose base is unknown cannot be moved: nothing but its real address tells what it is.
 * So each such function is looked up while scrubbing, and goes into the output as a *stand-in*: a
 * piece of kernel code with the function's name, as a BPF program is.
 */
#ifndef PM_REWRITE_STAND_INS_H
#define PM_REWRITE_STAND_INS_H

#include "base/interner.h"
#include "resolve/namer.h"

/** All zeros is an empty set. */
struct pm_stand_ins {
	struct pm_namer namer;
	struct pm_interner names;
	PM_VECTOR(struct pm_module *) modules; /* by name */
	struct pm_arena arena;
};

/**
 * Replaces *@module and *@offset with a stand-in, which lives as long as the set, and the offset
 * into it. Code without a name gets the module NULL.
 */
struct pm_error *pm_stand_ins_replace(struct pm_stand_ins *stand_ins, struct pm_binaries *binaries,
				      const struct pm_module **module, uint64_t *offset);
void pm_stand_ins_fini(struct pm_stand_ins *stand_ins);

#endif
