/*
 * Where the bytes of a trace lie in the recording. A *stream* is the trace of one CPU or one
 * thread. Its AUXTRACE buffers are laid end to end, and a *position* counts bytes in that row.
 *
 * A *moment* orders things that happened: it is the time, or in a recording without times the
 * number of the record.
 */
#ifndef PM_TRACE_STREAMS_H
#define PM_TRACE_STREAMS_H

#include "trace/setup.h"

#define PM_MAX_STREAMS 8192

/** The bytes of one AUXTRACE record. */
struct pm_aux_extent {
	uint64_t position;
	uint64_t size;
	uint64_t file_off;
	uint64_t offset;    /* in the kernel's buffer, which AUX records refer to */
	uint64_t reference; /* the hardware's clock when it was read */
	bool follows_hole;
};

/** An AUX record: the bytes up to `end` had been written at this moment. */
struct pm_aux_mark {
	uint64_t end; /* a position, once the streams are settled; before, an offset */
	uint64_t size;
	uint64_t moment;
	uint64_t flags;
	int32_t cpu;
	int32_t tid;
	uint8_t company; /* enum pm_company, if the trace has no clock */
};

/** Bytes that follow one another without a break, so that one decoder can run through them. */
struct pm_aux_span {
	uint64_t begin;
	uint64_t end;
	bool follows_loss;
};

struct pm_aux_stream {
	uint32_t index; /* as recorded */
	int32_t cpu;	/* -1 for the trace of a thread */
	int32_t tid;
	bool is_unframed; /* CoreSight from one source, as TRBE writes it */
	uint8_t company_after_marks;
	PM_VECTOR(struct pm_aux_extent) extents;
	PM_VECTOR(struct pm_aux_mark) marks;
	PM_VECTOR(struct pm_aux_span) spans;
};

/** Set `fd` and `file_size`, and zero the rest. Once it is settled, any thread may read it. */
struct pm_aux_streams {
	int fd;
	uint64_t file_size;

	PM_VECTOR(struct pm_aux_stream) streams;
	PM_VECTOR(struct pm_aux_mark) marks; /* not yet given to their streams */
	uint64_t bytes;
	uint64_t lost_bytes;  /* that AUX records describe, and the file lacks */
	uint64_t truncations; /* times that a full buffer stopped the trace */
	uint64_t collisions;  /* times that SPE dropped samples */
};

struct pm_error *pm_aux_streams_add_buffer(struct pm_aux_streams *streams,
					   const struct pm_record *record);
struct pm_error *pm_aux_streams_add_mark(struct pm_aux_streams *streams,
					 const struct pm_record *record, int32_t cpu,
					 uint64_t moment);
/** After the last record: removes what snapshots repeat, and cuts the streams into spans. */
struct pm_error *pm_aux_streams_settle(struct pm_aux_streams *streams,
				       const struct pm_trace_setup *setup);
void pm_aux_streams_fini(struct pm_aux_streams *streams);

/** Reads bytes that the stream has. */
struct pm_error *pm_aux_stream_read(const struct pm_aux_streams *streams,
				    const struct pm_aux_stream *stream, uint64_t position,
				    uint8_t *bytes, size_t size);
const struct pm_aux_extent *pm_aux_stream_extent(const struct pm_aux_stream *stream,
						 uint64_t position);

#endif
