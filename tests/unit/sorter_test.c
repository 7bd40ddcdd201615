/* The sorter and its runs, fed as the reader feeds them and compared with a plain stable sort. */
#include "perfdata/reader.h"
#include "perfdata/sorter.h"
#include "recording.h"

#include <unistd.h>

/* A sample's tag is its place in the file, which settles ties. */
struct key {
	uint64_t time_ns;
	uint64_t tag;
	uint64_t file_off;
};

struct bench {
	struct pm_packer recording;
	PM_VECTOR(struct key) written;
	PM_VECTOR(struct key) sorted;
	PM_VECTOR(size_t) sorted_at_marker; /* how many had come out after each round marker */
	struct pm_input *input;
	struct pm_reader *reader;
	struct pm_block_pool pool;
	struct pm_sorter sorter;
	uint64_t peak_bytes;
};

static void bench_fini(struct bench *bench)
{
	pm_sorter_fini(&bench->sorter);
	assert_int_equal(bench->sorter.store.resident_bytes, 0);
	assert_int_equal(bench->pool.live_bytes, 0);
	pm_block_pool_fini(&bench->pool);
	pm_reader_close(bench->reader);
	pm_input_close(bench->input);
	pm_packer_fini(&bench->recording);
	PM_VECTOR_FINI(&bench->written);
	PM_VECTOR_FINI(&bench->sorted);
	PM_VECTOR_FINI(&bench->sorted_at_marker);
}

static void write_sample(struct bench *bench, uint64_t time_ns, size_t depth)
{
	if (!bench->recording.bytes.size)
		recording_begin(&bench->recording);
	const struct key key = { time_ns, bench->written.count, bench->recording.bytes.size };
	assert_ok(PM_VECTOR_PUSH(&bench->written, key));
	recording_sample(&bench->recording, 1, time_ns, 0x1000, key.tag, depth);
}

/** A time of 0 stands for a round marker. */
static void write_times(struct bench *bench, const uint64_t *times_ns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (times_ns[i])
			write_sample(bench, times_ns[i], 0);
		else
			recording_round(&bench->recording);
	}
}

/** Each round has rising times from each of a few CPUs, which overlap with the round before. */
static void write_random_rounds(struct bench *bench, uint64_t seed, bool has_markers)
{
	for (uint64_t round = 1; round <= 12; round++) {
		for (uint64_t cpus = 1 + test_random(&seed) % 4; cpus; cpus--) {
			uint64_t time_ns = 1000 * round + test_random(&seed) % 900;
			for (uint64_t left = test_random(&seed) % 200; left; left--) {
				time_ns += test_random(&seed) % 6;
				write_sample(bench, time_ns, test_random(&seed) % 100);
			}
		}
		if (has_markers)
			recording_round(&bench->recording);
	}
}

static struct pm_error *drain(struct bench *bench)
{
	for (;;) {
		struct pm_run *run;
		struct pm_run_entry taken[50];
		PM_TRY(pm_sorter_peek(&bench->sorter, &run));
		if (!run)
			return NULL;
		size_t count = pm_sorter_take_samples(&bench->sorter, PM_COUNTOF(taken), taken);
		if (!count)
			PM_TRY(pm_sorter_take(&bench->sorter, &taken[count++]));
		bench->peak_bytes = PM_MAX(bench->peak_bytes, bench->sorter.store.resident_bytes);
		for (size_t i = 0; i < count; i++) {
			struct pm_record record;
			struct pm_sample sample;
			pm_run_record(bench->sorter.store.header, taken[i].run, taken[i].key,
				      &record);
			assert_true(pm_sample_decode(&record, &sample));
			assert_int_equal(record.time_ns, sample.who.time_ns);
			PM_TRY(PM_VECTOR_PUSH(&bench->sorted,
					      (struct key){ record.time_ns, sample.data_vaddr,
							    record.position.file_off }));
		}
	}
}

/** Adds all records. Unless it @may_read_again, the sorter must treat the input as a pipe. */
static void feed(struct bench *bench, uint64_t limit_bytes, bool may_read_again)
{
	bench->input = recording_open(&bench->recording);
	assert_ok(pm_reader_open(bench->input, &(struct pm_reader_options){ .file_order = true },
				 &bench->reader));
	pm_sorter_init(&bench->sorter, pm_reader_header(bench->reader), &bench->pool, limit_bytes);
	for (;;) {
		const struct pm_record *record = NULL;
		assert_ok(pm_reader_next(bench->reader, &record));
		if (!record)
			break;
		if (record->type == PM_RECORD_SAMPLE)
			assert_ok(pm_sorter_add(&bench->sorter, record,
						pm_reader_block(bench->reader),
						may_read_again ? bench->input->fd : -1));
		if (record->type != PM_RECORD_FINISHED_ROUND)
			continue;
		assert_ok(pm_sorter_end_round(&bench->sorter));
		assert_ok(drain(bench));
		assert_ok(PM_VECTOR_PUSH(&bench->sorted_at_marker, bench->sorted.count));
	}
	assert_ok(pm_sorter_end_input(&bench->sorter));
}

