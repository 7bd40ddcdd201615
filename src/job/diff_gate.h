/* `diff --fail-above`: whether the whole, or some function, grew by too much. */
#ifndef PM_JOB_DIFF_GATE_H
#define PM_JOB_DIFF_GATE_H

#include "base/notes.h"
#include "base/string_list.h"
#include "format/flamegraph/changes.h"

/** Set the first two fields and zero the rest. */
struct pm_diff_gate {
	double most_percent;
	pm_string_list symbols; /* borrowed; none for every function that has a name */

	bool fails_in_all;
	PM_VECTOR(const struct pm_change *) failed;
};

/** @changes compare amounts. */
struct pm_error *pm_diff_gate_test(struct pm_diff_gate *gate, const struct pm_changes *changes,
				   struct pm_notes *notes);
/** The member "gate". */
void pm_diff_gate_put_json(const struct pm_diff_gate *gate, struct pm_json *json);
/** The error that says what grew, or NULL. */
struct pm_error *pm_diff_gate_verdict(const struct pm_diff_gate *gate,
				      const struct pm_changes *changes);
void pm_diff_gate_fini(struct pm_diff_gate *gate);

#endif
