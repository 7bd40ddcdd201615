#include "record/engine/engine.h"

#ifdef __x86_64__
#include "record/engine/code_cache.h"
#include "record/engine/string_instructions.h"
#include "record/engine/taint.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

/* These bound the time for which a thread is held. */
#define INSTRUCTIONS_PER_BRANCH 256
#define SPARE_PAGES 64
#define BRANCHES_PER_PAGE 2
#define RFLAGS_DIRECTION (1 << 10)

/** A call that the burst made and has not returned from. */
struct open_call {
	uint64_t return_vaddr;
	uint64_t slot_vaddr;  /* where that is on the stack */
	uint64_t frame_vaddr; /* the caller's frame pointer */
};

struct pm_engine {
	struct pm_stubs stubs;
	struct pm_channel *channel;
	uint64_t ip; /* of the next instruction */
	uint64_t segment_bases[3];
	bool goes_down; /* the direction flag */
	bool tracks_taint;
	struct pm_x86_vector_set unknown;
	uint32_t length;
	size_t steps_left;    /* instructions, or repeats of one */
	uint64_t frame_vaddr; /* the frame pointer at the latest branch */
	size_t call_count;
	struct open_call calls[PM_MAX_BURST_LENGTH];
	struct pm_shadow shadow;
	struct pm_code_cache cache;
};

