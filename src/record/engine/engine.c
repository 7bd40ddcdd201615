#include "record/engine/engine.h"

#ifdef __x86_64__
#include "arch/x86_common.h"
#include "arch/x86_operation.h"
#include "record/engine/string_instructions.h"

#include <linux/perf_event.h>

/* These bound the time that a burst takes. */
#define INSTRUCTIONS_PER_BRANCH 256
#define INSTRUCTIONS_PAST_WINDOW 8192
#define STRING_STEPS_PAST_WINDOW 128
#define SLOTS_PER_STRING_STEP (16 * PM_SLOTS_PER_CYCLE)
#define RFLAGS_DIRECTION (1 << 10)
#define RFLAGS_RESUME (1 << 16)

bool pm_engine_init(struct pm_engine *engine, struct pm_page_source *memory,
		    struct pm_burst_part *part)
{
	engine->shadow.source = memory;
	engine->part = part;
	return pm_stubs_init(&engine->stubs);
}

static uint32_t slots_left(const struct pm_engine *engine)
{
	return engine->window_slots - PM_MIN(engine->timing.finished, engine->window_slots);
}

static bool is_call(unsigned type)
{
	return type == PERF_BR_CALL || type == PERF_BR_IND_CALL;
}

static uint64_t *general(struct pm_engine *engine)
{
	return engine->stubs.registers.general;
}

