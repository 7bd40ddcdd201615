#include "resolve/resolver.h"

#include "perfdata/unwound_chain.h"

/* The kernel's perf_event_max_stack, for files whose attr does not state it. */
#define DEFAULT_MAX_CHAIN 127

enum jit_verdict { JIT_UNDECIDED, JIT_NEVER, JIT_POSSIBLE };

/** Adds the frames of one part of a stack. Neighbours mostly share a mapping. */
struct builder {
	struct pm_stack *stack;
	uint64_t layout;
	const struct pm_space *space;
	const struct pm_mapping *last;
	enum pm_cpu_mode mode;
	bool trusts_data_addresses;
	bool shows_gaps; /* of a chain that was unwound before it was stored */
	struct pm_resolver *resolver;
	bool may_have_jit_frames;
};

void pm_resolver_fini(struct pm_resolver *resolver)
{
	PM_VECTOR_FINI(&resolver->jit_verdicts);
}

static enum pm_cpu_mode mode_for(const struct pm_view *view, bool is_kernel)
{
	if (view->is_guest)
		return is_kernel ? PM_MODE_GUEST_KERNEL : PM_MODE_GUEST_USER;
	return is_kernel ? PM_MODE_KERNEL : PM_MODE_USER;
}

static bool is_user(unsigned mode)
{
	return mode == PM_MODE_USER || mode == PM_MODE_GUEST_USER;
}

static enum pm_cpu_mode settle_mode(const struct pm_view *view, enum pm_cpu_mode mode,
				    uint64_t vaddr)
{
	if (mode != PM_MODE_UNKNOWN)
		return mode;
	return mode_for(view,
			!pm_space_find(view->user, vaddr) && pm_space_find(view->kernel, vaddr));
}

/** The space of a part of a stack that starts at @vaddr. */
static const struct pm_space *space_for(const struct pm_view *view, enum pm_cpu_mode mode,
					uint64_t vaddr)
{
	const struct pm_space *space = pm_view_space(view, mode);
	if (view->before_exec && mode == mode_for(view, false) && !pm_space_find(space, vaddr))
		return view->before_exec;
	return space;
}

static void start_part(struct builder *builder, const struct pm_view *view, enum pm_cpu_mode mode,
		       uint64_t vaddr)
{
	builder->mode = settle_mode(view, mode, vaddr);
	builder->space = space_for(view, builder->mode, vaddr);
	builder->layout = view->layout;
	builder->last = NULL;
}

static inline bool is_known_as_compiled(const struct pm_resolver *resolver,
					const struct pm_module *module)
{
	return module->index < resolver->jit_verdicts.count &&
	       resolver->jit_verdicts.items[module->index] == JIT_NEVER;
}

/** The stacks of a JIT go back and forth between many mappings. */
static inline const struct pm_mapping *find_mapping(const struct builder *builder, uint64_t vaddr)
{
	uint64_t layout = builder->layout;
	struct pm_found_mapping *found =
		&builder->resolver
			 ->found[((vaddr >> 18) ^ (vaddr >> 40) ^ layout << 4) % PM_FOUND_MAPPINGS];
	if (found->layout == layout && found->space == builder->space &&
	    pm_mapping_holds(found->mapping, vaddr))
		return found->mapping;
	const struct pm_mapping *mapping = pm_space_find(builder->space, vaddr);
	if (mapping)
		*found = (struct pm_found_mapping){ layout, builder->space, mapping };
	return mapping;
}

/* Field by field: a frame that is built whole and then copied stalls on its own stores. */
static inline void place(struct builder *builder, uint64_t vaddr, bool is_return_address,
			 struct pm_frame *out)
{
	uint64_t inside = vaddr - is_return_address;
	const struct pm_mapping *mapping = builder->last;
	if (!mapping || !pm_mapping_holds(mapping, inside)) {
		mapping = find_mapping(builder, inside);
		/* A chain that was walked without frame pointers picks up pointers to data. */
		if (mapping && is_return_address && !mapping->is_executable &&
		    !builder->trusts_data_addresses)
			mapping = NULL;
		builder->last = mapping;
		builder->may_have_jit_frames |=
			builder->mode == PM_MODE_USER &&
			!(mapping && is_known_as_compiled(builder->resolver, mapping->module));
	}
	out->vaddr = vaddr;
	out->offset = mapping ? pm_mapping_offset(mapping, inside) : inside;
	out->module = mapping ? mapping->module : NULL;
	out->code = NULL;
	out->mode = (uint8_t)builder->mode;
	out->is_return_address = is_return_address;
	out->is_unwound = false;
	out->is_inferred = false;
}

