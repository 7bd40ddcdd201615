#include "trace/history.h"

#include "base/bisect.h"

#define SWITCHED_OUT (-2)

enum subject { CPU, THREAD, PROCESS };

/** What holds from a moment on. */
struct change {
	uint64_t moment;
	union {
		int32_t id; /* a CPU's thread, or a thread's process */
		struct pm_generation *generation;
	};
};

typedef PM_VECTOR(struct change) chronicle;

/** Process ids have 22 bits. */
static uint64_t key_of(enum subject subject, uint32_t machine_pid, int32_t id)
{
	return (uint64_t)subject << 62 | (uint64_t)(machine_pid & 0x3fffffff) << 32 | (uint32_t)id;
}

static struct pm_error *append(struct pm_history *history, uint64_t key, struct change change)
{
	struct pm_map_entry *entry = pm_map_entry(&history->chronicles, key);
	PM_TRY_ALLOC(entry && (entry->pointer || (entry->pointer = calloc(1, sizeof(chronicle)))));
	chronicle *changes = entry->pointer;
	if (changes->count)
		change.moment = PM_MAX(change.moment, changes->items[changes->count - 1].moment);
	return PM_VECTOR_PUSH(changes, change);
}

static const struct change *latest(const struct pm_history *history, uint64_t key)
{
	const chronicle *changes = pm_map_pointer(&history->chronicles, key);
	return changes && changes->count ? &changes->items[changes->count - 1] : NULL;
}

static struct pm_error *set_id(struct pm_history *history, uint64_t key, uint64_t moment,
			       int32_t id)
{
	const struct change *last = latest(history, key);
	return last && last->id == id ? NULL :
					append(history, key, (struct change){ moment, .id = id });
}

/** Before the first change, that one holds: a trace may start before the record about it. */
static const struct change *look_up(const struct pm_history *history, uint64_t key, uint64_t moment,
				    uint64_t *until)
{
	const chronicle *changes = pm_map_pointer(&history->chronicles, key);
	if (!changes || !changes->count)
		return NULL;
	size_t count = PM_MAX(PM_COUNT_UP_TO(changes->items, changes->count, moment, moment), 1);
	if (count < changes->count)
		*until = PM_MIN(*until, changes->items[count].moment);
	return &changes->items[count - 1];
}

/** Where a record happened. */
struct place {
	uint32_t machine_pid;
	int32_t cpu;
	uint64_t moment;
};

static struct pm_error *run_thread(struct pm_history *history, struct place place, int32_t pid,
				   int32_t tid)
{
	if (pid >= 0 && tid >= 0)
		PM_TRY(set_id(history, key_of(THREAD, place.machine_pid, tid), place.moment, pid));
	return place.cpu < 0 ? NULL :
			       set_id(history, key_of(CPU, place.machine_pid, place.cpu),
				      place.moment, tid);
}

static struct pm_error *add_switch(struct pm_history *history, const struct pm_record *record,
				   struct place place)
{
	const struct pm_record_id who = pm_record_id(record);
	history->has_switches = true;
	if (!(record->misc & PM_MISC_SWITCH_OUT))
		return run_thread(history, place, who.pid, PM_MAX(who.tid, -1));
	if (record->type == PM_RECORD_SWITCH) {
		/* With CPU-wide records beside it, the next thread is known already. */
		const struct change *last =
			latest(history, key_of(CPU, place.machine_pid, place.cpu));
		return last && last->id == who.tid ? run_thread(history, place, -1, SWITCHED_OUT) :
						     NULL;
	}
	struct pm_cursor body = pm_record_body(record);
	int32_t pid = (int32_t)pm_cursor_u32(&body);
	int32_t tid = (int32_t)pm_cursor_u32(&body);
	return run_thread(history, place, pid, PM_MAX(tid, -1));
}

static struct pm_error *start_generation(struct pm_history *history, uint64_t key, uint64_t moment,
					 bool is_new_life, struct pm_generation **out)
{
	const struct change *last = latest(history, key);
	struct pm_generation fresh = { .serial = history->generations.count + 1,
				       .earlier = last ? last->generation : NULL,
				       .since = moment };
	fresh.life = last && !is_new_life ? last->generation->life : fresh.serial;
	PM_TRY_ALLOC(*out = pm_arena_copy(&history->arena, &fresh, sizeof(fresh)));
	PM_TRY(PM_VECTOR_PUSH(&history->generations, *out));
	if (last && !is_new_life)
		(*out)->arrivals = pm_space_retain(fresh.earlier->arrivals);
	return append(history, key, (struct change){ moment, .generation = *out });
}