static int64_t sign_extend(uint64_t value, unsigned size)
{
	return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static uint64_t address_with(struct pm_engine *engine, const struct pm_x86_address *address,
			     uint64_t index)
{
	uint64_t offset =
		address->displacement + general(engine)[address->base] + index * address->scale;
	return (address->is_32_bit ? (uint32_t)offset : offset) +
	       engine->segment_bases[address->segment];
}

static uint64_t address_of(struct pm_engine *engine, const struct pm_x86_instruction *instruction)
{
	return address_with(engine, &instruction->address,
			    general(engine)[instruction->address.index]);
}

static enum pm_burst_end outcome(const struct pm_engine *engine, bool reached_memory)
{
	return reached_memory ? PM_BURST_GOES_ON : engine->shadow.failure;
}

static inline bool read_source(struct pm_engine *engine,
			       const struct pm_x86_instruction *instruction, uint64_t *out)
{
	if (instruction->source == PM_X86_MEMORY)
		return pm_shadow_load(&engine->shadow, address_of(engine, instruction),
				      instruction->size, out);
	*out = pm_low_bytes(instruction->source == PM_X86_IMMEDIATE ?
				    instruction->immediate :
				    general(engine)[instruction->source],
			    instruction->size);
	return true;
}

static inline bool write_destination(struct pm_engine *engine,
				     const struct pm_x86_instruction *instruction, uint64_t value)
{
	if (instruction->destination == PM_X86_MEMORY)
		return pm_shadow_store(&engine->shadow, address_of(engine, instruction),
				       instruction->size, value);
	general(engine)[instruction->destination] = value;
	return true;
}

static bool push(struct pm_engine *engine, uint64_t value)
{
	general(engine)[PM_X86_RSP] -= sizeof(value);
	return pm_shadow_store(&engine->shadow, general(engine)[PM_X86_RSP], sizeof(value), value);
}

static bool pop(struct pm_engine *engine, uint64_t *out)
{
	general(engine)[PM_X86_RSP] += sizeof(*out);
	return pm_shadow_load(&engine->shadow, general(engine)[PM_X86_RSP] - sizeof(*out),
			      sizeof(*out), out);
}

static bool operate(struct pm_engine *engine, const struct pm_x86_instruction *instruction)
{
	uint64_t source;
	uint64_t value;
	if (!read_source(engine, instruction, &source))
		return false;
	if (instruction->destination != PM_X86_MEMORY)
		value = general(engine)[instruction->destination];
	else if (!pm_shadow_load(&engine->shadow, address_of(engine, instruction),
				 instruction->size, &value))
		return false;
	value = pm_x86_operate(instruction->operation, instruction->operation_size, value, source,
			       instruction->immediate, &engine->stubs.registers.flags);
	return instruction->keeps_destination || write_destination(engine, instruction, value);
}

static bool condition_holds(unsigned condition, unsigned flags)
{
	bool is_less = !(flags & PM_FLAG_SIGN) != !(flags & PM_FLAG_OVERFLOW);
	/* Conditions come in pairs, of which the odd one is the negation. */
	static const uint16_t any_of[] = {
		PM_FLAG_OVERFLOW, PM_FLAG_CARRY,  PM_FLAG_ZERO, PM_FLAG_CARRY | PM_FLAG_ZERO,
		PM_FLAG_SIGN,	  PM_FLAG_PARITY, 0 /* less */, PM_FLAG_ZERO /* less or equal */,
	};
	bool holds = (flags & any_of[condition / 2]) || (condition / 2 >= 6 && is_less);
	return holds != (condition & 1);
}

static enum pm_burst_end take_branch(struct pm_engine *engine, uint64_t to_vaddr, unsigned type)
{
	/* Going by the stack pointer also closes the calls that a throw or a longjmp leaves. */
	while (engine->call_count &&
	       engine->calls[engine->call_count - 1].slot_vaddr < general(engine)[PM_X86_RSP])
		engine->call_count--;
	engine->frame_vaddr = general(engine)[PM_X86_RBP];
	engine->ip = to_vaddr;
	engine->timing.started += PM_TAKEN_BRANCH_SLOTS;
	engine->part->branches[engine->logged_count++] =
		(struct pm_burst_branch){ engine->running_vaddr, type, to_vaddr };
	/* The first branch past the window closes the last range that began inside it. */
	if (!slots_left(engine) && !(engine->wants_frames && is_call(type)))
		return PM_BURST_COMPLETE;
	return engine->logged_count == engine->length ? PM_BURST_COMPLETE : PM_BURST_GOES_ON;
}

static void predict(struct pm_engine *engine, uint8_t turn, unsigned turn_bits)
{
	pm_timing_resolve(
		&engine->timing,
		pm_predictor_misses(&engine->predictor, engine->running_vaddr, turn, turn_bits));
}

static enum pm_burst_end branch_if(struct pm_engine *engine,
				   const struct pm_x86_instruction *branch, bool is_taken)
{
	predict(engine, is_taken, 1);
	return is_taken ? take_branch(engine, branch->immediate, PERF_BR_COND) : PM_BURST_GOES_ON;
}

static enum pm_burst_end jump_or_call(struct pm_engine *engine,
				      const struct pm_x86_instruction *branch)
{
	bool is_direct = branch->source == PM_X86_IMMEDIATE;
	uint64_t to_vaddr;
	if (!read_source(engine, branch, &to_vaddr))
		return engine->shadow.failure;
	if (!is_direct)
		predict(engine, (uint8_t)pm_hash_u64(to_vaddr), 2);
	if (branch->kind == PM_X86_JUMP)
		return take_branch(engine, to_vaddr, is_direct ? PERF_BR_UNCOND : PERF_BR_IND);
	if (engine->call_count == PM_COUNTOF(engine->calls))
		return PM_BURST_AT_LIMIT;
	if (!push(engine, engine->ip))
		return engine->shadow.failure;
	engine->calls[engine->call_count++] =
		(struct pm_open_call){ engine->ip, general(engine)[PM_X86_RSP],
				       general(engine)[PM_X86_RBP] };
	return take_branch(engine, to_vaddr, is_direct ? PERF_BR_CALL : PERF_BR_IND_CALL);
}

static enum pm_burst_end return_from_call(struct pm_engine *engine,
					  const struct pm_x86_instruction *branch)
{
	uint64_t to_vaddr;
	if (!pop(engine, &to_vaddr))
		return engine->shadow.failure;
	general(engine)[PM_X86_RSP] += branch->immediate;
	return take_branch(engine, to_vaddr, PERF_BR_RET);
}

static enum pm_burst_end run_on_memory(struct pm_engine *engine,
				       const struct pm_cached_instruction *instruction,
				       uint64_t vaddr)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	uint8_t *operand = engine->stubs.registers.operand;
	if (decoded->needs_alignment && vaddr % decoded->size)
		return PM_BURST_AT_FAULT;
	/* Read even for a store, as a masked one leaves some bytes as they are. */
	if (!pm_shadow_read(&engine->shadow, vaddr, operand, decoded->size))
		return engine->shadow.failure;
	if (!pm_stubs_run(&engine->stubs, instruction->stub))
		return PM_BURST_AT_FAULT;
	return outcome(engine, !decoded->writes_memory || pm_shadow_write(&engine->shadow, vaddr,
									  operand, decoded->size));
}

