#include "base/text.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool pm_text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);
	return length >= suffix_length && pm_text_equal(text + length - suffix_length, suffix);
}

const char *pm_text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static unsigned digit_value(char character)
{
	if (character >= '0' && character <= '9')
		return (unsigned)(character - '0');
	char lower = (char)(character | 0x20);
	return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : UINT32_MAX;
}

bool pm_text_scan_u64(const char **text, unsigned base, uint64_t *out)
{
	const char *next = *text;
	uint64_t value = 0;
	for (unsigned digit; (digit = digit_value(*next)) < base; next++) {
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return false;
	}
	if (next == *text)
		return false;
	*text = next;
	*out = value;
	return true;
}

bool pm_text_parse_u64(const char *text, uint64_t *out)
{
	bool is_hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	if (is_hex)
		text += 2;
	uint64_t value;
	if (!pm_text_scan_u64(&text, is_hex ? 16 : 10, &value) || *text)
		return false;
	*out = value;
	return true;
}

bool pm_text_scan_seconds(const char **text, uint64_t *out_ns)
{
	const char *next = *text;
	uint64_t seconds;
	if (!pm_text_scan_u64(&next, 10, &seconds) || seconds >= UINT64_MAX / PM_NS_PER_SECOND)
		return false;
	uint64_t total_ns = seconds * PM_NS_PER_SECOND;
	if (*next == '.') {
		uint64_t scale = PM_NS_PER_SECOND;
		for (next++; digit_value(*next) < 10; next++) {
			scale /= 10;
			total_ns += scale * digit_value(*next);
		}
	}
	*text = next;
	*out_ns = total_ns;
	return true;
}

unsigned pm_text_distance(const char *a, const char *b)
{
	enum { LONGEST = 48 };
	size_t a_length = strnlen(a, LONGEST);
	size_t b_length = strnlen(b, LONGEST);
	unsigned cost[LONGEST + 1][LONGEST + 1];
	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = (unsigned)(i + j);
				continue;
			}
			unsigned best = PM_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = PM_MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = PM_MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

size_t pm_text_utf8_length(const char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

/** C0, DEL, and the C1 range, which terminals obey too. */
static bool is_control(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;
	return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

static size_t plain_ascii_length(const char *text)
{
	size_t length = 0;
	while (text[length] >= 0x20 && text[length] < 0x7f)
		length++;
	return length;
}

void pm_text_put_printable(struct pm_buffer *buffer, const char *text)
{
	while (*text) {
		size_t length = plain_ascii_length(text);
		if (!length && !is_control(text))
			length = pm_text_utf8_length(text);
		if (length) {
			pm_buffer_bytes(buffer, text, length);
			text += length;
		} else {
			pm_buffer_text(buffer, "\\x");
			pm_buffer_hex(buffer, (uint8_t)*text++, 2, '0');
		}
	}
}

void pm_text_put_utf8(struct pm_buffer *buffer, const char *text)
{
	while (*text) {
		size_t length = plain_ascii_length(text);
		if (!length)
			length = pm_text_utf8_length(text);
		if (length)
			pm_buffer_bytes(buffer, text, length);
		else
			pm_buffer_text(buffer, REPLACEMENT_CHARACTER);
		text += PM_MAX(length, 1);
	}
}

void pm_text_put_json(struct pm_buffer *buffer, const char *text)
{
	pm_buffer_char(buffer, '"');
	while (*text) {
		size_t length = pm_text_utf8_length(text);
		if (!length) {
			pm_buffer_text(buffer, REPLACEMENT_CHARACTER);
		} else if (*text == '"' || *text == '\\') {
			pm_buffer_char(buffer, '\\');
			pm_buffer_char(buffer, *text);
		} else if (is_control(text) || *text == '<') {
			pm_buffer_text(buffer, "\\u");
			pm_buffer_hex(buffer, (uint8_t)text[length - 1], 4, '0');
		} else {
			pm_buffer_bytes(buffer, text, length);
		}
		text += PM_MAX(length, 1);
	}
	pm_buffer_char(buffer, '"');
}

void pm_text_put_character(struct pm_buffer *buffer, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	pm_buffer_u8(buffer, (uint8_t)(leads[extra] | code >> (6 * extra)));
	while (extra-- > 0)
		pm_buffer_u8(buffer, (uint8_t)(0x80 | ((code >> (6 * extra)) & 0x3f)));
}
