/* Reads and writes protocol buffer fields. Zeros are not written, as proto3 has it. */
#ifndef PM_FORMAT_PROTOBUF_H
#define PM_FORMAT_PROTOBUF_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

enum pm_wire_type {
	PM_WIRE_VARINT = 0,
	PM_WIRE_FIXED64 = 1,
	PM_WIRE_LENGTH = 2,
	PM_WIRE_FIXED32 = 5
};

static inline void pm_protobuf_number(struct pm_buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	pm_buffer_uleb(out, field << 3 | PM_WIRE_VARINT);
	pm_buffer_uleb(out, value);
}

static inline void pm_protobuf_bytes(struct pm_buffer *out, unsigned field, const void *bytes,
				     size_t size)
{
	pm_buffer_uleb(out, field << 3 | PM_WIRE_LENGTH);
	pm_buffer_uleb(out, size);
	pm_buffer_bytes(out, bytes, size);
}

/** Appends a nested message or a packed array that was built in @part, and empties that. */
static inline void pm_protobuf_part(struct pm_buffer *out, unsigned field, struct pm_buffer *part)
{
	pm_protobuf_bytes(out, field, part->data, part->size);
	out->failed |= part->failed;
	part->size = 0;
}

struct pm_wire_field {
	uint64_t number;
	bool has_bytes;
	uint64_t value;		/* of a varint */
	struct pm_cursor bytes; /* of a string, a message or packed numbers */
};

/** False at the end of @message, and where it is malformed, which sets its `overrun`. */
bool pm_wire_next(struct pm_cursor *message, struct pm_wire_field *out);

#define PM_WIRE_SCALARS 13

/** The varint fields of a message by number; absent ones are 0. */
struct pm_wire_scalars {
	uint64_t at[PM_WIRE_SCALARS];
	bool is_malformed;
};

struct pm_wire_scalars pm_wire_scalars(struct pm_cursor message);

typedef PM_VECTOR(uint64_t) pm_wire_numbers;

/** Appends the numbers of a repeated field, packed or not. Malformed ones set its `overrun`. */
struct pm_error *pm_wire_add_numbers(struct pm_wire_field *field, pm_wire_numbers *numbers);

#endif
