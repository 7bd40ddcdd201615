/*
 * A *piece* is a part of a span that one thread decodes, from a sync point to the first one in the
 * next piece. What comes out are *steps*: a form that is the same for every kind of trace.
 */
#ifndef PM_TRACE_PIECE_H
#define PM_TRACE_PIECE_H

#include "base/output.h"
#include "perfdata/traced.h"
#include "trace/code.h"
#include "trace/spe_record.h"
#include "trace/window.h"

/* So many fit into one sample. */
#define PM_MAX_COUNTS_PER_STEP 1024

enum pm_step_kind {
	/*
	 * `instructions` ran straight from `start`, and then control left `from` for `to`. Without
	 * a `branch_kind` the range just ends, and `from` is its last instruction.
	 */
	PM_STEP_RUN,
	PM_STEP_ADDRESS,   /* control was at `from`; how it got there is not known */
	PM_STEP_CONTEXT,   /* the later steps are of contexts[index] */
	PM_STEP_GAP,	   /* at `from`, for the reason in `index` */
	PM_STEP_COUNTS,	   /* `instructions` counts from counts[start] on */
	PM_STEP_OPERATION, /* operations[index] */
};

enum pm_gap_reason {
	PM_GAP_NO_CODE,
	PM_GAP_NO_CALL, /* a return whose call was lost in an earlier gap */
	PM_GAP_OVERFLOW,
	PM_GAP_LOST_DATA,
	PM_GAP_BAD_PACKET,
	PM_GAP_MISFIT,		  /* the trace and the code disagree */
	PM_GAP_UNVERIFIED_MISFIT, /* the same, in a file that may be another build */
	PM_GAP_REASONS,
};

struct pm_step {
	uint64_t moment;
	union {
		uint64_t start_vaddr;
		uint64_t first_count;
		const struct pm_module *module; /* of a gap; may be NULL */
	};
	uint64_t from_vaddr;
	uint64_t to_vaddr; /* 0 when it is not known */
	union {
		uint32_t instructions;
		uint32_t index;
	};
	uint16_t branch_kind; /* enum pm_branch_kind */
	uint8_t branch_size;
	uint8_t kind;
};

struct pm_piece {
	const struct pm_aux_stream *stream;
	const struct pm_aux_span *span;
	uint64_t begin;
	uint64_t end;

	/* The output. Once it is full the decoder pauses, and goes on when it has been taken. */
	PM_VECTOR(struct pm_step) steps;
	PM_VECTOR(struct pm_trace_context) contexts;
	PM_VECTOR(struct pm_traced_count) counts;
	PM_VECTOR(struct pm_spe_operation) operations;
	uint64_t limit_bytes;
	uint64_t sync_points;
	bool is_done;

	/* For the decoder, from one turn to the next. */
	bool has_started;
	struct pm_placed_spot place;
	uint64_t least_moment;
	uint64_t resume_vaddr; /* where tracing would go on, after an interrupt or a system call */
	void *state;	       /* starts as zeros */
};

/** One thread's means to decode. Set the first group of fields and zero the rest. */
struct pm_decoding {
	const struct pm_trace_source *source;
	struct pm_code_reader code;
	void *shared; /* the decoder's, for all threads */
	void *cache;  /* the decoder's, for this one; starts as zeros */

	struct pm_piece *piece;
	struct pm_error *error; /* the first; it ends the turn */
	bool wants_steps;
	bool wants_counts;
	bool is_context_sent;
	size_t counts_sent;
	uint32_t *count_slots;
};

/** Where a listing of packets goes. */
struct pm_packet_listing {
	const struct pm_trace_setup *setup;
	struct pm_trace_window *window; /* over one buffer, whose first position is 0 */
	struct pm_buffer *text;
	struct pm_output *output; /* that `text` is drained to */
};

typedef struct pm_error *pm_packet_printer(void *shared, const struct pm_packet_listing *listing);

/** Starts a packet's line with its place and its bytes, as perf does. */
void pm_packet_put_bytes(struct pm_buffer *text, uint64_t position, const uint8_t *bytes,
			 size_t size);

