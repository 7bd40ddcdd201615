#include "trace/piece.h"

#define COUNT_SLOT_BITS 16
#define COUNT_SLOTS (1U << COUNT_SLOT_BITS)

void pm_piece_fini(struct pm_piece *piece)
{
	PM_VECTOR_FINI(&piece->steps);
	PM_VECTOR_FINI(&piece->contexts);
	PM_VECTOR_FINI(&piece->counts);
	PM_VECTOR_FINI(&piece->operations);
}

void pm_decoding_fini(struct pm_decoding *decoding)
{
	pm_code_reader_fini(&decoding->code);
	free(decoding->count_slots);
}

static void send_context(struct pm_decoding *decoding)
{
	struct pm_piece *piece = decoding->piece;
	const struct pm_step step = { piece->place.moment, .index = (uint32_t)piece->contexts.count,
				      .kind = PM_STEP_CONTEXT };
	if (pm_decoding_try(decoding, PM_VECTOR_PUSH(&piece->contexts, piece->place.context)))
		decoding->is_context_sent =
			pm_decoding_try(decoding, PM_VECTOR_PUSH(&piece->steps, step));
}

void pm_decoding_put(struct pm_decoding *decoding, const struct pm_step *step)
{
	struct pm_piece *piece = decoding->piece;
	if (PM_UNLIKELY(!decoding->is_context_sent))
		send_context(decoding);
	bool is_put = pm_decoding_try(decoding, PM_VECTOR_PUSH(&piece->steps, *step));
	if (is_put && !step->moment)
		piece->steps.items[piece->steps.count - 1].moment = piece->place.moment;
}

static void send_counts(struct pm_decoding *decoding)
{
	while (decoding->counts_sent < decoding->piece->counts.count) {
		size_t count = PM_MIN(decoding->piece->counts.count - decoding->counts_sent,
				      PM_MAX_COUNTS_PER_STEP);
		pm_decoding_put(decoding, &(struct pm_step){ .first_count = decoding->counts_sent,
							     .instructions = (uint32_t)count,
							     .kind = PM_STEP_COUNTS });
		decoding->counts_sent += count;
	}
}

/** A slot holds an index plus 1. One whose count has been sent is free again. */
void pm_decoding_count(struct pm_decoding *decoding, const struct pm_traced_count *count)
{
	struct pm_piece *piece = decoding->piece;
	if (piece->counts.count - decoding->counts_sent == COUNT_SLOTS / 2)
		send_counts(decoding);
	uint64_t hash = count->start_vaddr * UINT64_C(0x9e3779b97f4a7c15) +
			(count->from_vaddr + count->kind) * UINT64_C(0xc2b2ae3d27d4eb4f) +
			count->to_vaddr * UINT64_C(0xd6e8feb86659fd93);
	uint32_t *slots = decoding->count_slots;
	size_t i = hash >> (64 - COUNT_SLOT_BITS);
	for (; slots[i] > decoding->counts_sent; i = (i + 1) % COUNT_SLOTS) {
		struct pm_traced_count *known = &piece->counts.items[slots[i] - 1];
		if (known->from_vaddr == count->from_vaddr && known->to_vaddr == count->to_vaddr &&
		    known->start_vaddr == count->start_vaddr && known->kind == count->kind) {
			known->count += count->count;
			return;
		}
	}
	if (pm_decoding_try(decoding, PM_VECTOR_PUSH(&piece->counts, *count)))
		slots[i] = (uint32_t)piece->counts.count;
}

static void count_run(struct pm_decoding *decoding, const struct pm_step *run, uint64_t last_vaddr)
{
	struct pm_piece *piece = decoding->piece;
	unsigned kind = run->branch_kind;
	struct pm_traced_count count = { run->start_vaddr, last_vaddr, .count = 1 };
	/* The program has no branch where it is interrupted, nor where it then goes on. */
	bool is_detour = kind & (PM_KIND_ASYNC | PM_KIND_SYSTEM | PM_KIND_INTERRUPT |
				 PM_KIND_ABORT | PM_KIND_VM_ENTRY | PM_KIND_VM_EXIT);
	if (kind & PM_KIND_BEGIN) {
		count = (struct pm_traced_count){ .to_vaddr = run->to_vaddr, .count = 1 };
		if (run->to_vaddr != piece->resume_vaddr)
			pm_decoding_count(decoding, &count);
		return;
	}
	if (is_detour)
		piece->resume_vaddr = run->from_vaddr + run->branch_size;
	else if (kind && !run->to_vaddr)
		count.kind = PM_COUNTED_EXIT;
	else
		count.to_vaddr = run->to_vaddr;
	if (run->instructions)
		pm_decoding_count(decoding, &count);
}

