#include "record/look_ahead/worker.h"

#ifdef __x86_64__
#include "base/file.h"
#include "os/clock.h"
#include "record/engine/engine.h"
#include "record/look_ahead/affinity.h"
#include "record/look_ahead/debts.h"
#include "record/look_ahead/hold.h"
#include "record/look_ahead/runner.h"
#include "record/look_ahead/stop_policy.h"
#include "record/look_ahead/threads.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

/* Past these, the budget has no say: the burst is then cheap for the time that it stands for. */
#define MOST_SKIPPED_TICKS 15
/* A thread with less user time may end before it makes up for a skipped tick. In 1/100 s. */
#define YOUNG_USER_TICKS 10
#define MAX_TRACERS 128
/* A longer step aside means busy CPUs, and is not soon repeated. */
#define MOST_CHARGED_ASIDE_NS 1000000

/** A thread of the worker. It holds one thread of the target at a time. */
struct tracer {
	struct pm_burst_job job;
	struct pm_burst_worker *worker;
	pthread_t thread;
	struct pm_tracee tracee;
	struct pm_reveille reveille;
	uint64_t charged_ns; /* of its CPU time */
};

/*
 * A thread stops only when it next gets the CPU, which takes long where many are waiting for it.
 * So that no tick is missed meanwhile, a worker always keeps a tracer free.
 */
struct pm_burst_worker {
	struct pm_burst_worker_options options;
	int epoll_fd;
	sem_t is_ready;
	struct pm_affinity affinity;
	struct pm_ticks ticks;
	struct pm_breakpoint_debts debts;
	struct pm_runner *runner;

	pthread_mutex_t lock;
	struct tracer *tracers[MAX_TRACERS];
	size_t tracer_count;
	size_t busy_count;
	bool is_finishing;
};

/** Holds the thread for the burst of the tracer's job. With a @debt, only at that one's address. */
static struct pm_burst_outcome hold(struct tracer *tracer, const struct pm_tick *tick,
				    const struct pm_debt *debt)
{
	static const enum pm_miss misses[] = { [PM_HOLD_MISSED] = PM_MISS_NOT_IN_USER_CODE,
					       [PM_HOLD_FORBIDDEN] = PM_MISS_FORBIDDEN,
					       [PM_HOLD_NOT_64_BIT] = PM_MISS_NOT_64_BIT };
	struct pm_burst_worker *worker = tracer->worker;
	struct pm_burst_job *job = &tracer->job;
	struct pm_burst_outcome outcome = { 0 };
	if (!pm_runner_is_ready(worker->runner, &outcome.miss))
		return outcome;
	pm_reveille_set(&tracer->reveille, true);
	enum pm_hold_outcome held = pm_hold_begin(&tracer->tracee, tick->tid, &job->request.state);
	outcome.miss = misses[held == PM_HOLD_HELD ? PM_HOLD_MISSED : held];
	if (held == PM_HOLD_HELD) {
		pm_reveille_set(&tracer->reveille, true);
		job->pid = tick->pid;
		job->tid = tracer->tracee.tid;
		/* The kernel held such a tick up, and the code that follows has not earned it. */
		if (!debt && pm_returns_from_kernel(&job->request.state))
			job->request.window_slots = 1;
		if (!debt || debt->vaddr == job->request.state.ip)
			outcome = pm_runner_run(worker->runner, job);
		if (outcome.last.end == PM_BURST_AT_SYSTEM_CALL && outcome.last.left_slots)
			pm_breakpoint_debts_add(&worker->debts, job->tid, &outcome.last, debt);
		uint64_t aside_ns = pm_affinity_step_aside(&worker->affinity);
		pm_hold_end(&tracer->tracee);
		if (aside_ns)
			pm_affinity_step_back(&worker->affinity);
		pm_budget_charge(worker->options.budget, PM_MIN(aside_ns, MOST_CHARGED_ASIDE_NS));
	}
	pm_reveille_set(&tracer->reveille, false);
	return outcome;
}

/** Runs a burst, if that can be done without harm. */
static struct pm_burst_outcome try_burst(struct tracer *tracer,
					 const struct pm_ticked_thread *thread,
					 const struct pm_clearance *clearance,
					 const struct pm_debt *debt)
{
	if (clearance->is_refused)
		return (struct pm_burst_outcome){ .miss = clearance->miss };
	enum pm_whereabouts where = pm_ticked_thread_locate(thread);
	if (where == PM_MAYBE_IN_KERNEL ||
	    (where != PM_STILL_AT_ITS_TICK && (debt || clearance->must_be_still)))
		return (struct pm_burst_outcome){ .miss = PM_MISS_NOT_IN_USER_CODE };
	struct pm_burst_outcome outcome = hold(tracer, thread->tick, debt);
	if (!outcome.has_samples && outcome.miss == PM_MISS_FORBIDDEN)
		pm_roster_note_refusal(tracer->worker->options.roster, thread->tick->pid,
				       thread->tick->tid);
	return outcome;
}

