#include "base/buffer.h"

#include <endian.h>
#include <stdio.h>

bool pm_buffer_grow(struct pm_buffer *buffer, size_t extra)
{
	buffer->failed |= extra > SIZE_MAX / 4;
	if (buffer->failed)
		return false;
	size_t capacity =
		PM_MAX(buffer->size + extra + 64, buffer->capacity + buffer->capacity / 2);
	uint8_t *data = realloc(buffer->data, capacity);
	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void pm_buffer_le16(struct pm_buffer *buffer, uint16_t value)
{
	value = htole16(value);
	pm_buffer_bytes(buffer, &value, sizeof(value));
}

void pm_buffer_le32(struct pm_buffer *buffer, uint32_t value)
{
	value = htole32(value);
	pm_buffer_bytes(buffer, &value, sizeof(value));
}

void pm_buffer_le64(struct pm_buffer *buffer, uint64_t value)
{
	value = htole64(value);
	pm_buffer_bytes(buffer, &value, sizeof(value));
}

static inline void put_number(struct pm_buffer *buffer, uint64_t value, unsigned base,
			      unsigned width, char pad)
{
	static const uint8_t digits[] = "0123456789abcdef";
	size_t length = 1;
	for (uint64_t power = 1; power <= value / base; power *= base)
		length++;
	if (width > length)
		pm_buffer_fill(buffer, (uint8_t)pad, width - length);
	uint8_t *room = pm_buffer_room(buffer, length);
	if (!room)
		return;
	buffer->size += length;
	/* Two digits at a time halve the chain of divisions. */
	for (; length > 1; length -= 2, value /= (uint64_t)base * base) {
		unsigned pair = (unsigned)(value % ((uint64_t)base * base));
		room[length - 1] = digits[pair % base];
		room[length - 2] = digits[pair / base];
	}
	if (length)
		room[0] = digits[value];
}

void pm_buffer_decimal(struct pm_buffer *buffer, uint64_t value, unsigned width, char pad)
{
	put_number(buffer, value, 10, width, pad);
}

void pm_buffer_hex(struct pm_buffer *buffer, uint64_t value, unsigned width, char pad)
{
	put_number(buffer, value, 16, width, pad);
}

void pm_buffer_vprintf(struct pm_buffer *buffer, const char *format, va_list arguments)
{
	size_t size = 128;
	for (char *room; (room = (char *)pm_buffer_room(buffer, size));) {
		va_list copy;
		va_copy(copy, arguments);
		int length = vsnprintf(room, size, format, copy);
		va_end(copy);
		if (length < 0) {
			buffer->failed = true;
			return;
		}
		if ((size_t)length < size) {
			buffer->size += (size_t)length;
			return;
		}
		size = (size_t)length + 1;
	}
}

void pm_buffer_printf(struct pm_buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

const char *pm_buffer_string(struct pm_buffer *buffer)
{
	/* Every append leaves a byte to spare, so this allocates only for an empty buffer. */
	uint8_t *end = pm_buffer_room(buffer, 0);
	if (!end || buffer->failed)
		return "";
	*end = '\0';
	return (const char *)buffer->data;
}

struct pm_error *pm_buffer_to_string(struct pm_buffer *buffer, const char **out)
{
	*out = pm_buffer_string(buffer);
	return pm_buffer_check(buffer);
}

void pm_buffer_fini(struct pm_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct pm_buffer){ 0 };
}
