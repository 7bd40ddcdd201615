/* Converts UTF-16 to UTF-8, with iconv. */
#ifndef PM_BASE_UTF16_H
#define PM_BASE_UTF16_H

#include "base/buffer.h"

#include <iconv.h>

/** All zeros is a closed one. One thread uses it at a time. */
struct pm_utf16 {
	iconv_t converter;
};

/** @encoding is "UTF-16LE" or "UTF-16BE". */
struct pm_error *pm_utf16_init(struct pm_utf16 *utf16, const char *encoding);
/**
 * Appends @bytes to @out, with U+FFFD for a surrogate that lacks its other half. Returns how many
 * bytes at the end were left, as they are only the start of a character.
 */
size_t pm_utf16_put(struct pm_utf16 *utf16, const void *bytes, size_t size, struct pm_buffer *out);
void pm_utf16_fini(struct pm_utf16 *utf16);

#endif
