/* At the fastest level, since the usual one would take longer than the whole rest of a job. */
#include "base/deflate.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#define MAX_PIECE_BYTES (2 * PM_GIB)

struct pm_error *pm_deflate_piece(const uint8_t *plain, size_t size, struct pm_deflated_piece *out)
{
	out->bytes.size = 0;
	out->plain_size = size;
	out->crc = 0;
	if (size > MAX_PIECE_BYTES)
		return pm_error_new(PM_ELIMIT, "one part of the output passes the limit of 2 GiB");
	if (!size)
		return NULL;
	size_t room = size + size / 4 + PM_KIB;
	PM_TRY_ALLOC(pm_buffer_room(&out->bytes, room));
	/* Zeroed, as the call below leaves out `hist_bits`, the size of the window. */
	PM_AUTO_FREE struct isal_zstream *stream = calloc(1, sizeof(*stream));
	PM_TRY_ALLOC(stream);
	isal_deflate_stateless_init(stream);
	/* Level 1 saves a seventh, but in ISA-L 2.30 its bytes depend on the address of `stream`.
	 */
	stream->level = 0;
	stream->flush = FULL_FLUSH;
	stream->next_in = (uint8_t *)plain;
	stream->avail_in = (uint32_t)size;
	stream->next_out = out->bytes.data;
	stream->avail_out = (uint32_t)room;
	if (isal_deflate_stateless(stream) != COMP_OK)
		return pm_error_new(PM_ESYSTEM, "ISA-L could not compress");
	out->bytes.size = room - stream->avail_out;
	out->crc = crc32_gzip_refl(0, plain, size);
	return NULL;
}

uint32_t pm_deflate_extend_crc(uint32_t crc, const struct pm_deflated_piece *piece)
{
	return (uint32_t)crc32_combine(crc, piece->crc, (z_off_t)piece->plain_size);
}

void pm_deflate_put_end(struct pm_buffer *out)
{
	static const uint8_t empty_last_block[] = { 3, 0 };
	pm_buffer_bytes(out, empty_last_block, sizeof(empty_last_block));
}
