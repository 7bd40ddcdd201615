/* Prints a report, one table after another. */
#include "inspect/report/table.h"

static struct pm_error *put_tables(struct pm_report *report, struct pm_rows *rows,
				   struct pm_json *json, struct pm_output *output)
{
	struct pm_row *end = rows->rows.items + rows->rows.count;
	for (struct pm_row *next = rows->rows.items; next < end;) {
		PM_SCOPED(pm_table) table = { report };
		PM_TRY(pm_table_init(&table, &next, end));
		report->printed_rows += table.lines.count;
		PM_TRY(report->options.is_json ? pm_table_put_json(&table, json, output) :
						 pm_table_put_text(&table, json->out, output));
		PM_TRY(pm_buffer_check(&table.cell));
	}
	return NULL;
}

struct pm_error *pm_report_print(struct pm_report *report, struct pm_output *output,
				 bool *out_has_rows)
{
	PM_SCOPED(pm_rows) rows = { .report = report };
	PM_TRY(pm_rows_build(&rows));
	*out_has_rows = rows.rows.count;
	if (!rows.rows.count)
		return NULL;
	PM_SCOPED(pm_buffer) text = { 0 };
	struct pm_json json = { &text };
	if (report->options.is_json) {
		pm_json_open(&json, NULL, '{');
		pm_json_number(&json, "lost_samples", report->lost_samples);
		pm_json_open(&json, "events", '[');
		PM_TRY(put_tables(report, &rows, &json, output));
		pm_json_close(&json, ']');
		pm_json_close(&json, '}');
	} else {
		PM_TRY(pm_output_flush(output, &report->heading));
		if (!report->options.is_quiet)
			pm_report_put_comments(report, &text);
		PM_TRY(put_tables(report, &rows, &json, output));
	}
	return pm_output_flush(output, &text);
}
