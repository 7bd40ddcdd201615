/* Counts a recording into a report. Each worker fills a table, and adds it in when it is full. */

#include "base/parallel.h"
#include "inspect/data_source.h"
#include "inspect/header_text.h"
#include "inspect/report/report.h"
#include "inspect/tracepoints/tracepoints.h"
#include "object/binary.h"
#include "perfdata/off_cpu.h"
#include "resolve/frame_cache.h"

#define VIEW_CACHE_SIZE 256
#define MAX_TABLE_BYTES (8 * PM_MIB)

#define SAMPLE_KEYS "comm,dso,symbol"
#define BRANCH_KEYS "comm,dso_from,symbol_from,symbol_to,cycles"
#define MEMORY_KEYS                                                                               \
	"local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat," \
	"local_p_stage_cyc"

/** The places of one address: an entry of the frame cache. */
struct known_frame {
	const struct pm_place *place; /* as the sample's own address */
	uint32_t self;		      /* the id of that place */
	uint32_t count;
	uint32_t links[]; /* its places within a call chain, inlined functions first */
};

struct known_view {
	uint64_t serial;
	uint32_t comm;
	bool is_taken;
};

struct counter {
	struct pm_report *report;
	const struct pm_item *item;
	struct pm_perf_namer namer;
	struct pm_tracepoints *tracepoints;
	struct pm_buffer text;
	uint32_t parent;			 /* of the item */
	PM_VECTOR(struct pm_stack_count) totals; /* by event */

	struct pm_interner contexts;
	PM_VECTOR(uint32_t) context_ids; /* the report's */
	PM_VECTOR(uint32_t) key;	 /* a struct pm_report_stack */
	struct pm_interner stacks;
	PM_VECTOR(struct pm_stack_count) counts;

	struct known_view views[VIEW_CACHE_SIZE];
	struct pm_frame_cache frames;
};

static struct pm_error *choose_mode(struct pm_report *report, uint64_t sampled,
				    bool has_branch_history)
{
	const struct pm_report_options *options = &report->options;
	struct pm_sort_order chosen = { 0 };
	PM_TRY(pm_report_chosen_keys(options, &chosen));
	bool wants_branches = options->branch_mode == PM_CHOSEN_ON ||
			      pm_sort_order_has(&chosen, PM_KEY_BRANCH_FROM) ||
			      pm_sort_order_has(&chosen, PM_KEY_BRANCH_TO) ||
			      pm_sort_order_has(&chosen, PM_KEY_BRANCH_FLAGS);
	if (wants_branches && (options->is_memory_mode || options->branch_mode == PM_CHOSEN_OFF))
		return pm_error_new(
			PM_EUSAGE,
			"-b and the branch keys go with neither --mem-mode nor --no-branch-stack");
	if (wants_branches && !(sampled & PM_SAMPLE_BRANCH_STACK))
		return pm_error_new(PM_EEMPTY, "no event has branch stacks; record with `perf "
					       "record -b` or `perfmill record --branches`");
	if (options->is_memory_mode && !(sampled & PM_SAMPLE_DATA_SRC))
		return pm_error_new(PM_EEMPTY, "no event has data sources for --mem-mode; record "
					       "with `perf mem record` or `perf record -d -W`");
	if (options->is_memory_mode)
		report->mode = PM_REPORT_MEMORY;
	else if (wants_branches || (has_branch_history && options->branch_mode == PM_UNCHOSEN))
		report->mode = PM_REPORT_BRANCHES;
	for (size_t i = 0; i < chosen.count; i++) {
		const char *flag;
		uint64_t needed = pm_sort_key_needs(chosen.keys[i], &flag);
		if (needed && !(sampled & needed))
			pm_notes_add(report->recording->notes, PM_NOTE_WARNING,
				     "no event has the key %s; perf record stores it with %s",
				     chosen.keys[i]->name, flag);
	}
	return NULL;
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct pm_report *report = context;
	const struct pm_header *header = recording->header;
	report->recording = recording;
	report->architecture = header->architecture;
	uint64_t sampled = 0;
	bool has_branch_history = false;
	bool has_only_tracepoints = true;
	PM_VECTOR_EACH(entry, &header->events) {
		const struct pm_attr *attr = &(*entry)->attr;
		sampled |= attr->sample_type |
			   (pm_event_has_callchains(*entry) ? PM_SAMPLE_CALLCHAIN : 0);
		has_branch_history |= (attr->sample_type & PM_SAMPLE_BRANCH_STACK) &&
				      !(attr->branch_sample_type & PM_BRANCH_CALL_STACK);
		has_only_tracepoints &=
			attr->type == PM_EVENT_TRACEPOINT || pm_event_is_dummy(*entry);
	}
	PM_TRY(pm_selection_check(&report->options.selection, sampled & PM_SAMPLE_CPU));
	PM_TRY(choose_mode(report, sampled, has_branch_history));
	const char *keys = report->mode == PM_REPORT_BRANCHES		     ? BRANCH_KEYS :
			   report->mode == PM_REPORT_MEMORY		     ? MEMORY_KEYS :
			   has_only_tracepoints && (sampled & PM_SAMPLE_RAW) ? "trace" :
									       SAMPLE_KEYS;
	PM_TRY(pm_report_settle(report, keys, sampled & PM_SAMPLE_CALLCHAIN));
	return pm_sort_order_has(&report->order, PM_KEY_SOCKET) ?
		       pm_machine_facts_init(&report->machine, header) :
		       NULL;
}

