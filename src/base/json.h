/* Writes JSON. Start from { .out = buffer }. Inside an array, keys are NULL. */
#ifndef PM_BASE_JSON_H
#define PM_BASE_JSON_H

#include "base/buffer.h"

enum pm_json_layout {
	PM_JSON_INDENTED, /* a line for each member, and a line end after the whole */
	PM_JSON_ONE_LINE, /* a space after each comma and colon */
	PM_JSON_COMPACT,  /* no white space */
};

struct pm_json {
	struct pm_buffer *out;
	enum pm_json_layout layout; /* may be changed at any point */
	unsigned depth;
	bool has_member;
};

/** Starts a member whose value the caller appends to `out`. */
void pm_json_key(struct pm_json *json, const char *key);
/** @bracket is '{' or '['. */
void pm_json_open(struct pm_json *json, const char *key, char bracket);
/** @bracket is '}' or ']'. */
void pm_json_close(struct pm_json *json, char bracket);
/** Opens an object that takes one line of an indented text. */
void pm_json_open_row(struct pm_json *json, const char *key);
void pm_json_close_row(struct pm_json *json);
/** NULL is null. */
void pm_json_string(struct pm_json *json, const char *key, const char *text);
void pm_json_number(struct pm_json *json, const char *key, uint64_t value);
void pm_json_signed(struct pm_json *json, const char *key, int64_t value);
/** Rounded to four decimals, whatever the locale. What is not finite is null. */
void pm_json_real(struct pm_json *json, const char *key, double value);
/** As the string "0x...", since readers of JSON round numbers above 2^53. */
void pm_json_address(struct pm_json *json, const char *key, uint64_t value);
void pm_json_bool(struct pm_json *json, const char *key, bool value);
/** Puts the next member, which must follow, on a new line whatever the layout. */
void pm_json_break_line(struct pm_json *json);

#endif
