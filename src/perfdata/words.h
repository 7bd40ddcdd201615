/* An array of a record, such as a call chain, which is read where it lies. */
#ifndef PM_PERFDATA_WORDS_H
#define PM_PERFDATA_WORDS_H

#include "base/cursor.h"

/** Unaligned 64-bit words in the file's byte order. */
struct pm_words {
	const uint8_t *bytes;
	size_t count;
	bool swap;
};

static inline uint64_t pm_words_at(const struct pm_words *words, size_t index)
{
	return pm_load_u64(words->bytes + 8 * index, words->swap);
}

#endif
