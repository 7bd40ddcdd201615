#include "base/lines.h"

#include "base/cursor.h"
#include "base/text.h"

#include <inttypes.h>

#define READ_BYTES (64 * PM_KIB)

enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG };

/** Returns the size of the byte order mark. */
static size_t detect_encoding(const struct pm_input *input, int *encoding)
{
	*encoding = UTF8;
	if (memcmp(input->head, "\xef\xbb\xbf", 3) == 0)
		return 3;
	if (memcmp(input->head, "\xff\xfe", 2) == 0)
		*encoding = UTF16_LITTLE;
	else if (memcmp(input->head, "\xfe\xff", 2) == 0)
		*encoding = UTF16_BIG;
	return *encoding == UTF8 ? 0 : 2;
}

static bool is_high_surrogate(uint32_t unit)
{
	return unit >= 0xd800 && unit < 0xdc00;
}

static bool swaps_units(int encoding)
{
	return (encoding == UTF16_BIG) != PM_HOST_IS_BIG_ENDIAN;
}

static void decode(int encoding, const uint8_t *bytes, size_t size, struct pm_buffer *out)
{
	if (encoding == UTF8) {
		pm_buffer_bytes(out, bytes, size);
		return;
	}
	struct pm_cursor cursor = pm_cursor_over(bytes, size, swaps_units(encoding));
	while (pm_cursor_left(&cursor) >= 2) {
		uint32_t code = pm_cursor_u16(&cursor);
		if (is_high_surrogate(code))
			code = 0x10000 + ((code & 0x3ff) << 10) + (pm_cursor_u16(&cursor) & 0x3ff);
		pm_text_put_character(out, code);
	}
}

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
	uint8_t bytes[READ_BYTES + 2];
	size_t size;
	PM_TRY(pm_input_read(lines->input, bytes, READ_BYTES, &size));
	lines->at_end = size < READ_BYTES;
	size_t mark = lines->started ? 0 : detect_encoding(lines->input, &lines->encoding);
	lines->started = true;
	if (lines->encoding != UTF8 && !lines->at_end &&
	    is_high_surrogate(pm_load_u16(bytes + size - 2, swaps_units(lines->encoding)))) {
		size_t second_half;
		PM_TRY(pm_input_read(lines->input, bytes + size, 2, &second_half));
		size += second_half;
	}
	decode(lines->encoding, bytes + mark, size - mark, text);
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
}

void pm_lines_head(const struct pm_input *input, struct pm_buffer *out)
{
	int encoding;
	size_t mark = detect_encoding(input, &encoding);
	PM_SCOPED(pm_buffer) text = { 0 };
	decode(encoding, input->head + mark, input->head_size - mark, &text);
	for (size_t i = 0; i < text.size; i++) {
		bool is_return = text.data[i] == '\r';
		if (!is_return || i + 1 == text.size || text.data[i + 1] != '\n')
			pm_buffer_u8(out, is_return ? '\n' : text.data[i]);
	}
}
