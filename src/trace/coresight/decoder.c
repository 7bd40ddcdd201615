/*
 * Turns OpenCSD's elements into steps. OpenCSD ends a range at every branch, taken or not, and
 * says where a branch went only by where the next range starts.
 */
#include "trace/coresight/grove.h"
#include "trace/coresight/starts.h"

#define CALL_EXCEPTION 2
/* In attr.config: the thread id is in CONTEXTIDR_EL2, which the trace calls the VMID. */
#define THREAD_IS_IN_VMID (UINT64_C(1) << 15)

/** What is known of one trace unit. */
struct channel {
	const struct pm_trace_unit *unit;
	uint8_t id;
	bool is_placed;
	struct pm_placed_spot place;
	int32_t tid; /* -1 until the trace names it */
	uint64_t time_ns;
	uint64_t least_moment; /* code runs only after it was mapped, even where the clock lags */

	bool is_running;
	bool is_in_missing_code;
	struct pm_step run; /* so far. With a `branch_kind`, it only waits for its target */
	uint64_t last_vaddr;
	uint64_t next_vaddr; /* after that instruction */
};

struct state {
	struct pm_coresight_tree *tree;
	struct pm_coresight_starts starts;
	struct pm_decoding *decoding;
	uint64_t position;
	bool has_time;
	struct channel *channels[PM_TRACE_IDS];
	const struct channel *current; /* whose place the piece has, or NULL */
};

static void place(struct state *state, struct channel *channel)
{
	const struct pm_piece *piece = state->decoding->piece;
	bool has_own_cpu = piece->stream->cpu >= 0 || !state->tree->only_unit;
	const struct pm_trace_spot spot = { piece->stream, piece->begin, channel->time_ns,
					    channel->tid, has_own_cpu ? channel->unit->cpu : -1 };
	enum pm_isa isa = channel->is_placed ? channel->place.context.isa : PM_ISA_ARM;
	channel->place = pm_trace_place(state->decoding->source, &spot);
	channel->place.context.isa = isa;
	channel->place.moment = PM_MAX(channel->place.moment, channel->least_moment);
	channel->is_placed = true;
	state->current = NULL;
}

/** Gives @channel the time of a start, if that is known. */
static bool foresee_time(const struct state *state, struct channel *channel, ocsd_trc_index_t index)
{
	const struct pm_decoding *decoding = state->decoding;
	uint64_t time_ns = pm_trace_time(
		decoding->source, pm_coresight_start_ticks(&state->starts, channel->id, index));
	if (!time_ns || !pm_decoding_believes(decoding, decoding->piece->begin, time_ns))
		return false;
	channel->time_ns = time_ns;
	return true;
}

/** NULL without memory. */
static struct channel *find_channel(struct state *state, uint8_t id)
{
	id = state->tree->only_unit ? 1 : id % PM_TRACE_IDS;
	if (!state->channels[id] && state->tree->leads[id].unit) {
		struct channel *channel = state->channels[id] = calloc(1, sizeof(*channel));
		if (!pm_decoding_try(state->decoding, channel ? NULL : pm_error_nomem()))
			return NULL;
		channel->tid = -1;
		channel->id = id;
		channel->unit = state->tree->leads[id].unit;
		foresee_time(state, channel, PM_BEFORE_ALL_PACKETS);
		place(state, channel);
	}
	return state->channels[id];
}

/** Makes the later steps those of @channel. */
static struct pm_decoding *select_channel(struct state *state, const struct channel *channel)
{
	if (state->current != channel)
		pm_decoding_move(state->decoding, &channel->place);
	state->current = channel;
	return state->decoding;
}

static void put_run(struct state *state, struct channel *channel, uint64_t to_vaddr,
		    unsigned more_kind)
{
	channel->run.to_vaddr = channel->run.branch_kind ? to_vaddr : 0;
	channel->run.branch_kind |= (uint16_t)more_kind;
	pm_decoding_put_run(select_channel(state, channel), &channel->run, channel->last_vaddr);
	channel->run = (struct pm_step){ .start_vaddr = to_vaddr };
	channel->next_vaddr = to_vaddr;
}

