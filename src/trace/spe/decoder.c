/*
 * SPE has no sync points, but a reader that starts anywhere soon falls into step. So a piece starts
 * after the first few whole records from its beginning on, and the piece before it ends there.
 */
#include "trace/spe/packets.h"

#define RECORDS_TO_SYNC 3
#define ADDRESS_BITS 56

enum outcome { WHOLE, DAMAGED, AT_THE_END };

struct state {
	bool is_placed;
	bool is_in_gap;
	int32_t tid; /* that the last record named, or -1 */
	uint64_t position;
	uint64_t end;
};

static void add_packet(struct pm_spe_operation *operation, const struct pm_spe_packet *packet)
{
	const unsigned tag_bits = 64 - ADDRESS_BITS;
	switch (packet->kind) {
	case PM_SPE_PACKET_ADDRESS:
		if (packet->index < PM_SPE_ADDRESSES)
			operation->addresses[packet->index] =
				(uint64_t)((int64_t)(packet->payload << tag_bits) >> tag_bits);
		operation->has_pc |= packet->index == PM_SPE_PC;
		break;
	case PM_SPE_PACKET_COUNTER:
		if (packet->index <= 1)
			*(packet->index ? &operation->issue_latency : &operation->latency) =
				(uint16_t)packet->payload;
		break;
	case PM_SPE_PACKET_CONTEXT:
		operation->context = (uint32_t)packet->payload;
		operation->has_context = true;
		break;
	case PM_SPE_PACKET_OPERATION:
		operation->class = packet->index;
		operation->subclass = (uint8_t)packet->payload;
		break;
	case PM_SPE_PACKET_EVENTS:
		operation->events = (uint32_t)packet->payload;
		break;
	case PM_SPE_PACKET_SOURCE:
		operation->source = (uint16_t)packet->payload;
		operation->has_source = true;
		break;
	case PM_SPE_PACKET_TIMESTAMP:
		operation->ticks = packet->payload;
		break;
	default:
		break;
	}
}

static void skip_padding(struct pm_trace_window *window)
{
	uint64_t word = pm_load_u64(window->bytes + window->at, PM_HOST_IS_BIG_ENDIAN);
	size_t zeros = word ? (size_t)__builtin_ctzll(word) / 8 : 8;
	window->at += PM_MIN(zeros, pm_trace_window_left(window));
}

/** Reads up to the end of a record, also of a damaged one. */
static enum outcome read_record(struct pm_decoding *decoding, struct pm_spe_operation *operation)
{
	struct pm_trace_window *window = decoding->cache;
	bool is_damaged = false;
	*operation = (struct pm_spe_operation){ 0 };
	while (pm_decoding_try(decoding, pm_trace_window_need(window, PM_SPE_MAX_PACKET_BYTES)) &&
	       pm_trace_window_left(window)) {
		if (!window->bytes[window->at]) {
			skip_padding(window);
			continue;
		}
		struct pm_spe_packet packet = pm_spe_packet_at(window->bytes + window->at);
		if (packet.size > pm_trace_window_left(window))
			break;
		window->at += packet.size;
		/* A second address of an instruction shows that an end was lost. */
		is_damaged |= packet.kind == PM_SPE_PACKET_BAD ||
			      (packet.kind == PM_SPE_PACKET_ADDRESS && packet.index == PM_SPE_PC &&
			       operation->has_pc);
		add_packet(operation, &packet);
		if (packet.kind == PM_SPE_PACKET_END || packet.kind == PM_SPE_PACKET_TIMESTAMP)
			return is_damaged || !operation->has_pc ? DAMAGED : WHOLE;
	}
	window->at = window->size;
	return is_damaged ? DAMAGED : AT_THE_END;
}

static uint64_t find_start(struct pm_decoding *decoding, uint64_t position)
{
	const struct pm_piece *piece = decoding->piece;
	struct pm_trace_window *window = decoding->cache;
	if (position == piece->span->begin || position == piece->span->end ||
	    !pm_decoding_try(decoding,
			     pm_trace_window_open(window, &decoding->source->streams, piece->stream,
						  position, piece->span->end, position)))
		return position;
	/* The first record's end may be found in the middle of another packet. */
	struct pm_spe_operation operation;
	enum outcome outcome = DAMAGED;
	for (unsigned whole = 0; whole < RECORDS_TO_SYNC && outcome != AT_THE_END;) {
		outcome = read_record(decoding, &operation);
		whole = outcome == WHOLE ? whole + 1 : 0;
	}
	return pm_trace_window_position(window);
}

