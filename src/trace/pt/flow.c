#include "trace/pt/flow.h"

#include "trace/pt/packets.h"

/* More direct jumps and calls in a row than this are an endless loop. */
#define MAX_SILENT_BRANCHES 10000

static bool only_counts(const struct pm_pt_flow *flow)
{
	const struct pm_decoding *decoding = flow->decoding;
	return decoding->wants_counts && !decoding->wants_steps && !flow->is_muted &&
	       !flow->is_leaving;
}

static inline void report(struct pm_pt_flow *flow, struct pm_step run, uint64_t last_vaddr)
{
	const struct pm_piece *piece = flow->decoding->piece;
	flow->known_moment = run.moment ? run.moment : piece->place.moment;
	if (flow->is_in_transaction && run.branch_kind)
		run.branch_kind |= PM_KIND_IN_TRANSACTION;
	if (PM_LIKELY(!flow->is_muted && !flow->has_left))
		pm_decoding_put_run(flow->decoding, &run, last_vaddr);
	flow->is_muted = false;
	flow->has_left = flow->is_leaving;
}

static inline void report_branch(struct pm_pt_flow *flow, const struct pm_pt_node *node,
				 uint64_t to_vaddr, unsigned more_kind)
{
	/* The time until the next packet goes to the code just before that, as in perf. */
	bool is_silent = node->exit == PM_EXIT_DIRECT && !more_kind;
	report(flow,
	       (struct pm_step){ .moment = is_silent ? flow->known_moment : 0,
				 .start_vaddr = node->start_vaddr,
				 .from_vaddr = node->branch_vaddr,
				 .to_vaddr = to_vaddr,
				 .instructions = node->instructions,
				 .branch_kind = (uint16_t)(node->branch_kind | more_kind),
				 .branch_size = node->branch_size },
	       node->branch_vaddr);
}

static bool is_kernels(const struct pm_pt_flow *flow, uint64_t vaddr)
{
	return pm_vaddr_is_kernel(flow->decoding->source->request.origin->architecture, vaddr);
}

static void report_gap(struct pm_pt_flow *flow, enum pm_gap_reason reason, uint64_t vaddr)
{
	if (!flow->has_left)
		pm_decoding_put_gap(flow->decoding, reason, vaddr);
	if (reason != PM_GAP_NO_CODE || !is_kernels(flow, vaddr) ||
	    flow->return_count != flow->shelved.count)
		flow->shelved.vaddr = 0;
	flow->return_count = 0;
	flow->has_lost_calls = true;
}

void pm_pt_flow_stop(struct pm_pt_flow *flow, enum pm_flow_state state)
{
	const struct pm_pt_node *node = flow->node;
	if (flow->state == PM_FLOW_RUNNING)
		report(flow,
		       (struct pm_step){ .start_vaddr = node->start_vaddr,
					 .from_vaddr = node->previous_vaddr,
					 .instructions = node->previous_instructions },
		       node->previous_vaddr);
	flow->state = state;
	flow->bit_count = 0;
}

void pm_pt_flow_break(struct pm_pt_flow *flow, enum pm_gap_reason reason, enum pm_flow_state state)
{
	uint64_t vaddr = flow->state == PM_FLOW_RUNNING ? flow->node->branch_vaddr : 0;
	pm_pt_flow_stop(flow, state);
	report_gap(flow, reason, vaddr);
}

/** After a deferred TIP, the bits that follow an address are not the first that belong to it. */
static enum pm_flow_state state_when_lost(const struct pm_pt_flow *flow)
{
	return flow->defers_targets ? PM_FLOW_UNSYNCED : PM_FLOW_LOST;
}

/** The trace has something that the node cannot take. */
static void fail(struct pm_pt_flow *flow)
{
	if (flow->node->exit == PM_EXIT_NO_CODE)
		pm_pt_flow_break(flow, PM_GAP_NO_CODE, state_when_lost(flow));
	else
		pm_pt_flow_break(flow, PM_GAP_MISFIT, PM_FLOW_UNSYNCED);
}