static void counter_fini(void *state)
{
	struct counter *counter = state;
	pm_perf_namer_fini(&counter->namer);
	pm_tracepoints_free(counter->tracepoints);
	pm_buffer_fini(&counter->text);
	PM_VECTOR_FINI(&counter->totals);
	pm_interner_fini(&counter->contexts);
	PM_VECTOR_FINI(&counter->context_ids);
	PM_VECTOR_FINI(&counter->key);
	pm_interner_fini(&counter->stacks);
	PM_VECTOR_FINI(&counter->counts);
	pm_frame_cache_fini(&counter->frames);
}

static struct pm_error *counter_init(void *context, void *state)
{
	struct pm_report *report = context;
	struct counter *counter = state;
	counter->report = report;
	counter->namer = pm_perf_namer(report->recording->binaries, &report->options.naming);
	return pm_tracepoints_new(report->recording->header, pm_perf_namer_kernel_function,
				  &counter->namer, &counter->tracepoints);
}

/** Appends a struct known_frame to @entry. The report is locked. */
static struct pm_error *add_places(struct counter *counter, enum pm_key_subject subject,
				   struct pm_place_facts *facts, size_t links,
				   struct pm_buffer *entry)
{
	struct pm_report *report = counter->report;
	struct known_frame known = { .count = (uint32_t)links };
	PM_TRY(pm_report_place(report, subject, facts, &known.self));
	known.place = pm_report_place_at(report, known.self);
	pm_buffer_bytes(entry, &known, sizeof(known));
	for (size_t level = 0; level < links; level++) {
		uint32_t id;
		pm_perf_namer_select(&counter->namer, level, &facts->name);
		PM_TRY(pm_report_place(report, subject, facts, &id));
		pm_buffer_bytes(entry, &id, sizeof(id));
	}
	pm_buffer_fill(entry, 0, links % 2 * sizeof(uint32_t)); /* to align the next entry */
	return NULL;
}

static struct pm_error *find_sizes(struct pm_binaries *binaries, const struct pm_view *view,
				   const struct pm_frame *frame, struct pm_place_facts *facts)
{
	const struct pm_module *module = frame->module;
	if (!module || module->kind > PM_MODULE_VDSO)
		return NULL;
	struct pm_found_binary found;
	uint64_t elf_addr;
	const struct pm_mapping *mapping = pm_view_find(view, frame->vaddr);
	facts->object_size = mapping ? mapping->end_vaddr - mapping->start_vaddr : 0;
	PM_TRY(pm_binaries_find(binaries, module, &found));
	if (!found.binary ||
	    !pm_binary_module_address(found.binary, module, frame->offset, &elf_addr))
		return NULL;
	const struct pm_symbol *symbol = pm_binary_symbol_at(found.binary, elf_addr);
	facts->symbol_size = symbol ? symbol->size : 0;
	return NULL;
}