static inline void push(struct builder *builder, uint64_t vaddr, bool is_return_address)
{
	struct pm_stack *stack = builder->stack;
	if (PM_LIKELY(stack->depth < PM_MAX_STACK_DEPTH))
		place(builder, vaddr, is_return_address, &stack->frames[stack->depth++]);
	else
		stack->end = PM_STACK_DEPTH_LIMIT;
}

static enum pm_cpu_mode mode_of_marker(const struct pm_view *view, uint64_t marker)
{
	switch (marker) {
	case PM_CONTEXT_KERNEL:
		return mode_for(view, true);
	case PM_CONTEXT_USER:
		return mode_for(view, false);
	case PM_CONTEXT_GUEST_KERNEL:
		return PM_MODE_GUEST_KERNEL;
	case PM_CONTEXT_GUEST_USER:
		return PM_MODE_GUEST_USER;
	default:
		return PM_MODE_HYPERVISOR; /* which is to say: in no space that we know */
	}
}

/** Takes the addresses from @first on that lie in the last frame's mapping, and says how many. */
static inline size_t push_neighbours(const struct builder *builder, const struct pm_words *chain,
				     size_t first, bool are_return_addresses)
{
	const struct pm_mapping *mapping = builder->last;
	if (!mapping || chain->swap || mapping->start_vaddr >= PM_CONTEXT_FIRST - 1)
		return 0;
	struct pm_stack *stack = builder->stack;
	const uint64_t start_vaddr = mapping->start_vaddr + are_return_addresses;
	const uint64_t size =
		PM_MIN(mapping->end_vaddr, PM_CONTEXT_FIRST - 1) - mapping->start_vaddr;
	const uint64_t start_offset = mapping->offset;
	const struct pm_frame like = { .module = mapping->module,
				       .mode = (uint8_t)builder->mode,
				       .is_return_address = are_return_addresses };
	const uint8_t *words = chain->bytes + 8 * first;
	struct pm_frame *frames = stack->frames + stack->depth;
	size_t most = PM_MIN(chain->count - first, PM_MAX_STACK_DEPTH - stack->depth);
	size_t count = 0;
	for (; count < most; count++) {
		uint64_t vaddr = pm_load_u64(words + 8 * count, false);
		if (vaddr - start_vaddr >= size)
			break;
		frames[count] = like;
		frames[count].vaddr = vaddr;
		frames[count].offset = vaddr - start_vaddr + start_offset;
	}
	stack->depth += count;
	return count;
}

static void push_gap(struct builder *builder)
{
	struct pm_stack *stack = builder->stack;
	if (stack->depth < PM_MAX_STACK_DEPTH)
		stack->frames[stack->depth++] = pm_gap_frame((uint8_t)builder->mode);
	stack->has_gap = true;
}

/** Returns how many addresses @chain has. The first of each part is exact; the rest are returns. */
static size_t add_chain(const struct pm_resolver *resolver, struct builder *builder,
			const struct pm_words *chain, enum pm_cpu_mode mode)
{
	size_t addresses = 0;
	bool starts_part = true;
	for (size_t i = 0; i < chain->count; i++) {
		uint64_t vaddr = pm_words_at(chain, i);
		if (PM_UNLIKELY(vaddr >= PM_CONTEXT_FIRST)) {
			if (vaddr == PM_CONTEXT_USER_DEFERRED)
				break; /* a cookie follows, not an address */
			mode = mode_of_marker(resolver->view, vaddr);
			starts_part = true;
			continue;
		}
		if (starts_part)
			start_part(builder, resolver->view, mode, vaddr);
		if (starts_part && builder->shows_gaps && pm_chain_has_gap_before(chain, i)) {
			push_gap(builder);
			starts_part = false;
		}
		push(builder, vaddr, !starts_part && !resolver->chains_are_adjusted);
		starts_part = false;
		size_t neighbours =
			push_neighbours(builder, chain, i + 1, !resolver->chains_are_adjusted);
		addresses += 1 + neighbours;
		i += neighbours;
	}
	return addresses;
}

