#include "base/lines.h"

#include <inttypes.h>

#define READ_BYTES (64 * PM_KIB)

static struct pm_error *refill(struct pm_lines *lines)
{
	struct pm_buffer *text = &lines->text;
	if (lines->consumed) {
		text->size -= lines->consumed;
		memmove(text->data, text->data + lines->consumed, text->size);
		lines->consumed = 0;
	}
	if (text->size > PM_MAX_LINE_BYTES)
		return pm_error_new(PM_ELIMIT,
				    "line %" PRIu64 " is longer than the limit of 16 MiB",
				    lines->number + 1);
	size_t mark = 0;
	if (!lines->started)
		PM_TRY(pm_input_byte_order_mark(lines->input, &lines->utf16, &mark));
	lines->started = true;
	struct pm_buffer *raw = lines->utf16.converter ? &lines->undecoded : text;
	uint8_t *room = pm_buffer_room(raw, READ_BYTES);
	PM_TRY_ALLOC(room);
	size_t size;
	if (mark)
		PM_TRY(pm_input_read(lines->input, room, mark, &size));
	PM_TRY(pm_input_read(lines->input, room, READ_BYTES, &size));
	raw->size += size;
	lines->at_end = size < READ_BYTES;
	if (lines->utf16.converter) {
		size_t left = pm_utf16_put(&lines->utf16, raw->data, raw->size, text);
		memmove(raw->data, raw->data + raw->size - left, left);
		raw->size = left;
	}
	(void)pm_buffer_string(text);
	return pm_buffer_check(text);
}

struct pm_error *pm_lines_next(struct pm_lines *lines, char **out)
{
	if (!lines->started)
		PM_TRY(refill(lines));
	for (;;) {
		char *line = (char *)lines->text.data + lines->consumed;
		size_t left = lines->text.size - lines->consumed;
		size_t length = strcspn(line, "\r\n");
		while (length < left && !line[length] && lines->allows_nul) {
			line[length] = '?';
			length += strcspn(line + length, "\r\n");
		}
		if (length < left && !line[length])
			return pm_error_new(PM_ECORRUPT,
					    "line %" PRIu64 " holds a NUL byte, so it is not text",
					    lines->number + 1);
		/* The byte after the line end must be there too, to tell CR from CRLF. */
		if (length + 1 >= left && !lines->at_end) {
			PM_TRY(refill(lines));
			continue;
		}
		*out = left ? line : NULL;
		size_t end_size = line[length] == '\r' && line[length + 1] == '\n' ? 2 : 1;
		lines->consumed += PM_MIN(left, length + end_size);
		lines->number += left > 0;
		while (length && (line[length - 1] == ' ' || line[length - 1] == '\t'))
			length--;
		line[length] = '\0';
		return NULL;
	}
}

void pm_lines_fini(struct pm_lines *lines)
{
	pm_buffer_fini(&lines->text);
	pm_buffer_fini(&lines->undecoded);
	pm_utf16_fini(&lines->utf16);
}
