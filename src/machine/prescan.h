/*
 * Reads ahead in a recording, to collect some of the addresses that ran in a mapped file. Where the
 * file has no build id, machine/fit.h tests a candidate against them.
 */
#ifndef PM_MACHINE_PRESCAN_H
#define PM_MACHINE_PRESCAN_H

#include "machine/machines.h"
#include "perfdata/reader.h"

/** The keys of the maps are file offsets. */
struct pm_scanned_file {
	struct pm_map instructions; /* sampled, or at an end of a branch */
	struct pm_map returns;
	bool may_be_one_back; /* `scrub` may store a return address less one */
	uint64_t hits;
	uint64_t end_offset; /* of the mapping */
};

#define PM_PRESCAN_LAYOUTS 64

struct pm_scanned_layout {
	uint64_t layout;
	bool needs_scan;
};

/** Set the first two fields and zero the rest. One thread uses it at a time. */
struct pm_prescan {
	const struct pm_input *original; /* a regular file or a folder; opened again when needed */
	bool doubts_ids; /* a file may be asked about although the recording lists an id for it */
	struct pm_input *input;
	struct pm_reader *reader;
	struct pm_origin origin;
	struct pm_machines *machines;
	uint64_t records_read;
	uint64_t bytes_read;
	bool has_ended;
	struct pm_scanned_layout layouts[PM_PRESCAN_LAYOUTS];

	struct pm_interner names; /* of the files, as in their pins */
	PM_VECTOR(struct pm_scanned_file) files;
	PM_VECTOR(uint32_t) file_of_module; /* by our own modules' index: the file's number + 1 */
};

void pm_prescan_fini(struct pm_prescan *prescan);
/** Reads on until enough is known of @module. *out is lent until the next call. */
struct pm_error *pm_prescan_file(struct pm_prescan *prescan, const struct pm_module *module,
				 const struct pm_scanned_file **out);

#endif
