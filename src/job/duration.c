#include "job/duration.h"

#include "base/text.h"

#define LONGEST_NS (UINT64_MAX / 2) /* so that a clock's reading can be added */

static const struct {
	const char *name;
	uint64_t seconds;
	uint64_t parts;
} units[] = {
	{ "", 1, 1 },	{ "ms", 1, 1000 }, { "s", 1, 1 },
	{ "m", 60, 1 }, { "min", 60, 1 },  { "h", 3600, 1 },
};

struct pm_error *pm_job_duration(const struct pm_job *job, const char *name, uint64_t *value_ns)
{
	const char *text = pm_job_text(job, name, NULL);
	if (!text)
		return NULL;
	const char *unit = text;
	uint64_t number_ns;
	bool has_number = pm_text_scan_seconds(&unit, &number_ns);
	for (size_t i = 0; has_number && i < PM_COUNTOF(units); i++) {
		uint64_t length_ns =
			pm_saturating_multiply(number_ns / units[i].parts, units[i].seconds);
		if (pm_text_equal(unit, units[i].name) && length_ns && length_ns <= LONGEST_NS) {
			*value_ns = length_ns;
			return NULL;
		}
	}
	return pm_error_new(PM_EUSAGE,
			    "--%s takes a time such as 30, 0.5s, 200ms, 10m or 1h, not '%s'", name,
			    text);
}
