#include "record/open_events.h"

#include "record/unwind/stack_copy.h"

#include <stdio.h>
#include <unistd.h>

/* What kernel.perf_event_mlock_kb grants anyone by default, and more for big records. */
#define SMALL_RING_BYTES (512 * PM_KIB)
#define LARGE_RING_BYTES (4 * PM_MIB)

static struct pm_error *map_rings(const struct pm_plan *plan,
				  const struct pm_recorder_options *options,
				  struct pm_counter_set *set)
{
	bool is_busy = options->call_graph == PM_CALL_GRAPH_DWARF || plan->wait_stacks;
	PM_VECTOR_EACH(event, &plan->events)
		is_busy |= event->tracepoint != NULL;
	size_t bytes = is_busy ? LARGE_RING_BYTES : SMALL_RING_BYTES;
	size_t pages =
		PM_MAX(bytes, pm_stack_copy_ring_bytes(plan)) / (size_t)sysconf(_SC_PAGESIZE);
	/* Look-ahead needs some of the lockable memory for its ticks, and sends no samples here. */
	if (plan->looks_ahead)
		pages /= 2;
	return pm_counter_set_map(set, &plan->first->attr,
				  options->ring_pages ? options->ring_pages : pages,
				  !options->ring_pages);
}

static void count_nothing(struct pm_counter_request *request)
{
	struct perf_event_attr *attr = &request->attr;
	const struct pm_encoding dummy = { .type = PERF_TYPE_SOFTWARE,
					   .config = { PERF_COUNT_SW_DUMMY } };
	pm_encoding_apply(&dummy, attr);
	request->encodings = NULL;
	request->filter = NULL;
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = 0;
	attr->precise_ip = 0;
	attr->sample_max_stack = 0;
}

static struct pm_counter_request request_for(const struct pm_plan *plan,
					     const struct pm_planned_event *event,
					     const struct pm_counter_set *set)
{
	struct pm_counter_request request = { .attr = event->attr,
					      .encodings = &event->encodings,
					      .cpus = plan->cpus,
					      .filter = event->filter,
					      .cgroup_path = event->cgroup_path,
					      .joins_group = event->joins_group,
					      .is_gated = event == plan->wait_stacks };
	struct perf_event_attr *attr = &request.attr;
	/* With look-ahead, the kernel supplies only the side records of the first event. */
	if (plan->looks_ahead && event == plan->first)
		count_nothing(&request);
	if (pm_event_unwinds(event))
		pm_stack_copy_ask(attr, set->rings.items[0].data_bytes);
	if (plan->has_tracker)
		attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = attr->comm =
			attr->comm_exec = attr->task = 0;
	return request;
}

/** The tracker's records have the first event's layout, and its ids count as that event's. */
static struct pm_counter_request request_tracker(const struct pm_plan *plan)
{
	struct pm_counter_request request = { .attr = plan->first->attr, .runs_throughout = true };
	count_nothing(&request);
	request.attr.context_switch = 0;
	request.attr.inherit = !plan->is_system_wide;
	request.attr.enable_on_exec = plan->starts_on_exec;
	return request;
}

static struct pm_error *open_event(const struct pm_plan *plan, struct pm_planned_event *event,
				   const struct pm_scope *scope, struct pm_counter_set *set)
{
	const struct pm_counter_request request = request_for(plan, event, set);
	event->ids.size = 0;
	PM_TRY(pm_counter_set_add(set, &request, &scope->threads, &event->ids));
	if (event->ids.size)
		return NULL;
	if (plan->is_system_wide)
		return pm_error_new(PM_EEMPTY, "none of the CPUs is online and counts it; "
					       "name others with -C");
	return pm_error_new(PM_EEMPTY, "the target ended before it could be recorded");
}

struct pm_error *pm_events_open(struct pm_plan *plan, const struct pm_recorder_options *options,
				const struct pm_scope *scope, struct pm_counter_set *set)
{
	PM_TRY(map_rings(plan, options, set));
	PM_VECTOR_EACH(event, &plan->events) {
		if (!event->problem)
			PM_TRY(pm_error_wrap(open_event(plan, event, scope, set),
					     "cannot record %s", event->name));
	}
	if (!plan->has_tracker)
		return NULL;
	const struct pm_counter_request tracker = request_tracker(plan);
	PM_TRY(pm_error_wrap(pm_counter_set_add(set, &tracker, &scope->tracked, &plan->first->ids),
			     "cannot follow the target's mappings"));
	if (!plan->starts_on_exec)
		pm_counter_set_enable(set, false);
	return NULL;
}

static struct pm_error *reopen(struct pm_counter_request request,
			       const struct pm_planned_event *event, struct pm_counter_set *set,
			       struct pm_ring *ring)
{
	char cpu[16];
	snprintf(cpu, sizeof(cpu), "%d", ring->cpu);
	request.cpus = cpu;
	int everyone = -1;
	const struct pm_id_list threads = { .ids = { &everyone, 1 } };
	PM_SCOPED(pm_buffer) id = { 0 };
	PM_TRY(pm_counter_set_add(set, &request, &threads, &id));
	if (!id.size || !(event->attr.sample_type & PERF_SAMPLE_IDENTIFIER))
		return NULL;
	return pm_ring_add_late_id(ring, pm_load_u64(id.data, false),
				   pm_load_u64(event->ids.data, false));
}

struct pm_error *pm_events_reopen(const struct pm_plan *plan, struct pm_counter_set *set,
				  struct pm_ring *ring)
{
	pm_counter_set_close_cpu(set, ring->cpu);
	PM_VECTOR_EACH(event, &plan->events) {
		if (!event->problem)
			PM_TRY(reopen(request_for(plan, event, set), event, set, ring));
	}
	if (plan->has_tracker)
		PM_TRY(reopen(request_tracker(plan), plan->first, set, ring));
	pm_counter_set_enable(set, set->is_enabled);
	return NULL;
}
