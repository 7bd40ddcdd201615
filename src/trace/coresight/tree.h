/* OpenCSD's *trees*: each has the decoders for the trace units that write to one buffer. */
#ifndef PM_TRACE_CORESIGHT_TREE_H
#define PM_TRACE_CORESIGHT_TREE_H

#include "base/late_library.h"
#include "trace/piece.h"

#include <opencsd/c_api/opencsd_c_api.h>

#define PM_TRACE_IDS 128

#define PM_OPENCSD_FUNCTIONS(EACH)               \
	EACH(ocsd_def_errlog_init)               \
	EACH(ocsd_create_dcd_tree)               \
	EACH(ocsd_destroy_dcd_tree)              \
	EACH(ocsd_dt_create_decoder)             \
	EACH(ocsd_dt_process_data)               \
	EACH(ocsd_dt_set_gen_elem_outfn)         \
	EACH(ocsd_dt_add_callback_trcid_mem_acc) \
	EACH(ocsd_dt_attach_packet_callback)     \
	EACH(ocsd_pkt_str)

struct pm_opencsd {
	PM_OPENCSD_FUNCTIONS(PM_LATE_MEMBER)
};

struct pm_error *pm_opencsd_load(struct pm_opencsd *library);

/** Set the first group of fields and zero the rest. It must not move. One thread uses it. */
struct pm_coresight_tree {
	const struct pm_opencsd *library;
	const struct pm_trace_setup *setup;
	int32_t cpu;			       /* of the stream */
	const struct pm_trace_unit *only_unit; /* for a trace without frames; else NULL */
	/* Either the first two, to decode, or the third, for packets alone. Each gets the tree. */
	FnTraceElemIn take_element;
	Fn_MemAccID_CB read_code;
	FnDefPktDataMon take_packet; /* but this gets the packet's struct pm_coresight_lead */
	void *context;

	dcd_tree_handle_t handle;
	struct pm_coresight_tree *next_idle;
	struct pm_coresight_lead {
		struct pm_coresight_tree *tree;
		const struct pm_trace_unit *unit; /* NULL until its id has been seen */
	} leads[PM_TRACE_IDS];
};

/** Makes it ready for all that @window has left, of which it waits for the first sync point. */
struct pm_error *pm_coresight_tree_prepare(struct pm_coresight_tree *tree,
					   struct pm_trace_window *window);
void pm_coresight_tree_fini(struct pm_coresight_tree *tree);

/** Passes on what the decoders still hold. */
void pm_coresight_tree_end(struct pm_coresight_tree *tree);
/**
 * Feeds it a part of what @window has next. *@out_is_damaged says that a decoder has failed, and
 * that the tree was reset.
 */
struct pm_error *pm_coresight_tree_feed(struct pm_coresight_tree *tree,
					struct pm_trace_window *window, bool *out_is_damaged);

/** The unit behind a stream that has no frames, which would name it. NULL if it has frames. */
const struct pm_trace_unit *pm_coresight_only_unit(const struct pm_trace_setup *setup,
						   const struct pm_aux_stream *stream);

/** As in struct pm_trace_decoder. */
pm_packet_printer pm_coresight_print;

#endif
