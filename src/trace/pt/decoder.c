/* What each packet of Intel PT means for the flow, the clock and the context. */
#include "trace/pt/clock.h"
#include "trace/pt/flow.h"
#include "trace/pt/packets.h"

#define TSC_PACKET_BITS 56
/* So far outside the recording may a timestamp lie that a guest has not shifted. */
#define CLOCK_SLACK_NS PM_NS_PER_SECOND
/* Bounds how far the graph grows past its limit in one call. */
#define BITS_BYTES_PER_CALL 2048

/** What the next FUP packet is for. */
enum fup_use { FUP_INTERRUPTS, FUP_MARKS, FUP_RESUMES };

struct mode {
	enum pm_isa isa;
	bool is_guest;
};

struct state {
	struct pm_pt_flow flow;
	struct pm_pt_clock clock;
	bool has_synced; /* at a PSB of its own piece */
	uint64_t position;
	uint64_t search_from; /* for the next PSB */
	uint8_t item_size;

	uint64_t last_ip;
	struct mode mode;
	struct mode next_mode; /* from the next address on */
	enum fup_use fup_use;
	bool has_interrupt; /* its FUP has come, and its target has not */
	uint64_t interrupt_vaddr;
	bool is_aborting;
	bool will_be_in_transaction; /* from the next FUP on */
};

struct cache {
	struct pm_pt_packets packets;
	struct pm_pt_graph graph;
};

/** The packets between a PSB and its end. */
struct summary {
	struct pm_pt_clock clock;
	struct mode mode;
	uint64_t tsc;
	bool has_tma;
	struct pt_packet_tma tma;
	struct pt_packet late_timing; /* the last MTC or CYC after the TSC */
	bool has_vaddr;
	bool is_in_transaction;
	bool has_overflow;
};

static struct pm_decoding *decoding_of(const struct state *state)
{
	return state->flow.decoding;
}

static struct pm_pt_packets *packets_of(const struct state *state)
{
	return &((struct cache *)decoding_of(state)->cache)->packets;
}

static uint64_t position_of(const struct state *state)
{
	return pm_trace_window_position(&packets_of(state)->window);
}

static uint64_t time_of(const struct state *state, uint64_t tsc)
{
	return pm_trace_time(decoding_of(state)->source, tsc);
}

static void place(struct state *state, bool is_starting)
{
	struct pm_decoding *decoding = decoding_of(state);
	const struct pm_aux_stream *stream = decoding->piece->stream;
	const struct pm_trace_spot spot = { stream,
					    position_of(state) - 1,
					    time_of(state, state->clock.tsc),
					    -1,
					    stream->cpu,
					    is_starting,
					    state->mode.is_guest };
	struct pm_placed_spot placed = pm_trace_place(decoding->source, &spot);
	placed.context.isa = state->mode.isa;
	bool is_elsewhere = pm_decoding_is_elsewhere(decoding, &placed);
	if (is_elsewhere)
		pm_pt_flow_pause(&state->flow);
	pm_decoding_move(decoding, &placed);
	if (!is_elsewhere)
		return;
	state->flow.known_moment = decoding->piece->place.moment;
	pm_pt_flow_resume(&state->flow);
}

static void pass_time(struct state *state)
{
	struct pm_decoding *decoding = decoding_of(state);
	uint64_t time_ns = time_of(state, state->clock.tsc);
	if (!pm_decoding_believes(decoding, position_of(state) - 1, time_ns)) {
		pm_pt_flow_break(&state->flow, PM_GAP_BAD_PACKET, PM_FLOW_UNSYNCED);
		state->clock = (struct pm_pt_clock){ 0 };
	} else if (time_ns >= decoding->piece->place.context.until) {
		place(state, false);
	} else {
		pm_decoding_set_time(decoding, time_ns);
	}
}

static bool changes_mode(const struct state *state)
{
	return state->mode.isa != state->next_mode.isa ||
	       state->mode.is_guest != state->next_mode.is_guest;
}

/** Call it while the flow does not run. */
static void enter_mode(struct state *state, bool is_starting)
{
	if (!changes_mode(state) && !is_starting)
		return;
	state->mode = state->next_mode;
	place(state, is_starting);
}

