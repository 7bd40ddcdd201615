#include "job/settings.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define LONGEST_NS (UINT64_MAX / 2) /* so that a clock's reading can be added */

PM_DEFINE_OPTIONS(pm_settings, .output = NULL);

/* Storage. */

void pm_settings_fini(struct pm_settings *settings)
{
	pm_arena_fini(&settings->arena);
}

struct pm_error *pm_settings_push(struct pm_settings *settings, void *vector, const void *item,
				  size_t item_size)
{
	PM_VECTOR(uint8_t) list;
	memcpy(&list, vector, sizeof(list));
	if (list.count == list.capacity) {
		list.capacity = 2 * list.capacity + 4;
		uint8_t *items = pm_arena_allocate(&settings->arena, list.capacity * item_size);
		PM_TRY_ALLOC(items);
		list.items = list.count ? memcpy(items, list.items, list.count * item_size) : items;
	}
	memcpy(list.items + list.count++ * item_size, item, item_size);
	memcpy(vector, &list, sizeof(list));
	return NULL;
}

const void *pm_settings_options(const struct pm_settings *settings,
				const struct pm_options_type *type)
{
	PM_VECTOR_EACH(stored, &settings->stored) {
		if (stored->type == type)
			return stored->values;
	}
	return type == &pm_settings_type ? settings : type->defaults;
}

void *pm_settings_options_to_set(struct pm_settings *settings, const struct pm_options_type *type)
{
	const void *values = pm_settings_options(settings, type);
	if (values != type->defaults)
		return (void *)values;
	struct pm_stored_options copy = { type,
					  pm_arena_copy(&settings->arena, values, type->size) };
	PM_AUTO(pm_error) error =
		copy.values ? PM_SETTINGS_PUSH(settings, &settings->stored, copy) : NULL;
	return error ? NULL : copy.values;
}

bool pm_settings_was_given(const struct pm_settings *settings, struct pm_option option)
{
	PM_VECTOR_EACH(flag, &settings->given) {
		if (pm_option_equal((*flag)->option, option))
			return true;
	}
	return false;
}

struct pm_error *pm_settings_add_input(struct pm_settings *settings, const char *path,
				       uint64_t weight)
{
	struct pm_weighted_input input = { pm_arena_string(&settings->arena, path), weight };
	PM_TRY_ALLOC(input.path);
	return PM_SETTINGS_PUSH(settings, &settings->inputs, input);
}

/* From a flag's text to its field. */

const struct pm_flag *pm_flag_find(const struct pm_flag *table, const char *name)
{
	for (const struct pm_flag *flag = table; flag && flag->name; flag++) {
		if (pm_text_equal(flag->name, name))
			return flag;
	}
	return NULL;
}

bool pm_flag_is_in(const struct pm_flag *flag, const struct pm_flag *table)
{
	for (const struct pm_flag *row = table; row && row->name; row++) {
		if (pm_option_equal(row->option, flag->option))
			return true;
	}
	return false;
}

/** The length of the first item. A separator between slashes, as in "cpu/a=1,b=2/", is kept. */
static size_t item_length(const char *text, char separator)
{
	const char *end = strchrnul(text, separator);
	const char *slash = memchr(text, '/', (size_t)(end - text));
	const char *closing = slash ? strchr(slash + 1, '/') : NULL;
	if (closing && closing > end && memchr(slash, '=', (size_t)(closing - slash)))
		end = strchrnul(closing, separator);
	return (size_t)(end - text);
}

struct pm_error *pm_settings_preset(struct pm_settings *settings, const struct pm_flag *flag,
				    const char *text)
{
	if (!flag->read)
		return NULL;
	uint8_t *options = pm_settings_options_to_set(settings, flag->option.type);
	PM_TRY_ALLOC(options);
	struct pm_flag_value value = { flag, NULL, options + flag->option.offset, options,
				       settings };
	for (text = text ? text : "";; text++) {
		size_t length = item_length(text, flag->separator);
		PM_TRY_ALLOC(value.text = pm_arena_copy(&settings->arena, text, length));
		PM_TRY(flag->read(&value));
		text += length;
		if (!*text)
			return NULL;
	}
}

static const char *dashes(const struct pm_settings *settings)
{
	return settings->has_one_dash ? "-" : "--";
}

struct pm_error *pm_settings_apply(struct pm_settings *settings, const struct pm_flag *flag,
				   const char *text)
{
	if (text && !flag->argument)
		return pm_error_new(PM_EUSAGE, "%s%s takes no value", dashes(settings), flag->name);
	if (!text && pm_flag_needs_value(flag))
		return pm_error_new(PM_EUSAGE, "%s%s needs a value: %s", dashes(settings),
				    flag->name, flag->argument);
	PM_TRY(PM_SETTINGS_PUSH(settings, &settings->given, flag));
	return pm_settings_preset(settings, flag, text);
}

