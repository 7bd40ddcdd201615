#include "pgo/count_contexts.h"

#include "pgo/code_lookup.h"
#include "pgo/context_walker.h"

#define WRONG_PATH 1
/* Otherwise a module has the number of its walker, counted from FIRST_WALKER. */
enum { NOT_ASKED, NOT_COUNTED, FIRST_WALKER };

/** Addresses that lie one after another in one walker's binary, or in none. */
struct window {
	uint64_t start_vaddr;
	uint64_t size;
	uint64_t start_elf_addr;
	uint32_t walker;
};

struct place {
	uint64_t elf_addr;
	uint32_t walker;
};

struct worker {
	struct pm_context_counting *counting;
	PM_VECTOR(uint32_t) modules; /* by index */
	PM_VECTOR(struct pm_context_walker) walkers;
	uint64_t hybrid_samples;
	const struct pm_event *checked_event;

	/* Of the sample at hand. */
	const struct pm_view *view;
	struct window window;
	PM_VECTOR(struct place) places; /* both ends of each branch, then the frames */
	PM_VECTOR(uint64_t) frames;
	PM_VECTOR(struct pm_taken_branch) branches;
};

struct pm_context_counts *pm_context_counting_find(const struct pm_context_counting *counting,
						   const struct pm_binary *binary)
{
	PM_VECTOR_EACH(counts, &counting->results) {
		if (counts->binary == binary)
			return counts;
	}
	return NULL;
}

void pm_context_counting_fini(struct pm_context_counting *counting)
{
	PM_VECTOR_EACH(counts, &counting->results)
		pm_context_counts_fini(counts);
	PM_VECTOR_FINI(&counting->results);
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct pm_context_counting *counting = context;
	counting->event = NULL;
	counting->origin = pm_branch_origin_of(recording->header);
	return NULL;
}

static struct pm_error *state_init(void *context, void *state)
{
	struct worker *worker = state;
	worker->counting = context;
	return NULL;
}

static void state_fini(void *state)
{
	struct worker *worker = state;
	PM_VECTOR_EACH(walker, &worker->walkers)
		pm_context_walker_fini(walker);
	PM_VECTOR_FINI(&worker->walkers);
	PM_VECTOR_FINI(&worker->modules);
	PM_VECTOR_FINI(&worker->places);
	PM_VECTOR_FINI(&worker->frames);
	PM_VECTOR_FINI(&worker->branches);
}

static struct pm_error *add_counts(struct pm_context_counting *counting,
				   const struct pm_context_counts *part)
{
	if (!pm_context_counting_find(counting, part->binary))
		PM_TRY(PM_VECTOR_PUSH(&counting->results,
				      (struct pm_context_counts){ .binary = part->binary }));
	return pm_context_counts_merge(pm_context_counting_find(counting, part->binary), part,
				       *counting->weight);
}

static struct pm_error *flush(struct pm_context_counting *counting,
			      struct pm_context_walker *walker)
{
	pthread_mutex_lock(&counting->lock);
	struct pm_error *error = add_counts(counting, &walker->counts);
	pthread_mutex_unlock(&counting->lock);
	pm_context_walker_fini(walker);
	return error;
}

static struct pm_error *find_walker(struct worker *worker, const struct pm_module *module,
				    uint32_t *out)
{
	struct pm_context_counting *counting = worker->counting;
	if (module->index >= worker->modules.count)
		PM_TRY(PM_VECTOR_RESIZE(&worker->modules, (size_t)module->index + 1));
	uint32_t *number = &worker->modules.items[module->index];
	if (*number == NOT_ASKED) {
		struct pm_binary *binary = NULL;
		pthread_mutex_lock(&counting->lock);
		struct pm_error *error = counting->choose(counting->context, module, &binary);
		pthread_mutex_unlock(&counting->lock);
		PM_TRY(error);
		uint32_t i = 0;
		while (i < worker->walkers.count &&
		       worker->walkers.items[i].counts.binary != binary)
			i++;
		if (binary && i == worker->walkers.count)
			PM_TRY(PM_VECTOR_PUSH(
				&worker->walkers,
				(struct pm_context_walker){ { binary }, counting->depth }));
		*number = binary ? FIRST_WALKER + i : NOT_COUNTED;
	}
	*out = *number;
	return NULL;
}

