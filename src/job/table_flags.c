#include "job/table_flags.h"

#include "base/text.h"
#include "job/output.h"

#include <inttypes.h>

void pm_settings_settle_json(struct pm_settings *settings)
{
	settings->wants_json |= pm_path_ends_with(settings->output, ".json");
}

bool pm_parse_percent(const char *text, double *out)
{
	uint64_t billionths;
	if (!pm_text_scan_seconds(&text, &billionths) || text[*text == '%'])
		return false;
	*out = (double)billionths / (double)PM_NS_PER_SECOND;
	return true;
}

struct pm_error *pm_read_percent(const struct pm_flag_value *value)
{
	double *percent = value->field;
	if (pm_parse_percent(value->text, percent) && *percent <= (double)value->flag->highest)
		return NULL;
	return pm_flag_refuse(value, "a number from 0 to %" PRIu64, value->flag->highest);
}
