#include "pipeline/marker_fields.h"

#include "base/text.h"
#include "profile/select.h"
#include "profile/timeline.h"

#include <inttypes.h>

#define HIDDEN "[kernel address]"
#define MAX_FIELDS 128
#define MAX_TEXT_BYTES 4096 /* as long as a path can be */
#define MAX_NAME_BYTES 256
#define MAX_ELEMENTS 64
/* The kernel maps nothing this close to the top. Such values are small negative numbers. */
#define MAX_NEGATIVE (2 * PM_MIB)
/* Where the kernel starts on 32-bit machines, unless it was built with an unusual split. */
#define LOWEST_32_BIT_KERNEL_VADDR UINT64_C(0xbf000000)
/* Readers of JSON round what is larger. */
#define MAX_EXACT (UINT64_C(1) << 53)

_Static_assert(MAX_FIELDS *(MAX_NAME_BYTES + MAX_TEXT_BYTES + 3) + MAX_NAME_BYTES <
		       PM_MAX_DETAIL_BYTES,
	       "a detail holds every field");

static bool is_kernel_address(const struct pm_trace_field *field, uint64_t value, size_t size)
{
	/* Tracepoints keep many addresses as `unsigned long`, so the type does not tell. */
	if (size == sizeof(uint64_t))
		return value >= PM_LOWEST_KERNEL_VADDR && -value > MAX_NEGATIVE;
	bool is_word =
		size == sizeof(uint32_t) && (field->is_pointer || strstr(field->type, "long"));
	return is_word && (uint32_t)value >= LOWEST_32_BIT_KERNEL_VADDR &&
	       (uint32_t)-value > MAX_NEGATIVE;
}

static enum pm_marker_field put_number(const struct pm_trace_field *field, uint64_t value,
				       size_t size, struct pm_buffer *out)
{
	if (is_kernel_address(field, value, size)) {
		pm_buffer_text(out, HIDDEN);
		return PM_MARKER_TEXT;
	}
	/* The arguments of system calls are all declared unsigned, AT_FDCWD too. */
	bool is_negative = (int64_t)value < 0 && (field->is_signed || -value <= MAX_NEGATIVE);
	uint64_t magnitude = is_negative ? -value : value;
	if (field->is_pointer || magnitude > MAX_EXACT) {
		pm_buffer_printf(out, "0x%" PRIx64, value);
		return PM_MARKER_TEXT;
	}
	pm_buffer_text(out, is_negative ? "-" : "");
	pm_buffer_decimal(out, magnitude, 0, ' ');
	return PM_MARKER_NUMBER;
}

/** Words are shown as numbers. Other arrays are bytes, in which any eight could be an address. */
static void put_array(const struct pm_trace_field *field, struct pm_bytes array, bool swap,
		      struct pm_buffer *out)
{
	bool has_words = strstr(field->type, "long") || strstr(field->type, "64") ||
			 strchr(field->type, '*');
	size_t at = 0;
	for (size_t shown = 0; at < array.size && shown < MAX_ELEMENTS; shown++) {
		pm_buffer_text(out, at ? " " : "");
		bool is_word = at % sizeof(uint64_t) == 0 && array.size - at >= sizeof(uint64_t);
		uint64_t word = is_word ? pm_load_u64(array.bytes + at, swap) : 0;
		if (is_word && (has_words || is_kernel_address(field, word, sizeof(word)))) {
			put_number(field, word, sizeof(word), out);
			at += sizeof(word);
		} else {
			pm_buffer_hex(out, array.bytes[at++], 2, '0');
		}
	}
	pm_buffer_text(out, at < array.size ? " ..." : "");
}

static void put_name(const char *name, struct pm_buffer *out)
{
	pm_buffer_bytes(out, name, strnlen(name, MAX_NAME_BYTES));
	pm_buffer_char(out, '\0');
}

static void put_field(const struct pm_trace_fields *fields, const struct pm_trace_field *field,
		      struct pm_bytes raw, struct pm_buffer *out)
{
	struct pm_trace_value value = pm_trace_fields_value(fields, field, raw);
	if (field->is_common || value.kind == PM_TRACE_MISSING)
		return;
	size_t start = out->size;
	enum pm_marker_field kind = PM_MARKER_TEXT;
	pm_buffer_u8(out, kind);
	put_name(field->name, out);
	if (value.kind == PM_TRACE_NUMBER)
		kind = put_number(field, value.number, value.bytes.size, out);
	else if (value.kind == PM_TRACE_TEXT)
		pm_buffer_bytes(out, value.bytes.bytes, PM_MIN(value.bytes.size, MAX_TEXT_BYTES));
	else
		put_array(field, value.bytes, fields->swap, out);
	pm_buffer_char(out, '\0');
	if (!out->failed)
		out->data[start] = kind;
}

void pm_marker_put_detail(const char *name, const struct pm_trace_fields *fields,
			  struct pm_bytes raw, struct pm_buffer *out)
{
	put_name(name, out);
	for (size_t i = 0; fields && i < PM_MIN(fields->fields.count, MAX_FIELDS); i++)
		put_field(fields, &fields->fields.items[i], raw, out);
}
