/* The fixed header at the start of a recording, and the sections that it points to. */
#ifndef PM_PERFDATA_FILE_HEADER_H
#define PM_PERFDATA_FILE_HEADER_H

#include "base/input.h"
#include "perfdata/header.h"

bool pm_file_header_has_magic(const uint8_t *bytes, size_t size);

/**
 * Fills in @header and leaves @input at the first record. header->data_size is UINT64_MAX when
 * the records run to the end of the input.
 */
struct pm_error *pm_file_header_read(struct pm_input *input, struct pm_header *header);

#endif
