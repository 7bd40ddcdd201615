#include "rewrite/event_names.h"

#include "base/text.h"
#include "inspect/tracepoints/tracepoints.h"
#include "object/kernel/addresses.h"

PM_DEFINE_AUTO(pm_tracepoints, pm_tracepoints_free)

/** Whether the kernel's source names the tracepoint. A user may put a probe into any group. */
static struct pm_error *is_built_in(const struct pm_header *header, const struct pm_event *event,
				    bool *out)
{
	static const char *const probe_fields[] = { "__probe_ip", "__probe_func" };
	PM_AUTO(pm_tracepoints) tracepoints = NULL;
	PM_TRY(pm_tracepoints_new(header, NULL, NULL, &tracepoints));
	const struct pm_trace_fields *fields;
	PM_TRY(pm_tracepoints_fields(tracepoints, event, &fields));
	*out = fields && strchr(event->name, ':') &&
	       !pm_text_starts_with(event->name, "user_events");
	for (size_t i = 0; *out && i < PM_COUNTOF(probe_fields); i++)
		*out = !pm_trace_fields_find(fields, probe_fields[i], strlen(probe_fields[i]));
	return NULL;
}

/** As in "mem:0xffffffff9dc01000", and in "kprobes:p_0xffffffff9dc01000". */
static void put_without_kernel_addresses(enum pm_architecture architecture, const char *name,
					 struct pm_buffer *out)
{
	while (*name) {
		const char *end = name;
		uint64_t vaddr;
		if (!pm_text_scan_u64(&end, 16, &vaddr))
			pm_buffer_char(out, *end++);
		else if (pm_address_may_be_kernels(architecture, vaddr))
			pm_buffer_char(out, '0');
		else
			pm_buffer_bytes(out, name, (size_t)(end - name));
		name = end;
	}
}

static struct pm_error *put_hashed_name(const struct pm_disguise *disguise,
					const struct pm_header *header,
					const struct pm_event *event, struct pm_buffer *out)
{
	if (event->attr.type != PM_EVENT_TRACEPOINT) {
		pm_attr_put_name(&event->attr, out);
		return NULL;
	}
	bool is_public;
	PM_TRY(is_built_in(header, event, &is_public));
	if (is_public)
		pm_buffer_text(out, event->name);
	else
		pm_buffer_printf(out, "probe:%s", pm_disguise_alias(disguise, event->name).text);
	return NULL;
}

struct pm_error *pm_scrub_put_event_name(const struct pm_scrub_options *options,
					 const struct pm_disguise *disguise,
					 const struct pm_recording *recording,
					 const struct pm_event *event, struct pm_buffer *out)
{
	enum pm_architecture architecture = recording->origin->architecture;
	const struct pm_attr *attr = &event->attr;
	bool is_breakpoint = attr->type == PM_EVENT_BREAKPOINT;
	bool hashes = options->hashes_names ||
		      (options->hashes_paths && attr->type == PM_EVENT_TRACEPOINT);
	if (is_breakpoint && (hashes || options->hides_addresses ||
			      pm_address_may_be_kernels(architecture, attr->config1)))
		pm_buffer_text(out, "breakpoint");
	else if (hashes)
		PM_TRY(put_hashed_name(disguise, recording->header, event, out));
	else if (is_breakpoint || attr->type == PM_EVENT_TRACEPOINT)
		put_without_kernel_addresses(architecture, event->name, out);
	else
		pm_buffer_text(out, event->name);
	return pm_buffer_check(out);
}
