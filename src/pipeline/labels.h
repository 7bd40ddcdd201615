/* The facts about a sample that a stack profile can keep beside its stack. */
#ifndef PM_PIPELINE_LABELS_H
#define PM_PIPELINE_LABELS_H

#include "pipeline/pipeline.h"
#include "profile/stacks.h"

#define PM_DEFAULT_LABELS "pid,tid,comm"
#define PM_MAX_LABELS 16

/** All zeros chooses none. */
struct pm_label_choice {
	size_t count;
	const struct pm_label_kind *kinds[PM_MAX_LABELS];
	bool varies_within_view; /* some label depends on more than the thread */
};

/** What one label is for one sample. Texts are compared by address, so equal ones may differ. */
struct pm_label_value {
	const char *text; /* NULL for a number */
	int64_t number;
	uint64_t is_present;
};

/** @names has commas between; "none" is no label. */
struct pm_error *pm_labels_choose(const char *names, struct pm_label_choice *out);
void pm_labels_read(const struct pm_label_choice *choice, const struct pm_item *item,
		    struct pm_label_value *out);
struct pm_error *pm_labels_intern(const struct pm_label_choice *choice,
				  const struct pm_label_value *values,
				  struct pm_stack_profile *profile, uint32_t *out);

#endif
