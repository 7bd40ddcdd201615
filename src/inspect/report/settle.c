/* Turns a report's options into its keys, its columns and the order of its rows. */
#include "inspect/report/report.h"

#define USUAL_PARENT "^sys_|^__.*_sys_|^do_page_fault|^exc_page_fault"

static bool adds_to_usual(const char *list)
{
	return !list || *list == '+';
}

static const char *names_in(const char *list)
{
	return list ? list + (*list == '+') : "";
}

struct pm_error *pm_report_chosen_keys(const struct pm_report_options *options,
				       struct pm_sort_order *out)
{
	struct pm_columns columns = { 0 };
	PM_TRY(pm_columns_add_list(&columns, names_in(options->sort), out));
	return pm_columns_add_list(&columns, names_in(options->fields), out);
}

static void add_amount(struct pm_columns *columns, enum pm_column_kind kind, bool is_wanted)
{
	if (is_wanted)
		pm_columns_add(columns, (struct pm_column){ kind });
}

static void add_all(struct pm_columns *columns, const struct pm_columns *more)
{
	for (size_t i = 0; i < more->count; i++)
		pm_columns_add(columns, more->items[i]);
}

/** As in perf, --fields drops the usual columns, and the keys of --sort then rank before them. */
static struct pm_error *choose_columns(struct pm_report *report, const char *usual_keys,
				       bool may_have_children)
{
	const struct pm_report_options *options = &report->options;
	bool has_usual_fields = adds_to_usual(options->fields);
	struct pm_columns sort = { 0 };
	struct pm_columns fields = { 0 };
	if (adds_to_usual(options->sort) && (has_usual_fields || options->sort))
		PM_TRY(pm_columns_add_list(&sort, usual_keys, &report->order));
	PM_TRY(pm_columns_add_list(&sort, names_in(options->sort), &report->order));
	if (options->parent)
		PM_TRY(pm_columns_add_list(&sort, "parent", &report->order));
	PM_TRY(pm_columns_add_list(&fields, names_in(options->fields), &report->order));
	report->has_children = may_have_children &&
			       (has_usual_fields || pm_columns_have(&fields, PM_COLUMN_CHILDREN));
	add_amount(&report->columns, PM_COLUMN_CHILDREN, has_usual_fields && report->has_children);
	add_amount(&report->columns, PM_COLUMN_SELF, has_usual_fields);
	if (!pm_columns_have(&sort, PM_COLUMN_SAMPLES) && !pm_columns_have(&sort, PM_COLUMN_PERIOD))
		add_all(&report->ranking, &report->columns);
	if (!has_usual_fields)
		add_all(&report->columns, &fields);
	add_amount(&report->columns, PM_COLUMN_KERNEL, options->shows_modes);
	add_amount(&report->columns, PM_COLUMN_USER, options->shows_modes);
	add_amount(&report->columns, PM_COLUMN_SAMPLES, options->shows_samples);
	add_amount(&report->columns, PM_COLUMN_PERIOD, options->shows_periods);
	add_all(&report->columns, &fields);
	add_all(&report->columns, &sort);
	add_all(&report->ranking, &sort);
	add_all(&report->ranking, &fields);
	return NULL;
}

static struct pm_error *compile_parent(struct pm_report *report)
{
	const char *pattern = report->options.parent ? report->options.parent : USUAL_PARENT;
	int problem = regcomp(&report->parent, pattern, REG_EXTENDED | REG_NOSUB);
	report->has_parent = !problem;
	report->aspects[PM_KEY_CODE] |= 1U << PM_ASPECT_PARENT;
	if (!problem)
		return NULL;
	char text[128];
	regerror(problem, &report->parent, text, sizeof(text));
	return pm_error_new(PM_EUSAGE, "--parent takes a regular expression: %s", text);
}

struct pm_error *pm_report_settle(struct pm_report *report, const char *usual_keys, bool has_chains)
{
	const struct pm_report_options *options = &report->options;
	has_chains &= report->mode != PM_REPORT_BRANCHES;
	PM_TRY(choose_columns(report, usual_keys,
			      has_chains && report->mode == PM_REPORT_SAMPLES &&
				      options->children != PM_CHOSEN_OFF &&
				      !options->is_hierarchy));
	if (!report->order.count)
		return pm_error_new(PM_EUSAGE,
				    "--sort or --fields needs a key, such as comm,dso,symbol");
	for (size_t i = 0; i < report->order.count; i++) {
		const struct pm_sort_key *key = report->order.keys[i];
		if (key->subject <= PM_KEY_DATA)
			report->aspects[key->subject] |= 1U << key->detail;
	}
	if (pm_sort_order_has(&report->order, PM_KEY_PARENT))
		PM_TRY(compile_parent(report));
	report->has_graphs =
		has_chains && options->graph.shape != PM_GRAPH_NONE && !options->is_json;
	report->aspects[PM_KEY_CODE] |= report->has_graphs ? 1U << PM_ASPECT_GRAPH : 0;
	uint32_t empty;
	return pm_report_text(report, "", &empty);
}
