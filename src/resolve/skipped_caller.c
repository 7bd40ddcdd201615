#include "resolve/skipped_caller.h"

#include "base/parallel.h"
#include "base/text.h"
#include "resolve/frame_use.h"

#define MAX_REMEMBERED (256 * 1024)
#define LARGEST_FUNCTION (256 * PM_KIB)
#define MAX_DEPTH 6
#define MAX_VISITS 512
#define MAX_PARTS 8

/** A call, or a jump that may leave its function. */
struct pm_code_exit {
	uint64_t next_elf_addr;
	uint64_t target; /* 0 when it is computed */
	bool is_call;
	bool is_linked; /* the function has its frame record then */
};

struct pm_function_exits {
	uint64_t elf_addr;
	uint32_t first;
	uint32_t count;
	bool is_whole; /* all of its code was understood */
	bool is_go;
};

/** How code may get to the inner function without making a record. */
enum reach { NEVER, BY_JUMPS, BY_CALLS };

struct search {
	struct pm_skipped_callers *known;
	const struct pm_unwind_site *site;
	uint64_t inner_elf_addr;
	size_t visits;
	/* The function that was called, and the code that it jumps to. */
	uint64_t parts[MAX_PARTS];
	size_t part_count;
	bool has_other_parts;
	bool has_record;
	bool holds_inner;
	/* Their calls that may lead to the inner function, and the last of those. */
	size_t candidates;
	uint64_t return_elf_addr;
	enum reach reach;
};

void pm_skipped_answers_fini(struct pm_skipped_answers *shared)
{
	pm_interner_fini(&shared->questions);
	PM_VECTOR_FINI(&shared->answers);
}

void pm_skipped_callers_fini(struct pm_skipped_callers *known)
{
	pm_interner_fini(&known->functions);
	PM_VECTOR_FINI(&known->summaries);
	PM_VECTOR_FINI(&known->exits);
}

static bool is_exit(const struct pm_stack_effect *effect, struct pm_code_range function)
{
	if (effect->transfer == PM_TRANSFER_JUMP || effect->transfer == PM_TRANSFER_BRANCH)
		return !effect->is_direct || !pm_code_range_holds(function, effect->target);
	return effect->transfer == PM_TRANSFER_CALL;
}

/** Nearly every Go function starts with such a call, which goes on in another stack. */
static bool grows_go_stack(const struct pm_unwind_site *site, const struct pm_stack_effect *call)
{
	const struct pm_symbol *callee =
		call->is_direct ? pm_binary_symbol_at(site->binary, call->target) : NULL;
	return callee && pm_text_starts_with(callee->name, "runtime.morestack");
}

static struct pm_error *summarize(struct search *search, struct pm_code_range function,
				  struct pm_function_exits *summary)
{
	struct pm_unwind_site site = *search->site;
	struct pm_code_range alike = { 0 };
	enum pm_frame_use use = PM_FRAME_UNKNOWN;
	struct pm_code_sweep sweep = pm_code_sweep_over(&site, function);
	while (pm_code_sweep_next(&sweep)) {
		const struct pm_stack_effect *effect = &sweep.effect;
		if (!is_exit(effect, function) || (summary->is_go && grows_go_stack(&site, effect)))
			continue;
		site.elf_addr = sweep.elf_addr;
		site.is_return_address = false;
		if (!pm_code_range_holds(alike, site.elf_addr))
			use = pm_frame_use_at(&site, &alike);
		PM_TRY(PM_VECTOR_PUSH(&search->known->exits,
				      (struct pm_code_exit){ sweep.elf_addr + effect->size,
							     effect->is_direct ? effect->target : 0,
							     effect->transfer == PM_TRANSFER_CALL,
							     use == PM_FRAME_LINKED }));
		summary->count++;
	}
	summary->is_whole = sweep.effect.size && !sweep.rest.size;
	return NULL;
}

static struct pm_error *find_exits(struct search *search, uint64_t elf_addr,
				   struct pm_function_exits *out)
{
	struct pm_skipped_callers *known = search->known;
	struct pm_code_range function = pm_site_function(search->site, elf_addr);
	const uint64_t key[] = { (uintptr_t)search->site->binary, function.elf_addr,
				 function.size };
	uint32_t id;
	if (pm_interner_find(&known->functions, key, sizeof(key), &id)) {
		*out = known->summaries.items[id];
		return NULL;
	}
	*out = (struct pm_function_exits){ function.elf_addr, (uint32_t)known->exits.count,
					   .is_go = pm_cfi_is_go(search->site->cfi, elf_addr) };
	if (function.size <= LARGEST_FUNCTION)
		PM_TRY(summarize(search, function, out));
	PM_TRY(PM_VECTOR_PUSH(&known->summaries, *out));
	return pm_interner_add(&known->functions, key, sizeof(key), &id);
}

