/*
 * A bounds-checked reader of bytes. A read past the end sets `overrun`, and from then on every
 * read gives zero. A decoder can so read field after field, and check `overrun` once at the end.
 */
#ifndef PM_BASE_CURSOR_H
#define PM_BASE_CURSOR_H

#include "base/macros.h"

#define PM_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct pm_cursor {
	const uint8_t *data;
	size_t size;
	size_t position;
	bool swap; /* the data's byte order is not the host's */
	bool overrun;
};

/* Unaligned loads and stores, for bytes whose bounds the caller has checked. */

static inline uint16_t pm_load_u16(const void *bytes, bool swap)
{
	uint16_t value;
	memcpy(&value, bytes, sizeof(value));
	return swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t pm_load_u32(const void *bytes, bool swap)
{
	uint32_t value;
	memcpy(&value, bytes, sizeof(value));
	return swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t pm_load_u64(const void *bytes, bool swap)
{
	uint64_t value;
	memcpy(&value, bytes, sizeof(value));
	return swap ? __builtin_bswap64(value) : value;
}

/** Stores the lowest @size bytes of @value, 8 at most, so that a load with @swap reads them. */
static inline void pm_store_uint(void *bytes, size_t size, uint64_t value, bool swap)
{
	bool is_big_endian = swap != PM_HOST_IS_BIG_ENDIAN;
	value = pm_load_u64(&value, swap);
	memcpy(bytes, (const uint8_t *)&value + (is_big_endian ? sizeof(value) - size : 0), size);
}

static inline struct pm_cursor pm_cursor_over(const void *data, size_t size, bool swap)
{
	return (struct pm_cursor){ .data = data, .size = size, .swap = swap };
}

static inline struct pm_cursor pm_cursor_little_endian(const void *data, size_t size)
{
	return pm_cursor_over(data, size, PM_HOST_IS_BIG_ENDIAN);
}

static inline size_t pm_cursor_left(const struct pm_cursor *cursor)
{
	return cursor->overrun ? 0 : cursor->size - cursor->position;
}

/** Lends the next @size bytes. NULL on overrun. */
static inline const uint8_t *pm_cursor_bytes(struct pm_cursor *cursor, uint64_t size)
{
	cursor->overrun |= cursor->size - cursor->position < size;
	if (PM_UNLIKELY(cursor->overrun || !cursor->data))
		return NULL;
	const uint8_t *bytes = cursor->data + cursor->position;
	cursor->position += size;
	return bytes;
}

/** Lends @count items of @item_size bytes; safe for any count that a file may hold. */
static inline const uint8_t *pm_cursor_array(struct pm_cursor *cursor, uint64_t count,
					     uint64_t item_size)
{
	return pm_cursor_bytes(cursor, pm_saturating_multiply(count, item_size));
}

static inline void pm_cursor_skip(struct pm_cursor *cursor, uint64_t size)
{
	(void)pm_cursor_bytes(cursor, size);
}

/** A cursor over the next @size bytes, which @cursor steps over. */
static inline struct pm_cursor pm_cursor_slice(struct pm_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = pm_cursor_bytes(cursor, size);
	struct pm_cursor slice = pm_cursor_over(bytes, bytes ? size : 0, cursor->swap);
	slice.overrun = cursor->overrun;
	return slice;
}

static inline uint8_t pm_cursor_u8(struct pm_cursor *cursor)
{
	const uint8_t *bytes = pm_cursor_bytes(cursor, 1);
	return bytes ? *bytes : 0;
}

static inline uint16_t pm_cursor_u16(struct pm_cursor *cursor)
{
	const uint8_t *bytes = pm_cursor_bytes(cursor, 2);
	return bytes ? pm_load_u16(bytes, cursor->swap) : 0;
}

static inline uint32_t pm_cursor_u32(struct pm_cursor *cursor)
{
	const uint8_t *bytes = pm_cursor_bytes(cursor, 4);
	return bytes ? pm_load_u32(bytes, cursor->swap) : 0;
}

static inline uint64_t pm_cursor_u64(struct pm_cursor *cursor)
{
	const uint8_t *bytes = pm_cursor_bytes(cursor, 8);
	return bytes ? pm_load_u64(bytes, cursor->swap) : 0;
}

/** ULEB128, which is also protobuf's varint. More than ten bytes count as an overrun. */
static inline uint64_t pm_cursor_uleb(struct pm_cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = pm_cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return cursor->overrun ? 0 : value;
	}
	cursor->overrun = true;
	return 0;
}

static inline int64_t pm_cursor_sleb(struct pm_cursor *cursor)
{
	size_t start = cursor->position;
	uint64_t value = pm_cursor_uleb(cursor);
	size_t bits = 7 * (cursor->position - start);
	if (!cursor->overrun && bits > 0 && bits < 64 && (value >> (bits - 1)))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

/** Lends a NUL-ended string and steps past the NUL. "" on overrun. */
static inline const char *pm_cursor_string(struct pm_cursor *cursor)
{
	size_t left = pm_cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->data + cursor->position, left) : 0;
	const uint8_t *bytes = pm_cursor_bytes(cursor, length + 1);
	return bytes ? (const char *)bytes : "";
}

#endif
