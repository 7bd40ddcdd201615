/* One record of Arm's Statistical Profiling Extension: a sampled operation. */
#ifndef PM_TRACE_SPE_RECORD_H
#define PM_TRACE_SPE_RECORD_H

#include "base/macros.h"

enum pm_spe_class { PM_SPE_OTHER, PM_SPE_ACCESS, PM_SPE_BRANCH };

enum pm_spe_subclass {
	PM_SPE_STORE = 1 << 0,	     /* of an access */
	PM_SPE_CONDITIONAL = 1 << 0, /* of a branch, like the rest */
	PM_SPE_INDIRECT = 1 << 1,
	PM_SPE_ROLE_SHIFT = 3, /* two bits: 1 for a call, 2 for a return */
};

enum pm_spe_event {
	PM_SPE_RETIRED = 1 << 1,
	PM_SPE_L1_ACCESS = 1 << 2,
	PM_SPE_L1_REFILL = 1 << 3,
	PM_SPE_TLB_ACCESS = 1 << 4,
	PM_SPE_TLB_WALK = 1 << 5,
	PM_SPE_NOT_TAKEN = 1 << 6,
	PM_SPE_MISPREDICTED = 1 << 7,
	PM_SPE_LLC_ACCESS = 1 << 8,
	PM_SPE_LLC_MISS = 1 << 9,
	PM_SPE_REMOTE = 1 << 10,
};

/* The indexes of address packets. */
enum pm_spe_address {
	PM_SPE_PC,
	PM_SPE_TARGET,
	PM_SPE_DATA,
	PM_SPE_PHYSICAL,
	PM_SPE_PREVIOUS_TARGET,
	PM_SPE_ADDRESSES,
};

/** What the record lacks is zero. */
struct pm_spe_operation {
	uint64_t addresses[PM_SPE_ADDRESSES];
	uint64_t ticks;
	uint32_t events;
	uint32_t context;
	uint16_t latency; /* in cycles, from dispatch to the end */
	uint16_t issue_latency;
	uint16_t source;
	uint8_t class;
	uint8_t subclass;
	bool has_pc;
	bool has_context;
	bool has_source;
};

/** As a sample's data source has it. @midr says which core gave the operation's own. */
uint64_t pm_spe_data_source(const struct pm_spe_operation *operation, uint64_t midr);
/** enum pm_branch_kind, or 0 for an operation that is no branch. */
unsigned pm_spe_branch_kind(const struct pm_spe_operation *operation);

#endif
