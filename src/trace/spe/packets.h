/* The packets of Arm SPE, as in the Arm Architecture Reference Manual, "SPE sample records". */
#ifndef PM_TRACE_SPE_PACKETS_H
#define PM_TRACE_SPE_PACKETS_H

#include "trace/piece.h"

#define PM_SPE_MAX_PACKET_BYTES 10

enum pm_spe_packet_kind {
	PM_SPE_PACKET_BAD,
	PM_SPE_PACKET_PADDING,
	PM_SPE_PACKET_END,
	PM_SPE_PACKET_TIMESTAMP, /* which also ends a record */
	PM_SPE_PACKET_ADDRESS,
	PM_SPE_PACKET_COUNTER,
	PM_SPE_PACKET_CONTEXT,
	PM_SPE_PACKET_OPERATION,
	PM_SPE_PACKET_EVENTS,
	PM_SPE_PACKET_SOURCE,
};

struct pm_spe_packet {
	uint8_t kind;
	uint8_t index;
	uint8_t size;
	uint64_t payload;
};

static inline enum pm_spe_packet_kind pm_spe_kind_of(uint8_t header)
{
	if ((header & 0xf8) == 0xb0)
		return PM_SPE_PACKET_ADDRESS;
	if ((header & 0xf8) == 0x98)
		return PM_SPE_PACKET_COUNTER;
	if ((header & 0xcf) == 0x42)
		return PM_SPE_PACKET_EVENTS;
	if ((header & 0xfc) == 0x48)
		return PM_SPE_PACKET_OPERATION;
	if ((header & 0xcf) == 0x43)
		return PM_SPE_PACKET_SOURCE;
	if ((header & 0xfc) == 0x64)
		return PM_SPE_PACKET_CONTEXT;
	if (header == 0x71)
		return PM_SPE_PACKET_TIMESTAMP;
	return header == 1 ? PM_SPE_PACKET_END : header ? PM_SPE_PACKET_BAD : PM_SPE_PACKET_PADDING;
}

/** PM_SPE_MAX_PACKET_BYTES at @bytes must be readable. A bad packet has size 1. */
static inline struct pm_spe_packet pm_spe_packet_at(const uint8_t *bytes)
{
	bool is_extended = (bytes[0] & 0xfc) == 0x20;
	uint8_t header = bytes[is_extended];
	struct pm_spe_packet packet = { (uint8_t)pm_spe_kind_of(header), header & 3, 1 };
	bool has_index =
		packet.kind == PM_SPE_PACKET_ADDRESS || packet.kind == PM_SPE_PACKET_COUNTER;
	if (is_extended && !has_index)
		packet.kind = PM_SPE_PACKET_BAD;
	if (packet.kind <= PM_SPE_PACKET_END)
		return packet;
	unsigned size = 1U << (header >> 4 & 3);
	if (has_index)
		packet.index = (uint8_t)((is_extended ? (bytes[0] & 3) << 3 : 0) | (header & 7));
	packet.size = (uint8_t)(1 + is_extended + size);
	packet.payload = pm_load_u64(bytes + 1 + is_extended, PM_HOST_IS_BIG_ENDIAN) &
			 UINT64_MAX >> (64 - 8 * size);
	return packet;
}

/** As in struct pm_trace_decoder. */
pm_packet_printer pm_spe_print;

#endif
