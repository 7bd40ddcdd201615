#include "perfdata/side_band.h"

#include "base/parallel.h"

#define BYTES_PER_THREAD (16 * PM_MIB)

struct scan {
	struct pm_reader *reader;
	pm_side_band_visitor *visit;
	void *context;
	pthread_mutex_t turn;
	bool is_over;
};

static struct pm_error *read_turn(struct scan *scan, unsigned worker)
{
	scan->is_over = true; /* which stays if this fails */
	PM_TRY(pm_reader_start_turn(scan->reader, worker));
	struct pm_reading next;
	for (;;) {
		PM_TRY(pm_reader_read(scan->reader, 1, &next));
		if (!next.record)
			break;
		PM_TRY(scan->visit(scan->context, pm_reader_header(scan->reader), next.record));
	}
	scan->is_over = next.has_ended;
	return NULL;
}

static struct pm_error *take_turns(void *context, size_t index PM_UNUSED, unsigned worker)
{
	struct scan *scan = context;
	for (bool is_over = false; !is_over;) {
		pm_reader_read_ahead(scan->reader, worker);
		pm_parallel_lock(&scan->turn);
		struct pm_error *error = scan->is_over ? NULL : read_turn(scan, worker);
		is_over = scan->is_over;
		pthread_mutex_unlock(&scan->turn);
		PM_TRY(error);
	}
	return NULL;
}

struct pm_error *pm_side_band_read(const struct pm_input *original, unsigned jobs,
				   pm_side_band_visitor *visit, void *context,
				   struct pm_sample_span *out_samples)
{
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_input_reopen(original, &input));
	PM_TRY(pm_reader_open(input, &(struct pm_reader_options){ .skips_samples = true },
			      &reader));
	uint64_t done_bytes;
	uint64_t total_bytes;
	pm_reader_progress(reader, &done_bytes, &total_bytes);
	jobs = (unsigned)PM_MIN(PM_MAX(jobs, 1), 1 + total_bytes / BYTES_PER_THREAD);
	PM_TRY(pm_reader_take_turns(reader, jobs));
	struct scan scan = { reader, visit, context, PTHREAD_MUTEX_INITIALIZER };
	PM_TRY(pm_parallel_for(jobs, jobs, take_turns, &scan));
	const struct pm_statistics *statistics = pm_reader_statistics(reader);
	*out_samples =
		(struct pm_sample_span){ statistics->first_sample_ns, statistics->last_sample_ns };
	return NULL;
}
