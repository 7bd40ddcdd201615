/* The static picture: callers above callees, and neighbours in alphabetical order. */
#include "base/text.h"
#include "format/flamegraph/flame.h"

#include <inttypes.h>
#include <math.h>

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define HEADING_HEIGHT 58
#define LEGEND_HEIGHT 34
#define ROW_HEIGHT 17
#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.3

/* Frames that stand for no function. */
#define WHOLE_PROFILE UINT32_MAX
#define THREAD_NAME (UINT32_MAX - 1)

struct box {
	uint32_t frame;
	const char *name;
	size_t level;
	double left; /* these two as parts of the whole */
	double width;
	uint64_t weights[2]; /* by side; a plain graph has only PM_FLAME_AFTER */
};

struct layout {
	const struct pm_flame *flame;
	bool splits_threads;
	double position;
	double largest_change; /* of any box, in a comparison */
	size_t levels;
	PM_VECTOR(struct pm_flame_row) rows;
	PM_VECTOR(struct box) open; /* the stack of the last row */
	PM_VECTOR(struct box) boxes;
};

static void layout_fini(struct layout *layout)
{
	PM_VECTOR_FINI(&layout->rows);
	PM_VECTOR_FINI(&layout->open);
	PM_VECTOR_FINI(&layout->boxes);
}

static const char *thread_name(const struct pm_flame *flame, const struct pm_flame_row *row)
{
	return flame->threads.items[row->thread].name;
}

static int compare_rows(const void *first, const void *second, void *flame)
{
	const struct pm_flame_row *a = first;
	const struct pm_flame_row *b = second;
	int order = strcmp(thread_name(flame, a), thread_name(flame, b));
	return order ? order : PM_COMPARE(a->stack, b->stack);
}

static struct pm_error *choose_rows(struct layout *layout)
{
	const struct pm_flame *flame = layout->flame;
	PM_VECTOR_EACH(row, &flame->rows) {
		if (!flame->is_comparison && row->series != flame->main_series)
			continue;
		PM_TRY(PM_VECTOR_PUSH(&layout->rows, *row));
		layout->splits_threads |= !flame->is_comparison &&
					  !pm_text_equal(thread_name(flame, row),
							 thread_name(flame, layout->rows.items));
	}
	if (layout->splits_threads)
		pm_sort_with(layout->rows.items, layout->rows.count, sizeof(*layout->rows.items),
			     compare_rows, (void *)flame);
	return NULL;
}

/** In a comparison, each side has half the width, unless their amounts compare. */
static double width_of(const struct pm_flame *flame, uint32_t series, uint64_t weight)
{
	if (!flame->compares_amounts)
		return pm_flame_share(flame, series, weight) / (flame->is_comparison ? 2 : 1);
	double whole = 0;
	PM_VECTOR_EACH(side, &flame->series)
		whole += (double)pm_flame_weight(flame, side->total);
	return (double)weight / whole;
}

static double change_of(const struct pm_flame *flame, const struct box *box)
{
	return width_of(flame, PM_FLAME_AFTER, box->weights[PM_FLAME_AFTER]) -
	       width_of(flame, PM_FLAME_BEFORE, box->weights[PM_FLAME_BEFORE]);
}

static struct pm_error *close_boxes(struct layout *layout, size_t level)
{
	for (; layout->open.count > level; layout->open.count--) {
		struct box box = layout->open.items[layout->open.count - 1];
		box.width = layout->position - box.left;
		if (box.width * (WIDTH - 2 * MARGIN) < NARROWEST_BOX)
			continue;
		layout->levels = PM_MAX(layout->levels, box.level + 1);
		if (layout->flame->is_comparison)
			layout->largest_change = PM_MAX(layout->largest_change,
							fabs(change_of(layout->flame, &box)));
		PM_TRY(PM_VECTOR_PUSH(&layout->boxes, box));
	}
	return NULL;
}

