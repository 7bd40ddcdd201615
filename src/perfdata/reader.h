/*
 * Pulls the records of a file, pipe or directory recording, decompressed and in time order, in
 * bounded memory. Damage costs only what it touches and is reported in the notes. One thread at
 * a time.
 */
#ifndef PM_PERFDATA_READER_H
#define PM_PERFDATA_READER_H

#include "base/input.h"
#include "perfdata/run.h"
#include "perfdata/statistics.h"

#define PM_DEFAULT_SORT_BYTES (64 * PM_MIB)

/** All zeros gives the defaults. */
struct pm_reader_options {
	bool file_order;	   /* as stored: an outer COMPRESSED record precedes its contents */
	bool keep_aux_data;	   /* deliver AUXTRACE payloads instead of stepping over them */
	bool skips_samples;	   /* they are only counted */
	uint64_t sort_limit_bytes; /* held for ordering before records are evicted to disk */
	struct pm_notes *notes;
	/* Called before a record changes the header, so that other threads can stop reading it. */
	struct pm_error *(*before_header_change)(void *context);
	void *context;
};

struct pm_reader;

/** Whether @input looks like a recording. */
bool pm_reader_recognizes(const struct pm_input *input);

/** Borrows @input. The header of a pipe is read as far as the first kernel record. */
struct pm_error *pm_reader_open(struct pm_input *input, const struct pm_reader_options *options,
				struct pm_reader **out);
/**
 * The same, but the header has its `aux_info` at once if there is a hardware trace. A trace is read
 * twice and out of order, so a pipe that has one goes to a scratch file.
 */
struct pm_error *pm_reader_open_for_trace(struct pm_input *input,
					  const struct pm_reader_options *options,
					  struct pm_reader **out);
void pm_reader_close(struct pm_reader *reader);
PM_DEFINE_AUTO(pm_reader, pm_reader_close)

/** Lends the next record until the next call. *out is NULL at the end. */
struct pm_error *pm_reader_next(struct pm_reader *reader, const struct pm_record **out);

/** One record, or some plain samples. With neither, the input or the turn has ended. */
struct pm_reading {
	const struct pm_record *record;
	const struct pm_run_entry *samples;
	size_t sample_count;
	bool has_ended;
};

/** The same, but it gives up to @limit plain samples at once, if that is over 1. */
struct pm_error *pm_reader_read(struct pm_reader *reader, size_t limit, struct pm_reading *out);

/**
 * From now on, threads take turns at pm_reader_read(), and share the reading of a file. Each has a
 * @worker of its own below PM_MAX_JOBS. It calls pm_reader_read_ahead() before its turn, even while
 * another has the turn, and pm_reader_start_turn() in it.
 */
struct pm_error *pm_reader_take_turns(struct pm_reader *reader, unsigned jobs);
void pm_reader_read_ahead(struct pm_reader *reader, unsigned worker);
struct pm_error *pm_reader_start_turn(struct pm_reader *reader, unsigned worker);

/** For a caller that stops early: notes the losses so far, as the end of the input would have. */
void pm_reader_report_so_far(const struct pm_reader *reader);
/** The block with the last record's bytes. Retain it to keep them, up to pm_reader_close(). */
struct pm_block *pm_reader_block(const struct pm_reader *reader);

/**
 * Reads the one record at @file_off of the main file into @bytes, and no other. The iteration is
 * not affected. Nothing but its header can show whether a record really starts there.
 */
struct pm_error *pm_reader_peek(const struct pm_reader *reader, uint64_t file_off,
				struct pm_buffer *bytes, struct pm_record *out);

const struct pm_header *pm_reader_header(const struct pm_reader *reader);
/** Complete once pm_reader_next() has reached the end. */
const struct pm_statistics *pm_reader_statistics(const struct pm_reader *reader);
/** The name of the file that a position's `file` stands for. */
const char *pm_reader_file_name(const struct pm_reader *reader, uint32_t file);
/** Of the file with the header, which the recorder writes last. It stays the reader's. */
int pm_reader_descriptor(const struct pm_reader *reader);
/** The folder of a directory recording, else "". */
const char *pm_reader_directory(const struct pm_reader *reader);
/** *out_total is 0 for a pipe. */
void pm_reader_progress(const struct pm_reader *reader, uint64_t *out_done, uint64_t *out_total);

#endif
