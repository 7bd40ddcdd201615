#include "resolve/unwinder.h"

#include "resolve/jit_cuts.h"
#include "resolve/unwind_cache.h"
#include "resolve/unwind_generated.h"
#include "resolve/unwind_red_zone.h"
#include "resolve/unwind_skim.h"
#include "resolve/unwind_tally.h"

/* How far past the top of a stack the rule of its first function may look for a caller. */
#define ROOT_FRAME_SLACK 32
/* A read further above the stack pointer than a default stack is large is on another stack. */
#define LARGEST_STACK (8 * PM_MIB)
/* A mapping that ends further up than this may be a heap, with a coroutine's stack in it. */
#define LARGEST_MEASURED_STACK (256 * PM_KIB)
#define DEFAULT_DUMP_SIZE 8192
#define MAPPINGS_TO_ASK 64

struct pm_unwinder {
	enum pm_architecture architecture;
	struct pm_unwind_tally tally;
	struct pm_unwind_stop stop;
	struct pm_unwind_cache cache;
	struct pm_generated_unwinder generated;
	pm_code_namer *name_code; /* may be NULL */
	void *name_context;
	struct pm_skim_rules skim_rules;
};

/** Where a walk first skimmed. */
struct bookmark {
	struct pm_unwind_walk walk;
	const struct pm_mapping *mapping;
	size_t depth; /* 0 while all registers are followed */
};

/* The unwinding of one sample. */
struct trace {
	struct pm_unwind_walk walk;
	const struct pm_sample *sample;
	const struct pm_space *space;
	const struct pm_mapping *mapping; /* of the newest frame */
	enum pm_unwind_end end;
};

struct pm_error *pm_unwinder_new(struct pm_binaries *binaries, struct pm_unwind_rules *rules,
				 enum pm_architecture architecture, struct pm_unwinder **out)
{
	struct pm_unwinder *unwinder = calloc(1, sizeof(*unwinder));
	PM_TRY_ALLOC(unwinder);
	unwinder->architecture = architecture;
	unwinder->cache.files.binaries = binaries;
	unwinder->cache.rules = rules;
	*out = unwinder;
	return NULL;
}

void pm_unwinder_free(struct pm_unwinder *unwinder)
{
	if (unwinder)
		pm_unwind_cache_fini(&unwinder->cache);
	free(unwinder);
}

void pm_unwinder_use_jitdumps(struct pm_unwinder *unwinder, pm_code_namer *name, void *context)
{
	unwinder->name_code = name;
	unwinder->name_context = context;
}

/** The recorded architecture, or else that of a binary among the process's first mappings. */
static enum pm_architecture find_architecture(struct pm_unwinder *unwinder,
					      const struct pm_space *space)
{
	const struct pm_mapping *mapping = NULL;
	enum pm_architecture found = unwinder->architecture;
	for (int tries = 0; found == PM_ARCH_UNKNOWN && tries < MAPPINGS_TO_ASK; tries++) {
		mapping = pm_space_next(space, mapping ? mapping->end_vaddr : 0);
		if (!mapping)
			break;
		if (mapping->is_executable)
			found = pm_unwind_cache_architecture(&unwinder->cache, mapping->module);
	}
	return found;
}

static struct pm_frame *push_frame(const struct trace *trace, uint64_t vaddr,
				   bool is_return_address, struct pm_stack *stack)
{
	const struct pm_mapping *mapping = trace->mapping;
	struct pm_frame *frame = &stack->frames[stack->depth++];
	*frame = (struct pm_frame){
		.vaddr = vaddr,
		.offset = (mapping ? pm_mapping_offset(mapping, vaddr) : vaddr) - is_return_address,
		.module = mapping ? mapping->module : NULL,
		.mode = pm_mode_is_guest(trace->sample->mode) ? PM_MODE_GUEST_USER : PM_MODE_USER,
		.is_return_address = is_return_address,
		.is_unwound = true,
	};
	return frame;
}

static inline bool enter_code(struct trace *trace, uint64_t vaddr)
{
	if (PM_LIKELY(pm_mapping_holds(trace->mapping, vaddr)))
		return true;
	const struct pm_mapping *mapping = pm_space_find(trace->space, vaddr);
	if (!mapping || !mapping->is_executable)
		return false;
	trace->mapping = mapping;
	return true;
}

