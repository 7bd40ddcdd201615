/* A table of a report as `perf report --stdio` lays it out. */
#include "base/text.h"
#include "inspect/report/table.h"

#define PERCENT_WIDTH 8
#define COUNT_WIDTH 12
#define LEVEL_INDENT 3
/* One huge name must not pad every row. */
#define MAX_PADDED_WIDTH 1024

struct column {
	struct pm_column shows;
	size_t event; /* in the table's list */
	const char *title;
	size_t width;
	bool is_cut; /* to a width of the user's */
};

struct printer {
	struct pm_table *table;
	const struct pm_report *report;
	PM_VECTOR(struct column) columns;
	struct pm_buffer title; /* of a hierarchy's one column of keys */
	struct pm_buffer *out;
	struct pm_grapher grapher;
};

static void printer_fini(struct printer *printer)
{
	PM_VECTOR_FINI(&printer->columns);
	pm_buffer_fini(&printer->title);
	pm_grapher_fini(&printer->grapher);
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
	for (size_t i = 0; i < report->order.count && !report->options.is_hierarchy; i++) {
		if (!only_value(report, report->order.keys[i]))
			return only_value(report, key) != NULL;
	}
	return false;
}

void pm_report_put_comments(const struct pm_report *report, struct pm_buffer *out)
{
	for (size_t i = 0; i < report->order.count; i++) {
		const struct pm_sort_key *key = report->order.keys[i];
		if (is_elided(report, key)) {
			pm_buffer_printf(out, "# %s: ", key->name);
			pm_text_put_printable(out, only_value(report, key));
			pm_buffer_char(out, '\n');
		}
	}
	pm_buffer_printf(out, "#\n# Total Lost Samples: %llu\n#\n",
			 (unsigned long long)report->lost_samples);
}

/** Lends the text of a cell until the next call. */
static const char *cell_text(struct printer *printer, const struct column *column,
			     const struct pm_table_line *line)
{
	const struct pm_report *report = printer->report;
	enum pm_column_kind kind = column->shows.kind;
	if (kind == PM_COLUMN_KEY)
		return pm_table_key_text(printer->table, line->keys,
					 report->options.is_hierarchy ? line->level :
									column->shows.key);
	const struct pm_row *row = line->rows[column->event];
	uint64_t amount = row ? pm_row_amount(row, kind) : 0;
	struct pm_buffer *cell = &printer->table->cell;
	cell->size = 0;
	if (kind < PM_COLUMN_SAMPLES)
		pm_buffer_printf(cell, "%.2f%%", row ? pm_row_percent(report, row, amount) : 0);
	else
		pm_buffer_decimal(cell, amount, 0, ' ');
	return pm_buffer_string(cell);
}

/** @given_width is the user's, or 0. */
static struct pm_error *add_column(struct printer *printer, struct column column,
				   size_t given_width)
{
	column.width = PM_MAX(column.width, strlen(column.title));
	PM_VECTOR_EACH(line, &printer->table->lines) {
		if (column.shows.kind >= PM_COLUMN_SAMPLES)
			column.width =
				PM_MAX(column.width, strnlen(cell_text(printer, &column, line),
							     MAX_PADDED_WIDTH));
	}
	column.is_cut = given_width;
	column.width = given_width ? given_width : column.width;
	return PM_VECTOR_PUSH(&printer->columns, column);
}

static struct pm_error *add_amounts(struct printer *printer, struct pm_column shows,
				    size_t given_width)
{
	static const char *const titles[] = { "Children",  "Overhead",	"sys",	   "usr",
					      "guest sys", "guest usr", "Samples", "Period" };
	bool is_self = shows.kind == PM_COLUMN_SELF && printer->report->has_children;
	for (size_t event = 0; event < printer->table->events.count; event++) {
		/* As in perf, the columns of a group have one title, above the last. */
		bool is_last = event + 1 == printer->table->events.count ||
			       printer->report->options.separator;
		const struct column column = { shows, event,
					       !is_last ? "" :
					       is_self	? "Self" :
							  titles[shows.kind],
					       shows.kind < PM_COLUMN_SAMPLES ? PERCENT_WIDTH :
										COUNT_WIDTH };
		PM_TRY(add_column(printer, column, given_width));
	}
	return NULL;
}

static struct pm_error *choose_columns(struct printer *printer)
{
	const struct pm_report *report = printer->report;
	const struct pm_report_options *options = &report->options;
	for (size_t i = 0; i < report->columns.count; i++) {
		struct pm_column shows = report->columns.items[i];
		size_t given_width = i < options->widths.count ? options->widths.items[i] : 0;
		const struct pm_sort_key *key = report->order.keys[shows.key];
		const char *title = pm_sort_key_title(key, report->architecture);
		if (shows.kind != PM_COLUMN_KEY)
			PM_TRY(add_amounts(printer, shows, given_width));
		else if (!options->is_hierarchy && !is_elided(report, key))
			PM_TRY(add_column(printer,
					  (struct column){ shows, 0, title, key->least_width },
					  given_width));
	}
	if (!options->is_hierarchy)
		return NULL;
	for (size_t i = 0; i < report->order.count; i++) {
		const char *title = pm_sort_key_title(report->order.keys[i], report->architecture);
		pm_buffer_printf(&printer->title, "%s%s", i ? " / " : "",
				 title + strspn(title, " "));
	}
	struct column keys = { { PM_COLUMN_KEY } };
	PM_TRY(pm_buffer_to_string(&printer->title, &keys.title));
	return add_column(printer, keys, 0);
}