static enum pm_burst_end run_native(struct pm_engine *engine,
				    const struct pm_cached_instruction *instruction)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	uint64_t vaddr = decoded->size ? address_of(engine, decoded) : 0;
	if (decoded->size)
		return run_on_memory(engine, instruction, vaddr);
	return pm_stubs_run(&engine->stubs, instruction->stub) ? PM_BURST_GOES_ON :
								 PM_BURST_AT_FAULT;
}

/** The whole words of the bit offset move into the address, so that the stub stays in its buffer.
 */
static enum pm_burst_end test_bit(struct pm_engine *engine,
				  const struct pm_cached_instruction *instruction)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	uint64_t *offset = &general(engine)[decoded->source];
	uint64_t whole_offset = *offset;
	int64_t bytes = (sign_extend(whole_offset, decoded->size) >> 3) & -(int64_t)decoded->size;
	uint64_t vaddr = address_of(engine, decoded) + (uint64_t)bytes;
	*offset %= 8 * (uint64_t)decoded->size;
	enum pm_burst_end end = run_on_memory(engine, instruction, vaddr);
	*offset = whole_offset;
	return end;
}

static enum pm_burst_end gather(struct pm_engine *engine,
				const struct pm_x86_instruction *instruction)
{
	struct pm_register_file *registers = &engine->stubs.registers;
	const struct pm_x86_gather *shape = &instruction->gather;
	uint8_t *result = registers->vectors[instruction->destination];
	uint8_t *mask = registers->vectors[instruction->source];
	size_t size = instruction->size;
	for (size_t i = 0; i < shape->count; i++) {
		uint64_t index = 0;
		memcpy(&index, registers->vectors[shape->index_vector] + i * shape->index_bytes,
		       shape->index_bytes);
		uint64_t vaddr = address_with(engine, &instruction->address,
					      (uint64_t)sign_extend(index, shape->index_bytes));
		bool is_loaded = mask[(i + 1) * size - 1] & 0x80;
		if (is_loaded && !pm_shadow_read(&engine->shadow, vaddr, result + i * size, size))
			return engine->shadow.failure;
	}
	memset(result + shape->count * size, 0, PM_VECTOR_BYTES - shape->count * size);
	memset(mask, 0, PM_VECTOR_BYTES);
	return PM_BURST_GOES_ON;
}

static void zero_vectors(struct pm_engine *engine, size_t first_byte)
{
	for (size_t i = 0; i < 16; i++)
		memset(engine->stubs.registers.vectors[i] + first_byte, 0,
		       PM_VECTOR_BYTES - first_byte);
}

static enum pm_burst_end run_string(struct pm_engine *engine,
				    const struct pm_x86_instruction *instruction)
{
	size_t allowed = PM_MIN(engine->steps_left, slots_left(engine) / SLOTS_PER_STRING_STEP +
							    STRING_STEPS_PAST_WINDOW);
	size_t left = allowed;
	bool reached_memory = pm_string_instruction_run(
		instruction, engine->goes_down, &engine->stubs.registers, &engine->shadow, &left);
	engine->steps_left -= allowed - left;
	pm_timing_stall(&engine->timing, (uint32_t)(allowed - left) * SLOTS_PER_STRING_STEP);
	return reached_memory && !left ? PM_BURST_AT_LIMIT : outcome(engine, reached_memory);
}

/** The thread will read a slightly other time, which hardly ever changes its path. */
static void read_clock(uint64_t *registers, bool with_processor)
{
	unsigned processor = 0;
	uint64_t time = with_processor ? __builtin_ia32_rdtscp(&processor) : __builtin_ia32_rdtsc();
	registers[PM_X86_RAX] = (uint32_t)time;
	registers[PM_X86_RDX] = time >> 32;
	if (with_processor)
		registers[PM_X86_RCX] = processor;
}

