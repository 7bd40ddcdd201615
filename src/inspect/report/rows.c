#include "inspect/report/rows.h"

enum pass { PASS_SUM, PASS_COLLECT_PATHS };

void pm_rows_fini(struct pm_rows *rows)
{
	PM_VECTOR_FINI(&rows->rows);
	pm_map_fini(&rows->ids);
	PM_VECTOR_FINI(&rows->codes);
	PM_VECTOR_FINI(&rows->paths);
}

static struct pm_error *number_codes(struct pm_rows *rows)
{
	const struct pm_report *report = rows->report;
	PM_SCOPED(pm_interner) codes = { 0 };
	PM_TRY(PM_VECTOR_RESIZE(&rows->codes, pm_interner_count(&report->places)));
	for (uint32_t id = 0; id < rows->codes.count; id++) {
		struct pm_place place = *pm_report_place_at(report, id);
		place.cells[PM_ASPECT_GRAPH] = place.cells[PM_ASPECT_PARENT] = 0;
		PM_TRY(pm_interner_add(&codes, place.cells, sizeof(place.cells),
				       &rows->codes.items[id]));
	}
	return NULL;
}

static inline struct pm_error *find_row(struct pm_rows *rows, uint32_t context, uint32_t place,
					struct pm_row **out)
{
	uint64_t key = (uint64_t)context << 32 | rows->codes.items[place];
	struct pm_map_entry *entry = pm_map_find(&rows->ids, key);
	if (PM_UNLIKELY(!entry)) {
		const struct pm_row row = { .context = pm_interner_bytes(&rows->report->contexts,
									 context),
					    .place = pm_report_place_at(rows->report, place) };
		PM_TRY_ALLOC(entry = pm_map_entry(&rows->ids, key));
		PM_TRY(PM_VECTOR_PUSH(&rows->rows, row));
		entry->number = rows->rows.count - 1;
	}
	*out = &rows->rows.items[entry->number];
	return NULL;
}

/** A stack counts once in a row, however often it recurses through it. */
static inline void credit(enum pass pass, struct pm_row *row, struct pm_graph_path path)
{
	if (row->last_stack == path.stack + 1)
		return;
	row->last_stack = path.stack + 1;
	if (pass == PASS_SUM) {
		row->period = pm_saturating_add(row->period, path.period);
		row->path_count++;
	} else if (row->paths) {
		row->paths[row->path_count++] = path;
	}
}

static void add_own(struct pm_report *report, struct pm_row *row, enum pm_cpu_mode mode,
		    struct pm_stack_count count)
{
	enum pm_column_kind kind = mode == PM_MODE_KERNEL	? PM_COLUMN_KERNEL :
				   mode == PM_MODE_GUEST_KERNEL ? PM_COLUMN_GUEST_KERNEL :
				   mode == PM_MODE_GUEST_USER	? PM_COLUMN_GUEST_USER :
								  PM_COLUMN_USER;
	uint64_t *part = &row->by_mode[kind - PM_COLUMN_KERNEL];
	*part = pm_saturating_add(*part, mode == PM_MODE_UNKNOWN ? 0 : count.period_sum);
	pm_count_add(&row->self, count);
	pm_count_add(&report->events.items[row->context[0]].shown, count);
}

static void take_from_total(struct pm_report *report, uint32_t context, struct pm_stack_count count)
{
	const uint64_t *event = pm_interner_bytes(&report->contexts, context);
	struct pm_stack_count *total = &report->events.items[*event].total;
	total->samples -= PM_MIN(total->samples, count.samples);
	total->period_sum -= PM_MIN(total->period_sum, count.period_sum);
}

static struct pm_error *add_stack(struct pm_rows *rows, enum pass pass, uint32_t id)
{
	struct pm_report *report = rows->report;
	const struct pm_report_stack *stack = pm_interner_bytes(&report->stacks, id);
	uint32_t depth = (uint32_t)((pm_interner_size(&report->stacks, id) - sizeof(*stack)) /
				    sizeof(uint32_t));
	bool from_root = pm_report_starts_at_callers(report);
	bool takes_all = !pm_selection_needs_names(&report->options.selection) &&
			 !report->options.hides_unnamed && !report->options.symbol_part;
	uint64_t period = report->counts.items[id].period_sum;
	struct pm_row *row;
	const struct pm_place *self = pm_report_place_at(report, stack->self);
	if (self->is_hidden) {
		if (pass == PASS_SUM)
			take_from_total(report, stack->context, report->counts.items[id]);
		return NULL;
	}
	if (self->is_selected) {
		PM_TRY(find_row(rows, stack->context, stack->self, &row));
		credit(pass, row,
		       (struct pm_graph_path){ stack->chain + (from_root && depth ? depth - 1 : 0),
					       depth, id, period });
		if (pass == PASS_SUM)
			add_own(report, row, self->mode, report->counts.items[id]);
	}
	for (uint32_t step = 0; report->has_children && step < depth; step++) {
		const uint32_t *place = &stack->chain[from_root ? depth - 1 - step : step];
		if (!takes_all && !pm_report_place_at(report, *place)->is_selected)
			continue;
		PM_TRY(find_row(rows, stack->context, *place, &row));
		credit(pass, row, (struct pm_graph_path){ place, depth - step, id, period });
	}
	return NULL;
}

