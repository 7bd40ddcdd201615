/* A report as `perf report --stdio` lays it out. */
#include "base/text.h"
#include "inspect/report/rows.h"

#define PERCENT_WIDTH 8
#define COUNT_WIDTH 12
#define MAX_COLUMNS (PM_MAX_SORT_KEYS + 4)
/* One huge name must not pad every row. */
#define MAX_PADDED_WIDTH 1024

enum column_kind { COLUMN_CHILDREN, COLUMN_SELF, COLUMN_SAMPLES, COLUMN_PERIOD, COLUMN_KEY };

struct column {
	enum column_kind kind;
	const char *title;
	size_t width;
	size_t key;
};

struct table {
	const struct pm_report *report;
	struct column columns[MAX_COLUMNS];
	size_t column_count;
	struct pm_buffer cell;
	struct pm_buffer out;
	struct pm_grapher grapher;
};

static void table_fini(struct table *table)
{
	pm_buffer_fini(&table->cell);
	pm_buffer_fini(&table->out);
	pm_grapher_fini(&table->grapher);
}

static void add_column(struct table *table, struct column column)
{
	column.width = PM_MAX(column.width, strlen(column.title));
	table->columns[table->column_count++] = column;
}

/** The one value that a filter leaves in the column of @key, or NULL. */
static const char *only_value(const struct pm_report *report, const struct pm_sort_key *key)
{
	const struct pm_report_options *options = &report->options;
	if (key->subject == PM_KEY_COMM)
		return options->threads.comms.count == 1 ? options->threads.comms.items[0] : NULL;
	if (key->subject != PM_KEY_CODE || key->detail > PM_ASPECT_SYMBOL)
		return NULL;
	const pm_string_list *list = key->detail == PM_ASPECT_OBJECT ? &options->selection.objects :
								       &options->selection.symbols;
	return list->count == 1 ? list->items[0] : NULL;
}

/** A column with only one value becomes a comment, unless that would leave no key column. */
static bool is_elided(const struct pm_report *report, const struct pm_sort_key *key)
{
	for (size_t i = 0; i < report->order.count; i++) {
		if (!only_value(report, report->order.keys[i]))
			return only_value(report, key) != NULL;
	}
	return false;
}

static void put_elided(struct table *table)
{
	for (size_t i = 0; i < table->report->order.count; i++) {
		const struct pm_sort_key *key = table->report->order.keys[i];
		if (is_elided(table->report, key)) {
			pm_buffer_printf(&table->out, "# %s: ", key->name);
			pm_text_put_printable(&table->out, only_value(table->report, key));
			pm_buffer_char(&table->out, '\n');
		}
	}
}

static void choose_columns(struct table *table)
{
	const struct pm_report *report = table->report;
	table->column_count = 0;
	if (report->has_children)
		add_column(table,
			   (struct column){ COLUMN_CHILDREN, "Children", .width = PERCENT_WIDTH });
	add_column(table, (struct column){ COLUMN_SELF, report->has_children ? "Self" : "Overhead",
					   .width = PERCENT_WIDTH });
	if (report->options.shows_samples)
		add_column(table,
			   (struct column){ COLUMN_SAMPLES, "Samples", .width = COUNT_WIDTH });
	if (report->options.shows_periods)
		add_column(table, (struct column){ COLUMN_PERIOD, "Period", .width = COUNT_WIDTH });
	for (size_t i = 0; i < report->order.count; i++) {
		const struct pm_sort_key *key = report->order.keys[i];
		if (!is_elided(report, key))
			add_column(table,
				   (struct column){ COLUMN_KEY,
						    pm_sort_key_title(key, report->architecture),
						    key->least_width, i });
	}
}

/** Lends the text of a cell until the next call. */
static const char *cell_text(struct table *table, const struct column *column,
			     const struct pm_row *row)
{
	const struct pm_report *report = table->report;
	struct pm_buffer *cell = &table->cell;
	cell->size = 0;
	if (column->kind == COLUMN_CHILDREN || column->kind == COLUMN_SELF) {
		uint64_t period = column->kind == COLUMN_SELF ? row->self.period_sum : row->period;
		pm_buffer_printf(cell, "%.2f%%", pm_row_percent(report, row, period));
	} else if (column->kind != COLUMN_KEY) {
		pm_buffer_decimal(cell,
				  column->kind == COLUMN_SAMPLES ? row->self.samples :
								   row->self.period_sum,
				  0, ' ');
	} else {
		const struct pm_sort_key *key = report->order.keys[column->key];
		uint64_t value = pm_row_value(report, row, column->key);
		if (!pm_sort_key_is_number(key))
			return pm_interner_string(&report->cells, (uint32_t)value);
		pm_sort_key_put_number(key, value, row->self.samples, cell);
		if (key->subject == PM_KEY_THREAD || key->subject == PM_KEY_PROCESS)
			pm_buffer_text(cell,
				       pm_report_thread_name(report, key->subject, (int32_t)value));
	}
	return pm_buffer_string(cell);
}

/** With a separator of the user's, a name's own become dots, so that each line splits alike. */
static void put_separated(struct table *table, const struct column *column, const char *text)
{
	const char *separator = table->report->options.separator;
	pm_buffer_text(&table->out, column == table->columns ? "" : separator);
	for (text += strspn(text, " "); *text; text++)
		pm_buffer_char(&table->out,
			       column->kind == COLUMN_KEY && *text == *separator ? '.' : *text);
}

