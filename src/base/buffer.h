/*
 * Growable bytes for building output. When memory runs out, `failed` is set and stays set, so a
 * writer can append field after field and call pm_buffer_check() once. All zeros is an empty one.
 */
#ifndef PM_BASE_BUFFER_H
#define PM_BASE_BUFFER_H

#include "base/error.h"

#include <stdarg.h>

struct pm_buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

bool pm_buffer_grow(struct pm_buffer *buffer, size_t extra);

/** Room for @extra bytes at the end, or NULL. The caller then adds what it used to `size`. */
static inline uint8_t *pm_buffer_room(struct pm_buffer *buffer, size_t extra)
{
	if (PM_UNLIKELY(buffer->capacity - buffer->size <= extra) && !pm_buffer_grow(buffer, extra))
		return NULL;
	return buffer->data + buffer->size;
}

static inline void pm_buffer_bytes(struct pm_buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = size ? pm_buffer_room(buffer, size) : NULL;
	if (room) {
		memcpy(room, bytes, size);
		buffer->size += size;
	}
}

static inline void pm_buffer_fill(struct pm_buffer *buffer, uint8_t byte, size_t count)
{
	uint8_t *room = pm_buffer_room(buffer, count);
	if (room) {
		memset(room, byte, count);
		buffer->size += count;
	}
}

/** Appends @text without its NUL. */
static inline void pm_buffer_text(struct pm_buffer *buffer, const char *text)
{
	pm_buffer_bytes(buffer, text, strlen(text));
}

static inline void pm_buffer_char(struct pm_buffer *buffer, char character)
{
	pm_buffer_bytes(buffer, &character, 1);
}

static inline void pm_buffer_u8(struct pm_buffer *buffer, uint8_t value)
{
	pm_buffer_bytes(buffer, &value, 1);
}

/* Fixed-width integers, little-endian. */
void pm_buffer_le16(struct pm_buffer *buffer, uint16_t value);
void pm_buffer_le32(struct pm_buffer *buffer, uint32_t value);
void pm_buffer_le64(struct pm_buffer *buffer, uint64_t value);

#define PM_MAX_ULEB_BYTES 10

/** ULEB128, which is also protobuf's varint. Returns its end. */
static inline uint8_t *pm_store_uleb(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline void pm_buffer_uleb(struct pm_buffer *buffer, uint64_t value)
{
	uint8_t *room = pm_buffer_room(buffer, PM_MAX_ULEB_BYTES);
	if (room)
		buffer->size += (size_t)(pm_store_uleb(room, value) - room);
}

/* Numbers as text, right-aligned in @width columns with @pad. Much faster than printf. */
void pm_buffer_decimal(struct pm_buffer *buffer, uint64_t value, unsigned width, char pad);
void pm_buffer_hex(struct pm_buffer *buffer, uint64_t value, unsigned width, char pad);

void pm_buffer_printf(struct pm_buffer *buffer, const char *format, ...) PM_PRINTF(2, 3);
void pm_buffer_vprintf(struct pm_buffer *buffer, const char *format, va_list arguments)
	PM_PRINTF(2, 0);

/** The contents with a NUL after them, valid until the buffer changes. */
PM_MUST_CHECK struct pm_error *pm_buffer_to_string(struct pm_buffer *buffer, const char **out);
/** The same, but "" after a failure: for a message, or where pm_buffer_check() is called too. */
const char *pm_buffer_string(struct pm_buffer *buffer);

PM_MUST_CHECK static inline struct pm_error *pm_buffer_check(const struct pm_buffer *buffer)
{
	return buffer->failed ? pm_error_nomem() : NULL;
}

void pm_buffer_fini(struct pm_buffer *buffer);

#endif
