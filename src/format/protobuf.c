#include "format/protobuf.h"

bool pm_wire_next(struct pm_cursor *message, struct pm_wire_field *out)
{
	if (!pm_cursor_left(message))
		return false;
	uint64_t tag = pm_cursor_uleb(message);
	*out = (struct pm_wire_field){ .number = tag >> 3,
				       .has_bytes = (tag & 7) == PM_WIRE_LENGTH };
	if (out->has_bytes)
		out->bytes = pm_cursor_slice(message, pm_cursor_uleb(message));
	else if ((tag & 7) == PM_WIRE_VARINT)
		out->value = pm_cursor_uleb(message);
	else if ((tag & 7) == PM_WIRE_FIXED64 || (tag & 7) == PM_WIRE_FIXED32)
		pm_cursor_skip(message, (tag & 7) == PM_WIRE_FIXED64 ? 8 : 4);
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
