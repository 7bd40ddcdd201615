/* The file that GCC's -fauto-profile reads. Each release of GCC takes exactly one version. */
#ifndef PM_FORMAT_GCOV_GCOV_H
#define PM_FORMAT_GCOV_GCOV_H

#include "base/input.h"
#include "profile/compiler_profile.h"

#define PM_GCOV_NEWEST_VERSION 3
/** What autofdo writes by default, in the layout of version 1. No current GCC reads it. */
#define PM_GCOV_LEGACY_VERSION 0x3430372a

bool pm_gcov_recognize(const struct pm_input *input);
/** The version that GCC @major reads. */
uint32_t pm_gcov_version_for(unsigned major);
/** "GCC 12 to 15" */
const char *pm_gcov_readers(uint32_t version);

/** Fills in an empty profile. Totals are the sums of the lines, as the file has none. */
struct pm_error *pm_gcov_read(const uint8_t *bytes, size_t size,
			      struct pm_compiler_profile *profile);
/** Takes a sorted, summarized profile whose names are those that this version's GCC looks up. */
struct pm_error *pm_gcov_write(const struct pm_compiler_profile *profile, uint32_t version,
			       struct pm_buffer *out);
/** Appends a sorted profile as dump_gcov prints it; for version 3, with files and times. */
void pm_gcov_dump(const struct pm_compiler_profile *profile, struct pm_buffer *out);

#endif