/** Counts @row in the box at @level, which is begun unless the row before has the same one. */
static struct pm_error *enter(struct layout *layout, const struct pm_flame_row *row, size_t level,
			      uint32_t frame, const char *name)
{
	const struct box *last = level < layout->open.count ? &layout->open.items[level] : NULL;
	if (!last || last->frame != frame ||
	    (frame == THREAD_NAME && !pm_text_equal(last->name, name))) {
		PM_TRY(close_boxes(layout, level));
		PM_TRY(PM_VECTOR_PUSH(&layout->open,
				      (struct box){ frame, name, level, layout->position }));
	}
	uint32_t side = layout->flame->is_comparison ? row->series : PM_FLAME_AFTER;
	uint64_t *weight = &layout->open.items[level].weights[side];
	*weight = pm_saturating_add(*weight, pm_flame_weight(layout->flame, row->count));
	return NULL;
}

static struct pm_error *lay_out(struct layout *layout)
{
	const struct pm_flame *flame = layout->flame;
	PM_TRY(choose_rows(layout));
	PM_VECTOR_EACH(row, &layout->rows) {
		size_t level = 0;
		PM_TRY(enter(layout, row, level++, WHOLE_PROFILE, "all"));
		if (layout->splits_threads)
			PM_TRY(enter(layout, row, level++, THREAD_NAME, thread_name(flame, row)));
		const struct pm_flame_stack *stack = &flame->stacks.items[row->stack];
		for (size_t i = 0; i < stack->depth; i++)
			PM_TRY(enter(layout, row, level++, stack->frames[i],
				     flame->functions.items[stack->frames[i] / 2].name));
		PM_TRY(close_boxes(layout, level));
		/* Both sides of a comparison have width, so that what vanished shows. */
		layout->position +=
			width_of(flame, row->series, pm_flame_weight(flame, row->count));
	}
	return close_boxes(layout, 0);
}

/** Appends at most @limit characters of @text as XML character data. */
static void put_text(struct pm_buffer *out, const char *text, size_t limit)
{
	PM_SCOPED(pm_buffer) printable = { 0 };
	pm_text_put_printable(&printable, text);
	const char *next = pm_buffer_string(&printable);
	out->failed |= printable.failed;
	for (size_t count = 1; *next; count++) {
		size_t length = PM_MAX(pm_text_utf8_length(next), 1);
		if (count == limit && next[length]) {
			pm_buffer_text(out, "&#8230;");
			break;
		}
		if (strchr("<>&\"'", *next))
			pm_buffer_printf(out, "&#%d;", *next);
		else if (pm_text_starts_with(next, "\xef\xbf\xbe") ||
			 pm_text_starts_with(next, "\xef\xbf\xbf"))
			pm_buffer_text(out, "&#65533;"); /* valid UTF-8, but not valid XML */
		else
			pm_buffer_bytes(out, next, length);
		next += length;
	}
}

struct color {
	unsigned hue;
	unsigned saturation;
	unsigned lightness;
};

static const struct {
	const char *legend;
	struct color color;
} kinds[] = {
	[PM_FLAME_USER] = { "user", { 18, 90, 68 } },
	[PM_FLAME_KERNEL] = { "kernel", { 200, 70, 70 } },
	[PM_FLAME_JIT] = { "JIT", { 105, 50, 66 } },
	[PM_FLAME_UNNAMED] = { "no name", { 30, 8, 78 } },
	[PM_FLAME_REMARK] = { "cut stack", { 262, 60, 78 } },
	[PM_FLAME_RUNNING] = { "running", { 42, 85, 66 } },
	[PM_FLAME_PREEMPTED] = { "preempted", { 345, 72, 70 } },
	[PM_FLAME_BLOCKED] = { "blocked", { 172, 24, 76 } },
	[PM_FLAME_UNTRACED] = { "untraced", { 262, 20, 66 } },
};
static const struct color neutral = { 220, 14, 86 };
#define INLINED_LIGHTNESS 86

