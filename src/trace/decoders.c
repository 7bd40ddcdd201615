/* The decoders of this build. Each library is optional, as libipt is packaged for x86 alone. */
#include "trace/piece.h"

#define BYTES_PER_LINE 16

static const struct pm_trace_decoder *const decoders[] = {
#ifdef PM_HAVE_LIBIPT
	[PM_TRACE_PT] = &pm_pt_decoder,
#endif
#ifdef PM_HAVE_OPENCSD
	[PM_TRACE_CORESIGHT] = &pm_coresight_decoder,
#endif
	[PM_TRACE_SPE] = &pm_spe_decoder,
};

struct pm_error *pm_trace_decoder_open(enum pm_trace_kind kind, const struct pm_trace_decoder **out,
				       void **out_shared)
{
	*out = decoders[kind];
	if (!*out)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"this perfmill was built without %s; build it with that library",
			kind == PM_TRACE_PT ? "libipt, which Intel PT needs" :
					      "OpenCSD, which CoreSight needs");
	return (*out)->open ? (*out)->open(out_shared) : NULL;
}

void pm_trace_decoder_close(const struct pm_trace_decoder *decoder, void *shared)
{
	if (shared && decoder && decoder->shared_fini)
		decoder->shared_fini(shared);
	free(shared);
}

void pm_packet_put_bytes(struct pm_buffer *text, uint64_t position, const uint8_t *bytes,
			 size_t size)
{
	pm_buffer_text(text, ".  ");
	pm_buffer_hex(text, position, 8, '0');
	pm_buffer_text(text, ": ");
	for (size_t i = 0; i < size; i++) {
		pm_buffer_char(text, ' ');
		pm_buffer_hex(text, bytes[i], 2, '0');
	}
	pm_buffer_fill(text, ' ', 3 * (BYTES_PER_LINE - PM_MIN(size, BYTES_PER_LINE)) + 1);
}