static struct pm_error *learn_frame(struct counter *counter, enum pm_key_subject subject,
				    const struct pm_frame *frame, struct pm_buffer *entry)
{
	struct pm_report *report = counter->report;
	bool is_in_chains = subject == PM_KEY_CODE && (report->has_children || report->has_graphs);
	bool shows_inlines = is_in_chains && !report->options.naming.hides_inlines;
	bool shows_lines =
		(is_in_chains && report->options.graph.shows_lines) ||
		(report->aspects[subject] & (1U << PM_ASPECT_LINE | 1U << PM_ASPECT_FILE));
	unsigned details =
		(shows_inlines ? PM_DETAIL_INLINES : 0) | (shows_lines ? PM_DETAIL_LINE : 0);
	struct pm_place_facts facts = { .mode = pm_frame_is_remark(frame) ? PM_MODE_UNKNOWN :
									    frame->mode };
	PM_TRY(pm_perf_namer_name(&counter->namer, frame, details, &facts.name));
	if (subject == PM_KEY_DATA)
		PM_TRY(pm_perf_namer_add_variable(&counter->namer, frame, &facts.name));
	if (report->aspects[subject] & (1U << PM_ASPECT_SYMBOL_SIZE | 1U << PM_ASPECT_OBJECT_SIZE))
		PM_TRY(find_sizes(report->recording->binaries, counter->item->view, frame, &facts));
	facts.start = facts.name.offset - facts.name.distance;
	if (subject == PM_KEY_DATA)
		facts.name.offset = frame->vaddr;
	size_t links = is_in_chains ? counter->namer.stack.depth : 0;
	return PM_LOCKED(&report->lock, add_places(counter, subject, &facts, links, entry));
}

/** Lends *out until the next call. */
static inline struct pm_error *find_frame(struct counter *counter, enum pm_key_subject subject,
					  const struct pm_frame *frame,
					  const struct known_frame **out)
{
	struct pm_frame_cache *cache = &counter->frames;
	const struct pm_frame_key key = pm_frame_key(frame, counter->item->view->pid, subject);
	struct pm_frame_slot *slot;
	if (!pm_frame_cache_find(cache, &key, &slot)) {
		PM_TRY(learn_frame(counter, subject, frame, pm_frame_cache_start(cache)));
		PM_TRY(pm_frame_cache_add(cache, key, slot));
	}
	*out = pm_frame_cache_entry(cache, slot);
	return NULL;
}

static struct pm_error *learn_view(struct pm_report *report, const struct pm_view *view,
				   struct known_view *known)
{
	known->serial = view->serial;
	known->is_taken =
		pm_filter_takes_thread(&report->options.threads, view->pid, view->tid, view->comm);
	/* Views are numbered as they arise, so the highest has the last name. */
	if (pm_sort_order_has(&report->order, PM_KEY_THREAD))
		PM_TRY(pm_report_name_thread(report, PM_KEY_THREAD, view->tid, view->comm,
					     view->serial));
	if (pm_sort_order_has(&report->order, PM_KEY_PROCESS))
		PM_TRY(pm_report_name_thread(report, PM_KEY_PROCESS, view->pid, view->process_comm,
					     view->serial));
	return pm_report_text(report, view->comm, &known->comm);
}

static struct known_view *view_of(struct counter *counter)
{
	return &counter->views[counter->item->view->serial % VIEW_CACHE_SIZE];
}