void pm_pt_flow_land(struct pm_pt_flow *flow, uint64_t vaddr)
{
	flow->node = pm_pt_graph_start(flow->graph, flow->decoding, vaddr);
	flow->state = PM_FLOW_RUNNING;
	pm_decoding_raise_moment(flow->decoding, flow->node->mapped_at);
	flow->known_moment = flow->decoding->piece->place.moment;
}

void pm_pt_flow_cross(struct pm_pt_flow *flow, uint64_t vaddr, unsigned kind)
{
	report(flow, (struct pm_step){ .to_vaddr = vaddr, .branch_kind = (uint16_t)kind }, 0);
}

/** For a branch that leaves the code at @resume_vaddr, and may lead into a kernel without code. */
static void shelve_returns(struct pm_pt_flow *flow, uint64_t resume_vaddr)
{
	if (is_kernels(flow, resume_vaddr))
		return;
	flow->shelved.count = flow->return_count;
	flow->shelved.tid = flow->decoding->piece->place.context.thread.tid;
	flow->shelved.vaddr = resume_vaddr;
}

void pm_pt_flow_begin(struct pm_pt_flow *flow, uint64_t vaddr, bool is_announced)
{
	struct pm_decoding *decoding = flow->decoding;
	bool was_lost = flow->state == PM_FLOW_LOST;
	pm_pt_flow_stop(flow, PM_FLOW_LOST);
	if (!pm_code_window(&decoding->code, &decoding->piece->place.context, vaddr)->size) {
		if (is_announced && !was_lost)
			report_gap(flow, PM_GAP_NO_CODE, vaddr);
		flow->state = state_when_lost(flow);
		flow->has_lost_calls = true;
		return;
	}
	if (was_lost && vaddr == flow->shelved.vaddr &&
	    decoding->piece->place.context.thread.tid == flow->shelved.tid)
		flow->return_count = flow->shelved.count;
	flow->shelved.vaddr = 0;
	pm_pt_flow_land(flow, vaddr);
	if (is_announced)
		report(flow,
		       (struct pm_step){ .to_vaddr = vaddr,
					 .branch_kind = PM_KIND_BRANCH | PM_KIND_BEGIN },
		       0);
}

/** Links @edge on its first use, and lists it for the next flush on its first count. */
__attribute__((noinline)) static void touch(struct pm_pt_flow *flow, struct pm_pt_node *node,
					    struct pm_pt_edge *edge, uint64_t to_vaddr, bool counts)
{
	struct pm_decoding *decoding = flow->decoding;
	if (!edge->target)
		edge->target = edge == node->edges ?
				       pm_pt_graph_next(flow->graph, decoding, node) :
				       pm_pt_graph_start(flow->graph, decoding, to_vaddr);
	pm_decoding_raise_moment(decoding, edge->target->mapped_at);
	if (counts)
		pm_decoding_try(decoding,
				PM_VECTOR_PUSH(&flow->graph->touched,
					       (struct pm_pt_touch){ node, edge, to_vaddr }));
}

static PM_ALWAYS_INLINE struct pm_pt_node *follow(struct pm_pt_flow *flow, struct pm_pt_node *node,
						  struct pm_pt_edge *edge, uint64_t to_vaddr,
						  bool counts)
{
	if (counts) {
		if (PM_UNLIKELY(!edge->count++))
			touch(flow, node, edge, to_vaddr, true);
		return edge->target;
	}
	if (PM_UNLIKELY(!edge->target))
		touch(flow, node, edge, to_vaddr, false);
	if (edge != node->edges) {
		pm_decoding_raise_moment(flow->decoding, edge->target->mapped_at);
		report_branch(flow, node, to_vaddr, 0);
	} else {
		flow->known_moment = flow->decoding->piece->place.moment;
	}
	return edge->target;
}

static PM_ALWAYS_INLINE struct pm_pt_node *
follow_indirect(struct pm_pt_flow *flow, struct pm_pt_node *node, uint64_t to_vaddr, bool counts)
{
	struct pm_pt_edge *edge = pm_pt_graph_jump(flow->graph, node, to_vaddr);
	if (PM_LIKELY(edge))
		return follow(flow, node, edge, to_vaddr, counts);
	return follow(flow, node, &(struct pm_pt_edge){ 0 }, to_vaddr, false);
}