/** One for each kind of trace. */
struct pm_trace_decoder {
	struct pm_error *(*open)(void **out_shared); /* optional, like the next and state_fini() */
	void (*shared_fini)(void *shared);
	size_t cache_size;
	void (*cache_fini)(void *cache);
	size_t state_size;
	void (*state_fini)(void *state);
	bool takes_whole_spans;
	/** Goes on with decoding->piece until that is done, or until pm_decoding_must_pause(). */
	void (*decode)(struct pm_decoding *decoding);
	pm_packet_printer *print;
};

extern const struct pm_trace_decoder pm_pt_decoder, pm_spe_decoder, pm_coresight_decoder;

/** Finds the decoder, and opens it. The caller closes it, even after a failure. */
struct pm_error *pm_trace_decoder_open(enum pm_trace_kind kind, const struct pm_trace_decoder **out,
				       void **out_shared);
void pm_trace_decoder_close(const struct pm_trace_decoder *decoder, void *shared);

/** Gives @piece one turn with @decoder, and replaces its output. */
struct pm_error *pm_decoding_run(struct pm_decoding *decoding,
				 const struct pm_trace_decoder *decoder, struct pm_piece *piece);
void pm_decoding_fini(struct pm_decoding *decoding);
void pm_piece_fini(struct pm_piece *piece);

/* For decoders. A failure is kept in decoding->error. */

/** Takes over @error, and returns whether there was none. */
static inline bool pm_decoding_try(struct pm_decoding *decoding, struct pm_error *error)
{
	if (PM_UNLIKELY(error))
		decoding->error = pm_error_first(decoding->error, error);
	return !error;
}

static inline bool pm_decoding_must_pause(const struct pm_decoding *decoding)
{
	const struct pm_piece *piece = decoding->piece;
	return decoding->error ||
	       piece->steps.count * sizeof(*piece->steps.items) +
			       piece->counts.count * sizeof(*piece->counts.items) +
			       piece->operations.count * sizeof(*piece->operations.items) >=
		       piece->limit_bytes;
}

/** Whether steps under @place cannot share their context and their counts with those so far. */
bool pm_decoding_is_elsewhere(const struct pm_decoding *decoding,
			      const struct pm_placed_spot *place);
void pm_decoding_move(struct pm_decoding *decoding, const struct pm_placed_spot *place);
/** Adds a step of any kind. Unless it has a moment, it gets the piece's. */
void pm_decoding_put(struct pm_decoding *decoding, const struct pm_step *step);
/** Adds a PM_STEP_RUN, or counts it, or both. @last_vaddr is its last instruction. */
void pm_decoding_put_run(struct pm_decoding *decoding, const struct pm_step *run,
			 uint64_t last_vaddr);
/** A misfit becomes an unverified one where the file at @vaddr is. */
void pm_decoding_put_gap(struct pm_decoding *decoding, enum pm_gap_reason reason, uint64_t vaddr);
void pm_decoding_count(struct pm_decoding *decoding, const struct pm_traced_count *count);

/** Code runs only after it was mapped, even where the trace's clock lags. */
static inline void pm_decoding_raise_moment(struct pm_decoding *decoding, uint64_t moment)
{
	struct pm_piece *piece = decoding->piece;
	if (PM_UNLIKELY(moment > piece->least_moment)) {
		piece->least_moment = moment;
		piece->place.moment = PM_MAX(piece->place.moment, moment);
	}
}

/** Moves the time on within the piece's context. */
static inline void pm_decoding_set_time(struct pm_decoding *decoding, uint64_t time_ns)
{
	if (time_ns)
		decoding->piece->place.moment = PM_MAX(time_ns, decoding->piece->least_moment);
}

/** Most times are just after the last one, which is quick to see. */
static inline bool pm_decoding_believes(const struct pm_decoding *decoding, uint64_t position,
					uint64_t time_ns)
{
	const struct pm_piece *piece = decoding->piece;
	return time_ns - piece->place.moment < PM_NS_PER_MS ||
	       pm_trace_time_is_possible(decoding->source, piece->stream, position, time_ns);
}

#endif