static enum pm_burst_end execute_rare(struct pm_engine *engine,
				      const struct pm_recent_instruction *instruction)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	struct pm_register_file *registers = &engine->stubs.registers;
	switch (decoded->kind) {
	case PM_X86_NATIVE_BIT_TEST:
		return test_bit(engine, instruction->cached);
	case PM_X86_LEAVE:
		registers->general[PM_X86_RSP] = registers->general[PM_X86_RBP];
		return outcome(engine, pop(engine, &registers->general[PM_X86_RBP]));
	case PM_X86_JUMP_IF_COUNT_ZERO:
		return branch_if(engine, decoded, registers->general[PM_X86_RCX] == 0);
	case PM_X86_LOOP:
		return branch_if(engine, decoded, --registers->general[PM_X86_RCX] != 0);
	case PM_X86_MOVE_STRING:
	case PM_X86_STORE_STRING:
	case PM_X86_COMPARE_STRING:
	case PM_X86_SCAN_STRING:
		return run_string(engine, decoded);
	case PM_X86_READ_CLOCK:
		read_clock(registers->general, decoded->immediate);
		pm_timing_stall(&engine->timing, PM_AFTER_CLOCK_SLOTS);
		return PM_BURST_GOES_ON;
	case PM_X86_SET_DIRECTION:
		engine->goes_down = decoded->immediate;
		return PM_BURST_GOES_ON;
	case PM_X86_ZERO_VECTORS:
		zero_vectors(engine, decoded->immediate);
		return PM_BURST_GOES_ON;
	case PM_X86_GATHER:
		return gather(engine, decoded);
	case PM_X86_SYSTEM_CALL:
		return PM_BURST_AT_SYSTEM_CALL;
	default:
		return PM_BURST_AT_REFUSED_INSTRUCTION;
	}
}

static enum pm_burst_end execute(struct pm_engine *engine,
				 const struct pm_recent_instruction *instruction)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	uint64_t value;
	switch (decoded->kind) {
	case PM_X86_NO_OPERATION:
		return PM_BURST_GOES_ON;
	case PM_X86_NATIVE:
		return run_native(engine, instruction->cached);
	case PM_X86_MOVE:
		return outcome(engine, read_source(engine, decoded, &value) &&
					       write_destination(engine, decoded, value));
	case PM_X86_OPERATE:
		return outcome(engine, operate(engine, decoded));
	case PM_X86_LOAD_ADDRESS:
		general(engine)[decoded->destination] =
			pm_low_bytes(address_of(engine, decoded), decoded->size);
		return PM_BURST_GOES_ON;
	case PM_X86_PUSH:
		return outcome(engine, read_source(engine, decoded, &value) && push(engine, value));
	case PM_X86_POP:
		return outcome(engine,
			       pop(engine, &value) && write_destination(engine, decoded, value));
	case PM_X86_JUMP_IF:
		return branch_if(
			engine, decoded,
			condition_holds(decoded->condition, engine->stubs.registers.flags));
	case PM_X86_JUMP:
	case PM_X86_CALL:
		return jump_or_call(engine, decoded);
	case PM_X86_RETURN:
		return return_from_call(engine, decoded);
	default:
		return execute_rare(engine, instruction);
	}
}

/** False sets the shadow's `failure`. */
static bool decode(struct pm_engine *engine, struct pm_recent_instruction *out)
{
	uint64_t vaddr = engine->ip;
	bool has_room = vaddr % PM_PAGE_BYTES <= PM_PAGE_BYTES - PM_X86_COMMON_BYTES;
	const uint8_t *code = has_room ? pm_shadow_code(&engine->shadow, vaddr) : NULL;
	out->cached = NULL;
	if (code && pm_x86_decode_common(code, vaddr, &out->decoded))
		return true;
	out->cached = pm_code_cache_find(&engine->cache, &engine->shadow, &engine->stubs, vaddr);
	if (out->cached)
		out->decoded = out->cached->decoded;
	return out->cached != NULL;
}

