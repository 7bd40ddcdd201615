#include "base/json.h"

#include "base/text.h"

#include <math.h>

static void indent(struct pm_json *json)
{
	if (json->layout != PM_JSON_INDENTED)
		return;
	pm_buffer_char(json->out, '\n');
	pm_buffer_fill(json->out, ' ', 2 * (size_t)json->depth);
}

void pm_json_key(struct pm_json *json, const char *key)
{
	if (json->has_member)
		pm_buffer_char(json->out, ',');
	if (json->has_member && json->layout == PM_JSON_ONE_LINE)
		pm_buffer_char(json->out, ' ');
	if (json->depth)
		indent(json);
	if (key) {
		pm_text_put_json(json->out, key);
		pm_buffer_char(json->out, ':');
		if (json->layout != PM_JSON_COMPACT)
			pm_buffer_char(json->out, ' ');
	}
	json->has_member = true;
}

void pm_json_open(struct pm_json *json, const char *key, char bracket)
{
	pm_json_key(json, key);
	pm_buffer_char(json->out, bracket);
	json->depth++;
	json->has_member = false;
}

void pm_json_close(struct pm_json *json, char bracket)
{
	json->depth--;
	if (json->has_member)
		indent(json);
	pm_buffer_char(json->out, bracket);
	if (!json->depth)
		indent(json);
	json->has_member = true;
}

void pm_json_open_row(struct pm_json *json, const char *key)
{
	pm_json_open(json, key, '{');
	json->layout = PM_JSON_ONE_LINE;
}

void pm_json_close_row(struct pm_json *json)
{
	pm_json_close(json, '}');
	json->layout = PM_JSON_INDENTED;
}

void pm_json_string(struct pm_json *json, const char *key, const char *text)
{
	pm_json_key(json, key);
	if (text)
		pm_text_put_json(json->out, text);
	else
		pm_buffer_text(json->out, "null");
}

void pm_json_number(struct pm_json *json, const char *key, uint64_t value)
{
	pm_json_key(json, key);
	pm_buffer_decimal(json->out, value, 0, ' ');
}

void pm_json_signed(struct pm_json *json, const char *key, int64_t value)
{
	pm_json_key(json, key);
	if (value < 0)
		pm_buffer_char(json->out, '-');
	pm_buffer_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void pm_json_real(struct pm_json *json, const char *key, double value)
{
	if (!isfinite(value)) {
		pm_json_string(json, key, NULL);
		return;
	}
	pm_json_key(json, key);
	double parts = round(fabs(value) * 10000);
	pm_buffer_printf(json->out, "%s%.0f.%04.0f", value < 0 && parts ? "-" : "",
			 floor(parts / 10000), fmod(parts, 10000));
}

void pm_json_address(struct pm_json *json, const char *key, uint64_t value)
{
	pm_json_key(json, key);
	pm_buffer_text(json->out, "\"0x");
	pm_buffer_hex(json->out, value, 0, ' ');
	pm_buffer_char(json->out, '"');
}

void pm_json_bool(struct pm_json *json, const char *key, bool value)
{
	pm_json_key(json, key);
	pm_buffer_text(json->out, value ? "true" : "false");
}

void pm_json_break_line(struct pm_json *json)
{
	pm_buffer_text(json->out, json->has_member ? ",\n" : "\n");
	json->has_member = false;
}
