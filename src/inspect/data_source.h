/* What a memory sample says of its access: the data source word and the weights. */
#ifndef PM_INSPECT_DATA_SOURCE_H
#define PM_INSPECT_DATA_SOURCE_H

#include "perfdata/sample.h"

enum pm_source_part {
	PM_SOURCE_OPERATION,
	PM_SOURCE_LEVEL,
	PM_SOURCE_SNOOP,
	PM_SOURCE_TLB,
	PM_SOURCE_LOCK,
	PM_SOURCE_BLOCK,
	PM_SOURCE_PART_COUNT,
};

/** The bits of the word that @part depends on. */
uint64_t pm_data_source_mask(enum pm_source_part part);
/** Appends one part in perf's words, such as "L3 hit". */
void pm_data_source_put_part(uint64_t source, enum pm_source_part part, struct pm_buffer *out);
/** Appends "|OP LOAD|LVL L1 hit|SNP None|...". */
void pm_data_source_put(uint64_t source, struct pm_buffer *out);
/** Appends "4K" or "2M", and "N/A" for 0. */
void pm_page_size_put(uint64_t size, struct pm_buffer *out);

struct pm_weights {
	uint64_t access;      /* the latency of the access, or the event's plain weight */
	uint16_t instruction; /* x86: the instruction's latency; powerpc: cycles to finish */
	uint16_t stage;	      /* x86: retire latency; powerpc: cycles to dispatch */
};

static inline struct pm_weights pm_sample_weights(const struct pm_event *event,
						  const struct pm_sample *sample)
{
	uint64_t word = sample->weight;
	if (!pm_event_samples(event, PM_SAMPLE_WEIGHT_STRUCT))
		return (struct pm_weights){ .access = word };
	return (struct pm_weights){ (uint32_t)word, (uint16_t)(word >> 32),
				    (uint16_t)(word >> 48) };
}

#endif
