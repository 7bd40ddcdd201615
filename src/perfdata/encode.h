/* Packs samples and id trailers again, with the fields that their new event has. */
#ifndef PM_PERFDATA_ENCODE_H
#define PM_PERFDATA_ENCODE_H

#include "perfdata/sections.h"

#define PM_SAMPLE_DUMPS (PM_SAMPLE_REGS_USER | PM_SAMPLE_STACK_USER | PM_SAMPLE_REGS_INTR)

/**
 * Appends the body of a sample in the layout of @attr. The arrays of @sample are in the packer's
 * byte order. What the stack dump had room for but did not use becomes zeros.
 */
void pm_pack_sample(struct pm_packer *packer, const struct pm_attr *attr,
		    const struct pm_sample *sample);
/** Appends what ends a kernel record other than a sample; nothing if @attr has no trailers. */
void pm_pack_trailer(struct pm_packer *packer, const struct pm_attr *attr,
		     const struct pm_record_id *who);

/** What lies between the header and the trailer of a kernel record. False when it is too short. */
bool pm_record_contents(const struct pm_record *record, struct pm_bytes *out);

/** The words that were packed. They move when the packer grows. */
static inline struct pm_words pm_packer_words(const struct pm_packer *packer)
{
	return (struct pm_words){ packer->bytes.data, packer->bytes.size / 8, packer->swap };
}

#endif
