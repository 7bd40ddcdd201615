/*
 * Follows control through the code, as the packets of Intel PT steer it. The trace has nothing for
 * direct jumps and calls, so the flow stands still until a packet shows that it went on.
 *
 * libipt has such a decoder too. This one counts in a graph, which is several times as fast, and
 * picks up again at the next known address where libipt waits for a sync point.
 */
#ifndef PM_TRACE_PT_FLOW_H
#define PM_TRACE_PT_FLOW_H

#include "trace/pt/graph.h"
#include "trace/window.h"

/* As deep as the processor's own stack for compressing returns. */
#define PM_PT_RETURNS 64

enum pm_flow_state {
	PM_FLOW_UNSYNCED, /* nothing can be trusted before the next PSB */
	PM_FLOW_DISABLED,
	PM_FLOW_LOST, /* it runs somewhere, and the next address says where */
	PM_FLOW_RUNNING,
};

/** All zeros is the start. It outlives a turn, but for the first group of fields. */
struct pm_pt_flow {
	struct pm_decoding *decoding;
	struct pm_pt_graph *graph;
	struct pm_pt_node *node; /* whose block has not run yet, as far as is known */

	enum pm_flow_state state;
	uint64_t paused_start_vaddr; /* of the node, between turns */
	uint64_t paused_block_vaddr;
	uint64_t bits; /* of TNT packets, which the branches take from the highest down */
	unsigned bit_count;
	uint64_t returns[2 * PM_PT_RETURNS];
	unsigned return_top;
	unsigned return_count;
	/* The returns from before a kernel without code, which hold again at the same place. */
	struct {
		unsigned count;
		int32_t tid;
		uint64_t vaddr;
	} shelved;
	uint64_t known_moment; /* of the last packet that moved the flow */
	bool has_lost_calls;   /* since the last PSB */
	bool defers_targets;   /* a TIP packet has come after bits that are later than its branch */
	bool is_in_transaction;

	/*
	 * A range runs across the PSB at which the next piece starts. So a piece goes on to its
	 * first step after that PSB, and the next piece leaves out the same step.
	 */
	bool is_muted;
	bool is_leaving;
	bool has_left;
};

/** Tracing is known to be on at @vaddr. @is_announced is false at the start of a later piece. */
void pm_pt_flow_begin(struct pm_pt_flow *flow, uint64_t vaddr, bool is_announced);
/** Takes `bits`, and any short TNT packets that come next in @window, up to its byte @limit. */
void pm_pt_flow_take_bits(struct pm_pt_flow *flow, struct pm_trace_window *window, size_t limit);
/**
 * For a TIP packet: runs up to the branch that it is for, and takes that. True if the flow must
 * then be put at @to_vaddr with pm_pt_flow_land(), once the context has been changed.
 */
bool pm_pt_flow_jump(struct pm_pt_flow *flow, uint64_t to_vaddr, bool changes_context,
		     bool changes_machine);
/** Reports that a branch of @kind from a guest to its host, or back, has come to @vaddr. */
void pm_pt_flow_cross(struct pm_pt_flow *flow, uint64_t vaddr, unsigned kind);
/** Runs up to @vaddr, which lies ahead and needs no packet. False if it then no longer runs. */
bool pm_pt_flow_reach(struct pm_pt_flow *flow, uint64_t vaddr);
/** The same, and reports a branch of @kind that comes before the instruction there. */
bool pm_pt_flow_interrupt(struct pm_pt_flow *flow, uint64_t vaddr, uint64_t to_vaddr,
			  unsigned kind);
void pm_pt_flow_land(struct pm_pt_flow *flow, uint64_t vaddr);
/** For a TIP.PGD packet by itself. @to_vaddr is 0 if it has none. */
void pm_pt_flow_disable(struct pm_pt_flow *flow, uint64_t to_vaddr);
/** Reports what is known to have run, and goes to @state. */
void pm_pt_flow_stop(struct pm_pt_flow *flow, enum pm_flow_state state);
/** The same, with a gap. */
void pm_pt_flow_break(struct pm_pt_flow *flow, enum pm_gap_reason reason, enum pm_flow_state state);

/** Lets go of the graph, before the context or the graph changes, and at the end of a turn. */
void pm_pt_flow_pause(struct pm_pt_flow *flow);
void pm_pt_flow_resume(struct pm_pt_flow *flow);

#endif