/** The index of the first user frame, or the depth when there is none. */
static size_t user_part(const struct pm_stack *stack)
{
	size_t index = 0;
	while (index < stack->depth && !is_user(stack->frames[index].mode))
		index++;
	return index;
}

static void insert(struct builder *builder, size_t index, uint64_t vaddr, bool is_return_address)
{
	struct pm_stack *stack = builder->stack;
	stack->depth = PM_MIN(stack->depth + 1, PM_MAX_STACK_DEPTH);
	if (index >= stack->depth)
		return;
	memmove(&stack->frames[index + 1], &stack->frames[index],
		(stack->depth - index - 1) * sizeof(*stack->frames));
	place(builder, vaddr, is_return_address, &stack->frames[index]);
}

/** The hardware's stack of calls: each entry's source is a call instruction, not a return. */
static void add_hardware_calls(const struct pm_resolver *resolver, struct builder *builder,
			       bool as_recorded)
{
	const struct pm_sample *sample = resolver->sample;
	struct pm_stack *stack = builder->stack;
	size_t first_user = user_part(stack);
	/* The newest entry's target is only the start of the function that was running. */
	uint64_t leaf_vaddr = pm_sample_branch(sample, 0).to_vaddr;
	if (!as_recorded && is_user(sample->mode))
		leaf_vaddr = sample->ip;
	else if (!as_recorded && first_user < stack->depth)
		leaf_vaddr = stack->frames[first_user].vaddr;
	stack->depth = first_user;
	stack->end = PM_STACK_COMPLETE;
	start_part(builder, resolver->view, mode_for(resolver->view, false), leaf_vaddr);
	push(builder, leaf_vaddr, false);
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		uint64_t call_vaddr = pm_sample_branch(sample, i).from_vaddr;
		if (call_vaddr)
			push(builder, call_vaddr, false);
	}
}

/** Sets the verdict on @module, if it has none yet. */
static struct pm_error *judge_module(struct pm_resolver *resolver, const struct pm_module *module)
{
	if (module->index >= resolver->jit_verdicts.count)
		PM_TRY(PM_VECTOR_RESIZE(&resolver->jit_verdicts, module->index + 1));
	uint8_t *verdict = &resolver->jit_verdicts.items[module->index];
	if (*verdict == JIT_UNDECIDED)
		*verdict = pm_jit_may_name(module) ? JIT_POSSIBLE : JIT_NEVER;
	return NULL;
}

static struct pm_error *name_jit_frames(struct pm_resolver *resolver, struct pm_frame *frames,
					size_t count)
{
	static const struct pm_module none = { 0 };
	const struct pm_module *compiled = &none; /* the last module that no JIT can own */
	for (struct pm_frame *frame = frames; frame < frames + count; frame++) {
		const struct pm_module *module = frame->module;
		if (PM_LIKELY(module == compiled) || frame->mode != PM_MODE_USER || frame->code)
			continue;
		if (module)
			PM_TRY(judge_module(resolver, module));
		if (module && resolver->jit_verdicts.items[module->index] == JIT_NEVER)
			compiled = module;
		else
			PM_TRY(pm_jit_lookup(resolver->jit, resolver->view, module,
					     frame->vaddr - frame->is_return_address,
					     resolver->sample->who.time_ns, &resolver->span,
					     &frame->code));
	}
	return NULL;
}

static struct pm_error *name_unwound_frame(void *context, struct pm_frame *frame)
{
	return name_jit_frames(context, frame, 1);
}

static struct pm_error *add_unwound(struct pm_resolver *resolver, struct pm_stack *stack)
{
	const struct pm_view *view = resolver->view;
	const struct pm_sample *sample = resolver->sample;
	size_t first = stack->depth;
	bool is_old_program =
		view->before_exec && pm_unwinder_is_outside(resolver->unwinder, view->user, sample);
	pm_unwinder_use_jitdumps(resolver->unwinder, name_unwound_frame, resolver);
	PM_TRY(pm_unwinder_unwind(resolver->unwinder,
				  is_old_program ? view->before_exec : view->user, sample, stack));
	for (size_t i = first; view->is_guest && i < stack->depth; i++)
		stack->frames[i].mode = PM_MODE_GUEST_USER;
	return NULL;
}

