#include "base/cursor.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/lines.h"
#include "base/map.h"
#include "base/notes.h"
#include "base/parallel.h"
#include "base/text.h"
#include "test.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_cursor_overrun_sticks_and_reads_as_zero(void **state PM_UNUSED)
{
	struct pm_cursor cursor = pm_cursor_little_endian("\1\2\3\4\5", 5);
	assert_int_equal(pm_cursor_u32(&cursor), 0x04030201);
	assert_null(pm_cursor_array(&cursor, UINT64_C(1) << 61, 8));
	assert_int_equal(pm_cursor_u8(&cursor), 0);
	assert_true(cursor.overrun);

	cursor = pm_cursor_little_endian("\x7e\xe5\x8e\x26no end", 10);
	assert_int_equal(pm_cursor_sleb(&cursor), -2);
	assert_int_equal(pm_cursor_uleb(&cursor), 624485);
	assert_string_equal(pm_cursor_string(&cursor), "");
	assert_true(cursor.overrun);
}

static void a_map_agrees_with_an_array_through_adds_and_removals(void **state PM_UNUSED)
{
	PM_SCOPED(pm_map) map = { 0 };
	uint64_t model[300] = { 0 };
	uint64_t seed = 2;
	for (uint64_t step = 1; step < 20000; step++) {
		uint64_t key = test_random(&seed) % PM_COUNTOF(model);
		model[key] = test_random(&seed) % 2 ? step : 0;
		if (model[key])
			pm_map_entry(&map, key)->number = step;
		else
			pm_map_remove(&map, key);
		key = test_random(&seed) % PM_COUNTOF(model);
		const struct pm_map_entry *entry = pm_map_find(&map, key);
		assert_int_equal(entry ? entry->number : 0, model[key]);
	}
}

static void interned_keys_keep_their_ids_and_addresses(void **state PM_UNUSED)
{
	PM_SCOPED(pm_interner) interner = { 0 };
	uint32_t id;
	assert_ok(pm_interner_add_string(&interner, "first", &id));
	const char *first = pm_interner_string(&interner, id);
	for (uint32_t i = 0; i < 10000; i++) {
		uint32_t key = i % 5000;
		assert_ok(pm_interner_add(&interner, &key, sizeof(key), &id));
		assert_int_equal(id, key + 1);
	}
	assert_ptr_equal(pm_interner_string(&interner, 0), first);
	assert_false(pm_interner_find(&interner, "firs", 4, &id));
}

static void assert_lines(const void *bytes, size_t size, const char *joined)
{
	int fd;
	PM_AUTO(pm_input) input = NULL;
	assert_ok(pm_file_open_temporary(&fd));
	assert_ok(pm_file_write(fd, bytes, size));
	assert_ok(pm_input_adopt(fd, "text", &input));
	PM_SCOPED(pm_lines) lines = { .input = input };
	PM_SCOPED(pm_buffer) found = { 0 };
	for (char *line = ""; line;) {
		assert_ok(pm_lines_next(&lines, &line));
		if (line)
			pm_buffer_printf(&found, "%s|", line);
	}
	assert_string_equal(pm_buffer_string(&found), joined);
}

#define ASSERT_LINES(literal, joined) assert_lines(literal, sizeof(literal) - 1, joined)

static void text_reads_the_same_however_it_was_saved(void **state PM_UNUSED)
{
	ASSERT_LINES("a\n\n x\n", "a|| x|");
	ASSERT_LINES("\xef\xbb\xbf"
		     "a \t\r\n\r\n x",
		     "a|| x|");
	ASSERT_LINES("a\r\r x\r", "a|| x|");
	ASSERT_LINES("\xff\xfex\0\r\0\n\0\xe9\0\x3d\xd8\x00\xde", "x|\xc3\xa9\xf0\x9f\x98\x80|");
	ASSERT_LINES("\xfe\xff\0x\0\n", "x|");
	ASSERT_LINES("\xff\xfe\x3d\xd8x\0", "\xef\xbf\xbdx|");
	ASSERT_LINES("", "");
}

