#include "record/agent/sample.h"

#include "record/agent/debts.h"
#include "record/agent/session.h"

#define MAX_DEBTS_PER_TICK 32
/* Further below its thread's first frame, a stack pointer is on some other stack. */
#define MAX_STACK_BYTES PM_GIB

/* Where a signal frame's FXSAVE area says what follows it: see struct _fpx_sw_bytes. */
#define FXSAVE_BYTES 512
#define SOFTWARE_BYTES_AT 464

/** Runs @step, and returns false if it faulted. */
__attribute__((noinline)) static bool guard(struct pm_lane *lane, void (*step)(struct pm_lane *))
{
	if (lane->must_stop || __builtin_setjmp(lane->recovery))
		return false;
	lane->can_recover = true;
	step(lane);
	lane->can_recover = false;
	return true;
}

static _Noreturn void jump_to_guard(struct pm_lane *lane)
{
	lane->can_recover = false;
	__builtin_longjmp(lane->recovery, 1);
}

bool pm_sample_recover(ucontext_t *context, bool is_fault)
{
	struct pm_lane *lane = pm_this_thread ? pm_this_thread->lane : NULL;
	if (!lane)
		return false;
	if (is_fault && pm_stubs_skip_fault(&lane->engine.stubs, context))
		return true;
	if (!is_fault) {
		memset(&context->uc_sigmask, 0xff, sizeof(uint64_t));
		lane->must_stop = true;
	}
	if (lane->can_recover) {
		greg_t *registers = context->uc_mcontext.gregs;
		registers[REG_RIP] = (greg_t)jump_to_guard;
		registers[REG_RDI] = (greg_t)lane;
		registers[REG_RSP] = (greg_t)(lane->stack + PM_PAGE_BYTES - sizeof(uint64_t));
	} else if (is_fault) {
		__builtin_trap(); /* a fault in our own code, where going on could do any harm */
	}
	return true;
}

static void copy_general_registers(const ucontext_t *context, uint64_t *out)
{
	static const uint8_t places[PM_X86_REGISTER_COUNT] = {
		REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
		REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};
	for (size_t i = 0; i < PM_X86_REGISTER_COUNT; i++)
		out[i] = (uint64_t)context->uc_mcontext.gregs[places[i]];
}

static void copy_state(const ucontext_t *context, struct pm_thread_state *state)
{
	copy_general_registers(context, state->general);
	state->ip = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
	state->flags = (uint64_t)context->uc_mcontext.gregs[REG_EFL];
	state->fs_base = (uintptr_t)__builtin_thread_pointer();
	state->gs_base = PM_UNKNOWN_SEGMENT_BASE;
	if (pm_session.can_read_gs_base)
		__asm__ volatile("rdgsbase %0" : "=r"(state->gs_base));
	const uint8_t *area = (const uint8_t *)context->uc_mcontext.fpregs;
	const struct _fpx_sw_bytes *extent = (const void *)(area + SOFTWARE_BYTES_AT);
	size_t size = extent->magic1 == FP_XSTATE_MAGIC1 ? extent->xstate_size : FXSAVE_BYTES;
	memcpy(state->xsave, area, PM_MIN(size, sizeof(state->xsave)));
}

static void check_libraries(struct pm_lane *lane)
{
	pm_sent_maps_check_libraries(&lane->maps);
}

static void send_maps(struct pm_lane *lane, const struct pm_burst_part *part)
{
	if (!pm_session_has(PM_AGENT_SENDS_MAPS))
		return;
	guard(lane, check_libraries);
	pm_sent_maps_check_address(&lane->maps, lane->header.ip);
	/* The last target was not fetched, and may be no code at all. */
	for (size_t i = 0; part && i < part->summary.branch_count; i++)
		pm_sent_maps_check_address(&lane->maps, part->branches[i].from_vaddr);
	pm_sent_maps_update(&lane->maps, &lane->writer, &lane->header);
}

static bool send_part(struct pm_lane *lane)
{
	const struct pm_burst_part *part = &lane->part;
	size_t frame_bytes = part->summary.frame_count * sizeof(*part->frames);
	size_t branch_bytes = part->summary.branch_count * sizeof(*part->branches);
	size_t body_bytes = sizeof(part->summary) + frame_bytes + branch_bytes;
	send_maps(lane, part);
	struct pm_agent_message *message = pm_ring_writer_reserve(&lane->writer, body_bytes);
	if (!message)
		return false;
	uint8_t *body = (uint8_t *)(message + 1);
	memcpy(body, &part->summary, sizeof(part->summary));
	memcpy(body + sizeof(part->summary), part->frames, frame_bytes);
	memcpy(body + sizeof(part->summary) + frame_bytes, part->branches, branch_bytes);
	pm_ring_writer_commit(&lane->writer, message, &lane->header, body_bytes);
	lane->header.took_ns = 0;
	return true;
}

