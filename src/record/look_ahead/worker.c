#include "record/look_ahead/worker.h"

#ifdef __x86_64__
#include "base/file.h"
#include "os/clock.h"
#include "record/look_ahead/affinity.h"
#include "record/look_ahead/hold.h"
#include "record/look_ahead/sandbox.h"
#include "record/look_ahead/ticks.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define STUCK_SECONDS 3
#define MAX_TRACERS 128
/* A longer step aside means busy CPUs, and is not soon repeated. */
#define MOST_CHARGED_ASIDE_NS 1000000

/** A thread of the worker. It holds one thread of the target at a time. */
struct tracer {
	struct pm_burst_request request;
	struct pm_burst_worker *worker;
	pthread_t thread;
	struct pm_sleeper sleeper;
	struct pm_tracee tracee;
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

	pthread_mutex_t lock;
	struct tracer *tracers[MAX_TRACERS];
	size_t tracer_count;
	size_t busy_count;
	bool is_finishing;

	pthread_mutex_t sandbox_lock;
	struct pm_sandbox
		*sandbox; /* started by the first tick: most CPUs of a big machine see none */
	uint64_t sandbox_charged_ns;
	struct pm_burst_part burst;
};

static void charge(struct pm_burst_worker *worker, uint64_t used_ns, uint64_t *charged_ns)
{
	pm_budget_charge(worker->options.budget, used_ns - PM_MIN(*charged_ns, used_ns));
	*charged_ns = used_ns;
}

/** @nonstop is NULL when the thread is held. */
static void run_burst(struct tracer *tracer, const struct pm_tick *tick, struct pm_nonstop *nonstop)
{
	struct pm_burst_worker *worker = tracer->worker;
	struct pm_outbox *outbox = worker->options.outbox;
	/* The sample gets its time before the thread can change its mappings. */
	struct pm_burst_sample sample = { .pid = tick->pid,
					  .tid = tick->tid,
					  .cpu = worker->options.ring->cpu,
					  .time_ns = pm_clock_ns(outbox->attr.clockid),
					  .start_vaddr = tracer->request.state.ip,
					  .is_nonstop = nonstop != NULL,
					  .burst = &worker->burst };
	pthread_mutex_lock(&worker->sandbox_lock);
	uint64_t start_ns = pm_clock_ns(CLOCK_MONOTONIC);
	if (!worker->sandbox)
		pm_error_free(pm_sandbox_open(&worker->sandbox));
	enum pm_sandbox_outcome outcome = PM_SANDBOX_FAILED;
	if (worker->sandbox)
		outcome = pm_sandbox_run(worker->sandbox, tick->pid,
					 nonstop ? tick->tid : tracer->tracee.tid, nonstop,
					 &tracer->request, &worker->burst);
	if (outcome == PM_SANDBOX_DONE) {
		sample.took_ns = pm_clock_ns(CLOCK_MONOTONIC) - start_ns;
		sample.period = tick->period + pm_budget_take_skipped(worker->options.budget);
		pm_outbox_add(outbox, &sample);
		charge(worker, pm_sandbox_cpu_time_ns(worker->sandbox),
		       &worker->sandbox_charged_ns);
	} else if (outcome == PM_SANDBOX_TOO_LATE) {
		pm_outbox_miss(outbox, PM_MISS_TOO_LATE_FOR_NONSTOP, 1);
	} else {
		pm_outbox_miss(outbox, PM_MISS_SANDBOX_FAILED, 1);
		pm_sandbox_close(PM_MOVE(worker->sandbox));
	}
	pthread_mutex_unlock(&worker->sandbox_lock);
}

static void hold(struct tracer *tracer, const struct pm_tick *tick)
{
	static const enum pm_miss misses[] = { [PM_HOLD_MISSED] = PM_MISS_NOT_IN_USER_CODE,
					       [PM_HOLD_FORBIDDEN] = PM_MISS_FORBIDDEN,
					       [PM_HOLD_NOT_64_BIT] = PM_MISS_NOT_64_BIT };
	struct pm_burst_worker *worker = tracer->worker;
	enum pm_hold_outcome outcome =
		pm_hold_begin(&tracer->tracee, tick->tid, &tracer->request.state);
	if (outcome != PM_HOLD_HELD) {
		pm_outbox_miss(worker->options.outbox, misses[outcome], 1);
		return;
	}
	run_burst(tracer, tick, NULL);
	uint64_t aside_ns = pm_affinity_step_aside(&worker->affinity);
	pm_hold_end(&tracer->tracee);
	if (aside_ns)
		pm_affinity_step_back(&worker->affinity);
	pm_budget_charge(worker->options.budget, PM_MIN(aside_ns, MOST_CHARGED_ASIDE_NS));
}

