/* A data source has the layout of union perf_mem_data_src in the kernel's perf_event.h. */
#include "trace/spe_record.h"

#include "perfdata/traced.h"

#define LOAD (UINT64_C(1) << 1)
#define STORE (UINT64_C(1) << 2)

#define LEVEL(bits) ((uint64_t)(bits) << 5)
#define SNOOP(bits) ((uint64_t)(bits) << 19)
#define TLB(bits) ((uint64_t)(bits) << 26)
#define NUMBER(level) ((uint64_t)(level) << 33)
#define REMOTE (UINT64_C(1) << 37)
#define PEER (UINT64_C(2) << 38)

enum outcome { NOT_AVAILABLE = 1, HIT = 2, MISS = 4 };
enum level_bit { L1 = 0x08, L2 = 0x20, L3 = 0x40, LOCAL_RAM = 0x80 };
enum level_number { RAM = 13, UNKNOWN_LEVEL = 15 };
enum snoop_bit { SNOOP_NONE = 2, SNOOP_HIT = 4 };
enum tlb_bit { WALKER = 0x20 };

#define ARM_LIMITED 0x41

/** Arm's own cores agree on what the numbers mean. Other makers have their own. */
static uint64_t level_by_source(uint16_t source)
{
	static const uint64_t levels[] = {
		[0] = LEVEL(L1 | HIT) | NUMBER(1) | SNOOP(SNOOP_NONE),
		[8] = LEVEL(L2 | HIT) | NUMBER(2) | SNOOP(SNOOP_NONE),
		[9] = LEVEL(L2 | HIT) | NUMBER(2) | PEER,  /* another core's */
		[10] = LEVEL(L3 | HIT) | NUMBER(3) | PEER, /* the cluster's */
		[11] = LEVEL(L3 | HIT) | NUMBER(3) | SNOOP(SNOOP_HIT),
		[12] = LEVEL(L3 | HIT) | NUMBER(3) | PEER, /* another cluster's */
		[13] = LEVEL(NOT_AVAILABLE) | NUMBER(UNKNOWN_LEVEL) | REMOTE | PEER,
		[14] = LEVEL(LOCAL_RAM | HIT) | NUMBER(RAM) | SNOOP(SNOOP_NONE),
	};
	return source < PM_COUNTOF(levels) ? levels[source] : 0;
}

static uint64_t level_by_events(uint32_t events)
{
	uint64_t remote = events & PM_SPE_REMOTE ? REMOTE : 0;
	if (events & (PM_SPE_LLC_ACCESS | PM_SPE_LLC_MISS))
		return LEVEL(L3 | (events & PM_SPE_LLC_MISS ? MISS : HIT)) | NUMBER(3) | remote;
	if (events & (PM_SPE_L1_ACCESS | PM_SPE_L1_REFILL))
		return LEVEL(L1 | (events & PM_SPE_L1_REFILL ? MISS : HIT)) | NUMBER(1) | remote;
	return LEVEL(NOT_AVAILABLE) | NUMBER(UNKNOWN_LEVEL) | remote;
}

uint64_t pm_spe_data_source(const struct pm_spe_operation *operation, uint64_t midr)
{
	if (operation->class != PM_SPE_ACCESS)
		return 0;
	bool is_store = operation->subclass & PM_SPE_STORE;
	uint32_t events = operation->events;
	bool is_arms = (midr >> 24 & 0xff) == ARM_LIMITED;
	uint64_t level = is_arms && operation->has_source ? level_by_source(operation->source) : 0;
	/* On those cores a store's record ends before it is known where the store went. */
	if (is_arms && is_store)
		level = level_by_events(0);
	if (!level)
		level = level_by_events(events);
	if (!(level & (SNOOP(SNOOP_NONE | SNOOP_HIT) | PEER)))
		level |= SNOOP(NOT_AVAILABLE);
	uint64_t tlb = events & (PM_SPE_TLB_ACCESS | PM_SPE_TLB_WALK) ?
			       TLB(WALKER | (events & PM_SPE_TLB_WALK ? MISS : HIT)) :
			       0;
	return (is_store ? STORE : LOAD) | level | tlb;
}

unsigned pm_spe_branch_kind(const struct pm_spe_operation *operation)
{
	static const unsigned roles[] = { 0, PM_KIND_CALL, PM_KIND_RETURN, 0 };
	if (operation->class != PM_SPE_BRANCH)
		return 0;
	return PM_KIND_BRANCH | roles[operation->subclass >> PM_SPE_ROLE_SHIFT & 3] |
	       (operation->subclass & PM_SPE_CONDITIONAL ? PM_KIND_CONDITIONAL : 0) |
	       (operation->events & PM_SPE_MISPREDICTED ? PM_KIND_MISPREDICTED : 0) |
	       (operation->events & PM_SPE_NOT_TAKEN ? PM_KIND_NOT_TAKEN : 0);
}
