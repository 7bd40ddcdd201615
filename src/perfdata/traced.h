/* What samples that were decoded from a hardware trace have beyond those of a file. */
#ifndef PM_PERFDATA_TRACED_H
#define PM_PERFDATA_TRACED_H

#include "perfdata/sample.h"

/** A record's `branch_kind`: how control left the sample's instruction. */
enum pm_branch_kind {
	PM_KIND_BRANCH = 1 << 0, /* set in every kind */
	PM_KIND_CALL = 1 << 1,
	PM_KIND_RETURN = 1 << 2,
	PM_KIND_CONDITIONAL = 1 << 3,
	PM_KIND_SYSTEM = 1 << 4, /* a system call, or the return from one */
	PM_KIND_ASYNC = 1 << 5,	 /* it came before the instruction, which did not run */
	PM_KIND_INTERRUPT = 1 << 6,
	PM_KIND_ABORT = 1 << 7, /* of a transaction */
	PM_KIND_BEGIN = 1 << 8, /* tracing begins at the target */
	PM_KIND_END = 1 << 9,
	PM_KIND_IN_TRANSACTION = 1 << 10,
	PM_KIND_VM_ENTRY = 1 << 11,
	PM_KIND_VM_EXIT = 1 << 12,
	PM_KIND_MISPREDICTED = 1 << 13,
	PM_KIND_NOT_TAKEN = 1 << 14,
	PM_KIND_INDIRECT = 1 << 15, /* of a jump */
};

/** An event's `traced`. */
enum pm_traced_event {
	PM_NOT_TRACED,
	PM_TRACED_SAMPLES,
	PM_TRACED_COUNTS, /* the raw data is an array of struct pm_traced_count */
};

#define PM_TRACED_COUNTS_EVENT "traced-counts"
#define PM_INSTRUCTIONS_CONFIG 1
#define PM_BRANCHES_CONFIG 4

/** Whether each sample is one taken branch, with its target as the data address. */
static inline bool pm_event_lists_branches(const struct pm_event *event)
{
	const struct pm_attr *attr = &event->attr;
	return attr->type == PM_EVENT_HARDWARE && attr->config == PM_BRANCHES_CONFIG &&
	       attr->sample_period == 1 && !pm_attr_has(attr, PM_ATTR_FREQ);
}

enum pm_traced_count_kind {
	/* Code ran straight from `start` through `from`, and went to `to`. Each is 0 if unknown. */
	PM_COUNTED_RUN,
	PM_COUNTED_EXIT, /* the same, where the branch at `from` left the traced code */
	/* The others are single operations at `from`, as Arm SPE samples them. */
	PM_COUNTED_OPERATION,
	PM_COUNTED_TAKEN,
	PM_COUNTED_MISPREDICTED, /* and taken */
	PM_COUNTED_NOT_TAKEN,
};

/** A trace repeats itself so much that its decoders count, and pass on only the sums. */
struct pm_traced_count {
	uint64_t start_vaddr;
	uint64_t from_vaddr;
	uint64_t to_vaddr;
	uint64_t kind; /* enum pm_traced_count_kind */
	uint64_t count;
};

static inline size_t pm_sample_traced_counts(const struct pm_sample *sample)
{
	return sample->raw.size / sizeof(struct pm_traced_count);
}

static inline struct pm_traced_count pm_sample_traced_count(const struct pm_sample *sample,
							    size_t index)
{
	struct pm_traced_count count;
	memcpy(&count, sample->raw.bytes + index * sizeof(count), sizeof(count));
	return count;
}

#endif
