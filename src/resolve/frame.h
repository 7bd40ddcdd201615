/* A call stack whose addresses are placed in their modules, but not yet named. */
#ifndef PM_RESOLVE_FRAME_H
#define PM_RESOLVE_FRAME_H

#include "object/module.h"

/* A sample is at most 64 KiB, so no recorded chain is deeper. */
#define PM_MAX_STACK_DEPTH 8192

/** Code that only the moment of the sample can name, such as a JIT's. */
struct pm_named_code {
	const char *name;
	const struct pm_module *module; /* to show in place of the mapping's */
	uint64_t start_vaddr;
};

struct pm_frame {
	uint64_t vaddr;	 /* as recorded or unwound */
	uint64_t offset; /* into the module, to look up: one byte back for a return address */
	const struct pm_module *module;	  /* NULL when the address lies in no mapping */
	const struct pm_named_code *code; /* usually NULL; lives as long as the recording */
	uint8_t mode;			  /* enum pm_cpu_mode */
	bool is_return_address;
	bool is_unwound; /* from a stack dump, not from the recorded chain */
};

/** Why a stack stops where it does. */
enum pm_stack_end {
	PM_STACK_COMPLETE,
	PM_STACK_DUMP_EXHAUSTED, /* the stack is deeper than the copy of it */
	PM_STACK_NO_UNWIND_INFO, /* the last frame's binary is missing, or has no rule for it */
	PM_STACK_DEPTH_LIMIT,	 /* the kernel's limit on chains, or ours */
	PM_STACK_UNSUPPORTED,	 /* dumps of this architecture are not unwound */
};

struct pm_stack {
	size_t depth;
	enum pm_stack_end end;
	struct pm_frame frames[PM_MAX_STACK_DEPTH]; /* leaf first */
};

#endif
