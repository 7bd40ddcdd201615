/* How often each byte of a binary's functions ran. All zeros is empty. */
#ifndef PM_PGO_COVERAGE_H
#define PM_PGO_COVERAGE_H

#include "pgo/code_lookup.h"

/** Bytes of one function that all have the same count, which is above 0. */
struct pm_covered_span {
	uint64_t start_elf_addr;
	uint64_t end_elf_addr; /* exclusive */
	uint64_t count;
};

struct pm_coverage {
	PM_VECTOR(struct pm_covered_span) spans; /* in rising order, without overlaps */
};

/** Lays the ranges, or the sampled addresses, over each other. Each ends with its function. */
struct pm_error *pm_coverage_init(struct pm_coverage *coverage,
				  const struct pm_binary_counts *counts, enum pm_count_kind kind,
				  unsigned jobs);
void pm_coverage_fini(struct pm_coverage *coverage);

/** How much a stretch of code ran. */
struct pm_heat {
	uint64_t highest; /* count of any byte */
	uint64_t sum;	  /* over the bytes */
};

struct pm_heat pm_coverage_heat(const struct pm_coverage *coverage, uint64_t start_elf_addr,
				uint64_t end_elf_addr);
/** Faster for a walk along the code. *@hint starts as 0. */
struct pm_heat pm_coverage_next_heat(const struct pm_coverage *coverage, uint64_t start_elf_addr,
				     uint64_t end_elf_addr, size_t *hint);

#endif
