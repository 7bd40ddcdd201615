#include "record/look_ahead/sandbox.h"

#ifdef __x86_64__
#include "base/hash.h"
#include "os/clock.h"
#include "record/engine/engine.h"
#include "record/look_ahead/confine.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_NS (50 * PM_NS_PER_MS)
#define MAX_WAITS 40
/* These bound the time for which a thread is held. */
#define SPARE_PAGES 64
#define BRANCHES_PER_PAGE 2
#define REMEMBERED_PAGES 1024
#define MAX_PREFETCHED_PAGES 256
/* A page's score estimates in how many of 1024 bursts it is used, going by the latest 16 or so. */
#define SCORE_MEMORY 16
#define USE_SCORE (1024 / SCORE_MEMORY)
#define PREFETCH_SCORE 100
#define ONLY_CHANCE_SCORE 40
/* A register with a value outside these is no pointer. */
#define LOWEST_VADDR 0x400000
#define HIGHEST_VADDR (UINT64_C(1) << 47)

struct remembered_page {
	uint64_t vaddr;
	unsigned score;
};

struct pm_sandbox {
	pid_t pid; /* 0 once it has been waited for */
	struct pm_channel *channel;
	/* Our own copy of what the channel holds. */
	size_t page_count;
	uint64_t page_vaddrs[PM_MAX_BURST_PAGES];
	/* Asking for a page costs several times what copying it does, so likely ones go along. */
	pid_t remembered_pid;
	struct remembered_page remembered[REMEMBERED_PAGES];
};