/** 0 for a packet without an address. */
static uint64_t take_ip(struct state *state, const struct pt_packet_ip *packet)
{
	static const uint64_t kept[] = { [pt_ipc_update_16] = ~UINT64_C(0xffff),
					 [pt_ipc_update_32] = ~UINT64_C(0xffffffff),
					 [pt_ipc_update_48] = ~UINT64_C(0xffffffffffff),
					 [pt_ipc_full] = 0 };
	if (packet->ipc == pt_ipc_suppressed)
		return 0;
	if (packet->ipc == pt_ipc_sext_48)
		return state->last_ip = (uint64_t)((int64_t)(packet->ip << 16) >> 16);
	return state->last_ip = (state->last_ip & kept[packet->ipc]) | packet->ip;
}

static uint64_t whole_tsc(const struct state *state, uint64_t low_bits)
{
	const uint64_t turn = UINT64_C(1) << TSC_PACKET_BITS;
	uint64_t reference =
		pm_aux_stream_extent(decoding_of(state)->piece->stream, position_of(state) - 1)
			->reference;
	uint64_t tsc = (reference & ~(turn - 1)) | low_bits;
	return tsc > reference && tsc - reference > turn / 2 && tsc >= turn ? tsc - turn : tsc;
}

/** In a guest the TSC has the guest's offset, unless `perf inject` has taken that out. */
static bool is_hosts_tsc(const struct state *state, uint64_t tsc, bool is_guest)
{
	const struct pm_trace_source *source = decoding_of(state)->source;
	uint64_t time_ns = time_of(state, tsc);
	return !is_guest || !time_ns ||
	       (pm_saturating_add(time_ns, CLOCK_SLACK_NS) >= source->first_moment &&
		time_ns <= pm_saturating_add(source->last_moment, CLOCK_SLACK_NS));
}

static bool is_damaged_tsc(const struct state *state, uint64_t tsc, bool is_guest)
{
	return !is_guest && !pm_decoding_believes(decoding_of(state), position_of(state) - 1,
						  time_of(state, tsc));
}

static void take_timing(struct pm_pt_clock *clock, const struct pm_pt_setup *setup,
			const struct pt_packet *packet)
{
	if (packet->type == ppt_mtc)
		pm_pt_clock_tick(clock, setup, packet->payload.mtc.ctc);
	else if (packet->type == ppt_cyc)
		pm_pt_clock_add_cycles(clock, setup, packet->payload.cyc.value);
	else if (packet->type == ppt_cbr)
		pm_pt_clock_set_ratio(clock, packet->payload.cbr.ratio);
}

static enum pm_isa isa_of(const struct pt_packet_mode *mode)
{
	return mode->bits.exec.csl ? PM_ISA_X86_64 : PM_ISA_X86_32;
}

/** False for a packet that has no place after a PSB. */
static bool sum_up(struct state *state, const struct pt_packet *packet, struct summary *summary)
{
	const struct pm_pt_setup *setup = &decoding_of(state)->source->setup.pt;
	switch (packet->type) {
	case ppt_fup:
		summary->has_vaddr = take_ip(state, &packet->payload.ip);
		return true;
	case ppt_tsc:
		summary->tsc = whole_tsc(state, packet->payload.tsc.tsc);
		return true;
	case ppt_tma:
		summary->has_tma = true;
		summary->tma = packet->payload.tma;
		return true;
	case ppt_pip:
		summary->mode.is_guest = packet->payload.pip.nr;
		return true;
	case ppt_mode:
		if (packet->payload.mode.leaf == pt_mol_exec)
			summary->mode.isa = isa_of(&packet->payload.mode);
		else
			summary->is_in_transaction = packet->payload.mode.bits.tsx.intx;
		return true;
	case ppt_mtc:
	case ppt_cyc:
	case ppt_cbr:
		if (summary->tsc && packet->type != ppt_cbr)
			summary->late_timing = *packet;
		else
			take_timing(&summary->clock, setup, packet);
		return true;
	default:
		return packet->type == ppt_pad || packet->type == ppt_vmcs ||
		       packet->type == ppt_mnt;
	}
}

/** Reads up to the PSBEND. False if that does not come. */
static bool read_summary(struct state *state, struct summary *summary)
{
	*summary = (struct summary){ state->clock, state->next_mode };
	state->last_ip = 0;
	struct pt_packet packet;
	do {
		if (!pm_decoding_try(decoding_of(state),
				     pm_pt_packets_next(packets_of(state), &packet)))
			return false;
		if (!packet.size) {
			pm_pt_flow_stop(&state->flow, PM_FLOW_UNSYNCED);
			return false;
		}
	} while (sum_up(state, &packet, summary));
	summary->has_overflow = packet.type == ppt_ovf;
	if ((packet.type == ppt_psbend || summary->has_overflow) &&
	    !is_damaged_tsc(state, summary->tsc, summary->mode.is_guest))
		return true;
	if (state->has_synced)
		pm_pt_flow_break(&state->flow, PM_GAP_BAD_PACKET, PM_FLOW_UNSYNCED);
	return false;
}

