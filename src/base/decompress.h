/* An input that gzip, zstd, xz or bzip2 compressed, read as what was compressed. */
#ifndef PM_BASE_DECOMPRESS_H
#define PM_BASE_DECOMPRESS_H

#include "base/input.h"
#include "base/notes.h"

bool pm_decompress_recognizes(const struct pm_input *input);
/**
 * *@out streams, as a pipe does. It takes over all that @packed holds, which is then only good for
 * its name and for closing. A cut is noted as damage in @notes; other damage is an error.
 */
struct pm_error *pm_decompress_open(struct pm_input *packed, struct pm_notes *notes,
				    struct pm_input **out);

#endif
