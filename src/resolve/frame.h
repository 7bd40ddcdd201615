/* A call stack whose addresses are placed in their modules, but not yet named. */
#ifndef PM_RESOLVE_FRAME_H
#define PM_RESOLVE_FRAME_H

#include "base/activity.h"
#include "base/cursor.h"
#include "base/remarks.h"
#include "object/jit/details.h"
#include "object/jit/table.h"
#include "object/module/module.h"
#include "perfdata/unwound_chain.h"

/* A sample is at most 64 KiB, so no recorded chain is deeper. */
#define PM_MAX_STACK_DEPTH 8192

struct pm_frame {
	uint64_t vaddr;	 /* as recorded or unwound */
	uint64_t offset; /* into the module, to look up: one byte back for a return address */
	const struct pm_module *module;	  /* NULL when the address lies in no mapping */
	const struct pm_named_code *code; /* usually NULL; lives as long as the recording */
	uint8_t mode;			  /* enum pm_cpu_mode */
	bool is_return_address;
	bool is_unwound;  /* from a stack dump, not from the recorded chain */
	bool is_inferred; /* only its function is known, so it stands at the start of that */
};

/** Why a stack stops where it does. */
enum pm_stack_end {
	PM_STACK_COMPLETE,
	PM_STACK_DUMP_EXHAUSTED, /* the stack is deeper than the copy of it */
	PM_STACK_NO_UNWIND_INFO, /* the last frame's binary is missing, or has no rule for it */
	PM_STACK_DEPTH_LIMIT,	 /* the kernel's limit on chains, or ours */
	PM_STACK_UNSUPPORTED,	 /* dumps of this architecture are not unwound */
	PM_STACK_BROKEN_CHAIN,	 /* the last frame has no frame pointer that leads on */
};

enum pm_stack_form {
	PM_STACK_WHOLE,
	PM_STACK_AS_RECORDED,
	PM_STACK_AS_PRINTED,
};

struct pm_stack {
	size_t depth;
	enum pm_stack_end end;
	bool is_chain_cut; /* by the check of its frame pointers, or by the recorder that unwound it
			    */
	bool has_gap;
	struct pm_frame frames[PM_MAX_STACK_DEPTH]; /* leaf first */
};

/* As the `code` of a frame without a module, these make it a remark: see base/remarks.h. */
extern const struct pm_named_code pm_gap_remark;
extern const struct pm_named_code pm_cut_remark;

static inline struct pm_frame pm_gap_frame(uint8_t mode)
{
	return (struct pm_frame){ .code = &pm_gap_remark, .mode = mode };
}

/** What to show above a stack that `is_chain_cut`. It is not among the stack's frames. */
static inline struct pm_frame pm_cut_frame(void)
{
	return (struct pm_frame){ .code = &pm_cut_remark, .mode = PM_MODE_USER };
}

/** The remark that names @activity. */
struct pm_frame pm_activity_frame(enum pm_activity activity);

static inline bool pm_frame_is_remark(const struct pm_frame *frame)
{
	return frame->code && frame->code->module && frame->code->module->kind == PM_MODULE_MARKER;
}

/** For a frame that no call made, such as a trampoline's: its address is to be looked up as it is.
 */
static inline void pm_frame_make_exact(struct pm_frame *frame)
{
	frame->offset += frame->is_return_address;
	frame->is_return_address = false;
}

/** How a stored chain marks the end of @stack. */
enum pm_chain_cut pm_stack_chain_cut(const struct pm_stack *stack);

/** The unwind rules of a frame that has `code`. */
bool pm_frame_code_row(const struct pm_frame *frame, struct pm_cfi_row *out);

/** How many of the innermost frames are the kernel's. */
static inline size_t pm_stack_kernel_depth(const struct pm_stack *stack)
{
	size_t depth = 0;
	while (depth < stack->depth && pm_mode_is_kernel(stack->frames[depth].mode))
		depth++;
	return depth;
}

#endif
