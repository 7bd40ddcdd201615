/* The packets of Intel PT, with the words that `perf report -D` has for them. */
#include "trace/pt/packets.h"

#include <inttypes.h>

/* perf shows padding beside the packet before it, up to this size. */
#define MAX_PADDED_BYTES 8

static void put_ip(const char *name, const struct pt_packet_ip *ip, struct pm_buffer *text)
{
	if (ip->ipc == pt_ipc_suppressed)
		pm_buffer_printf(text, "%s no ip", name);
	else
		pm_buffer_printf(text, "%s 0x%" PRIx64, name, ip->ip);
}

static void put_bits(const struct pt_packet_tnt *tnt, struct pm_buffer *text)
{
	pm_buffer_text(text, "TNT ");
	for (unsigned left = tnt->bit_size; left; left--)
		pm_buffer_char(text, tnt->payload >> (left - 1) & 1 ? 'T' : 'N');
	pm_buffer_printf(text, " (%u)", tnt->bit_size);
}

static void put_mode(const struct pt_packet_mode *mode, uint8_t payload, struct pm_buffer *text)
{
	if (mode->leaf == pt_mol_tsx)
		pm_buffer_printf(text, "MODE.TSX TXAbort:%u InTX:%u", mode->bits.tsx.abrt,
				 mode->bits.tsx.intx);
	else
		pm_buffer_printf(text, "MODE.Exec IF:%u %u", payload >> 2 & 1U,
				 mode->bits.exec.csl ? 64 :
				 mode->bits.exec.csd ? 32 :
						       16);
}

static const char *name_of_newer(const uint8_t *bytes)
{
	if (bytes[0] != 0x02)
		return "BIP";
	return bytes[1] == PM_PT_CFE ? "CFE" :
	       bytes[1] == PM_PT_EVD ? "EVD" :
	       bytes[1] == PM_PT_BBP ? "BBP" :
				       "BEP";
}

static const char *plain_name(enum pt_packet_type type)
{
	static const char *const names[] = {
		[ppt_pad] = "PAD",     [ppt_psb] = "PSB",	 [ppt_psbend] = "PSBEND",
		[ppt_ovf] = "OVF",     [ppt_stop] = "TraceSTOP", [ppt_exstop] = "EXSTOP",
		[ppt_mwait] = "MWAIT", [ppt_pwre] = "PWRE",	 [ppt_pwrx] = "PWRX",
	};
	return type < PM_COUNTOF(names) && names[type] ? names[type] : "Bad packet!";
}

static void put_meaning(const struct pt_packet *packet, const uint8_t *bytes,
			struct pm_buffer *text)
{
	const __typeof__(packet->payload) *payload = &packet->payload;
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		put_bits(&payload->tnt, text);
		break;
	case ppt_tip:
		put_ip("TIP", &payload->ip, text);
		break;
	case ppt_tip_pge:
		put_ip("TIP.PGE", &payload->ip, text);
		break;
	case ppt_tip_pgd:
		put_ip("TIP.PGD", &payload->ip, text);
		break;
	case ppt_fup:
		put_ip("FUP", &payload->ip, text);
		break;
	case ppt_mode:
		put_mode(&payload->mode, bytes[1], text);
		break;
	case ppt_pip:
		pm_buffer_printf(text, "PIP 0x%" PRIx64 " (NR=%u)", payload->pip.cr3 >> 5,
				 payload->pip.nr);
		break;
	case ppt_tsc:
		pm_buffer_printf(text, "TSC 0x%" PRIx64, payload->tsc.tsc);
		break;
	case ppt_tma:
		pm_buffer_printf(text, "TMA CTC 0x%x FC 0x%x", payload->tma.ctc, payload->tma.fc);
		break;
	case ppt_mtc:
		pm_buffer_printf(text, "MTC 0x%x", payload->mtc.ctc);
		break;
	case ppt_cyc:
		pm_buffer_printf(text, "CYC 0x%" PRIx64, payload->cyc.value);
		break;
	case ppt_cbr:
		pm_buffer_printf(text, "CBR 0x%x", payload->cbr.ratio);
		break;
	case ppt_vmcs:
		pm_buffer_printf(text, "VMCS 0x%" PRIx64, payload->vmcs.base >> 12);
		break;
	case ppt_mnt:
		pm_buffer_printf(text, "MNT 0x%" PRIx64, payload->mnt.payload);
		break;
	case ppt_ptw:
		pm_buffer_printf(text, "PTWRITE 0x%" PRIx64 " IP:%u", payload->ptw.payload,
				 payload->ptw.ip);
		break;
	case ppt_unknown:
		pm_buffer_text(text, name_of_newer(bytes));
		break;
	default:
		pm_buffer_text(text, plain_name(packet->type));
		break;
	}
}

struct pm_error *pm_pt_print(void *shared, const struct pm_packet_listing *listing)
{
	PM_SCOPED(pm_pt_packets) packets = { .library = shared };
	struct pm_trace_window *window = &packets.window;
	const struct pm_trace_window *whole = listing->window;
	PM_TRY(pm_pt_packets_open(&packets, whole->streams, whole->stream, 0, whole->end,
				  whole->end));
	pm_buffer_printf(listing->text,
			 ". ... Intel Processor Trace data: size %" PRIu64 " bytes\n", whole->end);
	while (pm_trace_window_position(window) < whole->end) {
		uint64_t position = pm_trace_window_position(window);
		struct pt_packet packet;
		PM_TRY(pm_pt_packets_next(&packets, &packet));
		const uint8_t *bytes = window->bytes + (position - window->start);
		size_t size = pm_trace_window_position(window) - position;
		for (; size < MAX_PADDED_BYTES && pm_trace_window_left(window) && !bytes[size];
		     size++)
			window->at++;
		pm_packet_put_bytes(listing->text, position, bytes, size);
		if (packet.size)
			put_meaning(&packet, bytes, listing->text);
		pm_buffer_text(listing->text, packet.size ? "\n" : "Cut short\n");
		PM_TRY(pm_output_drain(listing->output, listing->text));
	}
	return NULL;
}
