/* The interactive page: the files of page/, with the profile between them as JSON. */
#include "base/json.h"
#include "base/text.h"
#include "format/flamegraph/flame.h"

/* cmake/dependencies/flamegraph.cmake makes these from page/. */
extern const unsigned char pm_flame_page_markup[];
extern const unsigned char pm_flame_page_style[];
extern const unsigned char pm_flame_page_script[];

static void put_name(struct pm_json *json, const char *key, const char *text)
{
	PM_SCOPED(pm_buffer) printable = { 0 };
	pm_text_put_printable(&printable, text);
	pm_json_string(json, key, pm_buffer_string(&printable));
	json->out->failed |= printable.failed;
}

static void open_table(struct pm_json *json, const char *key)
{
	pm_json_break_line(json);
	pm_json_open(json, key, '[');
}

static void put_tables(const struct pm_flame *flame, struct pm_json *json)
{
	open_table(json, "series");
	PM_VECTOR_EACH(series, &flame->series) {
		pm_json_open(json, NULL, '[');
		put_name(json, NULL, series->event);
		put_name(json, NULL, series->unit);
		put_name(json, NULL, series->source);
		pm_json_number(json, NULL, series->is_bare);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
	open_table(json, "threads");
	PM_VECTOR_EACH(thread, &flame->threads) {
		pm_json_open(json, NULL, '[');
		put_name(json, NULL, thread->name);
		pm_json_signed(json, NULL, thread->pid);
		pm_json_signed(json, NULL, thread->tid);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
	open_table(json, "functions");
	PM_VECTOR_EACH(function, &flame->functions) {
		pm_json_open(json, NULL, '[');
		put_name(json, NULL, function->name);
		put_name(json, NULL, function->module);
		put_name(json, NULL, function->file);
		pm_json_number(json, NULL, function->kind);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
}

/** Each stack: how many frames it shares with the one before, how many follow, and those. */
static void put_stacks(const struct pm_flame *flame, struct pm_json *json)
{
	open_table(json, "stacks");
	struct pm_flame_stack previous = { 0 };
	PM_VECTOR_EACH(stack, &flame->stacks) {
		size_t shared = 0;
		while (shared < PM_MIN(previous.depth, stack->depth) &&
		       previous.frames[shared] == stack->frames[shared])
			shared++;
		pm_json_number(json, NULL, shared);
		pm_json_number(json, NULL, stack->depth - shared);
		for (size_t i = shared; i < stack->depth; i++)
			pm_json_number(json, NULL, stack->frames[i]);
		previous = *stack;
	}
	pm_json_close(json, ']');
}

/** Each row: the step from the stack of the row before, thread, series, samples and periods. */
static void put_rows(const struct pm_flame *flame, struct pm_json *json)
{
	open_table(json, "rows");
	uint32_t stack = 0;
	PM_VECTOR_EACH(row, &flame->rows) {
		pm_json_number(json, NULL, row->stack - stack);
		pm_json_number(json, NULL, row->thread);
		pm_json_number(json, NULL, row->series);
		pm_json_number(json, NULL, row->count.samples);
		pm_json_number(json, NULL, row->count.period_sum);
		stack = row->stack;
	}
	pm_json_close(json, ']');
}

struct pm_error *pm_flame_put_html(const struct pm_flame *flame, struct pm_buffer *out)
{
	pm_buffer_text(out, (const char *)pm_flame_page_markup);
	pm_buffer_printf(out, "<style>\n%s</style>\n", (const char *)pm_flame_page_style);
	pm_buffer_text(out, "<script type=\"application/json\" id=\"profile\">");
	struct pm_json json = { out, PM_JSON_COMPACT };
	pm_json_open(&json, NULL, '{');
	put_tables(flame, &json);
	put_stacks(flame, &json);
	put_rows(flame, &json);
	pm_json_break_line(&json);
	put_name(&json, "title", flame->title);
	pm_json_number(&json, "isComparison", flame->is_comparison);
	pm_json_number(&json, "weighsPeriods", flame->weighs_periods);
	pm_json_number(&json, "mainSeries", flame->main_series);
	pm_json_close(&json, '}');
	pm_buffer_printf(out, "</script>\n<script>\n%s</script>\n",
			 (const char *)pm_flame_page_script);
	return pm_buffer_check(out);
}
