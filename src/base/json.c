#include "base/json.h"

#include "base/text.h"

static void break_line(struct pm_json *json)
{
	pm_buffer_char(json->out, '\n');
	pm_buffer_fill(json->out, ' ', 2 * (size_t)json->depth);
}

static void start_member(struct pm_json *json, const char *key)
{
	if (json->has_member)
		pm_buffer_char(json->out, ',');
	if (json->depth)
		break_line(json);
	if (key) {
		pm_text_put_json(json->out, key);
		pm_buffer_text(json->out, ": ");
	}
	json->has_member = true;
}

void pm_json_open(struct pm_json *json, const char *key, char bracket)
{
	start_member(json, key);
	pm_buffer_char(json->out, bracket);
	json->depth++;
	json->has_member = false;
}

void pm_json_close(struct pm_json *json, char bracket)
{
	json->depth--;
	if (json->has_member)
		break_line(json);
	pm_buffer_char(json->out, bracket);
	if (!json->depth)
		break_line(json);
	json->has_member = true;
}

void pm_json_string(struct pm_json *json, const char *key, const char *text)
{
	start_member(json, key);
	if (text)
		pm_text_put_json(json->out, text);
	else
		pm_buffer_text(json->out, "null");
}

void pm_json_number(struct pm_json *json, const char *key, uint64_t value)
{
	start_member(json, key);
	pm_buffer_decimal(json->out, value, 0, ' ');
}

void pm_json_signed(struct pm_json *json, const char *key, int64_t value)
{
	start_member(json, key);
	pm_buffer_printf(json->out, "%lld", (long long)value);
}

void pm_json_bool(struct pm_json *json, const char *key, bool value)
{
	start_member(json, key);
	pm_buffer_text(json->out, value ? "true" : "false");
}
