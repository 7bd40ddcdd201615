/* Propeller's two files: block clusters for Clang, and the order of symbols for the linker. */
#ifndef PM_FORMAT_PROPELLER_H
#define PM_FORMAT_PROPELLER_H

#include "base/buffer.h"
#include "profile/code_layout.h"

/** For -fbasic-block-sections=list=. @version is 1, or 0 for Clang 17 and older. */
void pm_propeller_write_clusters(const struct pm_code_layout *layout, unsigned version,
				 struct pm_buffer *out);
/** For lld's --symbol-ordering-file=. */
struct pm_error *pm_propeller_write_symbols(const struct pm_code_layout *layout,
					    struct pm_buffer *out);

#endif
