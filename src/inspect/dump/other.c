/* The recorder's own records, and those of the kernel's that only a dump spells out. */
#include "base/text.h"
#include "inspect/attr_text.h"
#include "inspect/dump/dump.h"
#include "inspect/record_text.h"
#include "perfdata/cpu_map.h"
#include "perfdata/features.h"

#include <inttypes.h>
#include <stdio.h>

#define ID_INDEX_ENTRY_SIZE 32
#define ID_INDEX_GUEST_SIZE 16
#define THREAD_NAME_SIZE 16
#define BUILD_ID_FIELD_SIZE 24

enum update_kind { UPDATE_UNIT, UPDATE_SCALE, UPDATE_NAME, UPDATE_CPUS };

/** The rest of @body as a name, which may lack its NUL. */
static void put_name(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
		     struct pm_buffer *out)
{
	char name[512];
	size_t size = pm_cursor_left(body);
	const char *bytes = (const char *)pm_cursor_bytes(body, size);
	snprintf(name, sizeof(name), "%.*s", (int)size, bytes ? bytes : "");
	pm_text_put_printable(out, name);
}

static void put_id_index(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			 struct pm_buffer *out)
{
	uint64_t count = pm_cursor_u64(body);
	struct pm_cursor entries =
		pm_cursor_slice(body, pm_saturating_multiply(count, ID_INDEX_ENTRY_SIZE));
	bool has_guests = pm_cursor_left(body) / ID_INDEX_GUEST_SIZE >= count;
	pm_buffer_printf(out, " nr: %" PRIu64, count);
	while (pm_cursor_left(&entries)) {
		pm_record_put_layout("\n ... id: %U  idx: %U  cpu: %D  tid: %D", &entries, out);
		if (has_guests)
			pm_record_put_layout("  machine_pid: %U  vcpu: %D", body, out);
	}
}

struct cpu_text {
	struct pm_buffer *out;
	const char *separator;
};

static struct pm_error *put_cpu_range(void *context, int first, int last)
{
	struct cpu_text *text = context;
	pm_buffer_printf(text->out, "%s%d", text->separator, first);
	if (last != first)
		pm_buffer_printf(text->out, "-%d", last);
	text->separator = ",";
	return NULL;
}

static void put_cpus(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
		     struct pm_buffer *out)
{
	pm_error_free(pm_cpu_map_read(body, put_cpu_range, &(struct cpu_text){ out, " " }));
}

static void put_threads(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			struct pm_buffer *out)
{
	uint64_t count = pm_cursor_u64(body);
	pm_buffer_printf(out, " nr: %" PRIu64 " thread%s:", count, pm_text_plural(count));
	for (uint64_t i = 0; i < count && !body->overrun; i++) {
		pm_buffer_printf(out, "%s %d", i ? "," : "", (int32_t)pm_cursor_u64(body));
		pm_cursor_skip(body, THREAD_NAME_SIZE);
	}
}

static void put_update(const struct pm_record *record, struct pm_cursor *body,
		       struct pm_buffer *out)
{
	uint64_t kind = pm_cursor_u64(body);
	pm_record_put_layout("\n... id:    %U\n...", body, out);
	if (kind == UPDATE_UNIT || kind == UPDATE_NAME) {
		pm_buffer_text(out, kind == UPDATE_UNIT ? " unit:  " : " name:  ");
		put_name(record, body, out);
	} else if (kind == UPDATE_SCALE) {
		uint64_t bits = pm_cursor_u64(body);
		double scale;
		memcpy(&scale, &bits, sizeof(scale));
		pm_buffer_printf(out, " scale: %f", scale);
	} else if (kind == UPDATE_CPUS) {
		put_cpus(record, body, out);
	}
}

static void put_attr(const struct pm_record *record, struct pm_cursor *body, struct pm_buffer *out)
{
	struct pm_cursor peek = *body;
	pm_cursor_skip(&peek, 4);
	uint32_t size = pm_cursor_u32(&peek);
	struct pm_event event = { .raw_attr_size = PM_MAX(size, PM_ATTR_FIRST_SIZE),
				  .swap = record->swap };
	if (!(event.raw_attr = pm_cursor_bytes(body, event.raw_attr_size)))
		return;
	pm_event_decode(&event);
	pm_attr_put_text(&event.attr, out);
	while (pm_cursor_left(body) >= 8)
		pm_record_put_layout("\n... id: %U", body, out);
}

static void put_feature(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			struct pm_buffer *out)
{
	uint64_t number = pm_cursor_u64(body);
	const char *name = number < PM_FEATURE_COUNT ? pm_feature_name((unsigned)number) : NULL;
	pm_buffer_printf(out, " %" PRIu64 " %s", number,
			 !pm_cursor_left(body) ? "(empty)" :
			 name		       ? name :
						 "(unknown)");
}

