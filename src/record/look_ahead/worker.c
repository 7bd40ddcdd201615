#include "record/look_ahead/worker.h"

#ifdef __x86_64__
#include "record/look_ahead/hold.h"
#include "record/look_ahead/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define HIGHEST_PRIORITY (-20)
#define SLICE_NS 200000 /* short enough to preempt, long enough to stop a thread in */
#define STUCK_SECONDS 3

struct pm_worker {
	struct pm_burst_request request;
	struct pm_worker_options options;
	pthread_t thread;
	sem_t is_ready;
	struct pm_ticks ticks;
	struct pm_tracee tracee;
	uint64_t charged_ns; /* CPU time of this thread and its sandbox */
	struct pm_sandbox *sandbox; /* started by the first tick: most CPUs of a big machine see none */
	struct pm_burst burst;
};

/** The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns;
	uint64_t deadline_ns;
	uint64_t period_ns;
};

/**
 * Asks to run on the ticks' CPU and to get it at once. Any of this may be refused, and then fewer
 * ticks are safe to use. The sandbox inherits all of it.
 */
static void claim_cpu(int cpu)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
	struct scheduling scheduling = { .size = sizeof(scheduling),
					 .policy = SCHED_OTHER,
					 .nice = getpriority(PRIO_PROCESS, 0),
					 .slice_ns = SLICE_NS };
	syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static void sample(struct pm_worker *worker, const struct pm_tick *tick)
{
	struct pm_outbox *outbox = worker->options.outbox;
	uint64_t start_ns = pm_kernel_time_ns(CLOCK_MONOTONIC);
	enum pm_hold_outcome outcome = pm_hold_begin(&worker->tracee, tick->tid, &worker->request.state);
	if (outcome != PM_HOLD_HELD) {
		pm_outbox_miss(outbox,
			       outcome == PM_HOLD_FORBIDDEN  ? PM_MISS_FORBIDDEN :
			       outcome == PM_HOLD_NOT_64_BIT ? PM_MISS_NOT_64_BIT :
							       PM_MISS_NOT_IN_USER_CODE,
			       1);
		return;
	}
	if (!worker->sandbox)
		pm_error_free(pm_sandbox_open(&worker->sandbox));
	bool has_run = worker->sandbox && pm_sandbox_run(worker->sandbox, tick->pid, worker->tracee.tid,
							 &worker->request, &worker->burst);
	/* The sample gets its time while the thread is held, before it can change its mappings. */
	if (has_run)
		pm_outbox_add(outbox, &(struct pm_burst_sample){
					      .tick = *tick,
					      .cpu = worker->options.ring->cpu,
					      .start_vaddr = worker->request.state.ip,
					      .held_ns = pm_kernel_time_ns(CLOCK_MONOTONIC) - start_ns,
					      .burst = &worker->burst,
				      });
	pm_hold_end(&worker->tracee);
	if (!has_run) {
		pm_outbox_miss(outbox, PM_MISS_SANDBOX_FAILED, 1);
		pm_sandbox_close(PM_MOVE(worker->sandbox));
	}
}

static void charge(struct pm_worker *worker)
{
	uint64_t used_ns = pm_kernel_time_ns(CLOCK_THREAD_CPUTIME_ID) +
			   (worker->sandbox ? pm_sandbox_cpu_time_ns(worker->sandbox) : 0);
	pm_budget_charge(worker->options.budget, used_ns - PM_MIN(worker->charged_ns, used_ns));
	worker->charged_ns = used_ns;
}

static void serve_tick(struct pm_worker *worker)
{
	struct pm_outbox *outbox = worker->options.outbox;
	struct pm_tick tick;
	bool has_tick = pm_ticks_next(&worker->ticks, &tick);
	pm_outbox_miss(outbox, PM_MISS_NOT_IN_USER_CODE, worker->ticks.passed_over);
	worker->ticks.passed_over = 0;
	if (!has_tick)
		return;
	if (!outbox->attr.freq)
		tick.period = outbox->attr.sample_period;
	if (pm_budget_admit(worker->options.budget, &tick.period)) {
		sample(worker, &tick);
		charge(worker);
	} else {
		pm_outbox_miss(outbox, PM_MISS_OVER_BUDGET, 1);
	}
}

static void *work(void *untyped_worker)
{
	struct pm_worker *worker = untyped_worker;
	claim_cpu(worker->options.ring->cpu);
	sem_post(&worker->is_ready);
	struct pollfd watches[] = { { worker->options.stop_fd, POLLIN }, { worker->options.ring->fd, POLLIN } };
	while (!worker->tracee.child_has_ended) {
		if (poll(watches, PM_COUNTOF(watches), worker->ticks.count ? 0 : -1) < 0 && errno != EINTR)
			break;
		if (watches[0].revents)
			break;
		serve_tick(worker);
	}
	pm_sandbox_close(worker->sandbox);
	pm_ticks_fini(&worker->ticks);
	return NULL;
}

struct pm_error *pm_worker_start(const struct pm_worker_options *options, struct pm_worker **out)
{
	PM_AUTO_FREE struct pm_worker *worker = aligned_alloc(_Alignof(struct pm_worker), sizeof(*worker));
	PM_TRY_ALLOC(worker);
	memset(worker, 0, offsetof(struct pm_worker, burst));
	worker->options = *options;
	worker->ticks.ring = options->ring;
	worker->tracee.child = options->child;
	worker->request.length = options->burst_length;
	worker->request.wants_frames = options->outbox->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	sem_init(&worker->is_ready, 0, 0);

	/* Signals are for the caller's threads. */
	sigset_t all;
	sigset_t callers;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &callers);
	int number = pthread_create(&worker->thread, NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
	if (number)
		return pm_error_system(number, "cannot start a thread");
	TEMP_FAILURE_RETRY(sem_wait(&worker->is_ready));
	*out = PM_MOVE(worker);
	return NULL;
}

bool pm_worker_finish(struct pm_worker *worker)
{
	const struct timespec deadline = { .tv_sec = time(NULL) + STUCK_SECONDS };
	if (pthread_timedjoin_np(worker->thread, NULL, &deadline) != 0) {
		pthread_detach(worker->thread);
		return false;
	}
	sem_destroy(&worker->is_ready);
	free(worker);
	return true;
}
#endif
