#include "inspect/report/table.h"

static bool reaches_limit(const struct pm_report *report, const struct pm_row *row)
{
	return row && pm_row_percent(report, row, row->period) >= report->options.least_percent;
}

static struct pm_error *add_line(struct pm_table *table, const struct pm_row *row, size_t level)
{
	const struct pm_row **rows = (const struct pm_row **)pm_arena_allocate(
		&table->arena, table->events.count * sizeof(*rows));
	PM_TRY_ALLOC(rows);
	memset((void *)rows, 0, table->events.count * sizeof(*rows));
	rows[0] = table->events.count == 1 ? row : NULL;
	return PM_VECTOR_PUSH(&table->lines, (struct pm_table_line){ row, rows, level });
}

static int compare_all_keys(const void *a, const void *b, void *context)
{
	const struct pm_report *report = context;
	return pm_rows_compare_keys(report, a, b, report->order.count);
}

/** By the first event, and where that has no row, by the next. */
static int compare_joined(const void *first, const void *second, void *context)
{
	const struct pm_table *table = context;
	const struct pm_table_line *a = first;
	const struct pm_table_line *b = second;
	size_t event = 0;
	while (!a->rows[event] && !b->rows[event])
		event++;
	if (!a->rows[event] || !b->rows[event])
		return a->rows[event] ? -1 : 1;
	return pm_rows_compare(table->report, a->rows[event], b->rows[event]);
}

static struct pm_error *join_events(struct pm_table *table, struct pm_row *rows, size_t count)
{
	const struct pm_report *report = table->report;
	pm_sort_with(rows, count, sizeof(*rows), compare_all_keys, (void *)report);
	for (size_t first = 0, end; first < count; first = end) {
		bool is_shown = false;
		for (end = first;
		     end < count && !compare_all_keys(&rows[first], &rows[end], (void *)report);
		     end++)
			is_shown |= reaches_limit(report, &rows[end]);
		if (!is_shown)
			continue;
		PM_TRY(add_line(table, &rows[first], 0));
		for (const struct pm_row *row = rows + first; row < rows + end; row++) {
			size_t event = 0;
			while (table->events.items[event] != row->context[0])
				event++;
			table->lines.items[table->lines.count - 1].rows[event] = row;
		}
	}
	pm_sort_with(table->lines.items, table->lines.count, sizeof(struct pm_table_line),
		     compare_joined, table);
	return NULL;
}

/** Rows that have the same keys up to some level. */
struct branch {
	struct pm_row *sum;
	const struct pm_row *rows;
	size_t count;
};

static int compare_branches(const void *a, const void *b, void *report)
{
	return pm_rows_compare(report, ((const struct branch *)a)->sum,
			       ((const struct branch *)b)->sum);
}

static void add_up(struct pm_row *sum, const struct pm_row *row)
{
	pm_count_add(&sum->self, row->self);
	sum->period = pm_saturating_add(sum->period, row->period);
	for (size_t i = 0; i < PM_COUNTOF(sum->by_mode); i++)
		sum->by_mode[i] = pm_saturating_add(sum->by_mode[i], row->by_mode[i]);
}

/** @rows are in the order of their keys. */
static struct pm_error *add_level(struct pm_table *table, const struct pm_row *rows, size_t count,
				  size_t level)
{
	const struct pm_report *report = table->report;
	PM_AUTO_FREE PM_VECTOR(struct branch) branches = { 0 };
	for (size_t first = 0, end; first < count; first = end) {
		struct pm_row *sum = pm_arena_copy(&table->arena, &rows[first], sizeof(*sum));
		PM_TRY_ALLOC(sum);
		for (end = first + 1;
		     end < count && !pm_rows_compare_keys(report, sum, &rows[end], level + 1);
		     end++)
			add_up(sum, &rows[end]);
		if (reaches_limit(report, sum))
			PM_TRY(PM_VECTOR_PUSH(&branches,
					      (struct branch){ sum, &rows[first], end - first }));
	}
	pm_sort_with(branches.items, branches.count, sizeof(struct branch), compare_branches,
		     (void *)report);
	PM_VECTOR_EACH(branch, &branches) {
		PM_TRY(add_line(table, branch->sum, level));
		if (level + 1 == report->order.count)
			continue;
		branch->sum->paths = NULL;
		PM_TRY(add_level(table, branch->rows, branch->count, level + 1));
	}
	return NULL;
}

struct pm_error *pm_table_init(struct pm_table *table, struct pm_row **next, struct pm_row *end)
{
	const struct pm_report *report = table->report;
	const struct pm_report_event *events = report->events.items;
	struct pm_row *rows = *next;
	uint32_t leader = events[rows->context[0]].table;
	while (*next < end && events[(*next)->context[0]].table == leader)
		++*next;
	size_t count = (size_t)(*next - rows);
	for (uint32_t event = 0; event < report->events.count; event++) {
		if (events[event].table == leader &&
		    (events[event].total.samples || event == rows->context[0]))
			PM_TRY(PM_VECTOR_PUSH(&table->events, event));
	}
	if (table->events.count > 1)
		return join_events(table, rows, count);
	if (report->options.is_hierarchy) {
		pm_sort_with(rows, count, sizeof(*rows), compare_all_keys, (void *)report);
		return add_level(table, rows, count, 0);
	}
	for (const struct pm_row *row = rows; row < rows + count; row++) {
		if (reaches_limit(report, row))
			PM_TRY(add_line(table, row, 0));
	}
	return NULL;
}

void pm_table_fini(struct pm_table *table)
{
	PM_VECTOR_FINI(&table->events);
	PM_VECTOR_FINI(&table->lines);
	pm_arena_fini(&table->arena);
	pm_buffer_fini(&table->cell);
}

const char *pm_table_key_text(struct pm_table *table, const struct pm_row *row, size_t index)
{
	const struct pm_report *report = table->report;
	const struct pm_sort_key *key = report->order.keys[index];
	uint64_t value = pm_row_value(report, row, index);
	if (!pm_sort_key_is_number(key))
		return pm_interner_string(&report->cells, (uint32_t)value);
	table->cell.size = 0;
	pm_sort_key_put_number(key, value, row->self.samples, &table->cell);
	if (key->subject == PM_KEY_THREAD || key->subject == PM_KEY_PROCESS)
		pm_buffer_text(&table->cell,
			       pm_report_thread_name(report, key->subject, (int32_t)value));
	return pm_buffer_string(&table->cell);
}
