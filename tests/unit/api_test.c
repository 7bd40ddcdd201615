/* The public API on the example recording, whose counts the end-to-end tests check with perf. */
#include "test.h"

#include "base/buffer.h"

#include <perfmill/perfmill.h>

#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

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

static void keep_idle_warnings(void *lines, enum pm_message_kind kind, const char *text)
{
	if (kind == PM_MESSAGE_WARNING && strstr(text, "no effect"))
		pm_buffer_printf(lines, "%s\n", text);
}

static void settings_without_effect_are_accepted_and_named(void **state PM_UNUSED)
{
	PM_SCOPED(pm_buffer) lines = { 0 };
	const char *const settings[] = { "pid=1",  "time=0,1",	    "to=nonsense", "no-kernel",
					 "strict", "sort-memory=8", "jobs=2",	   "labels=comm",
					 "pid=2",  "no-inline",	    "no-unwind",   NULL };
	const struct pm_options options = { sizeof(options), settings, keep_idle_warnings, &lines };
	struct pm_records *records;
	assert_ok(pm_records_open(RECORDING, &options, &records));
	pm_records_close(records);
	struct pm_samples *samples;
	assert_ok(pm_samples_open(RECORDING, &options, &samples));
	pm_samples_close(samples);
	assert_string_equal(pm_buffer_string(&lines),
			    "the setting 'jobs' has no effect on pm_records_open\n"
			    "the setting 'labels' has no effect on pm_records_open\n"
			    "the setting 'no-inline' has no effect on pm_records_open\n"
			    "the setting 'no-kernel' has no effect on pm_records_open\n"
			    "the setting 'no-unwind' has no effect on pm_records_open\n"
			    "the setting 'pid' has no effect on pm_records_open\n"
			    "the setting 'time' has no effect on pm_records_open\n"
			    "the setting 'to' has no effect on pm_records_open\n"
			    "the setting 'jobs' has no effect on pm_samples_open\n"
			    "the setting 'labels' has no effect on pm_samples_open\n"
			    "the setting 'to' has no effect on pm_samples_open\n");
}

static void the_flags_of_the_command_itself_are_no_settings(void **state PM_UNUSED)
{
	const char *const refused[] = { "input=a", "output=b", "quiet", "verbose", "help" };
	for (size_t i = 0; i < PM_COUNTOF(refused); i++) {
		const char *const settings[] = { refused[i], NULL };
		const struct pm_options options = { sizeof(options), settings };
		struct pm_records *records;
		assert_fails(pm_records_open(RECORDING, &options, &records), PM_EUSAGE);
	}
}

enum { RECORD_ATTR = 64, RECORD_TRACING_DATA = 66, RECORD_AUXTRACE = 71 };

static void put_bytes(int fd, const void *bytes, size_t size)
{
	assert_int_equal(write(fd, bytes, size), size);
}

static void put_record(int fd, uint32_t type, uint16_t misc, const void *body, size_t size)
{
	const struct perf_event_header header = { type, misc, (uint16_t)(sizeof(header) + size) };
	put_bytes(fd, &header, sizeof(header));
	put_bytes(fd, body, size);
}

/** Begins a recording in the pipe format, whose samples are an address and a call chain. */
static int begin_recording(char *path, size_t path_size)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);
	assert_true(fd >= 0);
	snprintf(path, path_size, "/proc/self/fd/%d", fd);
	const uint64_t header[] = { 0x32454c4946524550 /* PERFILE2 */, 16 };
	put_bytes(fd, header, sizeof(header));
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
	};
	put_record(fd, RECORD_ATTR, 0, &attr, sizeof(attr));
	return fd;
}

/** @expected has a letter for each frame, k for the kernel's, and a ; after each sample. */
static void assert_stacks(const char *path, const char *setting, const char *expected)
{
	const char *const settings[] = { setting, NULL };
	const struct pm_options options = { sizeof(options), settings };
	PM_SCOPED(pm_buffer) found = { 0 };
	struct pm_samples *samples;
	assert_ok(pm_samples_open(path, &options, &samples));
	for (;;) {
		const struct pm_resolved_sample *sample;
		assert_ok(pm_samples_next(samples, &sample));
		if (!sample)
			break;
		for (size_t i = 0; i < sample->frame_count; i++)
			pm_buffer_char(&found, sample->frames[i]->is_kernel ? 'k' : 'u');
		pm_buffer_char(&found, ';');
	}
	pm_samples_close(samples);
	assert_string_equal(pm_buffer_string(&found), expected);
}

static void no_kernel_leaves_only_user_frames(void **state PM_UNUSED)
{
	const uint64_t kernel = 0xffffffff81000100;
	const uint64_t user = 0x400100;
	const uint64_t both[] = { kernel, 5,	    PERF_CONTEXT_KERNEL, kernel, PERF_CONTEXT_USER,
				  user,	  user + 16 };
	const uint64_t kernel_only[] = { kernel, 2, PERF_CONTEXT_KERNEL, kernel };
	const uint64_t user_only[] = { user, 2, PERF_CONTEXT_USER, user };
	char path[32];
	int fd = begin_recording(path, sizeof(path));
	put_record(fd, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, both, sizeof(both));
	put_record(fd, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, kernel_only,
		   sizeof(kernel_only));
	put_record(fd, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, user_only, sizeof(user_only));
	assert_stacks(path, NULL, "kuu;k;u;");
	assert_stacks(path, "no-kernel", "uu;u;");
	close(fd);
}

static void assert_sizes(const char *path, uint32_t type, uint64_t read, uint64_t peeked)
{
	struct pm_records *records;
	const struct pm_raw_record *record;
	assert_ok(pm_records_open(path, NULL, &records));
	do {
		assert_ok(pm_records_next(records, &record));
		assert_non_null(record);
	} while (record->type != type);
	assert_int_equal(record->size, read);
	assert_ok(pm_records_peek(records, record->file_offset, &record));
	assert_int_equal(record->size, peeked);
	pm_records_close(records);
}

static void peeking_leaves_out_the_payload_that_follows_a_record(void **state PM_UNUSED)
{
	const uint8_t payload[64] = { 0 };
	const uint32_t tracing[2] = { sizeof(payload) };
	const uint64_t aux[5] = { sizeof(payload) };
	char path[32];
	int fd = begin_recording(path, sizeof(path));
	put_record(fd, RECORD_TRACING_DATA, 0, tracing, sizeof(tracing));
	put_bytes(fd, payload, sizeof(payload));
	put_record(fd, RECORD_AUXTRACE, 0, aux, sizeof(aux));
	put_bytes(fd, payload, sizeof(payload));
	assert_sizes(path, RECORD_TRACING_DATA, 16 + sizeof(payload), 16);
	assert_sizes(path, RECORD_AUXTRACE, 48, 48);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
		cmocka_unit_test(peeking_finds_each_stored_record_and_does_not_disturb_reading),
		cmocka_unit_test(samples_have_whole_stacks_with_inline_frames),
		cmocka_unit_test(what_is_missing_reaches_the_callback_once),
		cmocka_unit_test(settings_without_effect_are_accepted_and_named),
		cmocka_unit_test(the_flags_of_the_command_itself_are_no_settings),
		cmocka_unit_test(no_kernel_leaves_only_user_frames),
		cmocka_unit_test(peeking_leaves_out_the_payload_that_follows_a_record),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
