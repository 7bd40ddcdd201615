#include "trace/coresight/starts.h"

/** Never 0. */
static uint64_t key_of(size_t id, ocsd_trc_index_t index)
{
	return (uint64_t)(id + 1) << 32 | (uint32_t)index;
}

void pm_coresight_starts_take(const void *lead, ocsd_datapath_op_t operation,
			      ocsd_trc_index_t index, const void *packet, uint32_t size PM_UNUSED,
			      const uint8_t *bytes PM_UNUSED)
{
	const struct pm_coresight_lead *source = lead;
	const ocsd_etmv4_i_pkt *fields = packet;
	struct pm_coresight_starts *starts = source->tree->context;
	size_t id = (size_t)(source - source->tree->leads);
	if (operation != OCSD_OP_DATA)
		return;
	if (fields->type == ETM4_PKT_I_TRACE_ON)
		starts->waiting[id] = key_of(id, index);
	if (fields->type != ETM4_PKT_I_TIMESTAMP || !starts->waiting[id])
		return;
	struct pm_map_entry *entry = pm_map_entry(&starts->ticks, starts->waiting[id]);
	starts->waiting[id] = 0;
	starts->has_failed |= !entry;
	if (entry)
		entry->number = fields->ts.timestamp;
}

struct pm_error *pm_coresight_starts_read(struct pm_coresight_starts *starts,
					  struct pm_coresight_tree *tree,
					  struct pm_trace_window *window)
{
	uint64_t begin = pm_trace_window_position(window);
	for (size_t id = 0; id < PM_TRACE_IDS; id++)
		starts->waiting[id] = key_of(id, PM_BEFORE_ALL_PACKETS);
	tree->context = starts;
	PM_TRY(pm_coresight_tree_prepare(tree, window));
	while (pm_trace_window_position(window) < window->end) {
		bool is_damaged;
		PM_TRY(pm_coresight_tree_feed(tree, window, &is_damaged));
	}
	pm_trace_window_seek(window, begin);
	return starts->has_failed ? pm_error_nomem() : NULL;
}

uint64_t pm_coresight_start_ticks(const struct pm_coresight_starts *starts, uint8_t id,
				  ocsd_trc_index_t index)
{
	const struct pm_map_entry *entry = pm_map_find(&starts->ticks, key_of(id, index));
	return entry ? entry->number : 0;
}

void pm_coresight_starts_fini(struct pm_coresight_starts *starts)
{
	pm_map_fini(&starts->ticks);
}
