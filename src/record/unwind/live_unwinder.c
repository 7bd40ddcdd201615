#include "record/unwind/live_unwinder.h"

#include "perfdata/sections.h"
#include "perfdata/unwound_chain.h"
#include "record/events/kernel.h"
#include "resolve/unwind_onward.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* With the sample's other fields, a chain must fit into a record of 64 KiB. */
#define MOST_CHAIN_WORDS 6000
/* After this many new files, all are closed, and opened again as they are needed. */
#define MODULES_PER_RENEWAL 1024
#define MOST_REMEMBERED_MISSES 65536
#define MAX_STACK_PATH "/proc/sys/kernel/perf_event_max_stack"

struct pm_live_unwinder {
	enum pm_architecture architecture;
	bool copies_files;
	size_t kernel_limit; /* of the addresses in its chains */
	struct pm_binaries *binaries;
	uint32_t renewed_at;  /* a module's index */
	struct pm_map misses; /* modules, each with a process through which it was looked for */
	struct pm_unwind_rules *rules;
	struct pm_unwinder *unwinder;
	struct pm_chain_findings *chain_findings;
	struct pm_chain_checker *checker;
	struct pm_packer chain;
	struct pm_stack stack;
};

static _Thread_local volatile sig_atomic_t is_unwinding;
static _Thread_local volatile sig_atomic_t has_lost_page;

static void forget_rules(struct pm_live_unwinder *live)
{
	pm_unwinder_free(PM_MOVE(live->unwinder));
	pm_unwind_rules_free(PM_MOVE(live->rules));
	pm_chain_checker_free(PM_MOVE(live->checker));
	pm_chain_findings_free(PM_MOVE(live->chain_findings));
}

static struct pm_error *renew_rules(struct pm_live_unwinder *live)
{
	forget_rules(live);
	PM_TRY(pm_chain_findings_new(&live->chain_findings));
	PM_TRY(pm_chain_checker_new(live->binaries, live->chain_findings, &live->checker));
	PM_TRY(pm_unwind_rules_new(&live->rules));
	return pm_unwinder_new(live->binaries, live->rules, live->architecture, &live->unwinder);
}

static struct pm_error *renew_binaries(struct pm_live_unwinder *live)
{
	forget_rules(live);
	pm_binaries_free(PM_MOVE(live->binaries));
	pm_map_fini(&live->misses);
	/* No download could be waited for. */
	const struct pm_search_options options = { .is_offline = true,
						   .copies_files = live->copies_files,
						   .keeps_files_open = true };
	PM_TRY(pm_binaries_new(&options, NULL, &live->binaries));
	return renew_rules(live);
}

struct pm_error *pm_live_unwinder_new(enum pm_architecture architecture, bool copies_files,
				      struct pm_live_unwinder **out)
{
	PM_AUTO(pm_live_unwinder) live = calloc(1, sizeof(*live));
	PM_TRY_ALLOC(live);
	live->architecture = architecture;
	live->copies_files = copies_files;
	live->kernel_limit = (size_t)pm_kernel_setting(MAX_STACK_PATH, PERF_MAX_STACK_DEPTH);
	PM_TRY(renew_binaries(live));
	*out = PM_MOVE(live);
	return NULL;
}

void pm_live_unwinder_free(struct pm_live_unwinder *live)
{
	if (!live)
		return;
	forget_rules(live);
	pm_binaries_free(live->binaries);
	pm_map_fini(&live->misses);
	pm_packer_fini(&live->chain);
	free(live);
}

static struct pm_error *bound_open_files(struct pm_live_unwinder *live)
{
	uint32_t newest = 0;
	for (size_t i = 0; i < live->stack.depth; i++) {
		const struct pm_module *module = live->stack.frames[i].module;
		newest = PM_MAX(newest, module ? module->index : 0);
	}
	if (newest < live->renewed_at + MODULES_PER_RENEWAL)
		return NULL;
	live->renewed_at = newest;
	return renew_binaries(live);
}

static void pack_markers(struct pm_packer *chain, size_t count)
{
	while (count--)
		pm_pack_u64(chain, PM_CONTEXT_USER);
}

static void pack_frames(const struct pm_stack *stack, struct pm_packer *chain)
{
	size_t index = 0;
	bool has_gap = false;
	for (; index < stack->depth && chain->bytes.size < 8 * (size_t)MOST_CHAIN_WORDS; index++) {
		const struct pm_frame *frame = &stack->frames[index];
		/* A caller of which only the function is known has no address to store. */
		if (pm_frame_is_remark(frame) || frame->is_inferred) {
			has_gap = true;
			continue;
		}
		pack_markers(chain, has_gap ? PM_CHAIN_GAP_MARKERS : !frame->is_return_address);
		has_gap = false;
		pm_buffer_bytes(&chain->bytes, &frame->vaddr, sizeof(frame->vaddr));
	}
	pack_markers(chain, index < stack->depth ? PM_CHAIN_TOO_DEEP : pm_stack_chain_cut(stack));
}