static void put_build_id(const struct pm_record *record, struct pm_cursor *body,
			 struct pm_buffer *out)
{
	pm_record_put_layout(" pid: %d", body, out);
	const uint8_t *bytes = pm_cursor_bytes(body, BUILD_ID_FIELD_SIZE);
	if (!bytes)
		return;
	const struct pm_build_id id = pm_build_id_from(bytes, record->misc & PM_MISC_BUILD_ID_SIZE ?
								      bytes[PM_BUILD_ID_MAX] :
								      PM_BUILD_ID_MAX);
	pm_buffer_printf(out, " <%s> ", pm_build_id_text(&id).hex);
	put_name(record, body, out);
}

static void put_rest_as_words(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			      struct pm_buffer *out)
{
	pm_cursor_skip(body, pm_cursor_left(body) % 8);
	while (pm_cursor_left(body))
		pm_record_put_layout("\n... %X", body, out);
}

static void put_deferred(const struct pm_record *record PM_UNUSED, struct pm_cursor *body,
			 struct pm_buffer *out)
{
	uint64_t count = pm_cursor_u64(body);
	pm_buffer_printf(out, "\n... FP chain: nr:%" PRIu64, count);
	for (uint64_t i = 0; i < count && !body->overrun; i++)
		pm_buffer_printf(out, "\n..... %2" PRIu64 ": %016" PRIx64, i, pm_cursor_u64(body));
}

static void put_read(const struct pm_record *record, struct pm_cursor *body, struct pm_buffer *out)
{
	if (!record->event)
		return;
	const struct pm_counters counters =
		pm_counters_decode(body, record->event->attr.read_format);
	pm_buffer_char(out, '\n');
	pm_dump_counters(&counters, out);
	out->size -= !out->failed; /* the caller ends the line */
}

static const struct pm_record_format formats[PM_RECORD_TYPE_COUNT] = {
	[PM_RECORD_LOST] = { ": id:%U: lost:%U" },
	[PM_RECORD_LOST_SAMPLES] = { ": lost samples :%U" },
	[PM_RECORD_THROTTLE] = { ": time: %U id: %U stream_id: %U" },
	[PM_RECORD_UNTHROTTLE] = { ": time: %U id: %U stream_id: %U" },
	[PM_RECORD_READ] = { ": %d %d", put_read },
	[PM_RECORD_CALLCHAIN_DEFERRED] = { " cookie: %X", put_deferred },
	[PM_RECORD_ATTR] = { "", put_attr },
	[PM_RECORD_EVENT_TYPE] = { " config: %U name: ", put_name },
	[PM_RECORD_TRACING_DATA] = { " size: %d" },
	[PM_RECORD_BUILD_ID] = { "", put_build_id },
	[PM_RECORD_ID_INDEX] = { "", put_id_index },
	[PM_RECORD_AUXTRACE_INFO] = { " type: %d", put_rest_as_words },
	[PM_RECORD_AUXTRACE] = { " size: %X  offset: %X  ref: %X  idx: %d  tid: %d  cpu: %d" },
	[PM_RECORD_AUXTRACE_ERROR] = { " type: %d code: %d cpu: %d pid: %d tid: %d fmt: %d ip: "
				       "%X" },
	[PM_RECORD_THREAD_MAP] = { "", put_threads },
	[PM_RECORD_CPU_MAP] = { ":", put_cpus },
	[PM_RECORD_STAT_CONFIG] = { " nr: %U", put_rest_as_words },
	[PM_RECORD_STAT] = { "\n... id %U, cpu %d, thread %d\n... value %U, enabled %U, running "
			     "%U" },
	[PM_RECORD_STAT_ROUND] = { "\n... type %U, time %U" },
	[PM_RECORD_EVENT_UPDATE] = { "", put_update },
	[PM_RECORD_TIME_CONV] = { "\n... Time Shift      %U\n... Time Multiplier %U\n... Time Zero "
				  "      %U",
				  put_rest_as_words },
	[PM_RECORD_FEATURE] = { "", put_feature },
	[PM_RECORD_COMPRESSED2] = { " size: %U" },
	[PM_RECORD_BPF_METADATA] = { " prog: ", put_name },
	[PM_RECORD_SCHEDSTAT_CPU] = { " time: %U cpu: %d" },
	[PM_RECORD_SCHEDSTAT_DOMAIN] = { " time: %U cpu: %d" },
};

void pm_dump_other(const struct pm_record *record, struct pm_buffer *out)
{
	if (record->type < PM_COUNTOF(formats) && formats[record->type].layout)
		pm_record_put_as(record, &formats[record->type], out);
	else
		pm_record_put_text(record, out);
}
