/* The GNU build id that ties a recording to one build of a binary. */
#ifndef PM_BASE_BUILD_ID_H
#define PM_BASE_BUILD_ID_H

#include "base/macros.h"

/* perf keeps at most 20 bytes, so a longer id is known by its first 20. */
#define PM_BUILD_ID_MAX 20

struct pm_build_id {
	uint8_t size;			/* 0 when there is none */
	uint8_t bytes[PM_BUILD_ID_MAX]; /* zero past `size` */
};

struct pm_build_id_text {
	char hex[2 * PM_BUILD_ID_MAX + 1];
};

/** An id of all zeros is no id. */
struct pm_build_id pm_build_id_from(const void *bytes, size_t size);
/** Both exist and are the same, allowing for the zeros that old recordings pad short ids with. */
bool pm_build_id_matches(const struct pm_build_id *a, const struct pm_build_id *b);
/** Lowercase hex; "" for none. Use as pm_build_id_text(&id).hex within one expression. */
struct pm_build_id_text pm_build_id_text(const struct pm_build_id *id);
bool pm_build_id_parse(const char *hex, struct pm_build_id *out);

/**
 * A *fingerprint* stands in for the build id of a file that has none: "pmfp", then hashes of where
 * its code lies (4 bytes), of the code (6) and of its function symbols (6). A debug file has no
 * code and a stripped file no symbols. Such a part is 0, and matches any.
 */
struct pm_build_id pm_fingerprint_from(uint64_t layout, uint64_t code, uint64_t symbols);
bool pm_build_id_is_fingerprint(const struct pm_build_id *id);
/** "build id" or "fingerprint", for messages. */
const char *pm_build_id_noun(const struct pm_build_id *id);

#endif