/** Where the user part of the kernel's @chain starts, with its marker; its end if it has none. */
static size_t user_part(const struct pm_words *chain)
{
	size_t index = 0;
	while (index < chain->count && pm_words_at(chain, index) != PM_CONTEXT_USER)
		index++;
	return index;
}

static struct pm_words callers_in(const struct pm_words *chain)
{
	size_t first = PM_MIN(user_part(chain) + 2, chain->count);
	return (struct pm_words){ chain->bytes + 8 * first, chain->count - first };
}

static bool is_at_limit(const struct pm_live_unwinder *live, const struct pm_words *chain)
{
	size_t markers = 1 + (user_part(chain) != 0);
	return chain->count >= live->kernel_limit + markers;
}

/**
 * A container's file is reached through the first process that mapped it, which may have ended.
 * This tries once through process @pid.
 */
static struct pm_error *look_again(struct pm_live_unwinder *live, const struct pm_module *module,
				   int32_t pid, bool *out_found)
{
	if (live->misses.count == MOST_REMEMBERED_MISSES)
		pm_map_fini(&live->misses);
	struct pm_map_entry *tries =
		pm_map_entry(&live->misses, (uint64_t)module->index << 32 | (uint32_t)pid);
	PM_TRY_ALLOC(tries);
	*out_found = false;
	if (tries->number++)
		return NULL;
	struct pm_module seen = *module;
	seen.pid = pid;
	PM_TRY(pm_binaries_find_again(live->binaries, &seen, out_found));
	return *out_found ? renew_rules(live) : NULL;
}

static struct pm_error *find_frames(struct pm_live_unwinder *live, const struct pm_view *view,
				    const struct pm_sample *sample)
{
	struct pm_stack *stack = &live->stack;
	bool is_old_program =
		view->before_exec && pm_unwinder_is_outside(live->unwinder, view->user, sample);
	const struct pm_onward onward = { .sample = sample,
					  .space = is_old_program ? view->before_exec : view->user,
					  .callers = callers_in(&sample->callchain),
					  .is_at_limit = is_at_limit(live, &sample->callchain) };
	struct pm_unwind_stop stop;
	for (bool has_news = true; has_news;) {
		stack->depth = 0;
		PM_TRY(pm_unwinder_unwind(live->unwinder, onward.space, sample, stack));
		stop = pm_unwinder_stop(live->unwinder);
		has_news = false;
		if (stop.lacks_binary)
			PM_TRY(look_again(live, stack->frames[stack->depth - 1].module, view->pid,
					  &has_news));
	}
	return pm_unwind_onward(&onward, &stop, live->checker, stack);
}

bool pm_live_unwinder_survive_fault(void *address)
{
	if (!is_unwinding)
		return false;
	has_lost_page = true;
	size_t page_bytes = getauxval(AT_PAGESZ);
	char *page = (char *)address - (uintptr_t)address % page_bytes;
	return mmap(page, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
	       page;
}

/** Zeros stand in for a lost page, so all that may have come from them is thrown away. */
static struct pm_error *find_frames_in_whole_files(struct pm_live_unwinder *live,
						   const struct pm_view *view,
						   const struct pm_sample *sample)
{
	for (;;) {
		has_lost_page = false;
		is_unwinding = true;
		struct pm_error *error = find_frames(live, view, sample);
		is_unwinding = false;
		if (!has_lost_page)
			return error;
		pm_error_free(error);
		PM_TRY(renew_binaries(live));
	}
}

struct pm_error *pm_live_unwinder_chain(struct pm_live_unwinder *live, const struct pm_view *view,
					const struct pm_sample *sample, struct pm_words *out)
{
	/* A kernel thread has no user registers, and a guest's stack is not in the copy. */
	if (sample->user_registers.abi == PM_ABI_NONE || view->is_guest) {
		*out = sample->callchain;
		out->count = user_part(out);
		return NULL;
	}
	struct pm_buffer *bytes = &live->chain.bytes;
	bytes->size = 0;
	pm_buffer_bytes(bytes, sample->callchain.bytes, 8 * user_part(&sample->callchain));
	PM_TRY(find_frames_in_whole_files(live, view, sample));
	pack_frames(&live->stack, &live->chain);
	PM_TRY(pm_buffer_check(bytes));
	*out = (struct pm_words){ bytes->data, bytes->size / 8 };
	return bound_open_files(live);
}