static struct pm_error *open_window(struct worker *worker, uint64_t vaddr)
{
	const struct pm_mapping *mapping = pm_view_find(worker->view, vaddr);
	struct window *window = &worker->window;
	*window = (struct window){ vaddr, 1, 0, NOT_COUNTED };
	if (!mapping)
		return NULL;
	uint32_t walker;
	PM_TRY(find_walker(worker, mapping->module, &walker));
	if (walker == NOT_COUNTED) {
		window->start_vaddr = mapping->start_vaddr;
		window->size = mapping->end_vaddr - mapping->start_vaddr;
		return NULL;
	}
	struct pm_binary *binary = worker->walkers.items[walker - FIRST_WALKER].counts.binary;
	uint64_t elf_addr;
	if (!pm_binary_locate(binary, mapping->module, pm_mapping_offset(mapping, vaddr),
			      &elf_addr))
		return NULL;
	/* A mapping may hold parts of several segments or sections, but a function lies in one. */
	const struct pm_symbol *function = pm_binary_symbol_at(binary, elf_addr);
	if (!function)
		return NULL;
	uint64_t before = PM_MIN(elf_addr - function->elf_addr, vaddr - mapping->start_vaddr);
	uint64_t after =
		PM_MIN(function->elf_addr + function->size - elf_addr, mapping->end_vaddr - vaddr);
	*window = (struct window){ vaddr - before, before + after, elf_addr - before, walker };
	return NULL;
}

static struct pm_error *add_place(struct worker *worker, uint64_t vaddr)
{
	const struct window *window = &worker->window;
	if (vaddr - window->start_vaddr >= window->size)
		PM_TRY(open_window(worker, vaddr));
	return PM_VECTOR_PUSH(&worker->places,
			      (struct place){ vaddr - window->start_vaddr + window->start_elf_addr,
					      window->walker });
}

static bool is_on_wrong_path(const struct pm_branch *branch)
{
	return (branch->flags >> PM_BRANCH_SPECULATION_SHIFT & 3) == WRONG_PATH;
}

static struct pm_error *place_branches(struct worker *worker, const struct pm_sample *sample)
{
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		struct pm_branch branch = pm_sample_branch(sample, i);
		if (!branch.from_vaddr && !branch.to_vaddr)
			break;
		if (is_on_wrong_path(&branch))
			continue;
		PM_TRY(add_place(worker, branch.from_vaddr));
		PM_TRY(add_place(worker, branch.to_vaddr));
	}
	return NULL;
}

/**
 * The return address of a leaf without a frame, if the branches go back to the call that entered
 * it and the chain goes on from its caller. Otherwise 0.
 */
static struct pm_error *find_leaf_return(struct worker *worker, const struct pm_item *item,
					 uint64_t *out_vaddr)
{
	*out_vaddr = 0;
	const struct place *from = worker->places.items;
	for (size_t i = 0; i < worker->branches.count; i++, from += 2) {
		struct pm_branch branch = pm_sample_branch(item->sample, i);
		if (from->walker < FIRST_WALKER || is_on_wrong_path(&branch))
			break;
		struct pm_flow flow = pm_binary_flow(
			worker->walkers.items[from->walker - FIRST_WALKER].counts.binary,
			from->elf_addr);
		if (flow.kind == PM_FLOW_OTHER)
			continue;
		bool has_frame = false;
		if (flow.kind == PM_FLOW_CALL)
			PM_TRY(pm_item_has_frame_at(item, branch.from_vaddr, &has_frame));
		*out_vaddr = has_frame ? branch.from_vaddr + flow.size : 0;
		break;
	}
	return NULL;
}

