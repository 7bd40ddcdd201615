#include "record/preamble.h"

#include "os/clock.h"
#include "perfdata/burst_facts.h"
#include "record/events/tracefs.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define CLOCK_DATA_VERSION 1

/** Builds one section after another, and keeps the first error. */
struct preamble {
	struct pm_writer *writer;
	const struct pm_plan *plan;
	struct pm_packer section;
	struct pm_error *error;
};

static void end_section(struct preamble *preamble, enum pm_feature feature)
{
	struct pm_buffer *bytes = &preamble->section.bytes;
	if (!preamble->error)
		preamble->error = pm_buffer_check(bytes);
	if (!preamble->error)
		preamble->error =
			pm_writer_set_feature(preamble->writer, feature, bytes->data, bytes->size);
	bytes->size = 0;
}

static void add_string(struct preamble *preamble, enum pm_feature feature, const char *text)
{
	pm_pack_string(&preamble->section, text);
	end_section(preamble, feature);
}

static void add_machine(struct preamble *preamble)
{
	struct utsname system = { 0 };
	uname(&system);
	add_string(preamble, PM_FEATURE_HOSTNAME, system.nodename);
	add_string(preamble, PM_FEATURE_OS_RELEASE, system.release);
	add_string(preamble, PM_FEATURE_VERSION, "perfmill " PM_VERSION);
	add_string(preamble, PM_FEATURE_ARCH, system.machine);
	pm_pack_u32(&preamble->section, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
	pm_pack_u32(&preamble->section, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
	end_section(preamble, PM_FEATURE_CPU_COUNT);
	pm_pack_u64(&preamble->section,
		    (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / PM_KIB);
	end_section(preamble, PM_FEATURE_TOTAL_MEMORY);

	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/cpuinfo");
	const char *model = pm_kernel_field(pm_buffer_string(&text), "model name");
	PM_AUTO_FREE char *description = strndup(model, strcspn(model, "\n"));
	if (description && *description)
		add_string(preamble, PM_FEATURE_CPU_DESCRIPTION, description);
}

static void add_command_line(struct preamble *preamble)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/self/cmdline");
	const char *words = pm_buffer_string(&text);
	const char *end = words + (text.failed ? 0 : text.size);
	uint32_t count = 0;
	for (const char *word = words; word < end; word += strlen(word) + 1)
		count++;
	pm_pack_u32(&preamble->section, count);
	for (const char *word = words; word < end; word += strlen(word) + 1)
		pm_pack_string(&preamble->section, word);
	end_section(preamble, PM_FEATURE_COMMAND_LINE);
}

static void add_clock(struct preamble *preamble, clockid_t clock)
{
	struct timespec resolution = { 0 };
	clock_getres(clock, &resolution);
	pm_pack_u64(&preamble->section, (uint64_t)resolution.tv_nsec);
	end_section(preamble, PM_FEATURE_CLOCK_ID);
	pm_pack_u32(&preamble->section, CLOCK_DATA_VERSION);
	pm_pack_u32(&preamble->section, (uint32_t)clock);
	pm_pack_u64(&preamble->section, pm_clock_ns(CLOCK_REALTIME));
	pm_pack_u64(&preamble->section, pm_clock_ns(clock));
	end_section(preamble, PM_FEATURE_CLOCK_DATA);
}

/** perf shows a CPU's capabilities in its header and ignores the names that it does not know. */
static void add_look_ahead_mark(struct preamble *preamble)
{
	char length[16];
	snprintf(length, sizeof(length), "%u", preamble->plan->burst_length);
	const char *const pairs[] = { "branches",
				      length,
				      PM_COMPUTED_BRANCHES_CAPABILITY,
				      "look-ahead",
				      PM_BURST_FACTS_CAPABILITY,
				      "1" };
	pm_pack_u32(&preamble->section, PM_COUNTOF(pairs) / 2);
	for (size_t i = 0; i < PM_COUNTOF(pairs); i++)
		pm_pack_string(&preamble->section, pairs[i]);
	end_section(preamble, PM_FEATURE_CPU_PMU_CAPABILITIES);
}

static struct pm_error *add_events(struct preamble *preamble)
{
	PM_AUTO_FREE PM_VECTOR(const char *) tracepoints = { 0 };
	uint32_t count = 0;
	PM_VECTOR_EACH(event, &preamble->plan->events)
		count += !event->problem;
	pm_pack_u32(&preamble->section, count);
	pm_pack_u32(&preamble->section, PM_RECORDED_ATTR_SIZE);
	PM_VECTOR_EACH(event, &preamble->plan->events) {
		if (event->problem)
			continue;
		const struct perf_event_attr attr = event->attr;
		const uint64_t *ids = (const void *)event->ids.data;
		size_t id_count = event->ids.size / sizeof(*ids);
		PM_TRY(pm_writer_add_event(preamble->writer, &attr, attr.size, ids, id_count));
		pm_pack_event_description(&preamble->section, &attr, attr.size, event->name, ids,
					  id_count);
		if (event->tracepoint)
			PM_TRY(PM_VECTOR_PUSH(&tracepoints, event->tracepoint));
	}
	end_section(preamble, PM_FEATURE_EVENT_DESCRIPTION);
	if (tracepoints.count) {
		PM_TRY(pm_tracefs_pack(tracepoints.items, tracepoints.count, &preamble->section));
		end_section(preamble, PM_FEATURE_TRACING_DATA);
	}
	return NULL;
}

static void add_groups(struct preamble *preamble)
{
	const struct pm_planned_event *events = preamble->plan->events.items;
	size_t event_count = preamble->plan->events.count;
	uint32_t group_count = 0;
	for (size_t i = 1; i < event_count; i++)
		group_count += events[i].joins_group && !events[i - 1].joins_group;
	if (!group_count)
		return;
	pm_pack_u32(&preamble->section, group_count);
	uint32_t index_in_file = 0;
	for (size_t i = 0; i < event_count; index_in_file += !events[i++].problem) {
		uint32_t size = 1;
		while (!events[i].joins_group && i + size < event_count &&
		       events[i + size].joins_group)
			size++;
		if (size == 1)
			continue;
		pm_pack_string(&preamble->section, "{anon_group}"); /* perf's word for no name */
		pm_pack_u32(&preamble->section, index_in_file);
		pm_pack_u32(&preamble->section, size);
	}
	end_section(preamble, PM_FEATURE_GROUP_DESCRIPTION);
}

struct pm_error *pm_preamble_write(struct pm_writer *writer, const struct pm_plan *plan)
{
	struct preamble preamble = { .writer = writer, .plan = plan };
	const struct perf_event_attr *attr = &plan->first->attr;
	add_machine(&preamble);
	add_command_line(&preamble);
	add_clock(&preamble, attr->clockid);
	/* With this flag, perf reports branches. It is not set for call stacks kept in the LBR. */
	if (attr->branch_sample_type && !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		end_section(&preamble, PM_FEATURE_BRANCH_STACK);
	if (plan->looks_ahead)
		add_look_ahead_mark(&preamble);
	struct pm_error *error = add_events(&preamble);
	add_groups(&preamble);
	pm_packer_fini(&preamble.section);
	return pm_error_first(preamble.error, error);
}