void pm_decoding_put_run(struct pm_decoding *decoding, const struct pm_step *run,
			 uint64_t last_vaddr)
{
	if (decoding->wants_steps && (run->instructions || run->branch_kind))
		pm_decoding_put(decoding, run);
	if (decoding->wants_counts)
		count_run(decoding, run, last_vaddr);
}

void pm_decoding_put_gap(struct pm_decoding *decoding, enum pm_gap_reason reason, uint64_t vaddr)
{
	struct pm_step gap = { .from_vaddr = vaddr, .index = reason, .kind = PM_STEP_GAP };
	if (reason == PM_GAP_NO_CODE || reason == PM_GAP_MISFIT) {
		const struct pm_code_window *window =
			pm_code_window(&decoding->code, &decoding->piece->place.context, vaddr);
		gap.module = window->module;
		if (reason == PM_GAP_MISFIT && window->is_unverified)
			gap.index = PM_GAP_UNVERIFIED_MISFIT;
	}
	pm_decoding_put(decoding, &gap);
}

bool pm_decoding_is_elsewhere(const struct pm_decoding *decoding,
			      const struct pm_placed_spot *place)
{
	const struct pm_placed_spot *old = &decoding->piece->place;
	const struct pm_trace_context *a = &old->context;
	const struct pm_trace_context *b = &place->context;
	return place->moment >= a->until || a->thread.tid != b->thread.tid ||
	       a->thread.pid != b->thread.pid || a->thread.cpu != b->thread.cpu ||
	       a->thread.is_guest != b->thread.is_guest ||
	       a->thread.virtual_cpu != b->thread.virtual_cpu || a->isa != b->isa ||
	       a->is_thread_doubted != b->is_thread_doubted || pm_code_key(a) != pm_code_key(b);
}

void pm_decoding_move(struct pm_decoding *decoding, const struct pm_placed_spot *place)
{
	struct pm_piece *piece = decoding->piece;
	if (pm_decoding_is_elsewhere(decoding, place)) {
		send_counts(decoding);
		decoding->is_context_sent = false;
	}
	piece->place = *place;
	pm_decoding_set_time(decoding, place->moment);
}

/** Until the trace tells more, the piece is where the bytes before it were. */
static void start(struct pm_decoding *decoding)
{
	struct pm_piece *piece = decoding->piece;
	const struct pm_trace_spot spot = { piece->stream, piece->begin - (piece->begin != 0),
					    .tid = -1, .cpu = piece->stream->cpu };
	piece->place = pm_trace_place(decoding->source, &spot);
	piece->sync_points = piece->least_moment = piece->resume_vaddr = 0;
	/* A later moment would hold up the steps that follow, whose clock may show an earlier one.
	 */
	if (decoding->source->has_clock)
		piece->place.moment = 0;
	piece->place.context.until = 0;
	if (piece->begin == piece->span->begin && piece->span->follows_loss)
		pm_decoding_put_gap(decoding, PM_GAP_LOST_DATA, 0);
}

struct pm_error *pm_decoding_run(struct pm_decoding *decoding,
				 const struct pm_trace_decoder *decoder, struct pm_piece *piece)
{
	const struct pm_itrace *itrace = &decoding->source->itrace;
	decoding->piece = piece;
	decoding->wants_counts = itrace->kinds & PM_ITRACE_COUNTS;
	decoding->wants_steps = pm_itrace_needs_steps(itrace);
	decoding->is_context_sent = false;
	decoding->counts_sent = 0;
	piece->steps.count = piece->contexts.count = 0;
	piece->counts.count = piece->operations.count = 0;
	if (decoding->wants_counts) {
		if (!decoding->count_slots)
			PM_TRY_ALLOC(decoding->count_slots =
					     malloc(COUNT_SLOTS * sizeof(uint32_t)));
		memset(decoding->count_slots, 0, COUNT_SLOTS * sizeof(uint32_t));
	}
	if (!piece->has_started)
		start(decoding);
	decoder->decode(decoding);
	piece->has_started = true;
	send_counts(decoding);
	return pm_error_first(PM_MOVE(decoding->error), PM_MOVE(decoding->code.error));
}
