/*
 * The page's time axis. Time is cut into equal *slices*, and a *span* says how much of a row fell
 * into some of them. The slices are made longer until the spans fit a limit, so neither memory nor
 * the page grows with the length of a recording.
 */
#include "format/flamegraph/page_data.h"
#include "profile/timeline.h"

#define MAX_SLICES 20000
#define SHORTEST_SLICE_NS 100
#define SPANS_AT_LEAST 2000000
#define SPANS_PER_ROW 4

struct span {
	uint32_t row;
	uint16_t first;
	uint16_t length;
	struct pm_stack_count count; /* spread evenly over its slices */
};

struct slicing {
	size_t rows;
	uint64_t duration_ns;
	uint64_t slice_ns;
	PM_VECTOR(struct span) spans;
	uint32_t *latest; /* by row: its last span, plus one */
};

static void slicing_fini(struct slicing *slicing)
{
	PM_VECTOR_FINI(&slicing->spans);
	free(slicing->latest);
}

/** The next of 1, 2, 10, 20, 100 and so on. Each is round, and a multiple of the one before. */
static uint64_t longer_slice(uint64_t slice_ns)
{
	uint64_t digit = slice_ns;
	while (digit >= 10)
		digit /= 10;
	return slice_ns * (digit == 1 ? 2 : 5);
}

static uint64_t slice_count(const struct slicing *slicing)
{
	return slicing->duration_ns / slicing->slice_ns + 1;
}

static struct pm_error *add_span(struct slicing *slicing, uint32_t row, uint64_t first,
				 uint64_t length, struct pm_stack_count count)
{
	uint32_t *latest = &slicing->latest[row];
	struct span *span = *latest ? &slicing->spans.items[*latest - 1] : NULL;
	if (span && span->first == first && span->length == length) {
		pm_count_add(&span->count, count);
		return NULL;
	}
	*latest = (uint32_t)slicing->spans.count + 1;
	return PM_VECTOR_PUSH(&slicing->spans,
			      (struct span){ row, (uint16_t)first, (uint16_t)length, count });
}

/** Spreads the periods of @count from @start_ns to @end_ns. Its samples count at the start. */
static struct pm_error *add_stretch(struct slicing *slicing, uint32_t row, uint64_t start_ns,
				    uint64_t end_ns, struct pm_stack_count count)
{
	uint64_t slice_ns = slicing->slice_ns;
	start_ns = PM_MIN(start_ns, slicing->duration_ns);
	end_ns = PM_MIN(end_ns, slice_count(slicing) * slice_ns);
	/* At most three turns: a part of a slice, whole slices, and another part. */
	for (;;) {
		uint64_t first = start_ns / slice_ns;
		uint64_t length = start_ns % slice_ns ? 1 : PM_MAX(end_ns / slice_ns - first, 1);
		uint64_t cut_ns = (first + length) * slice_ns;
		if (end_ns <= cut_ns)
			return add_span(slicing, row, first, length, count);
		struct pm_stack_count part = {
			.samples = length == 1 ? count.samples : 0,
			.period_sum =
				(uint64_t)((double)count.period_sum * (double)(cut_ns - start_ns) /
					   (double)(end_ns - start_ns + 1)),
		};
		PM_TRY(add_span(slicing, row, first, length, part));
		count.samples -= part.samples;
		count.period_sum -= part.period_sum;
		start_ns = cut_ns;
	}
}

static int compare_starts(const void *first, const void *second, void *context)
{
	const struct span *spans = context;
	uint32_t a = *(const uint32_t *)first;
	uint32_t b = *(const uint32_t *)second;
	int order = PM_COMPARE(spans[a].first, spans[b].first);
	if (!order)
		order = PM_COMPARE(spans[a].length, spans[b].length);
	return order ? order : PM_COMPARE(a, b);
}

/** The spans of row r are order[ends[r - 1]] to order[ends[r] - 1], the earliest first. */
struct span_order {
	uint32_t *order;
	uint32_t *ends;
};

static void span_order_fini(struct span_order *sorted)
{
	free(sorted->order);
	free(sorted->ends);
}

static struct pm_error *sort_spans(const struct slicing *slicing, struct span_order *sorted)
{
	struct span *spans = slicing->spans.items;
	uint32_t *order = sorted->order = calloc(slicing->spans.count + 1, sizeof(*order));
	uint32_t *ends = sorted->ends = calloc(slicing->rows + 1, sizeof(*ends));
	PM_TRY_ALLOC(order && ends);
	PM_VECTOR_EACH(span, &slicing->spans)
		ends[span->row + 1]++;
	for (size_t row = 1; row < slicing->rows; row++)
		ends[row] += ends[row - 1];
	for (uint32_t i = 0; i < slicing->spans.count; i++)
		order[ends[spans[i].row]++] = i;
	/* Only a row that several threads share is out of order. */
	for (uint32_t row = 0, start = 0; row < slicing->rows; start = ends[row++]) {
		uint32_t at = start + 1;
		while (at < ends[row] && spans[order[at - 1]].first <= spans[order[at]].first)
			at++;
		if (at < ends[row])
			pm_sort_with(order + start, ends[row] - start, sizeof(*order),
				     compare_starts, spans);
	}
	return NULL;
}

