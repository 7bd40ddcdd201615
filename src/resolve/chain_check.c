#include "resolve/chain_check.h"

/* A gap and the caller above it. */
#define MAX_INSERTED 2
/* Data may look like one frame record by chance, but hardly like this many that are linked. */
#define LINKS_TO_VERIFY 2
/* Addresses within this many bytes share a slot, since most are in one function. */
#define BRIDGE_GRAIN 512

struct check {
	struct pm_chain_checker *checker;
	struct pm_stack *stack;
	size_t at;		  /* the frame whose caller is looked for */
	unsigned links_to_verify; /* after a function that may have overwritten the frame pointer */
	bool has_ended;
};

struct pm_chain_findings {
	struct pm_frame_use_maps *maps;
	struct pm_skipped_answers skipped;
};

struct pm_error *pm_chain_findings_new(struct pm_chain_findings **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	pthread_mutex_init(&(*out)->skipped.lock, NULL);
	return pm_frame_use_maps_new(&(*out)->maps);
}

void pm_chain_findings_free(struct pm_chain_findings *findings)
{
	if (!findings)
		return;
	pm_frame_use_maps_free(findings->maps);
	pm_skipped_answers_fini(&findings->skipped);
	pthread_mutex_destroy(&findings->skipped.lock);
	free(findings);
}

struct pm_error *pm_chain_checker_new(struct pm_binaries *binaries,
				      struct pm_chain_findings *findings,
				      struct pm_chain_checker **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->uses.files.binaries = binaries;
	(*out)->uses.maps = findings->maps;
	(*out)->skipped.shared = &findings->skipped;
	return NULL;
}

void pm_chain_checker_free(struct pm_chain_checker *checker)
{
	if (!checker)
		return;
	pm_skipped_callers_fini(&checker->skipped);
	pm_frame_use_cache_fini(&checker->uses);
	free(checker);
}

static void insert(struct pm_stack *stack, size_t index, const struct pm_frame *frame)
{
	memmove(&stack->frames[index + 1], &stack->frames[index],
		(stack->depth++ - index) * sizeof(*frame));
	stack->frames[index] = *frame;
}

static bool has_room(const struct pm_stack *stack)
{
	return stack->depth + MAX_INSERTED <= PM_MAX_STACK_DEPTH;
}

static void end_here(struct check *check, enum pm_stack_end end)
{
	struct pm_stack *stack = check->stack;
	stack->depth = check->at + 1;
	stack->end = end;
	check->has_ended = true;
}

/** The chain has no more that can be the caller of the frame at hand, which must have one. */
static void cut(struct check *check)
{
	struct pm_stack *stack = check->stack;
	if (check->at + 1 < stack->depth || stack->end == PM_STACK_COMPLETE)
		stack->end = PM_STACK_BROKEN_CHAIN;
	stack->depth = check->at + 1;
	check->has_ended = true;
}

static inline bool is_in_code(const struct pm_frame *frame, const struct pm_frame *callee)
{
	/* Any small negative number on a stack passes for a marker, which changes the mode. */
	return (frame->module || frame->code) && frame->is_return_address &&
	       frame->mode == callee->mode;
}

/** A caller whose mapping was not recorded is told from garbage by the chain going on. */
static bool comes_back_to_code(const struct check *check)
{
	const struct pm_stack *stack = check->stack;
	for (size_t i = check->at + 1; i < stack->depth; i++) {
		if (is_in_code(&stack->frames[i], &stack->frames[check->at]))
			return true;
	}
	return false;
}

/** Whether a call must precede @frame: not if the kernel or a runtime put it on the stack. */
static bool needs_call(struct check *check, const struct pm_frame *frame)
{
	enum pm_frame_use use = pm_frame_use_of(&check->checker->uses, frame);
	return use != PM_FRAME_SIGNAL && use != PM_FRAME_ROOT && use != PM_FRAME_PLANTED;
}

