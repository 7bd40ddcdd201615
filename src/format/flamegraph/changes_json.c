/* A comparison for programs. docs/diff.md lists the members. */
#include "format/flamegraph/changes.h"

static const char *const sides[] = { "before", "after" };

static void put_weight(const struct pm_changes *changes, const char *key,
		       const struct pm_changed_weight *weight, struct pm_json *json)
{
	static const char *const shares[] = { "before_percent", "after_percent" };
	pm_json_open(json, key, '{');
	for (uint32_t side = 0; side < 2; side++) {
		pm_json_number(json, sides[side], weight->weights[side]);
		pm_json_real(json, shares[side],
			     100 * pm_flame_share(changes->flame, side, weight->weights[side]));
	}
	pm_json_real(json, "change", weight->change);
	if (changes->flame->compares_amounts)
		pm_json_real(json, "growth_percent", pm_growth_percent(weight->weights));
	if (changes->knows_noise)
		pm_json_bool(json, "exceeds_noise", weight->exceeds_noise);
	pm_json_close(json, '}');
}

void pm_changes_put_json(const struct pm_changes *changes, struct pm_json *json)
{
	const struct pm_flame *flame = changes->flame;
	for (size_t side = 0; side < 2; side++) {
		const struct pm_flame_series *series = &flame->series.items[side];
		pm_json_open_row(json, sides[side]);
		pm_json_string(json, "input", series->source);
		pm_json_string(json, "event", series->event);
		pm_json_number(json, "samples", series->total.samples);
		pm_json_number(json, "weight", changes->totals[side]);
		pm_json_close_row(json);
	}
	pm_json_string(json, "unit",
		       flame->weighs_periods ? flame->series.items[PM_FLAME_AFTER].unit :
					       "samples");
	pm_json_string(json, "compares", flame->compares_amounts ? "amounts" : "shares");
	if (flame->compares_amounts)
		pm_json_real(json, "growth_percent", pm_growth_percent(changes->totals));
	pm_json_open(json, "functions", '[');
	for (const struct pm_change *change = changes->list.items;
	     change < changes->list.items + changes->changed_count; change++) {
		pm_json_open_row(json, NULL);
		pm_json_string(json, "name", change->function->name);
		pm_json_string(json, "module", change->function->module);
		put_weight(changes, "self", &change->self, json);
		put_weight(changes, "total", &change->total, json);
		pm_json_close_row(json);
	}
	pm_json_close(json, ']');
}
