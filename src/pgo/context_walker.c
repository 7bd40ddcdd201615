#include "pgo/context_walker.h"

#include "pgo/code_lookup.h"

#define NO_FRAME UINT32_MAX
#define NO_CHAIN UINT32_MAX
#define FULL_ENTRIES 131072
#define FULL_CHAINS 8192

struct pm_code_site {
	uint64_t elf_addr;		  /* PM_ELSEWHERE without a function */
	const struct pm_symbol *function; /* NULL elsewhere */
	struct pm_flow flow;
};

/** A node of the tree of call stacks. */
struct pm_call_frame {
	uint64_t return_elf_addr;
	uint32_t caller;
	uint32_t chain; /* found when first needed */
};

static const struct pm_code_site elsewhere = { .elf_addr = PM_ELSEWHERE };

static struct pm_error *find_site(struct pm_context_walker *walker, uint64_t elf_addr,
				  struct pm_code_site *out)
{
	*out = elsewhere;
	if (elf_addr == PM_ELSEWHERE)
		return NULL;
	struct pm_map_entry *entry = pm_map_find(&walker->site_numbers, elf_addr);
	if (PM_UNLIKELY(!entry)) {
		struct pm_binary *binary = walker->counts.binary;
		struct pm_code_site site = { elf_addr, pm_function_at(binary, elf_addr),
					     pm_binary_flow(binary, elf_addr) };
		PM_TRY(PM_VECTOR_PUSH(&walker->sites, site.function ? site : elsewhere));
		PM_TRY_ALLOC(entry = pm_map_entry(&walker->site_numbers, elf_addr));
		entry->number = walker->sites.count;
	}
	*out = walker->sites.items[entry->number - 1];
	return NULL;
}

static struct pm_error *push_frame(struct pm_context_walker *walker, uint64_t return_elf_addr,
				   uint32_t *top)
{
	const struct pm_call_frame frame = { return_elf_addr, *top, NO_CHAIN };
	PM_TRY(PM_VECTOR_RESERVE(&walker->frames, walker->frames.count + 1));
	PM_TRY(pm_interner_add(&walker->frame_keys, &frame, sizeof(frame), top));
	if (*top == walker->frames.count)
		walker->frames.items[walker->frames.count++] = frame;
	return NULL;
}

static struct pm_error *find_chain(struct pm_context_walker *walker, uint32_t top, uint32_t *out)
{
	struct pm_call_frame *frames = walker->frames.items;
	if (top != NO_FRAME && frames[top].chain != NO_CHAIN) {
		*out = frames[top].chain;
		return NULL;
	}
	uint64_t words[PM_MAX_CONTEXT_DEPTH];
	size_t first = PM_MAX_CONTEXT_DEPTH;
	for (uint32_t at = top;
	     first && at != NO_FRAME && frames[at].return_elf_addr != PM_ELSEWHERE;
	     at = frames[at].caller)
		words[--first] = frames[at].return_elf_addr;
	size_t count = pm_fold_repeats(words + first, PM_MAX_CONTEXT_DEPTH - first);
	size_t kept = PM_MIN(count, walker->depth);
	PM_TRY(pm_interner_add(&walker->counts.chains, words + first + count - kept,
			       kept * sizeof(*words), out));
	if (top != NO_FRAME)
		frames[top].chain = *out;
	return NULL;
}

static struct pm_error *count(struct pm_context_walker *walker, struct pm_count_table *table,
			      uint32_t top, uint64_t from_elf_addr, uint64_t to_elf_addr)
{
	struct pm_code_count one = { 0, 0, from_elf_addr, to_elf_addr, 1 };
	PM_TRY(find_chain(walker, top, &one.from_module));
	return pm_count_table_add(table, &one);
}

/** While a frame is being set up or torn down, a chain of frame pointers skips the caller. */
static bool lacks_frame(struct pm_binary *binary, const struct pm_code_site *site)
{
	uint64_t start = site->function->elf_addr;
	return site->elf_addr <= start + pm_binary_flow(binary, start).size ||
	       site->flow.kind == PM_FLOW_RETURN ||
	       pm_binary_flow(binary, site->elf_addr + site->flow.size).kind == PM_FLOW_RETURN;
}