/** Returns whether a decoder that knows nothing else can tell the time from it. */
static bool settle_clock(const struct state *state, struct summary *summary)
{
	const struct pm_pt_setup *setup = &decoding_of(state)->source->setup.pt;
	bool is_usable = is_hosts_tsc(state, summary->tsc, summary->mode.is_guest);
	if (summary->tsc && is_usable) {
		pm_pt_clock_set(&summary->clock, summary->tsc);
		if (summary->has_tma)
			pm_pt_clock_align(&summary->clock, setup, summary->tma.ctc,
					  summary->tma.fc);
	}
	take_timing(&summary->clock, setup, &summary->late_timing);
	return is_usable;
}

static void put_address(struct state *state, uint64_t vaddr)
{
	if (vaddr)
		pm_decoding_put(decoding_of(state),
				&(struct pm_step){ .from_vaddr = vaddr, .kind = PM_STEP_ADDRESS });
}

static void overflow(struct state *state)
{
	pm_pt_flow_break(&state->flow, PM_GAP_OVERFLOW, PM_FLOW_DISABLED);
	state->flow.is_in_transaction = false;
	state->has_interrupt = state->is_aborting = false;
	state->fup_use = FUP_RESUMES;
}

/** Brings the flow to where the summary has it, and then takes on the summary's state. */
static void adopt(struct state *state, const struct summary *summary, bool is_announced)
{
	struct pm_pt_flow *flow = &state->flow;
	bool follows_flow = summary->has_vaddr && !decoding_of(state)->source->itrace.quickness;
	if (flow->state == PM_FLOW_RUNNING && follows_flow)
		pm_pt_flow_reach(flow, state->last_ip);
	if (!follows_flow)
		pm_pt_flow_stop(flow, PM_FLOW_DISABLED);
	state->clock = summary->clock;
	state->mode = state->next_mode = summary->mode;
	state->has_interrupt = state->is_aborting = false;
	state->fup_use = FUP_INTERRUPTS;
	flow->is_in_transaction = summary->is_in_transaction;
	place(state, false);
	flow->return_count = flow->shelved.count = 0;
	flow->known_moment = decoding_of(state)->piece->place.moment;
	flow->defers_targets = false;
	if (follows_flow && flow->state != PM_FLOW_RUNNING)
		pm_pt_flow_begin(flow, state->last_ip, is_announced);
	flow->has_lost_calls = flow->state == PM_FLOW_LOST;
}

static void take_psb(struct state *state)
{
	struct pm_pt_flow *flow = &state->flow;
	struct pm_piece *piece = decoding_of(state)->piece;
	bool is_next_pieces = position_of(state) - PM_PSB_BYTES >= piece->end;
	state->search_from = position_of(state);
	struct summary summary;
	if (!read_summary(state, &summary))
		return;
	bool can_start_piece = settle_clock(state, &summary);
	bool starts_piece = !state->has_synced;
	if (starts_piece && !can_start_piece)
		return;
	state->has_synced = true;
	adopt(state, &summary, !starts_piece);
	bool is_running = flow->state == PM_FLOW_RUNNING;
	flow->is_muted |= starts_piece && is_running;
	flow->is_leaving |= is_next_pieces && can_start_piece;
	flow->has_left |= flow->is_leaving && !is_running;
	if (flow->has_left)
		return;
	piece->sync_points += !flow->is_leaving;
	if (decoding_of(state)->source->itrace.quickness && summary.has_vaddr)
		put_address(state, state->last_ip);
	if (summary.has_overflow)
		overflow(state);
}

static unsigned kind_of_interrupt(const struct state *state)
{
	if (state->is_aborting)
		return PM_KIND_BRANCH | PM_KIND_ABORT;
	if (state->mode.is_guest && !state->next_mode.is_guest)
		return PM_KIND_BRANCH | PM_KIND_CALL | PM_KIND_ASYNC | PM_KIND_VM_EXIT;
	return PM_KIND_BRANCH | PM_KIND_CALL | PM_KIND_ASYNC | PM_KIND_INTERRUPT;
}