struct pm_engine *pm_engine_new(struct pm_channel *channel)
{
	struct pm_engine *engine = mmap(NULL, sizeof(*engine), PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (engine == MAP_FAILED)
		return NULL;
	engine->channel = engine->shadow.channel = channel;
	return pm_stubs_init(&engine->stubs) ? engine : NULL;
}

static uint64_t *general(struct pm_engine *engine)
{
	return engine->stubs.registers.general;
}

static uint64_t low_bytes(uint64_t value, unsigned size)
{
	return value & (UINT64_MAX >> (64 - 8 * size));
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
	if (instruction->source == PM_X86_MEMORY) {
		*out = 0;
		return pm_shadow_read(&engine->shadow, address_of(engine, instruction), out,
				      instruction->size);
	}
	*out = low_bytes(instruction->source == PM_X86_IMMEDIATE ?
				 instruction->immediate :
				 general(engine)[instruction->source],
			 instruction->size);
	return true;
}

static inline bool write_destination(struct pm_engine *engine,
				     const struct pm_x86_instruction *instruction, uint64_t value)
{
	if (instruction->destination == PM_X86_MEMORY)
		return pm_shadow_write(&engine->shadow, address_of(engine, instruction), &value,
				       instruction->size);
	general(engine)[instruction->destination] = value;
	return true;
}

static bool push(struct pm_engine *engine, uint64_t value)
{
	general(engine)[PM_X86_RSP] -= sizeof(value);
	return pm_shadow_write(&engine->shadow, general(engine)[PM_X86_RSP], &value, sizeof(value));
}

static bool pop(struct pm_engine *engine, uint64_t *out)
{
	general(engine)[PM_X86_RSP] += sizeof(*out);
	return pm_shadow_read(&engine->shadow, general(engine)[PM_X86_RSP] - sizeof(*out), out,
			      sizeof(*out));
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

static enum pm_burst_end take_branch(struct pm_engine *engine,
				     const struct pm_cached_instruction *branch, uint64_t to_vaddr,
				     unsigned type)
{
	/* Going by the stack pointer also closes the calls that a throw or a longjmp leaves. */
	while (engine->call_count &&
	       engine->calls[engine->call_count - 1].slot_vaddr < general(engine)[PM_X86_RSP])
		engine->call_count--;
	engine->frame_vaddr = general(engine)[PM_X86_RBP];
	engine->ip = to_vaddr;
	struct pm_burst *burst = &engine->channel->burst;
	burst->branches[burst->branch_count++] =
		(struct pm_burst_branch){ branch->vaddr, to_vaddr, type };
	return burst->branch_count == engine->length ? PM_BURST_COMPLETE : PM_BURST_GOES_ON;
}

static enum pm_burst_end branch_if(struct pm_engine *engine,
				   const struct pm_cached_instruction *branch, bool is_taken)
{
	return is_taken ? take_branch(engine, branch, branch->decoded.immediate, PERF_BR_COND) :
			  PM_BURST_GOES_ON;
}

static enum pm_burst_end jump_or_call(struct pm_engine *engine,
				      const struct pm_cached_instruction *branch)
{
	bool is_direct = branch->decoded.source == PM_X86_IMMEDIATE;
	uint64_t to_vaddr;
	if (!read_source(engine, &branch->decoded, &to_vaddr))
		return engine->shadow.failure;
	if (branch->decoded.kind == PM_X86_JUMP)
		return take_branch(engine, branch, to_vaddr,
				   is_direct ? PERF_BR_UNCOND : PERF_BR_IND);
	if (!push(engine, engine->ip))
		return engine->shadow.failure;
	engine->calls[engine->call_count++] =
		(struct open_call){ engine->ip, general(engine)[PM_X86_RSP],
				    general(engine)[PM_X86_RBP] };
	return take_branch(engine, branch, to_vaddr, is_direct ? PERF_BR_CALL : PERF_BR_IND_CALL);
}

static enum pm_burst_end return_from_call(struct pm_engine *engine,
					  const struct pm_cached_instruction *branch)
{
	uint64_t to_vaddr;
	if (!pop(engine, &to_vaddr))
		return engine->shadow.failure;
	general(engine)[PM_X86_RSP] += branch->decoded.immediate;
	return take_branch(engine, branch, to_vaddr, PERF_BR_RET);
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
	if (PM_UNLIKELY(engine->tracks_taint)) {
		enum pm_taint_verdict verdict =
			pm_taint_propagate(&engine->unknown, &instruction->flow, &engine->shadow,
					   vaddr, decoded->size);
		if (verdict != PM_TAINT_RUN)
			return outcome(engine, verdict == PM_TAINT_SKIP);
	}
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

static bool is_vector_unknown(const struct pm_engine *engine, unsigned number)
{
	return (engine->unknown.lows | engine->unknown.highs) >> number & 1;
}

static enum pm_burst_end gather(struct pm_engine *engine,
				const struct pm_x86_instruction *instruction)
{
	struct pm_register_file *registers = &engine->stubs.registers;
	const struct pm_x86_gather *shape = &instruction->gather;
	uint8_t *result = registers->vectors[instruction->destination];
	uint8_t *mask = registers->vectors[instruction->source];
	size_t size = instruction->size;
	if (is_vector_unknown(engine, instruction->source) ||
	    is_vector_unknown(engine, shape->index_vector))
		return PM_BURST_AT_UNKNOWN_VALUE;
	for (size_t i = 0; i < shape->count; i++) {
		uint64_t index = 0;
		memcpy(&index, registers->vectors[shape->index_vector] + i * shape->index_bytes,
		       shape->index_bytes);
		uint64_t vaddr = address_with(engine, &instruction->address,
					      (uint64_t)sign_extend(index, shape->index_bytes));
		bool is_loaded = mask[(i + 1) * size - 1] & 0x80;
		if (!is_loaded && is_vector_unknown(engine, instruction->destination))
			return PM_BURST_AT_UNKNOWN_VALUE;
		if (is_loaded && !pm_shadow_read(&engine->shadow, vaddr, result + i * size, size))
			return engine->shadow.failure;
	}
	memset(result + shape->count * size, 0, PM_VECTOR_BYTES - shape->count * size);
	memset(mask, 0, PM_VECTOR_BYTES);
	engine->unknown.lows &= ~(1U << instruction->destination);
	engine->unknown.highs &= ~(1U << instruction->destination);
	return PM_BURST_GOES_ON;
}

static void zero_vectors(struct pm_engine *engine, size_t first_byte)
{
	const uint32_t above_15 = 0xffff0000;
	for (size_t i = 0; i < 16; i++)
		memset(engine->stubs.registers.vectors[i] + first_byte, 0,
		       PM_VECTOR_BYTES - first_byte);
	engine->unknown.highs &= above_15;
	if (!first_byte)
		engine->unknown.lows &= above_15;
}

static enum pm_burst_end execute_rare(struct pm_engine *engine,
				      const struct pm_cached_instruction *instruction)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	struct pm_register_file *registers = &engine->stubs.registers;
	switch (decoded->kind) {
	case PM_X86_NATIVE_BIT_TEST:
		return test_bit(engine, instruction);
	case PM_X86_LEAVE:
		registers->general[PM_X86_RSP] = registers->general[PM_X86_RBP];
		return outcome(engine, pop(engine, &registers->general[PM_X86_RBP]));
	case PM_X86_JUMP_IF_COUNT_ZERO:
		return branch_if(engine, instruction, registers->general[PM_X86_RCX] == 0);
	case PM_X86_LOOP:
		return branch_if(engine, instruction, --registers->general[PM_X86_RCX] != 0);
	case PM_X86_MOVE_STRING:
	case PM_X86_STORE_STRING:
	case PM_X86_COMPARE_STRING:
	case PM_X86_SCAN_STRING:
		return outcome(engine,
			       pm_string_instruction_run(decoded, engine->goes_down, registers,
							 &engine->shadow, &engine->steps_left));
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
				 const struct pm_cached_instruction *instruction)
{
	const struct pm_x86_instruction *decoded = &instruction->decoded;
	uint64_t value;
	switch (decoded->kind) {
	case PM_X86_NO_OPERATION:
		return PM_BURST_GOES_ON;
	case PM_X86_NATIVE:
		return run_native(engine, instruction);
	case PM_X86_MOVE:
		return outcome(engine, read_source(engine, decoded, &value) &&
					       write_destination(engine, decoded, value));
	case PM_X86_LOAD_ADDRESS:
		general(engine)[decoded->destination] =
			low_bytes(address_of(engine, decoded), decoded->size);
		return PM_BURST_GOES_ON;
	case PM_X86_PUSH:
		return outcome(engine, read_source(engine, decoded, &value) && push(engine, value));
	case PM_X86_POP:
		return outcome(engine,
			       pop(engine, &value) && write_destination(engine, decoded, value));
	case PM_X86_JUMP_IF:
		return branch_if(
			engine, instruction,
			condition_holds(decoded->condition, engine->stubs.registers.flags));
	case PM_X86_JUMP:
	case PM_X86_CALL:
		return jump_or_call(engine, instruction);
	case PM_X86_RETURN:
		return return_from_call(engine, instruction);
	default:
		return execute_rare(engine, instruction);
	}
}

static enum pm_burst_end run_forward(struct pm_engine *engine)
{
	struct pm_cached_instruction *all = engine->cache.instructions;
	struct pm_cached_instruction *previous = &all[0];
	engine->steps_left = (size_t)engine->length * INSTRUCTIONS_PER_BRANCH;
	while (engine->steps_left) {
		engine->steps_left--;
		struct pm_cached_instruction *instruction = &all[previous->successor];
		if (instruction->vaddr != engine->ip ||
		    instruction->code_version != engine->shadow.code_version) {
			instruction = pm_code_cache_find(&engine->cache, &engine->shadow,
							 &engine->stubs, engine->ip);
			if (!instruction)
				return engine->shadow.failure;
			previous->successor = (uint32_t)(instruction - all);
		}
		engine->ip += instruction->decoded.length;
		enum pm_burst_end end = execute(engine, instruction);
		if (end != PM_BURST_GOES_ON)
			return end;
		previous = instruction;
	}
	return PM_BURST_AT_LIMIT;
}

/** Compilers' tools drop a sample at a function's entry, where a hardware call stack is wrong. */
static void take_back_final_calls(struct pm_engine *engine)
{
	struct pm_burst *burst = &engine->channel->burst;
	while (burst->branch_count > 1 && engine->call_count) {
		uint64_t type = burst->branches[burst->branch_count - 1].type;
		if (type != PERF_BR_CALL && type != PERF_BR_IND_CALL)
			return;
		burst->branch_count--;
		engine->frame_vaddr = engine->calls[--engine->call_count].frame_vaddr;
	}
}

/**
 * The stack as it is at the last branch's target. The calls of the burst itself are known, so they
 * are right even in a prologue or a leaf without a frame; older ones come from frame pointers.
 */
static void list_frames(struct pm_engine *engine)
{
	struct pm_burst *burst = &engine->channel->burst;
	size_t count = 0;
	burst->frames[count++] = burst->branches[burst->branch_count - 1].to_vaddr;
	for (size_t i = engine->call_count; i-- > 0 && count < PM_MAX_BURST_FRAMES;)
		burst->frames[count++] = engine->calls[i].return_vaddr;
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
		burst->frames[count++] = frame.return_vaddr;
		frame_vaddr = frame.next_vaddr > frame_vaddr ? frame.next_vaddr : 0;
	}
	burst->frame_count = (uint32_t)count;
}

void pm_engine_run(struct pm_engine *engine)
{
	const struct pm_burst_request *request = &engine->channel->request;
	struct pm_burst *burst = &engine->channel->burst;
	engine->length = request->length;
	engine->ip = request->state.ip;
	engine->segment_bases[PM_X86_FS] = request->state.fs_base;
	engine->segment_bases[PM_X86_GS] = request->state.gs_base;
	engine->goes_down = request->state.flags & RFLAGS_DIRECTION;
	engine->tracks_taint = request->state.lacks_vectors;
	memset(&engine->unknown, engine->tracks_taint ? 0xff : 0, sizeof(engine->unknown));
	engine->call_count = 0;
	pm_code_cache_make_room(&engine->cache, &engine->stubs);
	pm_shadow_reset(&engine->shadow, SPARE_PAGES + engine->length / BRANCHES_PER_PAGE);
	pm_stubs_load_state(&engine->stubs, &request->state);
	burst->branch_count = burst->frame_count = 0;
	burst->end = run_forward(engine);
	if (request->wants_frames && burst->branch_count) {
		take_back_final_calls(engine);
		list_frames(engine);
	}
}
#endif
