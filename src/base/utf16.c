#include "base/utf16.h"

#include "base/text.h"

#include <errno.h>

struct pm_error *pm_utf16_init(struct pm_utf16 *utf16, const char *encoding)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	if ((intptr_t)converter == -1)
		return pm_error_system(errno, "the C library cannot convert from %s", encoding);
	utf16->converter = converter;
	return NULL;
}

size_t pm_utf16_put(struct pm_utf16 *utf16, const void *bytes, size_t size, struct pm_buffer *out)
{
	/* Two bytes become at most three. */
	for (char *next = (char *)bytes, *room;
	     (room = (char *)pm_buffer_room(out, size * 3 / 2));) {
		size_t room_size = size * 3 / 2;
		size_t result = iconv(utf16->converter, &next, &size, &room, &room_size);
		out->size = (size_t)(room - (char *)out->data);
		if (result != (size_t)-1 || errno != EILSEQ)
			return size;
		pm_buffer_text(out, PM_REPLACEMENT_CHARACTER);
		next += 2;
		size -= 2;
	}
	return 0;
}

void pm_utf16_fini(struct pm_utf16 *utf16)
{
	if (utf16->converter)
		iconv_close(PM_MOVE(utf16->converter));
}
