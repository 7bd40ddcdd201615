#include "perfdata/event.h"

#include "base/text.h"

#include <inttypes.h>

/** Big-endian compilers fill a bit field from the top, and keep the order within each field. */
static uint64_t flags_from_big_endian(uint64_t stored)
{
	uint64_t flags = 0;
	for (unsigned bit = 0; bit < 64; bit++)
		flags |= ((stored >> (63 - bit)) & 1) << bit;
	uint64_t precise_ip = (stored >> (64 - PM_ATTR_PRECISE_IP - 2)) & 3;
	return (flags & ~(UINT64_C(3) << PM_ATTR_PRECISE_IP)) | precise_ip << PM_ATTR_PRECISE_IP;
}

static struct pm_attr decode_attr(const uint8_t *bytes, size_t size, bool swap)
{
	/* Reading past a short attr gives zeros, which is what its missing fields mean. */
	struct pm_cursor cursor = pm_cursor_over(bytes, size, swap);
	struct pm_attr attr = { 0 };
	attr.type = pm_cursor_u32(&cursor);
	attr.size = pm_cursor_u32(&cursor);
	attr.config = pm_cursor_u64(&cursor);
	attr.sample_period = pm_cursor_u64(&cursor);
	attr.sample_type = pm_cursor_u64(&cursor);
	attr.read_format = pm_cursor_u64(&cursor);
	attr.flags = pm_cursor_u64(&cursor);
	attr.wakeup = pm_cursor_u32(&cursor);
	attr.breakpoint_type = pm_cursor_u32(&cursor);
	attr.config1 = pm_cursor_u64(&cursor);
	attr.config2 = pm_cursor_u64(&cursor);
	attr.branch_sample_type = pm_cursor_u64(&cursor);
	attr.user_register_mask = pm_cursor_u64(&cursor);
	attr.user_stack_size = pm_cursor_u32(&cursor);
	attr.clock_id = (int32_t)pm_cursor_u32(&cursor);
	attr.interrupt_register_mask = pm_cursor_u64(&cursor);
	attr.aux_watermark = pm_cursor_u32(&cursor);
	attr.max_stack = pm_cursor_u16(&cursor);
	if (swap != PM_HOST_IS_BIG_ENDIAN)
		attr.flags = flags_from_big_endian(attr.flags);
	return attr;
}

/** Steps *@at over @field if the event has it, and returns where it was, or 0. */
static uint8_t place(const struct pm_event *event, enum pm_sample_field field, uint8_t *at)
{
	if (!pm_event_samples(event, field))
		return 0;
	*at += 8;
	return *at - 8;
}

static void lay_out_trailer(struct pm_event *event)
{
	uint8_t at = 0;
	place(event, PM_SAMPLE_TID, &at);
	event->trailer_time_at = place(event, PM_SAMPLE_TIME, &at);
	uint8_t id_at = place(event, PM_SAMPLE_ID, &at);
	place(event, PM_SAMPLE_STREAM_ID, &at);
	place(event, PM_SAMPLE_CPU, &at);
	place(event, PM_SAMPLE_IDENTIFIER, &at);
	event->trailer_size = at;
	if (pm_event_samples(event, PM_SAMPLE_IDENTIFIER))
		event->trailer_id_back = 8;
	else if (pm_event_samples(event, PM_SAMPLE_ID))
		event->trailer_id_back = at - id_at;
}

void pm_event_decode(struct pm_event *event)
{
	event->attr = decode_attr(event->raw_attr, event->raw_attr_size, event->swap);
	pm_event_lay_out(event);
}

void pm_event_lay_out(struct pm_event *event)
{
	uint8_t at = 8;
	uint8_t identifier_at = place(event, PM_SAMPLE_IDENTIFIER, &at);
	event->ip_at = place(event, PM_SAMPLE_IP, &at);
	event->tid_at = place(event, PM_SAMPLE_TID, &at);
	event->time_at = place(event, PM_SAMPLE_TIME, &at);
	place(event, PM_SAMPLE_ADDR, &at);
	uint8_t id_at = place(event, PM_SAMPLE_ID, &at);
	event->id_at = identifier_at ? identifier_at : id_at;
	place(event, PM_SAMPLE_STREAM_ID, &at);
	place(event, PM_SAMPLE_CPU, &at);
	event->period_at = place(event, PM_SAMPLE_PERIOD, &at);
	event->fixed_size = at;
	event->chain_at = pm_event_samples(event, PM_SAMPLE_READ) ?
				  0 :
				  place(event, PM_SAMPLE_CALLCHAIN, &at);

	event->has_branch_counters = event->attr.branch_sample_type & PM_BRANCH_COUNTERS;
	if (pm_attr_has(&event->attr, PM_ATTR_SAMPLE_ID_ALL))
		lay_out_trailer(event);
}

