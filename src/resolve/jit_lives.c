#include "resolve/jit_lives.h"
#include "base/parallel.h"
#include "base/text.h"

#include "machine/machine.h"
#include "perfdata/side_band.h"

struct life {
	struct pm_jit_life known;
	struct life *parent;
	const struct pm_module *dump;
	int64_t thread_count;
	bool has_leader_exited;
	bool is_kept;
	/* Of a process that ran before the recording: they tell whether it is a fork. */
	int32_t listed_parent_pid;
	uint64_t vdso_vaddr;
};

/** Lives without JIT memory are forgotten when they end. */
struct history {
	struct pm_map current;	 /* by pid */
	struct pm_map last_kept; /* by pid */
	PM_VECTOR(struct life *) kept;
	struct pm_arena arena;
	uint64_t first_ns;
	uint64_t last_ns;
};

struct pm_jit_lives {
	const struct pm_input *input;
	const struct pm_header *header;
	unsigned jobs;
	pthread_mutex_t past_lock;
	struct history past; /* as far as the recording was read */
	pthread_mutex_t whole_lock;
	struct history whole;
	bool has_read_whole;
};

static void history_fini(struct history *history)
{
	PM_MAP_EACH(entry, &history->current) {
		struct life *life = entry->pointer;
		if (life && !life->is_kept)
			free(life);
	}
	PM_VECTOR_EACH(life, &history->kept) {
		pm_space_release((*life)->known.memory);
		pm_space_release((*life)->known.inherited);
		free(*life);
	}
	pm_map_fini(&history->current);
	pm_map_fini(&history->last_kept);
	PM_VECTOR_FINI(&history->kept);
	pm_arena_fini(&history->arena);
	*history = (struct history){ 0 };
}

static struct life *current_life(const struct history *history, int32_t pid)
{
	return pm_map_pointer(&history->current, (uint32_t)pid);
}

static void end_life(struct history *history, struct life *life, uint64_t time_ns)
{
	life->known.ended_ns = time_ns;
	if (life->is_kept)
		return;
	pm_map_remove(&history->current, (uint32_t)life->known.pid);
	free(life);
}

bool pm_jit_may_name(const struct pm_module *module)
{
	static const char *const kernels_pages[] = { "[vsyscall]", "[vectors]", "[sigpage]",
						     "[uprobes]" };
	if (!module || module->kind == PM_MODULE_UNMAPPED)
		return true;
	for (size_t i = 0; module->path[0] == '[' && i < PM_COUNTOF(kernels_pages); i++) {
		if (pm_text_equal(module->path, kernels_pages[i]))
			return false;
	}
	if (module->kind != PM_MODULE_FILE)
		return module->kind == PM_MODULE_ANONYMOUS;
	if (module->build_id.size)
		return false; /* an ELF program, which may be run from a memfd too */
	/* O_TMPFILE gives a name such as "#1234 (deleted)". */
	bool is_nameless = pm_text_ends_with(module->path, " (deleted)") &&
			   (pm_text_starts_with(module->path, "/dev/shm/") ||
			    *pm_text_base_name(module->path) == '#');
	return is_nameless || pm_text_starts_with(module->path, "/memfd:") ||
	       pm_text_ends_with(module->path, ".dll");
}

static struct pm_jit_life unknown_life(int32_t pid, uint64_t started_ns)
{
	return (struct pm_jit_life){ .pid = pid,
				     .started_ns = started_ns,
				     .born_ns = started_ns,
				     .ended_ns = PM_JIT_NEVER,
				     .files_closed_ns = PM_JIT_NEVER };
}

static struct pm_error *start_life(struct history *history, int32_t pid, uint64_t time_ns,
				   struct life **out)
{
	struct life *old = current_life(history, pid);
	if (old)
		end_life(history, old, PM_MIN(old->known.ended_ns, time_ns));
	struct pm_map_entry *entry = pm_map_entry(&history->current, (uint32_t)pid);
	struct life *life = entry ? calloc(1, sizeof(*life)) : NULL;
	PM_TRY_ALLOC(life);
	life->known = unknown_life(pid, time_ns);
	life->known.earlier = pm_map_pointer(&history->last_kept, (uint32_t)pid);
	life->thread_count = 1;
	*out = entry->pointer = life;
	return NULL;
}