static void read_nonstop(struct tracer *tracer, const struct pm_ticked_thread *thread)
{
	if (!pm_hold_is_permitted(thread->tick->tid)) {
		pm_outbox_miss(tracer->worker->options.outbox, PM_MISS_FORBIDDEN, 1);
		return;
	}
	PM_SCOPED(pm_nonstop) nonstop = { .thread = thread };
	pm_nonstop_state(thread->tick, &tracer->request.state);
	run_burst(tracer, thread->tick, &nonstop);
}

static void serve(struct tracer *tracer, const struct pm_tick *tick)
{
	struct pm_burst_worker *worker = tracer->worker;
	struct pm_outbox *outbox = worker->options.outbox;
	if (!tick->is_64_bit || !pm_budget_admit(worker->options.budget, tick->period)) {
		pm_outbox_miss(outbox, tick->is_64_bit ? PM_MISS_OVER_BUDGET : PM_MISS_NOT_64_BIT,
			       1);
		return;
	}
	PM_SCOPED(pm_ticked_thread) thread =
		pm_ticked_thread_open(&worker->ticks, tick, &tracer->sleeper);
	switch (pm_ticked_thread_policy(&thread, worker->options.always_stops)) {
	case PM_POLICY_HOLD:
		hold(tracer, tick);
		break;
	case PM_POLICY_NONSTOP:
		read_nonstop(tracer, &thread);
		break;
	case PM_POLICY_MAY_BE_IN_KERNEL:
		pm_outbox_miss(outbox, PM_MISS_NOT_IN_USER_CODE, 1);
		break;
	case PM_POLICY_TOO_LATE_FOR_NONSTOP:
		pm_outbox_miss(outbox, PM_MISS_TOO_LATE_FOR_NONSTOP, 1);
		break;
	}
	charge(worker, pm_clock_ns(CLOCK_THREAD_CPUTIME_ID), &tracer->charged_ns);
}

static void *work(void *untyped_tracer);

/** Returns 0 or an error number. The caller has the lock. */
static int add_tracer(struct pm_burst_worker *worker)
{
	struct tracer *tracer = aligned_alloc(_Alignof(struct tracer), sizeof(*tracer));
	if (!tracer)
		return ENOMEM;
	*tracer = (struct tracer){
		.request.length = worker->options.burst_length,
		.request.wants_frames =
			worker->options.outbox->attr.sample_type & PERF_SAMPLE_CALLCHAIN,
		.worker = worker,
		.tracee.child = worker->options.child,
	};
	/* Signals are for the caller's threads. */
	sigset_t all;
	sigset_t callers;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &callers);
	int number = pthread_create(&tracer->thread, NULL, work, tracer);
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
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
	if (!worker->ticks.has_periods)
		tick.period = worker->options.outbox->attr.sample_period;
	bool goes_on = begin_serving(worker);
	if (goes_on)
		serve(tracer, &tick);
	tracer->sleeper.is_fresh = false;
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
	tracer->sleeper = pm_sleeper_open();
	sem_post(&worker->is_ready);
	struct epoll_event event;
	do {
		while (serve_next(tracer))
			;
		pm_sleeper_prepare(&tracer->sleeper);
	} while (!tracer->tracee.child_has_ended &&
		 TEMP_FAILURE_RETRY(epoll_wait(worker->epoll_fd, &event, 1, -1)) == 1 &&
		 event.data.fd != worker->options.stop_fd);
	pm_sleeper_fini(&tracer->sleeper);
	/* A sandbox dies with the thread that started it, so none may leave early. */
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ worker->options.stop_fd, POLLIN }, 1, -1));
	pthread_mutex_lock(&worker->sandbox_lock);
	pm_sandbox_close(PM_MOVE(worker->sandbox));
	pthread_mutex_unlock(&worker->sandbox_lock);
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
	worker->ticks.has_periods = options->outbox->attr.freq;
	pthread_mutex_init(&worker->ticks.lock, NULL);
	pthread_mutex_init(&worker->lock, NULL);
	pthread_mutex_init(&worker->sandbox_lock, NULL);
	sem_init(&worker->is_ready, 0, 0);
	pthread_mutex_lock(&worker->lock);
	int number = add_tracer(worker);
	pthread_mutex_unlock(&worker->lock);
	if (number)
		return pm_error_system(number, "cannot start a thread");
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
	const struct timespec deadline = { .tv_sec = time(NULL) + STUCK_SECONDS };
	bool is_stuck = false;
	for (size_t i = 0; i < worker->tracer_count; i++) {
		if (pthread_timedjoin_np(worker->tracers[i]->thread, NULL, &deadline) == 0) {
			free(worker->tracers[i]);
		} else {
			pthread_detach(worker->tracers[i]->thread);
			is_stuck = true;
		}
	}
	if (is_stuck)
		return false;
	pm_ticks_fini(&worker->ticks);
	pm_file_close(&worker->epoll_fd);
	free(worker);
	return true;
}
#endif
