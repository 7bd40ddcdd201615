#include "record/look_ahead/roster.h"

#ifdef __x86_64__
#include "base/map.h"
#include "os/clock.h"
#include "os/maps.h"
#include "record/agent/protocol.h"
#include "record/look_ahead/executable.h"
#include "record/look_ahead/siblings.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each table is indexed by an id, and a newcomer replaces what is in its place. */
#define KNOWN_FILES 256
#define KNOWN_PARENTS 256
#define KNOWN_PROGRAMS 1024
#define KNOWN_THREADS 8192
#define MOST_ANCESTORS 32
/* Siblings are looked at again after this time for each, which keeps the cost under 1%. */
#define SIBLING_PAUSE_NS (2 * PM_NS_PER_MS)

struct known_file {
	uint64_t identity;
	struct pm_executable_traits traits;
};

/** A process between two calls of exec. */
struct program {
	uint64_t identity;
	struct pm_executable_traits traits;
	bool may_have_agent;
	bool had_siblings; /* when its mappings were read */
	bool may_be_traced;
	bool has_debugger;
	bool has_exposed_thread;
	uint64_t siblings_due_ns;
};

struct pm_roster {
	struct pm_outbox *outbox;
	bool always_stops;
	bool has_agents;
	pid_t own_line[MOST_ANCESTORS]; /* the recorder and its ancestors */

	pthread_mutex_t lock;
	struct known_file files[KNOWN_FILES];
	_Atomic uint64_t
		parents[KNOWN_PARENTS]; /* a hash; in the lowest bit, whether it may trace */
	struct program programs[KNOWN_PROGRAMS];
	struct pm_map adopted; /* by thread, the start of its process's stack */
	struct late_thread {
		pid_t tid;
		struct pm_arrears arrears;
	} threads[KNOWN_THREADS];
};

struct pm_error *pm_roster_new(struct pm_outbox *outbox, bool always_stops, bool has_agents,
			       struct pm_roster **out)
{
	struct pm_roster *roster = calloc(1, sizeof(*roster));
	PM_TRY_ALLOC(roster);
	roster->outbox = outbox;
	roster->always_stops = always_stops;
	roster->has_agents = has_agents;
	pthread_mutex_init(&roster->lock, NULL);
	pid_t pid = getpid();
	for (size_t i = 0; i < MOST_ANCESTORS && pid; i++) {
		roster->own_line[i] = pid;
		pid = pm_task_status_read(pid).parent_pid;
	}
	*out = roster;
	return NULL;
}

void pm_roster_free(struct pm_roster *roster)
{
	if (!roster)
		return;
	pm_roster_write_off(roster);
	pm_map_fini(&roster->adopted);
	free(roster);
}

/** 0 if it is closed to us. */
static uint64_t identify_file(pid_t id)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/exe", id);
	struct stat file;
	if (stat(path, &file) != 0)
		return 0;
	return pm_hash_pair(pm_hash_pair(file.st_dev, file.st_ino), (uint64_t)file.st_ctime);
}

static struct pm_executable_traits examine_file(struct pm_roster *roster, pid_t id,
						uint64_t identity)
{
	pthread_mutex_lock(&roster->lock);
	struct known_file file = roster->files[identity % KNOWN_FILES];
	pthread_mutex_unlock(&roster->lock);
	if (file.identity == identity)
		return file.traits;
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/exe", id);
	file = (struct known_file){ identity, pm_executable_examine(path) };
	pthread_mutex_lock(&roster->lock);
	if (identify_file(id) == identity)
		roster->files[identity % KNOWN_FILES] = file;
	pthread_mutex_unlock(&roster->lock);
	return file.traits;
}

static bool is_of_own_line(const struct pm_roster *roster, pid_t pid)
{
	for (size_t i = 0; i < MOST_ANCESTORS; i++) {
		if (roster->own_line[i] == pid)
			return true;
	}
	return false;
}

