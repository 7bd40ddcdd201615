/* The packets are those of the Intel SDM, volume 3, "Intel Processor Trace". */
#include "trace/pt/packets.h"

#define LIBRARY PM_SONAME("libipt", LIBIPT_VERSION_MAJOR)
#define EXTENDED 0x02
#define PSB_SECOND_BYTE 0x82

struct pm_error *pm_libipt_load(struct pm_libipt *library)
{
	if (PM_LATE_LOAD(LIBRARY, PM_LIBIPT_FUNCTIONS, library))
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED, "Intel PT needs " LIBRARY "; install libipt");
}

struct pm_error *pm_pt_packets_open(struct pm_pt_packets *packets,
				    const struct pm_aux_streams *streams,
				    const struct pm_aux_stream *stream, uint64_t position,
				    uint64_t end, uint64_t expected)
{
	PM_TRY(pm_trace_window_open(&packets->window, streams, stream, position, end, expected));
	if (packets->decoder)
		return NULL;
	struct pt_config config;
	pt_config_init(&config);
	config.begin = packets->window.bytes;
	config.end = config.begin + PM_TRACE_WINDOW_BYTES + PM_TRACE_WINDOW_SLACK;
	PM_TRY_ALLOC(packets->decoder = packets->library->pt_pkt_alloc_decoder(&config));
	return NULL;
}

void pm_pt_packets_fini(struct pm_pt_packets *packets)
{
	if (packets->decoder)
		packets->library->pt_pkt_free_decoder(packets->decoder);
	pm_trace_window_fini(&packets->window);
}

/** The size of a packet of Event Trace or of PEBS output, or 0 for any other. */
static uint8_t take_newer(struct pm_pt_packets *packets, const uint8_t *bytes)
{
	if (packets->item_size && (bytes[0] & 7) == 4)
		return 1 + packets->item_size;
	if (bytes[0] != EXTENDED)
		return 0;
	switch (bytes[1]) {
	case PM_PT_CFE:
		return 4;
	case PM_PT_EVD:
		return 11;
	case PM_PT_BBP:
		packets->item_size = bytes[2] & 0x80 ? 4 : 8;
		return 3;
	case PM_PT_BEP:
	case PM_PT_BEP_WITH_IP:
		packets->item_size = 0;
		return 2;
	default:
		return 0;
	}
}

struct pm_error *pm_pt_packets_next(struct pm_pt_packets *packets, struct pt_packet *out)
{
	struct pm_trace_window *window = &packets->window;
	PM_TRY(pm_trace_window_need(window, PM_TRACE_WINDOW_SLACK));
	size_t left = pm_trace_window_left(window);
	if (!left) {
		out->size = 0;
		return NULL;
	}
	const uint8_t *bytes = window->bytes + window->at;
	uint8_t newer_size = take_newer(packets, bytes);
	if (PM_UNLIKELY(newer_size))
		*out = (struct pt_packet){ ppt_unknown, newer_size,
					   .payload.unknown.packet = bytes };
	else if (packets->library->pt_pkt_sync_set(packets->decoder, window->at) < 0 ||
		 packets->library->pt_pkt_next(packets->decoder, out, sizeof(*out)) < 0)
		*out = (struct pt_packet){ ppt_invalid, 1 };
	else if (out->type == ppt_psb || out->type == ppt_ovf)
		packets->item_size = 0;
	bool is_cut_psb = out->type == ppt_invalid && left < PM_PSB_BYTES && bytes[0] == EXTENDED &&
			  (left == 1 || bytes[1] == PSB_SECOND_BYTE);
	if (out->size > left || is_cut_psb)
		out->size = 0;
	window->at += out->size ? out->size : left;
	return NULL;
}

struct pm_error *pm_pt_packets_sync(struct pm_pt_packets *packets, uint64_t limit, bool *out_found)
{
	static const char psb[] =
		"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
	struct pm_trace_window *window = &packets->window;
	for (*out_found = false; pm_trace_window_position(window) < limit;) {
		PM_TRY(pm_trace_window_need(window, PM_TRACE_WINDOW_SLACK));
		size_t left = pm_trace_window_left(window);
		if (left < PM_PSB_BYTES)
			return NULL;
		const uint8_t *found = memmem(window->bytes + window->at, left, psb, PM_PSB_BYTES);
		if (!found) {
			window->at += left - (PM_PSB_BYTES - 1);
			continue;
		}
		window->at = (size_t)(found - window->bytes);
		PM_TRY(pm_trace_window_need(window, PM_TRACE_WINDOW_SLACK));
		/* The packet before a PSB can end in its pattern, but the one after it cannot start
		 * so. */
		if (memcmp(window->bytes + window->at + PM_PSB_BYTES, psb, 2) != 0) {
			*out_found = pm_trace_window_position(window) < limit;
			return NULL;
		}
		window->at += 2;
	}
	return NULL;
}