/** A gap has no address, and so ends every context that reaches it. */
static struct pm_error *place_frames(struct worker *worker, const struct pm_item *item)
{
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(item, &stack));
	uint64_t leaf_return_vaddr = 0;
	if (stack->depth > 2 && pm_frame_is_remark(&stack->frames[1]))
		PM_TRY(find_leaf_return(worker, item, &leaf_return_vaddr));
	size_t first = worker->places.count;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct pm_frame *frame = &stack->frames[i];
		if (i == 1 && leaf_return_vaddr && leaf_return_vaddr == frame[1].vaddr)
			continue;
		if (!frame->is_inferred)
			PM_TRY(add_place(worker, i == 1 && leaf_return_vaddr ? leaf_return_vaddr :
									       frame->vaddr));
	}
	return PM_VECTOR_RESIZE(&worker->frames, worker->places.count - first);
}

static uint64_t address_for(const struct place *place, uint32_t walker)
{
	return place->walker == walker ? place->elf_addr : PM_ELSEWHERE;
}

static struct pm_error *walk(struct worker *worker, uint32_t number)
{
	const struct place *place = worker->places.items;
	bool is_touched = false;
	PM_VECTOR_EACH(branch, &worker->branches) {
		branch->from_elf_addr = address_for(place++, number);
		branch->to_elf_addr = address_for(place++, number);
		is_touched |= (branch->from_elf_addr & branch->to_elf_addr) != PM_ELSEWHERE;
	}
	if (!is_touched)
		return NULL;
	PM_VECTOR_EACH(frame, &worker->frames)
		*frame = address_for(place++, number);
	struct pm_context_walker *walker = &worker->walkers.items[number - FIRST_WALKER];
	const struct pm_hybrid_sample sample = { worker->frames.items, worker->frames.count,
						 worker->branches.items, worker->branches.count };
	PM_TRY(pm_context_walker_add(walker, &sample));
	return pm_context_walker_is_full(walker) ? flush(worker->counting, walker) : NULL;
}

static struct pm_error *check_event(struct worker *worker, const struct pm_event *event)
{
	struct pm_context_counting *counting = worker->counting;
	pthread_mutex_lock(&counting->lock);
	if (!counting->event)
		counting->event = event;
	const struct pm_event *first = counting->event;
	pthread_mutex_unlock(&counting->lock);
	worker->checked_event = event;
	if (pm_events_are_alike(first->name, event->name))
		return NULL;
	return pm_error_new(PM_EREFUSED,
			    "%s and %s both have branch stacks, but --context counts one event; "
			    "choose it with --event",
			    first->name, event->name);
}

static struct pm_error *count_sample(void *state, const struct pm_item *item)
{
	struct worker *worker = state;
	if (!pm_sample_branch_count(item->sample))
		return NULL;
	if (item->event != worker->checked_event)
		PM_TRY(check_event(worker, item->event));
	if (pm_branches_are_filtered(item->event) ||
	    !pm_event_samples(item->event, PM_SAMPLE_CALLCHAIN) ||
	    !pm_view_space(item->view, item->sample->mode))
		return NULL;
	worker->hybrid_samples++;
	worker->view = item->view;
	worker->window.size = worker->places.count = 0;
	PM_TRY(place_branches(worker, item->sample));
	PM_TRY(PM_VECTOR_RESIZE(&worker->branches, worker->places.count / 2));
	PM_TRY(place_frames(worker, item));
	uint64_t weight =
		pm_burst_weight(worker->counting->origin, item->event, item->sample->period);
	for (; weight; weight--) {
		for (uint32_t i = 0; i < worker->walkers.count; i++)
			PM_TRY(walk(worker, FIRST_WALKER + i));
	}
	return NULL;
}

static struct pm_error *state_merge(void *context, void *state)
{
	struct pm_context_counting *counting = context;
	struct worker *worker = state;
	PM_VECTOR_EACH(walker, &worker->walkers)
		PM_TRY(flush(counting, walker));
	counting->hybrid_samples = pm_saturating_add(
		counting->hybrid_samples,
		pm_saturating_multiply(worker->hybrid_samples, *counting->weight));
	return NULL;
}

struct pm_consumer pm_count_contexts(struct pm_context_counting *counting)
{
	return (struct pm_consumer){
		.context = counting,
		.start = start,
		.trace_uses = PM_TRACE_FOR_BRANCH_STACKS,
		.state_size = sizeof(struct worker),
		.state_init = state_init,
		.sample = count_sample,
		.state_merge = state_merge,
		.state_fini = state_fini,
	};
}
