#include "record/look_ahead/runner.h"

#ifdef __x86_64__
#include "os/clock.h"
#include "os/task.h"
#include "record/look_ahead/hold.h"
#include "record/look_ahead/sandbox.h"
#include "record/look_ahead/threads.h"

#define MAX_USERS 4

enum job_state { NO_JOB, JOB_RUNS, JOB_IS_DONE, JOB_IS_ABANDONED };

/** A program that took over its sandbox would see the pages of all that come after it. */
struct users_sandbox {
	struct pm_sandbox
		*sandbox; /* started by the first job: most CPUs of a big machine get none */
	uint32_t uid;
	uint64_t used_ns;
	uint64_t charged_ns;
};

struct pm_runner {
	struct pm_burst_job job;
	const struct pm_affinity *affinity;
	struct pm_outbox *outbox;
	struct pm_budget *budget;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	enum job_state state;
	struct pm_burst_outcome outcome;
	bool is_finishing;
	atomic_bool is_starting;      /* a sandbox */
	_Atomic enum pm_miss absence; /* what it is called when a job finds none */

	/* Only its thread uses these. */
	struct users_sandbox sandboxes[MAX_USERS];
	uint32_t next_uid;
	uint64_t charged_ns;
	struct pm_burst_part part;
};

/** That of @uid, or else the one to replace. */
static struct users_sandbox *find_sandbox(struct pm_runner *runner, uint32_t uid)
{
	struct users_sandbox *oldest = runner->sandboxes;
	for (struct users_sandbox *one = oldest; one < runner->sandboxes + MAX_USERS; one++) {
		if (one->sandbox && one->uid == uid)
			return one;
		if (one->used_ns < oldest->used_ns)
			oldest = one;
	}
	return oldest;
}

/** Between jobs, so that no thread is held meanwhile. Its cost is not the budget's. */
static void start_sandbox(struct pm_runner *runner)
{
	struct users_sandbox *own = find_sandbox(runner, runner->next_uid);
	pm_sandbox_close(own->sandbox);
	*own = (struct users_sandbox){ .uid = runner->next_uid,
				       .used_ns = pm_clock_ns(CLOCK_MONOTONIC) };
	PM_AUTO(pm_error) error = pm_sandbox_open(&own->sandbox);
	own->charged_ns = error ? 0 : pm_sandbox_cpu_time_ns(own->sandbox);
	runner->charged_ns = pm_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	runner->absence = error ? PM_MISS_SANDBOX_FAILED : PM_MISS_NOT_IN_USER_CODE;
	runner->is_starting = false;
}

static void charge(struct pm_runner *runner, uint64_t used_ns, uint64_t *charged_ns)
{
	pm_budget_charge(runner->budget, used_ns - PM_MIN(*charged_ns, used_ns));
	*charged_ns = used_ns;
}

/** False if the thread has been let go, so that the part may rest on pages of a later moment. */
static bool deliver(struct pm_runner *runner, const struct pm_burst_sample *sample)
{
	pthread_mutex_lock(&runner->lock);
	bool is_held = runner->state == JOB_RUNS;
	if (is_held) {
		pm_outbox_add(runner->outbox, sample);
		runner->outcome.has_samples = true;
		runner->outcome.last = sample->burst->summary;
	}
	pthread_mutex_unlock(&runner->lock);
	return is_held;
}

/** False if the sandbox failed. */
static bool run_parts(struct pm_runner *runner, struct pm_sandbox *sandbox, uint64_t start_ns)
{
	const struct pm_burst_job *job = &runner->job;
	/* The samples get their time before the thread can change its mappings. */
	struct pm_burst_sample sample = { .pid = job->pid,
					  .tid = job->tid,
					  .cpu = runner->affinity->cpu,
					  .time_ns = pm_clock_ns(runner->outbox->attr.clockid),
					  .start_vaddr = job->request.state.ip,
					  .is_made_up = !job->period,
					  .burst = &runner->part };
	uint64_t period = job->period;
	struct pm_burst_summary *summary = &runner->part.summary;
	uint64_t left_slots = 0;
	bool works;
	while ((works = pm_sandbox_next(sandbox, &runner->part))) {
		uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
		sample.took_ns = now_ns - start_ns;
		uint64_t rest = period;
		sample.period = pm_burst_take_period(summary, &rest);
		if (!deliver(runner, &sample))
			break;
		if (summary->end != PM_BURST_GOES_ON)
			return true;
		start_ns = now_ns;
		period = rest;
		left_slots = summary->left_slots;
	}
	/* A burst that has begun gets an end, so that what it lost is counted. */
	*summary = (struct pm_burst_summary){ .end = PM_BURST_AT_LIMIT, .left_slots = left_slots };
	sample.period = PM_MAX(period, 1);
	if (left_slots)
		pm_outbox_add(runner->outbox, &sample);
	return works;
}

