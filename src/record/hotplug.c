#include "record/hotplug.h"

#include "base/file.h"
#include "os/clock.h"
#include "record/open_events.h"

#include <time.h>
#include <unistd.h>

static bool beats(struct pm_heartbeat *heartbeat)
{
	struct {
		uint64_t count;
		uint64_t enabled_ns;
	} values;
	if (read(heartbeat->fd, &values, sizeof(values)) != sizeof(values) ||
	    values.enabled_ns == heartbeat->enabled_ns)
		return false;
	heartbeat->enabled_ns = values.enabled_ns;
	return true;
}

/** Whether @cpu is online, and has lost its events or never had any. */
static bool has_come_back(struct pm_heartbeat *heartbeat, int cpu)
{
	if (heartbeat->fd >= 0 && beats(heartbeat))
		return false;
	bool had_stopped = heartbeat->has_stopped || heartbeat->fd >= 0;
	pm_file_close(&heartbeat->fd);
	struct perf_event_attr attr = pm_kernel_idle_event();
	attr.disabled = 0;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	*heartbeat = (struct pm_heartbeat){ .fd = pm_kernel_open_event(&attr, -1, cpu) };
	heartbeat->has_stopped = heartbeat->fd < 0;
	return had_stopped && heartbeat->fd >= 0;
}

static void warn_of_missed_cpu(int cpu, struct pm_notes *notes)
{
	pm_notes_item(notes, PM_NOTE_WARNING,
		      "record again to cover the CPUs that came online meanwhile", "%d", cpu);
}

static struct pm_error *reopen_cpus(struct pm_hotplug *hotplug, const struct pm_plan *plan,
				    struct pm_counter_set *set, struct pm_notes *notes)
{
	for (size_t i = 0; i < set->rings.count; i++) {
		struct pm_ring *ring = &set->rings.items[i];
		const struct pm_heartbeat fresh = { .fd = -1, .has_stopped = ring->was_offline };
		if (i == hotplug->heartbeats.count)
			PM_TRY(PM_VECTOR_PUSH(&hotplug->heartbeats, fresh));
		if (!pm_cpu_list_has(plan->cpus, ring->cpu) ||
		    !has_come_back(&hotplug->heartbeats.items[i], ring->cpu))
			continue;
		PM_AUTO(pm_error) error = pm_events_reopen(plan, set, ring);
		if (error)
			warn_of_missed_cpu(ring->cpu, notes);
		else
			pm_notes_item(notes, PM_NOTE_SUMMARY,
				      "CPUs that came online, and were recorded within a second",
				      "%d", ring->cpu);
	}
	return NULL;
}

/** Look-ahead has no worker on an offline CPU, and a hybrid does not say what type it is. */
static void find_missed_cpus(const struct pm_plan *plan, const struct pm_counter_set *set,
			     struct pm_notes *notes)
{
	if (!plan->looks_ahead && !plan->first->encodings.items[0].cpus)
		return;
	PM_SCOPED(pm_buffer) text = { 0 };
	const char *online = pm_kernel_cpus("online", &text);
	PM_VECTOR_EACH(ring, &set->rings) {
		if (ring->was_offline && pm_cpu_list_has(online, ring->cpu))
			warn_of_missed_cpu(ring->cpu, notes);
	}
}

struct pm_error *pm_hotplug_follow(struct pm_hotplug *hotplug, const struct pm_plan *plan,
				   struct pm_counter_set *set, struct pm_notes *notes)
{
	uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
	if (now_ns < hotplug->next_look_ns)
		return NULL;
	hotplug->next_look_ns = now_ns + PM_NS_PER_SECOND;
	find_missed_cpus(plan, set, notes);
	return plan->is_system_wide ? reopen_cpus(hotplug, plan, set, notes) : NULL;
}

void pm_hotplug_fini(struct pm_hotplug *hotplug)
{
	PM_VECTOR_EACH(heartbeat, &hotplug->heartbeats)
		pm_file_close(&heartbeat->fd);
	PM_VECTOR_FINI(&hotplug->heartbeats);
	hotplug->next_look_ns = 0;
}