static bool replaces_code(const struct pm_space *before, const struct pm_space *after,
			  const struct pm_mmap_record *mmap)
{
	uint64_t end_vaddr = pm_saturating_add(mmap->start_vaddr, mmap->length);
	for (const struct pm_mapping *old = pm_space_next(before, mmap->start_vaddr);
	     old && old->start_vaddr < end_vaddr; old = pm_space_next(before, old->end_vaddr)) {
		uint64_t vaddr = PM_MAX(old->start_vaddr, mmap->start_vaddr);
		if (pm_code_is_replaced(old, pm_space_find(after, vaddr), vaddr))
			return true;
	}
	return false;
}

static struct pm_error *keep_kernel(struct pm_history *history, const struct pm_view *view)
{
	struct pm_map_entry *entry =
		pm_map_entry(&history->kernels, view->is_guest ? view->machine_pid : 0);
	PM_TRY_ALLOC(entry);
	pm_space_release(entry->pointer);
	entry->pointer = pm_space_retain(view->kernel);
	return NULL;
}

static struct pm_error *add_mapping(struct pm_history *history, const struct pm_record *record,
				    struct place place)
{
	struct pm_mmap_record mmap;
	struct pm_view *view;
	if (!pm_record_mmap(record, &mmap))
		return NULL;
	PM_TRY(pm_machines_view(history->machines, record, &view));
	if (pm_mode_is_kernel(pm_record_mode(record)))
		return keep_kernel(history, view);
	if (view->is_guest && !place.machine_pid)
		return NULL;
	uint64_t key = key_of(PROCESS, place.machine_pid, mmap.pid);
	const struct change *last = latest(history, key);
	struct pm_generation *generation = last ? last->generation : NULL;
	const struct pm_mapping *added = pm_space_find(view->user, mmap.start_vaddr);
	const struct pm_mapping *old =
		generation ? pm_space_find(generation->space, mmap.start_vaddr) : NULL;
	/* mprotect() reports code again that has been there all along. */
	bool is_new =
		added && added->is_executable &&
		!(old && old->is_executable && pm_mappings_agree(old, added, mmap.start_vaddr));
	if (!generation || replaces_code(generation->space, view->user, &mmap))
		PM_TRY(start_generation(history, key, place.moment, false, &generation));
	pm_space_release(generation->space);
	generation->space = pm_space_retain(view->user);
	if (!is_new)
		return NULL;
	struct pm_mapping arrival = *added;
	arrival.offset = arrival.start_vaddr + place.moment;
	PM_TRY(pm_space_map(&generation->arrivals, &arrival));
	return set_id(history, key_of(THREAD, place.machine_pid, mmap.tid), place.moment, mmap.pid);
}

static struct pm_error *add_comm(struct pm_history *history, const struct pm_record *record,
				 struct place place)
{
	struct pm_comm_record comm;
	struct pm_generation *generation;
	if (!pm_record_comm(record, &comm))
		return NULL;
	if (record->misc & PM_MISC_COMM_EXEC)
		PM_TRY(start_generation(history, key_of(PROCESS, place.machine_pid, comm.pid),
					place.moment, true, &generation));
	/* A new name ends a context too, so that counts go to the name that they ran under. */
	return append(history, key_of(THREAD, place.machine_pid, comm.tid),
		      (struct change){ place.moment, .id = comm.pid });
}

static struct pm_error *add_fork(struct pm_history *history, const struct pm_record *record,
				 struct place place)
{
	struct pm_task_record task;
	if (!pm_record_task(record, &task))
		return NULL;
	PM_TRY(set_id(history, key_of(THREAD, place.machine_pid, task.tid), place.moment,
		      task.pid));
	if (task.pid != task.tid || task.pid == task.parent_pid ||
	    (record->misc & PM_MISC_FORK_SYNTHESIZED))
		return NULL;
	const struct change *parent =
		latest(history, key_of(PROCESS, place.machine_pid, task.parent_pid));
	struct pm_space *space = parent ? parent->generation->space : NULL;
	struct pm_generation *generation;
	PM_TRY(start_generation(history, key_of(PROCESS, place.machine_pid, task.pid), place.moment,
				true, &generation));
	generation->space = pm_space_retain(space);
	return NULL;
}

