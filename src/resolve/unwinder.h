/* Turns a sample's register and stack dump into frames, by the binaries' unwind tables. */
#ifndef PM_RESOLVE_UNWINDER_H
#define PM_RESOLVE_UNWINDER_H

#include "arch/registers.h"
#include "machine/space.h"
#include "object/binaries.h"
#include "perfdata/sample.h"
#include "resolve/frame.h"
#include "resolve/unwind_generated.h"

/** One for each thread and recording. */
struct pm_unwinder;

/** Sets the `code` of @frame, if it has any. */
typedef struct pm_error *pm_code_namer(void *context, struct pm_frame *frame);

/** @architecture is the recording's; when that is unknown, that of the process's binaries is used.
 */
struct pm_error *pm_unwinder_new(struct pm_binaries *binaries, struct pm_unwind_rules *rules,
				 enum pm_architecture architecture, struct pm_unwinder **out);
void pm_unwinder_free(struct pm_unwinder *unwinder);

/** Lets it find the unwind tables of JIT code. Without them it follows the frame pointer there. */
void pm_unwinder_use_jitdumps(struct pm_unwinder *unwinder, pm_code_namer *name, void *context);

/**
 * Appends the user frames of @sample, which has user registers, to @stack, starting with the
 * registers' own instruction pointer, and sets stack->end.
 */
struct pm_error *pm_unwinder_unwind(struct pm_unwinder *unwinder, const struct pm_space *space,
				    const struct pm_sample *sample, struct pm_stack *stack);

/** Starts to load the rule of a sampled @frame, which is seldom in the core's cache. */
void pm_unwinder_prefetch(const struct pm_unwinder *unwinder, const struct pm_frame *frame);

/** The last frame that unwinding reached. */
struct pm_unwind_stop {
	const struct pm_register_layout *layout; /* NULL when it could not start */
	uint64_t stack_vaddr;
	uint64_t frame_vaddr; /* its frame pointer */
	bool has_frame_vaddr;
	bool lacks_binary;
};

/** Of the latest pm_unwinder_unwind(). */
struct pm_unwind_stop pm_unwinder_stop(const struct pm_unwinder *unwinder);

/** Whether the instruction pointer of @sample's user registers is known to miss @space. */
bool pm_unwinder_is_outside(const struct pm_unwinder *unwinder, const struct pm_space *space,
			    const struct pm_sample *sample);

/**
 * For frame-pointer samples that also carry the link register (AArch64): whether the leaf at
 * @leaf has not saved it yet, so that it holds a caller that the chain lacks.
 */
struct pm_error *pm_unwinder_leaf_caller(struct pm_unwinder *unwinder, const struct pm_frame *leaf,
					 const struct pm_sample *sample, uint64_t *out_vaddr,
					 bool *out_found);

/** Notes why stacks were cut, with counts, and what would help. Call it once, at the end. */
void pm_unwinder_report(struct pm_unwinder *const *unwinders, size_t count, struct pm_notes *notes);

#endif
