#include "record/agent_link/agents.h"

#include "base/file.h"
#include "os/clock.h"
#include "record/agent_link/config.h"
#include "record/agent_link/greetings.h"
#include "record/agent_link/library.h"
#include "record/agent_link/translate.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

#define WAKING_NS (2 * PM_NS_PER_SECOND)
#define MAX_RINGS_OF_A_PROCESS 64

struct ring {
	struct pm_agent_ring *shared;
	uint64_t size; /* of its `bytes` */
	uint64_t tail;
	uint64_t lost_without_room; /* as far as they are counted */
	uint64_t lost_while_busy;
};

/** A process, from its start, fork or exec to its next exec or its end. */
struct program {
	struct pm_agent_process process;
	PM_VECTOR(struct ring) rings;
	bool has_given_up;
	bool is_over; /* another has its pid now */
	bool has_ended;
};

struct pm_agents {
	struct pm_agent_config config;
	struct pm_greetings greetings;
	struct pm_translator translator;
	PM_VECTOR(struct program) programs;
	struct pm_map kept_threads;    /* empty for all */
	struct pm_map dropped_threads; /* since when */
	uint64_t problems[PM_AGENT_PROBLEM_COUNT];
	uint64_t lost_samples; /* plain ones */
	pm_string_list environment;
	struct pm_arena arena;
	_Alignas(uint64_t) uint8_t message[PM_AGENT_MAX_MESSAGE_BYTES];
};

struct pm_error *pm_agents_open(const struct pm_plan *plan, struct pm_outbox *outbox,
				struct pm_agents **out)
{
	PM_AUTO(pm_agents) agents = calloc(1, sizeof(*agents));
	PM_TRY_ALLOC(agents);
	agents->greetings.fd = -1;
	agents->translator.plan = plan;
	agents->translator.outbox = outbox;
	agents->translator.reports_tasks = plan->perf_refusal != NULL;
	PM_TRY(pm_agent_config_init(&agents->config, plan));
	PM_TRY(pm_greetings_listen(&agents->greetings, &agents->config));
	*out = PM_MOVE(agents);
	return NULL;
}

static void forget_program(struct program *program)
{
	PM_VECTOR_EACH(ring, &program->rings) {
		ring->shared->is_closed = true;
		munmap(ring->shared, sizeof(*ring->shared) + ring->size);
	}
	PM_VECTOR_FINI(&program->rings);
	pm_agent_process_fini(&program->process);
}

void pm_agents_close(struct pm_agents *agents)
{
	if (!agents)
		return;
	pm_greetings_fini(&agents->greetings);
	PM_VECTOR_EACH(program, &agents->programs)
		forget_program(program);
	PM_VECTOR_FINI(&agents->programs);
	PM_VECTOR_FINI(&agents->environment);
	pm_packer_fini(&agents->translator.records);
	pm_map_fini(&agents->kept_threads);
	pm_map_fini(&agents->dropped_threads);
	pm_arena_fini(&agents->arena);
	free(agents);
}

struct pm_error *pm_agents_environment(struct pm_agents *agents, const char *program,
				       char *const **out)
{
	const char *path = NULL;
	PM_TRY(pm_agent_library_find(&agents->arena, &path));
	PM_TRY(pm_agent_library_check_program(program));
	PM_SCOPED(pm_buffer) setting = { 0 };
	pm_agent_config_put(&agents->config, &setting);
	PM_TRY(pm_agent_library_environment(path, pm_buffer_string(&setting), &agents->arena,
					    &agents->environment));
	*out = (char *const *)agents->environment.items;
	return pm_buffer_check(&setting);
}

struct pm_error *pm_agents_keep_threads(struct pm_agents *agents, const struct pm_id_list *threads)
{
	PM_VECTOR_EACH(tid, &threads->ids)
		PM_TRY_ALLOC(pm_map_entry(&agents->kept_threads, (uint32_t)*tid));
	return NULL;
}

struct pm_error *pm_agents_drop_thread(struct pm_agents *agents, pid_t tid)
{
	struct pm_map_entry *entry = pm_map_entry(&agents->dropped_threads, (uint32_t)tid);
	PM_TRY_ALLOC(entry);
	entry->number = pm_clock_ns((clockid_t)agents->config.clock_id);
	return NULL;
}

