#include "format/digest/envelope.h"

#include "base/cursor.h"
#include "base/expand.h"
#include "format/digest/digest.h"

#include <zlib.h>
#include <zstd.h>

/* As in PNG, the signature holds line ends, which a transfer in text mode would visibly change. */
static const uint8_t signature[8] = { 0x89, 'P', 'M', 'D', '\r', '\n', 0x1a, '\n' };
#define RECOGNIZED_BYTES 4
#define HEADER_BYTES 28
#define CHECKSUM_BYTES 4
#define MAX_CONTENT_BYTES (2 * PM_GIB)
#define COMPRESSION_LEVEL 7

bool pm_digest_recognizes(const struct pm_input *input)
{
	return input->head_size >= RECOGNIZED_BYTES &&
	       memcmp(input->head, signature, RECOGNIZED_BYTES) == 0;
}

struct pm_error *pm_digest_damaged(const char *what)
{
	return pm_error_new(PM_ECORRUPT,
			    "the digest is damaged (%s); copy it again, or leave it out", what);
}

static struct pm_error *too_large(void)
{
	return pm_error_new(PM_ELIMIT, "a digest holds at most 2 GiB before compression; merge "
				       "fewer inputs, or drop process ids with --labels comm");
}

struct pm_error *pm_digest_seal(const struct pm_buffer *content, struct pm_buffer *out)
{
	PM_TRY(pm_buffer_check(content));
	if (content->size > MAX_CONTENT_BYTES)
		return too_large();
	size_t start = out->size;
	size_t bound = ZSTD_compressBound(content->size);
	uint8_t *room = pm_buffer_room(out, HEADER_BYTES + bound);
	PM_TRY_ALLOC(room);
	size_t packed = ZSTD_compress(room + HEADER_BYTES, bound, content->data, content->size,
				      COMPRESSION_LEVEL);
	PM_TRY_ALLOC(!ZSTD_isError(packed));
	pm_buffer_bytes(out, signature, sizeof(signature));
	pm_buffer_le32(out, PM_DIGEST_VERSION);
	pm_buffer_le64(out, content->size);
	pm_buffer_le64(out, packed);
	out->size += packed;
	pm_buffer_le32(out, (uint32_t)crc32_z(0, out->data + start, out->size - start));
	return pm_buffer_check(out);
}

static struct pm_error *check_header(struct pm_cursor *cursor)
{
	const uint8_t *start = pm_cursor_bytes(cursor, sizeof(signature));
	uint32_t version = pm_cursor_u32(cursor);
	if (cursor->overrun)
		return pm_digest_damaged("it is cut short");
	if (memcmp(start, signature, sizeof(signature)) != 0 || !version)
		return pm_digest_damaged("its header is wrong");
	if (version > PM_DIGEST_VERSION)
		return pm_error_new(PM_EUNSUPPORTED,
				    "the digest has version %u, which is newer than the version %d "
				    "that this perfmill reads; upgrade perfmill",
				    version, PM_DIGEST_VERSION);
	return NULL;
}

struct pm_error *pm_digest_unseal(struct pm_input *input, struct pm_buffer *out_content)
{
	struct pm_cursor cursor = pm_cursor_little_endian(input->head, input->head_size);
	PM_TRY(check_header(&cursor));
	size_t sizes_at = cursor.position;
	PM_SCOPED(pm_buffer) file = { 0 };
	PM_TRY(pm_input_read_rest(input, MAX_CONTENT_BYTES + 16 * PM_MIB, &file));
	cursor = pm_cursor_little_endian(file.data, file.size);
	pm_cursor_skip(&cursor, sizes_at);
	uint64_t size = pm_cursor_u64(&cursor);
	uint64_t packed_size = pm_cursor_u64(&cursor);
	const uint8_t *packed = pm_cursor_bytes(&cursor, packed_size);
	uint32_t checksum = pm_cursor_u32(&cursor);
	if (cursor.overrun)
		return pm_digest_damaged("it is cut short");
	if (checksum != crc32_z(0, file.data, cursor.position - CHECKSUM_BYTES))
		return pm_digest_damaged("its checksum does not match");
	if (pm_cursor_left(&cursor))
		return pm_digest_damaged("other bytes follow it");
	if (size > MAX_CONTENT_BYTES)
		return too_large();
	PM_AUTO(pm_error) error =
		pm_expand(packed, packed_size, &(struct pm_expand_limits){ size }, out_content);
	PM_TRY(pm_buffer_check(out_content));
	if (error || out_content->size != size)
		return pm_digest_damaged("its content does not decompress to the stated size");
	return NULL;
}
