/* The rows of a report: its stacks added up by sort key, in the order in which they are printed. */
#ifndef PM_INSPECT_REPORT_ROWS_H
#define PM_INSPECT_REPORT_ROWS_H

#include "inspect/report/graph.h"

struct pm_row {
	const uint64_t *context;
	const struct pm_place *place;
	struct pm_stack_count self;
	uint64_t by_mode[PM_COLUMN_SAMPLES - PM_COLUMN_KERNEL]; /* parts of its own period */
	uint64_t period;     /* what ranks it: with its callees', if the report has children */
	uint32_t last_stack; /* that was added to it, plus one */
	uint32_t path_count;
	struct pm_graph_path *paths; /* NULL for a row without a graph */
};

/** Start from { .report = report }. */
struct pm_rows {
	struct pm_report *report;
	PM_VECTOR(struct pm_row) rows; /* by table and event, then by the report's ranking */

	struct pm_map ids;	   /* by context and code: the row, until they are sorted */
	PM_VECTOR(uint32_t) codes; /* by place: the same for places that no key tells apart */
	PM_VECTOR(struct pm_graph_path) paths;
};

/** Also sets the `shown` counts of the report's events. */
struct pm_error *pm_rows_build(struct pm_rows *rows);
void pm_rows_fini(struct pm_rows *rows);

/** Orders two rows by the first @key_count keys alone. */
int pm_rows_compare_keys(const struct pm_report *report, const struct pm_row *a,
			 const struct pm_row *b, size_t key_count);
/** Orders two rows by the report's ranking. */
int pm_rows_compare(const struct pm_report *report, const struct pm_row *a, const struct pm_row *b);

/** For any column but a key's. */
static inline uint64_t pm_row_amount(const struct pm_row *row, enum pm_column_kind kind)
{
	if (kind == PM_COLUMN_CHILDREN)
		return row->period;
	if (kind == PM_COLUMN_SELF || kind == PM_COLUMN_PERIOD)
		return row->self.period_sum;
	return kind >= PM_COLUMN_SAMPLES ? row->self.samples :
					   row->by_mode[kind - PM_COLUMN_KERNEL];
}

/** The cell, or the number, of a row in the column of key @index. */
static inline uint64_t pm_row_value(const struct pm_report *report, const struct pm_row *row,
				    size_t index)
{
	const struct pm_sort_key *key = report->order.keys[index];
	return key->subject == PM_KEY_CODE ? row->place->cells[key->detail] :
					     row->context[index + 1];
}

/** What the percentages of a row's event are taken of. */
static inline uint64_t pm_row_event_period(const struct pm_report *report, const struct pm_row *row)
{
	const struct pm_report_event *event = &report->events.items[row->context[0]];
	return report->options.is_relative ? event->shown.period_sum : event->total.period_sum;
}

static inline double pm_row_percent(const struct pm_report *report, const struct pm_row *row,
				    uint64_t period)
{
	uint64_t whole = pm_row_event_period(report, row);
	return whole ? 100.0 * (double)period / (double)whole : 0;
}

#endif