static void take_tip(struct state *state, uint64_t vaddr)
{
	struct pm_pt_flow *flow = &state->flow;
	/* A branch between a guest and its host is reported in two halves, one for each. */
	bool crosses = state->mode.is_guest != state->next_mode.is_guest;
	unsigned kind = state->has_interrupt ? kind_of_interrupt(state) :
					       PM_KIND_BRANCH | PM_KIND_CALL | PM_KIND_VM_ENTRY;
	bool must_land = false;
	if (flow->state == PM_FLOW_RUNNING && !vaddr)
		pm_pt_flow_break(flow, PM_GAP_BAD_PACKET, PM_FLOW_UNSYNCED);
	else if (flow->state == PM_FLOW_RUNNING && state->has_interrupt)
		must_land = pm_pt_flow_interrupt(flow, state->interrupt_vaddr, crosses ? 0 : vaddr,
						 kind);
	else if (flow->state == PM_FLOW_RUNNING)
		must_land = pm_pt_flow_jump(flow, vaddr, changes_mode(state), crosses);
	if (must_land) {
		flow->state = PM_FLOW_DISABLED;
		enter_mode(state, false);
		pm_pt_flow_land(flow, vaddr);
		if (crosses)
			pm_pt_flow_cross(flow, vaddr, kind);
	} else if (vaddr && (flow->state == PM_FLOW_LOST || flow->state == PM_FLOW_DISABLED)) {
		enter_mode(state, false);
		pm_pt_flow_begin(flow, vaddr, true);
	}
}

static void take_disable(struct state *state, uint64_t vaddr)
{
	struct pm_pt_flow *flow = &state->flow;
	unsigned kind = state->is_aborting ? PM_KIND_ABORT : PM_KIND_ASYNC;
	if (flow->state == PM_FLOW_RUNNING && state->has_interrupt)
		pm_pt_flow_interrupt(flow, state->interrupt_vaddr, vaddr,
				     PM_KIND_BRANCH | PM_KIND_END | kind);
	else if (flow->state == PM_FLOW_RUNNING)
		pm_pt_flow_disable(flow, vaddr);
	if (flow->state == PM_FLOW_LOST)
		flow->state = PM_FLOW_DISABLED;
}

static void take_enable(struct state *state, uint64_t vaddr)
{
	pm_pt_flow_stop(&state->flow, PM_FLOW_DISABLED);
	enter_mode(state, true);
	if (vaddr)
		pm_pt_flow_begin(&state->flow, vaddr, true);
}

static void take_fup(struct state *state, uint64_t vaddr)
{
	struct pm_pt_flow *flow = &state->flow;
	if (vaddr && state->fup_use == FUP_RESUMES) {
		enter_mode(state, false);
		pm_pt_flow_begin(flow, vaddr, true);
	} else if (vaddr && state->fup_use == FUP_MARKS && flow->state == PM_FLOW_RUNNING) {
		pm_pt_flow_reach(flow, vaddr);
	}
	state->has_interrupt = vaddr && state->fup_use == FUP_INTERRUPTS;
	state->interrupt_vaddr = vaddr;
	if (state->fup_use == FUP_MARKS)
		flow->is_in_transaction = state->will_be_in_transaction;
}

/** Without code, only the addresses are known. That of an interrupt has the time of its target. */
static void take_hop(struct state *state, enum pt_packet_type type, uint64_t vaddr)
{
	if (decoding_of(state)->source->itrace.quickness > 1)
		return;
	if (state->has_interrupt)
		put_address(state, state->interrupt_vaddr);
	state->has_interrupt = type == ppt_fup && state->fup_use == FUP_INTERRUPTS;
	state->interrupt_vaddr = vaddr;
	enter_mode(state, type == ppt_tip_pge);
	if (!state->has_interrupt && type != ppt_tip_pgd)
		put_address(state, vaddr);
}

static void take_address(struct state *state, const struct pt_packet *packet)
{
	uint64_t vaddr = take_ip(state, &packet->payload.ip);
	if (decoding_of(state)->source->itrace.quickness) {
		take_hop(state, packet->type, vaddr);
	} else if (packet->type == ppt_fup) {
		take_fup(state, vaddr);
	} else if (packet->type == ppt_tip) {
		take_tip(state, vaddr);
	} else if (packet->type == ppt_tip_pge) {
		take_enable(state, vaddr);
	} else {
		take_disable(state, vaddr);
	}
	state->fup_use = FUP_INTERRUPTS;
	if (packet->type != ppt_fup)
		state->has_interrupt = state->is_aborting = false;
}

