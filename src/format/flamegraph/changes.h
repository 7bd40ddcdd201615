/* What changed between the two sides of a comparison, function by function. */
#ifndef PM_FORMAT_FLAMEGRAPH_CHANGES_H
#define PM_FORMAT_FLAMEGRAPH_CHANGES_H

#include "base/json.h"
#include "format/flamegraph/flame.h"

/** Of a function's own code, or of that with its callees. Arrays are by side. */
struct pm_changed_weight {
	uint64_t weights[2];
	double variances[2]; /* that sampling gives them */
	/* In the unit of the weights if the flame `compares_amounts`, else in points of percent. */
	double change;
	bool exceeds_noise;
};

struct pm_change {
	const struct pm_flame_function *function;
	struct pm_changed_weight self;
	struct pm_changed_weight total;
	size_t last_row; /* plus one; a recursive function counts once for each stack */
};

/** Start from { FLAME }. */
struct pm_changes {
	const struct pm_flame *flame;
	uint64_t totals[2];
	bool knows_noise; /* false for values that count no samples, such as bytes */
	/* Every function, by the change in its own code. Those that changed come first. */
	PM_VECTOR(struct pm_change) list;
	size_t changed_count;
};

struct pm_error *pm_changes_find(struct pm_changes *changes);
void pm_changes_fini(struct pm_changes *changes);

/** In percent of the weight before; infinite where that is 0. */
double pm_growth_percent(const uint64_t weights[2]);

void pm_changes_put_text(const struct pm_changes *changes, struct pm_buffer *out);
/** Members of an object that the caller has opened. */
void pm_changes_put_json(const struct pm_changes *changes, struct pm_json *json);

#endif
