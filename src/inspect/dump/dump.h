/* Every record of a recording as text, in the layout of `perf report -D`. */
#ifndef PM_INSPECT_DUMP_DUMP_H
#define PM_INSPECT_DUMP_DUMP_H

#include "pipeline/pipeline.h"

struct pm_dump_options {
	const struct pm_pipeline_options *pipeline;
	bool in_file_order;
	bool shows_stack_bytes;
	bool is_one_record;
	uint64_t file_off;     /* of that record */
	const char *part_name; /* the data.N that holds it; NULL for the main file */
};

struct pm_error *pm_dump_recording(struct pm_input *input, const struct pm_dump_options *options,
				   struct pm_output *output);

/* The parts of one record's text. */

/** Appends the rest of a sample's first line, and its fields. */
void pm_dump_sample(const struct pm_header *header, const struct pm_record *record,
		    const struct pm_sample *sample, bool shows_registers, struct pm_buffer *out);
void pm_dump_counters(const struct pm_counters *counters, struct pm_buffer *out);
/** Appends the name and the fields of any other record. */
void pm_dump_other(const struct pm_record *record, struct pm_buffer *out);

#endif
