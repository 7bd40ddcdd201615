#include "base/gzip.h"

#include "base/parallel.h"

#define ZLIB_CONST
#include <zlib.h>

#define PIECE_BYTES (256 * PM_KIB)
#define PIECES_AT_ONCE 16
/* Level 6 makes a profile a fifth smaller and takes longer than the whole rest of the job. */
#define LEVEL 1

struct piece {
	const uint8_t *bytes;
	size_t size;
	bool is_last;
	struct pm_buffer packed;
	uint32_t checksum;
};

/** A piece that ends on a flush point can be followed by another that knows nothing of it. */
static struct pm_error *compress_piece(void *context, size_t index, unsigned worker PM_UNUSED)
{
	struct piece *piece = (struct piece *)context + index;
	z_stream stream = { .next_in = piece->bytes, .avail_in = (uInt)piece->size };
	PM_TRY_ALLOC(deflateInit2(&stream, LEVEL, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) ==
		     Z_OK);
	stream.avail_out = (uInt)deflateBound(&stream, piece->size) + 16;
	stream.next_out = pm_buffer_room(&piece->packed, stream.avail_out);
	int status = stream.next_out ? deflate(&stream, piece->is_last ? Z_FINISH : Z_SYNC_FLUSH) :
				       Z_MEM_ERROR;
	piece->packed.size = stream.total_out;
	deflateEnd(&stream);
	PM_TRY_ALLOC(status == (piece->is_last ? Z_STREAM_END : Z_OK));
	piece->checksum = (uint32_t)crc32(0, piece->bytes, (uInt)piece->size);
	return NULL;
}

static struct pm_error *write_pieces(struct pm_gzip *gzip, const uint8_t *bytes, size_t size,
				     bool is_end)
{
	static const uint8_t header[] = { 0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 };
	if (!gzip->total_size)
		PM_TRY(pm_output_write(gzip->output, header, sizeof(header)));
	struct piece pieces[PIECES_AT_ONCE] = { 0 };
	size_t count = 0;
	for (size_t at = 0; at < size || !count; at += PIECE_BYTES)
		pieces[count++] =
			(struct piece){ at ? bytes + at : bytes, PM_MIN(size - at, PIECE_BYTES) };
	pieces[count - 1].is_last = is_end;
	struct pm_error *error = pm_parallel_for(gzip->jobs, count, compress_piece, pieces);
	for (struct piece *piece = pieces; piece < pieces + count; piece++) {
		if (!error)
			error = pm_output_flush(gzip->output, &piece->packed);
		gzip->checksum = (uint32_t)crc32_combine(gzip->checksum, piece->checksum,
							 (z_off_t)piece->size);
		pm_buffer_fini(&piece->packed);
	}
	gzip->total_size += size;
	return error;
}

struct pm_error *pm_gzip_drain(struct pm_gzip *gzip, struct pm_buffer *buffer)
{
	const size_t portion = PIECE_BYTES * PIECES_AT_ONCE;
	PM_TRY(pm_buffer_check(buffer));
	size_t done = 0;
	for (; buffer->size - done >= portion; done += portion)
		PM_TRY(write_pieces(gzip, buffer->data + done, portion, false));
	if (done) {
		buffer->size -= done;
		memmove(buffer->data, buffer->data + done, buffer->size);
	}
	return NULL;
}

struct pm_error *pm_gzip_finish(struct pm_gzip *gzip, struct pm_buffer *buffer)
{
	PM_TRY(pm_gzip_drain(gzip, buffer));
	PM_TRY(write_pieces(gzip, buffer->data, buffer->size, true));
	buffer->size = 0;
	pm_buffer_le32(buffer, gzip->checksum);
	pm_buffer_le32(buffer, (uint32_t)gzip->total_size);
	return pm_output_flush(gzip->output, buffer);
}