/** The frame at hand has this @use and stands at @inner. The next one stands at @outer. */
static struct pm_error *find_skipped(struct check *check, enum pm_frame_use use,
				     const struct pm_unwind_site *inner,
				     const struct pm_unwind_site *outer, struct pm_skipped *out)
{
	struct pm_frame_use_cache *uses = &check->checker->uses;
	const struct pm_frame *frame = &check->stack->frames[check->at];
	*out = (struct pm_skipped){ PM_SKIPPED_UNKNOWN };
	if (!outer->binary)
		return NULL;
	struct pm_code_range function = { 0 };
	if (use == PM_FRAME_SIGNAL)
		function.elf_addr = PM_INNER_INTERRUPTED;
	else if (inner->binary == outer->binary)
		function = pm_frame_use_cache_function(uses, frame, inner);
	PM_TRY(pm_skipped_callers_find(&check->checker->skipped, outer, function.elf_addr, out));
	if (out->kind == PM_SKIPPED_GARBAGE && !needs_call(check, frame + 1))
		out->kind = PM_SKIPPED_UNKNOWN;
	return NULL;
}

/** Says where the caller that @skipped knows of lies, seen from the next frame. */
static void measure(const struct pm_frame *next, const struct pm_unwind_site *outer,
		    const struct pm_skipped *skipped, struct pm_bridge *bridge)
{
	bridge->kind = skipped->kind;
	if (!skipped->elf_addr)
		return;
	uint64_t wanted = skipped->elf_addr - (skipped->kind != PM_SKIPPED_FUNCTION);
	uint64_t elf_addr;
	bridge->distance = wanted - outer->elf_addr;
	/* In another segment, it would lie at another distance. */
	if (!pm_binary_module_address(outer->binary, next->module, next->offset + bridge->distance,
				      &elf_addr) ||
	    elf_addr != wanted)
		bridge->kind = PM_SKIPPED_UNKNOWN;
}

/** Lends what lies between the frame at hand and the next. */
static struct pm_error *find_bridge(struct check *check, enum pm_frame_use use,
				    const struct pm_bridge **out)
{
	static const struct pm_bridge unknown = { .kind = PM_SKIPPED_UNKNOWN };
	const struct pm_frame *frame = &check->stack->frames[check->at];
	const struct pm_frame *next = frame + 1;
	*out = &unknown;
	if (next->code)
		return NULL;
	/* Generated code and signals have in common that no function of a binary is the inner one.
	 */
	bool has_inner = !frame->code && use != PM_FRAME_SIGNAL;
	const struct pm_module *module = has_inner ? frame->module : NULL;
	uint64_t offset = has_inner ? frame->offset : use == PM_FRAME_SIGNAL;
	struct pm_bridge *slot =
		&check->checker->bridges[pm_hash_pair(offset / BRIDGE_GRAIN, next->offset) %
					 PM_BRIDGE_SLOTS];
	*out = slot;
	if (slot->inner_module == module && slot->outer_module == next->module &&
	    slot->outer_offset == next->offset && pm_code_range_holds(slot->inner, offset))
		return NULL;
	struct pm_bridge bridge = { module, next->module, { offset, 1 }, next->offset };
	const struct pm_unwind_site inner = pm_frame_use_cache_site(&check->checker->uses, frame);
	const struct pm_unwind_site outer = pm_frame_use_cache_site(&check->checker->uses, next);
	struct pm_skipped skipped;
	PM_TRY(find_skipped(check, use, &inner, &outer, &skipped));
	measure(next, &outer, &skipped, &bridge);
	/* The answer holds for the whole function: by the tables only, as symbols may overlap. */
	struct pm_code_range function = { 0 };
	if (has_inner && inner.binary)
		function = pm_cfi_find_function(inner.cfi, inner.elf_addr);
	if (function.size)
		bridge.inner =
			(struct pm_code_range){ offset - (inner.elf_addr - function.elf_addr),
						function.size };
	*slot = bridge;
	return NULL;
}