static struct pm_error *add_poke(struct pm_history *history, const struct pm_record *record,
				 struct place place)
{
	struct pm_cursor body = pm_record_body(record);
	struct pm_text_poke poke = { place.moment, pm_cursor_u64(&body), place.machine_pid };
	poke.old_size = pm_cursor_u16(&body);
	poke.new_size = pm_cursor_u16(&body);
	size_t size = (size_t)poke.old_size + poke.new_size;
	const uint8_t *bytes = pm_cursor_bytes(&body, size);
	if (!bytes)
		return NULL;
	if (history->pokes.count)
		poke.moment =
			PM_MAX(poke.moment, history->pokes.items[history->pokes.count - 1].moment);
	PM_TRY_ALLOC(poke.bytes = pm_arena_copy(&history->arena, bytes, size));
	return PM_VECTOR_PUSH(&history->pokes, poke);
}

static struct place place_of(const struct pm_history *history, const struct pm_record *record,
			     uint64_t moment)
{
	const struct pm_record_id who = pm_record_id(record);
	const struct pm_id_entry *id = pm_header_id(history->header, who.id);
	if (id && id->machine_pid)
		return (struct place){ id->machine_pid, id->vcpu, moment };
	return (struct place){ 0, who.cpu < 0 && id ? id->cpu : who.cpu, moment };
}

struct pm_error *pm_history_add(struct pm_history *history, const struct pm_record *record,
				uint64_t moment)
{
	if (!record->event || record->type == PM_RECORD_SAMPLE)
		return NULL;
	PM_TRY(pm_machines_apply(history->machines, record));
	struct place place = place_of(history, record, moment);
	struct pm_cursor body = pm_record_body(record);
	switch (record->type) {
	case PM_RECORD_MMAP:
	case PM_RECORD_MMAP2:
		return add_mapping(history, record, place);
	case PM_RECORD_COMM:
		return add_comm(history, record, place);
	case PM_RECORD_FORK:
		return add_fork(history, record, place);
	case PM_RECORD_SWITCH:
	case PM_RECORD_SWITCH_CPU_WIDE:
		return add_switch(history, record, place);
	case PM_RECORD_TEXT_POKE:
		return add_poke(history, record, place);
	case PM_RECORD_ITRACE_START: {
		int32_t pid = (int32_t)pm_cursor_u32(&body);
		int32_t tid = (int32_t)pm_cursor_u32(&body);
		return run_thread(history, place, pid, PM_MAX(tid, -1));
	}
	default:
		return NULL;
	}
}

static int compare_virtual_cpus(const void *left, const void *right)
{
	const struct pm_virtual_cpu *a = left;
	const struct pm_virtual_cpu *b = right;
	int order = PM_COMPARE(a->machine_pid, b->machine_pid);
	order = order ? order : PM_COMPARE(a->vcpu, b->vcpu);
	return order ? order : PM_COMPARE(b->host_tid, a->host_tid);
}

static int compare_poked_places(const void *left, const void *right)
{
	return PM_COMPARE(((const struct pm_poked_place *)left)->vaddr,
			  ((const struct pm_poked_place *)right)->vaddr);
}

static struct pm_error *index_pokes(struct pm_history *history)
{
	for (size_t i = 0; i < history->pokes.count; i++) {
		const struct pm_text_poke *poke = &history->pokes.items[i];
		PM_TRY(PM_VECTOR_PUSH(&history->poked_places,
				      (struct pm_poked_place){ poke->vaddr, i }));
		history->largest_poke =
			PM_MAX(history->largest_poke, PM_MAX(poke->old_size, poke->new_size));
	}
	PM_VECTOR_SORT(&history->poked_places, compare_poked_places);
	return NULL;
}

struct pm_error *pm_history_settle(struct pm_history *history)
{
	PM_TRY(index_pokes(history));
	PM_MAP_EACH(entry, &history->header->ids) {
		const struct pm_id_entry *id = entry->pointer;
		if (id && id->machine_pid && id->vcpu >= 0)
			PM_TRY(PM_VECTOR_PUSH(
				&history->virtual_cpus,
				(struct pm_virtual_cpu){ id->machine_pid, id->vcpu, id->tid }));
	}
	PM_VECTOR_SORT(&history->virtual_cpus, compare_virtual_cpus);
	struct pm_virtual_cpu *cpus = history->virtual_cpus.items;
	size_t kept = 0;
	for (size_t i = 0; i < history->virtual_cpus.count; i++) {
		if (!kept || cpus[i].machine_pid != cpus[kept - 1].machine_pid ||
		    cpus[i].vcpu != cpus[kept - 1].vcpu)
			cpus[kept++] = cpus[i];
	}
	history->virtual_cpus.count = kept;
	return pm_machines_take_build_ids(history->machines);
}

