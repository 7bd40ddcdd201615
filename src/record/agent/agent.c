#include "record/agent/agent.h"

#include "record/agent/debts.h"
#include "record/agent/decoder.h"
#include "record/agent/faults.h"
#include "record/agent/lane.h"
#include "record/agent/session.h"
#include "record/agent/system.h"
#include "record/agent/threads.h"
#include "record/agent/tick.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#define HWCAP2_FSGSBASE_BIT 1

/* Before glibc 2.34, a program without threads lacks these. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific
/* glibc has the first, and other C libraries the second. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) /* NOLINT */
	__attribute__((weak));
#pragma weak pthread_atfork

static bool is_active;
static bool is_service;
static bool has_key;
static pthread_key_t key; /* its destructor is how we learn that a thread ends */

bool pm_agent_is_active(void)
{
	return is_active && !pm_session.is_halted;
}

bool pm_agent_is_own_process(void)
{
	return pm_session.pid == PM_SYSCALL(getpid);
}

static pm_thread_creator *library_creator(void)
{
	static _Atomic(pm_thread_creator *) create;
	if (!create)
		create = (pm_thread_creator *)dlsym(RTLD_NEXT, "pthread_create");
	return create;
}

static void leave_thread(void *thread)
{
	/* The sleeper must not keep a process alive whose own threads have all ended. */
	if (pm_thread_release(thread))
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
	if (!pm_agent_is_active())
		return;
	pm_session.pid = (int32_t)PM_SYSCALL(getpid);
	pm_faults_reset();
	pm_lanes_forget();
	pm_debts_clear();
	pm_threads_forget_others();
	if (pm_session.number)
		pm_session_begin();
	if (pm_this_thread)
		pm_thread_enter(pm_this_thread, (void *)(uintptr_t)pm_this_thread->stack_end_vaddr,
				false);
	if (is_service)
		pm_sleeper_start(library_creator());
}

static void *run_thread(void *untyped_thread)
{
	struct pm_thread *thread = untyped_thread;
	void *(*start)(void *) = thread->start;
	void *argument = thread->start_argument;
	/* The C library's frames lie a little above, and those of a sanitizer. */
	if (!pm_session.is_halted)
		enter_thread(thread, (uint8_t *)__builtin_frame_address(0) + PM_KIB, false);
	return start(argument);
}

static void start(void);

int pm_agent_create_thread(pthread_t *out, const pthread_attr_t *attributes,
			   void *(*function)(void *), void *argument)
{
	start(); /* another library's constructor may come before ours */
	if (pm_agent_is_active() && !pm_agent_is_own_process())
		restart_after_fork();
	bool is_wanted = pm_agent_is_active() && has_key && (is_service || pm_session.number);
	struct pm_thread *thread = is_wanted ? pm_thread_take() : NULL;
	if (!thread)
		return library_creator()(out, attributes, function, argument);
	thread->start = function;
	thread->start_argument = argument;
	int number = library_creator()(out, attributes, run_thread, thread);
	if (number)
		pm_thread_release(thread);
	if (!pm_session.is_halted)
		pm_tick_install();
	return number;
}

void pm_agent_halt(void)
{
	if (!pm_agent_is_active() || !pm_agent_is_own_process())
		return;
	pm_sleeper_stop();
	pm_session_fail(PM_AGENT_FILTERED);
	pm_threads_stop_timers();
	pm_session.is_halted = true;
}

/** Not getenv(), which a shell replaces with its own. */
static const char *find_variable(void)
{
	static const char prefix[] = PM_AGENT_VARIABLE "=";
	for (char **variable = environ; variable && *variable; variable++) {
		if (memcmp(*variable, prefix, sizeof(prefix) - 1) == 0)
			return *variable + sizeof(prefix) - 1;
	}
	return NULL;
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
	return count == PM_AGENT_CONFIG_WORDS && out->protocol == PM_AGENT_PROTOCOL &&
	       out->interval_ns;
}

/** A filter that came after the recorder's may kill for any call, so not even that is reported. */
static bool begin_session(const char *variable)
{
	struct pm_agent_config *config = &pm_session.config;
	if (!parse_config(variable, config))
		return false;
	uint64_t filters = pm_count_seccomp_filters();
	if (filters > config->seccomp_filters)
		return false;
	pm_session.pid = (int32_t)PM_SYSCALL(getpid);
	pm_session_begin();
	if (config->burst_length && !pm_decoder_load())
		pm_session_fail(PM_AGENT_NO_DECODER);
	return pm_session.number;
}

__attribute__((constructor)) static void start(void)
{
	static atomic_bool has_started;
	if (!environ || !pm_try_lock(&has_started))
		return;
	const char *variable = find_variable();
	if (!variable || getauxval(AT_SECURE))
		return;
	is_service = memcmp(variable, PM_AGENT_ASLEEP, sizeof(PM_AGENT_ASLEEP)) == 0;
	if (is_service ? !library_creator() : !begin_session(variable))
		return;
	pm_session.pid = (int32_t)PM_SYSCALL(getpid);
	pm_session.vdso_vaddr = getauxval(AT_SYSINFO_EHDR);
	pm_session.can_read_gs_base = getauxval(AT_HWCAP2) >> HWCAP2_FSGSBASE_BIT & 1;
	struct pm_thread *thread = pm_thread_take();
	if (!thread)
		return;
	has_key = pthread_key_create && pthread_key_create(&key, leave_thread) == 0;
	if (__register_atfork)
		__register_atfork(NULL, NULL, restart_after_fork, NULL);
	else if (pthread_atfork)
		pthread_atfork(NULL, NULL, restart_after_fork);
	pm_tick_install();
	is_active = true;
	/* The kernel puts the random bytes above the first frame and the lists of arguments. */
	enter_thread(thread, (void *)getauxval(AT_RANDOM), true);
	if (is_service)
		pm_sleeper_start(library_creator());
}
