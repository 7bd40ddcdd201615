#include "job/diff_gate.h"

#include "base/function_name.h"

#define NAMED_IN_VERDICT 3
/* Of the whole. A function that adds less is not worth a failed build, unless it was asked for. */
#define LEAST_ADDED_SHARE 0.01
/* A timer's count is off by up to one sample at each end of a run. */
#define SAMPLES_OF_DOUBT 2

/** A function that is new may only have been renamed, and if not, it shows in its callers. */
static bool is_watched(const struct pm_changes *changes, const struct pm_change *change)
{
	enum pm_flame_kind kind = change->function->kind;
	return (kind == PM_FLAME_USER || kind == PM_FLAME_JIT) &&
	       change->total.weights[PM_FLAME_BEFORE] &&
	       change->total.change >= LEAST_ADDED_SHARE * (double)changes->totals[PM_FLAME_BEFORE];
}

static struct pm_error *test_function(struct pm_diff_gate *gate, const struct pm_changes *changes,
				      const struct pm_change *change, struct pm_notes *notes)
{
	double growth = pm_growth_percent(change->total.weights);
	if (growth <= gate->most_percent)
		return NULL;
	if (change->total.exceeds_noise || !changes->knows_noise)
		return PM_VECTOR_PUSH(&gate->failed, change);
	if (gate->symbols.count)
		pm_notes_item(notes, PM_NOTE_WARNING,
			      "grew by more than the limit, but within sampling noise (record for "
			      "longer, or with a higher -F)",
			      "%s", change->function->name);
	return NULL;
}

static struct pm_error *test_symbol(struct pm_diff_gate *gate, const struct pm_changes *changes,
				    const char *symbol, struct pm_notes *notes)
{
	bool is_found = false;
	PM_VECTOR_EACH(change, &changes->list) {
		if (!pm_name_is_of(symbol, change->function->name))
			continue;
		is_found = true;
		PM_TRY(test_function(gate, changes, change, notes));
	}
	if (is_found)
		return NULL;
	return pm_error_new(PM_EEMPTY,
			    "neither profile has a sample in %s; `perfmill report` lists "
			    "the names that they have",
			    symbol);
}

struct pm_error *pm_diff_gate_test(struct pm_diff_gate *gate, const struct pm_changes *changes,
				   struct pm_notes *notes)
{
	uint64_t samples = changes->flame->series.items[PM_FLAME_BEFORE].total.samples;
	if (changes->knows_noise && (double)samples * gate->most_percent < 100 * SAMPLES_OF_DOUBT &&
	    gate->most_percent > 0)
		pm_notes_add(
			notes, PM_NOTE_WARNING,
			"there are too few samples to tell a growth of %g%%; record for longer, "
			"or with a higher -F",
			gate->most_percent);
	gate->fails_in_all = pm_growth_percent(changes->totals) > gate->most_percent;
	PM_VECTOR_EACH(symbol, &gate->symbols)
		PM_TRY(test_symbol(gate, changes, *symbol, notes));
	PM_VECTOR_EACH(change, &changes->list) {
		if (!gate->symbols.count && is_watched(changes, change))
			PM_TRY(test_function(gate, changes, change, notes));
	}
	return NULL;
}

void pm_diff_gate_put_json(const struct pm_diff_gate *gate, struct pm_json *json)
{
	pm_json_open(json, "gate", '{');
	pm_json_real(json, "fail_above_percent", gate->most_percent);
	pm_json_bool(json, "passes", !gate->fails_in_all && !gate->failed.count);
	pm_json_bool(json, "total_fails", gate->fails_in_all);
	pm_json_open(json, "failed_functions", '[');
	PM_VECTOR_EACH(change, &gate->failed)
		pm_json_string(json, NULL, (*change)->function->name);
	pm_json_close(json, ']');
	pm_json_close(json, '}');
}

struct pm_error *pm_diff_gate_verdict(const struct pm_diff_gate *gate,
				      const struct pm_changes *changes)
{
	if (!gate->fails_in_all && !gate->failed.count)
		return NULL;
	PM_SCOPED(pm_buffer) list = { 0 };
	if (gate->fails_in_all)
		pm_buffer_printf(&list, "the total (%+.1f%%)", pm_growth_percent(changes->totals));
	for (size_t i = 0; i < PM_MIN(gate->failed.count, NAMED_IN_VERDICT); i++) {
		const struct pm_change *change = gate->failed.items[i];
		pm_buffer_printf(&list, "%s%.200s", list.size ? ", " : "", change->function->name);
		if (change->total.weights[PM_FLAME_BEFORE])
			pm_buffer_printf(&list, " (%+.1f%%)",
					 pm_growth_percent(change->total.weights));
	}
	if (gate->failed.count > NAMED_IN_VERDICT)
		pm_buffer_printf(&list, " and %zu more", gate->failed.count - NAMED_IN_VERDICT);
	return pm_error_new(PM_EREFUSED, "grew by more than %g%%: %s", gate->most_percent,
			    pm_buffer_string(&list));
}

void pm_diff_gate_fini(struct pm_diff_gate *gate)
{
	PM_VECTOR_FINI(&gate->failed);
}