static struct pm_error *coarsen(struct slicing *slicing)
{
	PM_SCOPED(span_order) sorted = { 0 };
	PM_TRY(sort_spans(slicing, &sorted));
	PM_SCOPED(slicing) fine = { .slice_ns = slicing->slice_ns, .spans = slicing->spans };
	memset(&slicing->spans, 0, sizeof(slicing->spans));
	memset(slicing->latest, 0, slicing->rows * sizeof(*slicing->latest));
	if (slice_count(slicing) > 1)
		slicing->slice_ns = longer_slice(slicing->slice_ns);
	for (size_t i = 0; i < fine.spans.count; i++) {
		const struct span *span = &fine.spans.items[sorted.order[i]];
		uint64_t end_ns = pm_saturating_multiply(span->first + span->length, fine.slice_ns);
		PM_TRY(add_stretch(slicing, span->row, span->first * fine.slice_ns, end_ns,
				   span->count));
	}
	return NULL;
}

static struct pm_error *add_thread(struct slicing *slicing, const struct pm_flame *flame,
				   const struct pm_timeline_thread *thread)
{
	uint64_t weight = flame->timeline->sources.items[thread->source].weight;
	size_t limit = SPANS_AT_LEAST + SPANS_PER_ROW * slicing->rows;
	PM_SCOPED(pm_timeline_reader) reader = { flame->timeline, thread };
	for (;;) {
		const struct pm_timed *entry;
		PM_TRY(pm_timeline_next(&reader, &entry));
		if (!entry)
			return NULL;
		if (!pm_timed_is_counted(entry) ||
		    flame->row_of_stack.items[entry->stack] == UINT32_MAX)
			continue;
		const struct pm_stack_count count = { weight, pm_saturating_multiply(entry->period,
										     weight) };
		PM_TRY(add_stretch(slicing, flame->row_of_stack.items[entry->stack], entry->time_ns,
				   pm_timed_end_ns(entry), count));
		while (slicing->spans.count > limit)
			PM_TRY(coarsen(slicing));
	}
}

/**
 * Each row: the number of its spans, and for each twice the step from the start of the one before.
 * That is odd if the span is like the last one written. If not, length, samples and periods follow.
 */
static void put_spans(const struct slicing *slicing, const struct span_order *sorted,
		      struct pm_json *json)
{
	struct span last = { 0 };
	for (uint32_t row = 0, at = 0; row < slicing->rows; row++) {
		pm_page_pack(json, sorted->ends[row] - at);
		for (last.first = 0; at < sorted->ends[row]; at++) {
			const struct span *span = &slicing->spans.items[sorted->order[at]];
			bool is_like_last = span->length == last.length &&
					    span->count.samples == last.count.samples &&
					    span->count.period_sum == last.count.period_sum;
			pm_page_pack(json, 2 * (uint64_t)(span->first - last.first) + is_like_last);
			if (!is_like_last) {
				pm_page_pack(json, span->length);
				pm_page_pack(json, span->count.samples);
				pm_page_pack(json, span->count.period_sum);
			}
			last = *span;
		}
	}
}

struct pm_error *pm_page_put_time(const struct pm_flame *flame, struct pm_json *json)
{
	PM_SCOPED(slicing) slicing = {
		.rows = flame->rows.count,
		/* Only a damaged recording has more, and this keeps every product in range. */
		.duration_ns = PM_MIN(flame->timeline->duration_ns, UINT64_MAX / 16),
		.slice_ns = SHORTEST_SLICE_NS,
		.latest = calloc(flame->rows.count + 1, sizeof(*slicing.latest)),
	};
	PM_TRY_ALLOC(slicing.latest);
	while (slice_count(&slicing) > MAX_SLICES)
		slicing.slice_ns = longer_slice(slicing.slice_ns);
	PM_VECTOR_EACH(thread, &flame->timeline->threads)
		PM_TRY(add_thread(&slicing, flame, thread));
	PM_SCOPED(span_order) sorted = { 0 };
	PM_TRY(sort_spans(&slicing, &sorted));
	pm_page_open(json, "time", '{');
	pm_json_number(json, "sliceNs", slicing.slice_ns);
	pm_json_number(json, "slices", slice_count(&slicing));
	pm_json_number(json, "count", slicing.spans.count);
	pm_page_open_packed(json, "packed");
	put_spans(&slicing, &sorted, json);
	pm_page_close_packed(json);
	pm_json_close(json, '}');
	return NULL;
}