static bool is_kept(const struct pm_agents *agents, const struct program *program, uint32_t tid)
{
	const struct pm_map_entry *dropped = pm_map_find(&agents->dropped_threads, tid);
	if (dropped && program->process.started_ns < dropped->number)
		return false;
	return !agents->kept_threads.count || pm_map_find(&agents->kept_threads, tid);
}

static struct program *find_program(const struct pm_agents *agents, pid_t pid)
{
	PM_VECTOR_EACH(program, &agents->programs) {
		if (program->process.pid == pid && !program->is_over)
			return program;
	}
	return NULL;
}

bool pm_agents_serve(const struct pm_agents *agents, pid_t pid)
{
	const struct program *program = find_program(agents, pid);
	return program && !program->has_given_up;
}

bool pm_agents_were_taken(const struct pm_agents *agents)
{
	return agents->problems[PM_AGENT_TAKEN_OVER];
}

int pm_agents_descriptor(const struct pm_agents *agents)
{
	return agents->greetings.fd;
}

static enum pm_gap gap_of(enum pm_agent_problem problem)
{
	if (problem >= PM_AGENT_SMALL_SIGNAL_STACK)
		return PM_GAP_THREAD;
	if (problem == PM_AGENT_TAKEN_OVER)
		return PM_GAP_TAKEN_OVER;
	return problem == PM_AGENT_FILTERED ? PM_GAP_FILTERED : PM_GAP_AGENT_FAILED;
}

static struct pm_error *welcome(struct pm_agents *agents, struct pm_greeting *greeting)
{
	const struct pm_agent_greeting *said = &greeting->said;
	struct program *program = find_program(agents, greeting->pid);
	if (program && program->process.started_ns != said->started_ns)
		program->is_over = true;
	if (!program || program->is_over) {
		const struct pm_agent_process process = { greeting->pid, greeting->pid != said->pid,
							  said->started_ns };
		PM_TRY(PM_VECTOR_PUSH(&agents->programs, (struct program){ process }));
		program = &agents->programs.items[agents->programs.count - 1];
	}
	agents->problems[said->problem]++;
	if (said->problem)
		pm_outbox_gap(agents->translator.outbox, gap_of(said->problem), 1);
	program->has_given_up |= said->problem && said->problem < PM_AGENT_SMALL_SIGNAL_STACK;
	if (!greeting->ring || program->rings.count == MAX_RINGS_OF_A_PROCESS)
		return NULL;
	PM_TRY(PM_VECTOR_PUSH(&program->rings,
			      (struct ring){ greeting->ring, greeting->ring_bytes }));
	greeting->ring = NULL;
	return NULL;
}

static struct pm_error *take_greetings(struct pm_agents *agents)
{
	for (;;) {
		PM_SCOPED(pm_greeting) greeting = { 0 };
		PM_TRY(pm_greetings_next(&agents->greetings, &greeting));
		if (!greeting.pid)
			return NULL;
		PM_TRY(welcome(agents, &greeting));
	}
}

struct sleeper {
	pid_t pid;
	pid_t tid;
};

struct pm_error *pm_agents_wake(struct pm_agents *agents, const struct pm_id_list *processes)
{
	PM_AUTO_FREE PM_VECTOR(struct sleeper) woken = { 0 };
	PM_VECTOR_EACH(pid, &processes->ids) {
		const struct sleeper sleeper = { *pid, pm_agent_find_sleeper(*pid) };
		if (sleeper.tid && pm_agent_config_send(&agents->config, *pid, sleeper.tid))
			PM_TRY(PM_VECTOR_PUSH(&woken, sleeper));
	}
	uint64_t deadline_ns = pm_clock_ns(CLOCK_MONOTONIC) + WAKING_NS;
	PM_VECTOR_EACH(sleeper, &woken) {
		/* A short child may end before it answers. */
		while (!find_program(agents, sleeper->pid) &&
		       tgkill(sleeper->pid, sleeper->tid, 0) == 0 &&
		       pm_clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
			poll(&(struct pollfd){ agents->greetings.fd, POLLIN }, 1, 1);
			PM_TRY(take_greetings(agents));
		}
	}
	/* The recording describes these as they are now, and they are not new programs. */
	PM_VECTOR_EACH(program, &agents->programs)
		program->process.is_announced = true;
	return NULL;
}

static void count_losses(struct pm_agents *agents, uint64_t now, uint64_t *counted,
			 enum pm_miss miss)
{
	uint64_t count = now - PM_MIN(now, *counted);
	*counted += count;
	if (agents->translator.plan->looks_ahead)
		pm_outbox_miss(agents->translator.outbox, miss, count);
	else
		agents->lost_samples += count;
}

