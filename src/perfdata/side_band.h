/* Reads the *side band* of a recording, which is every record but the samples, on many threads. */
#ifndef PM_PERFDATA_SIDE_BAND_H
#define PM_PERFDATA_SIDE_BAND_H

#include "perfdata/reader.h"

/** Calls come one at a time and in time order, from any thread. */
typedef struct pm_error *pm_side_band_visitor(void *context, const struct pm_header *header,
					      const struct pm_record *record);

struct pm_sample_span {
	uint64_t first_ns; /* 0 when no sample has a time */
	uint64_t last_ns;
};

/** Opens @original again, so that it can be in use meanwhile. Damage is passed over in silence. */
struct pm_error *pm_side_band_read(const struct pm_input *original, unsigned jobs,
				   pm_side_band_visitor *visit, void *context,
				   struct pm_sample_span *out_samples);

#endif
