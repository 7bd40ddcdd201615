#include "profile/fractions.h"

#include "base/text.h"

#define NO_SCALE PM_FRACTION_SCALES

static const char *const units[PM_FRACTION_SCALES] = { "count", "thousandths", "millionths",
						       "billionths" };
static const uint64_t factors[PM_FRACTION_SCALES] = { 1, 1000, 1000000, 1000000000 };

const char *pm_fraction_unit(unsigned scale)
{
	return units[scale];
}

static unsigned scale_of(const struct pm_stack_profile *profile, uint32_t id)
{
	const struct pm_stack_event *event = &profile->events.items[id];
	unsigned scale = event->is_bare ? 0 : NO_SCALE;
	while (scale < NO_SCALE &&
	       !pm_text_equal(pm_stack_profile_text(profile, event->unit), units[scale]))
		scale++;
	return scale;
}

unsigned pm_fraction_decimals(const struct pm_stack_profile *profile, uint32_t event)
{
	unsigned scale = scale_of(profile, event);
	return scale == NO_SCALE ? 0 : 3 * scale;
}

/** The finest scale that the events called @name use, or else the finest that their sum fits. */
static unsigned common_scale(const struct pm_stack_profile *profile, uint32_t name)
{
	unsigned finest = 0;
	double total = 0;
	for (uint32_t id = 0; id < profile->events.count; id++) {
		unsigned scale =
			profile->events.items[id].name == name ? scale_of(profile, id) : NO_SCALE;
		if (scale == NO_SCALE)
			continue;
		finest = PM_MAX(finest, scale);
		total += (double)profile->events.items[id].samples / (double)factors[scale];
	}
	while (finest && total * (double)factors[finest] > (double)(INT64_MAX / 2))
		finest--;
	return finest;
}

static uint64_t rescaled(uint64_t value, unsigned from, unsigned to)
{
	if (from <= to)
		return pm_saturating_multiply(value, factors[to - from]);
	return pm_saturating_add(value, factors[from - to] / 2) / factors[from - to];
}

static struct pm_error *rescale(struct pm_stack_profile *profile, uint32_t name, unsigned to)
{
	for (uint32_t id = 0; id < profile->counts.count; id++) {
		uint32_t event = profile->stacks.items[id].event;
		unsigned from = scale_of(profile, event);
		struct pm_stack_count *count = &profile->counts.items[id];
		if (profile->events.items[event].name == name && from != NO_SCALE)
			count->period_sum = count->samples = rescaled(count->samples, from, to);
	}
	for (uint32_t id = 0; id < profile->events.count; id++) {
		if (profile->events.items[id].name == name && scale_of(profile, id) != NO_SCALE)
			PM_TRY(pm_stack_profile_string(profile, units[to],
						       &profile->events.items[id].unit));
	}
	return NULL;
}

struct pm_error *pm_stack_profile_align_fractions(struct pm_stack_profile *profile,
						  struct pm_notes *notes)
{
	/* Only folded stacks have fractions, in the columns of these names. */
	static const char *const names[] = { "samples", "before", "after" };
	bool has_fractions = false;
	for (uint32_t id = 0; id < profile->events.count; id++)
		has_fractions |= pm_fraction_decimals(profile, id) != 0;
	for (size_t i = 0; has_fractions && i < PM_COUNTOF(names); i++) {
		uint32_t name;
		PM_TRY(pm_stack_profile_string(profile, names[i], &name));
		unsigned scale = common_scale(profile, name);
		PM_TRY(rescale(profile, name, scale));
		if (scale)
			pm_notes_add(
				notes, PM_NOTE_SUMMARY,
				"the counts have fractions, which all outputs but folded stacks "
				"give in %s",
				units[scale]);
	}
	return has_fractions ? pm_stack_profile_unite_events(profile) : NULL;
}