/** Without a branch, which could not be predicted: the slot above the top is always spare. */
static inline void save_return(struct pm_pt_flow *flow, const struct pm_pt_node *node)
{
	flow->returns[flow->return_top % PM_COUNTOF(flow->returns)] =
		node->branch_vaddr + node->branch_size;
	flow->return_top += node->saves_return;
	flow->return_count = PM_MIN(flow->return_count + node->saves_return, PM_PT_RETURNS);
}

static inline uint64_t take_return(struct pm_pt_flow *flow)
{
	flow->return_count--;
	return flow->returns[--flow->return_top % PM_COUNTOF(flow->returns)];
}

static PM_ALWAYS_INLINE struct pm_pt_node *follow_direct(struct pm_pt_flow *flow,
							 struct pm_pt_node *node, bool counts)
{
	save_return(flow, node);
	return follow(flow, node, &node->edges[1], node->target_vaddr, counts);
}

/** Inlined twice, so that the loop that only counts has no trace of the other. */
static PM_ALWAYS_INLINE void take_bits(struct pm_pt_flow *flow, struct pm_trace_window *window,
				       size_t limit, bool counts)
{
	struct pm_pt_node *node = flow->node;
	uint64_t bits = flow->bits;
	unsigned left = flow->bit_count;
	const uint8_t *next = window->bytes + window->at;
	const uint8_t *end = window->bytes + limit;
	bool compresses = flow->decoding->source->setup.pt.compresses_returns;
	for (unsigned silent = 0;;) {
		if (!left) {
			if (next >= end || !pm_pt_is_short_tnt(*next) ||
			    (!counts && pm_decoding_must_pause(flow->decoding)))
				break;
			bits = *next++ >> 1;
			left = 31 - (unsigned)__builtin_clz((unsigned)bits);
		}
		unsigned bit = bits >> (left - 1) & 1;
		if (PM_LIKELY(node->exit == PM_EXIT_CONDITIONAL)) {
			node = follow(flow, node, &node->edges[bit], node->target_vaddr, counts);
		} else if (node->exit == PM_EXIT_DIRECT && silent++ < MAX_SILENT_BRANCHES) {
			node = follow_direct(flow, node, counts);
			continue;
		} else if (node->exit == PM_EXIT_RETURN && bit && flow->return_count &&
			   compresses) {
			node = follow_indirect(flow, node, take_return(flow), counts);
		} else {
			break;
		}
		silent = 0;
		left--;
	}
	window->at = (size_t)(next - window->bytes);
	flow->node = node;
	flow->bits = bits;
	flow->bit_count = left;
}

/** The next bit is for a node that cannot take it, unless its own target has been deferred. */
static void wait_or_fail(struct pm_pt_flow *flow)
{
	enum pm_node_exit exit = flow->node->exit;
	bool is_taken = flow->bits >> (flow->bit_count - 1) & 1;
	bool is_return =
		exit == PM_EXIT_RETURN && flow->decoding->source->setup.pt.compresses_returns;
	if (is_return && is_taken && flow->has_lost_calls)
		pm_pt_flow_break(flow, PM_GAP_NO_CALL, state_when_lost(flow));
	else if (!is_return && exit >= PM_EXIT_RETURN && exit <= PM_EXIT_FAR)
		flow->defers_targets = true;
	else
		fail(flow);
}

void pm_pt_flow_take_bits(struct pm_pt_flow *flow, struct pm_trace_window *window, size_t limit)
{
	if (only_counts(flow))
		take_bits(flow, window, limit, true);
	else
		take_bits(flow, window, limit, false);
	if (flow->bit_count)
		wait_or_fail(flow);
}

/** Takes the node's branch if it is a direct one, and there have not been too many. */
static bool step_silently(struct pm_pt_flow *flow, unsigned *silent)
{
	if (flow->node->exit != PM_EXIT_DIRECT || ++*silent > MAX_SILENT_BRANCHES)
		return false;
	flow->node = follow_direct(flow, flow->node, only_counts(flow));
	return true;
}

static void keep_returns(struct pm_pt_flow *flow, const struct pm_pt_node *node)
{
	if (node->exit == PM_EXIT_RETURN && flow->return_count)
		take_return(flow);
	save_return(flow, node);
}