/** @change is from -1 to 1, as a part of the largest change in the picture. */
static struct color change_color(double change)
{
	double strength = pow(fabs(change), 0.7);
	return (struct color){ change > 0 ? 6 : 214, (unsigned)(90 * strength),
			       (unsigned)(88 - 24 * strength) };
}

static struct color box_color(const struct layout *layout, const struct box *box)
{
	const struct pm_flame *flame = layout->flame;
	if (flame->is_comparison)
		return change_color(layout->largest_change > 0 ?
					    change_of(flame, box) / layout->largest_change :
					    0);
	if (box->frame >= THREAD_NAME)
		return neutral;
	enum pm_flame_kind kind = flame->functions.items[box->frame / 2].kind;
	struct color color = kinds[kind].color;
	if (kind > PM_FLAME_REMARK)
		return color;
	unsigned variation = 0;
	for (const char *next = box->name; *next; next++)
		variation = (variation * 31 + (uint8_t)*next) % 65521;
	color.hue += variation % 26;
	if (box->frame % 2)
		color.lightness = INLINED_LIGHTNESS;
	return color;
}

/* Coordinates are written as integers and tenths, since "%f" follows the caller's locale. */
static void put_coordinate(struct pm_buffer *out, const char *attribute, double value)
{
	uint64_t tenths = (uint64_t)(value * 10 + 0.5);
	pm_buffer_printf(out, " %s=\"%" PRIu64 ".%" PRIu64 "\"", attribute, tenths / 10,
			 tenths % 10);
}

static void put_rectangle(struct pm_buffer *out, double x, size_t y, double width,
			  struct color color)
{
	pm_buffer_text(out, "<rect");
	put_coordinate(out, "x", x);
	put_coordinate(out, "width", width);
	pm_buffer_printf(out, " y=\"%zu\" height=\"%d\" rx=\"2\" fill=\"hsl(%u,%u%%,%u%%)\"/>", y,
			 ROW_HEIGHT - 1, color.hue, color.saturation, color.lightness);
}

static void put_weight(const struct pm_flame *flame, uint32_t series, uint64_t weight,
		       struct pm_buffer *out)
{
	pm_buffer_printf(out, "%" PRIu64 " ", weight);
	if (!flame->weighs_periods)
		pm_buffer_printf(out, "sample%s", pm_text_plural(weight));
	else if (pm_text_equal(flame->series.items[series].unit, "count"))
		pm_buffer_text(out, "events");
	else
		put_text(out, flame->series.items[series].unit, SIZE_MAX);
}

static void put_share(const struct pm_flame *flame, uint32_t series, uint64_t weight,
		      struct pm_buffer *out)
{
	put_weight(flame, series, weight, out);
	pm_buffer_printf(out, ", %.2f%%", 100 * pm_flame_share(flame, series, weight));
}

static void put_box(const struct layout *layout, const struct box *box, struct pm_buffer *out)
{
	const struct pm_flame *flame = layout->flame;
	bool is_inlined = box->frame < THREAD_NAME && box->frame % 2;
	double x = MARGIN + box->left * (WIDTH - 2 * MARGIN);
	double width = box->width * (WIDTH - 2 * MARGIN);
	size_t y = HEADING_HEIGHT + box->level * ROW_HEIGHT;
	pm_buffer_text(out, "<g><title>");
	put_text(out, box->name, SIZE_MAX);
	pm_buffer_text(out, " (");
	if (flame->is_comparison) {
		put_share(flame, PM_FLAME_BEFORE, box->weights[PM_FLAME_BEFORE], out);
		pm_buffer_text(out, " &#8594; ");
	}
	put_share(flame, flame->main_series, box->weights[PM_FLAME_AFTER], out);
	pm_buffer_text(out, is_inlined ? ") inlined</title>" : ")</title>");
	put_rectangle(out, x, y, width > 2 ? width - 0.6 : width, box_color(layout, box));
	if (width >= 6 + 3 * CHARACTER_WIDTH) {
		pm_buffer_text(out, is_inlined ? "<text font-style=\"italic\"" : "<text");
		put_coordinate(out, "x", x + 3);
		pm_buffer_printf(out, " y=\"%zu\">", y + 12);
		put_text(out, box->name, (size_t)((width - 6) / CHARACTER_WIDTH));
		pm_buffer_text(out, "</text>");
	}
	pm_buffer_text(out, "</g>\n");
}

