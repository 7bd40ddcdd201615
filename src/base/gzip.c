#include "base/gzip.h"

#include "base/deflate.h"
#include "base/parallel.h"

#define SLICE_BYTES (256 * PM_KIB)
#define DRAIN_BYTES (16 * SLICE_BYTES)
#define PIECES_AT_ONCE 128

struct scratch {
	struct pm_buffer plain;
	struct pm_deflated_piece deflated;
};

struct round {
	pm_gzip_source *source;
	const void *context;
	size_t first;
	struct pm_deflated_piece pieces[PIECES_AT_ONCE];
	struct scratch scratches[PM_MAX_JOBS]; /* by worker */
};

static void round_fini(struct round *round)
{
	for (size_t i = 0; i < PIECES_AT_ONCE; i++)
		pm_buffer_fini(&round->pieces[i].bytes);
	for (size_t i = 0; i < PM_MAX_JOBS; i++) {
		pm_buffer_fini(&round->scratches[i].plain);
		pm_buffer_fini(&round->scratches[i].deflated.bytes);
	}
}

static struct pm_error *make_piece(void *context, size_t index, unsigned worker)
{
	struct round *round = context;
	/* On the stack meanwhile, as neighbours in the array share a cache line. */
	struct pm_buffer plain = round->scratches[worker].plain;
	plain.size = 0;
	round->source(round->context, round->first + index, &plain);
	round->scratches[worker].plain = plain;
	PM_TRY(pm_buffer_check(&plain));
	struct pm_deflated_piece *roomy = &round->scratches[worker].deflated;
	struct pm_deflated_piece *kept = &round->pieces[index];
	PM_TRY(pm_deflate_piece(plain.data, plain.size, roomy));
	pm_buffer_bytes(&kept->bytes, roomy->bytes.data, roomy->bytes.size);
	kept->plain_size = roomy->plain_size;
	kept->crc = roomy->crc;
	return NULL;
}

struct pm_error *pm_gzip_write_pieces(struct pm_gzip *gzip, size_t count, pm_gzip_source *source,
				      const void *context)
{
	static const uint8_t header[] = { 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3 };
	if (!gzip->has_header)
		PM_TRY(pm_output_write(gzip->output, header, sizeof(header)));
	gzip->has_header = true;
	PM_SCOPED(round) round = { .source = source, .context = context };
	for (; round.first < count; round.first += PIECES_AT_ONCE) {
		size_t made = PM_MIN(count - round.first, PIECES_AT_ONCE);
		PM_TRY(pm_parallel_for(gzip->jobs, made, make_piece, &round));
		for (size_t i = 0; i < made; i++) {
			gzip->crc = pm_deflate_extend_crc(gzip->crc, &round.pieces[i]);
			gzip->total_size += round.pieces[i].plain_size;
			PM_TRY(pm_output_flush(gzip->output, &round.pieces[i].bytes));
		}
	}
	return NULL;
}

static void put_slice(const void *context, size_t index, struct pm_buffer *out)
{
	const struct pm_buffer *whole = context;
	size_t start = index * SLICE_BYTES;
	pm_buffer_bytes(out, whole->data + start, PM_MIN(whole->size - start, SLICE_BYTES));
}

struct pm_error *pm_gzip_flush(struct pm_gzip *gzip, struct pm_buffer *buffer)
{
	PM_TRY(pm_buffer_check(buffer));
	PM_TRY(pm_gzip_write_pieces(gzip, (buffer->size + SLICE_BYTES - 1) / SLICE_BYTES, put_slice,
				    buffer));
	buffer->size = 0;
	return NULL;
}

struct pm_error *pm_gzip_drain(struct pm_gzip *gzip, struct pm_buffer *buffer)
{
	return buffer->size < DRAIN_BYTES ? NULL : pm_gzip_flush(gzip, buffer);
}

struct pm_error *pm_gzip_finish(struct pm_gzip *gzip, struct pm_buffer *buffer)
{
	PM_TRY(pm_gzip_flush(gzip, buffer));
	pm_deflate_put_end(buffer);
	pm_buffer_le32(buffer, gzip->crc);
	pm_buffer_le32(buffer, (uint32_t)gzip->total_size);
	return pm_output_flush(gzip->output, buffer);
}
