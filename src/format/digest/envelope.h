/* What surrounds the content of a digest: signature, version, compression and checksum. */
#ifndef PM_FORMAT_DIGEST_ENVELOPE_H
#define PM_FORMAT_DIGEST_ENVELOPE_H

#include "base/input.h"

struct pm_error *pm_digest_seal(const struct pm_buffer *content, struct pm_buffer *out);
/** Reads all of @input and checks it. @out_content is empty to begin with. */
struct pm_error *pm_digest_unseal(struct pm_input *input, struct pm_buffer *out_content);

/** The error for a digest that breaks its format in the way that @what says. */
struct pm_error *pm_digest_damaged(const char *what);

#endif