/** All that a sandbox has besides its channel. */
struct inmate {
	struct pm_page_source memory;
	struct pm_channel *channel;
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
	struct pm_channel *channel = ((struct inmate *)self)->channel;
	size_t count = channel->page_count;
	uint8_t *page = find_fetched(channel, 0, page_vaddr);
	*out_failure = count == PM_MAX_BURST_PAGES ? PM_BURST_AT_LIMIT : PM_BURST_AT_FAULT;
	if (page || count == PM_MAX_BURST_PAGES)
		return page;
	channel->wanted_vaddr = page_vaddr;
	pm_channel_ask(channel, PM_TURN_RECORDER_FETCH);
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

static void serve(struct pm_channel *channel, pid_t parent)
{
	prctl(PR_SET_NAME, "perfmill-ahead", 0, 0, 0);
	struct inmate *inmate = mmap(NULL, sizeof(*inmate), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (inmate == MAP_FAILED)
		_exit(1);
	inmate->memory.fetch = ask_for_page;
	inmate->channel = channel;
	struct pm_engine *engine = &inmate->engine;
	if (!pm_engine_init(engine, &inmate->memory, &channel->burst) || !catch_faults(inmate) ||
	    mprotect(engine->stubs.code, sizeof(engine->stubs.code),
		     PROT_READ | PROT_WRITE | PROT_EXEC) != 0 ||
	    !pm_confine(parent))
		_exit(1);
	for (;;) {
		pm_channel_ask(channel, PM_TURN_RECORDER_DONE);
		memset(channel->page_was_used, false, sizeof(channel->page_was_used));
		pm_engine_start(engine, &channel->request);
	}
}

/** Waits for the sandbox to pass the turn. PM_TURN_SANDBOX when it has died or hangs. */
static uint32_t await_turn(struct pm_sandbox *sandbox)
{
	for (int waits = 0; waits < MAX_WAITS && sandbox->pid; waits++) {
		uint32_t turn = pm_channel_wait(sandbox->channel, PM_TURN_SANDBOX, PATIENCE_NS);
		if (turn != PM_TURN_SANDBOX)
			return turn;
		if (waitpid(sandbox->pid, NULL, WNOHANG) != 0)
			sandbox->pid = 0;
	}
	return PM_TURN_SANDBOX;
}

struct pm_error *pm_sandbox_open(struct pm_sandbox **out)
{
	PM_AUTO(pm_sandbox) sandbox = calloc(1, sizeof(*sandbox));
	PM_TRY_ALLOC(sandbox);
	void *shared = mmap(NULL, sizeof(struct pm_channel), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	PM_TRY_ALLOC(shared != MAP_FAILED);
	sandbox->channel = shared;
	pid_t parent = getpid();
	pid_t pid = fork();
	if (pid < 0)
		return pm_error_system(errno, "cannot start the process that computes branches");
	if (pid == 0)
		serve(sandbox->channel, parent);
	sandbox->pid = pid;
	madvise(shared, sizeof(struct pm_channel), MADV_DONTFORK);
	if (await_turn(sandbox) != PM_TURN_RECORDER_DONE)
		return pm_error_new(PM_EUNSUPPORTED,
				    "cannot confine the process that computes branches: "
				    "it needs seccomp filters and executable memory");
	*out = PM_MOVE(sandbox);
	return NULL;
}

void pm_sandbox_close(struct pm_sandbox *sandbox)
{
	if (!sandbox)
		return;
	if (sandbox->pid && kill(sandbox->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(sandbox->pid, NULL, 0));
	if (sandbox->channel)
		munmap(sandbox->channel, sizeof(struct pm_channel));
	free(sandbox);
}

uint64_t pm_sandbox_cpu_time_ns(const struct pm_sandbox *sandbox)
{
	return sandbox->pid ? pm_clock_cpu_time_ns(sandbox->pid) : 0;
}

/** Adds those of @pages that can be read to the channel. */
static void fetch(struct pm_sandbox *sandbox, pid_t tid, const struct iovec *pages, size_t count)
{
	struct pm_channel *channel = sandbox->channel;
	count = PM_MIN(count, PM_MAX_BURST_PAGES - sandbox->page_count);
	for (size_t next = 0; next < count; next++) {
		const struct iovec copies = { channel->pages[sandbox->page_count],
					      (count - next) * PM_PAGE_BYTES };
		/* This stops at the first page that cannot be read, which the loop then steps over.
		 */
		ssize_t bytes = process_vm_readv(tid, &copies, 1, pages + next, count - next, 0);
		for (; bytes >= PM_PAGE_BYTES; bytes -= PM_PAGE_BYTES) {
			uint64_t vaddr = (uintptr_t)pages[next++].iov_base;
			channel->page_vaddrs[sandbox->page_count] = vaddr;
			sandbox->page_vaddrs[sandbox->page_count++] = vaddr;
		}
	}
	channel->page_count = (uint32_t)sandbox->page_count;
}

static struct iovec page_at(uint64_t vaddr)
{
	return (struct iovec){ (void *)(uintptr_t)(vaddr - vaddr % PM_PAGE_BYTES), PM_PAGE_BYTES };
}

struct page_list {
	struct iovec pages[MAX_PREFETCHED_PAGES];
	size_t count;
	size_t certain_count; /* the first ones, which do not come from memory of earlier bursts */
};

static void list_page(struct page_list *list, uint64_t vaddr)
{
	struct iovec page = page_at(vaddr);
	for (size_t i = 0; i < list->certain_count; i++) {
		if (list->pages[i].iov_base == page.iov_base)
			return;
	}
	if (list->count < MAX_PREFETCHED_PAGES)
		list->pages[list->count++] = page;
}

/** With @is_only_chance, a page that is left out may end the burst, so far more go along. */
static void prefetch(struct pm_sandbox *sandbox, pid_t pid, pid_t tid,
		     const struct pm_thread_state *state, bool is_only_chance)
{
	if (sandbox->remembered_pid != pid)
		memset(sandbox->remembered, 0, sizeof(sandbox->remembered));
	sandbox->remembered_pid = pid;
	struct page_list list = { { page_at(state->ip), page_at(state->general[PM_X86_RSP]) },
				  2,
				  2 };
	for (size_t i = 0; i < PM_X86_REGISTER_COUNT && is_only_chance; i++) {
		if (state->general[i] - LOWEST_VADDR < HIGHEST_VADDR)
			list_page(&list, state->general[i]);
		list.certain_count = list.count;
	}
	for (size_t i = 0; i < REMEMBERED_PAGES; i++) {
		struct remembered_page *page = &sandbox->remembered[i];
		if (page->score >= (is_only_chance ? ONLY_CHANCE_SCORE : PREFETCH_SCORE))
			list_page(&list, page->vaddr);
		page->score = page->score * (SCORE_MEMORY - 1) / SCORE_MEMORY;
	}
	sandbox->page_count = 0;
	fetch(sandbox, tid, list.pages, list.count);
}

static void remember_page(struct pm_sandbox *sandbox, uint64_t vaddr)
{
	struct remembered_page *page = &sandbox->remembered[pm_hash_u64(vaddr) % REMEMBERED_PAGES];
	if (page->vaddr == vaddr)
		page->score += USE_SCORE;
	else if (page->score < PREFETCH_SCORE)
		*page = (struct remembered_page){ vaddr, USE_SCORE };
}

static void remember_used_pages(struct pm_sandbox *sandbox)
{
	for (size_t i = 0; i < sandbox->page_count; i++) {
		if (sandbox->channel->page_was_used[i])
			remember_page(sandbox, sandbox->page_vaddrs[i]);
	}
}

/** Each count is read once and checked before use, as the sandbox could change it meanwhile. */
static bool copy_burst(const struct pm_burst_part *shared, uint32_t length,
		       struct pm_burst_part *out)
{
	struct pm_burst_summary *summary = &out->summary;
	*summary = *(const volatile struct pm_burst_summary *)&shared->summary;
	if (summary->end >= PM_BURST_END_COUNT || summary->branch_count > length ||
	    summary->frame_count > PM_MAX_BURST_FRAMES)
		return false;
	memcpy(out->branches, shared->branches, summary->branch_count * sizeof(*out->branches));
	memcpy(out->frames, shared->frames, summary->frame_count * sizeof(*out->frames));
	return true;
}

/** False when the page was read too late, and is left out for that. */
static bool fetch_wanted_page(struct pm_sandbox *sandbox, pid_t tid, struct pm_nonstop *nonstop)
{
	struct pm_channel *channel = sandbox->channel;
	const struct iovec page =
		page_at(__atomic_load_n(&channel->wanted_vaddr, __ATOMIC_RELAXED));
	size_t count_before = sandbox->page_count;
	fetch(sandbox, tid, &page, 1);
	if (!nonstop || pm_nonstop_trusts_page(nonstop, (uintptr_t)page.iov_base))
		return true;
	remember_page(sandbox, (uintptr_t)page.iov_base);
	sandbox->page_count = count_before;
	channel->page_count = (uint32_t)count_before;
	return false;
}

enum pm_sandbox_outcome pm_sandbox_run(struct pm_sandbox *sandbox, pid_t pid, pid_t tid,
				       struct pm_nonstop *nonstop,
				       const struct pm_burst_request *request,
				       struct pm_burst_part *out)
{
	struct pm_channel *channel = sandbox->channel;
	channel->request = *request;
	channel->request.page_limit = SPARE_PAGES + request->length / BRANCHES_PER_PAGE;
	prefetch(sandbox, pid, tid, &request->state, nonstop != NULL);
	if (nonstop && !pm_nonstop_is_in_time(nonstop))
		return PM_SANDBOX_TOO_LATE;
	bool lacks_a_page = false;
	uint32_t turn = PM_TURN_RECORDER_FETCH;
	for (size_t turns = 0; turn == PM_TURN_RECORDER_FETCH && turns <= 2 * PM_MAX_BURST_PAGES;
	     turns++) {
		pm_channel_pass(channel, PM_TURN_SANDBOX);
		turn = await_turn(sandbox);
		if (turn == PM_TURN_RECORDER_FETCH)
			lacks_a_page |= !fetch_wanted_page(sandbox, tid, nonstop);
	}
	if (turn != PM_TURN_RECORDER_DONE || !copy_burst(&channel->burst, request->length, out))
		return PM_SANDBOX_FAILED;
	if (lacks_a_page && out->summary.end == PM_BURST_AT_FAULT)
		out->summary.end = PM_BURST_AT_STALE_PAGE;
	remember_used_pages(sandbox);
	return PM_SANDBOX_DONE;
}
#endif
