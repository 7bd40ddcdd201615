#include "base/text.h"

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

/** Returns the length of the character at @text, or 0 if it is not well formed. */
static size_t decode(const char *text, uint32_t *out_code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	*out_code = bytes[0];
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
	*out_code = code;
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

size_t pm_text_utf8_length(const char *text)
{
	uint32_t code;
	return decode(text, &code);
}

static bool is_control(uint32_t code)
{
	static const struct {
		uint32_t first;
		uint32_t last;
	} ranges[] = {
		{ 0, 0x1f },	    /* C0 */
		{ 0x7f, 0x9f },	    /* DEL and C1 */
		{ 0x61c, 0x61c },   /* the Arabic letter mark */
		{ 0x200e, 0x200f }, /* the left-to-right and right-to-left marks */
		{ 0x2028, 0x202e }, /* line and paragraph separators, embeddings and overrides */
		{ 0x2066, 0x206f }, /* isolates, and switches for mirroring and shaping */
	};
	for (size_t i = 0; i < PM_COUNTOF(ranges) && code >= ranges[i].first; i++) {
		if (code <= ranges[i].last)
			return true;
	}
	return false;
}

/** How many bytes at the start of @text are well-formed characters that are no controls. */
static size_t printable_length(const char *text)
{
	for (size_t length = 0;;) {
		while (text[length] >= 0x20 && text[length] < 0x7f)
			length++;
		uint32_t code;
		size_t more = decode(text + length, &code);
		if (!more || is_control(code))
			return length;
		length += more;
	}
}

/** Copies what is printable, and hands each other character, or broken byte, to @put_other. */
static inline void put_filtered(struct pm_buffer *buffer, const char *text,
				void (*put_other)(struct pm_buffer *, const char *, size_t length))
{
	for (;;) {
		size_t length = printable_length(text);
		pm_buffer_bytes(buffer, text, length);
		text += length;
		if (!*text)
			return;
		length = pm_text_utf8_length(text);
		put_other(buffer, text, length);
		text += PM_MAX(length, 1);
	}
}

static void put_escaped(struct pm_buffer *buffer, const char *text, size_t length)
{
	for (size_t i = 0; i < PM_MAX(length, 1); i++) {
		pm_buffer_text(buffer, "\\x");
		pm_buffer_hex(buffer, (uint8_t)text[i], 2, '0');
	}
}

void pm_text_put_printable(struct pm_buffer *buffer, const char *text)
{
	put_filtered(buffer, text, put_escaped);
}

static void put_underscore(struct pm_buffer *buffer, const char *text PM_UNUSED,
			   size_t length PM_UNUSED)
{
	pm_buffer_char(buffer, '_');
}

void pm_text_put_file_name(struct pm_buffer *buffer, const char *text)
{
	size_t start = buffer->size;
	put_filtered(buffer, text, put_underscore);
	for (size_t i = start; i < buffer->size; i++) {
		if (strchr("/\\:*?\"<>|", buffer->data[i]))
			buffer->data[i] = '_';
	}
}

static void put_well_formed(struct pm_buffer *buffer, const char *text, size_t length)
{
	if (!length)
		pm_buffer_text(buffer, PM_REPLACEMENT_CHARACTER);
	else if (*text == '\t' || *text == '\n')
		pm_buffer_char(buffer, *text);
	else
		put_escaped(buffer, text, length);
}

void pm_text_put_utf8(struct pm_buffer *buffer, const char *text)
{
	put_filtered(buffer, text, put_well_formed);
}

void pm_text_put_json(struct pm_buffer *buffer, const char *text)
{
	pm_buffer_char(buffer, '"');
	for (;;) {
		const char *plain = text;
		while (*text >= 0x20 && *text < 0x7f && *text != '"' && *text != '\\' &&
		       *text != '<')
			text++;
		pm_buffer_bytes(buffer, plain, (size_t)(text - plain));
		if (!*text)
			break;
		uint32_t code;
		size_t length = decode(text, &code);
		if (!length) {
			pm_buffer_text(buffer, PM_REPLACEMENT_CHARACTER);
		} else if (code == '"' || code == '\\') {
			pm_buffer_char(buffer, '\\');
			pm_buffer_char(buffer, *text);
		} else if (is_control(code) || code == '<') {
			pm_buffer_text(buffer, "\\u");
			pm_buffer_hex(buffer, code, 4, '0');
		} else {
			pm_buffer_bytes(buffer, text, length);
		}
		text += PM_MAX(length, 1);
	}
	pm_buffer_char(buffer, '"');
}