/** A leaf that keeps its return address in the link register has no frame record yet. */
static struct pm_error *add_leaf_caller(const struct pm_resolver *resolver, struct builder *builder,
					bool *out_found)
{
	struct pm_stack *stack = builder->stack;
	size_t leaf = user_part(stack);
	if (leaf == stack->depth)
		return NULL;
	uint64_t vaddr;
	PM_TRY(pm_unwinder_leaf_caller(resolver->unwinder, &stack->frames[leaf], resolver->sample,
				       &vaddr, out_found));
	if (!*out_found)
		return NULL;
	/* Some tables tell late of a record. Only in a recursion is the same address due twice. */
	const struct pm_frame *next = &stack->frames[leaf + 1];
	bool is_there = leaf + 1 < stack->depth && next->vaddr == vaddr;
	enum pm_likeness likeness = PM_UNKNOWN_FUNCTION;
	if (is_there && resolver->checker)
		PM_TRY(pm_chain_compare_functions(resolver->checker, next - 1, next, &likeness));
	if (!is_there || likeness == PM_SAME_FUNCTION) {
		start_part(builder, resolver->view, mode_for(resolver->view, false), vaddr);
		insert(builder, leaf + 1, vaddr, true);
	}
	return NULL;
}

/**
 * The chain starts where the interrupt came, which for a precise event is later than the sample's
 * own address, and may even be in the kernel.
 */
static struct pm_error *put_sample_first(struct pm_resolver *resolver, struct builder *builder)
{
	const struct pm_sample *sample = resolver->sample;
	struct pm_stack *stack = builder->stack;
	if (stack->depth && (stack->frames[0].vaddr == sample->ip || !sample->ip))
		return NULL;
	start_part(builder, resolver->view, sample->mode, sample->ip);
	size_t skid = is_user(builder->mode) ? user_part(stack) : 0;
	stack->depth -= skid;
	memmove(stack->frames, stack->frames + skid, stack->depth * sizeof(*stack->frames));
	if (!stack->depth || stack->frames[0].mode != builder->mode) {
		insert(builder, 0, sample->ip, false);
		return name_jit_frames(resolver, stack->frames, 1);
	}
	struct pm_frame leaf;
	place(builder, sample->ip, false, &leaf);
	PM_TRY(name_jit_frames(resolver, &leaf, 1));
	if (resolver->checker && is_user(builder->mode))
		return pm_chain_replace_leaf(resolver->checker, stack, &leaf);
	stack->frames[0] = leaf;
	return NULL;
}

/** Returns whether the kernel cut one of the sample's chains. */
static bool add_chains(const struct pm_resolver *resolver, struct builder *builder)
{
	const struct pm_sample *sample = resolver->sample;
	const struct pm_attr *attr = &resolver->event->attr;
	size_t addresses = add_chain(resolver, builder, &sample->callchain, sample->mode);
	size_t deferred = resolver->deferred.count ?
				  add_chain(resolver, builder, &resolver->deferred,
					    mode_for(resolver->view, false)) :
				  0;
	size_t limit = attr->max_stack ? attr->max_stack : DEFAULT_MAX_CHAIN;
	return limit > 1 && (addresses == limit || deferred == limit);
}

static void read_cut_mark(struct pm_resolver *resolver)
{
	static const enum pm_stack_end ends[] = {
		[PM_CHAIN_BEYOND_COPY] = PM_STACK_DUMP_EXHAUSTED,
		[PM_CHAIN_NO_UNWIND_INFO] = PM_STACK_NO_UNWIND_INFO,
		[PM_CHAIN_TOO_DEEP] = PM_STACK_DEPTH_LIMIT,
	};
	struct pm_stack *stack = &resolver->stack;
	enum pm_chain_cut cut = pm_chain_cut_of(&resolver->sample->callchain);
	stack->is_chain_cut = cut != PM_CHAIN_WHOLE;
	if (stack->is_chain_cut)
		stack->end = ends[cut];
}

/** @sure_callers of the innermost user frame have been found by other means. */
static struct pm_error *check_chain(struct pm_resolver *resolver, size_t sure_callers)
{
	struct pm_stack *stack = &resolver->stack;
	size_t first = user_part(stack);
	if (first == stack->depth)
		return NULL;
	PM_TRY(pm_chain_check(resolver->checker, stack, first + sure_callers));
	stack->is_chain_cut = stack->end == PM_STACK_BROKEN_CHAIN;
	resolver->traits = PM_TRAIT_LINKED | pm_chain_traits_of(stack);
	return NULL;
}

