/* A recording that was made inside a guest, as its records are added to the host's. */
#ifndef PM_REWRITE_GUEST_H
#define PM_REWRITE_GUEST_H

#include "rewrite/copier.h"
#include "rewrite/rewrite.h"

/** What a new sample id stands for. It has no padding, as it is a key. */
struct pm_guest_id {
	uint64_t old_id; /* 0 for records that name none */
	uint32_t event;
	int32_t vcpu;
};

/** Set the first group of fields and zero the rest. */
struct pm_guest {
	struct pm_guest_recording *recording;
	const struct pm_rewrite *rewrite;
	struct pm_rewriter *rewriter;
	uint64_t first_id; /* its new ids follow each other from here */

	struct pm_interner ids; /* of struct pm_guest_id */
	uint32_t first_event;
	size_t event_count;
	struct pm_reader *reader;
	struct pm_copier copier;
	const struct pm_record *next; /* NULL at the end */
	uint64_t next_ns;	      /* on the host's clock; 0 for a record without a time */
	uint64_t first_ns;
	uint64_t last_ns;
	struct pm_packer counters;
	uint64_t left_out;
	struct pm_arena arena;
};

/** Fails unless every record of @header can be given a new id and ordered by time. */
struct pm_error *pm_guest_check_events(const struct pm_header *header);

/** Reads the recording once to learn its ids, adds its events, and stands at its first record. */
struct pm_error *pm_guest_open(struct pm_guest *guest);
void pm_guest_fini(struct pm_guest *guest);
struct pm_guest_id pm_guest_id_at(const struct pm_guest *guest, uint32_t number);
/** Writes guest->next as a guest's record, and steps on. */
struct pm_error *pm_guest_put_next(struct pm_guest *guest);

#endif
