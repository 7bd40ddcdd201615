#include "resolve/frame.h"

static const struct pm_module gap = { PM_GAP_FRAME, .kind = PM_MODULE_MARKER, .index = UINT32_MAX };
static const struct pm_module cut = { PM_TRUNCATED_FRAME, .kind = PM_MODULE_MARKER,
				      .index = UINT32_MAX };

const struct pm_named_code pm_gap_remark = { PM_GAP_FRAME, &gap };
const struct pm_named_code pm_cut_remark = { PM_TRUNCATED_FRAME, &cut };

#define REMARK(name)                                                        \
	{                                                                   \
		name, &(const struct pm_module)                             \
		{                                                           \
			name, .kind = PM_MODULE_MARKER, .index = UINT32_MAX \
		}                                                           \
	}

static const struct pm_named_code activities[] = {
	[PM_RUNNING] = REMARK(PM_RUNNING_FRAME),
	[PM_BLOCKED] = REMARK(PM_BLOCKED_FRAME),
	[PM_PREEMPTED] = REMARK(PM_PREEMPTED_FRAME),
	[PM_UNTRACED] = REMARK(PM_UNTRACED_FRAME),
};

struct pm_frame pm_activity_frame(enum pm_activity activity)
{
	return (struct pm_frame){ .code = &activities[activity], .mode = PM_MODE_USER };
}

enum pm_chain_cut pm_stack_chain_cut(const struct pm_stack *stack)
{
	switch (stack->end) {
	case PM_STACK_COMPLETE:
		return PM_CHAIN_WHOLE;
	case PM_STACK_DUMP_EXHAUSTED:
		return PM_CHAIN_BEYOND_COPY;
	case PM_STACK_DEPTH_LIMIT:
		return PM_CHAIN_TOO_DEEP;
	default:
		return PM_CHAIN_NO_UNWIND_INFO;
	}
}

bool pm_frame_code_row(const struct pm_frame *frame, struct pm_cfi_row *out)
{
	uint64_t offset = frame->vaddr - frame->is_return_address - frame->code->start_vaddr;
	return pm_jit_details_row(frame->code->details, offset, out);
}
