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

#define FINGERPRINT_MAGIC "pmfp"

/* Where the layout, the code and the symbols start in a fingerprint, and where it ends. */
static const uint8_t part_starts[] = { 4, 8, 14, PM_BUILD_ID_MAX };

struct pm_build_id pm_fingerprint_from(uint64_t layout, uint64_t code, uint64_t symbols)
{
	struct pm_build_id id = { .size = PM_BUILD_ID_MAX };
	memcpy(id.bytes, FINGERPRINT_MAGIC, part_starts[0]);
	uint64_t parts[] = { layout, code, symbols };
	for (size_t part = 0; part < PM_COUNTOF(parts); part++) {
		for (size_t at = part_starts[part]; at < part_starts[part + 1]; at++) {
			id.bytes[at] = (uint8_t)parts[part];
			parts[part] >>= 8;
		}
	}
	return id;
}

bool pm_build_id_is_fingerprint(const struct pm_build_id *id)
{
	return id->size == PM_BUILD_ID_MAX &&
	       memcmp(id->bytes, FINGERPRINT_MAGIC, part_starts[0]) == 0;
}

const char *pm_build_id_noun(const struct pm_build_id *id)
{
	return pm_build_id_is_fingerprint(id) ? "fingerprint" : "build id";
}

static bool fingerprints_match(const struct pm_build_id *a, const struct pm_build_id *b)
{
	for (size_t part = 0; part + 1 < PM_COUNTOF(part_starts); part++) {
		const uint8_t *one = a->bytes + part_starts[part];
		const uint8_t *other = b->bytes + part_starts[part];
		size_t size = part_starts[part + 1] - part_starts[part];
		if (memcmp(one, other, size) != 0 && pm_build_id_from(one, size).size &&
		    pm_build_id_from(other, size).size)
			return false;
	}
	return true;
}

bool pm_build_id_matches(const struct pm_build_id *a, const struct pm_build_id *b)
{
	if (pm_build_id_is_fingerprint(a) && pm_build_id_is_fingerprint(b))
		return fingerprints_match(a, b);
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
