/* The public API on the example recording, whose counts the end-to-end tests check with perf. */
#include "test.h"

#include <perfmill/perfmill.h>

#define RECORDING SOURCE_DIR "/examples/primes/perf.data"
#define SYMFS "symfs=" SOURCE_DIR "/examples/primes/root"

static void options_may_be_older_or_newer_than_the_library(void **state PM_UNUSED)
{
	struct pm_records *records = NULL;
	struct {
		struct pm_options known;
		uint64_t later;
	} options = { .known = { .size = sizeof(options) } };
	assert_ok(pm_records_open(RECORDING, &options.known, &records));
	pm_records_close(records);
	options.later = 1;
	assert_fails(pm_records_open(RECORDING, &options.known, &records), PM_EUNSUPPORTED);
	options.known.settings = (const char *const[]){ "no-such-setting", NULL };
	options.known.size = sizeof(options.known);
	assert_fails(pm_records_open(RECORDING, &options.known, &records), PM_EUSAGE);
	options.known.size = sizeof(options.known.size);
	assert_ok(pm_records_open(RECORDING, &options.known, &records));
	pm_records_close(records);
	options.known.size = 0;
	assert_fails(pm_records_open(RECORDING, &options.known, &records), PM_EUSAGE);
}

static void peeking_finds_each_stored_record_and_does_not_disturb_reading(void **state PM_UNUSED)
{
	struct pm_records *records;
	const struct pm_raw_record *record;
	size_t peeked = 0;
	assert_ok(pm_records_open(RECORDING, NULL, &records));
	assert_fails(pm_records_peek(records, 0, &record), PM_ECORRUPT);
	assert_fails(pm_records_peek(records, UINT64_MAX, &record), PM_ECORRUPT);
	for (uint64_t last_ns = 0;; peeked++) {
		assert_ok(pm_records_next(records, &record));
		if (!record)
			break;
		assert_true(!record->time_ns || record->time_ns >= last_ns);
		last_ns = PM_MAX(last_ns, record->time_ns);
		const char *stored_type = record->is_compressed ? "COMPRESSED" : record->type_name;
		assert_ok(pm_records_peek(records, record->file_offset, &record));
		assert_string_equal(record->type_name, stored_type);
	}
	assert_true(peeked > 100);
	pm_records_close(records);
}

static void samples_have_whole_stacks_with_inline_frames(void **state PM_UNUSED)
{
	const struct pm_options options = { sizeof(options), (const char *const[]){ SYMFS, NULL } };
	struct pm_samples *samples;
	size_t inlined = 0;
	assert_ok(pm_samples_open(RECORDING, &options, &samples));
	for (;;) {
		const struct pm_resolved_sample *sample;
		assert_ok(pm_samples_next(samples, &sample));
		if (!sample)
			break;
		assert_string_equal(sample->comm, "primes");
		assert_false(sample->is_truncated);
		assert_string_equal(sample->frames[sample->frame_count - 1]->function, "_start");
		if (!sample->frames[0]->is_inlined)
			continue;
		inlined++;
		assert_string_equal(sample->frames[0]->function, "divides");
		assert_int_equal(sample->frames[0]->line, 9);
		assert_string_equal(sample->frames[1]->function, "is_prime");
		assert_int_equal(sample->frames[1]->line, 15);
	}
	assert_true(inlined > 0);
	pm_samples_close(samples);
}

static void count_warnings(void *count, enum pm_message_kind kind, const char *text)
{
	*(int *)count += kind == PM_MESSAGE_WARNING && strstr(text, "cannot find");
}

static void what_is_missing_reaches_the_callback_once(void **state PM_UNUSED)
{
	int count = 0;
	const struct pm_options options = { sizeof(options),
					    (const char *const[]){
						    "to=folded", "symfs=" SOURCE_DIR "/src", NULL },
					    count_warnings, &count };
	assert_ok(pm_convert((const char *const[]){ RECORDING }, 1, "/dev/null", &options));
	assert_int_equal(count, 1);
	assert_fails(pm_convert(NULL, 0, "/dev/null", &options), PM_EUSAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
		cmocka_unit_test(peeking_finds_each_stored_record_and_does_not_disturb_reading),
		cmocka_unit_test(samples_have_whole_stacks_with_inline_frames),
		cmocka_unit_test(what_is_missing_reaches_the_callback_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