static struct pm_error *add_stacks(struct pm_rows *rows, enum pass pass)
{
	for (uint32_t id = 0; id < rows->report->counts.count; id++)
		PM_TRY(add_stack(rows, pass, id));
	return NULL;
}

static bool has_graph(const struct pm_report *report, const struct pm_row *row)
{
	const struct pm_graph_options *graph = &report->options.graph;
	return pm_row_percent(report, row, row->period) >= report->options.least_percent &&
	       (graph->shape == PM_GRAPH_FRACTAL ||
		pm_graph_shows(graph, row->period, pm_row_event_period(report, row)));
}

static struct pm_error *collect_paths(struct pm_rows *rows)
{
	size_t count = 0;
	PM_VECTOR_EACH(row, &rows->rows)
		count += has_graph(rows->report, row) ? row->path_count : 0;
	PM_TRY(PM_VECTOR_RESERVE(&rows->paths, count));
	PM_VECTOR_EACH(row, &rows->rows) {
		if (has_graph(rows->report, row)) {
			row->paths = rows->paths.items + rows->paths.count;
			rows->paths.count += row->path_count;
		}
		row->path_count = 0;
		row->last_stack = 0;
	}
	return add_stacks(rows, PASS_COLLECT_PATHS);
}

static int compare_values(const struct pm_report *report, const struct pm_sort_key *key, uint64_t a,
			  uint64_t b)
{
	if (!pm_sort_key_is_number(key))
		return pm_report_compare_cells(&report->cells, (uint32_t)a, (uint32_t)b);
	/* Ids count up, and among amounts the largest comes first. */
	return key->subject <= PM_KEY_CPU ? PM_COMPARE(a, b) : PM_COMPARE(b, a);
}

static int compare_key(const struct pm_report *report, const struct pm_row *a,
		       const struct pm_row *b, size_t key)
{
	return compare_values(report, report->order.keys[key], pm_row_value(report, a, key),
			      pm_row_value(report, b, key));
}

int pm_rows_compare_keys(const struct pm_report *report, const struct pm_row *a,
			 const struct pm_row *b, size_t key_count)
{
	int order = 0;
	for (size_t key = 0; !order && key < key_count; key++)
		order = compare_key(report, a, b, key);
	return order;
}

int pm_rows_compare(const struct pm_report *report, const struct pm_row *a, const struct pm_row *b)
{
	int order = 0;
	for (size_t i = 0; !order && i < report->ranking.count; i++) {
		const struct pm_column *column = &report->ranking.items[i];
		order = column->kind == PM_COLUMN_KEY ? compare_key(report, a, b, column->key) :
							PM_COMPARE(pm_row_amount(b, column->kind),
								   pm_row_amount(a, column->kind));
	}
	return order;
}

static uint64_t rank_of_table(const struct pm_report *report, const struct pm_row *row)
{
	uint32_t table = report->events.items[row->context[0]].table;
	return report->events.items[table].leads ? 0 : (uint64_t)table + 1;
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct pm_report *report = context;
	const struct pm_row *a = first;
	const struct pm_row *b = second;
	int order = PM_COMPARE(rank_of_table(report, a), rank_of_table(report, b));
	order = order ? order : PM_COMPARE(a->context[0], b->context[0]);
	return order ? order : pm_rows_compare(report, a, b);
}

struct pm_error *pm_rows_build(struct pm_rows *rows)
{
	PM_TRY(number_codes(rows));
	PM_TRY(add_stacks(rows, PASS_SUM));
	if (rows->report->has_graphs)
		PM_TRY(collect_paths(rows));
	pm_sort_with(rows->rows.items, rows->rows.count, sizeof(struct pm_row), compare_rows,
		     rows->report);
	return NULL;
}
