/* Writes indented JSON. Start from { .out = buffer }. Inside an array, keys are NULL. */
#ifndef PM_BASE_JSON_H
#define PM_BASE_JSON_H

#include "base/buffer.h"

struct pm_json {
	struct pm_buffer *out;
	unsigned depth;
	bool has_member;
};

/** @bracket is '{' or '['. */
void pm_json_open(struct pm_json *json, const char *key, char bracket);
/** @bracket is '}' or ']'. */
void pm_json_close(struct pm_json *json, char bracket);
/** NULL is null. */
void pm_json_string(struct pm_json *json, const char *key, const char *text);
void pm_json_number(struct pm_json *json, const char *key, uint64_t value);
void pm_json_signed(struct pm_json *json, const char *key, int64_t value);
void pm_json_bool(struct pm_json *json, const char *key, bool value);

#endif