/** The instruction at engine->ip. NULL sets the shadow's `failure`. */
static const struct pm_recent_instruction *fetch_next(struct pm_engine *engine)
{
	if (PM_UNLIKELY(engine->recent_code_version != engine->shadow.code_version)) {
		engine->recent_code_version = engine->shadow.code_version;
		/* An address that belongs to another place matches nothing. */
		memset(engine->recent_vaddrs, 0, sizeof(engine->recent_vaddrs));
		engine->recent_vaddrs[0] = UINT64_MAX;
	}
	size_t index = engine->ip / 2 % PM_RECENT_INSTRUCTIONS;
	if (engine->recent_vaddrs[index] != engine->ip && !decode(engine, &engine->recent[index]))
		return NULL;
	engine->recent_vaddrs[index] = engine->ip;
	return &engine->recent[index];
}

static void add_time(struct pm_engine *engine, const struct pm_x86_instruction *instruction)
{
	const struct pm_x86_timing *needs = &instruction->timing;
	uint64_t vaddr = 0;
	uint32_t miss_slots = 0;
	if (needs->loads || needs->stores) {
		vaddr = address_of(engine, instruction);
		miss_slots = pm_misses_slots(&engine->misses, &engine->shadow, engine->ip, vaddr);
	}
	pm_timing_add(&engine->timing, instruction, vaddr, miss_slots);
}

/** Returns PM_BURST_COMPLETE when the part is full, too. */
static enum pm_burst_end run_forward(struct pm_engine *engine)
{
	while (engine->steps_left) {
		engine->steps_left--;
		const struct pm_recent_instruction *instruction = fetch_next(engine);
		if (!instruction)
			return engine->shadow.failure;
		if (instruction->decoded.kind != PM_X86_REFUSED)
			add_time(engine, &instruction->decoded);
		/* A window may hold no branch at all. The next one must not be counted for it. */
		if (PM_UNLIKELY(!engine->logged_count) && !slots_left(engine))
			return PM_BURST_COMPLETE;
		engine->running_vaddr = engine->ip;
		engine->ip += instruction->decoded.length;
		enum pm_burst_end end = execute(engine, instruction);
		if (end == PM_BURST_GOES_ON)
			continue;
		if (end != PM_BURST_COMPLETE && end != PM_BURST_AT_SYSTEM_CALL)
			engine->ip = engine->running_vaddr;
		return end;
	}
	return PM_BURST_AT_LIMIT;
}

/**
 * Compilers' tools drop a sample at a function's entry, where a hardware call stack is wrong. So a
 * part with frames leaves its final calls to the next one. Returns how many those are.
 */
static size_t count_final_calls(const struct pm_engine *engine)
{
	size_t count = 0;
	size_t kept = engine->has_window ? 2 : 1; /* or the next part would get no further */
	while (count + kept < engine->logged_count && count < engine->call_count &&
	       is_call(engine->part->branches[engine->logged_count - 1 - count].type))
		count++;
	return count;
}

/**
 * The stack as it is at the last branch's target. The calls of the burst itself are known, so they
 * are right even in a prologue or a leaf without a frame; older ones come from frame pointers.
 */
static void list_frames(struct pm_engine *engine, size_t final_calls)
{
	struct pm_burst_part *part = engine->part;
	size_t count = 0;
	size_t branch_count = part->summary.branch_count;
	if (!branch_count)
		engine->frame_vaddr = general(engine)[PM_X86_RBP];
	part->frames[count++] =
		branch_count ? part->branches[branch_count - 1].to_vaddr : engine->ip;
	for (size_t i = engine->call_count - final_calls; i-- > 0 && count < PM_MAX_BURST_FRAMES;)
		part->frames[count++] = engine->calls[i].return_vaddr;
	uint64_t frame_vaddr =
		engine->call_count ? engine->calls[0].frame_vaddr : engine->frame_vaddr;
	engine->shadow.page_limit = PM_MAX_BURST_PAGES;
	struct {
		uint64_t next_vaddr;
		uint64_t return_vaddr;
	} frame;
	while (count < PM_MAX_BURST_FRAMES && frame_vaddr &&
	       pm_shadow_read(&engine->shadow, frame_vaddr, &frame, sizeof(frame)) &&
	       frame.return_vaddr) {
		part->frames[count++] = frame.return_vaddr;
		frame_vaddr = frame.next_vaddr > frame_vaddr ? frame.next_vaddr : 0;
	}
	part->summary.frame_count = (uint16_t)count;
}