static struct pm_error *life_of(struct history *history, int32_t pid, struct life **out)
{
	*out = current_life(history, pid);
	return *out ? NULL : start_life(history, pid, 0, out);
}

static struct pm_error *keep(struct history *history, struct life *life)
{
	if (life->is_kept || history->kept.count == PM_JIT_MAX_LIVES)
		return NULL;
	struct pm_map_entry *entry = pm_map_entry(&history->last_kept, (uint32_t)life->known.pid);
	PM_TRY_ALLOC(entry);
	PM_TRY(PM_VECTOR_PUSH(&history->kept, life));
	struct life *earlier = entry->pointer;
	if (earlier)
		earlier->known.later = &life->known;
	entry->pointer = life;
	life->is_kept = true;
	return NULL;
}

static struct pm_error *inherit(struct history *history, struct life *child, struct life *parent)
{
	if (!parent || !parent->known.memory || child->parent)
		return NULL;
	PM_TRY(keep(history, child));
	if (!child->is_kept)
		return NULL;
	child->parent = parent;
	child->known.parent_pid = parent->known.pid;
	child->known.parent_started_ns = parent->known.started_ns;
	child->known.parent_dump = parent->dump;
	child->known.inherited = pm_space_retain(parent->known.memory);
	if (!child->known.memory)
		child->known.memory = pm_space_retain(parent->known.memory);
	return NULL;
}

static struct pm_error *add_fork(struct history *history, const struct pm_record *record,
				 const struct pm_task_record *task)
{
	bool is_listed = (record->misc & PM_MISC_FORK_SYNTHESIZED) || !task->time_ns;
	bool is_process = task->pid == task->tid && task->pid != task->parent_pid;
	struct life *life;
	if (is_process && !is_listed) {
		PM_TRY(start_life(history, task->pid, task->time_ns, &life));
		return inherit(history, life, current_life(history, task->parent_pid));
	}
	PM_TRY(life_of(history, task->pid, &life));
	if (is_process)
		life->listed_parent_pid = task->parent_pid;
	else
		life->thread_count += !is_listed;
	return NULL;
}

static struct pm_error *add_comm(struct history *history, const struct pm_record *record,
				 const struct pm_comm_record *comm)
{
	struct life *life = current_life(history, comm->pid);
	if (record->misc & PM_MISC_COMM_EXEC) {
		bool is_same_process = life && life->known.ended_ns == PM_JIT_NEVER;
		uint64_t born_ns = is_same_process ? life->known.born_ns : 0;
		PM_TRY(start_life(history, comm->pid, record->time_ns, &life));
		life->known.born_ns = born_ns ? born_ns : record->time_ns;
	} else if (!record->time_ns) {
		/* The recorder lists the threads that it found, each with its name. */
		PM_TRY(life_of(history, comm->pid, &life));
		life->thread_count += comm->tid != comm->pid;
	}
	return NULL;
}

static void add_exit(struct history *history, const struct pm_task_record *task)
{
	struct life *life = current_life(history, task->pid);
	if (!life)
		return;
	life->has_leader_exited |= task->tid == task->pid;
	if (--life->thread_count <= 0 && life->has_leader_exited && task->time_ns)
		end_life(history, life, task->time_ns);
}

/** An exec puts the vDSO at a new address, so a child that has it where its parent does is a fork.
 */
static struct pm_error *add_listed_vdso(struct history *history, const struct pm_mmap_record *mmap)
{
	struct life *life;
	PM_TRY(life_of(history, mmap->pid, &life));
	life->vdso_vaddr = mmap->start_vaddr;
	struct life *parent = current_life(history, life->listed_parent_pid);
	bool is_fork = life->listed_parent_pid && parent && parent->vdso_vaddr == life->vdso_vaddr;
	return is_fork ? inherit(history, life, parent) : NULL;
}

