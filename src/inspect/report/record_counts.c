#include "inspect/report/record_counts.h"

#include "base/text.h"
#include "inspect/type_tallies.h"

static struct pm_error *add(pm_sample_counts *samples, size_t event, uint64_t count)
{
	if (event >= samples->count)
		PM_TRY(PM_VECTOR_RESIZE(samples, event + 1));
	samples->items[event] += count;
	return NULL;
}

static struct pm_error *count_sample(void *state, const struct pm_item *item)
{
	return add(state, item->event->index, 1);
}

static struct pm_error *merge(void *context, void *state)
{
	struct pm_record_counts *counts = context;
	const pm_sample_counts *part = state;
	for (size_t event = 0; event < part->count; event++)
		PM_TRY(add(&counts->samples, event, part->items[event]));
	return NULL;
}

/** With a @total, the row also shows its share of that. */
static void put_row(struct pm_buffer *out, const char *name, uint64_t count, uint64_t total)
{
	pm_buffer_printf(out, "%20s events: %10llu", name, (unsigned long long)count);
	if (total)
		pm_buffer_printf(out, "  (%4.1f%%)", 100.0 * (double)count / (double)total);
	pm_buffer_char(out, '\n');
}

static struct pm_error *put_types(struct pm_record_counts *counts,
				  const struct pm_statistics *statistics)
{
	PM_AUTO_FREE pm_type_tallies types = { 0 };
	PM_TRY(pm_type_tallies_init(&types, statistics, counts->shows_empty));
	pm_buffer_text(&counts->text, "\nAggregated stats:\n");
	put_row(&counts->text, "TOTAL", statistics->records, 0);
	PM_VECTOR_EACH(type, &types)
		put_row(&counts->text, type->name, type->records, statistics->records);
	return NULL;
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct pm_record_counts *counts = context;
	struct pm_buffer *out = &counts->text;
	const struct pm_statistics *statistics = pm_reader_statistics(recording->reader);
	PM_TRY(put_types(counts, statistics));
	PM_TRY(PM_VECTOR_RESIZE(&counts->samples, recording->header->events.count));
	PM_VECTOR_EACH(event, &recording->header->events) {
		uint64_t samples = counts->samples.items[(*event)->index];
		struct pm_event_statistics stored = pm_statistics_of_event(statistics, *event);
		if (!samples && !stored.lost_samples && !stored.filtered_samples &&
		    !counts->shows_empty)
			continue;
		pm_text_put_printable(out, (*event)->name);
		pm_buffer_text(out, " stats:\n");
		if (samples)
			put_row(out, "SAMPLE", samples, 0);
		if (stored.lost_samples)
			put_row(out, "LOST_SAMPLES", stored.lost_samples, 0);
		if (stored.filtered_samples)
			put_row(out, "LOST_SAMPLES (BPF)", stored.filtered_samples, 0);
	}
	return NULL;
}

struct pm_consumer pm_count_records(struct pm_record_counts *counts)
{
	return (struct pm_consumer){
		.context = counts,
		.state_size = sizeof(pm_sample_counts),
		.sample = count_sample,
		.state_merge = merge,
		.state_fini = pm_free_indirect,
		.finish = finish,
	};
}

void pm_record_counts_fini(struct pm_record_counts *counts)
{
	PM_VECTOR_FINI(&counts->samples);
	pm_buffer_fini(&counts->text);
}
