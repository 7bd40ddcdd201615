#include "job/time_flag.h"

#include "base/text.h"
#include "job/settings.h"

/** "1067.25,1068" or "+1.5,+2", where either end may be left out. */
static bool parse_seconds(const char *text, struct pm_filter *filter)
{
	struct pm_time_range *range = &filter->given_range;
	const char *sign = strchr(text, '+') ? "+" : "";
	filter->time_base = *sign ? PM_TIME_FROM_THE_START : PM_TIME_ON_THE_CLOCK;
	*range = (struct pm_time_range){ 0, UINT64_MAX };
	if (*text != ',' &&
	    !(pm_text_skip(&text, sign) && pm_text_scan_seconds(&text, &range->start_ns)))
		return false;
	if (*text++ != ',')
		return false;
	return !*text ||
	       (pm_text_skip(&text, sign) && pm_text_scan_seconds(&text, &range->end_ns) && !*text);
}

static bool scan_percent(const char **text, uint64_t *out)
{
	return pm_text_scan_seconds(text, out) && pm_text_skip(text, "%") &&
	       *out <= PM_WHOLE_RECORDING;
}

/** "10%-30%", or "10%/2" for the second tenth; "10%" is the first. */
static bool scan_share(const char **text, struct pm_time_range *out)
{
	uint64_t number = 1;
	if (!scan_percent(text, &out->start_ns))
		return false;
	if (pm_text_skip(text, "-"))
		return scan_percent(text, &out->end_ns);
	if (pm_text_skip(text, "/") && !(pm_text_scan_u64(text, 10, &number) && number))
		return false;
	out->end_ns = pm_saturating_multiply(out->start_ns, number);
	out->start_ns = out->end_ns - out->start_ns;
	return out->end_ns <= PM_WHOLE_RECORDING;
}

static struct pm_error *read_shares(const struct pm_flag_value *value, struct pm_filter *filter)
{
	const char *text = value->text;
	filter->time_base = PM_TIME_IN_SHARES;
	bool is_valid = scan_share(&text, &filter->given_range);
	for (struct pm_time_range next; is_valid && pm_text_skip(&text, ",");) {
		is_valid = scan_share(&text, &next);
		if (is_valid && next.start_ns != filter->given_range.end_ns)
			return pm_flag_refuse(value, "one unbroken stretch of time; convert each "
						     "part by itself, and merge the results");
		filter->given_range.end_ns = is_valid ? next.end_ns : 0;
	}
	if (!is_valid || *text || filter->given_range.start_ns >= filter->given_range.end_ns)
		return pm_flag_refuse(value, "shares up to 100%%, such as 10%%-30%%, or 10%%/2 for "
					     "the second tenth");
	return NULL;
}

struct pm_error *pm_read_time_range(const struct pm_flag_value *value)
{
	struct pm_filter *filter = &value->settings->pipeline.filter;
	if (strchr(value->text, '%'))
		PM_TRY(read_shares(value, filter));
	else if (!parse_seconds(value->text, filter) ||
		 filter->given_range.start_ns > filter->given_range.end_ns)
		return pm_flag_refuse(value,
				      "START,END in seconds, such as 1067.25,1068, or +1,+2.5 from "
				      "the start (either may be left out), or 10%%-30%%");
	filter->has_time = true;
	PM_TRY_ALLOC(filter->range = pm_arena_copy(&value->settings->arena, &filter->given_range,
						   sizeof(filter->given_range)));
	return NULL;
}