static uint64_t low_bits(uint64_t value, unsigned count)
{
	return value & ((UINT64_C(1) << count) - 1);
}

/*
 * Finds the code that *@vaddr leads back to. A word that leads to none is stack data, which must
 * not become a frame. On AArch64 a signature fills the bits above an address, and no recording
 * says how many those are: each width that Linux offers is tried, while the stack fits in it.
 */
static inline bool enter_caller_code(struct trace *trace, uint64_t *vaddr)
{
	static const uint8_t address_widths[] = { 52, 48, 47, 42, 39, 36 };
	/* An emulator's trampoline starts its page, so the byte before it is in another mapping. */
	if (PM_UNLIKELY(*vaddr % PM_SMALLEST_PAGE == 0) &&
	    pm_unwind_walk_is_at_signal_frame(&trace->walk))
		trace->walk.is_interrupted = true;
	bool is_return_address = !trace->walk.is_interrupted;
	if (PM_LIKELY(enter_code(trace, *vaddr - is_return_address)))
		return true;
	if (trace->walk.layout->architecture != PM_ARCH_AARCH64)
		return false;
	for (size_t i = 0; i < PM_COUNTOF(address_widths); i++) {
		uint64_t plain = low_bits(*vaddr, address_widths[i]);
		if (low_bits(trace->walk.state.stack_vaddr, 56) >> address_widths[i])
			break;
		if (enter_code(trace, plain - is_return_address)) {
			*vaddr = plain;
			return true;
		}
	}
	return false;
}

/** Why a step failed. */
static enum pm_unwind_end explain_failure(const struct trace *trace, enum pm_unwind_rule_kind kind)
{
	const struct pm_cfi_state *state = &trace->walk.state;
	uint64_t frame_pointer;
	if (kind == PM_RULE_FRAME_POINTER && !trace->walk.is_interrupted &&
	    pm_cfi_register(state, trace->walk.layout->frame_pointer, &frame_pointer) &&
	    !frame_pointer && trace->mapping->module->kind == PM_MODULE_FILE)
		return PM_UNWIND_COMPLETE;
	if (!state->missed_vaddr)
		return PM_UNWIND_NO_RULE;
	if (kind == PM_RULE_FULL_ROW && pm_unwind_missed_red_zone(state))
		return PM_UNWIND_RED_ZONE;
	if (state->missed_vaddr - state->stack_vaddr > LARGEST_STACK)
		return kind == PM_RULE_FRAME_POINTER ? PM_UNWIND_NO_RULE : PM_UNWIND_NOT_COPIED;
	if (state->stack_size && state->stack_size >= trace->sample->user_stack_capacity)
		return PM_UNWIND_DUMP_TOO_SMALL;
	/*
	 * The kernel's copy stopped at a page that is absent. Had a call written its return address
	 * there, it would be present: so this is the top of the stack.
	 */
	uint64_t top = state->stack_vaddr + state->stack_size;
	bool is_top = state->stack_size && top % PM_SMALLEST_PAGE == 0 &&
		      state->missed_vaddr - top < ROOT_FRAME_SLACK;
	return is_top ? PM_UNWIND_COMPLETE : PM_UNWIND_NOT_COPIED;
}

static struct pm_error *step_by_row(struct pm_unwinder *unwinder, struct trace *trace,
				    struct pm_frame *frame, bool *out_moved)
{
	struct pm_unwind_walk *walk = &trace->walk;
	const struct pm_cfi_row *row;
	PM_TRY(pm_unwind_cache_row(&unwinder->cache, walk->layout, frame, &row));
	if (!row) {
		trace->end = PM_UNWIND_NO_BINARY;
		return NULL;
	}
	if (row->is_signal_frame)
		pm_frame_make_exact(frame);
	*out_moved = pm_unwind_step_by_row(walk, row);
	if (*out_moved || frame->is_return_address || !pm_unwind_missed_red_zone(&walk->state))
		return NULL;
	struct pm_unwind_site site = pm_unwind_cache_site(&unwinder->cache, walk->layout, frame);
	*out_moved = site.binary &&
		     pm_unwind_restore_red_zone(&site, frame->vaddr, row, &walk->state) &&
		     pm_unwind_step_by_row(walk, row);
	return NULL;
}