struct pm_error *pm_flag_refuse(const struct pm_flag_value *value, const char *what, ...)
{
	PM_AUTO_FREE char *expected = NULL;
	va_list arguments;
	va_start(arguments, what);
	if (vasprintf(&expected, what, arguments) < 0)
		expected = NULL;
	va_end(arguments);
	PM_TRY_ALLOC(expected);
	return pm_error_new(PM_EUSAGE, "%s%s takes %s, not '%s'", dashes(value->settings),
			    value->flag->name, expected, value->text);
}

struct pm_error *pm_flag_choose(const struct pm_flag_value *value,
				const struct pm_keyword *keywords, uint64_t *out)
{
	PM_SCOPED(pm_buffer) words = { 0 };
	for (const struct pm_keyword *keyword = keywords; keyword->word; keyword++) {
		if (strcasecmp(value->text, keyword->word) == 0) {
			*out = keyword->number;
			return NULL;
		}
		if (keyword != keywords)
			pm_buffer_text(&words, keyword[1].word ? ", " : " or ");
		pm_buffer_text(&words, keyword->word);
	}
	return pm_flag_refuse(value, "%s", pm_buffer_string(&words));
}

/* The readers of the common types. */

/** Into an integer, an enum or a bool of any width. */
static struct pm_error *store(const struct pm_flag_value *value, uint64_t number)
{
	pm_store_uint(value->field, value->flag->option.size, number, false);
	return NULL;
}

struct pm_error *pm_read_constant(const struct pm_flag_value *value)
{
	return store(value, value->flag->lowest);
}

struct pm_error *pm_read_text(const struct pm_flag_value *value)
{
	*(const char **)value->field = value->text;
	return NULL;
}

struct pm_error *pm_read_word(const struct pm_flag_value *value)
{
	return PM_SETTINGS_PUSH(value->settings, (pm_string_list *)value->field, value->text);
}

struct pm_error *pm_read_tagged_word(const struct pm_flag_value *value)
{
	const struct pm_tagged_word word = { value->flag->lowest, value->text };
	return PM_SETTINGS_PUSH(value->settings, (pm_tagged_words *)value->field, word);
}

struct pm_error *pm_read_input(const struct pm_flag_value *value)
{
	return pm_settings_add_input(value->settings, value->text, 1);
}

struct pm_error *pm_read_number(const struct pm_flag_value *value)
{
	const struct pm_flag *flag = value->flag;
	uint64_t number;
	if (!pm_text_parse_u64(value->text, &number) || number < flag->lowest ||
	    number > flag->highest)
		return pm_flag_refuse(value, "a whole number from %" PRIu64 " to %" PRIu64,
				      flag->lowest, flag->highest);
	return store(value, number);
}

struct pm_error *pm_read_keyword(const struct pm_flag_value *value)
{
	uint64_t number = 0;
	PM_TRY(pm_flag_choose(value, value->flag->keywords, &number));
	return store(value, number);
}

struct pm_error *pm_read_size(const struct pm_flag_value *value)
{
	static const char units[] = "BKMGT";
	const char *rest = value->text;
	uint64_t bytes = 0;
	pm_text_scan_u64(&rest, 10, &bytes);
	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	if (unit) {
		bytes = pm_saturating_multiply(bytes, UINT64_C(1) << 10 * (unit - units));
		rest += pm_text_equal(rest + 1, "B") ? 2 : pm_text_equal(rest + 1, "iB") ? 3 : 1;
	}
	return !bytes || *rest ? pm_flag_refuse(value, "a size such as 500M or 2G") :
				 store(value, bytes);
}

struct pm_error *pm_read_duration(const struct pm_flag_value *value)
{
	static const struct {
		const char *name;
		uint64_t seconds;
		uint64_t parts;
	} units[] = {
		{ "", 1, 1 },	{ "ms", 1, 1000 }, { "s", 1, 1 },
		{ "m", 60, 1 }, { "min", 60, 1 },  { "h", 3600, 1 },
	};
	const char *unit = value->text;
	uint64_t number_ns;
	bool has_number = pm_text_scan_seconds(&unit, &number_ns);
	for (size_t i = 0; has_number && i < PM_COUNTOF(units); i++) {
		uint64_t length_ns =
			pm_saturating_multiply(number_ns / units[i].parts, units[i].seconds);
		if (pm_text_equal(unit, units[i].name) && length_ns && length_ns <= LONGEST_NS)
			return store(value, length_ns);
	}
	return pm_flag_refuse(value, "a time such as 30, 0.5s, 200ms, 10m or 1h");
}