static void end_trace(struct state *state, struct channel *channel)
{
	/* Tracing that stops between branches has not left by one. */
	if (!channel->run.branch_kind && channel->run.instructions) {
		channel->run.from_vaddr = channel->next_vaddr;
		channel->run.branch_kind = PM_KIND_ASYNC;
		channel->run.branch_size = 0;
	}
	if (channel->is_running && channel->run.branch_kind)
		put_run(state, channel, 0, PM_KIND_BRANCH | PM_KIND_END);
	channel->is_running = channel->is_in_missing_code = false;
}

static void put_gap(struct state *state, struct channel *channel, enum pm_gap_reason reason,
		    uint64_t vaddr)
{
	if (channel->is_running) {
		channel->run.branch_kind = 0;
		channel->run.from_vaddr = channel->last_vaddr;
		put_run(state, channel, 0, 0);
	}
	channel->is_running = false;
	pm_decoding_put_gap(select_channel(state, channel), reason, vaddr);
}

/** Control is known to have come to @vaddr. */
static void arrive(struct state *state, struct channel *channel, uint64_t vaddr)
{
	if (channel->is_running && channel->run.branch_kind)
		put_run(state, channel, vaddr, 0);
	else if (channel->is_running && channel->next_vaddr != vaddr)
		end_trace(state, channel);
}

static unsigned kind_of(const ocsd_generic_trace_elem *range)
{
	if (!range->last_instr_exec ||
	    (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT))
		return 0;
	switch (range->last_i_subtype) {
	case OCSD_S_INSTR_BR_LINK:
		return PM_KIND_BRANCH | PM_KIND_CALL;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return PM_KIND_BRANCH | PM_KIND_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return PM_KIND_BRANCH | PM_KIND_RETURN | PM_KIND_INTERRUPT;
	default:
		return PM_KIND_BRANCH | (range->last_instr_cond ? PM_KIND_CONDITIONAL : 0) |
		       (range->last_i_type == OCSD_INSTR_BR_INDIRECT ? PM_KIND_INDIRECT : 0);
	}
}

static void take_range(struct state *state, struct channel *channel,
		       const ocsd_generic_trace_elem *range)
{
	arrive(state, channel, range->st_addr);
	enum pm_isa isa = range->isa == ocsd_isa_thumb2 ? PM_ISA_THUMB : PM_ISA_ARM;
	if (channel->place.context.isa != isa) {
		channel->place.context.isa = isa;
		state->current = NULL;
	}
	if (!channel->is_running) {
		channel->run = (struct pm_step){ .branch_kind = PM_KIND_BRANCH | PM_KIND_BEGIN };
		put_run(state, channel, range->st_addr, 0);
	}
	channel->is_running = true;
	channel->is_in_missing_code = false;
	channel->next_vaddr = range->en_addr;
	channel->run.from_vaddr = channel->last_vaddr = range->en_addr - range->last_instr_sz;
	channel->run.instructions += range->num_instr_range;
	channel->run.branch_size = range->last_instr_sz;
	channel->run.branch_kind = (uint16_t)kind_of(range);
	if (!channel->run.branch_kind && range->last_i_type != OCSD_INSTR_OTHER &&
	    state->decoding->source->itrace.splits_ranges)
		put_run(state, channel, range->en_addr, 0);
}

static void take_exception(struct state *state, struct channel *channel,
			   const ocsd_generic_trace_elem *exception)
{
	if (!exception->excep_ret_addr) {
		end_trace(state, channel);
		return;
	}
	arrive(state, channel, exception->en_addr);
	struct pm_step *run = &channel->run;
	if (exception->exception_number == CALL_EXCEPTION && run->instructions) {
		run->branch_kind = PM_KIND_BRANCH | PM_KIND_CALL | PM_KIND_SYSTEM;
		return;
	}
	run->branch_kind = PM_KIND_BRANCH | PM_KIND_CALL | PM_KIND_ASYNC | PM_KIND_INTERRUPT;
	run->from_vaddr = exception->en_addr;
	run->branch_size = 0;
}