/** Whether @pid or an ancestor calls ptrace. A sanitizer's only wraps that of the C library. */
static bool may_trace_descendants(struct pm_roster *roster, pid_t pid, unsigned generation)
{
	if (pid <= 1 || generation == MOST_ANCESTORS || is_of_own_line(roster, pid))
		return false;
	uint64_t file = identify_file(pid);
	uint64_t key = pm_hash_pair((uint64_t)pid, file) << 1;
	uint64_t known = roster->parents[pid % KNOWN_PARENTS];
	if (known >> 1 == key >> 1)
		return known & 1;
	const struct pm_executable_traits traits = examine_file(roster, pid, file);
	bool may_trace =
		(traits.calls_ptrace && !traits.checks_leaks) ||
		may_trace_descendants(roster, pm_task_stat_of(pid, pid).parent_pid, generation + 1);
	roster->parents[pid % KNOWN_PARENTS] = key | may_trace;
	return may_trace;
}

/** For a sanitizer that was preloaded, or that only a library needs. */
static bool has_mapped_leak_checker(pid_t tid)
{
	return pm_process_has_mapped(tid, "/libasan.so") ||
	       pm_process_has_mapped(tid, "/liblsan.so");
}

static bool has_agent_variable(pid_t tid)
{
	static const char name[] = PM_AGENT_VARIABLE "=";
	PM_SCOPED(pm_buffer) variables = { 0 };
	pm_kernel_read(&variables, "/proc/%d/environ", tid);
	return memmem(pm_buffer_string(&variables), variables.size, name, strlen(name)) != NULL;
}

static struct program examine_program(struct pm_roster *roster, pid_t tid, pid_t parent,
				      uint64_t file)
{
	struct program program = { .traits = examine_file(roster, tid, file) };
	/* Its loader may not have come to the agent yet, or it may have overwritten the variables.
	 */
	program.may_have_agent =
		roster->has_agents && !program.traits.is_static &&
		(has_agent_variable(tid) || pm_process_has_mapped(tid, "/" PM_AGENT_FILE_NAME));
	program.may_be_traced = may_trace_descendants(roster, parent, 0);
	return program;
}

static void watch_siblings(struct program *program, pid_t pid, pid_t tid, uint64_t thread_count)
{
	uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
	if (program->has_exposed_thread || now_ns < program->siblings_due_ns)
		return;
	program->has_exposed_thread = pm_sibling_is_exposed(pid, tid);
	program->siblings_due_ns = now_ns + (thread_count - 2) * SIBLING_PAUSE_NS;
}

static struct pm_clearance judge(const struct pm_roster *roster, struct program *program, pid_t pid,
				 pid_t tid, uint64_t thread_count)
{
	struct pm_clearance clearance = { .is_refused = true,
					  .miss = PM_MISS_FORBIDDEN,
					  .must_be_still = program->traits.checks_leaks };
	if (program->has_debugger)
		return clearance;
	/* A process has itself traced by a child. Any of its threads may start that at any time. */
	const struct pm_executable_traits *traits = &program->traits;
	clearance.miss = PM_MISS_USES_PTRACE;
	if (program->may_be_traced || (traits->checks_leaks && thread_count > 1) ||
	    (traits->checks_leaks && pm_thread_may_have_children(pid, tid)))
		return clearance;
	clearance.miss = PM_MISS_SIBLING_WAITS;
	clearance.is_refused = thread_count > 1 && !roster->always_stops &&
			       (tid == pid || pm_thread_may_have_children(pid, tid));
	if (clearance.is_refused)
		watch_siblings(program, pid, tid, thread_count);
	clearance.is_refused &= program->has_exposed_thread;
	return clearance;
}