/** Each message is copied before it is looked at, as its program could change it meanwhile. */
static struct pm_error *empty_ring(struct pm_agents *agents, struct program *program,
				   struct ring *ring, bool keeps_samples)
{
	struct pm_agent_ring *shared = ring->shared;
	struct pm_agent_message *message = (void *)agents->message;
	uint64_t head = atomic_load_explicit(&shared->head, memory_order_acquire);
	while (head - ring->tail - 1 < ring->size) {
		size_t at = ring->tail % ring->size;
		memcpy(message, shared->bytes + at, offsetof(struct pm_agent_message, tid));
		uint32_t size = message->size;
		bool is_padding = message->kind == PM_AGENT_PADDING;
		if (!size || size % 8 || size > PM_MIN(ring->size - at, head - ring->tail) ||
		    (!is_padding && (size < sizeof(*message) || size > sizeof(agents->message))))
			break;
		ring->tail += size;
		if (is_padding)
			continue;
		memcpy(message, shared->bytes + at, size);
		message->size = size;
		PM_TRY(pm_translate(&agents->translator, &program->process, message,
				    keeps_samples &&
					    is_kept(agents, program, (uint32_t)message->tid)));
	}
	atomic_store_explicit(&shared->tail, ring->tail, memory_order_release);
	count_losses(agents, shared->ticks_without_room, &ring->lost_without_room,
		     PM_MISS_OUTBOX_FULL);
	count_losses(agents, shared->ticks_while_busy, &ring->lost_while_busy, PM_MISS_AGENT_BUSY);
	return NULL;
}

struct pm_error *pm_agents_take(struct pm_agents *agents, bool keeps_samples, struct pm_buffer *out)
{
	uint64_t now_ns = pm_clock_ns((clockid_t)agents->config.clock_id);
	/* Those that have ended are looked for first, so that nothing more can come from them. */
	PM_VECTOR_EACH(program, &agents->programs)
		program->has_ended = kill(program->process.pid, 0) != 0 && errno == ESRCH;
	PM_TRY(take_greetings(agents));
	PM_VECTOR_EACH(program, &agents->programs) {
		PM_VECTOR_EACH(ring, &program->rings)
			PM_TRY(empty_ring(agents, program, ring, keeps_samples));
	}
	size_t kept = 0;
	PM_VECTOR_EACH(program, &agents->programs) {
		if (program->is_over || program->has_ended)
			forget_program(program);
		else
			agents->programs.items[kept++] = *program;
	}
	agents->programs.count = kept;
	agents->translator.earliest_ns = now_ns;
	struct pm_buffer *records = &agents->translator.records.bytes;
	pm_buffer_bytes(out, records->data, records->size);
	records->size = 0;
	return NULL;
}

void pm_agents_report(const struct pm_agents *agents, struct pm_notes *notes)
{
	static const char *const reasons[PM_AGENT_PROBLEM_COUNT] = {
		[PM_AGENT_NO_DECODER] = "program{s}, which could not load libZydis",
		[PM_AGENT_NO_MEMORY] = "program{s}, whose limits left it no room (see `ulimit -a`)",
		[PM_AGENT_NO_EXECUTABLE_MEMORY] =
			"program{s}, which may not make memory executable",
		[PM_AGENT_FILTERED] = "program{s}, which set a filter on system calls",
		[PM_AGENT_TRACED] = "program{s}, which ran under a debugger, tracer or Valgrind",
		[PM_AGENT_OWN_RUNTIME] = "program{s}, which made no use of the C library",
		[PM_AGENT_TAKEN_OVER] = "program{s}, which another recorder was recording",
		[PM_AGENT_SMALL_SIGNAL_STACK] =
			"thread{s}, whose signal stack is under 6 KiB or a local variable",
		[PM_AGENT_NO_TIMER] = "thread{s}, past the first 4,096 or the limit of `ulimit -i`",
	};
	for (size_t problem = PM_AGENT_FINE + 1; problem < PM_AGENT_PROBLEM_COUNT; problem++)
		pm_notes_count(notes, PM_NOTE_WARNING, agents->problems[problem],
			       "the agent stopped sampling {count} %s", reasons[problem]);
	pm_notes_count(notes, PM_NOTE_WARNING, agents->lost_samples,
		       "lost {count} sample{s} that came faster than they were written; lower -F");
}
