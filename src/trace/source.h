/* All that decoders share. It is gathered in one pass over the recording, and then only read. */
#ifndef PM_TRACE_SOURCE_H
#define PM_TRACE_SOURCE_H

#include "object/binaries.h"
#include "perfdata/reader.h"
#include "trace/history.h"
#include "trace/itrace.h"
#include "trace/streams.h"

/** What it points to is borrowed. */
struct pm_trace_request {
	const struct pm_input *input; /* a regular file or a folder */
	const struct pm_origin *origin;
	struct pm_binaries *binaries;
	struct pm_notes *notes;
	const struct pm_itrace *itrace;
	unsigned uses; /* enum pm_trace_use */
	unsigned jobs;
	uint64_t sort_limit_bytes;
	bool guest_code;
	/* Counts that were made on both sides of one of these times are kept apart. */
	uint64_t edges_ns[2];
};

struct pm_trace_source {
	struct pm_trace_request request;
	struct pm_input *input;
	struct pm_reader *reader;
	struct pm_trace_setup setup;
	struct pm_itrace itrace; /* settled */
	struct pm_aux_streams streams;
	struct pm_history history;
	struct pm_map kernel_images; /* from --kcore, by machine: struct pm_elf_file */
	bool has_times;		     /* its records do, so moments are times */
	bool has_clock;		     /* the trace does too */
	uint64_t first_moment;
	uint64_t last_moment;
	uint64_t sampled_traces; /* samples with a trace of their own, from --aux-sample */
};

/** Reads the recording once more. *@source is zeros, but for its request. */
struct pm_error *pm_trace_source_init(struct pm_trace_source *source);
void pm_trace_source_fini(struct pm_trace_source *source);

/** Counts in *@records, which starts at 0, for a recording without times. */
static inline uint64_t pm_trace_moment(const struct pm_trace_source *source,
				       const struct pm_record *record, uint64_t *records)
{
	return source->has_times ? record->time_ns : ++*records;
}

/** 0 when the trace has no clock, or @ticks is 0. */
static inline uint64_t pm_trace_time(const struct pm_trace_source *source, uint64_t ticks)
{
	return source->has_clock && ticks ? pm_time_from_ticks(&source->setup.clock, ticks) : 0;
}

/** A place in a stream, as far as a decoder knows it. */
struct pm_trace_spot {
	const struct pm_aux_stream *stream;
	uint64_t position;
	uint64_t time_ns; /* 0 when the trace has not told it */
	int32_t tid;	  /* the same, with -1 */
	int32_t cpu;
	bool is_starting; /* tracing is, so no earlier thread is still running */
	bool is_guest;
};

struct pm_placed_spot {
	struct pm_trace_context context;
	uint64_t moment;
	uint64_t until_position; /* from here on it must be placed again */
};

struct pm_placed_spot pm_trace_place(const struct pm_trace_source *source,
				     const struct pm_trace_spot *spot);

/** False for a timestamp at @position that only damage can explain. */
bool pm_trace_time_is_possible(const struct pm_trace_source *source,
			       const struct pm_aux_stream *stream, uint64_t position,
			       uint64_t time_ns);

#endif