static uint64_t number_of(const struct pm_report *report, const struct pm_item *item,
			  const struct pm_sort_key *key, const struct pm_branch *branch)
{
	const struct pm_sample *sample = item->sample;
	struct pm_weights weights = pm_sample_weights(item->record->event, sample);
	switch (key->subject) {
	case PM_KEY_THREAD:
		return (uint32_t)item->view->tid;
	case PM_KEY_PROCESS:
		return (uint32_t)item->view->pid;
	case PM_KEY_CPU:
		return (uint32_t)sample->who.cpu;
	case PM_KEY_SOCKET:
		return (size_t)sample->who.cpu < report->machine.cpus.count ?
			       (uint32_t)report->machine.cpus.items[sample->who.cpu].socket :
			       UINT32_MAX;
	case PM_KEY_TIME:
		return sample->who.time_ns - sample->who.time_ns % report->options.time_quantum_ns;
	case PM_KEY_DATA_ADDRESS:
		return sample->data_vaddr & ~(uint64_t)key->detail;
	case PM_KEY_TRANSACTION:
		return sample->transaction;
	case PM_KEY_CGROUP_ID:
		return sample->cgroup;
	case PM_KEY_BRANCH_FLAGS:
		return branch->flags & key->detail;
	case PM_KEY_DATA_SOURCE:
		return sample->data_source & pm_data_source_mask(key->detail);
	case PM_KEY_WEIGHT:
		return weights.access;
	case PM_KEY_INSTRUCTION_LATENCY:
		return weights.instruction;
	case PM_KEY_STAGE_CYCLES:
		return weights.stage;
	case PM_KEY_PHYSICAL_ADDRESS:
		return sample->physical_address;
	case PM_KEY_DATA_PAGE_SIZE:
		return sample->data_page_size;
	default:
		return sample->code_page_size;
	}
}

static struct pm_error *address_cell(struct counter *counter, const struct pm_sort_key *key,
				     const struct pm_branch *branch, uint32_t *out)
{
	const struct pm_item *item = counter->item;
	struct pm_frame frame;
	const struct known_frame *known;
	if (key->subject == PM_KEY_DATA)
		PM_TRY(pm_item_place(item, item->sample->data_vaddr, item->sample->mode, &frame));
	else
		PM_TRY(pm_item_place(item,
				     key->subject == PM_KEY_BRANCH_FROM ? branch->from_vaddr :
									  branch->to_vaddr,
				     PM_MODE_UNKNOWN, &frame));
	PM_TRY(find_frame(counter, key->subject, &frame, &known));
	*out = known->place->cells[key->detail];
	return NULL;
}

/** Sets `parent` to the cell of the sample's parent, or to 0 if it has none. */
static struct pm_error *find_parent(struct counter *counter)
{
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(counter->item, &stack));
	counter->parent = 0;
	for (size_t i = 0; i < stack->depth && !counter->parent; i++) {
		const struct known_frame *known;
		PM_TRY(find_frame(counter, PM_KEY_CODE, &stack->frames[i], &known));
		counter->parent = known->place->cells[PM_ASPECT_PARENT];
	}
	return NULL;
}

static struct pm_error *cell_of(struct counter *counter, const struct pm_sort_key *key,
				const struct pm_branch *branch, uint32_t *out)
{
	const struct pm_item *item = counter->item;
	struct pm_report *report = counter->report;
	switch (key->subject) {
	case PM_KEY_CODE:
		*out = 0; /* it differs along the stack, so it is no part of the context */
		return NULL;
	case PM_KEY_COMM:
		*out = view_of(counter)->comm;
		return NULL;
	case PM_KEY_PARENT:
		*out = counter->parent;
		return *out ? NULL :
			      PM_LOCKED(&report->lock, pm_report_text(report, "[other]", out));
	case PM_KEY_CGROUP:
		return PM_LOCKED(&report->lock,
				 pm_report_text(report, *item->cgroup ? item->cgroup : "N/A", out));
	case PM_KEY_TRACE:
		counter->text.size = 0;
		if (item->event == item->record->event)
			PM_TRY(pm_tracepoints_put(counter->tracepoints, item->event,
						  item->sample->raw, &counter->text));
		return PM_LOCKED(&report->lock,
				 pm_report_text(report,
						counter->text.size ?
							pm_buffer_string(&counter->text) :
							"N/A",
						out));
	default:
		return address_cell(counter, key, branch, out);
	}
}