/** Returns what to blame if there is no burst. */
static enum pm_miss run_job(struct pm_runner *runner)
{
	const struct pm_burst_job *job = &runner->job;
	const struct pm_task_status status = pm_task_status_read(job->tid);
	if (!status.has_memory)
		return PM_MISS_NOT_IN_USER_CODE;
	struct users_sandbox *own = find_sandbox(runner, status.uid);
	if (!own->sandbox || own->uid != status.uid) {
		runner->next_uid = status.uid;
		runner->is_starting = true;
		return runner->absence;
	}
	own->used_ns = pm_clock_ns(CLOCK_MONOTONIC);
	if (!pm_sandbox_begin(own->sandbox, job->pid, job->tid, &job->request))
		return PM_MISS_FORBIDDEN;
	if (run_parts(runner, own->sandbox, own->used_ns)) {
		charge(runner, pm_sandbox_cpu_time_ns(own->sandbox), &own->charged_ns);
	} else {
		pm_sandbox_close(own->sandbox);
		*own = (struct users_sandbox){ 0 };
	}
	charge(runner, pm_clock_ns(CLOCK_THREAD_CPUTIME_ID), &runner->charged_ns);
	return PM_MISS_SANDBOX_FAILED;
}

/** Unlocks first, as the other thread is on the same CPU and would wake only to wait again. */
static void announce(struct pm_runner *runner, enum job_state state)
{
	runner->state = state;
	pthread_mutex_unlock(&runner->lock);
	pthread_cond_broadcast(&runner->has_changed);
}

static void *work(void *untyped_runner)
{
	struct pm_runner *runner = untyped_runner;
	pm_affinity_claim(runner->affinity);
	for (;;) {
		pthread_mutex_lock(&runner->lock);
		while (!runner->is_finishing &&
		       (runner->state == NO_JOB || runner->state == JOB_IS_DONE))
			pthread_cond_wait(&runner->has_changed, &runner->lock);
		bool is_finishing = runner->is_finishing;
		pthread_mutex_unlock(&runner->lock);
		if (is_finishing)
			break;
		enum pm_miss miss = run_job(runner);
		pthread_mutex_lock(&runner->lock);
		runner->outcome.miss = miss;
		announce(runner, runner->state == JOB_RUNS ? JOB_IS_DONE : NO_JOB);
		if (runner->is_starting)
			start_sandbox(runner);
	}
	for (size_t i = 0; i < MAX_USERS; i++)
		pm_sandbox_close(runner->sandboxes[i].sandbox);
	return NULL;
}

struct pm_error *pm_runner_start(const struct pm_affinity *affinity, struct pm_outbox *outbox,
				 struct pm_budget *budget, struct pm_runner **out)
{
	PM_AUTO_FREE struct pm_runner *runner =
		aligned_alloc(_Alignof(struct pm_runner), sizeof(*runner));
	PM_TRY_ALLOC(runner);
	memset(runner, 0, sizeof(*runner));
	runner->affinity = affinity;
	runner->absence = PM_MISS_NOT_IN_USER_CODE;
	runner->outbox = outbox;
	runner->budget = budget;
	pthread_mutex_init(&runner->lock, NULL);
	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&runner->has_changed, &monotonic);
	int number = pm_start_quiet_thread(&runner->thread, work, runner);
	if (number)
		return pm_error_system(number, "cannot start a thread");
	*out = PM_MOVE(runner);
	return NULL;
}

bool pm_runner_is_ready(struct pm_runner *runner, enum pm_miss *out_why_not)
{
	pthread_mutex_lock(&runner->lock);
	bool is_stuck = runner->state == JOB_IS_ABANDONED;
	pthread_mutex_unlock(&runner->lock);
	*out_why_not = is_stuck ? PM_MISS_SANDBOX_FAILED : runner->absence;
	return !is_stuck && !runner->is_starting;
}

/** The caller has the lock. */
static bool await(struct pm_runner *runner, enum job_state state, uint64_t deadline_ns)
{
	const struct timespec deadline = { (time_t)(deadline_ns / PM_NS_PER_SECOND),
					   (long)(deadline_ns % PM_NS_PER_SECOND) };
	while (runner->state != state && runner->state != JOB_IS_ABANDONED &&
	       pthread_cond_timedwait(&runner->has_changed, &runner->lock, &deadline) == 0)
		;
	return runner->state == state;
}

struct pm_burst_outcome pm_runner_run(struct pm_runner *runner, const struct pm_burst_job *job)
{
	uint64_t deadline_ns = pm_clock_ns(CLOCK_MONOTONIC) + PM_LONGEST_HOLD_NS;
	struct pm_burst_outcome outcome = { .miss = PM_MISS_SANDBOX_FAILED };
	pthread_mutex_lock(&runner->lock);
	if (!await(runner, NO_JOB, deadline_ns)) {
		pthread_mutex_unlock(&runner->lock);
		return outcome;
	}
	runner->job = *job;
	runner->outcome = outcome;
	announce(runner, JOB_RUNS);
	pthread_mutex_lock(&runner->lock);
	bool is_done = await(runner, JOB_IS_DONE, deadline_ns);
	outcome = runner->outcome;
	announce(runner, is_done ? NO_JOB : JOB_IS_ABANDONED);
	return outcome;
}

bool pm_runner_finish(struct pm_runner *runner)
{
	pthread_mutex_lock(&runner->lock);
	runner->is_finishing = true;
	announce(runner, runner->state);
	if (!pm_join_unless_stuck(runner->thread))
		return false;
	free(runner);
	return true;
}
#endif
