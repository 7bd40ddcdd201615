/*
 * The kernel's sources of events, or PMUs, as sysfs describes them. A hybrid processor has a PMU
 * for each type of core, and each has numbers of its own for an event.
 */
#ifndef PM_RECORD_EVENTS_PMUS_H
#define PM_RECORD_EVENTS_PMUS_H

#include "base/arena.h"
#include "record/events/kernel.h"

#define PM_PMUS_PATH "/sys/bus/event_source/devices"
#define PM_UPROBE_TYPE_PATH PM_PMUS_PATH "/uprobe/type"
#define PM_MAX_CORE_TYPES 8

/** The numbers by which one PMU knows an event. */
struct pm_encoding {
	const char *pmu;  /* NULL where sysfs does not list it */
	const char *cpus; /* those that it counts on, as in "0-7,16"; NULL for all */
	uint32_t type;
	uint64_t config[3];
};

struct pm_encodings {
	struct pm_encoding items[PM_MAX_CORE_TYPES];
	size_t count;
};

void pm_encoding_apply(const struct pm_encoding *encoding, struct perf_event_attr *attr);
/** The one that counts on @cpu, or NULL. */
const struct pm_encoding *pm_encodings_for_cpu(const struct pm_encodings *encodings, int cpu);

/* These give encodings whose config is still zero, with strings in @arena. */

/** One for each type of core. Where sysfs lists none, it is a nameless one for raw events. */
struct pm_error *pm_pmus_of_cores(struct pm_arena *arena, struct pm_encodings *out);
/** `out->pmu` is NULL when there is no PMU of this name. */
struct pm_error *pm_pmus_find(const char *name, struct pm_arena *arena, struct pm_encoding *out);
/** The same for the first PMU that has an event of this name. */
struct pm_error *pm_pmus_find_by_event(const char *event, struct pm_arena *arena,
				       struct pm_encoding *out);

/** Replaces @terms with what @event stands for, such as "event=0xc4". False if @pmu lacks it. */
bool pm_pmu_event_terms(const char *pmu, const char *event, struct pm_buffer *terms);
bool pm_pmu_has_term(const char *pmu, const char *term);
/** Puts @value into the bits of the config that @term names. */
struct pm_error *pm_encoding_set_term(struct pm_encoding *encoding, const char *term,
				      uint64_t value);

#endif
