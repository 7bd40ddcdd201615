#include "format/flamegraph/changes.h"

#include "base/text.h"

#include <math.h>

/* Chance gives so many standard deviations in one function of a thousand. */
#define NOISE_DEVIATIONS 3.3

/** Samples fall as if at random, each with its weight. Waits are measured and not sampled. */
static double variance_of(const struct pm_flame *flame, const struct pm_flame_row *row)
{
	const struct pm_flame_stack *stack = &flame->stacks.items[row->stack];
	if (stack->depth &&
	    flame->functions.items[stack->frames[stack->depth - 1] / 2].kind >= PM_FLAME_RUNNING)
		return 0;
	double weight = (double)pm_flame_weight(flame, row->count);
	return weight * weight / (double)PM_MAX(row->count.samples, 1);
}

static void add_weight(struct pm_changed_weight *sum, uint32_t side, uint64_t weight,
		       double variance)
{
	sum->weights[side] = pm_saturating_add(sum->weights[side], weight);
	sum->variances[side] += variance;
}

static void add_row(struct pm_changes *changes, size_t index)
{
	const struct pm_flame *flame = changes->flame;
	const struct pm_flame_row *row = &flame->rows.items[index];
	const struct pm_flame_stack *stack = &flame->stacks.items[row->stack];
	uint64_t weight = pm_flame_weight(flame, row->count);
	double variance = variance_of(flame, row);
	for (size_t i = 0; i < stack->depth; i++) {
		struct pm_change *change = &changes->list.items[stack->frames[i] / 2];
		if (i + 1 == stack->depth)
			add_weight(&change->self, row->series, weight, variance);
		if (change->last_row != index + 1)
			add_weight(&change->total, row->series, weight, variance);
		change->last_row = index + 1;
	}
}

static void judge(const struct pm_changes *changes, struct pm_changed_weight *weight)
{
	bool compares_amounts = changes->flame->compares_amounts;
	double variance = 0;
	for (size_t side = 0; side < 2; side++) {
		double scale = compares_amounts ? 1 : 100 / (double)changes->totals[side];
		weight->change += (side ? scale : -scale) * (double)weight->weights[side];
		variance += scale * scale * weight->variances[side];
	}
	/* Rounded as it is printed; adding zero turns -0.00 into 0.00. */
	if (!compares_amounts)
		weight->change = round(100 * weight->change) / 100 + 0.0;
	weight->exceeds_noise =
		changes->knows_noise && fabs(weight->change) > NOISE_DEVIATIONS * sqrt(variance);
}

static int compare_changes(const void *first, const void *second)
{
	const struct pm_change *a = first;
	const struct pm_change *b = second;
	int order = PM_COMPARE(fabs(b->self.change), fabs(a->self.change));
	if (!order)
		order = PM_COMPARE(b->self.change, a->self.change);
	if (!order)
		order = PM_COMPARE(fabs(b->total.change), fabs(a->total.change));
	return order ? order : PM_COMPARE(a->function, b->function);
}

struct pm_error *pm_changes_find(struct pm_changes *changes)
{
	const struct pm_flame *flame = changes->flame;
	changes->knows_noise = true;
	for (size_t side = 0; side < 2; side++) {
		const struct pm_flame_series *series = &flame->series.items[side];
		changes->totals[side] = pm_flame_weight(flame, series->total);
		changes->knows_noise &= !series->is_bare || pm_text_equal(series->event, "samples");
	}
	PM_VECTOR_EACH(function, &flame->functions)
		PM_TRY(PM_VECTOR_PUSH(&changes->list, (struct pm_change){ function }));
	for (size_t i = 0; i < flame->rows.count; i++)
		add_row(changes, i);
	PM_VECTOR_EACH(change, &changes->list) {
		judge(changes, &change->self);
		judge(changes, &change->total);
		changes->changed_count += change->self.change != 0 || change->total.change != 0;
	}
	PM_VECTOR_SORT(&changes->list, compare_changes);
	return NULL;
}

void pm_changes_fini(struct pm_changes *changes)
{
	PM_VECTOR_FINI(&changes->list);
}

double pm_growth_percent(const uint64_t weights[2])
{
	if (!weights[PM_FLAME_BEFORE])
		return weights[PM_FLAME_AFTER] ? INFINITY : 0;
	return 100 * ((double)weights[PM_FLAME_AFTER] / (double)weights[PM_FLAME_BEFORE] - 1);
}
