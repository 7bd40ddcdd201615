/* Flags, and the typed fields that they fill. */
#include "test.h"

#include "job/command.h"

enum colour { RED = 3, GREEN = 70000 };

struct sample_options {
	uint8_t before;
	uint16_t small;
	uint8_t after;
	bool is_on;
	enum colour colour;
	const char *text;
	uint64_t bytes;
	uint64_t length_ns;
	pm_string_list words;
	pm_tagged_words steps;
};

static PM_DEFINE_OPTIONS(sample_options, .before = 1, .small = 7, .after = 2, .text = "default");

static const struct pm_keyword colours[] = { { "red", RED }, { "green", GREEN }, { 0 } };

static const struct pm_flag flags[] = {
	{ "small", 0, "N", "", PM_AS_NUMBER(sample_options, small, 5, 65535) },
	{ "on", 0, NULL, "", PM_AS_SWITCH(sample_options, is_on) },
	{ "off", 0, NULL, "", PM_AS_CONSTANT(sample_options, is_on, false) },
	{ "colour", 0, "WORD", "", PM_AS_KEYWORD(sample_options, colour, colours) },
	{ "text", 0, "[TEXT]", "", PM_AS_TEXT(sample_options, text) },
	{ "size", 0, "SIZE", "", PM_AS_SIZE(sample_options, bytes) },
	{ "time", 0, "TIME", "", PM_AS_DURATION(sample_options, length_ns) },
	{ "words", 0, "WORD,...", "", PM_AS_WORDS(sample_options, words, ',') },
	{ "first", 0, "X", "", PM_AS_TAGGED_WORD(sample_options, steps, 1) },
	{ "second", 0, "X", "", PM_AS_TAGGED_WORD(sample_options, steps, 2) },
	{ "ignored" },
	{ 0 },
};

#define SET(name, text) pm_settings_apply(&settings, pm_flag_find(flags, name), text)
#define VALUES PM_OPTIONS(&settings, sample_options)

static void assert_refused(struct pm_error *error, const char *message)
{
	assert_int_equal(pm_error_code(error), PM_EUSAGE);
	assert_string_equal(pm_error_message(error), message);
	pm_error_free(error);
}

static void a_flag_changes_its_own_field_in_its_own_settings(void **state PM_UNUSED)
{
	PM_SCOPED(pm_settings) settings = { 0 };
	PM_SCOPED(pm_settings) others = { 0 };
	assert_int_equal(VALUES->small, 7);
	assert_ok(SET("small", "0xffff"));
	assert_int_equal(VALUES->small, 65535);
	assert_int_equal(VALUES->before, 1);
	assert_int_equal(VALUES->after, 2);
	assert_string_equal(VALUES->text, "default");
	assert_int_equal(PM_OPTIONS(&others, sample_options)->small, 7);
	assert_true(PM_WAS_GIVEN(&settings, sample_options, small));
	assert_false(PM_WAS_GIVEN(&settings, sample_options, before));
	assert_false(PM_WAS_GIVEN(&others, sample_options, small));
}

static void the_last_value_wins(void **state PM_UNUSED)
{
	PM_SCOPED(pm_settings) settings = { 0 };
	assert_ok(SET("on", NULL));
	assert_true(VALUES->is_on);
	assert_ok(SET("off", NULL));
	assert_false(VALUES->is_on);
	assert_ok(SET("colour", "red"));
	assert_ok(SET("colour", "GREEN"));
	assert_int_equal(VALUES->colour, GREEN);
	char text[] = "copied";
	assert_ok(SET("text", text));
	text[0] = 'X';
	assert_string_equal(VALUES->text, "copied");
	assert_ok(SET("text", NULL));
	assert_string_equal(VALUES->text, "");
}

static void a_bad_value_is_refused_with_what_would_do(void **state PM_UNUSED)
{
	PM_SCOPED(pm_settings) settings = { 0 };
	assert_refused(SET("small", "4"), "--small takes a whole number from 5 to 65535, not '4'");
	assert_fails(SET("small", "65536"), PM_EUSAGE);
	assert_fails(SET("small", "-7"), PM_EUSAGE);
	assert_fails(SET("small", ""), PM_EUSAGE);
	assert_int_equal(VALUES->small, 7);
	assert_refused(SET("small", NULL), "--small needs a value: N");
	assert_refused(SET("on", "yes"), "--on takes no value");
	settings.has_one_dash = true;
	assert_refused(SET("colour", "blue"), "-colour takes red or green, not 'blue'");
}