static void repay(struct tracer *tracer, const struct pm_ticked_thread *thread,
		  const struct pm_clearance *clearance)
{
	struct pm_breakpoint_debts *debts = &tracer->worker->debts;
	struct pm_debt debt;
	if (!pm_breakpoint_debts_take(debts, thread->tick, &debt))
		return;
	tracer->job.period = 0;
	tracer->job.request.window_slots = debt.slots;
	struct pm_burst_outcome outcome = try_burst(tracer, thread, clearance, &debt);
	if (!outcome.has_samples && outcome.miss == PM_MISS_NOT_IN_USER_CODE)
		pm_breakpoint_debts_retry(debts, &debt);
}

/** The burst stands for the tick, and for those of its thread that have had none. */
static void sample(struct tracer *tracer, const struct pm_ticked_thread *thread,
		   const struct pm_clearance *clearance)
{
	const struct pm_burst_worker_options *options = &tracer->worker->options;
	const struct pm_tick *tick = thread->tick;
	struct pm_arrears arrears = pm_roster_take_arrears(options->roster, tick->tid);
	arrears.ticks++;
	arrears.period += tick->period;
	struct pm_burst_outcome outcome = { .miss = PM_MISS_NOT_64_BIT };
	tracer->job.period = arrears.period;
	tracer->job.request.window_slots = pm_burst_window(options->burst_length, arrears.ticks, 1);
	if (tick->is_64_bit && !pm_budget_admit(options->budget, tick->period) &&
	    arrears.ticks <= MOST_SKIPPED_TICKS && thread->stat.user_ticks >= YOUNG_USER_TICKS)
		outcome.miss = PM_MISS_OVER_BUDGET;
	else if (tick->is_64_bit)
		outcome = try_burst(tracer, thread, clearance, NULL);
	arrears.miss = outcome.miss;
	if (!outcome.has_samples)
		pm_roster_put_arrears(options->roster, tick->tid, arrears);
	if (outcome.miss == PM_MISS_OVER_BUDGET)
		pm_outbox_miss(options->outbox, outcome.miss, 1);
}

/** A thread that is left alone for its own good still shows where its time goes. */
static void sample_time_only(const struct pm_burst_worker *worker, const struct pm_tick *tick,
			     enum pm_miss miss)
{
	struct pm_outbox *outbox = worker->options.outbox;
	const struct pm_burst_sample sample = { .pid = tick->pid,
						.tid = tick->tid,
						.cpu = worker->affinity.cpu,
						.time_ns = pm_clock_ns(outbox->attr.clockid),
						.period = tick->period,
						.start_vaddr = tick->ip };
	pm_outbox_add_without_burst(outbox, &sample);
	pm_outbox_miss(outbox, miss, 1);
}

static void serve(struct tracer *tracer, const struct pm_tick *tick)
{
	struct pm_burst_worker *worker = tracer->worker;
	PM_SCOPED(pm_ticked_thread) thread = pm_ticked_thread_open(&worker->ticks, tick);
	const struct pm_clearance clearance =
		pm_roster_clear(worker->options.roster, tick->pid, tick->tid, &thread.stat);
	if (clearance.is_left_to_agent)
		return;
	if (tick->breakpoint_vaddr)
		repay(tracer, &thread, &clearance);
	else if (clearance.is_refused &&
		 (clearance.miss == PM_MISS_USES_PTRACE || clearance.miss == PM_MISS_SIBLING_WAITS))
		sample_time_only(worker, tick, clearance.miss);
	else
		sample(tracer, &thread, &clearance);
	uint64_t used_ns = pm_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	pm_budget_charge(worker->options.budget, used_ns - tracer->charged_ns);
	tracer->charged_ns = used_ns;
}

static void *work(void *untyped_tracer);

/** Returns 0 or an error number. The caller has the lock. */
static int add_tracer(struct pm_burst_worker *worker)
{
	struct tracer *tracer = aligned_alloc(_Alignof(struct tracer), sizeof(*tracer));
	if (!tracer)
		return ENOMEM;
	*tracer = (struct tracer){
		.job.request.length = worker->options.burst_length,
		.job.request.wants_frames =
			worker->options.outbox->attr.sample_type & PERF_SAMPLE_CALLCHAIN,
		.worker = worker,
		.tracee.child = worker->options.child,
	};
	int number = pm_start_quiet_thread(&tracer->thread, work, tracer);
	if (number)
		free(tracer);
	else
		worker->tracers[worker->tracer_count++] = tracer;
	return number;
}

