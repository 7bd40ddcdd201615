/* How a recording's hardware trace was set up, from its AUXTRACE_INFO record. */
#ifndef PM_TRACE_SETUP_H
#define PM_TRACE_SETUP_H

#include "perfdata/header.h"

/* The record's own numbers. */
enum pm_trace_kind { PM_TRACE_PT = 1, PM_TRACE_CORESIGHT = 3, PM_TRACE_SPE = 4 };

struct pm_pt_setup {
	bool compresses_returns;
	bool has_address_filter;
	unsigned mtc_shift;	/* an MTC packet has the crystal's count from this bit up */
	uint64_t tsc_numerator; /* over the denominator: the TSC's ticks in one of the crystal */
	uint64_t tsc_denominator;
	uint64_t nominal_ratio; /* of the TSC to the bus clock */
};

/** What one CPU's trace unit said about itself. */
struct pm_trace_unit {
	int32_t cpu;
	uint64_t midr; /* for SPE: the kind of core */

	/* The rest is CoreSight's. */
	bool is_ete;
	bool has_clock; /* its timestamps are those of the recording's clock */
	uint32_t configr;
	uint32_t trace_id;
	uint32_t idr0;
	uint32_t idr1;
	uint32_t idr2;
	uint32_t idr8;
	uint32_t devarch;
};

struct pm_trace_setup {
	enum pm_trace_kind kind;
	const char *name;	      /* such as "Intel PT" */
	const struct pm_event *event; /* that recorded it */
	bool is_snapshot;
	bool has_clock; /* the trace has timestamps, and `clock` converts them */
	struct pm_time_conversion clock;
	struct pm_pt_setup pt;
	PM_VECTOR(struct pm_trace_unit) units;
};

/** From header->aux_info. Fails with PM_EUNSUPPORTED for a kind that is not decoded. */
struct pm_error *pm_trace_setup_init(struct pm_trace_setup *setup, const struct pm_header *header);
void pm_trace_setup_fini(struct pm_trace_setup *setup);

/** Takes a CPU's trace id from an AUX_OUTPUT_HW_ID record. */
void pm_trace_setup_take_id(struct pm_trace_setup *setup, const struct pm_record *record);
/** The unit of @cpu, or NULL. */
const struct pm_trace_unit *pm_trace_setup_unit(const struct pm_trace_setup *setup, int32_t cpu);

#endif