static void insert_caller(struct check *check, const struct pm_bridge *bridge)
{
	struct pm_frame caller = check->stack->frames[check->at + 1];
	caller.is_inferred = bridge->kind == PM_SKIPPED_FUNCTION;
	caller.is_return_address = !caller.is_inferred;
	caller.offset += bridge->distance;
	caller.vaddr += bridge->distance - caller.is_inferred;
	insert(check->stack, check->at + 1, &caller);
}

/** The frame at hand has no record, so the next one is not its caller. */
static struct pm_error *bridge(struct check *check, enum pm_frame_use use)
{
	struct pm_stack *stack = check->stack;
	const struct pm_bridge *found;
	PM_TRY(find_bridge(check, use, &found));
	if (use == PM_FRAME_OVERWRITTEN)
		check->links_to_verify = LINKS_TO_VERIFY;
	if (found->kind == PM_SKIPPED_GARBAGE) {
		cut(check);
	} else if (!has_room(stack)) {
		end_here(check, PM_STACK_DEPTH_LIMIT);
	} else if (found->kind != PM_SKIPPED_NONE) {
		bool has_caller = found->kind != PM_SKIPPED_UNKNOWN;
		bool has_gap = found->kind != PM_SKIPPED_ONE;
		if (has_caller)
			insert_caller(check, found);
		if (has_gap) {
			const struct pm_frame gap = pm_gap_frame(stack->frames[check->at].mode);
			insert(stack, check->at + 1, &gap);
		}
		stack->has_gap |= has_gap;
		check->at += has_caller + has_gap;
	}
	return NULL;
}

static void verify_link(struct check *check)
{
	const struct pm_frame *caller = &check->stack->frames[check->at + 1];
	const struct pm_unwind_site site = pm_frame_use_cache_site(&check->checker->uses, caller);
	check->links_to_verify--;
	if (site.binary && !pm_site_call_before(&site, pm_site_next(&site)).size &&
	    needs_call(check, caller))
		cut(check);
}

/** On AArch64 the kernel makes a record of the interrupted link register, which may be stale. */
static void drop_interrupted_link(struct check *check)
{
	struct pm_stack *stack = check->stack;
	struct pm_frame *frame = &stack->frames[check->at];
	const struct pm_unwind_site site = pm_frame_use_cache_site(&check->checker->uses, frame);
	if (!pm_layout_has_link_register(site.layout) || check->at + 1 == stack->depth)
		return;
	memmove(frame + 1, frame + 2, (--stack->depth - check->at - 1) * sizeof(*frame));
}

static __attribute__((noinline)) struct pm_error *check_unusual(struct check *check,
								enum pm_frame_use use)
{
	struct pm_stack *stack = check->stack;
	struct pm_frame *frame = &stack->frames[check->at];
	if (use == PM_FRAME_SIGNAL || use == PM_FRAME_PLANTED)
		pm_frame_make_exact(frame);
	if (use == PM_FRAME_ROOT || use == PM_FRAME_PLANTED) {
		end_here(check, PM_STACK_COMPLETE);
		return NULL;
	}
	if (use == PM_FRAME_UNKNOWN)
		return NULL;
	if (use == PM_FRAME_SIGNAL)
		drop_interrupted_link(check);
	if (check->at + 1 == stack->depth || !is_in_code(frame + 1, frame)) {
		if (use != PM_FRAME_LINKED || check->links_to_verify || !comes_back_to_code(check))
			cut(check);
		return NULL;
	}
	if (use == PM_FRAME_UNTOUCHED || use == PM_FRAME_OVERWRITTEN || use == PM_FRAME_SIGNAL)
		return bridge(check, use);
	if (check->links_to_verify)
		verify_link(check);
	return NULL;
}