static void take_context(struct state *state, struct channel *channel,
			 const ocsd_pe_context *context)
{
	bool is_in_vmid = state->decoding->source->setup.event->attr.config & THREAD_IS_IN_VMID;
	if (!(is_in_vmid ? context->vmid_valid : context->ctxt_id_valid))
		return;
	int32_t tid = (int32_t)((is_in_vmid ? context->vmid : context->context_id) & INT32_MAX);
	/* A kernel that does not keep the id there leaves 0, which no thread of a program has. */
	if (!tid && context->exception_level == ocsd_EL0)
		tid = -1;
	if (tid == channel->tid)
		return;
	if (tid != channel->place.context.thread.tid)
		end_trace(state, channel);
	channel->tid = tid;
	place(state, channel);
}

static void take_time(struct state *state, struct channel *channel, uint64_t ticks)
{
	struct pm_decoding *decoding = state->decoding;
	if (!decoding->source->has_clock || !ticks)
		return;
	uint64_t time_ns = pm_time_from_ticks(&decoding->source->setup.clock, ticks);
	if (!pm_decoding_believes(decoding, decoding->piece->begin, time_ns)) {
		put_gap(state, channel, PM_GAP_BAD_PACKET, 0);
		return;
	}
	struct channel later = *channel;
	later.time_ns = time_ns;
	place(state, &later);
	/* The system call that ends a program, as by an exec, is that program's. */
	if ((channel->run.branch_kind & (PM_KIND_SYSTEM | PM_KIND_INTERRUPT)) &&
	    later.place.context.thread.life != channel->place.context.thread.life)
		end_trace(state, channel);
	channel->time_ns = time_ns;
	channel->place = later.place;
	state->current = NULL;
	if (state->has_time)
		return;
	/* The steps so far have the time of the AUX record, which came after all of the piece. */
	state->has_time = true;
	decoding->piece->place.moment = PM_MIN(decoding->piece->place.moment, channel->time_ns);
	PM_VECTOR_EACH(step, &decoding->piece->steps)
		step->moment = PM_MIN(step->moment, channel->time_ns);
}

static void take_missing_code(struct state *state, struct channel *channel, uint64_t vaddr)
{
	arrive(state, channel, vaddr);
	if (!channel->is_in_missing_code)
		put_gap(state, channel, PM_GAP_NO_CODE, vaddr);
	channel->is_in_missing_code = true;
}