static struct pm_error *add_dump(struct history *history, const struct pm_mmap_record *mmap)
{
	struct life *life;
	PM_TRY(life_of(history, mmap->pid, &life));
	if (life->dump && pm_text_equal(life->dump->path, mmap->path))
		return NULL;
	const struct pm_module dump = { .path = pm_arena_string(&history->arena, mmap->path),
					.pid = mmap->pid };
	PM_TRY_ALLOC(dump.path &&
		     (life->dump = pm_arena_copy(&history->arena, &dump, sizeof(dump))));
	return NULL;
}

static struct pm_error *add_mapping(struct history *history, const struct pm_record *record,
				    const struct pm_mmap_record *mmap)
{
	const struct pm_module module = { .path = mmap->path,
					  .build_id = mmap->build_id,
					  .kind = pm_machine_user_module_kind(mmap) };
	if (module.kind == PM_MODULE_VDSO && !record->time_ns)
		return add_listed_vdso(history, mmap);
	if (pm_jit_is_dump_path(mmap->path))
		return add_dump(history, mmap);
	if (!mmap->is_executable || !pm_jit_may_name(&module))
		return NULL;
	struct life *life;
	PM_TRY(life_of(history, mmap->pid, &life));
	PM_TRY(keep(history, life));
	static const struct pm_module memory = { .path = "", .kind = PM_MODULE_ANONYMOUS };
	const struct pm_mapping added = { mmap->start_vaddr,
					  pm_saturating_add(mmap->start_vaddr, mmap->length),
					  .module = &memory };
	/* Each mprotect() tells of the same memory again. */
	const struct pm_mapping *known = pm_space_find(life->known.memory, added.start_vaddr);
	if (!life->is_kept || (known && known->end_vaddr >= added.end_vaddr))
		return NULL;
	return pm_space_map(&life->known.memory, &added);
}

static bool is_about_a_process(const struct pm_header *header, const struct pm_record *record)
{
	if (record->type != PM_RECORD_MMAP && record->type != PM_RECORD_MMAP2 &&
	    record->type != PM_RECORD_COMM && record->type != PM_RECORD_FORK &&
	    record->type != PM_RECORD_EXIT)
		return false;
	const struct pm_id_entry *source = pm_header_id(header, pm_record_id(record).id);
	return !pm_mode_is_guest(pm_record_mode(record)) && !(source && source->machine_pid);
}

static struct pm_error *add_record(struct history *history, const struct pm_record *record)
{
	struct pm_task_record task;
	struct pm_comm_record comm;
	struct pm_mmap_record mmap;
	switch (record->type) {
	case PM_RECORD_FORK:
		return pm_record_task(record, &task) ? add_fork(history, record, &task) : NULL;
	case PM_RECORD_COMM:
		return pm_record_comm(record, &comm) ? add_comm(history, record, &comm) : NULL;
	case PM_RECORD_EXIT:
		if (pm_record_task(record, &task))
			add_exit(history, &task);
		return NULL;
	default:
		if (pm_mode_is_kernel(pm_record_mode(record)) || !pm_record_mmap(record, &mmap))
			return NULL;
		return add_mapping(history, record, &mmap);
	}
}

/** A life was kept after its parent and after the earlier ones of its pid. */
static void close_files(struct history *history)
{
	PM_VECTOR_EACH(life, &history->kept)
		(*life)->known.files_closed_ns = (*life)->known.ended_ns;
	for (size_t i = history->kept.count; i--;) {
		struct life *life = history->kept.items[i];
		uint64_t *closed_ns = &life->known.files_closed_ns;
		if (life->known.later)
			*closed_ns = PM_MAX(*closed_ns, life->known.later->files_closed_ns);
		if (life->parent && life->parent->known.files_closed_ns < *closed_ns)
			life->parent->known.files_closed_ns = *closed_ns;
	}
}

static struct pm_error *visit(void *context, const struct pm_header *header,
			      const struct pm_record *record)
{
	struct history *history = context;
	history->first_ns = pm_earliest_ns(history->first_ns, record->time_ns);
	history->last_ns = PM_MAX(history->last_ns, record->time_ns);
	return is_about_a_process(header, record) ? add_record(history, record) : NULL;
}