static struct pm_error *find_context(struct counter *counter, const struct pm_branch *branch,
				     uint32_t *out)
{
	struct pm_report *report = counter->report;
	uint64_t context[PM_MAX_SORT_KEYS + 1];
	context[0] = counter->item->event->index;
	for (size_t i = 0; i < report->order.count; i++) {
		const struct pm_sort_key *key = report->order.keys[i];
		uint32_t cell = 0;
		if (!pm_sort_key_is_number(key))
			PM_TRY(cell_of(counter, key, branch, &cell));
		context[i + 1] = pm_sort_key_is_number(key) ?
					 number_of(report, counter->item, key, branch) :
					 cell;
	}
	uint32_t id;
	size_t size = pm_report_context_size(report);
	PM_TRY(pm_interner_add(&counter->contexts, context, size, &id));
	if (id == counter->context_ids.count) {
		PM_TRY(PM_LOCKED(&report->lock,
				 pm_interner_add(&report->contexts, context, size, out)));
		PM_TRY(PM_VECTOR_PUSH(&counter->context_ids, *out));
	}
	*out = counter->context_ids.items[id];
	return NULL;
}

static struct pm_error *empty_table(struct counter *counter)
{
	for (uint32_t id = 0; id < counter->counts.count; id++)
		PM_TRY(pm_report_add_stack(counter->report, pm_interner_bytes(&counter->stacks, id),
					   pm_interner_size(&counter->stacks, id),
					   counter->counts.items[id]));
	pm_interner_fini(&counter->stacks);
	pm_interner_fini(&counter->contexts);
	counter->counts.count = 0;
	counter->context_ids.count = 0;
	return NULL;
}

static struct pm_error *add_chain(struct counter *counter)
{
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(counter->item, &stack));
	const struct pm_frame cut = pm_cut_frame();
	size_t depth =
		PM_MIN(stack->depth + stack->is_chain_cut, counter->report->options.max_stack);
	for (size_t i = 0; i < depth; i++) {
		const struct known_frame *known;
		PM_TRY(find_frame(counter, PM_KEY_CODE, i < stack->depth ? &stack->frames[i] : &cut,
				  &known));
		PM_TRY(PM_VECTOR_RESERVE(&counter->key, counter->key.count + known->count));
		for (uint32_t link = 0; link < known->count; link++)
			counter->key.items[counter->key.count++] = known->links[link];
	}
	return NULL;
}

/** Counts the sample, or one of its branches, at @frame. */
static struct pm_error *count(struct counter *counter, const struct pm_frame *frame,
			      const struct pm_branch *branch, uint64_t period)
{
	struct pm_report *report = counter->report;
	const struct pm_stack_count one = { 1, period };
	pm_count_add(&counter->totals.items[counter->item->event->index], one);
	if (report->has_parent)
		PM_TRY(find_parent(counter));
	if (!view_of(counter)->is_taken ||
	    (report->has_parent && report->options.hides_orphans && !counter->parent))
		return NULL;
	uint32_t context;
	const struct known_frame *known;
	PM_TRY(find_context(counter, branch, &context));
	PM_TRY(find_frame(counter, PM_KEY_CODE, frame, &known));
	counter->key.count = 0;
	PM_TRY(PM_VECTOR_PUSH(&counter->key, context));
	PM_TRY(PM_VECTOR_PUSH(&counter->key, known->self));
	if (report->has_children || report->has_graphs)
		PM_TRY(add_chain(counter));
	uint32_t id;
	PM_TRY(pm_interner_add(&counter->stacks, counter->key.items,
			       counter->key.count * sizeof(uint32_t), &id));
	if (id < counter->counts.count) {
		pm_count_add(&counter->counts.items[id], one);
		return NULL;
	}
	PM_TRY(PM_VECTOR_PUSH(&counter->counts, one));
	return counter->stacks.arena.total_bytes < MAX_TABLE_BYTES ?
		       NULL :
		       PM_LOCKED(&report->lock, empty_table(counter));
}

