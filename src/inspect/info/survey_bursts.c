/* What `info` says of look-ahead, as text and as JSON. */
#include "base/json.h"
#include "base/text.h"
#include "inspect/info/survey.h"

#include <inttypes.h>

#define INDENT "           "
#define LEAST_SHOWN_SHARE 0.001

static double lost_share(const struct pm_burst_review *review, const struct pm_cut_place *place)
{
	return pm_share_of(place->lost_slots, pm_bursts_window_slots(&review->totals));
}

static void put_places(const struct pm_burst_review *review, struct pm_buffer *out)
{
	for (size_t i = 0; i < review->place_count; i++) {
		const struct pm_cut_place *place = &review->places[i];
		if (lost_share(review, place) < LEAST_SHOWN_SHARE)
			return;
		PM_SCOPED(pm_buffer) name = { 0 };
		pm_cut_place_put(place, &name);
		pm_buffer_printf(out, INDENT "%.1f%% lost %s in ", 100 * lost_share(review, place),
				 pm_cut_cause(place->cut)->words);
		pm_text_put_printable(out, pm_buffer_string(&name));
		pm_buffer_char(out, '\n');
	}
}

void pm_survey_put_bursts_text(const struct pm_burst_review *review, struct pm_buffer *out)
{
	const struct pm_burst_totals *totals = &review->totals;
	const uint64_t *facts = totals->of;
	if (!facts[PM_FACT_AGENT_BURSTS] && !facts[PM_FACT_OUTSIDE_BURSTS])
		return;
	pm_buffer_printf(out,
			 "Bursts     %" PRIu64 " by the agent, %" PRIu64 " from outside, %" PRIu64
			 " made up; they covered %.1f%% of their time\n",
			 facts[PM_FACT_AGENT_BURSTS], facts[PM_FACT_OUTSIDE_BURSTS],
			 facts[PM_FACT_MADE_UP_BURSTS], 100 * (1 - pm_bursts_lost_share(totals)));
	put_places(review, out);
	for (enum pm_miss miss = 0; miss < PM_MISS_COUNT; miss++) {
		uint64_t count = facts[PM_FACT_MISSES + miss];
		if (count)
			pm_buffer_printf(out, INDENT "%" PRIu64 " tick%s gave no sample, as %s\n",
					 count, pm_text_plural(count), pm_miss_cause(miss)->words);
	}
	for (enum pm_gap gap = 0; gap < PM_GAP_COUNT; gap++) {
		if (facts[PM_FACT_GAPS + gap])
			pm_buffer_printf(out, INDENT "%s: %" PRIu64 "\n", pm_gap_cause(gap)->words,
					 facts[PM_FACT_GAPS + gap]);
	}
	if (facts[PM_FACT_USER_NS])
		pm_buffer_printf(out,
				 INDENT "the samples account for %.0f%% of %.2f s of user time\n",
				 100 * pm_bursts_sampled_share(totals),
				 (double)facts[PM_FACT_USER_NS] / PM_NS_PER_SECOND);
}

static void put_share(struct pm_json *json, const char *key, double share)
{
	/* Not with %f, whose decimal point is that of the caller's locale. */
	unsigned parts = (unsigned)(10000 * PM_MIN(share, 1.0) + 0.5);
	pm_json_key(json, key);
	pm_buffer_printf(json->out, "%u.%04u", parts / 10000, parts % 10000);
}

static void put_causes(struct pm_json *json, const uint64_t *facts)
{
	pm_json_open(json, "ends", '{');
	pm_json_number(json, "complete", facts[PM_FACT_COMPLETE_BURSTS]);
	for (enum pm_cut cut = 0; cut < PM_CUT_COUNT; cut++)
		pm_json_number(json, pm_cut_cause(cut)->key, facts[PM_FACT_CUT_BURSTS + cut]);
	pm_json_close(json, '}');
	pm_json_open(json, "lost_ticks", '{');
	for (enum pm_miss miss = 0; miss < PM_MISS_COUNT; miss++)
		pm_json_number(json, pm_miss_cause(miss)->key, facts[PM_FACT_MISSES + miss]);
	pm_json_close(json, '}');
	pm_json_open(json, "unsampled", '{');
	for (enum pm_gap gap = 0; gap < PM_GAP_COUNT; gap++)
		pm_json_number(json, pm_gap_cause(gap)->key, facts[PM_FACT_GAPS + gap]);
	pm_json_close(json, '}');
}

void pm_survey_put_bursts_json(const struct pm_burst_review *review, struct pm_json *json)
{
	const uint64_t *facts = review->totals.of;
	pm_json_open(json, "bursts", '{');
	pm_json_number(json, "independent", pm_bursts_independent(&review->totals));
	pm_json_number(json, "by_agent", facts[PM_FACT_AGENT_BURSTS]);
	pm_json_number(json, "from_outside", facts[PM_FACT_OUTSIDE_BURSTS]);
	pm_json_number(json, "made_up", facts[PM_FACT_MADE_UP_BURSTS]);
	put_share(json, "lost_share", pm_bursts_lost_share(&review->totals));
	pm_json_number(json, "sampled_ns", facts[PM_FACT_SAMPLED_NS]);
	pm_json_number(json, "user_ns", facts[PM_FACT_USER_NS]);
	put_causes(json, facts);
	pm_json_open(json, "places", '[');
	for (size_t i = 0; i < review->place_count; i++) {
		const struct pm_cut_place *place = &review->places[i];
		pm_json_open(json, NULL, '{');
		pm_json_string(json, "end", pm_cut_cause(place->cut)->key);
		pm_json_string(json, "path", place->module->path);
		pm_json_address(json, "offset", place->offset);
		pm_json_string(json, "function", place->function);
		put_share(json, "lost_share", lost_share(review, place));
		pm_json_close(json, '}');
	}
	pm_json_close(json, ']');
	pm_json_string(json, "skew", review->skew);
	pm_json_close(json, '}');
}
