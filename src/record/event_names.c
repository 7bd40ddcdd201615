#include "record/event_names.h"

#include "base/text.h"
#include "record/tracefs.h"

#define MAX_PRECISION 3

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE_READ(cache, result) \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct named_event {
	const char *name;
	uint32_t type;
	uint64_t config;
} named_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "L1-dcache-loads", CACHE_READ(L1D, ACCESS) },
	{ "L1-dcache-load-misses", CACHE_READ(L1D, MISS) },
	{ "L1-icache-load-misses", CACHE_READ(L1I, MISS) },
	{ "LLC-loads", CACHE_READ(LL, ACCESS) },
	{ "LLC-load-misses", CACHE_READ(LL, MISS) },
	{ "dTLB-load-misses", CACHE_READ(DTLB, MISS) },
	{ "iTLB-load-misses", CACHE_READ(ITLB, MISS) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", SOFTWARE(DUMMY) },
};

static struct pm_error *apply_modifiers(const char *modifiers, struct perf_event_attr *attr)
{
	if (modifiers[strspn(modifiers, "ukp")])
		return pm_error_new(PM_EUSAGE,
				    "the modifiers are u (user), k (kernel) and p (precise)");
	if (strpbrk(modifiers, "uk")) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = 1;
	}
	for (; *modifiers; modifiers++) {
		if (*modifiers == 'p' && attr->precise_ip < MAX_PRECISION)
			attr->precise_ip++;
	}
	return NULL;
}

static bool parse_counter(const char *stem, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < PM_COUNTOF(named_events); i++) {
		if (pm_text_equal(stem, named_events[i].name)) {
			attr->type = named_events[i].type;
			attr->config = named_events[i].config;
			return true;
		}
	}
	if (stem[0] != 'r')
		return false;
	const char *digits = stem + (pm_text_starts_with(stem, "r0x") ? 3 : 1);
	uint64_t config;
	if (!pm_text_scan_u64(&digits, 16, &config) || *digits)
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = config;
	return true;
}

static struct pm_error *unknown_event(const char *stem)
{
	for (size_t i = 0; i < PM_COUNTOF(named_events); i++) {
		const char *known = named_events[i].name;
		if (pm_text_distance(stem, known) <= strlen(known) / 4)
			return pm_error_new(PM_EUSAGE, "there is no such event; did you mean %s?",
					    known);
	}
	return pm_error_new(PM_EUSAGE, "there is no such event; name one like cpu-clock, cycles, "
				       "r20c4 or sched:sched_switch");
}

struct pm_error *pm_event_name_parse(const char *name, struct perf_event_attr *attr,
				     size_t *out_stem_length)
{
	size_t length = strcspn(name, ":");
	PM_AUTO_FREE char *stem = strdup(name);
	PM_TRY_ALLOC(stem);
	stem[length] = '\0';
	if (!parse_counter(stem, attr)) {
		const char *second = name[length] ? name + length + 1 : "";
		if (!second[strspn(second, "ukp")])
			return unknown_event(stem);
		stem[length] = ':';
		length += 1 + strcspn(second, ":");
		stem[length] = '\0';
		uint64_t id;
		PM_TRY(pm_tracefs_event_id(stem, &id));
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = id;
	}
	*out_stem_length = length;
	return name[length] ? apply_modifiers(name + length + 1, attr) : NULL;
}
