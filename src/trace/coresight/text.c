/* The packets of ETMv4 and ETE, with the words that OpenCSD has for them. */
#include "trace/coresight/tree.h"

#include <inttypes.h>

static void put_packet(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
		       const void *packet, uint32_t size PM_UNUSED, const uint8_t *bytes PM_UNUSED)
{
	const struct pm_coresight_lead *lead = context;
	struct pm_buffer *text = lead->tree->context;
	char meaning[1024];
	if (operation != OCSD_OP_DATA ||
	    lead->tree->library->ocsd_pkt_str(OCSD_PROTOCOL_ETMV4I, packet, meaning,
					      sizeof(meaning)))
		return;
	pm_buffer_printf(text, "\tIdx:%" PRIu64 "; ID:%" PRIx32 ";\t%s\n", (uint64_t)index,
			 lead->unit->trace_id, meaning);
}

struct pm_error *pm_coresight_print(void *shared, const struct pm_packet_listing *listing)
{
	struct pm_trace_window *window = listing->window;
	PM_SCOPED(pm_coresight_tree) tree = { shared,
					      listing->setup,
					      window->stream->cpu,
					      pm_coresight_only_unit(listing->setup,
								     window->stream),
					      .take_packet = put_packet,
					      .context = listing->text };
	PM_TRY(pm_coresight_tree_prepare(&tree, window));
	pm_buffer_printf(listing->text, ". ... CoreSight Trace data: size %#" PRIx64 " bytes\n",
			 window->end);
	while (pm_trace_window_position(window) < window->end) {
		bool is_damaged;
		PM_TRY(pm_coresight_tree_feed(&tree, window, &is_damaged));
		pm_buffer_text(listing->text, is_damaged ? "\tBad packet!\n" : "");
		PM_TRY(pm_output_drain(listing->output, listing->text));
	}
	pm_coresight_tree_end(&tree);
	return NULL;
}
