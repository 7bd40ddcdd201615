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
		place.cells[PM_ASPECT_GRAPH] = 0;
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

static struct pm_error *add_stack(struct pm_rows *rows, enum pass pass, uint32_t id)
{
	struct pm_report *report = rows->report;
	const struct pm_report_stack *stack = pm_interner_bytes(&report->stacks, id);
	uint32_t depth = (uint32_t)((pm_interner_size(&report->stacks, id) - sizeof(*stack)) /
				    sizeof(uint32_t));
	bool from_root = pm_report_starts_at_callers(report);
	bool takes_all = !pm_selection_needs_names(&report->options.selection);
	uint64_t period = report->counts.items[id].period_sum;
	struct pm_row *row;
	if (pm_report_place_at(report, stack->self)->is_selected) {
		PM_TRY(find_row(rows, stack->context, stack->self, &row));
		credit(pass, row,
		       (struct pm_graph_path){ stack->chain + (from_root && depth ? depth - 1 : 0),
					       depth, id, period });
		if (pass == PASS_SUM) {
			pm_count_add(&row->self, report->counts.items[id]);
			pm_count_add(&report->events.items[row->context[0]].shown,
				     report->counts.items[id]);
		}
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

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct pm_report *report = context;
	const struct pm_row *a = first;
	const struct pm_row *b = second;
	int order = PM_COMPARE(a->context[0], b->context[0]);
	order = order ? order : PM_COMPARE(b->period, a->period);
	order = order ? order : PM_COMPARE(b->self.period_sum, a->self.period_sum);
	for (size_t i = 0; !order && i < report->order.count; i++)
		order = compare_values(report, report->order.keys[i], pm_row_value(report, a, i),
				       pm_row_value(report, b, i));
	return order;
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
