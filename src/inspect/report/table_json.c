/* A table of a report for programs. docs/report.md lists the members. */
#include "inspect/report/table.h"

#include "object/demangle.h"

/** Symbols are spelled as in perf, without the parameters that tell overloads apart. */
static void put_signature(struct pm_table *table, uint32_t cell, const char *symbol,
			  struct pm_json *json)
{
	PM_SCOPED(pm_buffer) full = { 0 };
	if (pm_demangle(pm_report_mangled_name(table->report, cell), PM_NAMES_FULL, &full))
		symbol = pm_buffer_string(&full);
	json->out->failed |= full.failed;
	pm_json_string(json, "signature", symbol);
}

/** perf's columns hold more than their value, such as "[k] " before a symbol. */
static void put_key(struct pm_table *table, const struct pm_row *row, size_t index,
		    struct pm_json *json)
{
	const struct pm_report *report = table->report;
	const struct pm_sort_key *key = report->order.keys[index];
	int32_t id = (int32_t)pm_row_value(report, row, index);
	if (key->subject == PM_KEY_THREAD || key->subject == PM_KEY_PROCESS) {
		pm_json_signed(json, key->name, id);
		pm_json_string(json, key->subject == PM_KEY_THREAD ? "thread" : "process",
			       pm_report_thread_name(report, key->subject, id));
		return;
	}
	const char *text = pm_table_key_text(table, row, index);
	bool has_mode = key->subject <= PM_KEY_DATA &&
			(key->detail == PM_ASPECT_SYMBOL || key->detail == PM_ASPECT_ADDRESS);
	if (key->subject == PM_KEY_CPU || key->subject == PM_KEY_SOCKET)
		pm_json_signed(json, key->name, id);
	else
		pm_json_string(json, key->name, text + (has_mode ? strlen("[.] ") : 0));
	if (key->subject != PM_KEY_CODE || key->detail != PM_ASPECT_SYMBOL)
		return;
	put_signature(table, (uint32_t)id, text + strlen("[.] "), json);
	pm_json_bool(json, "kernel", text[1] == 'k' || text[1] == 'g');
}

static void put_row(struct pm_table *table, const struct pm_row *row, size_t level,
		    struct pm_json *json)
{
	static const char *const modes[] = { "sys_percent", "us_percent", "guest_sys_percent",
					     "guest_us_percent" };
	const struct pm_report *report = table->report;
	pm_json_open_row(json, NULL);
	for (size_t key = 0; key < (report->options.is_hierarchy ? level + 1 : report->order.count);
	     key++)
		put_key(table, row, key, json);
	pm_json_number(json, "samples", row->self.samples);
	pm_json_number(json, "period", row->self.period_sum);
	pm_json_real(json, "percent", pm_row_percent(report, row, row->self.period_sum));
	if (report->has_children) {
		pm_json_number(json, "children_period", row->period);
		pm_json_real(json, "children_percent", pm_row_percent(report, row, row->period));
	}
	for (size_t i = 0; i < PM_COUNTOF(modes); i++) {
		if (pm_columns_have(&report->columns, PM_COLUMN_KERNEL + i))
			pm_json_real(json, modes[i], pm_row_percent(report, row, row->by_mode[i]));
	}
	pm_json_close_row(json);
}

struct pm_error *pm_table_put_json(struct pm_table *table, struct pm_json *json,
				   struct pm_output *output)
{
	const struct pm_report *report = table->report;
	const struct pm_report_event *event = &report->events.items[table->events.items[0]];
	struct pm_stack_count count = report->options.is_relative ? event->shown : event->total;
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "event", event->name);
	pm_json_number(json, "samples", count.samples);
	pm_json_number(json, "period", count.period_sum);
	pm_json_open(json, "rows", '[');
	PM_VECTOR_EACH(line, &table->lines) {
		put_row(table, line->keys, line->level, json);
		PM_TRY(pm_output_drain(output, json->out));
	}
	pm_json_close(json, ']');
	pm_json_close(json, '}');
	return NULL;
}
