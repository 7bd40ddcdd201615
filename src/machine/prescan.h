/* Reads ahead in a recording, for some of the addresses that ran in each file without an id. */
#ifndef PM_MACHINE_PRESCAN_H
#define PM_MACHINE_PRESCAN_H

#include "base/input.h"
#include "base/map.h"
#include "object/module/module.h"

/** The keys of the maps are file offsets. */
struct pm_sighted_file {
	struct pm_map instructions; /* sampled, or at an end of a branch */
	struct pm_map returns;
	bool may_be_one_back; /* `scrub` may store a return address less one */
	uint64_t hits;
	uint64_t end_offset; /* of the mapping */
};

/** One thread uses it at a time. */
struct pm_sightings;

/** Borrows @input, a regular file or a folder. Nothing is read before the first question. */
struct pm_error *pm_sightings_new(const struct pm_input *input, struct pm_sightings **out);
void pm_sightings_free(struct pm_sightings *sightings);
/** Reads on until enough is known of @module. *out is lent until the next call. */
struct pm_error *pm_sightings_of(struct pm_sightings *sightings, const struct pm_module *module,
				 const struct pm_sighted_file **out);

#endif
