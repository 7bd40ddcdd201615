#include "trace/overlap.h"

#include "base/file.h"

#define CHUNK_BYTES (64 * PM_KIB)
/* Less than this can repeat by chance, and holds no sync point that would be decoded twice. */
#define NEEDLE_BYTES 16
#define MAX_PADDING 7
/* Bounds the work on a trace that is one pattern over and over. */
#define MAX_READS_PER_CHUNK 64

struct search {
	int fd;
	const struct pm_snapshot *earlier;
	const struct pm_snapshot *later;
	uint64_t reads_left;
	uint8_t haystack[CHUNK_BYTES + NEEDLE_BYTES];
	uint8_t start[CHUNK_BYTES]; /* of the later one */
	uint8_t left[CHUNK_BYTES];
	uint8_t right[CHUNK_BYTES];
};

/** How many bytes from @at in the earlier snapshot equal the start of the later one. */
static struct pm_error *count_equal(struct search *search, uint64_t at, uint64_t *out)
{
	uint64_t most = PM_MIN(search->earlier->size - at, search->later->size);
	for (*out = 0; *out < most && search->reads_left; search->reads_left--) {
		size_t size = PM_MIN(most - *out, CHUNK_BYTES);
		PM_TRY(pm_file_read_exactly_at(search->fd, search->earlier->file_off + at + *out,
					       search->left, size));
		PM_TRY(pm_file_read_exactly_at(search->fd, search->later->file_off + *out,
					       search->right, size));
		for (size_t i = 0; i < size; i++, ++*out) {
			if (search->left[i] != search->right[i])
				return NULL;
		}
	}
	return NULL;
}

static struct pm_error *try_place(struct search *search, uint64_t at, struct pm_overlap *out)
{
	static const uint8_t zeros[MAX_PADDING];
	uint64_t equal;
	PM_TRY(count_equal(search, at, &equal));
	uint64_t rest = search->earlier->size - at - equal;
	uint8_t tail[MAX_PADDING];
	if (rest > MAX_PADDING)
		return NULL;
	PM_TRY(pm_file_read_exactly_at(search->fd, search->earlier->file_off + at + equal, tail,
				       rest));
	if (memcmp(tail, zeros, rest) == 0)
		*out = (struct pm_overlap){ equal, rest };
	return NULL;
}

static struct pm_error *search_chunk(struct search *search, uint64_t at, struct pm_overlap *out)
{
	size_t size = PM_MIN(search->earlier->size - at, sizeof(search->haystack) - 1);
	PM_TRY(pm_file_read_exactly_at(search->fd, search->earlier->file_off + at, search->haystack,
				       size));
	const uint8_t *end = search->haystack + size;
	for (const uint8_t *found = search->haystack;
	     !out->size &&
	     (found = memmem(found, (size_t)(end - found), search->start, NEEDLE_BYTES));
	     found++) {
		size_t seen =
			PM_MIN((size_t)(end - found), PM_MIN(search->later->size, CHUNK_BYTES));
		if (memcmp(found, search->start, seen - MAX_PADDING) == 0)
			PM_TRY(try_place(search, at + (uint64_t)(found - search->haystack), out));
	}
	return NULL;
}

struct pm_error *pm_overlap_find(int fd, const struct pm_snapshot *earlier,
				 const struct pm_snapshot *later, struct pm_overlap *out)
{
	*out = (struct pm_overlap){ 0 };
	if (later->size < NEEDLE_BYTES)
		return NULL;
	PM_AUTO_FREE struct search *search = malloc(sizeof(*search));
	PM_TRY_ALLOC(search);
	search->fd = fd;
	search->earlier = earlier;
	search->later = later;
	search->reads_left = (earlier->size / CHUNK_BYTES + 1) * MAX_READS_PER_CHUNK;
	PM_TRY(pm_file_read_exactly_at(fd, later->file_off, search->start,
				       PM_MIN(later->size, CHUNK_BYTES)));
	for (uint64_t at = 0; at < earlier->size && !out->size; at += CHUNK_BYTES)
		PM_TRY(search_chunk(search, at, out));
	return NULL;
}