void pm_history_fini(struct pm_history *history)
{
	PM_MAP_EACH(entry, &history->chronicles) {
		if (entry->pointer)
			PM_VECTOR_FINI((chronicle *)entry->pointer);
		free(entry->pointer);
	}
	PM_MAP_EACH(entry, &history->kernels)
		pm_space_release(entry->pointer);
	PM_VECTOR_EACH(generation, &history->generations) {
		pm_space_release((*generation)->space);
		pm_space_release((*generation)->arrivals);
	}
	pm_map_fini(&history->chronicles);
	pm_map_fini(&history->kernels);
	PM_VECTOR_FINI(&history->generations);
	PM_VECTOR_FINI(&history->pokes);
	PM_VECTOR_FINI(&history->poked_places);
	PM_VECTOR_FINI(&history->virtual_cpus);
	pm_arena_fini(&history->arena);
}

int32_t pm_history_thread_on(const struct pm_history *history, uint32_t machine_pid, int32_t cpu,
			     uint64_t moment, bool is_starting, uint64_t *until)
{
	uint64_t key = key_of(CPU, machine_pid, cpu);
	const struct change *change = look_up(history, key, moment, until);
	if (!change || change->id != SWITCHED_OUT)
		return change ? change->id : -1;
	/* Only a thread that ran switches out, so there is an entry before this one. */
	return is_starting && change != latest(history, key) ? change[1].id : change[-1].id;
}

void pm_history_describe(const struct pm_history *history, uint64_t moment,
			 struct pm_trace_context *context)
{
	struct pm_traced_thread *thread = &context->thread;
	const struct change *owner =
		look_up(history, key_of(THREAD, context->machine_pid, thread->tid), moment,
			&context->until);
	thread->pid = owner ? owner->id : thread->tid;
	const struct change *code =
		look_up(history, key_of(PROCESS, context->machine_pid, thread->pid), moment,
			&context->until);
	context->generation = code ? code->generation : NULL;
	thread->life = code ? code->generation->life : 0;
	context->pokes = PM_COUNT_UP_TO(history->pokes.items, history->pokes.count, moment, moment);
	if (context->pokes < history->pokes.count)
		context->until =
			PM_MIN(context->until, history->pokes.items[context->pokes].moment);
}

enum pm_company pm_history_company(const struct pm_history *history,
				   const struct pm_trace_context *context, uint64_t moment,
				   bool traces_all, bool traces_kernel)
{
	const struct pm_traced_thread *own = &context->thread;
	const chronicle *changes = pm_map_pointer(&history->chronicles, key_of(CPU, 0, own->cpu));
	if (!changes)
		return PM_ALONE;
	size_t first = PM_COUNT_UP_TO(changes->items, changes->count, moment, context->since);
	size_t end = PM_COUNT_UP_TO(changes->items, changes->count, moment, moment);
	/* The AUX record of a thread that leaves the CPU may lie on either side of that switch. */
	first -= traces_all && first;
	end -= !traces_all && end;
	enum pm_company company = PM_ALONE;
	for (size_t i = first; i < end; i++) {
		struct pm_trace_context other = { .thread.tid = changes->items[i].id };
		if (other.thread.tid < 0 || other.thread.tid == own->tid)
			continue;
		pm_history_describe(history, changes->items[i].moment, &other);
		if (!other.generation && !(traces_all && traces_kernel))
			continue;
		if (other.thread.pid != own->pid)
			return PM_WITH_OTHER_PROCESSES;
		company = PM_WITH_OTHER_THREADS;
	}
	return company;
}

uint32_t pm_history_virtual_cpu(const struct pm_history *history, int32_t pid, int32_t tid)
{
	uint32_t only = 0;
	uint32_t count = 0;
	for (uint32_t i = 0; i < history->virtual_cpus.count; i++) {
		const struct pm_virtual_cpu *cpu = &history->virtual_cpus.items[i];
		if (cpu->machine_pid != (uint32_t)pid)
			continue;
		if (cpu->host_tid == tid)
			return i + 1;
		only = i + 1;
		count++;
	}
	return count == 1 ? only : 0;
}