static struct pm_error *count_sample(void *state, const struct pm_item *item)
{
	struct counter *counter = state;
	struct pm_report *report = counter->report;
	const struct pm_sample *sample = item->sample;
	counter->item = item;
	pm_perf_namer_start(&counter->namer, item);
	if (!pm_selection_takes_cpu(&report->options.selection, sample->who.cpu))
		return NULL;
	if (view_of(counter)->serial != item->view->serial)
		PM_TRY(PM_LOCKED(&report->lock, learn_view(report, item->view, view_of(counter))));
	if (item->event->index >= counter->totals.count)
		PM_TRY(PM_VECTOR_RESIZE(&counter->totals, item->event->index + 1));
	struct pm_frame frame;
	if (report->mode != PM_REPORT_BRANCHES) {
		/* A memory report ranks by time spent waiting. */
		uint64_t weight = PM_MAX(pm_sample_weights(item->record->event, sample).access, 1);
		PM_TRY(pm_item_leaf(item, &frame));
		return count(counter, &frame, &(struct pm_branch){ 0 },
			     report->mode == PM_REPORT_MEMORY ? weight : sample->period);
	}
	for (size_t i = 0; i < pm_sample_branch_count(sample); i++) {
		struct pm_branch branch = pm_sample_branch(sample, i);
		PM_TRY(pm_item_place(item, branch.to_vaddr, PM_MODE_UNKNOWN, &frame));
		PM_TRY(count(counter, &frame, &branch, 1));
	}
	return NULL;
}

static struct pm_error *merge(void *context, void *state)
{
	struct pm_report *report = context;
	struct counter *counter = state;
	PM_TRY(PM_VECTOR_RESIZE(&report->events, report->recording->header->events.count));
	for (size_t i = 0; i < counter->totals.count; i++)
		pm_count_add(&report->events.items[i].total, counter->totals.items[i]);
	return empty_table(counter);
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct pm_report *report = context;
	const struct pm_header *header = recording->header;
	bool has_groups = false;
	PM_VECTOR_EACH(event, &header->events)
		has_groups |= (*event)->leader_index != (*event)->index;
	for (uint32_t i = 0; i < report->events.count; i++) {
		const struct pm_event *event = header->events.items[i];
		struct pm_report_event *kept = &report->events.items[i];
		PM_TRY_ALLOC(kept->name = pm_arena_string(&report->arena, event->name));
		kept->leads = event == recording->leading_event;
		/* As in perf, events that were recorded in no group are then shown as one. */
		kept->table = !report->options.joins_groups ? i :
			      has_groups		    ? event->leader_index :
							      0;
	}
	report->lost_samples = pm_statistics_lost(pm_reader_statistics(recording->reader));
	report->recording = NULL;
	if (!report->options.shows_header)
		return NULL;
	return pm_header_put_text(recording->header, recording->origin->written_at_s,
				  report->options.shows_topology, &report->heading);
}

static enum pm_trace_use trace_use(const struct pm_report_options *options)
{
	if (options->is_memory_mode)
		return PM_TRACE_FOR_MEMORY;
	return options->branch_mode == PM_CHOSEN_ON ? PM_TRACE_FOR_BRANCH_STACKS :
						      PM_TRACE_FOR_STACKS;
}

struct pm_consumer pm_report_consumer(struct pm_report *report)
{
	return (struct pm_consumer){
		.context = report,
		.start = start,
		.takes_waits = true,
		.trace_uses = trace_use(&report->options),
		.state_size = sizeof(struct counter),
		.state_init = counter_init,
		.sample = count_sample,
		.state_merge = merge,
		.state_fini = counter_fini,
		.finish = finish,
	};
}
