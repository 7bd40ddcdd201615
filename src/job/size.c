#include "job/size.h"

#include "base/text.h"

#include <ctype.h>

struct pm_error *pm_job_size(const struct pm_job *job, const char *name, uint64_t *value_bytes)
{
	static const char units[] = "BKMGT";
	const char *text = pm_job_text(job, name, NULL);
	if (!text)
		return NULL;
	const char *rest = text;
	uint64_t bytes = 0;
	pm_text_scan_u64(&rest, 10, &bytes);
	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	if (unit) {
		bytes = pm_saturating_multiply(bytes, UINT64_C(1) << 10 * (unit - units));
		rest += pm_text_equal(rest + 1, "B") ? 2 : pm_text_equal(rest + 1, "iB") ? 3 : 1;
	}
	if (!bytes || *rest)
		return pm_error_new(PM_EUSAGE, "--%s takes a size such as 500M or 2G, not '%s'",
				    name, text);
	*value_bytes = bytes;
	return NULL;
}
