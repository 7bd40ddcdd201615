/* One output file of a recorder: takes records in, keeps count of them, and finishes the file. */
#ifndef PM_RECORD_RECORDING_FILE_H
#define PM_RECORD_RECORDING_FILE_H

#include "perfdata/writer.h"
#include "record/cache/held_files.h"
#include "record/events/plan.h"
#include "record/recorder.h"

struct pm_take {
	/* Set by the caller. */
	struct pm_plan *plan;
	struct pm_map *processes;   /* gains the pids that are forked */
	struct pm_held_files files; /* its first fields */

	const char *path;
	struct pm_output *output;
	struct pm_writer *writer;
	struct pm_build_id_table build_ids;
	struct pm_map event_of_id;
	struct pm_recording_statistics statistics;
};

struct pm_error *pm_take_open(struct pm_take *take, const char *path, int zstd_level);
/** Gives the file its name, which an earlier one gives up. Until then nothing is left of it. */
struct pm_error *pm_take_publish(struct pm_take *take, struct pm_notes *notes);
/** Writes and empties @records, which are whole and in host order. */
struct pm_error *pm_take_put(struct pm_take *take, struct pm_buffer *records);
/** Commits the file. After @failure, which it takes over, it keeps what can be saved of it. */
struct pm_error *pm_take_finish(struct pm_take *take, struct pm_error *failure);
void pm_take_fini(struct pm_take *take);

#endif