static int compare_keys(const void *first, const void *second)
{
	const struct key *a = first;
	const struct key *b = second;
	return a->time_ns != b->time_ns ? PM_COMPARE(a->time_ns, b->time_ns) :
					  PM_COMPARE(a->tag, b->tag);
}

static void assert_sorts(struct bench *bench, uint64_t limit_bytes, bool may_read_again)
{
	feed(bench, limit_bytes, may_read_again);
	assert_ok(drain(bench));
	PM_VECTOR_SORT(&bench->written, compare_keys);
	assert_int_equal(bench->sorted.count, bench->written.count);
	assert_int_equal(memcmp(bench->sorted.items, bench->written.items,
				bench->written.count * sizeof(struct key)),
			 0);
}

static void a_marker_releases_up_to_the_newest_of_the_round_before(void **state PM_UNUSED)
{
	static const uint64_t times_ns[] = { 1, 2, 2, 3, 0, 5, 6, 3, 4, 0, 7, 8, 5, 7, 0 };
	PM_SCOPED(bench) bench = { 0 };
	write_times(&bench, times_ns, PM_COUNTOF(times_ns));
	assert_sorts(&bench, PM_GIB, true);
	assert_int_equal(bench.sorted_at_marker.items[0], 0);
	assert_int_equal(bench.sorted_at_marker.items[1], 5);
	assert_int_equal(bench.sorted_at_marker.items[2], 9);
}

static void a_made_up_time_releases_nothing_early(void **state PM_UNUSED)
{
	static const uint64_t times_ns[] = { 1, PM_FIRST_FAKE_TIME_NS, 0, 5, 0, 3, 0 };
	PM_SCOPED(bench) bench = { 0 };
	write_times(&bench, times_ns, PM_COUNTOF(times_ns));
	assert_sorts(&bench, PM_GIB, true);
	assert_int_equal(bench.sorted_at_marker.items[1], 1);
}

static void ties_keep_file_order_across_runs(void **state PM_UNUSED)
{
	PM_SCOPED(bench) bench = { 0 };
	for (size_t i = 0; i < 3000; i++)
		write_sample(&bench, 3 - i % 3, 60);
	assert_sorts(&bench, PM_GIB, true);
	assert_true(bench.sorter.runs_sealed > 4);
}

static void any_limit_gives_the_order_of_a_stable_sort(void **state PM_UNUSED)
{
	static const uint64_t limits_bytes[] = { PM_GIB, PM_MIB, 64 * PM_KIB };
	for (uint64_t seed = 0; seed < 24; seed++) {
		PM_SCOPED(bench) bench = { 0 };
		uint64_t limit_bytes = limits_bytes[seed % 3];
		bool may_read_again = seed & 4;
		write_random_rounds(&bench, seed, seed & 8);
		assert_sorts(&bench, limit_bytes, may_read_again);
		bool has_spilled = bench.sorter.store.scratch_size;
		if (may_read_again || limit_bytes != PM_MIB)
			assert_int_equal(has_spilled, !may_read_again && limit_bytes < PM_MIB);
	}
}

static void memory_is_bounded_when_all_runs_overlap(void **state PM_UNUSED)
{
	for (int may_read_again = 0; may_read_again < 2; may_read_again++) {
		PM_SCOPED(bench) bench = { 0 };
		uint64_t seed = 7;
		while (bench.recording.bytes.size < 8 * PM_MIB)
			write_sample(&bench, 1 + test_random(&seed) % 5000, 250);
		assert_sorts(&bench, PM_MIB, may_read_again);
		assert_between(bench.peak_bytes, PM_MIB / 2, 3 * PM_MIB);
	}
}

static void a_file_that_shrinks_under_the_sorter_is_an_error(void **state PM_UNUSED)
{
	PM_SCOPED(bench) bench = { 0 };
	write_random_rounds(&bench, 1, false);
	feed(&bench, 64 * PM_KIB, true);
	assert_int_equal(ftruncate(bench.input->fd, 4096), 0);
	assert_fails(drain(&bench), PM_ESYSTEM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_marker_releases_up_to_the_newest_of_the_round_before),
		cmocka_unit_test(a_made_up_time_releases_nothing_early),
		cmocka_unit_test(ties_keep_file_order_across_runs),
		cmocka_unit_test(any_limit_gives_the_order_of_a_stable_sort),
		cmocka_unit_test(memory_is_bounded_when_all_runs_overlap),
		cmocka_unit_test(a_file_that_shrinks_under_the_sorter_is_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
