/* The tracing data of a recording: the kernel's descriptions of its tracepoints. */
#ifndef PM_PERFDATA_TRACING_DATA_H
#define PM_PERFDATA_TRACING_DATA_H

#include "perfdata/header.h"

/** Walks the formats. Its cursor has the tracing data's own byte order. */
struct pm_tracing_data {
	struct pm_cursor cursor;
	bool is_big_endian;
	uint8_t long_size;

	const char *system;
	uint32_t formats_left;
	uint32_t systems_left;
	bool has_system_count;
};

struct pm_tracepoint_format {
	const char *system;
	struct pm_bytes text; /* as in tracefs; it has no NUL */
};

/** False when the bytes are no tracing data. */
bool pm_tracing_data_open(const uint8_t *bytes, size_t size, struct pm_tracing_data *out);
/** False after the last one, when the cursor stands at the kernel's symbols, or on damage. */
bool pm_tracing_data_next(struct pm_tracing_data *data, struct pm_tracepoint_format *out);

/** Names the header's tracepoint events. Damage shows as an overrun of @section. */
struct pm_error *pm_tracing_data_name_events(struct pm_header *header, struct pm_cursor *section);

#endif