static struct pm_error *find_reach(struct search *search, uint64_t elf_addr, unsigned depth,
				   enum reach *out)
{
	*out = BY_CALLS;
	if (!elf_addr || depth > MAX_DEPTH || ++search->visits > MAX_VISITS)
		return NULL;
	struct pm_function_exits function;
	PM_TRY(find_exits(search, elf_addr, &function));
	if (!function.is_whole)
		return NULL;
	*out = function.elf_addr == search->inner_elf_addr ? BY_JUMPS : NEVER;
	for (uint32_t i = 0; i < function.count && *out != BY_CALLS; i++) {
		const struct pm_code_exit exit = search->known->exits.items[function.first + i];
		enum reach reach = NEVER;
		/* Where the inner function jumps to, it is no longer the one that runs. */
		if (!exit.is_linked &&
		    (exit.is_call || function.elf_addr != search->inner_elf_addr))
			PM_TRY(find_reach(search, exit.target, depth + 1, &reach));
		*out = PM_MAX(*out, reach != NEVER && exit.is_call ? BY_CALLS : reach);
	}
	return NULL;
}

static struct pm_error *consider_call(struct search *search, const struct pm_code_exit *call,
				      bool is_go)
{
	enum reach reach = BY_JUMPS; /* every Go function that calls another has a record */
	search->has_record = true;
	if (search->candidates > 1)
		return NULL;
	if (call->target || !is_go || !search->inner_elf_addr)
		PM_TRY(find_reach(search, call->target, 0, &reach));
	if (reach != NEVER) {
		search->candidates++;
		search->return_elf_addr = call->next_elf_addr;
		search->reach = reach;
	}
	return NULL;
}

/** The record may also be that of a function's cold part, or of one that it tail-called. */
static struct pm_error *visit_part(struct search *search, uint64_t elf_addr)
{
	struct pm_function_exits function;
	PM_TRY(find_exits(search, elf_addr, &function));
	for (size_t i = 0; i < search->part_count; i++) {
		if (search->parts[i] == function.elf_addr)
			return NULL;
	}
	if (!function.is_whole || search->part_count == MAX_PARTS) {
		search->has_other_parts = true;
		return NULL;
	}
	search->parts[search->part_count++] = function.elf_addr;
	search->holds_inner |= function.elf_addr == search->inner_elf_addr;
	for (uint32_t i = 0; i < function.count; i++) {
		const struct pm_code_exit exit = search->known->exits.items[function.first + i];
		if (exit.is_call && exit.is_linked)
			PM_TRY(consider_call(search, &exit, function.is_go));
		else if (!exit.is_call && exit.target)
			PM_TRY(visit_part(search, exit.target));
		else if (!exit.is_call && !exit.is_linked)
			search->has_other_parts = true;
	}
	return NULL;
}

static struct pm_skipped conclude(const struct search *search)
{
	if (search->inner_elf_addr == PM_INNER_INTERRUPTED && search->part_count)
		return (struct pm_skipped){ PM_SKIPPED_FUNCTION, search->parts[0] };
	if (search->holds_inner && !search->candidates)
		return (struct pm_skipped){ PM_SKIPPED_NONE };
	if (!search->has_record)
		return (struct pm_skipped){ search->has_other_parts ? PM_SKIPPED_UNKNOWN :
								      PM_SKIPPED_GARBAGE };
	if (search->candidates != 1 || search->has_other_parts)
		return (struct pm_skipped){ PM_SKIPPED_FUNCTION, search->parts[0] };
	return (struct pm_skipped){ search->reach == BY_JUMPS ? PM_SKIPPED_ONE :
								PM_SKIPPED_OUTERMOST,
				    search->return_elf_addr };
}

struct question {
	uint64_t binary;
	uint64_t outer_elf_addr;
	uint64_t inner_elf_addr;
};

static bool recall(struct pm_skipped_answers *shared, const struct question *question,
		   struct pm_skipped *out)
{
	uint32_t id;
	pm_parallel_lock(&shared->lock);
	bool is_known = pm_interner_find(&shared->questions, question, sizeof(*question), &id);
	if (is_known)
		*out = shared->answers.items[id];
	pthread_mutex_unlock(&shared->lock);
	return is_known;
}

static struct pm_error *remember(struct pm_skipped_answers *shared, const struct question *question,
				 struct pm_skipped answer)
{
	if (shared->answers.count > MAX_REMEMBERED)
		pm_skipped_answers_fini(shared);
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&shared->answers, shared->answers.count + 1));
	PM_TRY(pm_interner_add(&shared->questions, question, sizeof(*question), &id));
	if (id == shared->answers.count)
		shared->answers.items[shared->answers.count++] = answer;
	return NULL;
}

struct pm_error *pm_skipped_callers_find(struct pm_skipped_callers *known,
					 const struct pm_unwind_site *outer,
					 uint64_t inner_elf_addr, struct pm_skipped *out)
{
	const struct question question = { (uintptr_t)outer->binary, outer->elf_addr,
					   inner_elf_addr };
	if (recall(known->shared, &question, out))
		return NULL;
	if (known->summaries.count + known->exits.count > MAX_REMEMBERED)
		pm_skipped_callers_fini(known);
	struct pm_stack_effect call = pm_site_call_before(outer, pm_site_next(outer));
	*out = (struct pm_skipped){ call.size ? PM_SKIPPED_UNKNOWN : PM_SKIPPED_GARBAGE };
	if (call.is_direct) {
		struct search search = { known, outer, inner_elf_addr };
		PM_TRY(visit_part(&search, call.target));
		*out = conclude(&search);
	}
	return PM_LOCKED(&known->shared->lock, remember(known->shared, &question, *out));
}