static void take_tnt(struct state *state, const struct pt_packet_tnt *tnt)
{
	struct pm_pt_flow *flow = &state->flow;
	state->has_interrupt = false;
	state->fup_use = FUP_INTERRUPTS;
	if (flow->state != PM_FLOW_RUNNING || !tnt->bit_size)
		return;
	if (flow->bit_count) {
		pm_pt_flow_break(flow, PM_GAP_MISFIT, PM_FLOW_UNSYNCED);
		return;
	}
	flow->bits = tnt->payload;
	flow->bit_count = tnt->bit_size;
}

static void expect_mark(struct state *state, bool has_fup)
{
	if (has_fup && state->fup_use == FUP_INTERRUPTS && !state->has_interrupt)
		state->fup_use = FUP_MARKS;
	state->will_be_in_transaction = state->flow.is_in_transaction;
}

static void take_mode(struct state *state, const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_exec) {
		state->next_mode.isa = isa_of(mode);
		expect_mark(state, true); /* with Event Trace, a change of the interrupt flag */
		return;
	}
	state->is_aborting = mode->bits.tsx.abrt;
	expect_mark(state, !state->is_aborting);
	state->will_be_in_transaction = mode->bits.tsx.intx;
	if (state->is_aborting || state->flow.state != PM_FLOW_RUNNING)
		state->flow.is_in_transaction = mode->bits.tsx.intx;
}

/** Of the newer packets, two say that a FUP follows. That of an interrupt is the usual one. */
static bool announces_mark(const uint8_t *bytes)
{
	const unsigned interrupts =
		1U << 1 | 1U << 3 | 1U << 5 | 1U << 6 | 1U << 8 | 1U << 9 | 1U << 10 | 1U << 12;
	if (bytes[0] != 0x02)
		return false;
	return bytes[1] == PM_PT_BEP_WITH_IP ||
	       (bytes[1] == PM_PT_CFE && (bytes[2] & 0x80) && !(interrupts >> (bytes[2] & 31) & 1));
}

static void take_clock(struct state *state, const struct pt_packet *packet)
{
	const struct pm_pt_setup *setup = &decoding_of(state)->source->setup.pt;
	if (packet->type == ppt_tsc) {
		uint64_t tsc = whole_tsc(state, packet->payload.tsc.tsc);
		if (is_damaged_tsc(state, tsc, state->next_mode.is_guest))
			pm_pt_flow_break(&state->flow, PM_GAP_BAD_PACKET, PM_FLOW_UNSYNCED);
		else if (is_hosts_tsc(state, tsc, state->next_mode.is_guest))
			pm_pt_clock_set(&state->clock, tsc);
		place(state, false);
	} else if (packet->type == ppt_tma && !state->clock.knows_crystal) {
		pm_pt_clock_align(&state->clock, setup, packet->payload.tma.ctc,
				  packet->payload.tma.fc);
	} else {
		take_timing(&state->clock, setup, packet);
		pass_time(state);
	}
}

static void take_packet(struct state *state, const struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		take_tnt(state, &packet->payload.tnt);
		break;
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
	case ppt_fup:
		take_address(state, packet);
		break;
	case ppt_tsc:
	case ppt_tma:
	case ppt_mtc:
	case ppt_cyc:
	case ppt_cbr:
		take_clock(state, packet);
		break;
	case ppt_psb:
		take_psb(state);
		break;
	case ppt_mode:
		take_mode(state, &packet->payload.mode);
		break;
	case ppt_pip:
		state->next_mode.is_guest = packet->payload.pip.nr;
		break;
	case ppt_ovf:
		overflow(state);
		break;
	case ppt_ptw:
		expect_mark(state, packet->payload.ptw.ip);
		break;
	case ppt_exstop:
		expect_mark(state, packet->payload.exstop.ip);
		break;
	case ppt_unknown:
		expect_mark(state, announces_mark(packet->payload.unknown.packet));
		break;
	case ppt_stop:
		pm_pt_flow_stop(&state->flow, PM_FLOW_DISABLED);
		break;
	case ppt_invalid:
	case ppt_psbend:
		pm_pt_flow_break(&state->flow, PM_GAP_BAD_PACKET, PM_FLOW_UNSYNCED);
		break;
	default:
		break;
	}
}

/** Damage can make a packet that swallows the start of a PSB, so the search starts a little back.
 */