/** Moves the walk from @frame to its caller, or sets trace->end. */
static inline struct pm_error *step(struct pm_unwinder *unwinder, struct trace *trace,
				    struct pm_frame *frame, const struct pm_unwind_rule *rule)
{
	struct pm_unwind_walk *walk = &trace->walk;
	bool moved = false;
	if (PM_LIKELY(rule->kind == PM_RULE_OFFSETS)) {
		moved = pm_unwind_step_by_offsets(walk, rule);
	} else if (rule->kind == PM_RULE_FULL_ROW) {
		PM_TRY(step_by_row(unwinder, trace, frame, &moved));
	} else if (rule->kind == PM_RULE_SIGNAL_CONTEXT ||
		   (rule->kind == PM_RULE_FRAME_POINTER &&
		    pm_unwind_walk_is_at_signal_frame(walk))) {
		pm_frame_make_exact(frame);
		moved = pm_unwind_step_over_signal(walk,
						   &walk->layout->trampolines[rule->trampoline]);
	} else if (rule->kind == PM_RULE_FRAME_POINTER) {
		if (unwinder->name_code)
			PM_TRY(unwinder->name_code(unwinder->name_context, frame));
		moved = pm_unwind_step_generated(&unwinder->generated, &unwinder->cache, walk,
						 frame);
	} else if (rule->kind == PM_RULE_OUTERMOST) {
		trace->end = PM_UNWIND_COMPLETE;
	} else if (rule->kind == PM_RULE_PLANTED) {
		pm_frame_make_exact(frame);
		trace->end = PM_UNWIND_COMPLETE;
	} else if (rule->kind == PM_RULE_OTHER_STACK) {
		trace->end = PM_UNWIND_NOT_COPIED;
	} else if (rule->kind == PM_RULE_NO_BINARY) {
		trace->end = PM_UNWIND_NO_BINARY;
	}
	if (PM_UNLIKELY(!moved) && trace->end == PM_UNWIND_GOES_ON)
		trace->end = explain_failure(trace, rule->kind);
	return NULL;
}

/** Adds the caller of the last frame, which has @rule, or sets trace->end. */
static struct pm_error *add_caller(struct pm_unwinder *unwinder, struct trace *trace,
				   const struct pm_unwind_rule *rule, struct pm_stack *stack)
{
	struct pm_unwind_walk *walk = &trace->walk;
	struct pm_unwind_stop *stop = &unwinder->stop;
	/* A step that fails may have changed these. */
	stop->stack_vaddr = walk->registers[walk->layout->stack_pointer];
	stop->has_frame_vaddr =
		pm_cfi_register(&walk->state, walk->layout->frame_pointer, &stop->frame_vaddr);
	PM_TRY(step(unwinder, trace, &stack->frames[stack->depth - 1], rule));
	if (trace->end != PM_UNWIND_GOES_ON)
		return NULL;
	uint64_t vaddr = walk->registers[walk->layout->program_counter];
	if (!vaddr && !walk->is_interrupted)
		trace->end = PM_UNWIND_COMPLETE;
	else if (!enter_caller_code(trace, &vaddr))
		trace->end = PM_UNWIND_NO_RULE;
	else if (stack->depth >= PM_MAX_STACK_DEPTH - 1) /* leaves room for a marker */
		trace->end = PM_UNWIND_TOO_DEEP;
	else
		push_frame(trace, vaddr, !walk->is_interrupted, stack);
	return NULL;
}

static void skim(const struct pm_unwinder *unwinder, struct trace *trace, struct bookmark *bookmark,
		 struct pm_stack *stack)
{
	if (!bookmark->depth) {
		bookmark->walk = trace->walk;
		bookmark->mapping = trace->mapping;
		bookmark->depth = stack->depth;
	}
	pm_skim(&unwinder->skim_rules, trace->space, &trace->mapping, &trace->walk, stack);
}

