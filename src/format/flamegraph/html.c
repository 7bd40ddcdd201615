/* The interactive page: the files of page/, with the profile between them as JSON. */
#include "base/text.h"
#include "format/flamegraph/flame.h"

/* cmake/dependencies/flamegraph.cmake makes these from page/. */
extern const unsigned char pm_flame_page_markup[];
extern const unsigned char pm_flame_page_style[];
extern const unsigned char pm_flame_page_script[];

static void put_number(struct pm_buffer *out, uint64_t number)
{
	pm_buffer_decimal(out, number, 0, ' ');
	pm_buffer_char(out, ',');
}

static void put_string(struct pm_buffer *out, const char *text)
{
	PM_SCOPED(pm_buffer) printable = { 0 };
	pm_text_put_printable(&printable, text);
	pm_text_put_json(out, pm_buffer_string(&printable));
	out->failed |= printable.failed;
	pm_buffer_char(out, ',');
}

/** Every item is followed by a comma, which the last one loses here. */
static void close_list(struct pm_buffer *out)
{
	if (out->size && out->data[out->size - 1] == ',')
		out->size--;
	pm_buffer_text(out, "],");
}

static void put_tables(const struct pm_flame *flame, struct pm_buffer *out)
{
	pm_buffer_text(out, "\n\"series\":[");
	PM_VECTOR_EACH(series, &flame->series) {
		pm_buffer_char(out, '[');
		put_string(out, series->event);
		put_string(out, series->unit);
		put_string(out, series->source);
		put_number(out, series->is_bare);
		close_list(out);
	}
	close_list(out);
	pm_buffer_text(out, "\n\"threads\":[");
	PM_VECTOR_EACH(thread, &flame->threads) {
		pm_buffer_char(out, '[');
		put_string(out, thread->name);
		pm_buffer_printf(out, "%lld,%lld],", (long long)thread->pid,
				 (long long)thread->tid);
	}
	close_list(out);
	pm_buffer_text(out, "\n\"functions\":[");
	PM_VECTOR_EACH(function, &flame->functions) {
		pm_buffer_char(out, '[');
		put_string(out, function->name);
		put_string(out, function->module);
		put_string(out, function->file);
		put_number(out, function->kind);
		close_list(out);
	}
	close_list(out);
}

/** Each stack: how many frames it shares with the one before, how many follow, and those. */
static void put_stacks(const struct pm_flame *flame, struct pm_buffer *out)
{
	pm_buffer_text(out, "\n\"stacks\":[");
	struct pm_flame_stack previous = { 0 };
	PM_VECTOR_EACH(stack, &flame->stacks) {
		size_t shared = 0;
		while (shared < PM_MIN(previous.depth, stack->depth) &&
		       previous.frames[shared] == stack->frames[shared])
			shared++;
		put_number(out, shared);
		put_number(out, stack->depth - shared);
		for (size_t i = shared; i < stack->depth; i++)
			put_number(out, stack->frames[i]);
		previous = *stack;
	}
	close_list(out);
}

/** Each row: the step from the stack of the row before, thread, series, samples and periods. */
static void put_rows(const struct pm_flame *flame, struct pm_buffer *out)
{
	pm_buffer_text(out, "\n\"rows\":[");
	uint32_t stack = 0;
	PM_VECTOR_EACH(row, &flame->rows) {
		put_number(out, row->stack - stack);
		put_number(out, row->thread);
		put_number(out, row->series);
		put_number(out, row->count.samples);
		put_number(out, row->count.period_sum);
		stack = row->stack;
	}
	close_list(out);
}

struct pm_error *pm_flame_put_html(const struct pm_flame *flame, struct pm_buffer *out)
{
	pm_buffer_text(out, (const char *)pm_flame_page_markup);
	pm_buffer_printf(out, "<style>\n%s</style>\n", (const char *)pm_flame_page_style);
	pm_buffer_text(out, "<script type=\"application/json\" id=\"profile\">{");
	put_tables(flame, out);
	put_stacks(flame, out);
	put_rows(flame, out);
	pm_buffer_text(out, "\n\"title\":");
	put_string(out, flame->title);
	pm_buffer_printf(out,
			 "\"isComparison\":%d,\"weighsPeriods\":%d,\"mainSeries\":%u}</script>\n",
			 flame->is_comparison, flame->weighs_periods, flame->main_series);
	pm_buffer_printf(out, "<script>\n%s</script>\n", (const char *)pm_flame_page_script);
	return pm_buffer_check(out);
}