bool pm_pt_flow_jump(struct pm_pt_flow *flow, uint64_t to_vaddr, bool changes_context,
		     bool changes_machine)
{
	for (unsigned silent = 0; step_silently(flow, &silent);)
		continue;
	struct pm_pt_node *node = flow->node;
	if (node->exit < PM_EXIT_RETURN || node->exit > PM_EXIT_FAR) {
		fail(flow);
		return false;
	}
	keep_returns(flow, node);
	if (node->exit == PM_EXIT_FAR || changes_context) {
		shelve_returns(flow, node->branch_vaddr + node->branch_size);
		report_branch(flow, node, changes_machine ? 0 : to_vaddr, 0);
		return true;
	}
	flow->node = follow_indirect(flow, node, to_vaddr, only_counts(flow));
	return false;
}

static bool find(struct pm_pt_flow *flow, uint64_t vaddr, struct pm_step *run, uint64_t *out_last)
{
	unsigned silent = 0;
	while (!flow->bit_count) {
		if (pm_pt_node_find(flow->node, flow->decoding, vaddr, &run->instructions,
				    out_last))
			return true;
		if (!step_silently(flow, &silent))
			break;
	}
	fail(flow);
	return false;
}

bool pm_pt_flow_reach(struct pm_pt_flow *flow, uint64_t vaddr)
{
	struct pm_step run;
	uint64_t last_vaddr;
	return find(flow, vaddr, &run, &last_vaddr);
}

bool pm_pt_flow_interrupt(struct pm_pt_flow *flow, uint64_t vaddr, uint64_t to_vaddr, unsigned kind)
{
	struct pm_step run = { .from_vaddr = vaddr,
			       .to_vaddr = to_vaddr,
			       .branch_kind = (uint16_t)kind };
	uint64_t last_vaddr;
	if (!find(flow, vaddr, &run, &last_vaddr))
		return false;
	run.start_vaddr = flow->node->start_vaddr;
	shelve_returns(flow, vaddr);
	report(flow, run, last_vaddr);
	flow->state = PM_FLOW_DISABLED;
	return true;
}

/** Some processors leave the target out when a direct branch leaves the filtered addresses. */
static bool may_leave_by(const struct pm_pt_flow *flow, uint64_t to_vaddr)
{
	return to_vaddr ? flow->node->target_vaddr == to_vaddr :
			  flow->decoding->source->setup.pt.has_address_filter;
}

void pm_pt_flow_disable(struct pm_pt_flow *flow, uint64_t to_vaddr)
{
	for (unsigned silent = 0;
	     !flow->bit_count && !may_leave_by(flow, to_vaddr) && step_silently(flow, &silent);)
		continue;
	const struct pm_pt_node *node = flow->node;
	if (flow->bit_count || node->exit > PM_EXIT_FAR ||
	    (node->exit == PM_EXIT_DIRECT && !may_leave_by(flow, to_vaddr))) {
		fail(flow);
		flow->state = flow->state == PM_FLOW_LOST ? PM_FLOW_DISABLED : flow->state;
		return;
	}
	/* The return from a call that ends the trace is not in it, so that call is not saved. */
	if (node->exit == PM_EXIT_RETURN)
		keep_returns(flow, node);
	report_branch(flow, node, to_vaddr, PM_KIND_END);
	flow->state = PM_FLOW_DISABLED;
}

void pm_pt_flow_pause(struct pm_pt_flow *flow)
{
	pm_pt_graph_flush(flow->graph, flow->decoding);
	if (flow->state == PM_FLOW_RUNNING) {
		flow->paused_start_vaddr = flow->node->start_vaddr;
		flow->paused_block_vaddr = flow->node->block_vaddr;
	}
}

void pm_pt_flow_resume(struct pm_pt_flow *flow)
{
	if (flow->state != PM_FLOW_RUNNING)
		return;
	flow->node = pm_pt_graph_start(flow->graph, flow->decoding, flow->paused_start_vaddr);
	while (flow->node->block_vaddr < flow->paused_block_vaddr &&
	       flow->node->exit == PM_EXIT_CONDITIONAL)
		flow->node = pm_pt_graph_next(flow->graph, flow->decoding, flow->node);
	if (flow->node->block_vaddr != flow->paused_block_vaddr)
		fail(flow); /* the code has changed under it */
}
