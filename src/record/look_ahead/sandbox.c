#include "record/look_ahead/sandbox.h"

#ifdef __x86_64__
#include "base/file.h"
#include "base/hash.h"
#include "os/clock.h"
#include "record/look_ahead/clock_pages.h"
#include "record/look_ahead/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS (50 * PM_NS_PER_MS)
#define MAX_WAITS 40
#define REMEMBERED_PAGES 1024
#define MAX_PREFETCHED_PAGES 256
/* A page's score estimates in how many of 1024 bursts it is used, going by the latest 16 or so. */
#define SCORE_MEMORY 16
#define USE_SCORE (1024 / SCORE_MEMORY)
#define PREFETCH_SCORE 100
#define PAGE_IS_PRESENT (UINT64_C(1) << 63) /* in /proc/PID/pagemap */

struct remembered_page {
	uint64_t vaddr;
	unsigned score;
};

struct pm_sandbox {
	pid_t pid; /* 0 once it has been waited for */
	struct pm_channel *channel;
	pid_t tid;	/* of the burst */
	int pagemap_fd; /* its process's */
	uint32_t length;
	uint64_t clock_bytes;
	/* Our own copy of what the channel holds. */
	size_t page_count;
	uint64_t page_vaddrs[PM_MAX_BURST_PAGES];
	/* Asking for a page costs several times what copying it does, so likely ones go along. */
	pid_t remembered_pid;
	struct remembered_page remembered[REMEMBERED_PAGES];
};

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
	sandbox->pagemap_fd = -1;
	sandbox->clock_bytes = pm_clock_pages_measure();
	PM_AUTO_CLOSE int fd = memfd_create("perfmill-channel", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, sizeof(struct pm_channel)) != 0)
		return pm_error_system(errno, "cannot make memory for computing branches");
	void *shared =
		mmap(NULL, sizeof(struct pm_channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	PM_TRY_ALLOC(shared != MAP_FAILED);
	madvise(shared, sizeof(struct pm_channel), MADV_DONTFORK);
	sandbox->channel = shared;
	sandbox->channel->recorder_pid = getpid();
	snprintf(sandbox->channel->version, sizeof(sandbox->channel->version), "%s", PM_VERSION);
	PM_TRY(pm_spawn_sandbox(fd, &sandbox->pid));
	if (await_turn(sandbox) != PM_TURN_RECORDER_DONE)
		return pm_error_new(PM_EUNSUPPORTED,
				    "cannot confine the process that computes branches: "
				    "it needs seccomp filters, executable memory, and the "
				    "perfmill command of this release");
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
	pm_file_close(&sandbox->pagemap_fd);
	free(sandbox);
}

uint64_t pm_sandbox_cpu_time_ns(const struct pm_sandbox *sandbox)
{
	return sandbox->pid ? pm_clock_cpu_time_ns(sandbox->pid) : 0;
}

/**
 * Reading any other page may wait for a disk, a file server or, through userfaultfd, for the very
 * thread that is held.
 */
static bool is_present(const struct pm_sandbox *sandbox, uint64_t vaddr)
{
	uint64_t entry = 0;
	off_t at = (off_t)(vaddr / PM_PAGE_BYTES * sizeof(entry));
	return pread(sandbox->pagemap_fd, &entry, sizeof(entry), at) == sizeof(entry) &&
	       (entry & PAGE_IS_PRESENT);
}

/** Adds those of @pages that can be read to the channel. */
static void fetch(struct pm_sandbox *sandbox, const struct iovec *pages, size_t count)
{
	struct pm_channel *channel = sandbox->channel;
	count = PM_MIN(count, PM_MAX_BURST_PAGES - sandbox->page_count);
	for (size_t next = 0; next < count; next++) {
		const struct iovec copies = { channel->pages[sandbox->page_count],
					      (count - next) * PM_PAGE_BYTES };
		/* This stops at the first page that cannot be read, which the loop then steps over.
		 */
		ssize_t bytes =
			process_vm_readv(sandbox->tid, &copies, 1, pages + next, count - next, 0);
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

static void prefetch(struct pm_sandbox *sandbox, pid_t pid, const struct pm_thread_state *state)
{
	if (sandbox->remembered_pid != pid)
		memset(sandbox->remembered, 0, sizeof(sandbox->remembered));
	sandbox->remembered_pid = pid;
	const struct iovec code = page_at(state->ip);
	const struct iovec stack = page_at(state->general[PM_X86_RSP]);
	struct iovec pages[MAX_PREFETCHED_PAGES] = { code, stack };
	size_t count = 2;
	for (size_t i = 0; i < REMEMBERED_PAGES; i++) {
		struct remembered_page *known = &sandbox->remembered[i];
		const struct iovec page = page_at(known->vaddr);
		if (known->score >= PREFETCH_SCORE && count < MAX_PREFETCHED_PAGES &&
		    page.iov_base != code.iov_base && page.iov_base != stack.iov_base)
			pages[count++] = page;
		known->score = known->score * (SCORE_MEMORY - 1) / SCORE_MEMORY;
	}
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (is_present(sandbox, (uintptr_t)pages[i].iov_base))
			pages[kept++] = pages[i];
	}
	sandbox->page_count = 0;
	fetch(sandbox, pages, kept);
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
	    summary->frame_count > PM_MAX_BURST_FRAMES || summary->spent_slots > UINT32_MAX ||
	    summary->left_slots > UINT32_MAX)
		return false;
	memcpy(out->branches, shared->branches, summary->branch_count * sizeof(*out->branches));
	memcpy(out->frames, shared->frames, summary->frame_count * sizeof(*out->frames));
	return true;
}

static void fetch_wanted_page(struct pm_sandbox *sandbox)
{
	struct pm_channel *channel = sandbox->channel;
	uint64_t vaddr = __atomic_load_n(&channel->wanted_vaddr, __ATOMIC_RELAXED);
	const struct iovec page = page_at(vaddr);
	bool is_there = is_present(sandbox, vaddr);
	channel->fetch_failure = is_there ? PM_BURST_AT_FAULT : PM_BURST_AT_ABSENT_PAGE;
	channel->below_vdso_bytes =
		is_there ? 0 : pm_clock_page_offset(sandbox->clock_bytes, sandbox->tid, vaddr);
	if (is_there)
		fetch(sandbox, &page, 1);
}

bool pm_sandbox_begin(struct pm_sandbox *sandbox, pid_t pid, pid_t tid,
		      const struct pm_burst_request *request)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/pagemap", tid);
	pm_file_close(&sandbox->pagemap_fd);
	sandbox->pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
	sandbox->tid = tid;
	sandbox->length = request->length;
	struct pm_channel *channel = sandbox->channel;
	channel->request = *request;
	channel->request.page_limit = PM_MAX_BURST_PAGES;
	channel->continues = false;
	prefetch(sandbox, pid, &request->state);
	return sandbox->pagemap_fd >= 0;
}

bool pm_sandbox_next(struct pm_sandbox *sandbox, struct pm_burst_part *out)
{
	struct pm_channel *channel = sandbox->channel;
	uint32_t turn = PM_TURN_RECORDER_FETCH;
	for (size_t turns = 0; turn == PM_TURN_RECORDER_FETCH && turns <= 2 * PM_MAX_BURST_PAGES;
	     turns++) {
		pm_channel_pass(channel, PM_TURN_SANDBOX);
		turn = await_turn(sandbox);
		if (turn == PM_TURN_RECORDER_FETCH)
			fetch_wanted_page(sandbox);
	}
	if (turn != PM_TURN_RECORDER_DONE || !copy_burst(&channel->burst, sandbox->length, out))
		return false;
	channel->continues = true;
	if (out->summary.end != PM_BURST_GOES_ON)
		remember_used_pages(sandbox);
	return true;
}
#endif
