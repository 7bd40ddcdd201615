/* The interactive page: the files of page/, with the profile between them as JSON. */
#include "format/flamegraph/page_data.h"

/* cmake/dependencies/flamegraph.cmake makes these from page/. */
extern const unsigned char pm_flame_page_markup[];
extern const unsigned char pm_flame_page_style[];
extern const unsigned char pm_flame_page_script[];

static void put_tables(const struct pm_flame *flame, struct pm_json *json)
{
	pm_page_open(json, "series", '[');
	PM_VECTOR_EACH(series, &flame->series) {
		pm_json_open(json, NULL, '[');
		pm_page_put_name(json, NULL, series->event);
		pm_page_put_name(json, NULL, series->unit);
		pm_page_put_name(json, NULL, series->source);
		pm_json_number(json, NULL, series->is_bare);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
	pm_page_open(json, "threads", '[');
	PM_VECTOR_EACH(thread, &flame->threads) {
		pm_json_open(json, NULL, '[');
		pm_page_put_name(json, NULL, thread->name);
		pm_json_signed(json, NULL, thread->pid);
		pm_json_signed(json, NULL, thread->tid);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
	pm_page_open(json, "functions", '[');
	PM_VECTOR_EACH(function, &flame->functions) {
		pm_json_open(json, NULL, '[');
		pm_page_put_name(json, NULL, function->name);
		pm_page_put_name(json, NULL, function->module);
		pm_page_put_name(json, NULL, function->file);
		pm_json_number(json, NULL, function->kind);
		pm_json_close(json, ']');
	}
	pm_json_close(json, ']');
}

/** Each stack: how many frames it shares with the one before, how many follow, and those. */
static void put_stacks(const pm_flame_stacks *stacks, struct pm_json *json)
{
	pm_page_open(json, "stacks", '{');
	pm_page_open_packed(json, "packed");
	size_t nodes = 0;
	struct pm_flame_stack previous = { 0 };
	PM_VECTOR_EACH(stack, stacks) {
		size_t shared = 0;
		while (shared < PM_MIN(previous.depth, stack->depth) &&
		       previous.frames[shared] == stack->frames[shared])
			shared++;
		pm_page_pack(json, shared);
		pm_page_pack(json, stack->depth - shared);
		for (size_t i = shared; i < stack->depth; i++)
			pm_page_pack(json, stack->frames[i]);
		nodes += stack->depth - shared;
		previous = *stack;
	}
	pm_page_close_packed(json);
	pm_json_number(json, "count", stacks->count);
	pm_json_number(json, "nodes", nodes);
	pm_json_close(json, '}');
}

/** Each row: the step from the stack of the row before, thread, series, samples and periods. */
static void put_rows(const struct pm_flame *flame, struct pm_json *json)
{
	pm_page_open(json, "rows", '{');
	pm_json_number(json, "count", flame->rows.count);
	pm_page_open_packed(json, "packed");
	uint32_t stack = 0;
	PM_VECTOR_EACH(row, &flame->rows) {
		pm_page_pack(json, row->stack - stack);
		pm_page_pack(json, row->thread);
		pm_page_pack(json, row->series);
		pm_page_pack(json, row->count.samples);
		pm_page_pack(json, row->count.period_sum);
		stack = row->stack;
	}
	pm_page_close_packed(json);
	pm_json_close(json, '}');
}

static struct pm_error *put_lines(const struct pm_flame *flame, struct pm_source_texts *texts,
				  struct pm_json *json)
{
	pm_page_open(json, "lines", '{');
	pm_json_number(json, "hasText", texts != NULL);
	pm_json_number(json, "hasCalls", !flame->lacks_call_sites);
	PM_TRY(pm_page_put_sites(flame, texts, json));
	put_stacks(&flame->site_stacks, json);
	pm_page_open_packed(json, "ofRows");
	PM_VECTOR_EACH(row, &flame->rows)
		pm_page_pack(json, row->site_stack);
	pm_page_close_packed(json);
	pm_json_close(json, '}');
	return NULL;
}

struct pm_error *pm_flame_put_html(const struct pm_flame *flame, struct pm_source_texts *texts,
				   struct pm_buffer *out)
{
	pm_buffer_text(out, (const char *)pm_flame_page_markup);
	pm_buffer_printf(out, "<style>\n%s</style>\n", (const char *)pm_flame_page_style);
	pm_buffer_text(out, "<script type=\"application/json\" id=\"profile\">");
	struct pm_json json = { out, PM_JSON_COMPACT };
	pm_json_open(&json, NULL, '{');
	put_tables(flame, &json);
	put_stacks(&flame->stacks, &json);
	put_rows(flame, &json);
	if (flame->timeline)
		PM_TRY(pm_page_put_time(flame, &json));
	if (flame->sites.count)
		PM_TRY(put_lines(flame, texts, &json));
	pm_json_break_line(&json);
	pm_page_put_name(&json, "title", flame->title);
	pm_json_number(&json, "isComparison", flame->is_comparison);
	pm_json_number(&json, "hasUntimed", flame->has_untimed);
	pm_json_number(&json, "isAbsolute", flame->compares_amounts);
	pm_json_number(&json, "weighsPeriods", flame->weighs_periods);
	pm_json_number(&json, "mainSeries", flame->main_series);
	pm_json_close(&json, '}');
	pm_buffer_printf(out, "</script>\n<script>\n%s</script>\n",
			 (const char *)pm_flame_page_script);
	return pm_buffer_check(out);
}