static void end_part(struct pm_engine *engine, enum pm_burst_end end)
{
	uint32_t now_slots = engine->window_slots - slots_left(engine);
	size_t final_calls = engine->wants_frames ? count_final_calls(engine) : 0;
	uint32_t left_slots = engine->has_window ? slots_left(engine) : 0;
	engine->part->summary = (struct pm_burst_summary){
		.end = end == PM_BURST_COMPLETE && left_slots ? PM_BURST_GOES_ON : end,
		.branch_count = (uint16_t)(engine->logged_count - final_calls),
		.spent_slots = now_slots - engine->part_start_slots,
		.left_slots = left_slots,
		.resume_vaddr = engine->ip,
	};
	engine->part_start_slots = now_slots;
	if (engine->wants_frames)
		list_frames(engine, final_calls);
}

/** The resume flag marks an instruction that has faulted, or a string's that was interrupted. */
static bool follows_fault(struct pm_engine *engine, const struct pm_thread_state *state)
{
	const struct pm_recent_instruction *next =
		state->flags & RFLAGS_RESUME ? fetch_next(engine) : NULL;
	return next &&
	       (next->decoded.kind < PM_X86_MOVE_STRING || next->decoded.kind > PM_X86_SCAN_STRING);
}

/** A tick that is due while the kernel returns has to wait for the first instruction after that. */
static void allow_for_kernel(struct pm_engine *engine, const struct pm_burst_request *request)
{
	if (!pm_returns_from_kernel(&request->state) && !follows_fault(engine, &request->state))
		return;
	pm_timing_stall(&engine->timing,
			request->is_for_user_time ? engine->window_slots : PM_AFTER_KERNEL_SLOTS);
}

void pm_engine_start(struct pm_engine *engine, const struct pm_burst_request *request)
{
	engine->has_window = request->window_slots != 0;
	engine->window_slots = engine->has_window ?
				       (uint32_t)PM_MIN(request->window_slots, INT32_MAX) :
				       UINT32_MAX;
	engine->steps_left = engine->has_window ? engine->window_slots + INSTRUCTIONS_PAST_WINDOW :
						  (size_t)request->length * INSTRUCTIONS_PER_BRANCH;
	engine->wants_frames = request->wants_frames;
	engine->length = request->length;
	engine->ip = request->state.ip;
	engine->segment_bases[PM_X86_FS] = request->state.fs_base;
	engine->segment_bases[PM_X86_GS] = request->state.gs_base;
	engine->goes_down = request->state.flags & RFLAGS_DIRECTION;
	engine->predictor.path = 0;
	engine->call_count = engine->logged_count = engine->part_start_slots = 0;
	memset(&engine->timing, 0, sizeof(engine->timing));
	pm_code_cache_make_room(&engine->cache, &engine->stubs);
	pm_shadow_reset(&engine->shadow, request->page_limit);
	pm_stubs_load_state(&engine->stubs, &request->state);
	allow_for_kernel(engine, request);
	pm_misses_start(&engine->misses, &engine->shadow, engine->ip);
	end_part(engine, run_forward(engine));
}

void pm_engine_continue(struct pm_engine *engine)
{
	struct pm_burst_branch *branches = engine->part->branches;
	size_t dropped = engine->part->summary.branch_count - 1;
	engine->logged_count -= (uint32_t)dropped;
	memmove(branches, branches + dropped, engine->logged_count * sizeof(*branches));
	end_part(engine, run_forward(engine));
}

void pm_engine_abandon(struct pm_engine *engine)
{
	/* Frame pointers may be what led to the fault. */
	engine->frame_vaddr = engine->calls[0].frame_vaddr = 0;
	end_part(engine, PM_BURST_AT_FAULT);
}
#endif