static struct pm_error *read_history(struct pm_jit_lives *lives)
{
	struct history *history = &lives->whole;
	struct pm_sample_span samples;
	PM_TRY(pm_side_band_read(lives->input, lives->jobs, visit, history, &samples));
	history->first_ns = pm_earliest_ns(history->first_ns, samples.first_ns);
	history->last_ns = PM_MAX(history->last_ns, samples.last_ns);
	close_files(history);
	return NULL;
}

static struct pm_jit_life find(const struct history *history, int32_t pid, uint64_t started_ns)
{
	const struct pm_jit_life *life = pm_map_pointer(&history->current, (uint32_t)pid);
	if (!life)
		life = pm_map_pointer(&history->last_kept, (uint32_t)pid);
	while (life && life->started_ns != started_ns)
		life = life->earlier;
	return life ? *life : unknown_life(pid, started_ns);
}

struct pm_error *pm_jit_lives_new(const struct pm_input *input, const struct pm_header *header,
				  unsigned jobs, struct pm_jit_lives **out)
{
	struct pm_jit_lives *lives = calloc(1, sizeof(*lives));
	PM_TRY_ALLOC(lives);
	lives->input = input;
	lives->header = header;
	lives->jobs = jobs;
	pthread_mutex_init(&lives->past_lock, NULL);
	pthread_mutex_init(&lives->whole_lock, NULL);
	*out = lives;
	return NULL;
}

void pm_jit_lives_free(struct pm_jit_lives *lives)
{
	if (!lives)
		return;
	history_fini(&lives->past);
	history_fini(&lives->whole);
	pthread_mutex_destroy(&lives->past_lock);
	pthread_mutex_destroy(&lives->whole_lock);
	free(lives);
}

struct pm_error *pm_jit_lives_add(struct pm_jit_lives *lives, const struct pm_record *record)
{
	if (!is_about_a_process(lives->header, record))
		return NULL;
	return PM_LOCKED(&lives->past_lock, add_record(&lives->past, record));
}

struct pm_jit_life pm_jit_lives_recall(struct pm_jit_lives *lives, int32_t pid, uint64_t started_ns)
{
	pthread_mutex_lock(&lives->past_lock);
	struct pm_jit_life life = find(&lives->past, pid, started_ns);
	pthread_mutex_unlock(&lives->past_lock);
	/* How much of this is known by now depends on how far the reading is ahead of the caller.
	 */
	life.ended_ns = PM_JIT_NEVER;
	life.memory = NULL;
	life.later = NULL;
	return life;
}

struct pm_error *pm_jit_lives_foresee(struct pm_jit_lives *lives, int32_t pid, uint64_t started_ns,
				      struct pm_jit_life *out)
{
	if (!lives->input->is_seekable && !lives->input->is_directory) {
		*out = pm_jit_lives_recall(lives, pid, started_ns);
		return NULL;
	}
	pthread_mutex_lock(&lives->whole_lock);
	struct pm_error *error = lives->has_read_whole ? NULL : read_history(lives);
	lives->has_read_whole = true;
	pthread_mutex_unlock(&lives->whole_lock);
	PM_TRY(error);
	*out = find(&lives->whole, pid, started_ns);
	return NULL;
}

bool pm_jit_lives_were_full(struct pm_jit_lives *lives, uint64_t started_ns)
{
	const struct history *past = &lives->past;
	pthread_mutex_lock(&lives->past_lock);
	bool were_full = past->kept.count == PM_JIT_MAX_LIVES &&
			 past->kept.items[PM_JIT_MAX_LIVES - 1]->known.started_ns < started_ns;
	pthread_mutex_unlock(&lives->past_lock);
	return were_full;
}

uint64_t pm_jit_lives_first_ns(const struct pm_jit_lives *lives)
{
	return lives->whole.first_ns;
}

uint64_t pm_jit_lives_last_ns(const struct pm_jit_lives *lives)
{
	return lives->whole.last_ns;
}
