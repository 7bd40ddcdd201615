/* The packets of Arm SPE, with the words that `perf report -D` has for them. */
#include "trace/spe/packets.h"

#include <inttypes.h>

#define MAX_PADDING_PER_LINE 16
#define ADDRESS_MASK ((UINT64_C(1) << 56) - 1)

static void put_address(const struct pm_spe_packet *packet, struct pm_buffer *text)
{
	static const char *const names[PM_SPE_ADDRESSES] = { "PC", "TGT", "VA", "PA", "PBT" };
	uint64_t address = packet->payload & ADDRESS_MASK;
	unsigned top = (unsigned)(packet->payload >> 56);
	if (packet->index >= PM_SPE_ADDRESSES)
		pm_buffer_printf(text, "ADDR 0x%" PRIx64 " (%u)", packet->payload, packet->index);
	else if (packet->index == PM_SPE_DATA)
		pm_buffer_printf(text, "VA 0x%" PRIx64, packet->payload);
	else if (packet->index == PM_SPE_PHYSICAL)
		pm_buffer_printf(text, "PA 0x%" PRIx64 " ns=%u ch=%u pat=%x", address, top >> 7,
				 top >> 6 & 1, top & 15);
	else
		pm_buffer_printf(text, "%s 0x%" PRIx64 " el%u ns=%u", names[packet->index], address,
				 top >> 5 & 3, top >> 7);
}

static void put_events(uint64_t events, struct pm_buffer *text)
{
	static const char *const names[] = { "EXCEPTION-GEN", "RETIRED",       "L1D-ACCESS",
					     "L1D-REFILL",    "TLB-ACCESS",    "TLB-REFILL",
					     "NOT-TAKEN",     "MISPRED",       "LLC-ACCESS",
					     "LLC-REFILL",    "REMOTE-ACCESS", "ALIGNMENT" };
	pm_buffer_text(text, "EV");
	for (size_t bit = 0; bit < 64; bit++) {
		if (events >> bit & 1 && bit < PM_COUNTOF(names))
			pm_buffer_printf(text, " %s", names[bit]);
		else if (events >> bit & 1)
			pm_buffer_printf(text, " BIT-%zu", bit);
	}
}

static void put_operation(const struct pm_spe_packet *packet, struct pm_buffer *text)
{
	static const char *const roles[] = { "", " CR-BL", " CR-RET", " CR-NON-BL-RET" };
	unsigned subclass = (unsigned)packet->payload;
	if (packet->index == PM_SPE_BRANCH)
		pm_buffer_printf(text, "B%s%s%s", subclass & PM_SPE_CONDITIONAL ? " COND" : "",
				 subclass & PM_SPE_INDIRECT ? " IND" : "",
				 roles[subclass >> PM_SPE_ROLE_SHIFT & 3]);
	else if (packet->index == PM_SPE_ACCESS && subclass <= PM_SPE_STORE)
		pm_buffer_printf(text, "%s GP-REG", subclass ? "ST" : "LD");
	else if (packet->index == PM_SPE_ACCESS)
		pm_buffer_printf(text, "%s 0x%x", subclass & PM_SPE_STORE ? "ST" : "LD", subclass);
	else
		pm_buffer_printf(text, "OTHER 0x%x", subclass);
}

static void put_meaning(const struct pm_spe_packet *packet, struct pm_buffer *text)
{
	static const char *const counters[] = { " TOT", " ISSUE", " XLAT" };
	static const char *const plain[] = { "Bad packet!", "PAD", "END" };
	if (packet->kind <= PM_SPE_PACKET_END)
		pm_buffer_text(text, plain[packet->kind]);
	else if (packet->kind == PM_SPE_PACKET_TIMESTAMP)
		pm_buffer_printf(text, "TS %" PRIu64, packet->payload);
	else if (packet->kind == PM_SPE_PACKET_ADDRESS)
		put_address(packet, text);
	else if (packet->kind == PM_SPE_PACKET_COUNTER)
		pm_buffer_printf(text, "LAT %" PRIu64 "%s", packet->payload,
				 packet->index < PM_COUNTOF(counters) ? counters[packet->index] :
									"");
	else if (packet->kind == PM_SPE_PACKET_CONTEXT)
		pm_buffer_printf(text, "CONTEXT 0x%" PRIx64 " el%u", packet->payload,
				 packet->index + 1U);
	else if (packet->kind == PM_SPE_PACKET_OPERATION)
		put_operation(packet, text);
	else if (packet->kind == PM_SPE_PACKET_EVENTS)
		put_events(packet->payload, text);
	else
		pm_buffer_printf(text, "DATA-SOURCE %" PRIu64, packet->payload);
}

struct pm_error *pm_spe_print(void *shared PM_UNUSED, const struct pm_packet_listing *listing)
{
	struct pm_trace_window *window = listing->window;
	pm_buffer_printf(listing->text, ". ... ARM SPE data: size %#" PRIx64 " bytes\n",
			 window->end);
	while (pm_trace_window_position(window) < window->end) {
		PM_TRY(pm_trace_window_need(window, MAX_PADDING_PER_LINE));
		const uint8_t *bytes = window->bytes + window->at;
		size_t left = pm_trace_window_left(window);
		struct pm_spe_packet packet = pm_spe_packet_at(bytes);
		if (packet.size > left)
			packet = (struct pm_spe_packet){ PM_SPE_PACKET_BAD, .size = 1 };
		while (packet.kind == PM_SPE_PACKET_PADDING &&
		       packet.size < PM_MIN(left, MAX_PADDING_PER_LINE) && !bytes[packet.size])
			packet.size++;
		pm_packet_put_bytes(listing->text, pm_trace_window_position(window), bytes,
				    packet.size);
		put_meaning(&packet, listing->text);
		pm_buffer_char(listing->text, '\n');
		window->at += packet.size;
		PM_TRY(pm_output_drain(listing->output, listing->text));
	}
	return NULL;
}