static void sizes_and_times_have_units(void **state PM_UNUSED)
{
	static const struct {
		const char *text;
		uint64_t value; /* 0 where it is refused */
	} sizes[] = { { "12", 12 },
		      { "3k", 3072 },
		      { "2MiB", 2 << 20 },
		      { "1GB", 1 << 30 },
		      { "0" },
		      { "1.5G" },
		      { "M" },
		      { "1X" } },
	  times[] = { { "2", 2000000000 },
		      { "0.5s", 500000000 },
		      { "200ms", 200000000 },
		      { "1h", 3600000000000 },
		      { "0" },
		      { "1d" },
		      { "99999999999h" } };
	PM_SCOPED(pm_settings) settings = { 0 };
	for (size_t i = 0; i < PM_COUNTOF(sizes); i++) {
		assert_fails(SET("size", sizes[i].text), sizes[i].value ? PM_OK : PM_EUSAGE);
		assert_true(!sizes[i].value || VALUES->bytes == sizes[i].value);
	}
	for (size_t i = 0; i < PM_COUNTOF(times); i++) {
		assert_fails(SET("time", times[i].text), times[i].value ? PM_OK : PM_EUSAGE);
		assert_true(!times[i].value || VALUES->length_ns == times[i].value);
	}
}

static void lists_grow_in_the_order_given(void **state PM_UNUSED)
{
	PM_SCOPED(pm_settings) settings = { 0 };
	static const char *const items[] = { "a", "cpu/x=1,y=2/u", "", "b" };
	const size_t rounds = 100;
	for (size_t round = 0; round < rounds; round++) {
		assert_ok(SET("words", "a,cpu/x=1,y=2/u,,b"));
		assert_ok(SET(round % 3 ? "second" : "first", "x,y"));
	}
	assert_int_equal(VALUES->words.count, rounds * PM_COUNTOF(items));
	for (size_t i = 0; i < VALUES->words.count; i++)
		assert_string_equal(VALUES->words.items[i], items[i % PM_COUNTOF(items)]);
	assert_int_equal(VALUES->steps.count, rounds);
	for (size_t i = 0; i < rounds; i++) {
		assert_int_equal(VALUES->steps.items[i].tag, i % 3 ? 2 : 1);
		assert_string_equal(VALUES->steps.items[i].text, "x,y");
	}
}

static void flags_are_alike_when_they_set_one_field(void **state PM_UNUSED)
{
	const struct pm_flag only_on[] = { *pm_flag_find(flags, "on"), { "ignored" }, { 0 } };
	assert_true(pm_flag_is_in(pm_flag_find(flags, "off"), only_on));
	assert_false(pm_flag_is_in(pm_flag_find(flags, "small"), only_on));
	assert_false(pm_flag_is_in(pm_flag_find(flags, "ignored"), only_on));
	PM_SCOPED(pm_settings) settings = { 0 };
	assert_ok(pm_settings_preset(&settings, pm_flag_find(flags, "small"), "9"));
	assert_int_equal(VALUES->small, 9);
	assert_false(PM_WAS_GIVEN(&settings, sample_options, small));
}

static void assert_fits(const struct pm_flag *flag, uint64_t number)
{
	if (flag->option.size < sizeof(number) && number >> 8 * flag->option.size)
		fail_msg("--%s can take more than its field holds", flag->name);
}

/** The compiler checks a row's type, but not its range, nor that two tables agree. */
static void the_rows_of_every_command_are_sound(void **state PM_UNUSED)
{
	size_t rows = 0;
	for (const struct pm_command *const *command = pm_command_table; *command; command++) {
		const struct pm_flag_tables tables = pm_command_flags(*command);
		PM_FLAGS_EACH(flag, &tables) {
			const struct pm_flag *winner = pm_flag_tables_find(&tables, flag->name);
			if (flag->read && !pm_option_equal(winner->option, flag->option))
				fail_msg("%s has two meanings of --%s", (*command)->name,
					 flag->name);
			assert_fits(flag, flag->lowest);
			assert_fits(flag, flag->highest);
			for (const struct pm_keyword *word = flag->keywords; word && word->word;
			     word++)
				assert_fits(flag, word->number);
			if (flag->read == pm_read_constant)
				assert_null(flag->argument);
			rows++;
		}
	}
	assert_true(rows > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flag_changes_its_own_field_in_its_own_settings),
		cmocka_unit_test(the_last_value_wins),
		cmocka_unit_test(a_bad_value_is_refused_with_what_would_do),
		cmocka_unit_test(sizes_and_times_have_units),
		cmocka_unit_test(lists_grow_in_the_order_given),
		cmocka_unit_test(flags_are_alike_when_they_set_one_field),
		cmocka_unit_test(the_rows_of_every_command_are_sound),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
