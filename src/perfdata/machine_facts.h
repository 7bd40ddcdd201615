/* The feature sections that describe the recording machine. No conversion depends on them. */
#ifndef PM_PERFDATA_MACHINE_FACTS_H
#define PM_PERFDATA_MACHINE_FACTS_H

#include "perfdata/header.h"

/* Strings point into the header. Lists of CPUs are text, such as "0-3,8". */

struct pm_cpu_place {
	int32_t core;
	int32_t socket;
	int32_t die; /* -1 in the older forms of the section */
};

struct pm_numa_node {
	uint32_t number;
	uint64_t total_kib;
	uint64_t free_kib;
	const char *cpus;
};

struct pm_pmu {
	uint32_t type;
	const char *name;
};

struct pm_hybrid_pmu {
	const char *name;
	const char *cpus;
};

struct pm_capability {
	const char *pmu; /* "cpu" for those of CPU_PMU_CAPS */
	const char *name;
	const char *value;
};

struct pm_cache_level {
	uint32_t level;
	uint32_t ways;
	const char *type;
	const char *size;
	const char *cpus;
};

/** Start from all zeros. A section that is absent or cut leaves out what it lacks. */
struct pm_machine_facts {
	pm_string_list sockets;
	pm_string_list dies;
	pm_string_list cores;
	PM_VECTOR(struct pm_cpu_place) cpus;
	PM_VECTOR(struct pm_numa_node) numa_nodes;
	PM_VECTOR(struct pm_pmu) pmus;
	PM_VECTOR(struct pm_hybrid_pmu) hybrid_pmus;
	PM_VECTOR(struct pm_capability) capabilities;
	PM_VECTOR(struct pm_cache_level) caches;
	uint32_t compression_level;
	uint32_t compression_ratio;
};

struct pm_error *pm_machine_facts_init(struct pm_machine_facts *facts,
				       const struct pm_header *header);
void pm_machine_facts_fini(struct pm_machine_facts *facts);
/** The value of the first capability of this name, or NULL. */
const char *pm_machine_facts_capability(const struct pm_machine_facts *facts, const char *name);

#endif
