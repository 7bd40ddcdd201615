#include "profile/halves.h"

#include "base/event_scope.h"

#define MAX_PARTS 16

/** The events that have one stem and one unit. */
struct family {
	uint32_t stem; /* a string of the profile */
	size_t count;
	uint32_t events[MAX_PARTS];
};

static const char *name_of(const struct pm_stack_profile *profile, uint32_t event)
{
	return pm_stack_profile_text(profile, profile->events.items[event].name);
}

/** Two events of one input have different places in it. */
static bool never_meet(const struct pm_stack_event *a, const struct pm_stack_event *b)
{
	return a->position == a->last_position && b->position == b->last_position &&
	       a->position == b->position;
}

static bool adds_up(const struct pm_stack_profile *profile, const struct family *family)
{
	if (family->count < 2 || family->count > MAX_PARTS)
		return false;
	for (const uint32_t *a = family->events; a < family->events + family->count; a++) {
		struct pm_event_scope a_name = pm_event_scope_of(name_of(profile, *a));
		for (const uint32_t *b = family->events; b < a; b++) {
			struct pm_event_scope b_name = pm_event_scope_of(name_of(profile, *b));
			if (!pm_event_scopes_are_disjoint(&a_name, &b_name) &&
			    !never_meet(&profile->events.items[*a], &profile->events.items[*b]))
				return false;
		}
	}
	return true;
}

struct pm_error *pm_stack_profile_join_halves(struct pm_stack_profile *profile,
					      struct pm_notes *notes)
{
	PM_SCOPED(pm_interner) keys = { 0 };
	PM_AUTO_FREE PM_VECTOR(struct family) families = { 0 };
	for (uint32_t event = 0; event < profile->events.count; event++) {
		if (!profile->events.items[event].samples || profile->events.items[event].is_bare)
			continue;
		struct pm_event_scope name = pm_event_scope_of(name_of(profile, event));
		uint32_t key[2] = { 0, profile->events.items[event].unit };
		uint32_t id;
		PM_TRY(pm_interner_add(&profile->strings, name.stem, name.stem_size, &key[0]));
		PM_TRY(pm_interner_add(&keys, key, sizeof(key), &id));
		if (id == families.count)
			PM_TRY(PM_VECTOR_PUSH(&families, (struct family){ .stem = key[0] }));
		struct family *family = &families.items[id];
		if (family->count++ < MAX_PARTS)
			family->events[family->count - 1] = event;
	}
	bool has_halves = false;
	PM_VECTOR_EACH(family, &families) {
		if (!adds_up(profile, family))
			continue;
		for (size_t i = 0; i < family->count; i++) {
			pm_notes_item(notes, PM_NOTE_SUMMARY,
				      "added up the parts of an event (--event chooses among them)",
				      "%s", name_of(profile, family->events[i]));
			profile->events.items[family->events[i]].name = family->stem;
		}
		has_halves = true;
	}
	return has_halves ? pm_stack_profile_unite_events(profile) : NULL;
}
