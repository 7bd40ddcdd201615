#include "trace/calls.h"

#include "base/text.h"
#include "object/unwind_tables.h"
#include "perfdata/unwound_chain.h"

#define MAX_FRAMES (4 * PM_MAX_ITRACE_DEPTH)
/* A system call that is restarted goes on before itself, and a trap after itself. */
#define DETOUR_SLACK 4
/* How far up a jump is believed to unwind. It bounds the work for each indirect one. */
#define MAX_UNWOUND_FRAMES 256
#define MAX_THUNK_BYTES 32

void pm_calls_fini(struct pm_calls *calls)
{
	PM_VECTOR_FINI(&calls->frames);
	free(calls->branches);
}

void pm_function_finder_fini(struct pm_function_finder *finder)
{
	PM_MAP_EACH(entry, &finder->tables)
		pm_cfi_free(entry->pointer);
	pm_map_fini(&finder->tables);
	pm_code_reader_fini(&finder->code);
}

/** Coroutines share their code, so after one of these the same return address proves nothing. */
static bool switches_stacks(const char *name)
{
	static const char *const switchers[] = { "swapcontext", "setcontext", "jump_fcontext",
						 "ontop_fcontext", "gogo" };
	for (size_t i = 0; i < PM_COUNTOF(switchers); i++) {
		if (pm_text_equal(name + strspn(name, "_"), switchers[i]))
			return true;
	}
	return false;
}

/** In a stripped file, the unwind tables still say where functions start. */
static struct pm_error *describe(struct pm_function_finder *finder, uint64_t vaddr,
				 struct pm_known_function *out)
{
	const struct pm_code_window *window = pm_code_window(&finder->code, finder->context, vaddr);
	if (!window->binary)
		return NULL;
	uint64_t elf_addr = window->elf_addr + (vaddr - window->start_vaddr);
	const struct pm_symbol *symbol = pm_binary_symbol_at(window->binary, elf_addr);
	if (symbol) {
		out->start_vaddr = vaddr - (elf_addr - symbol->elf_addr);
		out->switches_stacks = switches_stacks(symbol->name);
		return NULL;
	}
	struct pm_map_entry *entry = pm_map_entry(&finder->tables, (uintptr_t)window->binary);
	PM_TRY_ALLOC(entry);
	struct pm_cfi *cfi = entry->pointer;
	if (!cfi)
		PM_TRY(pm_cfi_new(window->binary, &cfi));
	entry->pointer = cfi;
	const struct pm_code_range function = pm_cfi_find_function(cfi, elf_addr);
	out->start_vaddr = function.size ? vaddr - (elf_addr - function.elf_addr) : 0;
	return NULL;
}

static const struct pm_known_function *find_function(struct pm_function_finder *finder,
						     uint64_t vaddr)
{
	uint64_t key = pm_hash_pair(pm_code_key(finder->context), vaddr);
	struct pm_known_function *known = &finder->known[key % PM_COUNTOF(finder->known)];
	if (known->key != key) {
		*known = (struct pm_known_function){ key };
		struct pm_error *error = describe(finder, vaddr, known);
		finder->code.error = pm_error_first(finder->code.error, error);
	}
	return known;
}

/** 0 when it is not known. */
static uint64_t function_at(struct pm_function_finder *finder, uint64_t vaddr)
{
	return find_function(finder, vaddr)->start_vaddr;
}

static struct pm_error *push(struct pm_calls *calls, uint64_t return_vaddr, bool is_detour)
{
	if (PM_UNLIKELY(calls->frames.count == MAX_FRAMES)) {
		calls->frames.count /= 2;
		memcpy(calls->frames.items, calls->frames.items + calls->frames.count,
		       calls->frames.count * sizeof(*calls->frames.items));
		PM_VECTOR_EACH(call, &calls->frames)
			call->hidden -= (uint32_t)PM_MIN(call->hidden, calls->frames.count);
		calls->hidden -= PM_MIN(calls->hidden, calls->frames.count);
		calls->is_cut = true;
	}
	return PM_VECTOR_PUSH(&calls->frames,
			      (struct pm_call){ return_vaddr, (uint32_t)calls->hidden, is_detour });
}

/** A return into hidden frames shows them again, as far out as the gap before them. */
static void pop_to(struct pm_calls *calls, size_t count)
{
	if (count < calls->hidden)
		calls->hidden = calls->frames.items[count].hidden;
	calls->frames.count = count;
}

/** NULL if no frame shows. */
static const struct pm_call *innermost(const struct pm_calls *calls)
{
	size_t count = calls->frames.count;
	return count > calls->hidden ? &calls->frames.items[count - 1] : NULL;
}