/** Whether the frame at hand is linked, or may be taken to be, and its caller is in code. */
static inline bool is_plain(const struct check *check, enum pm_frame_use use)
{
	const struct pm_stack *stack = check->stack;
	const struct pm_frame *frame = &stack->frames[check->at];
	if (use == PM_FRAME_UNKNOWN)
		return true;
	return (use == PM_FRAME_LINKED || use == PM_FRAME_GENERATED) && !check->links_to_verify &&
	       check->at + 1 < stack->depth && is_in_code(frame + 1, frame);
}

/** Passes over plain frames whose caller is in the same binary, as most are. */
static inline size_t skip_linked(const struct check *check)
{
	const struct pm_frame *frames = check->stack->frames;
	const struct pm_frame *frame = frames + check->at;
	const struct pm_frame *last = frames + check->stack->depth - 1;
	const struct pm_module *module = frame->module;
	const uint8_t mode = frame->mode;
	const struct pm_frame_use_map map = pm_module_uses(&check->checker->uses, module)->map;
	if (check->links_to_verify || !frame->is_return_address)
		return check->at;
	for (uint64_t offset; frame < last && (offset = frame->offset) < map.size &&
			      frame[1].module == module && frame[1].mode == mode &&
			      frame[1].is_return_address &&
			      pm_frame_use_at_offset(&map, offset, true) == PM_FRAME_LINKED;)
		frame++;
	return (size_t)(frame - frames);
}

struct pm_error *pm_chain_check(struct pm_chain_checker *checker, struct pm_stack *stack,
				size_t first)
{
	struct check check = { checker, stack, first };
	pm_module_files_thin_out(&checker->uses.files);
	for (; check.at < stack->depth && !check.has_ended; check.at++) {
		check.at = skip_linked(&check);
		enum pm_frame_use use = pm_frame_use_of(&checker->uses, &stack->frames[check.at]);
		if (PM_UNLIKELY(!is_plain(&check, use)))
			PM_TRY(check_unusual(&check, use));
	}
	return PM_MOVE(checker->uses.error);
}

struct pm_error *pm_chain_compare_functions(struct pm_chain_checker *checker,
					    const struct pm_frame *frame,
					    const struct pm_frame *other, enum pm_likeness *out)
{
	pm_module_files_thin_out(&checker->uses.files);
	const struct pm_unwind_site site = pm_frame_use_cache_site(&checker->uses, frame);
	struct pm_code_range function = { 0 };
	if (site.binary)
		function = pm_frame_use_cache_function(&checker->uses, frame, &site);
	bool is_same = frame->module == other->module &&
		       pm_code_range_holds(function, site.elf_addr + other->offset - frame->offset);
	*out = function.size ? PM_OTHER_FUNCTION : PM_UNKNOWN_FUNCTION;
	if (is_same)
		*out = PM_SAME_FUNCTION;
	return PM_MOVE(checker->uses.error);
}

struct pm_error *pm_chain_replace_leaf(struct pm_chain_checker *checker, struct pm_stack *stack,
				       const struct pm_frame *leaf)
{
	enum pm_likeness likeness;
	PM_TRY(pm_chain_compare_functions(checker, leaf, &stack->frames[0], &likeness));
	stack->frames[0] = *leaf;
	if (likeness != PM_OTHER_FUNCTION || stack->depth == 1)
		return NULL;
	/* The function has made a call since, or else it has returned or jumped. */
	size_t caller = 1 + pm_frame_is_remark(&stack->frames[1]);
	if (caller < stack->depth)
		PM_TRY(pm_chain_compare_functions(checker, leaf, &stack->frames[caller],
						  &likeness));
	if (likeness == PM_SAME_FUNCTION) {
		stack->depth -= caller;
		memmove(&stack->frames[1], &stack->frames[caller + 1],
			(stack->depth - 1) * sizeof(*leaf));
	} else if (caller == 1 && has_room(stack)) {
		const struct pm_frame gap = pm_gap_frame(leaf->mode);
		insert(stack, 1, &gap);
	}
	return NULL;
}
