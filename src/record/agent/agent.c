#include "record/agent/agent.h"

#include "record/agent/debts.h"
#include "record/agent/decoder.h"
#include "record/agent/faults.h"
#include "record/agent/lane.h"
#include "record/agent/originals.h"
#include "record/agent/session.h"
#include "record/agent/surroundings.h"
#include "record/agent/system.h"
#include "record/agent/threads.h"
#include "record/agent/tick.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

#define HWCAP2_FSGSBASE_BIT 1
#define LONGEST_WAIT_NS (2 * PM_NS_PER_SECOND)
#define MOST_SPINS (1L << 28) /* a few seconds */
#define HALTED "halted"
_Static_assert(sizeof(HALTED) == sizeof(PM_AGENT_ASLEEP), "it takes the place of the other");

/* Before glibc 2.34, a program without threads lacks these. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific
/* glibc has the first, and other C libraries the second. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) /* NOLINT */
	__attribute__((weak));
#pragma weak pthread_atfork
extern void __tsan_init(void) __attribute__((weak));

static bool is_active;
static bool is_service;
static char *setting; /* in the environment */
static atomic_int entering_threads;
static atomic_bool filter_lock;
static bool has_key;
static pthread_key_t key; /* its destructor is how we learn that a thread ends */

bool pm_agent_is_active(void)
{
	return is_active && !pm_session.is_halted;
}

bool pm_agent_is_here(void)
{
	return pm_agent_is_active() && pm_session_is_own_process();
}

void pm_agent_halt(enum pm_agent_problem problem)
{
	if (pm_agent_is_here()) {
		pm_sleeper_stop();
		pm_session_fail(problem);
		pm_threads_stop_timers();
		pm_lanes_free();
		pm_session.is_halted = true;
	}
	/* Such a child has no timers yet. That of a vfork must leave its parent's memory alone. */
	if (is_active && pm_session_was_forked())
		pm_session.is_halted = true;
}

static void await_other_threads(bool was_ticking)
{
	uint64_t deadline_ns = pm_now_ns(CLOCK_MONOTONIC) + LONGEST_WAIT_NS;
	while (entering_threads && pm_now_ns(CLOCK_MONOTONIC) < deadline_ns)
		pm_pause();
	if (was_ticking)
		pm_threads_await_return(deadline_ns);
}

void pm_agent_halt_for_filter(void)
{
	/* Without a system call, which the filter of the thread that goes first may forbid. */
	for (long spins = 0; !pm_try_lock(&filter_lock) && spins < MOST_SPINS; spins++)
		__builtin_ia32_pause();
	bool has_others = pm_agent_is_here() && pm_threads_count() > 1;
	bool was_ticking = pm_session.latest_number != 0;
	pm_agent_halt(PM_AGENT_FILTERED);
	if (has_others)
		await_other_threads(was_ticking);
	pm_unlock(&filter_lock);
}

void pm_agent_keep_out_of_children(void)
{
	if (is_service && pm_session.is_halted)
		memcpy(setting, HALTED, sizeof(HALTED));
}

bool pm_agent_hold_off_for(int signal_number)
{
	bool may_be_unblocked = pm_tick_may_leave_unblocked(signal_number);
	if (!(pm_is_fault_signal(signal_number) || may_be_unblocked) || !pm_agent_is_here())
		return false;
	pm_faults_hold_off();
	if (may_be_unblocked)
		pm_tick_block(signal_number);
	return true;
}

bool pm_agent_pause_sleeper(void)
{
	return is_service && pm_threads_count() == 1 && pm_agent_is_here() && pm_sleeper_stop();
}

void pm_agent_resume_sleeper(void)
{
	if (!is_service || !pm_agent_is_here())
		return;
	int error_number = errno;
	pm_sleeper_start(PM_ORIGINAL(pthread_create));
	pm_agent_reclaim_signal();
	errno = error_number;
}

void pm_agent_reclaim_signal(void)
{
	/* The other handler may have swallowed a tick that was to set up the next one. */
	if (pm_agent_is_here() && pm_tick_install())
		pm_threads_start_timers();
}

void pm_agent_leave_thread(void *thread)
{
	/* The sleeper must not keep a process alive whose own threads have all ended. */
	if (thread && pm_agent_is_here() && pm_thread_leave(thread) && !pm_threads_count())
		pm_sleeper_stop();
}

static void enter_thread(struct pm_thread *thread, const void *stack_end, bool is_first_of_program)
{
	if (has_key)
		pthread_setspecific(key, thread);
	pm_thread_enter(thread, stack_end, is_first_of_program);
}

static void restart_after_fork(void)
{
	pm_unlock(&filter_lock);
	if (!pm_agent_is_active())
		return;
	pm_session_adopt_process();
	pm_faults_reset();
	pm_lanes_forget();
	pm_debts_clear();
	pm_sleeper_forget();
	pm_threads_forget_others();
	entering_threads = 0;
	if (pm_session.number)
		pm_session_begin();
	if (pm_this_thread)
		pm_thread_enter(pm_this_thread, (void *)(uintptr_t)pm_this_thread->stack_end_vaddr,
				false);
}

