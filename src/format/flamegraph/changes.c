/* What changed between two profiles, as a table of functions. */
#include "base/text.h"
#include "format/flamegraph/flame.h"

#include <inttypes.h>
#include <math.h>

struct change {
	uint32_t function;
	size_t last_row; /* plus one; a recursive function counts once for each stack */
	uint64_t self[2];
	uint64_t total[2];
	double self_points;
	double total_points;
};

static void add_row(const struct pm_flame *flame, size_t index, struct change *changes)
{
	const struct pm_flame_row *row = &flame->rows.items[index];
	const struct pm_flame_stack *stack = &flame->stacks.items[row->stack];
	uint64_t weight = pm_flame_weight(flame, row->count);
	for (size_t i = 0; i < stack->depth; i++) {
		struct change *change = &changes[stack->frames[i] / 2];
		uint64_t *self = &change->self[row->series];
		uint64_t *total = &change->total[row->series];
		if (i + 1 == stack->depth)
			*self = pm_saturating_add(*self, weight);
		if (change->last_row != index + 1)
			*total = pm_saturating_add(*total, weight);
		change->last_row = index + 1;
	}
}

static double percent(const struct pm_flame *flame, const uint64_t weights[2], uint32_t side)
{
	return 100 * pm_flame_share(flame, side, weights[side]);
}

static double points(const struct pm_flame *flame, const uint64_t weights[2])
{
	double before = percent(flame, weights, PM_FLAME_BEFORE);
	double after = percent(flame, weights, PM_FLAME_AFTER);
	/* Rounded as it is printed; adding zero turns -0.00 into 0.00. */
	return round(100 * (after - before)) / 100 + 0.0;
}

static int compare_changes(const void *first, const void *second)
{
	const struct change *a = first;
	const struct change *b = second;
	int order = PM_COMPARE(fabs(b->self_points), fabs(a->self_points));
	if (!order)
		order = PM_COMPARE(b->self_points, a->self_points);
	if (!order)
		order = PM_COMPARE(fabs(b->total_points), fabs(a->total_points));
	return order ? order : PM_COMPARE(a->function, b->function);
}

static void put_side(const struct pm_flame *flame, uint32_t side, struct pm_buffer *out)
{
	const struct pm_flame_series *series = &flame->series.items[side];
	pm_buffer_text(out, side == PM_FLAME_BEFORE ? "# before: " : "# after:  ");
	pm_text_put_printable(out, series->source);
	pm_buffer_printf(out, ", %" PRIu64 " ", series->total.samples);
	if (!series->is_bare) {
		pm_buffer_printf(out, "sample%s of ", pm_text_plural(series->total.samples));
	} else if (!pm_text_equal(series->unit, "count")) {
		pm_text_put_printable(out, series->unit);
		pm_buffer_text(out, " of ");
	}
	pm_text_put_printable(out, series->event);
	if (flame->weighs_periods && !series->is_bare)
		pm_buffer_printf(out, ", periods adding up to %" PRIu64, series->total.period_sum);
	pm_buffer_char(out, '\n');
}

static void put_change(const struct pm_flame *flame, const struct change *change, int count_width,
		       struct pm_buffer *out)
{
	const struct pm_flame_function *function = &flame->functions.items[change->function];
	pm_buffer_printf(out, "%+8.2f %7.2f%% %7.2f%%  %+8.2f %7.2f%% %7.2f%%  ",
			 change->self_points, percent(flame, change->self, PM_FLAME_BEFORE),
			 percent(flame, change->self, PM_FLAME_AFTER), change->total_points,
			 percent(flame, change->total, PM_FLAME_BEFORE),
			 percent(flame, change->total, PM_FLAME_AFTER));
	pm_buffer_printf(out, "%*" PRIu64 " %*" PRIu64 "  ", count_width,
			 change->self[PM_FLAME_BEFORE], count_width, change->self[PM_FLAME_AFTER]);
	pm_text_put_printable(out, function->name);
	pm_buffer_text(out, function->kind == PM_FLAME_KERNEL ? " [k]\n" : "\n");
}

static void put_table(const struct pm_flame *flame, const struct change *changes, size_t count,
		      struct pm_buffer *out)
{
	int width = flame->weighs_periods ? 14 : 9;
	const char *counted = flame->weighs_periods ? "self periods" : "self samples";
	if (flame->series.items[PM_FLAME_AFTER].is_bare)
		counted = "self values";
	pm_buffer_printf(out, "#\n#%25s  %26s  %*s\n", "self share", "total share", 2 * width + 1,
			 counted);
	pm_buffer_printf(out, "#%7s %8s %8s  %8s %8s %8s  %*s %*s  function\n", "change", "before",
			 "after", "change", "before", "after", width, "before", width, "after");
	for (size_t i = 0; i < count; i++)
		put_change(flame, &changes[i], width, out);
}

struct pm_error *pm_flame_put_changes(const struct pm_flame *flame, struct pm_buffer *out)
{
	PM_AUTO_FREE struct change *changes = calloc(flame->functions.count + 1, sizeof(*changes));
	PM_TRY_ALLOC(changes);
	for (size_t i = 0; i < flame->rows.count; i++)
		add_row(flame, i, changes);
	size_t count = 0;
	for (uint32_t function = 0; function < flame->functions.count; function++) {
		struct change change = changes[function];
		change.function = function;
		change.self_points = points(flame, change.self);
		change.total_points = points(flame, change.total);
		if (change.self_points != 0 || change.total_points != 0)
			changes[count++] = change;
	}
	pm_sort(changes, count, sizeof(*changes), compare_changes);
	put_side(flame, PM_FLAME_BEFORE, out);
	put_side(flame, PM_FLAME_AFTER, out);
	if (count)
		put_table(flame, changes, count, out);
	else
		pm_buffer_text(out, "# no function's share changed\n");
	return pm_buffer_check(out);
}
