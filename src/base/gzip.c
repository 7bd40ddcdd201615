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
	struct pm_gzip *gzip;
	pm_gzip_source *source;
	const void *context;
	size_t first;
	struct scratch scratches[PM_MAX_JOBS]; /* by worker */

	pthread_mutex_t lock; /* for the rest, and for `gzip` */
	size_t written;
	struct pm_deflated_piece pieces[PIECES_AT_ONCE]; /* those that wait for earlier ones */
	bool is_waiting[PIECES_AT_ONCE];
};

static void round_fini(struct round *round)
{
	for (size_t i = 0; i < PIECES_AT_ONCE; i++)
		pm_buffer_fini(&round->pieces[i].bytes);
	for (size_t i = 0; i < PM_MAX_JOBS; i++) {
		pm_buffer_fini(&round->scratches[i].plain);
		pm_buffer_fini(&round->scratches[i].deflated.bytes);
	}
	pthread_mutex_destroy(&round->lock);
}

static struct pm_error *write_piece(struct pm_gzip *gzip, struct pm_deflated_piece *piece)
{
	gzip->crc = pm_deflate_extend_crc(gzip->crc, piece);
	gzip->total_size += piece->plain_size;
	return pm_output_flush(gzip->output, &piece->bytes);
}

/** Keeps a piece that is early. The thread with the next piece writes it and those kept. */
static struct pm_error *write_in_order(struct round *round, size_t index,
				       struct pm_deflated_piece *piece)
{
	if (index != round->written) {
		struct pm_deflated_piece *kept = &round->pieces[index];
		pm_buffer_bytes(&kept->bytes, piece->bytes.data, piece->bytes.size);
		kept->plain_size = piece->plain_size;
		kept->crc = piece->crc;
		round->is_waiting[index] = true;
		return NULL;
	}
	PM_TRY(write_piece(round->gzip, piece));
	for (index++; index < PIECES_AT_ONCE && round->is_waiting[index]; index++) {
		round->is_waiting[index] = false;
		PM_TRY(write_piece(round->gzip, &round->pieces[index]));
	}
	round->written = index;
	return NULL;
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
	struct pm_deflated_piece *piece = &round->scratches[worker].deflated;
	PM_TRY(pm_deflate_piece(plain.data, plain.size, piece));
	pm_parallel_lock(&round->lock);
	struct pm_error *error = write_in_order(round, index, piece);
	pthread_mutex_unlock(&round->lock);
	return error;
}

struct pm_error *pm_gzip_write_pieces(struct pm_gzip *gzip, size_t count, pm_gzip_source *source,
				      const void *context)
{
	static const uint8_t header[] = { 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3 };
	if (!gzip->has_header)
		PM_TRY(pm_output_write(gzip->output, header, sizeof(header)));
	gzip->has_header = true;
	PM_SCOPED(round) round = { .gzip = gzip, .source = source, .context = context };
	pthread_mutex_init(&round.lock, NULL);
	for (; round.first < count; round.first += PIECES_AT_ONCE) {
		round.written = 0;
		PM_TRY(pm_parallel_for(gzip->jobs, PM_MIN(count - round.first, PIECES_AT_ONCE),
				       make_piece, &round));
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