/** The chain must have been taken before any further branch. */
static bool stacks_agree(struct pm_binary *binary, const struct pm_code_site *leaf,
			 const struct pm_code_site *newest_target)
{
	return leaf->function == newest_target->function &&
	       leaf->elf_addr >= newest_target->elf_addr &&
	       !(leaf->function && lacks_frame(binary, leaf));
}

/** All that runs elsewhere, from one frame of the binary to the next, is one frame. */
static struct pm_error *push_sampled_frames(struct pm_context_walker *walker,
					    const struct pm_hybrid_sample *sample,
					    bool is_leaf_elsewhere, uint32_t *top)
{
	size_t innermost = 1;
	while (is_leaf_elsewhere && innermost < sample->frame_count &&
	       sample->frames[innermost] == PM_ELSEWHERE)
		innermost++;
	for (size_t i = sample->frame_count; i-- > innermost;) {
		if (sample->frames[i] != PM_ELSEWHERE ||
		    (*top != NO_FRAME &&
		     walker->frames.items[*top].return_elf_addr != PM_ELSEWHERE))
			PM_TRY(push_frame(walker, sample->frames[i], top));
	}
	return NULL;
}

static bool is_start(const struct pm_code_site *site)
{
	return site->function && site->function->elf_addr == site->elf_addr;
}

static struct pm_error *undo_branch(struct pm_context_walker *walker,
				    const struct pm_code_site *from, const struct pm_code_site *to,
				    uint32_t *top)
{
	enum pm_flow_kind kind = from->flow.kind;
	if (!from->function)
		kind = is_start(to) ? PM_FLOW_CALL : PM_FLOW_RETURN;
	if (kind == PM_FLOW_RETURN)
		return push_frame(walker, to->elf_addr, top);
	/* A chain that does not have this call has skipped its frame, and stays as it is. */
	if (kind == PM_FLOW_CALL && *top != NO_FRAME &&
	    walker->frames.items[*top].return_elf_addr == from->elf_addr + from->flow.size)
		*top = walker->frames.items[*top].caller;
	if (!from->function || !to->function || (kind != PM_FLOW_CALL && !is_start(to)))
		return NULL;
	return count(walker, &walker->counts.calls, *top, from->elf_addr, to->elf_addr);
}

struct pm_error *pm_context_walker_add(struct pm_context_walker *walker,
				       const struct pm_hybrid_sample *sample)
{
	struct pm_code_site end;
	uint32_t top = NO_FRAME;
	bool is_newest = true;
	PM_TRY(find_site(walker, sample->frames[0], &end));
	for (size_t i = 0; i < sample->branch_count; i++) {
		struct pm_code_site from;
		struct pm_code_site to;
		PM_TRY(find_site(walker, sample->branches[i].from_elf_addr, &from));
		PM_TRY(find_site(walker, sample->branches[i].to_elf_addr, &to));
		if (!from.function && !to.function)
			continue;
		if (is_newest && !stacks_agree(walker->counts.binary, &end, &to)) {
			walker->counts.unsure_samples++;
			return NULL;
		}
		if (is_newest) {
			walker->counts.samples++;
			PM_TRY(push_sampled_frames(walker, sample, !end.function, &top));
		} else if (to.function != end.function || to.elf_addr > end.elf_addr) {
			/* Branches are missing here, and with them what is known of the callers. */
			top = NO_FRAME;
		} else if (to.function) {
			PM_TRY(count(walker, &walker->counts.ranges, top, to.elf_addr,
				     end.elf_addr));
		}
		PM_TRY(undo_branch(walker, &from, &to, &top));
		end = from;
		is_newest = false;
	}
	return NULL;
}

bool pm_context_walker_is_full(const struct pm_context_walker *walker)
{
	const struct pm_context_counts *counts = &walker->counts;
	return pm_interner_count(&counts->chains) > FULL_CHAINS ||
	       counts->ranges.counts.count + counts->calls.counts.count + walker->frames.count +
			       walker->sites.count >
		       FULL_ENTRIES;
}

void pm_context_walker_fini(struct pm_context_walker *walker)
{
	pm_context_counts_fini(&walker->counts);
	pm_map_fini(&walker->site_numbers);
	PM_VECTOR_FINI(&walker->sites);
	pm_interner_fini(&walker->frame_keys);
	PM_VECTOR_FINI(&walker->frames);
}
