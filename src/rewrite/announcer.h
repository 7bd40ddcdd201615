/*
 * A scrubbed recording copies no record about threads or mappings. The announcer writes new ones
 * just before the first sample that needs them, so whatever no sample touches stays unknown.
 */
#ifndef PM_REWRITE_ANNOUNCER_H
#define PM_REWRITE_ANNOUNCER_H

#include "resolve/namer.h"
#include "rewrite/disguise.h"
#include "rewrite/rewrite.h"
#include "rewrite/rewriter.h"

enum pm_address_region { PM_REGION_LOW, PM_REGION_HIGH, PM_REGION_KERNEL, PM_REGION_COUNT };

/** Set the first group of fields and zero the rest. */
struct pm_announcer {
	struct pm_rewriter *rewriter;
	const struct pm_scrub_options *options;
	const struct pm_recording *recording;
	struct pm_disguise disguise;

	/* The record at hand. */
	const struct pm_view *view;
	uint32_t event;
	struct pm_record_id who;
	struct pm_announced_space *user;
	struct pm_announced_space *kernel;

	struct pm_map threads;
	struct pm_map processes;
	struct pm_map kernels;
	struct pm_map modules; /* by address, to struct pm_announced_module */
	struct pm_namer namer;
	struct pm_interner stand_in_names;
	PM_VECTOR(struct pm_module *) stand_ins; /* by name */
	struct pm_interner listed_paths;	 /* of the build-id table */
	struct pm_interner moved_mappings;
	PM_VECTOR(uint64_t) moved_starts;
	uint64_t region_used[PM_REGION_COUNT];
	struct pm_arena arena;
};

void pm_announcer_fini(struct pm_announcer *announcer);

/** Makes the thread of a kernel record the current one, and writes a COMM if its name is new. */
struct pm_error *pm_announcer_thread(struct pm_announcer *announcer, const struct pm_item *item);
/**
 * For a FORK or an EXIT, where waiting time needs to know how long threads lived. A thread is born
 * at its first record that stays, and one that has none stays unknown.
 */
struct pm_error *pm_announcer_task(struct pm_announcer *announcer, const struct pm_item *item);
/**
 * Announces the mapping of @frame, and gives its address in the output. That is 0 for an address
 * that must not be shown: one of the kernel's that cannot be moved, and with @is_from_stack, any
 * that is not in code.
 */
struct pm_error *pm_announcer_address(struct pm_announcer *announcer, const struct pm_frame *frame,
				      bool is_from_stack, uint64_t *out_vaddr);
/** Whether @vaddr, which may point at data, is the program's own and not the kernel's. */
bool pm_announcer_is_user_address(const struct pm_announcer *announcer, uint64_t vaddr);

#endif