static void a_line_end_may_straddle_two_reads(void **state PM_UNUSED)
{
	for (size_t length = 65533; length < 65538; length++) {
		PM_SCOPED(pm_buffer) text = { 0 };
		PM_SCOPED(pm_buffer) joined = { 0 };
		pm_buffer_fill(&text, 'x', length);
		pm_buffer_text(&text, "\r\ny");
		pm_buffer_fill(&joined, 'x', length);
		pm_buffer_text(&joined, "|y|");
		assert_lines(text.data, text.size, pm_buffer_string(&joined));
	}
}

static void a_surrogate_pair_may_straddle_two_reads(void **state PM_UNUSED)
{
	for (size_t length = 32765; length < 32770; length++) {
		PM_SCOPED(pm_buffer) text = { 0 };
		PM_SCOPED(pm_buffer) joined = { 0 };
		pm_buffer_le16(&text, 0xfeff);
		for (size_t i = 0; i < length; i++)
			pm_buffer_le16(&text, 'x');
		pm_buffer_le32(&text, 0xde00d83d);
		pm_buffer_fill(&joined, 'x', length);
		pm_buffer_text(&joined, "\xf0\x9f\x98\x80|");
		assert_lines(text.data, text.size, pm_buffer_string(&joined));
	}
}

static void a_file_that_shrinks_is_an_error_not_an_end(void **state PM_UNUSED)
{
	int fd;
	PM_AUTO(pm_input) input = NULL;
	assert_ok(pm_file_open_temporary(&fd));
	assert_int_equal(ftruncate(fd, PM_MIB), 0);
	assert_ok(pm_input_adopt(fd, "file", &input));
	assert_int_equal(ftruncate(fd, 100 * PM_KIB), 0);
	PM_SCOPED(pm_buffer) rest = { 0 };
	assert_fails(pm_input_read_rest(input, PM_GIB, &rest), PM_ESYSTEM);
}

static void names_cannot_drive_a_terminal_or_end_a_script(void **state PM_UNUSED)
{
	const char *name = "\x1b[0m\xc2\x9b\xc3\xa9\xc0\xaf</\"\n";
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_text_put_printable(&text, name);
	assert_string_equal(pm_buffer_string(&text),
			    "\\x1b[0m\\xc2\\x9b\xc3\xa9\\xc0\\xaf</\"\\x0a");
	text.size = 0;
	pm_text_put_json(&text, name);
	assert_string_equal(
		pm_buffer_string(&text),
		"\"\\u001b[0m\\u009b\xc3\xa9\xef\xbf\xbd\xef\xbf\xbd\\u003c/\\\"\\u000a\"");
}

static void numbers_are_parsed_whole_and_without_overflow(void **state PM_UNUSED)
{
	uint64_t value = 0;
	assert_true(pm_text_parse_u64("0xFFffffffffffffff", &value));
	assert_int_equal(value, UINT64_MAX);
	const char *const bad[] = { "", "-1", "1 ", "0x", "1e3", "18446744073709551616" };
	for (size_t i = 0; i < PM_COUNTOF(bad); i++)
		assert_false(pm_text_parse_u64(bad[i], &value));
}

static void each_kind_of_note_appears_once_with_its_count(void **state PM_UNUSED)
{
	PM_AUTO(pm_notes) notes = NULL;
	assert_ok(pm_notes_new(&notes));
	for (int i = 5; i > 0; i--) {
		pm_notes_count(notes, PM_NOTE_WARNING, 2, "skipped {count} thing{s}");
		pm_notes_item(notes, PM_NOTE_WARNING, "lacks {count} file{s}", "f%d", i);
	}
	pm_notes_count(notes, PM_NOTE_DAMAGE, 0, "nothing");
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_notes_render(notes, PM_NOTE_WARNING, "> ", false, &text);
	assert_string_equal(
		pm_buffer_string(&text),
		"> lacks 5 files: f1, f2, f3 and 2 more (-v lists all)\n> skipped 10 things\n");
	assert_false(pm_notes_has(notes, PM_NOTE_DAMAGE));
}

