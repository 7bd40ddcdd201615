#include "pgo/fit.h"

#include "base/json.h"
#include "base/text.h"
#include "object/demangle.h"

#define NAMED_IN_A_NOTE 3

static const struct {
	const char *word;
	const char *text;
} causes[] = {
	[PM_MISFIT_MISSING] = { "missing", "not in the build" },
	[PM_MISFIT_RENAMED] = { "renamed", "symbol hash changed" },
	[PM_MISFIT_MOVED] = { "moved", "lines moved" },
	[PM_MISFIT_CHANGED] = { "changed", "code changed" },
};

struct pm_error *pm_fit_report_add(struct pm_fit_report *report, const char *name,
				   enum pm_misfit_cause cause, double weight)
{
	report->total += weight;
	if (cause == PM_FITS || !weight)
		return NULL;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&report->names, name, &id));
	PM_TRY(PM_VECTOR_RESIZE(&report->misfits, pm_interner_count(&report->names)));
	struct pm_misfit *misfit = &report->misfits.items[id];
	misfit->name = pm_interner_string(&report->names, id);
	misfit->cause = misfit->cause ? PM_MIN(misfit->cause, cause) : cause;
	misfit->weight += weight;
	report->lost += weight;
	return NULL;
}

static int compare_misfits(const void *left, const void *right)
{
	const struct pm_misfit *a = left;
	const struct pm_misfit *b = right;
	int order = PM_COMPARE(b->weight, a->weight);
	return order ? order : strcmp(a->name, b->name);
}

void pm_fit_report_sort(struct pm_fit_report *report)
{
	PM_VECTOR_SORT(&report->misfits, compare_misfits);
}

void pm_fit_report_fini(struct pm_fit_report *report)
{
	pm_interner_fini(&report->names);
	PM_VECTOR_FINI(&report->misfits);
}

double pm_fit_percent(const struct pm_fit_report *report)
{
	if (!report->lost)
		return 100;
	return (double)(int)(1000 * (report->total - report->lost) / report->total) / 10;
}

static const char *readable(const char *name, struct pm_buffer *text)
{
	text->size = 0;
	return pm_demangle(name, PM_NAMES_FULL, text) ? pm_buffer_string(text) : name;
}

void pm_fit_put_table(const struct pm_fit_report *report, size_t most, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	if (report->misfits.count)
		pm_buffer_printf(out, "%8s  %-21s%s\n", "lost", "why", "function");
	for (size_t i = 0; i < PM_MIN(most, report->misfits.count); i++) {
		const struct pm_misfit *misfit = &report->misfits.items[i];
		pm_buffer_printf(out, "%7.2f%%  %-21s", 100 * misfit->weight / report->total,
				 causes[misfit->cause].text);
		pm_text_put_printable(out, readable(misfit->name, &name));
		pm_buffer_char(out, '\n');
	}
	if (report->misfits.count > most)
		pm_buffer_printf(out, "and %zu more, which -v lists\n",
				 report->misfits.count - most);
}

void pm_fit_put_heaviest(const struct pm_fit_report *report, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	for (size_t i = 0; i < PM_MIN(NAMED_IN_A_NOTE, report->misfits.count); i++) {
		const struct pm_misfit *misfit = &report->misfits.items[i];
		pm_buffer_printf(out, "%s%s (%s)", i ? ", " : "", readable(misfit->name, &name),
				 causes[misfit->cause].text);
	}
	if (report->misfits.count > NAMED_IN_A_NOTE)
		pm_buffer_printf(out, " and %zu more", report->misfits.count - NAMED_IN_A_NOTE);
}

void pm_fit_put_json(const struct pm_fit_report *report, const struct pm_fit_report *carried,
		     const char *profile, unsigned least_percent, struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	struct pm_json json = { .out = out };
	pm_json_open(&json, NULL, '{');
	pm_json_string(&json, "profile", profile);
	pm_json_bool(&json, "fits", pm_fit_percent(report) >= least_percent);
	pm_json_key(&json, "fit_percent");
	pm_buffer_printf(out, "%.1f", pm_fit_percent(report));
	pm_json_key(&json, "carried_fit_percent");
	pm_buffer_printf(out, "%.1f", pm_fit_percent(carried));
	pm_json_number(&json, "fail_below_percent", least_percent);
	pm_json_open(&json, "stale_functions", '[');
	PM_VECTOR_EACH(misfit, &report->misfits) {
		pm_json_open(&json, NULL, '{');
		pm_json_string(&json, "name", readable(misfit->name, &name));
		pm_json_string(&json, "symbol", misfit->name);
		pm_json_string(&json, "cause", causes[misfit->cause].word);
		pm_json_key(&json, "lost_percent");
		pm_buffer_printf(out, "%.3f", 100 * misfit->weight / report->total);
		pm_json_close(&json, '}');
	}
	pm_json_close(&json, ']');
	pm_json_close(&json, '}');
}