/** If a frame needs the registers that skimming has lost, the walk goes back and does without. */
static struct pm_error *add_callers(struct pm_unwinder *unwinder, struct trace *trace,
				    struct pm_stack *stack)
{
	const struct pm_register_layout *layout = unwinder->stop.layout = trace->walk.layout;
	struct bookmark bookmark;
	bookmark.depth = 0;
	for (bool may_skim = true; trace->end == PM_UNWIND_GOES_ON;) {
		if (may_skim && pm_skim_can_start(&unwinder->skim_rules, &trace->walk))
			skim(unwinder, trace, &bookmark, stack);
		const struct pm_frame *frame = &stack->frames[stack->depth - 1];
		const struct pm_unwind_rule *rule;
		PM_TRY(pm_unwind_cache_rule(&unwinder->cache, layout, frame, &rule));
		if (may_skim && bookmark.depth && !pm_skim_serves(layout, rule)) {
			trace->walk = bookmark.walk;
			trace->mapping = bookmark.mapping;
			stack->depth = bookmark.depth;
			may_skim = false;
			continue;
		}
		if (may_skim)
			pm_skim_rules_add(&unwinder->skim_rules, layout, frame, rule);
		PM_TRY(add_caller(unwinder, trace, rule, stack));
	}
	return NULL;
}

/** Recordings with stack dumps also have the data mappings, so the stack's top is mostly known. */
static uint64_t estimate_stack_size(const struct trace *trace)
{
	const struct pm_cfi_state *state = &trace->walk.state;
	const struct pm_mapping *mapping = pm_space_find(trace->space, state->stack_vaddr);
	uint64_t at_least = state->missed_vaddr - state->stack_vaddr + state->word_size;
	uint64_t to_top = mapping ? mapping->end_vaddr - state->stack_vaddr : 0;
	if (to_top >= at_least &&
	    (to_top <= LARGEST_MEASURED_STACK || strcmp(mapping->module->path, "[stack]") == 0))
		return to_top;
	return PM_MAX(2 * at_least, DEFAULT_DUMP_SIZE);
}

/** Early in an exec a process has nothing but its stack. */
static bool has_code(const struct pm_space *space)
{
	const struct pm_mapping *mapping = pm_space_next(space, 0);
	for (int tries = 0; mapping && !mapping->is_executable && tries < MAPPINGS_TO_ASK; tries++)
		mapping = pm_space_next(space, mapping->end_vaddr);
	return mapping != NULL;
}

static struct pm_error *follow(struct pm_unwinder *unwinder, struct trace *trace,
			       struct pm_stack *stack)
{
	const struct pm_registers *registers = &trace->sample->user_registers;
	enum pm_architecture architecture = find_architecture(unwinder, trace->space);
	const struct pm_register_layout *layout =
		pm_register_layout(architecture, registers->abi == PM_ABI_32_BIT);
	uint64_t vaddr;
	bool has_leaf = layout && stack->depth < PM_MAX_STACK_DEPTH &&
			pm_registers_get(registers, layout->perf_program_counter, &vaddr);
	if (has_leaf) {
		trace->mapping = pm_space_find(trace->space, vaddr);
		push_frame(trace, vaddr, false, stack);
	}
	if (!layout) {
		trace->end = has_code(trace->space) ? PM_UNWIND_NO_BINARY : PM_UNWIND_UNMAPPED;
	} else if (!layout->word_size) {
		trace->end = PM_UNWIND_UNSUPPORTED;
		unwinder->tally.unsupported =
			PM_MAX(unwinder->tally.unsupported, layout->architecture);
	} else if (!has_leaf || !trace->mapping || !trace->mapping->is_executable) {
		trace->end = PM_UNWIND_UNMAPPED;
	} else if (!pm_unwind_walk_start(&trace->walk, layout, trace->sample)) {
		trace->end = PM_UNWIND_NO_RULE;
	} else {
		return add_callers(unwinder, trace, stack);
	}
	return NULL;
}

