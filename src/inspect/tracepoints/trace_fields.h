/* The fields of a tracepoint, as its format declares them, and their values in a sample. */
#ifndef PM_INSPECT_TRACEPOINTS_TRACE_FIELDS_H
#define PM_INSPECT_TRACEPOINTS_TRACE_FIELDS_H

#include "base/arena.h"
#include "base/vector.h"
#include "perfdata/sample.h"

struct pm_trace_field {
	const char *name;
	const char *type; /* what stands before the name, such as "__data_loc char[]" */
	uint32_t offset;
	uint32_t size;
	bool is_signed;
	bool is_pointer;
	bool is_array;
	bool is_text;
	bool is_dynamic;  /* it holds the place and size of its data */
	bool is_relative; /* and that place counts from the field's end */
	bool is_common;	  /* one of the common_* fields that every tracepoint starts with */
};

struct pm_trace_fields {
	PM_VECTOR(struct pm_trace_field) fields;
	bool swap;
	bool is_regular;	  /* every line had the shape that the kernel gives it */
	const char *print_format; /* what follows "print fmt: ", or NULL */
};

enum pm_trace_value_kind { PM_TRACE_MISSING, PM_TRACE_NUMBER, PM_TRACE_TEXT, PM_TRACE_BYTES };

struct pm_trace_value {
	enum pm_trace_value_kind kind; /* missing when the sample is too short for the field */
	uint64_t number;	       /* sign-extended for a signed field */
	struct pm_bytes bytes;	       /* a text ends before its NUL, and may lack one */
};

/** Strings point into @text and @arena. The caller sets `swap`, and frees the vector. */
struct pm_error *pm_trace_fields_parse(struct pm_trace_fields *fields, const char *text,
				       struct pm_arena *arena);
/** The field whose name is the @length bytes at @name, or NULL. */
const struct pm_trace_field *pm_trace_fields_find(const struct pm_trace_fields *fields,
						  const char *name, size_t length);
struct pm_trace_value pm_trace_fields_value(const struct pm_trace_fields *fields,
					    const struct pm_trace_field *field,
					    struct pm_bytes raw);
/** The value of the field @name. It is missing if there is no such field, or @fields is NULL. */
struct pm_trace_value pm_trace_fields_lookup(const struct pm_trace_fields *fields, const char *name,
					     struct pm_bytes raw);
/** Appends "name=value" for each of the tracepoint's own fields. Texts go in unescaped. */
void pm_trace_fields_put(const struct pm_trace_fields *fields, struct pm_bytes raw,
			 struct pm_buffer *out);

#endif