static void *run_thread(void *untyped_thread)
{
	struct pm_thread *thread = untyped_thread;
	void *(*start)(void *) = thread->start;
	void *argument = thread->start_argument;
	entering_threads++;
	/* The C library's frames lie a little above, and those of a sanitizer. */
	if (!pm_session.is_halted)
		enter_thread(thread, (uint8_t *)__builtin_frame_address(0) + PM_KIB, false);
	entering_threads--;
	return start(argument);
}

static void start(void);

int pm_agent_create_thread(pm_thread_creator *create, pthread_t *out,
			   const pthread_attr_t *attributes, void *(*function)(void *),
			   void *argument)
{
	start(); /* another library's constructor may come before ours */
	if (pm_agent_is_active() && !pm_session_is_own_process())
		restart_after_fork();
	bool is_wanted = pm_agent_is_active() && has_key && (is_service || pm_session.number);
	struct pm_thread *thread = is_wanted ? pm_thread_take() : NULL;
	if (is_wanted && !thread)
		pm_session_greet(PM_AGENT_NO_TIMER, -1);
	if (thread) {
		thread->start = function;
		thread->start_argument = argument;
	}
	int number = thread ? create(out, attributes, run_thread, thread) :
			      create(out, attributes, function, argument);
	if (number && thread)
		pm_thread_give_back(thread);
	pm_agent_reclaim_signal();
	return number;
}

static bool parse_config(const char *text, struct pm_agent_config *out)
{
	uint64_t words[PM_AGENT_CONFIG_WORDS] = { 0 };
	size_t count = 0;
	for (; *text && count < PM_AGENT_CONFIG_WORDS; text++) {
		if (*text == ':')
			count++;
		else
			words[count] = 16 * words[count] +
				       (uint64_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
	}
	memcpy(out, words, sizeof(words));
	return count == PM_AGENT_CONFIG_WORDS && pm_agent_config_is_valid(out);
}

static enum pm_agent_problem find_obstacle(bool is_traced)
{
	if ((is_traced && !pm_session_has(PM_AGENT_MAY_BE_TRACED)) || pm_is_under_valgrind())
		return PM_AGENT_TRACED;
	if (pm_program_has_own_runtime())
		return PM_AGENT_OWN_RUNTIME;
	return pm_limits_are_tight() ? PM_AGENT_NO_MEMORY : PM_AGENT_FINE;
}

/** A filter that came after the recorder's may kill for any call, so not even that is reported. */
static bool begin_session(const char *variable)
{
	struct pm_agent_config *config = &pm_session.config;
	if (!parse_config(variable, config))
		return false;
	struct pm_supervision supervision = pm_supervision_read();
	if (supervision.seccomp_filters > config->seccomp_filters)
		return false;
	pm_session_adopt_process();
	pm_session_begin();
	enum pm_agent_problem problem = find_obstacle(supervision.is_traced);
	if (!problem && config->burst_length && !pm_decoder_load())
		problem = PM_AGENT_NO_DECODER;
	if (problem)
		pm_session_fail(problem);
	return !problem;
}

static bool prepare_service(void)
{
	/* ThreadSanitizer ends a process that starts a thread after a fork. */
	if (!pthread_key_create || __tsan_init || find_obstacle(false))
		return false;
	pm_session_adopt_process();
	/* Later it may be out of reach, and a program with one thread may not lock its malloc(). */
	pm_decoder_load();
	return true;
}

static void activate(char *variable)
{
	setting = variable;
	is_service = memcmp(variable, PM_AGENT_ASLEEP, sizeof(PM_AGENT_ASLEEP)) == 0;
	if (is_service ? !prepare_service() : !begin_session(variable))
		return;
	pm_session.vdso_vaddr = getauxval(AT_SYSINFO_EHDR);
	pm_session.can_read_gs_base = getauxval(AT_HWCAP2) >> HWCAP2_FSGSBASE_BIT & 1;
	struct pm_thread *thread = pm_thread_take();
	if (!thread)
		return;
	has_key = pthread_key_create && pthread_key_create(&key, pm_agent_leave_thread) == 0;
	if (__register_atfork)
		__register_atfork(NULL, NULL, restart_after_fork, NULL);
	else if (pthread_atfork)
		pthread_atfork(NULL, NULL, restart_after_fork);
	pm_tick_install();
	is_active = true;
	/* The kernel puts the random bytes above the first frame and the lists of arguments. */
	enter_thread(thread, (void *)getauxval(AT_RANDOM), true);
	pm_agent_resume_sleeper();
}

__attribute__((constructor)) static void start(void)
{
	static atomic_bool has_started;
	if (!environ || !pm_try_lock(&has_started))
		return;
	int error_number = errno;
	char *variable = (char *)pm_variable_find(PM_AGENT_VARIABLE "=");
	if (variable && !getauxval(AT_SECURE))
		activate(variable);
	errno = error_number;
}