struct pm_error *pm_unwinder_unwind(struct pm_unwinder *unwinder, const struct pm_space *space,
				    const struct pm_sample *sample, struct pm_stack *stack)
{
	static const enum pm_stack_end stack_ends[PM_UNWIND_END_COUNT] = {
		[PM_UNWIND_COMPLETE] = PM_STACK_COMPLETE,
		[PM_UNWIND_DUMP_TOO_SMALL] = PM_STACK_DUMP_EXHAUSTED,
		[PM_UNWIND_NOT_COPIED] = PM_STACK_DUMP_EXHAUSTED,
		[PM_UNWIND_RED_ZONE] = PM_STACK_NO_UNWIND_INFO,
		[PM_UNWIND_NO_BINARY] = PM_STACK_NO_UNWIND_INFO,
		[PM_UNWIND_NO_RULE] = PM_STACK_NO_UNWIND_INFO,
		[PM_UNWIND_UNMAPPED] = PM_STACK_NO_UNWIND_INFO,
		[PM_UNWIND_TOO_DEEP] = PM_STACK_DEPTH_LIMIT,
		[PM_UNWIND_UNSUPPORTED] = PM_STACK_UNSUPPORTED,
	};
	struct trace trace; /* its walk is too large to clear for every sample */
	trace.sample = sample;
	trace.space = space;
	trace.mapping = NULL;
	trace.end = PM_UNWIND_GOES_ON;
	unwinder->stop.layout = NULL;
	pm_unwind_cache_thin_out(&unwinder->cache);
	PM_TRY(follow(unwinder, &trace, stack));
	unwinder->stop.lacks_binary = unwinder->stop.layout && trace.end == PM_UNWIND_NO_BINARY;
	stack->end = stack_ends[trace.end];
	unwinder->tally.ends[pm_stack_is_cut_in_jit(stack) ? PM_UNWIND_NO_JIT_RULE : trace.end]++;
	if (trace.end == PM_UNWIND_DUMP_TOO_SMALL)
		pm_unwind_tally_want(&unwinder->tally, sample->user_stack.size,
				     estimate_stack_size(&trace));
	return PM_MOVE(unwinder->cache.error);
}

void pm_unwinder_prefetch(const struct pm_unwinder *unwinder, const struct pm_frame *frame)
{
	if (frame->module)
		pm_prefetch(&unwinder->cache.rules->slots[pm_unwind_cache_place(frame)]);
}

struct pm_unwind_stop pm_unwinder_stop(const struct pm_unwinder *unwinder)
{
	return unwinder->stop;
}

bool pm_unwinder_is_outside(const struct pm_unwinder *unwinder, const struct pm_space *space,
			    const struct pm_sample *sample)
{
	const struct pm_registers *registers = &sample->user_registers;
	const struct pm_register_layout *layout =
		pm_register_layout(unwinder->architecture, registers->abi == PM_ABI_32_BIT);
	uint64_t vaddr;
	return layout && pm_registers_get(registers, layout->perf_program_counter, &vaddr) &&
	       !pm_space_find(space, vaddr);
}

struct pm_error *pm_unwinder_leaf_caller(struct pm_unwinder *unwinder, const struct pm_frame *leaf,
					 const struct pm_sample *sample, uint64_t *out_vaddr,
					 bool *out_found)
{
	const struct pm_register_layout *layout = pm_register_layout(PM_ARCH_AARCH64, false);
	uint64_t link;
	*out_found = false;
	if (!leaf->module || sample->user_registers.abi != PM_ABI_64_BIT ||
	    (unwinder->architecture != PM_ARCH_AARCH64 &&
	     unwinder->architecture != PM_ARCH_UNKNOWN) ||
	    !pm_registers_get(&sample->user_registers, layout->return_address, &link))
		return NULL;
	const struct pm_unwind_rule *rule;
	int64_t offset;
	pm_unwind_cache_thin_out(&unwinder->cache);
	PM_TRY(pm_unwind_cache_rule(&unwinder->cache, layout, leaf, &rule));
	if (rule->kind != PM_RULE_OFFSETS ||
	    pm_unwind_rule_saves(rule, layout, layout->return_address, &offset))
		return NULL;
	/* Programs get addresses beyond 48 bits only by asking, so what is there is a signature. */
	*out_vaddr = low_bits(link, 48);
	*out_found = *out_vaddr != 0;
	return NULL;
}

void pm_unwinder_report(struct pm_unwinder *const *unwinders, size_t count, struct pm_notes *notes)
{
	struct pm_unwind_tally sum = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (unwinders[i])
			pm_unwind_tally_add(&sum, &unwinders[i]->tally);
	}
	pm_unwind_tally_report(&sum, notes);
}