uint64_t pm_event_default_period(const struct pm_event *event)
{
	const struct pm_attr *attr = &event->attr;
	return pm_attr_has(attr, PM_ATTR_FREQ) || !attr->sample_period ? 1 : attr->sample_period;
}

bool pm_event_counts_time(const struct pm_event *event)
{
	const struct pm_attr *attr = &event->attr;
	return (attr->type == PM_EVENT_SOFTWARE && attr->config <= PM_SOFTWARE_TASK_CLOCK) ||
	       pm_text_equal(event->name, "offcpu-time");
}

bool pm_event_is_dummy(const struct pm_event *event)
{
	return event->attr.type == PM_EVENT_SOFTWARE && event->attr.config == PM_SOFTWARE_DUMMY;
}

static bool is_modifier_suffix(const char *text)
{
	return text[0] == ':' && text[1 + strspn(text + 1, "ukhIGHpPSDWebR")] == '\0';
}

bool pm_event_name_matches(const char *event_name, const char *name)
{
	if (pm_text_starts_with(event_name, name)) {
		const char *rest = event_name + strlen(name);
		if (!*rest || *rest == '/' || is_modifier_suffix(rest))
			return true;
	}
	/* The event between the slashes of "cpu_core/cycles/P". */
	const char *slash = strchr(event_name, '/');
	if (!slash || !*name || !pm_text_starts_with(slash + 1, name))
		return false;
	char after = slash[1 + strlen(name)];
	return after == '/' || after == ',' || after == ':';
}

static const char *generic_name(const struct pm_attr *attr)
{
	static const char *const hardware[] = {
		"cycles",
		"instructions",
		"cache-references",
		"cache-misses",
		"branches",
		"branch-misses",
		"bus-cycles",
		"stalled-cycles-frontend",
		"stalled-cycles-backend",
		"ref-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
	};
	/* On hybrid CPUs the upper half of a hardware event's config is the PMU. */
	uint32_t config = (uint32_t)attr->config;
	if (attr->type == PM_EVENT_HARDWARE && config < PM_COUNTOF(hardware))
		return hardware[config];
	if (attr->type == PM_EVENT_SOFTWARE && attr->config < PM_COUNTOF(software))
		return software[config];
	return NULL;
}

static bool put_cache_name(const struct pm_attr *attr, struct pm_buffer *out)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };
	uint8_t cache = (uint8_t)attr->config;
	uint8_t operation = (uint8_t)(attr->config >> 8);
	uint8_t is_miss = (uint8_t)(attr->config >> 16);
	if (attr->type != PM_EVENT_CACHE || cache >= PM_COUNTOF(caches) ||
	    operation >= PM_COUNTOF(accesses))
		return false;
	pm_buffer_printf(out, "%s-%s", caches[cache], (is_miss ? misses : accesses)[operation]);
	return true;
}

static void put_modifiers(const struct pm_attr *attr, struct pm_buffer *out)
{
	bool kernel = !pm_attr_has(attr, PM_ATTR_EXCLUDE_KERNEL);
	bool user = !pm_attr_has(attr, PM_ATTR_EXCLUDE_USER);
	bool hypervisor = !pm_attr_has(attr, PM_ATTR_EXCLUDE_HYPERVISOR);
	bool host = !pm_attr_has(attr, PM_ATTR_EXCLUDE_HOST);
	bool guest = !pm_attr_has(attr, PM_ATTR_EXCLUDE_GUEST);
	bool some_levels = !(kernel && user && hypervisor);
	size_t precision = (attr->flags >> PM_ATTR_PRECISE_IP) & 3;
	/* As in perf, H and G show only where they differ from what the other modifiers imply. */
	bool shows_machines = !host || guest != (some_levels || precision);
	if (!some_levels && !precision && !shows_machines)
		return;
	pm_buffer_char(out, ':');
	if (some_levels)
		pm_buffer_printf(out, "%s%s%s", kernel ? "k" : "", user ? "u" : "",
				 hypervisor ? "h" : "");
	pm_buffer_fill(out, 'p', precision);
	if (shows_machines)
		pm_buffer_printf(out, "%s%s", host ? "H" : "", guest ? "G" : "");
}

void pm_attr_put_name(const struct pm_attr *attr, struct pm_buffer *out)
{
	const char *name = generic_name(attr);
	if (attr->type == PM_EVENT_TRACEPOINT) {
		pm_buffer_printf(out, "tracepoint:%" PRIu64, attr->config);
		return;
	}
	if (name)
		pm_buffer_text(out, name);
	else if (attr->type == PM_EVENT_RAW)
		pm_buffer_printf(out, "raw 0x%" PRIx64, attr->config);
	else if (attr->type == PM_EVENT_BREAKPOINT)
		pm_buffer_printf(out, "mem:0x%" PRIx64, attr->config1);
	else if (!put_cache_name(attr, out))
		pm_buffer_printf(out, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", attr->type,
				 attr->config);
	put_modifiers(attr, out);
}
