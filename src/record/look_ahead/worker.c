#include "record/look_ahead/worker.h"

#ifdef __x86_64__
#include "base/file.h"
#include "record/look_ahead/hold.h"
#include "record/look_ahead/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define HIGHEST_PRIORITY (-20)
#define SLICE_NS 200000 /* short enough to preempt, long enough to stop a thread in */
#define STUCK_SECONDS 3
#define MAX_HANDS 128

/** A thread of the worker. It holds one thread of the target at a time. */
struct hand {
	struct pm_burst_request request;
	struct pm_worker *worker;
	pthread_t thread;
	struct pm_tracee tracee;
	uint64_t charged_ns; /* of its CPU time */
};

/*
 * A thread stops only when it next gets the CPU, which takes long where many are waiting for it.
 * So that no tick is missed meanwhile, a worker always keeps a hand free.
 */
struct pm_worker {
	struct pm_worker_options options;
	int epoll_fd;
	sem_t is_ready;

	pthread_mutex_t lock;
	struct pm_ticks ticks;
	struct hand *hands[MAX_HANDS];
	size_t hand_count;
	size_t busy_count;
	bool is_finishing;

	pthread_mutex_t sandbox_lock;
	struct pm_sandbox
		*sandbox; /* started by the first tick: most CPUs of a big machine see none */
	uint64_t sandbox_charged_ns;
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

static void charge(struct pm_worker *worker, uint64_t used_ns, uint64_t *charged_ns)
{
	pm_budget_charge(worker->options.budget, used_ns - PM_MIN(*charged_ns, used_ns));
	*charged_ns = used_ns;
}

static void run_burst(struct hand *hand, const struct pm_tick *tick)
{
	struct pm_worker *worker = hand->worker;
	uint64_t start_ns = pm_kernel_time_ns(CLOCK_MONOTONIC);
	if (!worker->sandbox)
		pm_error_free(pm_sandbox_open(&worker->sandbox));
	if (!worker->sandbox || !pm_sandbox_run(worker->sandbox, tick->pid, hand->tracee.tid,
						&hand->request, &worker->burst)) {
		pm_outbox_miss(worker->options.outbox, PM_MISS_SANDBOX_FAILED, 1);
		pm_sandbox_close(PM_MOVE(worker->sandbox));
		return;
	}
	/* The sample gets its time while the thread is held, before it can change its mappings. */
	const struct pm_burst_sample sample = {
		.tick = *tick,
		.cpu = worker->options.ring->cpu,
		.start_vaddr = hand->request.state.ip,
		.held_ns = pm_kernel_time_ns(CLOCK_MONOTONIC) - start_ns,
		.burst = &worker->burst,
	};
	pm_outbox_add(worker->options.outbox, &sample);
	charge(worker, pm_sandbox_cpu_time_ns(worker->sandbox), &worker->sandbox_charged_ns);
}

static void serve(struct hand *hand, struct pm_tick *tick)
{
	static const enum pm_miss misses[] = { [PM_HOLD_MISSED] = PM_MISS_NOT_IN_USER_CODE,
					       [PM_HOLD_FORBIDDEN] = PM_MISS_FORBIDDEN,
					       [PM_HOLD_NOT_64_BIT] = PM_MISS_NOT_64_BIT };
	struct pm_worker *worker = hand->worker;
	struct pm_outbox *outbox = worker->options.outbox;
	if (!outbox->attr.freq)
		tick->period = outbox->attr.sample_period;
	if (!pm_budget_admit(worker->options.budget, &tick->period)) {
		pm_outbox_miss(outbox, PM_MISS_OVER_BUDGET, 1);
		return;
	}
	enum pm_hold_outcome outcome =
		pm_hold_begin(&hand->tracee, tick->tid, &hand->request.state);
	if (outcome != PM_HOLD_HELD) {
		pm_outbox_miss(outbox, misses[outcome], 1);
		return;
	}
	pthread_mutex_lock(&worker->sandbox_lock);
	run_burst(hand, tick);
	pthread_mutex_unlock(&worker->sandbox_lock);
	pm_hold_end(&hand->tracee);
	charge(worker, pm_kernel_time_ns(CLOCK_THREAD_CPUTIME_ID), &hand->charged_ns);
}

static void *work(void *untyped_hand);

/** Returns 0 or an error number. The caller has the lock. */
static int add_hand(struct pm_worker *worker)
{
	struct hand *hand = aligned_alloc(_Alignof(struct hand), sizeof(*hand));
	if (!hand)
		return ENOMEM;
	*hand = (struct hand){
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
	int number = pthread_create(&hand->thread, NULL, work, hand);
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
	if (number)
		free(hand);
	else
		worker->hands[worker->hand_count++] = hand;
	return number;
}

/** False when there is no tick left to serve. */
static bool serve_next(struct hand *hand)
{
	struct pm_worker *worker = hand->worker;
	pthread_mutex_lock(&worker->lock);
	if (++worker->busy_count == worker->hand_count && worker->hand_count < MAX_HANDS &&
	    !worker->is_finishing)
		add_hand(worker);
	struct pm_tick tick;
	bool has_tick = !worker->is_finishing && pm_ticks_next(&worker->ticks, &tick);
	uint64_t passed_over = worker->ticks.passed_over;
	worker->ticks.passed_over = 0;
	pthread_mutex_unlock(&worker->lock);
	if (has_tick)
		serve(hand, &tick);
	pm_outbox_miss(worker->options.outbox, PM_MISS_NOT_IN_USER_CODE, passed_over);
	pthread_mutex_lock(&worker->lock);
	worker->busy_count--;
	bool has_more = has_tick && worker->ticks.count;
	pthread_mutex_unlock(&worker->lock);
	return has_more && !hand->tracee.child_has_ended;
}

static void *work(void *untyped_hand)
{
	struct hand *hand = untyped_hand;
	struct pm_worker *worker = hand->worker;
	claim_cpu(worker->options.ring->cpu);
	sem_post(&worker->is_ready);
	struct epoll_event event;
	while (!hand->tracee.child_has_ended &&
	       TEMP_FAILURE_RETRY(epoll_wait(worker->epoll_fd, &event, 1, -1)) == 1 &&
	       event.data.fd != worker->options.stop_fd) {
		while (serve_next(hand))
			;
	}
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

struct pm_error *pm_worker_start(const struct pm_worker_options *options, struct pm_worker **out)
{
	/* A tick wakes one hand, and the stop all of them. */
	PM_AUTO_CLOSE int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0 || !watch(epoll_fd, options->ring->fd, EPOLLET) ||
	    !watch(epoll_fd, options->stop_fd, 0))
		return pm_error_system(errno, "cannot wait for ticks");
	PM_AUTO_FREE struct pm_worker *worker = calloc(1, sizeof(*worker));
	PM_TRY_ALLOC(worker);
	worker->options = *options;
	worker->epoll_fd = epoll_fd;
	worker->ticks.ring = options->ring;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_mutex_init(&worker->sandbox_lock, NULL);
	sem_init(&worker->is_ready, 0, 0);
	pthread_mutex_lock(&worker->lock);
	int number = add_hand(worker);
	pthread_mutex_unlock(&worker->lock);
	if (number)
		return pm_error_system(number, "cannot start a thread");
	TEMP_FAILURE_RETRY(sem_wait(&worker->is_ready));
	pm_file_move(&epoll_fd);
	*out = PM_MOVE(worker);
	return NULL;
}

bool pm_worker_finish(struct pm_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->is_finishing = true;
	pthread_mutex_unlock(&worker->lock);
	const struct timespec deadline = { .tv_sec = time(NULL) + STUCK_SECONDS };
	bool is_stuck = false;
	for (size_t i = 0; i < worker->hand_count; i++) {
		if (pthread_timedjoin_np(worker->hands[i]->thread, NULL, &deadline) == 0) {
			free(worker->hands[i]);
		} else {
			pthread_detach(worker->hands[i]->thread);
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
