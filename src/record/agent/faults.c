#include "record/agent/faults.h"

#include "record/agent/session.h"
#include "record/agent/system.h"

static const int fault_signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };

#define FAULT_COUNT PM_COUNTOF(fault_signals)

static struct {
	atomic_bool lock;
	atomic_uint bursts; /* under way; it changes under the lock */
	atomic_uint waiters;
	pm_fault_recovery *recover;
	struct pm_signal_action programs[FAULT_COUNT];
} faults;

static uint64_t fault_mask(void)
{
	uint64_t mask = 0;
	for (size_t i = 0; i < FAULT_COUNT; i++)
		mask |= PM_SIGNAL_BIT(fault_signals[i]);
	return mask;
}

bool pm_is_fault_signal(int signal_number)
{
	return signal_number > 0 && signal_number < NSIG &&
	       (fault_mask() & PM_SIGNAL_BIT(signal_number));
}

static void on_fault(int signal_number, siginfo_t *details, void *untyped_context);

/** What the program installed meanwhile, by a way that we do not see, stays. */
static void give_back(void)
{
	for (size_t i = 0; i < FAULT_COUNT; i++) {
		struct pm_signal_action displaced = { 0 };
		pm_signal_action_swap(fault_signals[i], &faults.programs[i], &displaced);
		if (displaced.handler != on_fault)
			pm_signal_action_swap(fault_signals[i], &displaced, NULL);
	}
}

void pm_faults_hold_off(void)
{
	faults.waiters++;
	/* In this order: whoever holds the lock counts its burst before it lets go. */
	for (int pauses = 0; (faults.lock || faults.bursts) && pauses < PM_PAUSES_PER_SECOND;
	     pauses++)
		pm_pause();
}

void pm_faults_let_on(void)
{
	faults.waiters--;
}

static void on_fault(int signal_number, siginfo_t *details, void *untyped_context)
{
	ucontext_t *context = untyped_context;
	bool comes_again = details->si_code > 0 &&
			   !(signal_number == SIGBUS && details->si_code == BUS_MCEERR_AO);
	if (!comes_again)
		PM_SYSCALL(rt_tgsigqueueinfo, PM_SYSCALL(getpid), PM_SYSCALL(gettid), signal_number,
			   details);
	if (faults.recover(context, comes_again))
		return;
	/* A burst of its parent's would never end. */
	if (pm_session_was_forked())
		pm_faults_reset();
	pm_faults_hold_off();
	/* The program may have saved our handler by a way that we do not see, and put it back. */
	struct pm_signal_action now = { 0 };
	pm_signal_action_swap(signal_number, NULL, &now);
	for (size_t i = 0; now.handler == on_fault && !faults.bursts && i < FAULT_COUNT; i++) {
		if (fault_signals[i] == signal_number)
			pm_signal_action_swap(signal_number, &faults.programs[i], NULL);
	}
	pm_faults_let_on();
}

bool pm_faults_catch(pm_fault_recovery *recover)
{
	if (!pm_lock(&faults.lock))
		return false;
	atomic_thread_fence(memory_order_seq_cst);
	bool may_catch = !faults.waiters;
	const struct pm_signal_action ours = pm_signal_action_of(on_fault);
	faults.recover = recover;
	for (size_t i = 0; may_catch && i < FAULT_COUNT; i++) {
		struct pm_signal_action old = ours;
		if (!faults.bursts)
			pm_signal_action_swap(fault_signals[i], &ours, &old);
		if (old.handler != on_fault)
			faults.programs[i] = old;
	}
	faults.bursts += may_catch;
	pm_unlock(&faults.lock);
	if (may_catch)
		pm_signal_mask(SIG_UNBLOCK, fault_mask());
	return may_catch;
}

void pm_faults_release(void)
{
	pm_signal_mask(SIG_BLOCK, fault_mask());
	while (!pm_lock(&faults.lock))
		;
	if (faults.bursts == 1)
		give_back();
	faults.bursts--;
	pm_unlock(&faults.lock);
}

void pm_faults_reset(void)
{
	/* The handlers and this memory were copied at slightly different moments. */
	for (size_t i = 0; faults.recover && i < FAULT_COUNT; i++) {
		struct pm_signal_action now = { 0 };
		pm_signal_action_swap(fault_signals[i], NULL, &now);
		if (now.handler == on_fault)
			pm_signal_action_swap(fault_signals[i], &faults.programs[i], NULL);
	}
	faults.lock = false;
	faults.bursts = faults.waiters = 0;
}