static void put_cell(struct table *table, const struct column *column, const char *text,
		     bool pads_last)
{
	if (table->report->options.separator) {
		put_separated(table, column, text);
		return;
	}
	size_t length = strlen(text);
	size_t padding = column->width - PM_MIN(length, column->width);
	bool is_last = column == table->columns + table->column_count - 1;
	pm_buffer_fill(&table->out, ' ',
		       (column == table->columns ? 0 : 2) +
			       (column->kind == COLUMN_KEY ? 0 : padding));
	pm_buffer_bytes(&table->out, text, length);
	if (column->kind == COLUMN_KEY && (pads_last || !is_last))
		pm_buffer_fill(&table->out, ' ', padding);
}

static void put_titles(struct table *table)
{
	struct pm_buffer *out = &table->out;
	pm_buffer_text(out, "#\n# ");
	for (size_t i = 0; i < table->column_count; i++)
		put_cell(table, &table->columns[i], table->columns[i].title, true);
	pm_buffer_char(out, '\n');
	if (table->report->options.separator)
		return;
	for (size_t i = 0; i < table->column_count; i++) {
		pm_buffer_text(out, i ? "  " : "# ");
		pm_buffer_fill(out, '.', table->columns[i].width);
	}
	pm_buffer_text(out, "\n#\n");
}

static void put_summary(struct table *table, const struct pm_report_event *event)
{
	const struct pm_report *report = table->report;
	struct pm_buffer *out = &table->out;
	struct pm_stack_count count = report->options.is_relative ? event->shown : event->total;
	const char *unit = " KMG";
	for (; count.samples > 1000 && unit[1]; unit++)
		count.samples /= 1000;
	pm_buffer_printf(out, "# Samples: %llu%c of event '", (unsigned long long)count.samples,
			 *unit);
	pm_text_put_printable(out, event->name);
	pm_buffer_printf(out, "'\n# %s %llu\n",
			 report->mode == PM_REPORT_MEMORY ? "Total weight :" :
							    "Event count (approx.):",
			 (unsigned long long)count.period_sum);
	if (report->mode != PM_REPORT_MEMORY)
		return;
	for (size_t i = 0; i < report->order.count; i++) {
		const char *name = report->order.keys[i]->name;
		pm_buffer_printf(out, "%s%s", i ? "," : "# Sort order   : ",
				 pm_text_equal(name, "symbol") ? "sym" : name);
	}
	pm_buffer_char(out, '\n');
}

static struct pm_error *put_row(struct table *table, const struct pm_row *row)
{
	pm_buffer_text(&table->out, table->report->options.separator ? "" : "  ");
	for (const struct column *column = table->columns;
	     column < table->columns + table->column_count; column++)
		put_cell(table, column, cell_text(table, column, row), false);
	pm_buffer_char(&table->out, '\n');
	if (row->paths)
		PM_TRY(pm_grapher_draw(&table->grapher, row->paths, row->path_count, row->period,
				       pm_row_event_period(table->report, row)));
	return pm_output_drain(table->grapher.output, &table->out);
}

static struct pm_error *put_event(struct table *table, const struct pm_row *first,
				  const struct pm_row *end)
{
	const struct pm_report *report = table->report;
	const struct pm_report_event *event = &report->events.items[first->context[0]];
	while (end > first &&
	       pm_row_percent(report, end - 1, end[-1].period) < report->options.least_percent)
		end--;
	choose_columns(table);
	for (struct column *column = table->columns; column < table->columns + table->column_count;
	     column++) {
		for (const struct pm_row *row = first; row < end && column->kind > COLUMN_SELF;
		     row++) {
			size_t length = strnlen(cell_text(table, column, row), MAX_PADDED_WIDTH);
			column->width = PM_MAX(column->width, length);
		}
	}
	if (!report->options.is_quiet) {
		put_summary(table, event);
		put_titles(table);
	}
	for (const struct pm_row *row = first; row < end; row++)
		PM_TRY(put_row(table, row));
	pm_buffer_text(&table->out, "\n\n");
	return pm_buffer_check(&table->cell);
}

struct pm_error *pm_report_print(struct pm_report *report, struct pm_output *output,
				 bool *out_has_rows)
{
	PM_SCOPED(pm_rows) rows = { .report = report };
	PM_TRY(pm_rows_build(&rows));
	*out_has_rows = rows.rows.count;
	PM_VECTOR_EACH(row, &rows.rows)
		report->printed_rows +=
			pm_row_percent(report, row, row->period) >= report->options.least_percent;
	if (!rows.rows.count)
		return NULL;
	PM_SCOPED(table) table = { .report = report };
	table.grapher =
		(struct pm_grapher){ .report = report,
				     .starts_at_callers = pm_report_starts_at_callers(report),
				     .output = output,
				     .out = &table.out };
	PM_TRY(pm_output_flush(output, &report->heading));
	if (!report->options.is_quiet) {
		put_elided(&table);
		pm_buffer_printf(&table.out, "#\n# Total Lost Samples: %llu\n#\n",
				 (unsigned long long)report->lost_samples);
	}
	const struct pm_row *last = rows.rows.items + rows.rows.count;
	for (const struct pm_row *first = rows.rows.items, *end; first < last; first = end) {
		for (end = first; end < last && end->context[0] == first->context[0];)
			end++;
		PM_TRY(put_event(&table, first, end));
	}
	return pm_output_flush(output, &table.out);
}