static struct pm_error *fail_from_50(void *context PM_UNUSED, size_t index,
				     unsigned worker PM_UNUSED)
{
	return index < 50 ? NULL : pm_error_new(PM_ECORRUPT, "%zu", index);
}

static void a_parallel_loop_reports_its_first_failure(void **state PM_UNUSED)
{
	PM_AUTO(pm_error) error = pm_parallel_for(4, 1000, fail_from_50, NULL);
	assert_string_equal(pm_error_message(error), "50");
}

static struct pm_error *mark_range(void *context, size_t start, size_t end)
{
	uint8_t *marks = context;
	for (size_t i = start; i < end; i++)
		marks[i]++;
	return start < end && end - start <= 7 ? NULL : pm_error_new(PM_ECORRUPT, "bad range");
}

static void parallel_ranges_cover_each_index_once(void **state PM_UNUSED)
{
	for (size_t count = 0; count < 30; count++) {
		uint8_t marks[40] = { 0 };
		assert_null(pm_parallel_for_ranges(3, count, 7, mark_range, marks));
		for (size_t i = 0; i < sizeof(marks); i++)
			assert_int_equal(marks[i], i < count);
	}
}

struct started {
	pthread_barrier_t is_released;
	cpu_set_t allowed;
};

static void *ask_for_processors(void *argument)
{
	struct started *started = argument;
	pthread_barrier_wait(&started->is_released);
	sched_getaffinity(0, sizeof(started->allowed), &started->allowed);
	return NULL;
}

static void assert_thread_gets(const cpu_set_t *processors)
{
	struct started started = { 0 };
	pthread_t thread;
	assert_int_equal(sched_setaffinity(0, sizeof(*processors), processors), 0);
	pthread_barrier_init(&started.is_released, NULL, 2);
	assert_true(pm_parallel_start(&thread, ask_for_processors, &started));
	pthread_barrier_wait(&started.is_released);
	pthread_join(thread, NULL);
	pthread_barrier_destroy(&started.is_released);
	assert_true(CPU_EQUAL(&started.allowed, processors));
}

static void a_thread_may_use_the_processors_of_its_parent_and_no_others(void **state PM_UNUSED)
{
	cpu_set_t all;
	cpu_set_t one;
	assert_int_equal(sched_getaffinity(0, sizeof(all), &all), 0);
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	assert_thread_gets(&one);
	assert_thread_gets(&all);
}

static struct pm_error *do_nothing(void *context PM_UNUSED, size_t index PM_UNUSED,
				   unsigned worker PM_UNUSED)
{
	return NULL;
}

/** For a child process. Its exit status is 0 if it survives. */
static void start_threads_under_a_filter(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { PM_COUNTOF(steps), steps };
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* An emulator has no filters, and then nothing can kill. */
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
	_exit(pm_parallel_for(2, 2, do_nothing, NULL) != NULL);
}

static void threads_start_where_setting_an_affinity_is_fatal(void **state PM_UNUSED)
{
	pid_t child = fork();
	if (!child)
		start_threads_under_a_filter();
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cursor_overrun_sticks_and_reads_as_zero),
		cmocka_unit_test(a_map_agrees_with_an_array_through_adds_and_removals),
		cmocka_unit_test(interned_keys_keep_their_ids_and_addresses),
		cmocka_unit_test(text_reads_the_same_however_it_was_saved),
		cmocka_unit_test(a_line_end_may_straddle_two_reads),
		cmocka_unit_test(a_surrogate_pair_may_straddle_two_reads),
		cmocka_unit_test(a_file_that_shrinks_is_an_error_not_an_end),
		cmocka_unit_test(names_cannot_drive_a_terminal_or_end_a_script),
		cmocka_unit_test(numbers_are_parsed_whole_and_without_overflow),
		cmocka_unit_test(each_kind_of_note_appears_once_with_its_count),
		cmocka_unit_test(a_parallel_loop_reports_its_first_failure),
		cmocka_unit_test(parallel_ranges_cover_each_index_once),
		cmocka_unit_test(threads_start_where_setting_an_affinity_is_fatal),
		cmocka_unit_test(a_thread_may_use_the_processors_of_its_parent_and_no_others),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
