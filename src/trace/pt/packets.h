/* Cuts a stream of Intel PT into packets, with libipt. */
#ifndef PM_TRACE_PT_PACKETS_H
#define PM_TRACE_PT_PACKETS_H

#include "base/late_library.h"
#include "trace/piece.h"
#include "trace/window.h"

#include <intel-pt.h>

#define PM_PSB_BYTES 16

/* The second bytes of packets that are newer than libipt 2.0. */
enum pm_pt_newer_packet {
	PM_PT_CFE = 0x13,
	PM_PT_BEP = 0x33,
	PM_PT_EVD = 0x53,
	PM_PT_BBP = 0x63,
	PM_PT_BEP_WITH_IP = 0xb3,
};

#define PM_LIBIPT_FUNCTIONS(EACH)  \
	EACH(pt_pkt_alloc_decoder) \
	EACH(pt_pkt_free_decoder)  \
	EACH(pt_pkt_sync_set)      \
	EACH(pt_pkt_next)

struct pm_libipt {
	PM_LIBIPT_FUNCTIONS(PM_LATE_MEMBER)
};

struct pm_error *pm_libipt_load(struct pm_libipt *library);

/** Set `library` and zero the rest. */
struct pm_pt_packets {
	const struct pm_libipt *library;
	struct pm_trace_window window;
	struct pt_packet_decoder *decoder; /* over the window's bytes */
	uint8_t item_size;		   /* inside a block of PEBS data, and else 0 */
};

/** Starts at @position, and reads no further than @end. @expected is about how far it will go. */
struct pm_error *pm_pt_packets_open(struct pm_pt_packets *packets,
				    const struct pm_aux_streams *streams,
				    const struct pm_aux_stream *stream, uint64_t position,
				    uint64_t end, uint64_t expected);
void pm_pt_packets_fini(struct pm_pt_packets *packets);

/**
 * A packet of size 0 is the end, which a packet that is cut short is too. One of type ppt_invalid
 * has size 1. ppt_unknown is any that is newer than libipt 2.0, with its bytes.
 */
struct pm_error *pm_pt_packets_next(struct pm_pt_packets *packets, struct pt_packet *out);
/** Goes to the next PSB that starts before @limit. */
struct pm_error *pm_pt_packets_sync(struct pm_pt_packets *packets, uint64_t limit, bool *out_found);

/** As in struct pm_trace_decoder. */
pm_packet_printer pm_pt_print;

static inline bool pm_pt_is_short_tnt(uint8_t byte)
{
	return !(byte & 1) && byte > 2;
}

#endif
