/* A plan in words. */
#include "base/text.h"
#include "record/events/plan.h"

#include <inttypes.h>

static void describe_attr(const struct perf_event_attr *attr, struct pm_buffer *out)
{
	const struct {
		const char *name;
		uint64_t value;
		bool is_mask;
	} fields[] = {
		{ "type", attr->type },
		{ "config", attr->config, true },
		{ attr->freq ? "sample_freq" : "sample_period", attr->sample_period },
		{ "sample_type", attr->sample_type, true },
		{ "branch_sample_type", attr->branch_sample_type, true },
		{ "sample_stack_user", attr->sample_stack_user },
		{ "exclude_user", attr->exclude_user },
		{ "exclude_kernel", attr->exclude_kernel },
		{ "exclude_guest", attr->exclude_guest },
		{ "precise_ip", attr->precise_ip },
		{ "inherit", attr->inherit },
		{ "enable_on_exec", attr->enable_on_exec },
		{ "mmap", attr->mmap },
		{ "context_switch", attr->context_switch },
		{ "config1", attr->config1, true },
	};
	for (size_t i = 0; i < PM_COUNTOF(fields); i++)
		pm_buffer_printf(out, fields[i].is_mask ? " %s=0x%" PRIx64 : " %s=%" PRIu64,
				 fields[i].name, fields[i].value);
}

static void describe_target(const struct pm_recorder_options *options, struct pm_buffer *out)
{
	if (options->has_user)
		pm_buffer_printf(out, " uid=%u", options->user);
	else if (!options->pid_count)
		pm_buffer_text(out, options->is_system_wide ? " pid=-1" : " pid=command");
	else
		pm_buffer_text(out, options->names_threads ? " tid=" : " pid=");
	for (size_t i = 0; i < options->pid_count; i++)
		pm_buffer_printf(out, "%s%d", i ? "," : "", options->pids[i]);
}

static void describe_text(const char *name, const char *text, struct pm_buffer *out)
{
	if (!text)
		return;
	pm_buffer_printf(out, " %s=", name);
	pm_text_put_printable(out, text);
}

static void describe_event(const struct pm_plan *plan, const struct pm_planned_event *event,
			   const struct pm_encoding *encoding, struct pm_buffer *out)
{
	struct perf_event_attr attr = event->attr;
	if (encoding->cpus)
		pm_encoding_apply(encoding, &attr);
	describe_text("cpu", plan->cpus ? plan->cpus : "each", out);
	describe_text("pmu_cpus", encoding->cpus, out);
	describe_attr(&attr, out);
	if (event->joins_group)
		pm_buffer_text(out, " joins_group=1");
	if (event == plan->first && plan->looks_ahead)
		pm_buffer_printf(out, " look_ahead=%u", plan->burst_length);
	describe_text("cgroup", event->cgroup_path, out);
	describe_text("filter", event->filter, out);
}

void pm_plan_describe(const struct pm_plan *plan, const struct pm_recorder_options *options,
		      struct pm_buffer *out)
{
	PM_VECTOR_EACH(event, &plan->events) {
		for (size_t i = 0; !event->problem && i < PM_MAX(event->encodings.count, 1); i++) {
			pm_text_put_printable(out, event->name);
			describe_target(options, out);
			describe_event(plan, event, &event->encodings.items[i], out);
			pm_buffer_char(out, '\n');
		}
	}
}

const char *pm_plan_how_to_sample(const struct pm_plan *plan, bool more_often)
{
	const struct perf_event_attr *attr = &plan->first->attr;
	if (attr->freq)
		return more_often ? "raise -F" : "lower -F";
	if (attr->sample_period > 1)
		return more_often ? "lower -c" : "raise -c";
	return more_often ? "make the event happen" : "keep one hit in N with -c N";
}
