#include "format/pprof/read_wire.h"

#define ZLIB_CONST
#include <zlib.h>

#define MAX_BYTES (2 * PM_GIB) /* protobuf's own limit */
/* Real profiles shrink about tenfold, and one of endless recursion a hundredfold. */
#define MAX_EXPANSION 400
#define ANY_EXPANSION_BYTES (32 * PM_MIB)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

enum wire_type { VARINT = 0, FIXED64 = 1, LENGTH_DELIMITED = 2, FIXED32 = 5 };

bool pm_wire_next(struct pm_cursor *message, struct pm_wire_field *out)
{
	if (!pm_cursor_left(message))
		return false;
	uint64_t tag = pm_cursor_uleb(message);
	*out = (struct pm_wire_field){ .number = tag >> 3,
				       .has_bytes = (tag & 7) == LENGTH_DELIMITED };
	if (out->has_bytes)
		out->bytes = pm_cursor_slice(message, pm_cursor_uleb(message));
	else if ((tag & 7) == VARINT)
		out->value = pm_cursor_uleb(message);
	else if ((tag & 7) == FIXED64 || (tag & 7) == FIXED32)
		pm_cursor_skip(message, (tag & 7) == FIXED64 ? 8 : 4);
	else
		message->overrun = true;
	message->overrun |= !out->number;
	return !message->overrun;
}

struct pm_wire_scalars pm_wire_scalars(struct pm_cursor message)
{
	struct pm_wire_scalars scalars = { 0 };
	for (struct pm_wire_field field; pm_wire_next(&message, &field);) {
		if (field.number < PM_WIRE_SCALARS)
			scalars.at[field.number] = field.value;
	}
	scalars.is_malformed = message.overrun;
	return scalars;
}

struct pm_error *pm_wire_add_numbers(struct pm_wire_field *field, pm_wire_numbers *numbers)
{
	if (!field->has_bytes)
		return PM_VECTOR_PUSH(numbers, field->value);
	while (pm_cursor_left(&field->bytes))
		PM_TRY(PM_VECTOR_PUSH(numbers, pm_cursor_uleb(&field->bytes)));
	return NULL;
}

static bool is_gzip(const struct pm_input *input)
{
	return input->head_size >= 2 && input->head[0] == 0x1f && input->head[1] == 0x8b;
}

static void end_stream(z_stream *stream)
{
	inflateEnd(stream);
}

size_t pm_wire_peek(const struct pm_input *input, uint8_t *out, size_t capacity)
{
	if (!is_gzip(input)) {
		size_t size = PM_MIN(input->head_size, capacity);
		memcpy(out, input->head, size);
		return size;
	}
	__attribute__((cleanup(end_stream))) z_stream stream = {
		.next_in = input->head,
		.avail_in = (uInt)input->head_size,
		.next_out = out,
		.avail_out = (uInt)capacity,
	};
	if (inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK)
		inflate(&stream, Z_SYNC_FLUSH);
	return capacity - stream.avail_out;
}

struct pm_error *pm_wire_read(struct pm_input *input, struct pm_buffer *out)
{
	if (!is_gzip(input))
		return pm_input_read_rest(input, MAX_BYTES, out);
	PM_SCOPED(pm_buffer) packed = { 0 };
	PM_TRY(pm_input_read_rest(input, MAX_BYTES, &packed));
	__attribute__((cleanup(end_stream))) z_stream stream = { .next_in = packed.data,
								 .avail_in = (uInt)packed.size };
	PM_TRY_ALLOC(inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK);
	while (out->size <= MAX_BYTES) {
		stream.avail_out = PM_MIB;
		PM_TRY_ALLOC(stream.next_out = pm_buffer_room(out, stream.avail_out));
		int status = inflate(&stream, Z_NO_FLUSH);
		out->size += PM_MIB - stream.avail_out;
		if (out->size > ANY_EXPANSION_BYTES && out->size / MAX_EXPANSION > packed.size)
			return pm_error_new(PM_ELIMIT,
					    "its gzip data grows over %d times, which no profile's "
					    "does; if it is sound, unpack it first",
					    MAX_EXPANSION);
		if (status == Z_STREAM_END && !stream.avail_in)
			return NULL;
		/* A gzip file may have several members. */
		if (status == Z_STREAM_END)
			status = inflateReset(&stream);
		if (status != Z_OK)
			return pm_error_new(PM_ECORRUPT,
					    "the pprof profile is damaged (%s); copy it again, or "
					    "leave it out",
					    stream.msg ? stream.msg : "it is cut short");
	}
	return pm_error_new(PM_ELIMIT, "a pprof profile holds at most 2 GiB before compression");
}