/** Gives the stack its user frames, or makes those of its chain true, and names JIT code. */
static struct pm_error *finish_user_part(struct pm_resolver *resolver, struct builder *builder,
					 enum pm_stack_form form)
{
	const struct pm_sample *sample = resolver->sample;
	const struct pm_attr *attr = &resolver->event->attr;
	struct pm_stack *stack = builder->stack;
	bool has_registers = resolver->unwinder && sample->user_registers.abi != PM_ABI_NONE;
	bool is_linked = false;
	bool has_leaf_caller = false;
	if ((attr->branch_sample_type & PM_BRANCH_CALL_STACK) && pm_sample_branch_count(sample)) {
		add_hardware_calls(resolver, builder, form != PM_STACK_WHOLE);
	} else if (pm_attr_has_unwound_chains(attr)) {
		if (builder->shows_gaps)
			read_cut_mark(resolver);
		if (builder->shows_gaps && form != PM_STACK_AS_RECORDED)
			resolver->traits = PM_TRAIT_UNWOUND | pm_chain_traits_of(stack);
	} else if (has_registers && (attr->sample_type & PM_SAMPLE_STACK_USER) &&
		   user_part(stack) == stack->depth) {
		PM_TRY(add_unwound(resolver, stack));
	} else {
		if (has_registers && !(attr->sample_type & PM_SAMPLE_STACK_USER))
			PM_TRY(add_leaf_caller(resolver, builder, &has_leaf_caller));
		is_linked = !resolver->chains_are_adjusted;
	}
	if (builder->may_have_jit_frames || has_registers)
		PM_TRY(name_jit_frames(resolver, stack->frames, stack->depth));
	if (is_linked && resolver->checker && form != PM_STACK_AS_RECORDED)
		PM_TRY(check_chain(resolver, has_leaf_caller));
	return NULL;
}

void pm_resolver_count(struct pm_resolver *resolver, unsigned traits)
{
	if (traits & PM_TRAIT_LINKED)
		pm_chain_tally_count(&resolver->linked_chains, traits);
	if (traits & PM_TRAIT_UNWOUND)
		pm_chain_tally_count(&resolver->unwound_chains, traits);
	resolver->chains_at_limit += (traits & PM_TRAIT_AT_LIMIT) != 0;
	resolver->jit_cuts.stacks++;
	if (PM_UNLIKELY(traits & PM_TRAIT_CUT_IN_JIT))
		pm_jit_cuts_count(&resolver->jit_cuts, resolver->view);
}

struct pm_error *pm_resolver_stack(struct pm_resolver *resolver, enum pm_stack_form form)
{
	const struct pm_sample *sample = resolver->sample;
	struct pm_stack *stack = &resolver->stack;
	bool has_registers = resolver->unwinder && sample->user_registers.abi != PM_ABI_NONE;
	struct builder builder = {
		.resolver = resolver,
		.stack = stack,
		.trusts_data_addresses = form == PM_STACK_AS_RECORDED ||
					 (form == PM_STACK_AS_PRINTED && !resolver->checker),
		.shows_gaps = pm_attr_has_unwound_chains(&resolver->event->attr) &&
			      (resolver->checker || form == PM_STACK_AS_RECORDED),
	};
	resolver->traits = 0;
	resolver->span = (struct pm_jit_span){ 0, UINT64_MAX };
	stack->depth = 0;
	stack->end = PM_STACK_COMPLETE;
	stack->is_chain_cut = stack->has_gap = false;
	bool is_at_limit = add_chains(resolver, &builder);
	if (is_at_limit)
		stack->end = PM_STACK_DEPTH_LIMIT;
	PM_TRY(finish_user_part(resolver, &builder, form));
	if (is_at_limit && stack->end == PM_STACK_DEPTH_LIMIT)
		resolver->traits |= PM_TRAIT_AT_LIMIT;
	if (pm_stack_is_cut_in_jit(stack))
		resolver->traits |= PM_TRAIT_CUT_IN_JIT;
	if (form != PM_STACK_AS_RECORDED || has_registers)
		pm_resolver_count(resolver, resolver->traits);
	else
		resolver->chains_at_limit += (resolver->traits & PM_TRAIT_AT_LIMIT) != 0;
	return form == PM_STACK_WHOLE ? put_sample_first(resolver, &builder) : NULL;
}

