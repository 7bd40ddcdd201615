/* The profile inside the page: JSON, with long lists of numbers packed into strings. */
#ifndef PM_FORMAT_FLAMEGRAPH_PAGE_DATA_H
#define PM_FORMAT_FLAMEGRAPH_PAGE_DATA_H

#include "base/json.h"
#include "base/text.h"
#include "format/flamegraph/flame.h"

/** The member "time": when the weight of each row fell. @flame has a timeline. */
struct pm_error *pm_page_put_time(const struct pm_flame *flame, struct pm_json *json);
/** The members "sites" and "files". The files have text only if @texts is not NULL. */
struct pm_error *pm_page_put_sites(const struct pm_flame *flame, struct pm_source_texts *texts,
				   struct pm_json *json);

static inline void pm_page_put_name(struct pm_json *json, const char *key, const char *text)
{
	PM_SCOPED(pm_buffer) printable = { 0 };
	pm_text_put_printable(&printable, text);
	pm_json_string(json, key, pm_buffer_string(&printable));
	json->out->failed |= printable.failed;
}

/** As pm_json_open(), on a line of its own. */
static inline void pm_page_open(struct pm_json *json, const char *key, char bracket)
{
	pm_json_break_line(json);
	pm_json_open(json, key, bracket);
}

static inline void pm_page_open_packed(struct pm_json *json, const char *key)
{
	pm_json_key(json, key);
	pm_buffer_char(json->out, '"');
}

/** Five bits for each character, lowest first. The sixth says that more follow. */
static inline void pm_page_pack(struct pm_json *json, uint64_t value)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint8_t *room = pm_buffer_room(json->out, 64 / 5 + 1);
	if (!room)
		return;
	for (; value >= 32; value >>= 5)
		*room++ = (uint8_t)digits[32 + value % 32];
	*room++ = (uint8_t)digits[value];
	json->out->size = (size_t)(room - json->out->data);
}

static inline void pm_page_close_packed(struct pm_json *json)
{
	pm_buffer_char(json->out, '"');
}

#endif