static void hide_frames(struct pm_calls *calls)
{
	calls->hidden = calls->frames.count;
	calls->is_cut |= !calls->frames.count;
}

/** Drops the innermost frame that goes on at @vaddr, and all inside it. */
static bool return_to(struct pm_calls *calls, uint64_t vaddr)
{
	for (size_t i = calls->frames.count; i--;) {
		const struct pm_call *call = &calls->frames.items[i];
		uint64_t slack = call->is_detour ? DETOUR_SLACK : 0;
		if (vaddr - call->return_vaddr + slack <= 2 * slack) {
			pop_to(calls, i);
			return true;
		}
	}
	return false;
}

/** longjmp() and exceptions go into the middle of a function that is on the stack. */
static bool unwind_to(struct pm_calls *calls, const struct pm_step *run,
		      struct pm_function_finder *finder)
{
	uint64_t function = function_at(finder, run->to_vaddr);
	if (!function || function == run->to_vaddr ||
	    function == function_at(finder, run->from_vaddr))
		return false;
	size_t count = calls->frames.count;
	size_t outermost = count;
	size_t found = 0;
	for (size_t i = count; i-- > count - PM_MIN(count, MAX_UNWOUND_FRAMES);) {
		if (function_at(finder, calls->frames.items[i].return_vaddr - 1) == function) {
			outermost = i;
			found++;
		}
	}
	pop_to(calls, outermost);
	/* Nothing says which call of a recursion it was, so its callers show once it has ended. */
	if (found > 1) {
		calls->hidden = outermost;
		calls->is_cut |= !outermost;
	}
	return found;
}

static void leave_kernel(struct pm_calls *calls, enum pm_architecture architecture)
{
	size_t count = calls->frames.count;
	while (count &&
	       pm_vaddr_is_kernel(architecture, calls->frames.items[count - 1].return_vaddr))
		count--;
	calls->frames.count = count;
	calls->hidden = PM_MIN(calls->hidden, count);
}

/**
 * Tracing begins where no call or detour leads back to. At the start of a function, that is a call
 * from untraced code. Elsewhere, untraced code has left some frames, as longjmp() does.
 */
static void resume_elsewhere(struct pm_calls *calls, const struct pm_step *run,
			     struct pm_function_finder *finder)
{
	if (calls->frames.count == calls->hidden)
		return;
	uint64_t function = function_at(finder, run->to_vaddr);
	if (function && function != run->to_vaddr && !unwind_to(calls, run, finder))
		hide_frames(calls);
}

/**
 * The kernel goes on at another place than where it was stopped. A return from a fault does so in
 * the same function. A thread that is traced alone has meanwhile left the CPU and come back.
 */
static void resume_in_kernel(struct pm_calls *calls, const struct pm_step *run,
			     enum pm_architecture architecture)
{
	const struct pm_call *last = innermost(calls);
	if (!last || !last->is_detour || !pm_vaddr_is_kernel(architecture, last->return_vaddr))
		return;
	calls->frames.count--;
	if (run->branch_kind & PM_KIND_BEGIN)
		hide_frames(calls);
}

static void take_return(struct pm_calls *calls, const struct pm_step *run,
			struct pm_function_finder *finder)
{
	if (PM_LIKELY(return_to(calls, run->to_vaddr)) || unwind_to(calls, run, finder))
		return;
	const struct pm_call *last = innermost(calls);
	enum pm_architecture architecture = finder->code.source->request.origin->architecture;
	if (last && last->is_detour)
		return; /* a signal handler ends */
	/* A return to no caller is a jump, as in a retpoline, or else goes to another stack. */
	if (last && (run->from_vaddr - last->return_vaddr < MAX_THUNK_BYTES ||
		     pm_vaddr_is_kernel(architecture, run->from_vaddr)))
		calls->frames.count--;
	else
		hide_frames(calls);
}

