/* The output file of a recorder: writes records, counts them, and finishes the file. */
#ifndef PM_RECORD_RECORDING_FILE_H
#define PM_RECORD_RECORDING_FILE_H

#include "perfdata/writer.h"
#include "record/cache/held_files.h"
#include "record/events/plan.h"
#include "record/statistics.h"

struct pm_recording_file {
	/* Set by the caller. */
	const struct pm_recorder_options *options;
	const struct pm_plan *plan;

	const char *path;
	struct pm_output *output;
	struct pm_writer *writer;
	struct pm_build_id_table build_ids;
	struct pm_held_files held_files;
	struct pm_recording_statistics statistics;
};

struct pm_error *pm_recording_file_open(struct pm_recording_file *file, const char *path);
/** Gives the file its name, and renames an earlier one. Until then a failure leaves no trace. */
struct pm_error *pm_recording_file_publish(struct pm_recording_file *file);
/** Writes and empties @records, which are whole and in host order. */
struct pm_error *pm_recording_file_put(struct pm_recording_file *file, struct pm_buffer *records);
/** The same for all that one pass over the rings gave, with a marker for the end of the round. */
struct pm_error *pm_recording_file_put_round(struct pm_recording_file *file,
					     struct pm_buffer *records);
/**
 * Commits the file, copies its binaries to the build-id cache, and reports lost records. After a
 * @failure, which it takes over and returns, it keeps what can be saved of the file.
 */
struct pm_error *pm_recording_file_finish(struct pm_recording_file *file, struct pm_error *failure);
void pm_recording_file_fini(struct pm_recording_file *file);

#endif
