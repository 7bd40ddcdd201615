/* Reads the fields of a protocol buffer message. */
#ifndef PM_FORMAT_PPROF_READ_WIRE_H
#define PM_FORMAT_PPROF_READ_WIRE_H

#include "base/cursor.h"
#include "base/vector.h"

struct pm_wire_field {
	uint64_t number;
	bool has_bytes;
	uint64_t value;		/* of a varint */
	struct pm_cursor bytes; /* of a string, a message or packed numbers */
};

/** False at the end of @message, and where it is malformed, which sets its `overrun`. */
bool pm_wire_next(struct pm_cursor *message, struct pm_wire_field *out);

#define PM_WIRE_SCALARS 12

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
