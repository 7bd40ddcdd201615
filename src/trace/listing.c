#include "trace/listing.h"

/** How a trace is framed, and who wrote it, is told by records that may come after its bytes. */
static struct pm_error *open_listing(struct pm_trace_listing *listing)
{
	listing->is_open = true;
	const struct pm_trace_decoder *decoder;
	struct pm_error *error = pm_trace_source_init(&listing->source);
	if (!error)
		error = pm_trace_decoder_open(listing->source.setup.kind, &decoder,
					      &listing->shared);
	if (!error)
		listing->decoder = decoder;
	if (pm_error_code(error) != PM_EUNSUPPORTED && pm_error_code(error) != PM_ECORRUPT)
		return error;
	pm_notes_add(listing->source.request.notes, PM_NOTE_WARNING,
		     "the packets of its trace are not shown: %s", pm_error_message(error));
	pm_error_free(error);
	return NULL;
}

struct pm_error *pm_trace_listing_put(struct pm_trace_listing *listing,
				      const struct pm_record *record, struct pm_buffer *text,
				      struct pm_output *output)
{
	if (!listing->is_open)
		PM_TRY(open_listing(listing));
	if (!listing->decoder)
		return NULL;
	const struct pm_aux_streams *all = &listing->source.streams;
	PM_SCOPED(pm_aux_streams) buffer = { all->fd, all->file_size };
	PM_TRY(pm_aux_streams_add_buffer(&buffer, record));
	struct pm_aux_stream *stream = buffer.streams.items;
	if (!stream)
		return NULL;
	PM_VECTOR_EACH(whole, &all->streams)
		stream->is_unframed |= whole->index == stream->index && whole->is_unframed;
	uint64_t size = stream->extents.items->size;
	PM_SCOPED(pm_trace_window) window = { 0 };
	PM_TRY(pm_trace_window_open(&window, &buffer, stream, 0, size, size));
	pm_buffer_text(text, ".\n");
	return listing->decoder->print(
		listing->shared,
		&(struct pm_packet_listing){ &listing->source.setup, &window, text, output });
}

void pm_trace_listing_fini(struct pm_trace_listing *listing)
{
	pm_trace_decoder_close(listing->decoder, listing->shared);
	pm_trace_source_fini(&listing->source);
}
