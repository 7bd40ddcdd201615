/* Threads and processes over time. Mappings belong to the process, names to the thread. */
#include "machine/machine.h"

#include <stdio.h>

void pm_view_release(struct pm_view *view)
{
	if (!view || --view->references)
		return;
	pm_space_release(view->user);
	pm_space_release(view->kernel);
	pm_space_release(view->before_exec);
	free(view);
}

static uint64_t key_of(int32_t id)
{
	return (uint32_t)id;
}

static void leave_process(struct pm_machine *machine, struct pm_thread *thread)
{
	struct pm_process *process = PM_MOVE(thread->process);
	pm_view_release(PM_MOVE(thread->view));
	if (!process || --process->thread_count)
		return;
	if (pm_map_pointer(&machine->processes, key_of(process->pid)) == process)
		pm_map_remove(&machine->processes, key_of(process->pid));
	pm_view_release(process->view);
	pm_space_release(process->space);
	pm_space_release(process->before_exec);
	free(process);
}

static struct pm_error *join_process(struct pm_machine *machine, struct pm_thread *thread,
				     int32_t pid)
{
	leave_process(machine, thread);
	struct pm_map_entry *entry = pm_map_entry(&machine->processes, key_of(pid));
	PM_TRY_ALLOC(entry);
	if (!entry->pointer) {
		struct pm_process *process = calloc(1, sizeof(*process));
		PM_TRY_ALLOC(process);
		process->pid = pid;
		entry->pointer = process;
	}
	thread->process = entry->pointer;
	thread->process->thread_count++;
	return NULL;
}

static void forget_thread(struct pm_machine *machine, int32_t tid)
{
	struct pm_thread *thread = pm_map_pointer(&machine->threads, key_of(tid));
	if (!thread)
		return;
	pm_map_remove(&machine->threads, key_of(tid));
	leave_process(machine, thread);
	free(thread);
}

void pm_machine_fini(struct pm_machine *machine)
{
	PM_MAP_EACH(entry, &machine->threads) {
		if (entry->pointer)
			leave_process(machine, entry->pointer);
		free(entry->pointer);
	}
	pm_map_fini(&machine->threads);
	pm_map_fini(&machine->processes);
	PM_VECTOR_FINI(&machine->exited_tids);
	pm_space_release(machine->kernel);
}

struct pm_error *pm_machine_thread(struct pm_machine *machine, int32_t pid, int32_t tid,
				   struct pm_thread **out)
{
	struct pm_thread *thread = pm_map_pointer(&machine->threads, key_of(tid));
	if (PM_UNLIKELY(!thread)) {
		struct pm_map_entry *entry = pm_map_entry(&machine->threads, key_of(tid));
		PM_TRY_ALLOC(entry && (entry->pointer = calloc(1, sizeof(*thread))));
		thread = entry->pointer;
		thread->tid = tid;
	}
	/* A pid of -1 says nothing; any other new one means that the tid was used again unseen. */
	if (PM_UNLIKELY(!thread->process || (thread->process->pid != pid && pid != -1))) {
		if (thread->process && thread->process->pid != -1 && tid != -1) {
			thread->comm = NULL;
			thread->exit_number = 0;
		}
		PM_TRY(join_process(machine, thread, pid));
	}
	*out = thread;
	return NULL;
}

static struct pm_error *intern_comm(struct pm_machine *machine, const char *name, const char **out)
{
	uint32_t id;
	PM_TRY(pm_interner_add_string(&machine->context->comms, name, &id));
	*out = pm_interner_string(&machine->context->comms, id);
	return NULL;
}

static struct pm_error *default_comm(struct pm_machine *machine, int32_t tid, const char **out)
{
	char name[16] = "swapper";
	if (tid)
		snprintf(name, sizeof(name), ":%d", tid);
	return intern_comm(machine, name, out);
}

static void set_comm(struct pm_thread *thread, const char *comm)
{
	thread->comm = comm;
	pm_view_release(PM_MOVE(thread->view));
	if (thread->tid == thread->process->pid)
		thread->process->comm = comm;
}

struct pm_error *pm_machine_name_thread(struct pm_machine *machine, struct pm_thread *thread,
					const char *name)
{
	const char *comm;
	PM_TRY(intern_comm(machine, name, &comm));
	set_comm(thread, comm);
	return NULL;
}

/** A view keeps its spaces alive, so an equal pointer is an equal space. */
static bool has_layout_of(const struct pm_machine *machine, const struct pm_process *process,
			  const struct pm_view *view)
{
	return view && view->user == process->space && view->kernel == machine->kernel &&
	       view->before_exec == process->before_exec && view->started_ns == process->started_ns;
}

static bool is_current(const struct pm_machine *machine, const struct pm_thread *thread)
{
	const struct pm_view *view = thread->view;
	const struct pm_process *process = thread->process;
	return has_layout_of(machine, process, view) && view->program == process->program &&
	       (!process->comm || view->process_comm == process->comm);
}