static void take_break(struct state *state, struct channel *channel,
		       const ocsd_generic_trace_elem *element)
{
	bool is_unsynced = element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC;
	if (is_unsynced && element->unsync_eot_info == UNSYNC_BAD_PACKET)
		put_gap(state, channel, PM_GAP_BAD_PACKET, 0);
	else if (is_unsynced ? element->unsync_eot_info == UNSYNC_OVERFLOW :
			       element->trace_on_reason == TRACE_ON_OVERFLOW)
		put_gap(state, channel, PM_GAP_OVERFLOW, 0);
	else
		end_trace(state, channel);
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index, uint8_t id,
					 const ocsd_generic_trace_elem *element)
{
	struct state *state = ((const struct pm_coresight_tree *)context)->context;
	struct channel *channel = find_channel(state, id);
	switch (channel ? element->elem_type : OCSD_GEN_TRC_ELEM_UNKNOWN) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		take_range(state, channel, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		take_exception(state, channel, element);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		take_context(state, channel, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		take_time(state, channel, element->timestamp);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		take_missing_code(state, channel, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		take_break(state, channel, element);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		take_break(state, channel, element);
		if (foresee_time(state, channel, index))
			place(state, channel);
		break;
	case OCSD_GEN_TRC_ELEM_EO_TRACE:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
		end_trace(state, channel);
		break;
	default:
		break;
	}
	return OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, ocsd_vaddr_t vaddr,
			  ocsd_mem_space_acc_t space PM_UNUSED, uint8_t id, uint32_t size,
			  uint8_t *bytes)
{
	struct state *state = ((const struct pm_coresight_tree *)context)->context;
	struct channel *channel = find_channel(state, id);
	if (!channel)
		return 0;
	struct pm_code_reader *code = &state->decoding->code;
	uint64_t mapped_at = pm_code_window(code, &channel->place.context, vaddr)->mapped_at;
	channel->least_moment = PM_MAX(channel->least_moment, mapped_at);
	if (mapped_at > channel->place.moment) {
		channel->place.moment = mapped_at;
		state->current = NULL;
	}
	return (uint32_t)pm_code_read(code, &channel->place.context, vaddr, bytes, size);
}

static struct pm_error *find_starts(struct state *state, struct pm_trace_window *window)
{
	static const struct pm_coresight_tree wanted = { .take_packet = pm_coresight_starts_take };
	struct pm_coresight_tree *tree;
	PM_TRY(pm_coresight_grove_take(state->decoding, &wanted, &tree));
	struct pm_error *error = pm_coresight_starts_read(&state->starts, tree, window);
	if (error)
		pm_coresight_tree_free(tree);
	else
		pm_coresight_grove_put(state->decoding, tree);
	return error;
}

static struct pm_error *take_tree(struct state *state, struct pm_trace_window *window)
{
	static const struct pm_coresight_tree wanted = { .take_element = take_element,
							 .read_code = read_code };
	if (state->decoding->source->has_clock)
		PM_TRY(find_starts(state, window));
	PM_TRY(pm_coresight_grove_take(state->decoding, &wanted, &state->tree));
	state->tree->context = state;
	return pm_coresight_tree_prepare(state->tree, window);
}

static void put_damage(struct state *state)
{
	bool is_reported = false;
	for (size_t id = 0; id < PM_TRACE_IDS; id++) {
		struct channel *channel = state->channels[id];
		if (channel && (channel->is_running || !is_reported))
			put_gap(state, channel, PM_GAP_BAD_PACKET, 0);
		is_reported |= channel != NULL;
	}
	if (!is_reported)
		pm_decoding_put_gap(state->decoding, PM_GAP_BAD_PACKET, 0);
}

static void decode(struct pm_decoding *decoding)
{
	struct pm_piece *piece = decoding->piece;
	struct state *state = piece->state;
	struct pm_trace_window *window = decoding->cache;
	state->decoding = decoding;
	state->position = PM_MAX(state->position, piece->begin);
	if (!pm_decoding_try(decoding,
			     pm_trace_window_open(window, &decoding->source->streams, piece->stream,
						  state->position, piece->end, piece->end)) ||
	    (!state->tree && !pm_decoding_try(decoding, take_tree(state, window))))
		return;
	while (state->position < piece->end && !pm_decoding_must_pause(decoding)) {
		bool is_damaged;
		pm_decoding_try(decoding, pm_coresight_tree_feed(state->tree, window, &is_damaged));
		if (is_damaged)
			put_damage(state);
		state->position = pm_trace_window_position(window);
	}
	piece->is_done = state->position == piece->end;
	if (!piece->is_done)
		return;
	pm_coresight_tree_end(state->tree);
	pm_coresight_grove_put(decoding, PM_MOVE(state->tree));
}

static void state_fini(void *context)
{
	struct state *state = context;
	pm_coresight_tree_free(state->tree);
	pm_coresight_starts_fini(&state->starts);
	for (size_t id = 0; id < PM_TRACE_IDS; id++)
		free(state->channels[id]);
}

static void cache_fini(void *cache)
{
	pm_trace_window_fini(cache);
}

const struct pm_trace_decoder pm_coresight_decoder = {
	.open = pm_coresight_grove_open,
	.shared_fini = pm_coresight_grove_fini,
	.cache_size = sizeof(struct pm_trace_window),
	.cache_fini = cache_fini,
	.state_size = sizeof(struct state),
	.state_fini = state_fini,
	.takes_whole_spans = true,
	.decode = decode,
	.print = pm_coresight_print,
};