static bool synchronize(struct state *state)
{
	struct pm_pt_packets *packets = packets_of(state);
	struct pm_piece *piece = decoding_of(state)->piece;
	uint64_t position = position_of(state);
	pm_trace_window_seek(
		&packets->window,
		PM_MAX(state->search_from, position - PM_MIN(position, 2 * PM_PSB_BYTES)));
	bool is_found = false;
	uint64_t limit = state->has_synced ? piece->span->end : piece->end;
	pm_decoding_try(decoding_of(state), pm_pt_packets_sync(packets, limit, &is_found));
	return is_found;
}

static void take_bits(struct state *state)
{
	struct pm_pt_packets *packets = packets_of(state);
	struct pm_trace_window *window = &packets->window;
	/* Elsewhere a byte that looks like bits is not, or ends what the packets before it began.
	 */
	bool reads_on = !packets->item_size && !state->has_interrupt &&
			state->fup_use == FUP_INTERRUPTS && !state->flow.is_leaving;
	pm_pt_flow_take_bits(&state->flow, window,
			     reads_on ? PM_MIN(window->size, window->at + BITS_BYTES_PER_CALL) : 0);
}

/** False at the end of the piece. */
static bool advance(struct state *state)
{
	struct pm_pt_flow *flow = &state->flow;
	struct pm_decoding *decoding = decoding_of(state);
	struct pt_packet packet;
	if (flow->state == PM_FLOW_RUNNING)
		take_bits(state);
	if (flow->has_left || (flow->state == PM_FLOW_UNSYNCED && !synchronize(state)) ||
	    !pm_decoding_try(decoding, pm_pt_packets_next(packets_of(state), &packet)))
		return false;
	if (PM_UNLIKELY(!packet.size)) {
		pm_pt_flow_stop(flow, PM_FLOW_UNSYNCED);
		return false;
	}
	if (PM_UNLIKELY(position_of(state) > decoding->piece->place.until_position) &&
	    flow->state != PM_FLOW_UNSYNCED)
		place(state, false);
	take_packet(state, &packet);
	return !flow->has_left;
}

static struct pm_error *empty_graph(struct pm_pt_flow *flow)
{
	pm_pt_flow_pause(flow);
	pm_pt_graph_fini(flow->graph);
	flow->node = &flow->graph->spare;
	PM_TRY(pm_pt_graph_prepare(flow->graph));
	pm_pt_flow_resume(flow);
	return NULL;
}

static struct pm_error *start_turn(struct pm_decoding *decoding, struct state *state)
{
	struct pm_piece *piece = decoding->piece;
	struct cache *cache = decoding->cache;
	if (!piece->has_started) {
		state->position = state->search_from = piece->begin;
		state->has_synced = piece->begin == piece->span->begin;
	}
	state->flow.decoding = decoding;
	state->flow.graph = &cache->graph;
	cache->packets.library = decoding->shared;
	cache->packets.item_size = state->item_size;
	PM_TRY(pm_pt_packets_open(&cache->packets, &decoding->source->streams, piece->stream,
				  state->position, piece->span->end, piece->end));
	PM_TRY(pm_pt_graph_prepare(&cache->graph));
	pm_pt_flow_resume(&state->flow);
	return NULL;
}

static void decode(struct pm_decoding *decoding)
{
	struct pm_piece *piece = decoding->piece;
	struct state *state = piece->state;
	if (!pm_decoding_try(decoding, start_turn(decoding, state)))
		return;
	while (!piece->is_done && !pm_decoding_must_pause(decoding)) {
		piece->is_done = !advance(state);
		if (PM_UNLIKELY(pm_pt_graph_is_full(state->flow.graph)))
			pm_decoding_try(decoding, empty_graph(&state->flow));
	}
	pm_pt_flow_pause(&state->flow);
	state->position = position_of(state);
	state->item_size = packets_of(state)->item_size;
}

static void cache_fini(void *context)
{
	struct cache *cache = context;
	pm_pt_packets_fini(&cache->packets);
	pm_pt_graph_fini(&cache->graph);
}

static struct pm_error *open_library(void **out)
{
	PM_TRY_ALLOC(*out = malloc(sizeof(struct pm_libipt)));
	return pm_libipt_load(*out);
}

const struct pm_trace_decoder pm_pt_decoder = {
	.open = open_library,
	.cache_size = sizeof(struct cache),
	.cache_fini = cache_fini,
	.state_size = sizeof(struct state),
	.decode = decode,
	.print = pm_pt_print,
};