struct pm_clearance pm_roster_clear(struct pm_roster *roster, pid_t pid, pid_t tid,
				    const struct pm_task_stat *stat)
{
	/* It has ended, or is closed to us. */
	if (!stat->stack_vaddr)
		return (struct pm_clearance){ .is_left_to_agent = roster->has_agents,
					      .is_refused = true,
					      .miss = pm_task_status_read(tid).has_memory ?
							      PM_MISS_FORBIDDEN :
							      PM_MISS_NOT_IN_USER_CODE };
	uint64_t file = identify_file(tid);
	uint64_t identity = pm_hash_pair(pm_hash_pair((uint64_t)pid, stat->stack_vaddr), file);
	struct program *known = &roster->programs[pid % KNOWN_PROGRAMS];
	pthread_mutex_lock(&roster->lock);
	struct program program = *known;
	const struct pm_map_entry *adoption = pm_map_find(&roster->adopted, (uint64_t)tid);
	bool is_adopted = adoption && adoption->number == stat->stack_vaddr;
	pthread_mutex_unlock(&roster->lock);
	if (program.identity != identity)
		program = examine_program(roster, tid, stat->parent_pid, file);
	program.identity = identity;
	if (stat->thread_count > 1 && !program.had_siblings && !program.traits.is_static)
		program.traits.checks_leaks |= has_mapped_leak_checker(tid);
	program.had_siblings |= stat->thread_count > 1;
	struct pm_clearance clearance = { .is_left_to_agent = true };
	if (!roster->has_agents || !program.may_have_agent || is_adopted)
		clearance = judge(roster, &program, pid, tid, stat->thread_count);
	pthread_mutex_lock(&roster->lock);
	if (known->identity == identity) {
		program.has_debugger |= known->has_debugger;
		program.has_exposed_thread |= known->has_exposed_thread;
	}
	*known = program;
	pthread_mutex_unlock(&roster->lock);
	return clearance;
}

void pm_roster_note_refusal(struct pm_roster *roster, pid_t pid, pid_t tid)
{
	pid_t tracer = pm_task_status_read(tid).tracer_tid;
	/* Another recorder lets go at once, and puts up with us. */
	if (!tracer || identify_file(tracer) == identify_file(getpid()))
		return;
	pthread_mutex_lock(&roster->lock);
	roster->programs[pid % KNOWN_PROGRAMS].has_debugger = true;
	pthread_mutex_unlock(&roster->lock);
}

struct pm_error *pm_roster_adopt(struct pm_roster *roster, pid_t tid)
{
	uint64_t stack_vaddr = pm_task_stat_of(tid, tid).stack_vaddr;
	pthread_mutex_lock(&roster->lock);
	struct pm_map_entry *entry = pm_map_entry(&roster->adopted, (uint64_t)tid);
	if (entry)
		entry->number = stack_vaddr;
	pthread_mutex_unlock(&roster->lock);
	return entry ? NULL : pm_error_nomem();
}

struct pm_arrears pm_roster_take_arrears(struct pm_roster *roster, pid_t tid)
{
	struct pm_arrears arrears = { 0 };
	struct late_thread *thread = &roster->threads[tid % KNOWN_THREADS];
	pthread_mutex_lock(&roster->lock);
	if (thread->tid == tid) {
		arrears = thread->arrears;
		*thread = (struct late_thread){ 0 };
	}
	pthread_mutex_unlock(&roster->lock);
	return arrears;
}

static void write_off(struct pm_roster *roster, struct late_thread *thread)
{
	if (!thread->tid)
		return;
	if (thread->arrears.miss != PM_MISS_OVER_BUDGET) /* which are counted as they come */
		pm_outbox_miss(roster->outbox, thread->arrears.miss, thread->arrears.ticks);
	*thread = (struct late_thread){ 0 };
}

void pm_roster_put_arrears(struct pm_roster *roster, pid_t tid, struct pm_arrears arrears)
{
	struct late_thread *thread = &roster->threads[tid % KNOWN_THREADS];
	pthread_mutex_lock(&roster->lock);
	if (thread->tid == tid) {
		arrears.ticks += thread->arrears.ticks;
		arrears.period += thread->arrears.period;
	} else {
		write_off(roster, thread);
	}
	/* The next window has room for only so many, with its own tick. */
	if (arrears.ticks >= PM_MAX_WINDOW_TICKS) {
		uint64_t excess = arrears.ticks - (PM_MAX_WINDOW_TICKS - 1);
		pm_outbox_miss(roster->outbox, arrears.miss, excess);
		arrears.period -= arrears.period / arrears.ticks * excess;
		arrears.ticks -= excess;
	}
	*thread = (struct late_thread){ tid, arrears };
	pthread_mutex_unlock(&roster->lock);
}

void pm_roster_write_off(struct pm_roster *roster)
{
	pthread_mutex_lock(&roster->lock);
	for (size_t i = 0; i < KNOWN_THREADS; i++)
		write_off(roster, &roster->threads[i]);
	pthread_mutex_unlock(&roster->lock);
}
#endif
