#include "base/decompress.h"

#include "base/text.h"
#include "base/unpacker.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

struct filter {
	const char *name;
	const char *magic;
};

static const struct filter filters[] = {
	{ "gzip", "\x1f\x8b\x08" },	  { "zstd", "\x28\xb5\x2f\xfd" },
	{ "zstd", "\x50\x2a\x4d\x18" }, /* as pzstd starts */
	{ "xz", "\xfd\x37\x7a\x58\x5a" }, { "bzip2", "BZh" },
};

struct decompressor {
	struct pm_input_source source;
	struct pm_unpacker unpacker;
	z_stream gzip_check;
};

static const struct filter *filter_of(const struct pm_input *input)
{
	for (size_t i = 0; i < PM_COUNTOF(filters); i++) {
		if (memcmp(input->head, filters[i].magic, strlen(filters[i].magic)) == 0)
			return &filters[i];
	}
	return NULL;
}

bool pm_decompress_recognizes(const struct pm_input *input)
{
	return filter_of(input) != NULL;
}

/** libarchive steps over gzip's checksums, so that most damage would come out as wrong data. */
static struct pm_error *check_gzip(struct pm_unpacker *unpacker, const uint8_t *bytes, size_t size)
{
	z_stream *stream = &((struct decompressor *)((char *)unpacker -
						     offsetof(struct decompressor, unpacker)))
				    ->gzip_check;
	stream->next_in = bytes;
	stream->avail_in = (uInt)size;
	while (stream->avail_in) {
		/* The zeros that fill a tape's last block may follow a member. */
		if (!stream->total_in && !*stream->next_in) {
			stream->next_in++;
			stream->avail_in--;
			continue;
		}
		uint8_t ignored[64 * PM_KIB];
		stream->next_out = ignored;
		stream->avail_out = sizeof(ignored);
		int status = inflate(stream, Z_NO_FLUSH);
		if (status == Z_STREAM_END)
			status = inflateReset(stream);
		PM_TRY_ALLOC(status != Z_MEM_ERROR);
		if (status != Z_OK)
			return pm_error_new(PM_ECORRUPT,
					    "its gzip data is damaged (%s); copy it again",
					    stream->msg ? stream->msg : "it cannot be decoded");
	}
	return NULL;
}

static struct pm_error *read_on(struct pm_input_source *self, void *bytes, size_t size,
				size_t *out_size)
{
	return pm_unpacker_read(&((struct decompressor *)self)->unpacker, bytes, size, out_size);
}

static void decompressor_free(struct decompressor *decompressor)
{
	if (!decompressor)
		return;
	inflateEnd(&decompressor->gzip_check);
	pm_unpacker_fini(&decompressor->unpacker);
	pm_input_close(decompressor->unpacker.input);
	free(decompressor);
}
PM_DEFINE_AUTO(decompressor, decompressor_free)

static void free_source(struct pm_input_source *self)
{
	decompressor_free((struct decompressor *)self);
}

struct pm_error *pm_decompress_open(struct pm_input *packed, struct pm_notes *notes,
				    struct pm_input **out)
{
	const struct filter *filter = filter_of(packed);
	PM_AUTO(decompressor) decompressor = calloc(1, sizeof(*decompressor));
	PM_TRY_ALLOC(decompressor);
	decompressor->source = (struct pm_input_source){ read_on, free_source };
	struct pm_unpacker *unpacker = &decompressor->unpacker;
	*unpacker = (struct pm_unpacker){ .notes = notes, .format = filter->name };
	PM_TRY(pm_input_move(packed, &unpacker->input));
	if (pm_text_equal(filter->name, "gzip")) {
		PM_TRY_ALLOC(inflateInit2(&decompressor->gzip_check, GZIP_WINDOW_BITS) == Z_OK);
		unpacker->inspect = check_gzip;
	}
	PM_TRY(pm_unpacker_open(unpacker));
	struct archive_entry *entry;
	PM_TRY(pm_unpacker_next(unpacker, &entry));
	if (!entry)
		return pm_error_new(PM_EEMPTY, "its %s data is empty; did the recording fail?",
				    filter->name);
	/* The signature fitted, but libarchive found the rest of the header unfit. */
	if (unpacker->library.archive_filter_count(unpacker->archive) < 2)
		return pm_error_new(PM_ECORRUPT, "its %s header is damaged; copy it again",
				    filter->name);
	PM_TRY(pm_input_from_source(&PM_MOVE(decompressor)->source, packed->name, out));
	(*out)->companions = PM_MOVE(unpacker->input->companions);
	(*out)->written_at_ns = unpacker->input->written_at_ns;
	return NULL;
}
