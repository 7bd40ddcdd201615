#include "format/pprof/write_locations.h"

#include "format/pprof/fields.h"
#include "format/protobuf.h"

#define LOCATIONS_PER_PIECE 4096

size_t pm_pprof_locations_piece_count(const struct pm_pprof_locations *locations)
{
	return (locations->order->count + LOCATIONS_PER_PIECE - 1) / LOCATIONS_PER_PIECE;
}

void pm_pprof_locations_put(const struct pm_pprof_locations *locations, size_t piece,
			    struct pm_buffer *out)
{
	const struct pm_stack_profile *profile = locations->profile;
	PM_SCOPED(pm_buffer) message = { 0 };
	PM_SCOPED(pm_buffer) part = { 0 };
	size_t end = PM_MIN((piece + 1) * LOCATIONS_PER_PIECE, locations->order->count);
	for (size_t rank = piece * LOCATIONS_PER_PIECE; rank < end; rank++) {
		uint32_t id = locations->order->ids[rank];
		const struct pm_location *location = pm_stack_profile_location_at(profile, id);
		const struct pm_module *module =
			pm_stack_profile_module_at(profile, location->module);
		pm_protobuf_number(&message, LOCATION_ID, rank + 1);
		pm_protobuf_number(&message, LOCATION_MAPPING,
				   locations->mapping_ids.items[location->module]);
		pm_protobuf_number(&message, LOCATION_ADDRESS,
				   module->base_vaddr + location->offset);
		size_t count;
		const struct pm_line *lines = pm_stack_profile_lines_of(profile, id, &count);
		for (const struct pm_line *line = lines; line < lines + count; line++) {
			pm_protobuf_number(&part, LINE_FUNCTION,
					   locations->function_ids.items[line->function]);
			pm_protobuf_number(&part, LINE_NUMBER, line->line);
			pm_protobuf_number(&part, LINE_COLUMN, line->column);
			pm_protobuf_part(&message, LOCATION_LINE, &part);
		}
		pm_protobuf_part(out, PROFILE_LOCATION, &message);
	}
}

void pm_pprof_locations_fini(struct pm_pprof_locations *locations)
{
	PM_VECTOR_FINI(&locations->mapping_ids);
	PM_VECTOR_FINI(&locations->function_ids);
}
