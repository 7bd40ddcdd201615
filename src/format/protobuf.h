/* Writing protocol buffer fields. Zeros are left out, as proto3 has it. */
#ifndef PM_FORMAT_PROTOBUF_H
#define PM_FORMAT_PROTOBUF_H

#include "base/buffer.h"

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

#endif
