/* Records a command, running processes or the whole system into a perf.data file. One thread. */
#ifndef PM_RECORD_RECORDER_H
#define PM_RECORD_RECORDER_H

#include "record/events/options.h"
#include "record/statistics.h"

struct pm_recorder;

/** Appends a line for each event that @options would open, and opens none on the target. */
struct pm_error *pm_recorder_describe(const struct pm_recorder_options *options,
				      struct pm_buffer *out);

/**
 * Opens the events; fallbacks become notes. A command is forked here, with the signal mask and
 * the limits of this moment, but runs only once pm_recorder_record() has its output.
 */
struct pm_error *pm_recorder_open(const struct pm_recorder_options *options,
				  struct pm_recorder **out);
/**
 * Writes the recording to @path ("-" is standard output), with mode 0600. Call it only once. It
 * ends with the target, at the stop descriptor, at the size limit, or @duration_ns after sampling
 * starts unless that is 0. Losses become notes.
 *
 * A failed start leaves an existing file alone. After that it is kept as PATH.old, and the new one
 * can be read as it grows. When a write fails, what fits is kept, and the error says so.
 */
struct pm_error *pm_recorder_record(struct pm_recorder *recorder, const char *path,
				    uint64_t duration_ns, struct pm_recording_statistics *out);
/** Why the optional event @index was left out, else NULL. It lives as long as the recorder. */
const char *pm_recorder_event_problem(const struct pm_recorder *recorder, size_t index);
/** Advice such as "raise -F", with the flag that sets this recorder's rate. */
const char *pm_recorder_how_to_sample_more(const struct pm_recorder *recorder);
/** Closes the events for good, so that the target runs on undisturbed. */
void pm_recorder_detach(struct pm_recorder *recorder);

/** The command's process, or 0 when there is none or it has been waited for. */
pid_t pm_recorder_command_pid(const struct pm_recorder *recorder);
/**
 * Detaches, then waits for the command to end. False when the stop descriptor is readable first,
 * or @timeout_ns passes (0 is no limit). *@out_status is as a shell gives it: 128 plus the number
 * of a fatal signal, 126 or 127 if the command could not be run, and 0 when none was started.
 */
bool pm_recorder_wait(struct pm_recorder *recorder, uint64_t timeout_ns, int *out_status);

/** A command that still runs is left running. */
void pm_recorder_close(struct pm_recorder *recorder);
PM_DEFINE_AUTO(pm_recorder, pm_recorder_close)

#endif