static void place(struct pm_decoding *decoding, struct state *state,
		  const struct pm_spe_operation *operation, uint64_t time_ns)
{
	const struct pm_trace_source *source = decoding->source;
	const struct pm_piece *piece = decoding->piece;
	struct pm_trace_spot spot = { piece->stream, state->position - 1, time_ns, .tid = -1,
				      .cpu = piece->stream->cpu };
	if (operation->has_context)
		spot.tid = (int32_t)(operation->context & INT32_MAX);
	bool is_outside = spot.time_ns && (spot.time_ns < piece->place.context.since ||
					   spot.time_ns >= piece->place.context.until);
	if (!state->is_placed || spot.tid != state->tid || is_outside ||
	    spot.position >= piece->place.until_position) {
		struct pm_placed_spot placed = pm_trace_place(source, &spot);
		pm_decoding_move(decoding, &placed);
	}
	pm_decoding_set_time(decoding, spot.time_ns);
	state->is_placed = true;
	state->tid = spot.tid;
}

static void count(struct pm_decoding *decoding, const struct pm_spe_operation *operation)
{
	struct pm_traced_count counted = { .from_vaddr = operation->addresses[PM_SPE_PC],
					   .kind = PM_COUNTED_OPERATION,
					   .count = 1 };
	/* An operation that did not retire was run on a wrong guess. */
	if (!(operation->events & PM_SPE_RETIRED))
		return;
	if (operation->class == PM_SPE_BRANCH && (operation->events & PM_SPE_NOT_TAKEN)) {
		counted.kind = PM_COUNTED_NOT_TAKEN;
	} else if (operation->class == PM_SPE_BRANCH) {
		counted.kind = operation->events & PM_SPE_MISPREDICTED ? PM_COUNTED_MISPREDICTED :
									 PM_COUNTED_TAKEN;
		counted.to_vaddr = operation->addresses[PM_SPE_TARGET];
	}
	pm_decoding_count(decoding, &counted);
}

static void put(struct pm_decoding *decoding, const struct pm_spe_operation *operation)
{
	struct pm_piece *piece = decoding->piece;
	const struct pm_step step = { .index = (uint32_t)piece->operations.count,
				      .kind = PM_STEP_OPERATION };
	uint64_t vaddr = operation->addresses[PM_SPE_PC];
	if (!decoding->source->has_clock && pm_code_was_replaced(&piece->place.context, vaddr)) {
		pm_decoding_put_gap(decoding, PM_GAP_NO_CODE, vaddr);
		return;
	}
	if (decoding->wants_counts)
		count(decoding, operation);
	if (!decoding->wants_steps)
		return;
	if (pm_decoding_try(decoding, PM_VECTOR_PUSH(&piece->operations, *operation)))
		pm_decoding_put(decoding, &step);
}

static void decode(struct pm_decoding *decoding)
{
	struct pm_piece *piece = decoding->piece;
	struct state *state = piece->state;
	struct pm_trace_window *window = decoding->cache;
	if (!piece->has_started)
		*state = (struct state){ .position = find_start(decoding, piece->begin),
					 .end = find_start(decoding, piece->end) };
	pm_decoding_try(decoding,
			pm_trace_window_open(window, &decoding->source->streams, piece->stream,
					     state->position, piece->span->end, state->end));
	while (state->position < state->end && !pm_decoding_must_pause(decoding)) {
		struct pm_spe_operation operation;
		enum outcome outcome = read_record(decoding, &operation);
		state->position = pm_trace_window_position(window);
		uint64_t time_ns = pm_trace_time(decoding->source, operation.ticks);
		if (outcome == WHOLE &&
		    !pm_decoding_believes(decoding, state->position - 1, time_ns))
			outcome = DAMAGED;
		if (outcome == WHOLE) {
			place(decoding, state, &operation, time_ns);
			put(decoding, &operation);
		} else if (outcome == DAMAGED && !state->is_in_gap) {
			pm_decoding_put_gap(decoding, PM_GAP_BAD_PACKET, 0);
		}
		state->is_in_gap = outcome == DAMAGED;
	}
	piece->is_done = state->position >= state->end;
}

static void cache_fini(void *cache)
{
	pm_trace_window_fini(cache);
}

const struct pm_trace_decoder pm_spe_decoder = {
	.cache_size = sizeof(struct pm_trace_window),
	.cache_fini = cache_fini,
	.state_size = sizeof(struct state),
	.decode = decode,
	.print = pm_spe_print,
};
