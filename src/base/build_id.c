#include "base/build_id.h"

#include "base/text.h"

struct pm_build_id pm_build_id_from(const void *bytes, size_t size)
{
	static const uint8_t zeros[PM_BUILD_ID_MAX];
	struct pm_build_id id = { 0 };
	size = PM_MIN(size, PM_BUILD_ID_MAX);
	if (size && memcmp(bytes, zeros, size) != 0) {
		id.size = (uint8_t)size;
		memcpy(id.bytes, bytes, size);
	}
	return id;
}

bool pm_build_id_matches(const struct pm_build_id *a, const struct pm_build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, PM_BUILD_ID_MAX) == 0;
}

struct pm_build_id_text pm_build_id_text(const struct pm_build_id *id)
{
	struct pm_build_id_text text = { 0 };
	for (size_t i = 0; i < id->size; i++) {
		text.hex[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
		text.hex[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
	}
	return text;
}

bool pm_build_id_parse(const char *hex, struct pm_build_id *out)
{
	uint8_t bytes[PM_BUILD_ID_MAX];
	size_t size = 0;
	for (; hex[0]; hex += 2) {
		const char pair[] = { hex[0], hex[1], '\0' };
		const char *next = pair;
		uint64_t byte;
		if (!pm_text_scan_u64(&next, 16, &byte) || next != pair + 2)
			return false;
		if (size < PM_BUILD_ID_MAX)
			bytes[size++] = (uint8_t)byte;
	}
	*out = pm_build_id_from(bytes, size);
	return true;
}