struct pm_error *pm_calls_follow(struct pm_calls *calls, const struct pm_step *run,
				 struct pm_function_finder *finder)
{
	unsigned kind = run->branch_kind;
	enum pm_architecture architecture = finder->code.source->request.origin->architecture;
	bool is_detour =
		kind & (PM_KIND_ASYNC | PM_KIND_SYSTEM | PM_KIND_INTERRUPT | PM_KIND_VM_ENTRY);
	uint64_t next_vaddr = run->from_vaddr + run->branch_size;
	if (kind & (PM_KIND_VM_ENTRY | PM_KIND_VM_EXIT | PM_KIND_ABORT))
		return NULL; /* the first two go to another thread's stack */
	/* Each of those makes a system call or an indirect jump, which are far rarer than returns.
	 */
	if ((kind & (PM_KIND_SYSTEM | PM_KIND_INDIRECT)) &&
	    find_function(finder, run->from_vaddr)->switches_stacks) {
		calls->frames.count = 0;
		hide_frames(calls);
	}
	if ((kind & PM_KIND_BEGIN) || (is_detour && (kind & PM_KIND_RETURN))) {
		bool is_in_user = run->to_vaddr && !pm_vaddr_is_kernel(architecture, run->to_vaddr);
		if (is_in_user)
			leave_kernel(calls, architecture);
		bool has_returned = return_to(calls, run->to_vaddr);
		if (!has_returned && calls->is_doubted)
			pm_calls_break(calls, false);
		else if (!has_returned && is_in_user)
			resume_elsewhere(calls, run, finder);
		else if (!has_returned && run->to_vaddr)
			resume_in_kernel(calls, run, architecture);
		calls->is_doubted = false;
	} else if (is_detour || ((kind & PM_KIND_CALL) && run->to_vaddr != next_vaddr)) {
		/* A sample's chain is looked up one byte back. */
		return push(calls, next_vaddr + !run->branch_size, is_detour);
	} else if (kind & PM_KIND_RETURN) {
		take_return(calls, run, finder);
	} else if (kind & PM_KIND_INDIRECT) {
		unwind_to(calls, run, finder);
	}
	return NULL;
}

struct pm_error *pm_calls_remember(struct pm_calls *calls, const struct pm_step *run, size_t depth)
{
	if (!calls->branches)
		PM_TRY_ALLOC(calls->branches = calloc(depth, sizeof(*calls->branches)));
	uint64_t flags =
		(run->branch_kind & PM_KIND_IN_TRANSACTION ? PM_BRANCH_IN_TRANSACTION : 0) |
		(run->branch_kind & PM_KIND_ABORT ? PM_BRANCH_ABORT : 0);
	calls->branches[calls->branch_count++ % depth] =
		(struct pm_branch){ run->from_vaddr, run->to_vaddr, flags };
	return NULL;
}

struct pm_error *pm_calls_inherit(struct pm_calls *calls, const struct pm_calls *parent,
				  enum pm_architecture architecture)
{
	struct pm_calls in_user = *parent;
	leave_kernel(&in_user, architecture);
	size_t count = in_user.frames.count;
	const struct pm_call *last = innermost(&in_user);
	if (calls->frames.count || parent->is_doubted || !last || !last->is_detour)
		return NULL;
	PM_TRY(PM_VECTOR_RESIZE(&calls->frames, count));
	memcpy(calls->frames.items, in_user.frames.items, count * sizeof(*calls->frames.items));
	calls->hidden = in_user.hidden;
	calls->is_cut = in_user.is_cut;
	return NULL;
}

void pm_calls_break(struct pm_calls *calls, bool may_return)
{
	calls->branch_count = 0;
	calls->frames.count = may_return ? calls->frames.count : 0;
	hide_frames(calls);
}

void pm_calls_put_chain(const struct pm_calls *calls, uint64_t vaddr, size_t depth,
			enum pm_architecture architecture, struct pm_packer *out)
{
	size_t count = calls->frames.count;
	bool is_in_kernel = pm_vaddr_is_kernel(architecture, vaddr);
	pm_pack_u64(out, is_in_kernel ? PM_CONTEXT_KERNEL : PM_CONTEXT_USER);
	pm_pack_u64(out, vaddr);
	for (; count > calls->hidden && --depth; count--) {
		vaddr = calls->frames.items[count - 1].return_vaddr;
		bool is_kernels = pm_vaddr_is_kernel(architecture, vaddr);
		if (is_kernels && !is_in_kernel)
			break;
		if (is_kernels != is_in_kernel)
			pm_pack_u64(out, PM_CONTEXT_USER);
		/* The first address of a part is looked up as it is. */
		pm_pack_u64(out, vaddr - (is_kernels != is_in_kernel));
		is_in_kernel = is_kernels;
	}
	enum pm_chain_cut cut = count > calls->hidden  ? PM_CHAIN_TOO_DEEP :
				count || calls->is_cut ? PM_CHAIN_NO_UNWIND_INFO :
							 PM_CHAIN_WHOLE;
	for (unsigned i = 0; i < cut; i++)
		pm_pack_u64(out, PM_CONTEXT_USER);
}

void pm_calls_put_branches(const struct pm_calls *calls, size_t depth, struct pm_packer *out)
{
	for (size_t back = 1; back <= PM_MIN(calls->branch_count, depth); back++)
		pm_buffer_bytes(&out->bytes, &calls->branches[(calls->branch_count - back) % depth],
				sizeof(*calls->branches));
}