static struct pm_error *renew_view(struct pm_machine *machine, struct pm_thread *thread)
{
	struct pm_process *process = thread->process;
	const char *comm = thread->comm;
	const char *process_comm = process->comm;
	if (!comm)
		PM_TRY(default_comm(machine, thread->tid, &comm));
	if (!process_comm)
		PM_TRY(default_comm(machine, process->pid, &process_comm));
	struct pm_view *view = aligned_alloc(_Alignof(struct pm_view), sizeof(*view));
	PM_TRY_ALLOC(view);
	uint64_t serial = ++machine->context->views_made;
	*view = (struct pm_view){
		.serial = serial,
		.layout = has_layout_of(machine, process, process->view) ? process->view->layout :
									   serial,
		.pid = process->pid,
		.tid = thread->tid,
		.comm = comm,
		.process_comm = process_comm,
		.is_guest = machine->is_guest,
		.machine_pid = machine->machine_pid,
		.user = pm_space_retain(process->space),
		.kernel = pm_space_retain(machine->kernel),
		.before_exec = pm_space_retain(process->before_exec),
		.program = process->program,
		.jit_dump = process->jit_dump,
		.started_ns = process->started_ns,
		.references = 2,
	};
	pm_view_release(thread->view);
	pm_view_release(process->view);
	thread->view = process->view = view;
	return NULL;
}

struct pm_error *pm_machine_view(struct pm_machine *machine, struct pm_thread *thread,
				 struct pm_view **out)
{
	if (PM_UNLIKELY(!is_current(machine, thread)))
		PM_TRY(renew_view(machine, thread));
	*out = thread->view;
	return NULL;
}

struct pm_error *pm_machine_comm(struct pm_machine *machine, const struct pm_record *record,
				 const struct pm_comm_record *comm)
{
	struct pm_thread *thread;
	PM_TRY(pm_machine_thread(machine, comm->pid, comm->tid, &thread));
	struct pm_process *process = thread->process;
	if (record->misc & PM_MISC_COMM_EXEC) {
		pm_space_release(process->before_exec);
		process->before_exec = PM_MOVE(process->space);
		process->program = NULL;
		process->jit_dump = NULL;
		process->started_ns = record->time_ns;
		/* A thread that execs takes over the id of its leader, which has exited. */
		thread->exit_number = 0;
	} else if (comm->pid == comm->tid && record->event &&
		   !pm_attr_has(&record->event->attr, PM_ATTR_COMM_EXEC)) {
		process->may_have_execed = true;
	}
	return pm_machine_name_thread(machine, thread, comm->name);
}

struct pm_error *pm_machine_fork(struct pm_machine *machine, const struct pm_record *record,
				 const struct pm_task_record *task)
{
	/* The recorder's account of a process that was already running: its own mappings follow. */
	bool is_synthesized = (record->misc & PM_MISC_FORK_SYNTHESIZED) || !task->time_ns;
	struct pm_thread *parent;
	struct pm_thread *child;
	if (task->tid == task->parent_tid || (is_synthesized && task->pid == task->tid))
		return pm_machine_thread(machine, task->pid, task->tid, &child);
	forget_thread(machine, task->tid);
	PM_TRY(pm_machine_thread(machine, task->parent_pid, task->parent_tid, &parent));
	bool is_new_process = task->pid != task->parent_pid && task->pid == task->tid;
	/* Threads of an earlier process with this pid keep theirs. */
	if (is_new_process)
		pm_map_remove(&machine->processes, key_of(task->pid));
	PM_TRY(pm_machine_thread(machine, task->pid, task->tid, &child));
	if (is_new_process) {
		child->process->space = pm_space_retain(parent->process->space);
		child->process->program = parent->process->program;
		child->process->jit_dump = parent->process->jit_dump;
		child->process->started_ns = task->time_ns;
	}
	if (parent->comm)
		set_comm(child, parent->comm);
	return NULL;
}

struct pm_error *pm_machine_exit(struct pm_machine *machine, const struct pm_task_record *task)
{
	struct pm_thread *thread = pm_map_pointer(&machine->threads, key_of(task->tid));
	if (!thread || thread->exit_number)
		return NULL;
	thread->exit_number = ++machine->exit_count;
	if (machine->exited_tids.count < PM_REMEMBERED_EXITS)
		return PM_VECTOR_PUSH(&machine->exited_tids, task->tid);
	int32_t *slot =
		&machine->exited_tids.items[(machine->exit_count - 1) % PM_REMEMBERED_EXITS];
	const struct pm_thread *oldest = pm_map_pointer(&machine->threads, key_of(*slot));
	if (oldest && oldest->exit_number == machine->exit_count - PM_REMEMBERED_EXITS)
		forget_thread(machine, *slot);
	*slot = task->tid;
	return NULL;
}
