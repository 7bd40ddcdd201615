/* A call stack whose addresses are placed in their modules, but not yet named. */
#ifndef PM_RESOLVE_FRAME_H
#define PM_RESOLVE_FRAME_H

#include "base/cursor.h"
#include "object/module.h"
#include "perfdata/record.h"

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
	/* In a packed stack: how many callers follow it in the same mapping, and where in the
	 * chain. */
	uint16_t packed_count;
	uint16_t packed_at;
};

/** Why a stack stops where it does. */
enum pm_stack_end {
	PM_STACK_COMPLETE,
	PM_STACK_DUMP_EXHAUSTED, /* the stack is deeper than the copy of it */
	PM_STACK_NO_UNWIND_INFO, /* the last frame's binary is missing, or has no rule for it */
	PM_STACK_DEPTH_LIMIT,	 /* the kernel's limit on chains, or ours */
	PM_STACK_UNSUPPORTED,	 /* dumps of this architecture are not unwound */
};

enum pm_stack_form {
	PM_STACK_WHOLE,
	PM_STACK_AS_RECORDED,
	PM_STACK_PACKED, /* whole, but most return addresses stay in the chain: see pm_frame */
};

struct pm_stack {
	size_t depth; /* of `frames`, so without the callers that are packed into them */
	enum pm_stack_end end;
	const uint8_t *chain; /* of a packed stack; in the host's byte order */
	struct pm_frame frames[PM_MAX_STACK_DEPTH]; /* leaf first */
};

/** How many of the innermost frames are the kernel's. */
static inline size_t pm_stack_kernel_depth(const struct pm_stack *stack)
{
	size_t depth = 0;
	while (depth < stack->depth && pm_mode_is_kernel(stack->frames[depth].mode))
		depth++;
	return depth;
}

/** The offset of the @index-th caller that is packed into @frame. */
static inline uint64_t pm_packed_offset(const uint8_t *chain, const struct pm_frame *frame,
					size_t index)
{
	return pm_load_u64(chain + 8 * (frame->packed_at + index), false) - frame->vaddr +
	       frame->offset;
}

#endif