struct pm_error *pm_resolver_place(struct pm_resolver *resolver, uint64_t vaddr,
				   enum pm_cpu_mode mode, struct pm_frame *out)
{
	struct builder builder = { .resolver = resolver };
	start_part(&builder, resolver->view, mode, vaddr);
	place(&builder, vaddr, false, out);
	return name_jit_frames(resolver, out, 1);
}

void pm_resolver_place_coming(struct pm_resolver *resolver, const struct pm_view *view,
			      uint64_t vaddr, struct pm_frame *out)
{
	struct builder builder = { .resolver = resolver };
	start_part(&builder, view, mode_for(view, false), vaddr);
	place(&builder, vaddr, false, out);
	if (resolver->unwinder)
		pm_unwinder_prefetch(resolver->unwinder, out);
}

enum pm_first_frame pm_resolver_place_first(struct pm_resolver *resolver,
					    const struct pm_view *view,
					    const struct pm_words *chain, struct pm_frame *out)
{
	struct builder builder = { .resolver = resolver };
	uint64_t vaddr = pm_words_at(chain, 1);
	start_part(&builder, view, mode_of_marker(view, pm_words_at(chain, 0)), vaddr);
	place(&builder, vaddr, false, out);
	if (builder.last && !builder.last->is_executable)
		return PM_FIRST_IN_DATA;
	bool may_bear = resolver->checker &&
			pm_frame_use_if_mapped(&resolver->checker->uses, out) > PM_FRAME_LINKED;
	return may_bear ? PM_FIRST_MAY_BEAR : PM_FIRST_PLAIN;
}

/** Replaces @frame as put_sample_first() does. *@out_bears is set if that may change callers. */
static struct pm_error *take_sampled_leaf(struct pm_resolver *resolver, struct pm_frame *frame,
					  bool *out_bears)
{
	const struct pm_frame first = *frame;
	PM_TRY(pm_resolver_place(resolver, resolver->sample->ip, resolver->sample->mode, frame));
	enum pm_likeness likeness = PM_UNKNOWN_FUNCTION;
	if (resolver->checker && frame->mode == first.mode && is_user(first.mode))
		PM_TRY(pm_chain_compare_functions(resolver->checker, frame, &first, &likeness));
	*out_bears |= frame->mode != first.mode || likeness == PM_OTHER_FUNCTION;
	return NULL;
}

struct pm_error *pm_resolver_leaf(struct pm_resolver *resolver, struct pm_frame *frame,
				  struct pm_leaf_bearing *out)
{
	const struct pm_sample *sample = resolver->sample;
	uint64_t first_vaddr = frame->vaddr;
	bool is_compiled = frame->module && is_known_as_compiled(resolver, frame->module);
	if (!is_compiled && frame->mode == PM_MODE_USER) {
		PM_TRY(name_jit_frames(resolver, frame, 1));
		is_compiled = frame->module && is_known_as_compiled(resolver, frame->module);
	}
	enum pm_frame_use use = PM_FRAME_UNKNOWN;
	if (resolver->checker && is_user(frame->mode) && !resolver->chains_are_adjusted &&
	    !pm_attr_has_unwound_chains(&resolver->event->attr)) {
		use = pm_frame_use_of(&resolver->checker->uses, frame);
		PM_TRY(PM_MOVE(resolver->checker->uses.error));
	}
	/* A stack that is cut right at its leaf is counted by whether that is generated code. */
	bool is_generated =
		frame->mode == PM_MODE_USER && (frame->code || (frame->module && !is_compiled));
	bool bears = use != PM_FRAME_UNKNOWN && use != PM_FRAME_LINKED && use != PM_FRAME_GENERATED;
	if (sample->ip && sample->ip != first_vaddr)
		PM_TRY(take_sampled_leaf(resolver, frame, &bears));
	*out = (struct pm_leaf_bearing){ (unsigned)frame->mode << 8 | use << 2 | is_generated << 1 |
						 bears,
					 bears ? first_vaddr : 0, bears ? frame->vaddr : 0 };
	return NULL;
}