static void put_legend_item(struct pm_buffer *out, unsigned *x, size_t y, const char *text,
			    struct color color)
{
	put_rectangle(out, *x, y, ROW_HEIGHT - 1, color);
	pm_buffer_printf(out, "<text class=\"note\" x=\"%u\" y=\"%zu\">%s</text>\n", *x + 21,
			 y + 12, text);
	*x += 40 + 7 * (unsigned)strlen(text);
}

static void put_legend(const struct pm_flame *flame, size_t y, struct pm_buffer *out)
{
	unsigned x = MARGIN;
	if (flame->is_comparison) {
		put_legend_item(out, &x, y, flame->compares_amounts ? "shrank" : "smaller share",
				change_color(-1));
		put_legend_item(out, &x, y, "same", change_color(0));
		put_legend_item(out, &x, y, flame->compares_amounts ? "grew" : "larger share",
				change_color(1));
		return;
	}
	bool is_used[PM_COUNTOF(kinds)] = { 0 };
	PM_VECTOR_EACH(function, &flame->functions)
		is_used[function->kind] = true;
	for (size_t kind = 0; kind < PM_COUNTOF(kinds); kind++) {
		if (is_used[kind])
			put_legend_item(out, &x, y, kinds[kind].legend, kinds[kind].color);
	}
	struct color inlined = kinds[PM_FLAME_USER].color;
	inlined.lightness = INLINED_LIGHTNESS;
	put_legend_item(out, &x, y, "inlined", inlined);
}

static void put_total(const struct pm_flame *flame, uint32_t series, struct pm_buffer *out)
{
	put_weight(flame, series, pm_flame_weight(flame, flame->series.items[series].total), out);
	pm_buffer_text(out, " of ");
	put_text(out, flame->series.items[series].event, SIZE_MAX);
}

static void put_heading(const struct pm_flame *flame, size_t height, struct pm_buffer *out)
{
	pm_buffer_printf(out,
			 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
			 "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\">\n"
			 "<style>.note{fill:#444c56}g:hover rect{stroke:#000}"
			 "@media(prefers-color-scheme:dark){.page{fill:#16181d}.note{fill:#c5cad3}}"
			 "</style>\n"
			 "<rect class=\"page\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
			 "<text class=\"note\" x=\"%d\" y=\"26\" font-size=\"16\" "
			 "font-weight=\"bold\">",
			 WIDTH, height, WIDTH, height, MARGIN);
	put_text(out, flame->title, 120);
	pm_buffer_printf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"44\">", MARGIN);
	if (flame->is_comparison) {
		put_total(flame, PM_FLAME_BEFORE, out);
		pm_buffer_text(out, " &#8594; ");
	}
	put_total(flame, flame->main_series, out);
	pm_buffer_text(out, "</text>\n");
}

struct pm_error *pm_flame_put_svg(const struct pm_flame *flame, struct pm_buffer *out)
{
	PM_SCOPED(layout) layout = { .flame = flame };
	PM_TRY(lay_out(&layout));
	size_t bottom = HEADING_HEIGHT + layout.levels * ROW_HEIGHT;
	put_heading(flame, bottom + LEGEND_HEIGHT, out);
	PM_VECTOR_EACH(box, &layout.boxes)
		put_box(&layout, box, out);
	put_legend(flame, bottom + 9, out);
	pm_buffer_text(out, "</svg>\n");
	return pm_buffer_check(out);
}