/** With a separator of the user's, a name's own become dots, so that each line splits alike. */
static void put_separated(struct printer *printer, const struct column *column, const char *text)
{
	const char *separator = printer->report->options.separator;
	pm_buffer_text(printer->out, column == printer->columns.items ? "" : separator);
	for (text += strspn(text, " "); *text; text++)
		pm_buffer_char(printer->out,
			       column->shows.kind == PM_COLUMN_KEY && *text == *separator ? '.' :
											    *text);
}

/** Never in the middle of a character. */
static size_t cut_length(const char *text, size_t width)
{
	size_t length = strnlen(text, width);
	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	return length;
}

static void put_cell(struct printer *printer, const struct column *column, const char *text,
		     bool is_title)
{
	if (printer->report->options.separator) {
		put_separated(printer, column, text);
		return;
	}
	bool is_key = column->shows.kind == PM_COLUMN_KEY;
	size_t length = column->is_cut && (is_key || is_title) ? cut_length(text, column->width) :
								 strlen(text);
	size_t padding = column->width - PM_MIN(length, column->width);
	bool is_last = column == printer->columns.items + printer->columns.count - 1;
	pm_buffer_fill(printer->out, ' ',
		       (column == printer->columns.items ? 0 : 2) + (is_key ? 0 : padding));
	pm_buffer_bytes(printer->out, text, length);
	if (is_key && (is_title || !is_last))
		pm_buffer_fill(printer->out, ' ', padding);
}

static void put_titles(struct printer *printer)
{
	struct pm_buffer *out = printer->out;
	pm_buffer_text(out, "#\n# ");
	PM_VECTOR_EACH(column, &printer->columns)
		put_cell(printer, column, column->title, true);
	pm_buffer_char(out, '\n');
	if (printer->report->options.separator)
		return;
	PM_VECTOR_EACH(column, &printer->columns) {
		pm_buffer_text(out, column == printer->columns.items ? "# " : "  ");
		pm_buffer_fill(out, '.', column->width);
	}
	pm_buffer_text(out, "\n#\n");
}

static void put_events(struct printer *printer)
{
	const struct pm_table *table = printer->table;
	bool is_group = table->events.count > 1;
	pm_buffer_text(printer->out, is_group ? "events 'group { " : "event '");
	PM_VECTOR_EACH(event, &table->events) {
		pm_buffer_text(printer->out, event == table->events.items ? "" : ", ");
		pm_text_put_printable(printer->out, printer->report->events.items[*event].name);
	}
	pm_buffer_text(printer->out, is_group ? " }'" : "'");
}

static void put_summary(struct printer *printer)
{
	const struct pm_report *report = printer->report;
	struct pm_buffer *out = printer->out;
	struct pm_stack_count count = { 0 };
	PM_VECTOR_EACH(id, &printer->table->events) {
		const struct pm_report_event *event = &report->events.items[*id];
		pm_count_add(&count, report->options.is_relative ? event->shown : event->total);
	}
	const char *unit = " KMG";
	for (; count.samples > 1000 && unit[1]; unit++)
		count.samples /= 1000;
	pm_buffer_printf(out, "# Samples: %llu%c of ", (unsigned long long)count.samples, *unit);
	put_events(printer);
	pm_buffer_printf(out, "\n# %s %llu\n",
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

/** In a group, the graph is that of the first event. */
static struct pm_error *put_line(struct printer *printer, const struct pm_table_line *line)
{
	pm_buffer_fill(printer->out, ' ',
		       (printer->report->options.separator ? 0 : 2) + LEVEL_INDENT * line->level);
	PM_VECTOR_EACH(column, &printer->columns)
		put_cell(printer, column, cell_text(printer, column, line), false);
	pm_buffer_char(printer->out, '\n');
	const struct pm_row *row = line->rows[0];
	if (row && row->paths)
		PM_TRY(pm_grapher_draw(&printer->grapher, row->paths, row->path_count, row->period,
				       pm_row_event_period(printer->report, row)));
	return pm_output_drain(printer->grapher.output, printer->out);
}

struct pm_error *pm_table_put_text(struct pm_table *table, struct pm_buffer *out,
				   struct pm_output *output)
{
	const struct pm_report *report = table->report;
	PM_SCOPED(printer) printer = { table, report, .out = out,
				       .grapher = { report, pm_report_starts_at_callers(report),
						    output, out } };
	PM_TRY(choose_columns(&printer));
	if (!report->options.is_quiet) {
		put_summary(&printer);
		put_titles(&printer);
	}
	PM_VECTOR_EACH(line, &table->lines)
		PM_TRY(put_line(&printer, line));
	pm_buffer_text(out, "\n\n");
	return NULL;
}