/** False once the worker is finishing. */
static bool begin_serving(struct pm_burst_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	bool goes_on = !worker->is_finishing;
	if (++worker->busy_count == worker->tracer_count && worker->tracer_count < MAX_TRACERS &&
	    goes_on)
		add_tracer(worker);
	pthread_mutex_unlock(&worker->lock);
	return goes_on;
}

/** False when there is no tick left to serve. */
static bool serve_next(struct tracer *tracer)
{
	struct pm_burst_worker *worker = tracer->worker;
	struct pm_tick tick;
	if (!pm_ticks_take(&worker->ticks, &tick))
		return false;
	bool goes_on = begin_serving(worker);
	if (goes_on)
		serve(tracer, &tick);
	pm_outbox_miss(worker->options.outbox, PM_MISS_NOT_IN_USER_CODE,
		       pm_ticks_release(&worker->ticks, &tick));
	pthread_mutex_lock(&worker->lock);
	worker->busy_count--;
	pthread_mutex_unlock(&worker->lock);
	return goes_on && !tracer->tracee.child_has_ended;
}

static void *work(void *untyped_tracer)
{
	struct tracer *tracer = untyped_tracer;
	struct pm_burst_worker *worker = tracer->worker;
	pm_affinity_claim(&worker->affinity);
	tracer->reveille = pm_reveille_open();
	sem_post(&worker->is_ready);
	struct epoll_event event;
	do {
		while (serve_next(tracer))
			;
	} while (!tracer->tracee.child_has_ended &&
		 TEMP_FAILURE_RETRY(epoll_wait(worker->epoll_fd, &event, 1, -1)) == 1 &&
		 event.data.fd != worker->options.stop_fd);
	pm_reveille_fini(&tracer->reveille);
	return NULL;
}

static bool watch(int epoll_fd, int fd, uint32_t flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags, .data.fd = fd };
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

struct pm_error *pm_burst_worker_start(const struct pm_burst_worker_options *options,
				       struct pm_burst_worker **out)
{
	/* A tick wakes one tracer, and the stop all of them. */
	PM_AUTO_CLOSE int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0 || !watch(epoll_fd, options->ring->fd, EPOLLET) ||
	    !watch(epoll_fd, options->stop_fd, 0))
		return pm_error_system(errno, "cannot wait for ticks");
	PM_AUTO_FREE struct pm_burst_worker *worker = calloc(1, sizeof(*worker));
	PM_TRY_ALLOC(worker);
	worker->options = *options;
	worker->epoll_fd = epoll_fd;
	pm_affinity_init(&worker->affinity, options->ring->cpu);
	worker->ticks.ring = options->ring;
	worker->ticks.attr = options->attr;
	worker->debts.ring = options->ring;
	pthread_mutex_init(&worker->ticks.lock, NULL);
	pthread_mutex_init(&worker->lock, NULL);
	pthread_mutex_init(&worker->debts.lock, NULL);
	PM_TRY(pm_runner_start(&worker->affinity, options->outbox, options->budget,
			       &worker->runner));
	sem_init(&worker->is_ready, 0, 0);
	pthread_mutex_lock(&worker->lock);
	int number = add_tracer(worker);
	pthread_mutex_unlock(&worker->lock);
	if (number) {
		pm_runner_finish(worker->runner);
		return pm_error_system(number, "cannot start a thread");
	}
	TEMP_FAILURE_RETRY(sem_wait(&worker->is_ready));
	pm_file_move(&epoll_fd);
	*out = PM_MOVE(worker);
	return NULL;
}

bool pm_burst_worker_finish(struct pm_burst_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->is_finishing = true;
	pthread_mutex_unlock(&worker->lock);
	bool is_stuck = false;
	for (size_t i = 0; i < worker->tracer_count; i++) {
		if (pm_join_unless_stuck(worker->tracers[i]->thread))
			free(worker->tracers[i]);
		else
			is_stuck = true;
	}
	if (is_stuck || !pm_runner_finish(worker->runner))
		return false;
	pm_breakpoint_debts_fini(&worker->debts);
	pm_ticks_fini(&worker->ticks);
	pm_file_close(&worker->epoll_fd);
	free(worker);
	return true;
}
#endif
