/* Whole-buffer decompression: limits, several streams, and damage. */
#include "base/expand.h"
#include "test.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#define PLAIN_BYTES 100000

enum method { GZIP, ZSTD, XZ, METHODS };

static void pack(enum method method, struct pm_buffer *out)
{
	static uint8_t zeros[PLAIN_BYTES];
	uint8_t *room = pm_buffer_room(out, PLAIN_BYTES);
	if (method == GZIP) {
		z_stream stream = { .next_in = zeros,
				    .avail_in = PLAIN_BYTES,
				    .next_out = room,
				    .avail_out = PLAIN_BYTES };
		deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
		deflate(&stream, Z_FINISH);
		out->size += stream.total_out;
		deflateEnd(&stream);
	} else if (method == ZSTD) {
		out->size += ZSTD_compress(room, PLAIN_BYTES, zeros, PLAIN_BYTES, 1);
	} else {
		lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, zeros, PLAIN_BYTES, out->data,
					&out->size, out->capacity);
	}
}

static void expect(const struct pm_buffer *packed, struct pm_expand_limits limits,
		   enum pm_error_code code)
{
	PM_SCOPED(pm_buffer) out = { 0 };
	PM_AUTO(pm_error) error = pm_expand(packed->data, packed->size, &limits, &out);
	assert_int_equal(pm_error_code(error), code);
	assert_true(error ? out.size <= limits.max_bytes + 1 : out.size == 2 * (size_t)PLAIN_BYTES);
}

static void every_stream_is_read_up_to_the_limits(void **state PM_UNUSED)
{
	for (enum method method = GZIP; method < METHODS; method++) {
		PM_SCOPED(pm_buffer) packed = { 0 };
		pack(method, &packed);
		pack(method, &packed);
		const uint64_t size = 2 * (uint64_t)PLAIN_BYTES;
		expect(&packed, (struct pm_expand_limits){ size }, PM_OK);
		expect(&packed, (struct pm_expand_limits){ size - 1 }, PM_ELIMIT);
		expect(&packed, (struct pm_expand_limits){ size, .max_ratio = 10 }, PM_ELIMIT);
		expect(&packed, (struct pm_expand_limits){ size, 10, size }, PM_OK);
		pm_buffer_fill(&packed, 0, 4);
		expect(&packed, (struct pm_expand_limits){ size }, PM_ECORRUPT);
		expect(&packed, (struct pm_expand_limits){ size, .allows_padding = true }, PM_OK);
	}
}

static void data_cut_anywhere_is_corrupt(void **state PM_UNUSED)
{
	for (enum method method = GZIP; method < METHODS; method++) {
		PM_SCOPED(pm_buffer) packed = { 0 };
		pack(method, &packed);
		while (packed.size--)
			expect(&packed, (struct pm_expand_limits){ PM_MIB }, PM_ECORRUPT);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_stream_is_read_up_to_the_limits),
		cmocka_unit_test(data_cut_anywhere_is_corrupt),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
