/* A comparison as a table of functions, the largest change first. */
#include "base/text.h"
#include "format/flamegraph/changes.h"

#include <inttypes.h>
#include <math.h>

#define NAMED_BEYOND_NOISE 10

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

static int count_width(const struct pm_flame *flame)
{
	return flame->weighs_periods ? 14 : 9;
}

static const char *what_is_counted(const struct pm_flame *flame)
{
	if (flame->series.items[PM_FLAME_AFTER].is_bare)
		return "values";
	return flame->weighs_periods ? "periods" : "samples";
}

static void put_function(const struct pm_flame_function *function, struct pm_buffer *out)
{
	pm_text_put_printable(out, function->name);
	pm_buffer_text(out, function->kind == PM_FLAME_KERNEL ? " [k]" : "");
}

static void put_weights(const struct pm_flame *flame, const struct pm_changed_weight *weight,
			struct pm_buffer *out)
{
	for (size_t side = 0; side < 2; side++)
		pm_buffer_printf(out, "%*" PRIu64 " ", count_width(flame), weight->weights[side]);
}

static void put_shares(const struct pm_flame *flame, const struct pm_changed_weight *weight,
		       struct pm_buffer *out)
{
	pm_buffer_printf(out, "%+8.2f", weight->change);
	for (uint32_t side = 0; side < 2; side++)
		pm_buffer_printf(out, " %7.2f%%",
				 100 * pm_flame_share(flame, side, weight->weights[side]));
	pm_buffer_text(out, "  ");
}

static void put_beyond_noise(const struct pm_changes *changes, struct pm_buffer *out)
{
	size_t count = 0;
	pm_buffer_text(out, "# self shares that changed by more than sampling noise:");
	PM_VECTOR_EACH(change, &changes->list) {
		if (!change->self.exceeds_noise || count++ >= NAMED_BEYOND_NOISE)
			continue;
		pm_buffer_text(out, count > 1 ? ", " : " ");
		put_function(change->function, out);
	}
	if (count > NAMED_BEYOND_NOISE)
		pm_buffer_printf(out, " and %zu more", count - NAMED_BEYOND_NOISE);
	pm_buffer_text(out, count ? "\n" : " none\n");
}

static void put_table_of_shares(const struct pm_changes *changes, struct pm_buffer *out)
{
	const struct pm_flame *flame = changes->flame;
	int width = count_width(flame);
	if (changes->knows_noise)
		put_beyond_noise(changes, out);
	pm_buffer_printf(out, "#\n#%25s  %26s  %*sself %s\n", "self share", "total share",
			 2 * width - 4 - (int)strlen(what_is_counted(flame)), "",
			 what_is_counted(flame));
	pm_buffer_printf(out, "#%7s %8s %8s  %8s %8s %8s  %*s %*s  function\n", "change", "before",
			 "after", "change", "before", "after", width, "before", width, "after");
	for (const struct pm_change *change = changes->list.items;
	     change < changes->list.items + changes->changed_count; change++) {
		put_shares(flame, &change->self, out);
		put_shares(flame, &change->total, out);
		put_weights(flame, &change->self, out);
		pm_buffer_char(out, ' ');
		put_function(change->function, out);
		pm_buffer_char(out, '\n');
	}
}

static const char *verdict_on_noise(const struct pm_changes *changes,
				    const struct pm_change *change)
{
	if (!changes->knows_noise)
		return "?";
	if (change->self.exceeds_noise)
		return change->total.exceeds_noise ? "both" : "self";
	return change->total.exceeds_noise ? "total" : "no";
}

static void put_table_of_amounts(const struct pm_changes *changes, struct pm_buffer *out)
{
	const struct pm_flame *flame = changes->flame;
	int width = count_width(flame);
	const char *counted = what_is_counted(flame);
	int part = 3 * width + 2 - (int)strlen(counted);
	pm_buffer_printf(out, "#\n#%*s%s %*s%s %9s %7s\n#", part, "self ", counted, part + 1,
			 "total ", counted, "total", "beyond");
	for (int i = 0; i < 2; i++)
		pm_buffer_printf(out, "%*s %*s %*s ", width + i, "change", width, "before", width,
				 "after");
	pm_buffer_printf(out, "%9s %7s  function\n", "growth", "noise");
	for (const struct pm_change *change = changes->list.items;
	     change < changes->list.items + changes->changed_count; change++) {
		pm_buffer_printf(out, "%+*.0f ", width + 1, change->self.change);
		put_weights(flame, &change->self, out);
		pm_buffer_printf(out, "%+*.0f ", width + 1, change->total.change);
		put_weights(flame, &change->total, out);
		double growth = pm_growth_percent(change->total.weights);
		if (isfinite(growth))
			pm_buffer_printf(out, "%+8.1f%%", growth);
		else
			pm_buffer_printf(out, "%9s", "new");
		pm_buffer_printf(out, " %7s  ", verdict_on_noise(changes, change));
		put_function(change->function, out);
		pm_buffer_char(out, '\n');
	}
}

void pm_changes_put_text(const struct pm_changes *changes, struct pm_buffer *out)
{
	const struct pm_flame *flame = changes->flame;
	put_side(flame, PM_FLAME_BEFORE, out);
	put_side(flame, PM_FLAME_AFTER, out);
	if (!changes->changed_count) {
		pm_buffer_printf(out, "# no function's %s changed\n",
				 flame->compares_amounts ? "amount" : "share");
	} else if (flame->compares_amounts) {
		pm_buffer_printf(out, "# in all: %+.1f%%\n", pm_growth_percent(changes->totals));
		put_table_of_amounts(changes, out);
	} else {
		put_table_of_shares(changes, out);
	}
}
