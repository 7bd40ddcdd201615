#include "record/look_ahead/inmate.h"

#ifdef __x86_64__
#include "record/engine/engine.h"
#include "record/look_ahead/channel.h"
#include "record/look_ahead/confine.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/** All that a sandbox has besides its channel. */
struct inmate {
	struct pm_page_source memory;
	struct pm_channel *channel;
	uint64_t vdso_vaddr;
	struct pm_engine engine;
	uint8_t signal_stack[64 * PM_KIB];
};

static uint8_t *find_fetched(struct pm_channel *channel, size_t first, uint64_t page_vaddr)
{
	for (size_t i = first; i < channel->page_count; i++) {
		if (channel->page_vaddrs[i] == page_vaddr) {
			channel->page_was_used[i] = true;
			return channel->pages[i];
		}
	}
	return NULL;
}

static uint8_t *ask_for_page(struct pm_page_source *self, uint64_t page_vaddr,
			     enum pm_burst_end *out_failure)
{
	struct inmate *inmate = (struct inmate *)self;
	struct pm_channel *channel = inmate->channel;
	size_t count = channel->page_count;
	uint8_t *page = find_fetched(channel, 0, page_vaddr);
	*out_failure = PM_BURST_AT_LIMIT;
	if (page || count == PM_MAX_BURST_PAGES)
		return page;
	channel->wanted_vaddr = page_vaddr;
	pm_channel_ask(channel, PM_TURN_RECORDER_FETCH);
	if (channel->below_vdso_bytes)
		return (uint8_t *)(uintptr_t)(inmate->vdso_vaddr - channel->below_vdso_bytes);
	*out_failure = channel->fetch_failure;
	return find_fetched(channel, count, page_vaddr);
}

static void skip_fault(int signal_number PM_UNUSED, siginfo_t *details PM_UNUSED, void *context)
{
	uint8_t *stack = ((ucontext_t *)context)->uc_stack.ss_sp;
	struct inmate *inmate = (void *)(stack - offsetof(struct inmate, signal_stack));
	if (!pm_stubs_skip_fault(&inmate->engine.stubs, context))
		_exit(1);
}

static bool catch_faults(struct inmate *inmate)
{
	/* A stub may have the target's stack pointer loaded when its instruction faults. */
	const stack_t stack = { .ss_sp = inmate->signal_stack,
				.ss_size = sizeof(inmate->signal_stack) };
	const struct sigaction action = { .sa_sigaction = skip_fault,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };
	const int faults[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS };
	sigset_t blocked;
	sigfillset(&blocked);
	for (size_t i = 0; i < PM_COUNTOF(faults); i++) {
		sigdelset(&blocked, faults[i]);
		if (sigaction(faults[i], &action, NULL) != 0)
			return false;
	}
	return sigaltstack(&stack, NULL) == 0 && sigprocmask(SIG_SETMASK, &blocked, NULL) == 0;
}

/** NULL unless it comes from a recorder of this release. */
static struct pm_channel *map_channel(void)
{
	if (lseek(STDIN_FILENO, 0, SEEK_END) != sizeof(struct pm_channel))
		return NULL;
	struct pm_channel *channel =
		mmap(NULL, sizeof(*channel), PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
	bool is_ours = channel != MAP_FAILED &&
		       strncmp(channel->version, PM_VERSION, sizeof(channel->version) - 1) == 0;
	return is_ours ? channel : NULL;
}

void pm_inmate_serve_if_asked(void)
{
	if (!getenv(PM_INMATE_VARIABLE))
		return;
	prctl(PR_SET_NAME, "perfmill-ahead", 0, 0, 0);
	struct pm_channel *channel = map_channel();
	struct inmate *inmate = mmap(NULL, sizeof(*inmate), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!channel || inmate == MAP_FAILED)
		_exit(1);
	inmate->memory.fetch = ask_for_page;
	inmate->channel = channel;
	inmate->vdso_vaddr = getauxval(AT_SYSINFO_EHDR);
	struct pm_engine *engine = &inmate->engine;
	if (!pm_engine_init(engine, &inmate->memory, &channel->burst) || !catch_faults(inmate) ||
	    mprotect(engine->stubs.code, sizeof(engine->stubs.code),
		     PROT_READ | PROT_WRITE | PROT_EXEC) != 0 ||
	    !pm_confine(channel->recorder_pid))
		_exit(1);
	for (;;) {
		pm_channel_ask(channel, PM_TURN_RECORDER_DONE);
		if (channel->continues) {
			pm_engine_continue(engine);
		} else {
			memset(channel->page_was_used, false, sizeof(channel->page_was_used));
			pm_engine_start(engine, &channel->request);
		}
	}
}
#endif