static void start_burst(struct pm_lane *lane)
{
	pm_engine_start(&lane->engine, &lane->request);
}

static void continue_burst(struct pm_lane *lane)
{
	pm_engine_continue(&lane->engine);
}

static void run_burst(struct pm_thread *thread, uint64_t window_slots, uint64_t period_ns)
{
	struct pm_lane *lane = thread->lane;
	const struct pm_burst_summary *summary = &lane->part.summary;
	lane->request.window_slots = window_slots;
	lane->request.length = (uint32_t)pm_session.config.burst_length;
	lane->request.is_for_user_time = period_ns != 0;
	lane->request.page_limit = PM_MAX_BURST_PAGES;
	lane->request.wants_frames = pm_session_has(PM_AGENT_WANTS_FRAMES);
	for (bool is_first = true; is_first || summary->end == PM_BURST_GOES_ON; is_first = false) {
		bool has_faulted = !guard(lane, is_first ? start_burst : continue_burst);
		if (lane->must_stop)
			return;
		if (has_faulted)
			pm_engine_abandon(&lane->engine);
		lane->header.period_ns = pm_burst_take_period(summary, &period_ns);
		if (!send_part(lane))
			return;
	}
	bool enters_kernel =
		summary->end == PM_BURST_AT_SYSTEM_CALL || summary->end == PM_BURST_AT_ABSENT_PAGE;
	if (enters_kernel && summary->left_slots) {
		pm_debts_add(summary->resume_vaddr, summary->left_slots);
		pm_timers_watch_kernel(&thread->timers);
	}
}

void pm_sample_burst(struct pm_thread *thread, const ucontext_t *context, uint64_t period_ns)
{
	const struct pm_agent_config *config = &pm_session.config;
	thread->lane->header.kind = PM_AGENT_BURST;
	copy_state(context, &thread->lane->request.state);
	run_burst(thread,
		  pm_burst_window((uint32_t)config->burst_length, period_ns, config->interval_ns),
		  period_ns);
}

void pm_sample_debts(struct pm_thread *thread, const ucontext_t *context)
{
	struct pm_lane *lane = thread->lane;
	lane->header.kind = PM_AGENT_MADE_UP_BURST;
	copy_state(context, &lane->request.state);
	/* All are taken first, as a burst may end where it began and add another. */
	uint64_t windows[MAX_DEBTS_PER_TICK];
	size_t count = 0;
	while (count < MAX_DEBTS_PER_TICK && (windows[count] = pm_debts_take(lane->header.ip)))
		count++;
	for (size_t i = 0; i < count; i++)
		run_burst(thread, windows[i], 0);
}

static void copy_stack(struct pm_lane *lane)
{
	struct pm_stack_copy *copy = &lane->stack_copy;
	struct pm_page_source *memory = &lane->memory.source;
	while (copy->size < copy->capacity) {
		uint64_t vaddr = copy->vaddr + copy->size;
		size_t offset = vaddr % PM_PAGE_BYTES;
		size_t piece = PM_MIN(PM_PAGE_BYTES - offset, copy->capacity - copy->size);
		enum pm_burst_end failure;
		const uint8_t *page = memory->fetch(memory, vaddr - offset, &failure);
		/* A large buffer may leave pages of the stack untouched, with frames above them. */
		if (page)
			memcpy(copy->bytes + copy->size, page + offset, piece);
		else if (failure == PM_BURST_AT_ABSENT_PAGE)
			memset(copy->bytes + copy->size, 0, piece);
		else
			return;
		copy->size += piece;
	}
}

void pm_sample_plain(struct pm_thread *thread, const ucontext_t *context, uint64_t period_ns)
{
	struct pm_lane *lane = thread->lane;
	uint64_t stack_vaddr = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
	size_t capacity = pm_session.config.stack_bytes;
	size_t register_bytes = capacity ? PM_AGENT_REGISTERS * sizeof(uint64_t) : 0;
	if (thread->stack_end_vaddr - stack_vaddr < MAX_STACK_BYTES)
		capacity = PM_MIN(capacity, thread->stack_end_vaddr - stack_vaddr);
	lane->header.kind = PM_AGENT_SAMPLE;
	lane->header.period_ns = period_ns;
	send_maps(lane, NULL);
	struct pm_agent_message *message =
		pm_ring_writer_reserve(&lane->writer, register_bytes + capacity);
	if (!message)
		return;
	uint64_t *registers = (uint64_t *)(message + 1);
	lane->stack_copy =
		(struct pm_stack_copy){ stack_vaddr, (uint8_t *)registers + register_bytes,
					capacity };
	if (register_bytes) {
		copy_general_registers(context, registers);
		registers[PM_X86_REGISTER_COUNT] = (uint64_t)context->uc_mcontext.gregs[REG_EFL];
		guard(lane, copy_stack);
	}
	pm_ring_writer_commit(&lane->writer, message, &lane->header,
			      register_bytes + lane->stack_copy.size / 8 * 8);
}
