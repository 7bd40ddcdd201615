#include "pgo/context_profile.h"

#include "pgo/tail_calls.h"

#define MAX_CALL_BYTES 15

struct mapper {
	struct pm_probe_index index;
	struct pm_call_graph graph;
	const struct pm_context_counts *contexts;
	size_t depth;
	struct pm_compiler_profile *profile;
	PM_VECTOR(uint32_t) names; /* from 1, by probed function */

	/* Of the chain at hand. A step is a probed function above the id of a call probe in it. */
	uint32_t chain;
	PM_VECTOR(uint64_t) chain_steps;
	struct pm_map records; /* instances from 1, by scope */
	PM_VECTOR(uint64_t) steps;
	PM_VECTOR(struct pm_caller) callers;
};

static void mapper_fini(struct mapper *mapper)
{
	pm_probe_index_fini(&mapper->index);
	pm_call_graph_fini(&mapper->graph);
	pm_map_fini(&mapper->records);
	PM_VECTOR_FINI(&mapper->names);
	PM_VECTOR_FINI(&mapper->chain_steps);
	PM_VECTOR_FINI(&mapper->steps);
	PM_VECTOR_FINI(&mapper->callers);
}

static const struct pm_probe_scope *scope_at(const struct mapper *mapper, uint32_t index)
{
	return &mapper->index.probes.scopes.items[index];
}

/**
 * Appends the inlined calls that lead to a scope. Clang cannot follow a context across a call
 * without a probe, so at such a call, inlined or not, it starts anew.
 */
static struct pm_error *push_inlined_calls(struct mapper *mapper,
					   const struct pm_probe_scope *scope)
{
	if (scope->parent == PM_NO_PROBE_SCOPE)
		return NULL;
	if (!pm_probe_scope_has_site(scope)) {
		mapper->steps.count = 0;
		return NULL;
	}
	const struct pm_probe_scope *parent = scope_at(mapper, scope->parent);
	PM_TRY(push_inlined_calls(mapper, parent));
	return PM_VECTOR_PUSH(&mapper->steps, (uint64_t)parent->function << 32 | scope->site);
}

static struct pm_error *push_call(struct mapper *mapper, const struct pm_probe *probe)
{
	if (!probe) {
		mapper->steps.count = 0;
		return NULL;
	}
	const struct pm_probe_scope *scope = scope_at(mapper, probe->scope);
	PM_TRY(push_inlined_calls(mapper, scope));
	return PM_VECTOR_PUSH(&mapper->steps, (uint64_t)scope->function << 32 | probe->id);
}

static const struct pm_probe *call_before(const struct mapper *mapper, uint64_t return_elf_addr)
{
	const struct pm_probes *probes = &mapper->index.probes;
	for (size_t i = pm_probes_from(probes, return_elf_addr); i-- > 0;) {
		const struct pm_probe *probe = &probes->by_address.items[i];
		if (return_elf_addr - probe->elf_addr > MAX_CALL_BYTES)
			break;
		if (probe->is_call && pm_binary_flow(mapper->index.binary, probe->elf_addr).size ==
					      return_elf_addr - probe->elf_addr)
			return pm_probes_call_at(probes, probe->elf_addr);
	}
	return NULL;
}

static struct pm_error *push_tail_calls(struct mapper *mapper, uint64_t return_elf_addr,
					uint64_t elf_addr)
{
	struct pm_tail_path path;
	PM_TRY(pm_call_graph_path(&mapper->graph, return_elf_addr, elf_addr, &path));
	for (size_t i = 0; i < path.count; i++)
		PM_TRY(push_call(mapper,
				 pm_probes_call_at(&mapper->index.probes, path.jump_elf_addrs[i])));
	return NULL;
}

static struct pm_error *enter_chain(struct mapper *mapper, uint32_t chain)
{
	const uint64_t *returns;
	size_t count = pm_context_chain(mapper->contexts, chain, &returns);
	pm_map_fini(&mapper->records);
	mapper->chain = chain;
	mapper->steps.count = mapper->chain_steps.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (i)
			PM_TRY(push_tail_calls(mapper, returns[i - 1], returns[i] - 1));
		PM_TRY(push_call(mapper, call_before(mapper, returns[i])));
	}
	PM_VECTOR_EACH(step, &mapper->steps)
		PM_TRY(PM_VECTOR_PUSH(&mapper->chain_steps, *step));
	return NULL;
}

/** Sets the steps that lead to @probe in the chain at hand. Lends the innermost that are kept. */
static struct pm_error *find_steps(struct mapper *mapper, const struct pm_probe *probe,
				   const uint64_t **out, size_t *out_count)
{
	const uint64_t *returns;
	size_t count = pm_context_chain(mapper->contexts, mapper->chain, &returns);
	mapper->steps.count = 0;
	PM_TRY(PM_VECTOR_RESERVE(&mapper->steps, mapper->chain_steps.count + 1));
	PM_VECTOR_EACH(step, &mapper->chain_steps)
		mapper->steps.items[mapper->steps.count++] = *step;
	if (count)
		PM_TRY(push_tail_calls(mapper, returns[count - 1], probe->elf_addr));
	PM_TRY(push_inlined_calls(mapper, scope_at(mapper, probe->scope)));
	count = pm_fold_repeats(mapper->steps.items, mapper->steps.count);
	*out_count = PM_MIN(count, mapper->depth);
	*out = mapper->steps.items + count - *out_count;
	return NULL;
}

static struct pm_error *find_name(struct mapper *mapper, uint32_t function, uint32_t *out)
{
	if (!mapper->names.items[function]) {
		PM_TRY(pm_probe_index_name(&mapper->index, function, mapper->profile, out));
		mapper->names.items[function] = *out + 1;
	}
	*out = mapper->names.items[function] - 1;
	return NULL;
}

static struct pm_error *find_instance(struct mapper *mapper, uint32_t function,
				      const uint64_t *steps, size_t count, uint32_t *out)
{
	uint32_t name;
	PM_TRY(PM_VECTOR_RESIZE(&mapper->callers, count));
	for (size_t i = 0; i < count; i++) {
		PM_TRY(find_name(mapper, (uint32_t)(steps[i] >> 32), &name));
		mapper->callers.items[i] = (struct pm_caller){ name, { (uint32_t)steps[i] } };
	}
	PM_TRY(find_name(mapper, function, &name));
	PM_TRY(pm_compiler_add_context(mapper->profile, name, mapper->callers.items, count, out));
	mapper->profile->instances.items[*out].checksum =
		mapper->index.probes.functions.items[function].checksum;
	return NULL;
}

/** A probe that never ran is cold, where one that is missing was optimized away. */
static struct pm_error *add_zeros(struct mapper *mapper, const struct pm_probe_scope *scope,
				  uint32_t instance)
{
	for (uint32_t i = 0; i < scope->probe_count; i++) {
		const struct pm_probe *probe =
			&mapper->index.probes.probes.items[scope->first_probe + i];
		PM_TRY(pm_compiler_add_line(mapper->profile, instance,
					    (struct pm_line_key){ probe->id, probe->discriminator },
					    0, NULL));
	}
	return NULL;
}

static struct pm_error *add_count(struct mapper *mapper, uint32_t instance, struct pm_line_key key,
				  uint64_t count, uint32_t *out_line)
{
	pm_compiler_add_total(mapper->profile, instance, count);
	return pm_compiler_add_line(mapper->profile, instance, key, count, out_line);
}

static struct pm_error *add_record(struct mapper *mapper, const struct pm_probe *probe,
				   uint32_t *out)
{
	const struct pm_probe_scope *scope = scope_at(mapper, probe->scope);
	const uint64_t *steps;
	size_t count;
	PM_TRY(find_steps(mapper, probe, &steps, &count));
	PM_TRY(find_instance(mapper, scope->function, steps, count, out));
	if (pm_probe_scope_has_site(scope) && count)
		mapper->profile->instances.items[*out].attributes |= PM_INSTANCE_WAS_INLINED;
	return NULL;
}

/** An inlined call takes no branch, so its count is that of the callee's first block. */
static struct pm_error *count_inlined_call(struct mapper *mapper, const struct pm_probe *probe,
					   uint32_t callee, uint64_t count)
{
	const uint64_t *steps;
	size_t step_count;
	uint32_t caller;
	uint32_t line;
	PM_TRY(find_steps(mapper, probe, &steps, &step_count));
	if (!step_count--)
		return NULL;
	uint64_t call = steps[step_count];
	PM_TRY(find_instance(mapper, (uint32_t)(call >> 32), steps, step_count, &caller));
	PM_TRY(add_count(mapper, caller, (struct pm_line_key){ (uint32_t)call }, count, &line));
	return pm_compiler_add_target(mapper->profile, line,
				      mapper->profile->instances.items[callee].name, count);
}

static struct pm_error *count_block(struct mapper *mapper, const struct pm_probe *probe,
				    uint64_t count)
{
	const struct pm_probe_scope *scope = scope_at(mapper, probe->scope);
	struct pm_map_entry *record = pm_map_entry(&mapper->records, probe->scope);
	PM_TRY_ALLOC(record);
	uint32_t id = (uint32_t)record->number - 1;
	if (!record->number) {
		PM_TRY(add_record(mapper, probe, &id));
		PM_TRY(add_zeros(mapper, scope, id));
		record->number = (uint64_t)id + 1;
	}
	PM_TRY(add_count(mapper, id, (struct pm_line_key){ probe->id, probe->discriminator }, count,
			 NULL));
	if (probe->id != PM_ENTRY_PROBE)
		return NULL;
	struct pm_instance *instance = &mapper->profile->instances.items[id];
	instance->head = pm_saturating_add(instance->head, count);
	return pm_probe_scope_has_site(scope) ? count_inlined_call(mapper, probe, id, count) : NULL;
}

static struct pm_error *count_range(struct mapper *mapper, const struct pm_code_count *range)
{
	const struct pm_probes *probes = &mapper->index.probes;
	for (size_t i = pm_probes_from(probes, range->from_offset);
	     i < probes->by_address.count &&
	     probes->by_address.items[i].elf_addr <= range->to_offset;
	     i++) {
		if (!probes->by_address.items[i].is_call)
			PM_TRY(count_block(mapper, &probes->by_address.items[i], range->count));
	}
	return NULL;
}

static struct pm_error *count_call(struct mapper *mapper, const struct pm_code_count *call)
{
	const struct pm_probe *probe = pm_probes_call_at(&mapper->index.probes, call->from_offset);
	uint32_t instance;
	uint32_t line;
	if (!probe)
		return NULL;
	PM_TRY(add_record(mapper, probe, &instance));
	PM_TRY(add_count(mapper, instance, (struct pm_line_key){ probe->id }, call->count, &line));
	return pm_probe_index_add_target(&mapper->index, call->to_offset, call->count,
					 mapper->profile, line);
}

static struct pm_error *count_table(struct mapper *mapper, struct pm_count_table *table,
				    struct pm_error *(*add)(struct mapper *mapper,
							    const struct pm_code_count *count))
{
	pm_count_table_sort(table);
	PM_VECTOR_EACH(count, &table->counts) {
		if (count == table->counts.items || count->from_module != mapper->chain)
			PM_TRY(enter_chain(mapper, count->from_module));
		if (pm_probe_index_is_hot(&mapper->index, count->from_offset))
			PM_TRY(add(mapper, count));
	}
	return NULL;
}

struct pm_error *pm_context_profile_build(const struct pm_binary_counts *counts,
					  struct pm_context_counts *contexts, size_t depth,
					  const struct pm_line_options *options,
					  struct pm_compiler_profile *profile,
					  struct pm_line_report *out)
{
	PM_SCOPED(mapper) mapper = { .contexts = contexts, .depth = depth, .profile = profile };
	for (uint32_t chain = 0; chain < pm_interner_count(&contexts->chains); chain++) {
		const uint64_t *returns;
		for (size_t i = pm_context_chain(contexts, chain, &returns); i-- > 0;)
			PM_TRY(pm_probe_index_want(&mapper.index, counts->binary, returns[i] - 1));
	}
	profile->traits |= PM_TRAIT_CONTEXTS;
	PM_TRY(pm_probe_index_init(&mapper.index, counts, options, out));
	PM_TRY(pm_call_graph_init(&mapper.graph, contexts));
	PM_TRY(PM_VECTOR_RESIZE(&mapper.names, mapper.index.probes.functions.count));
	PM_TRY(count_table(&mapper, &contexts->ranges, count_range));
	return count_table(&mapper, &contexts->calls, count_call);
}

struct pm_error *pm_context_profile_merge_cold(struct pm_compiler_profile *profile)
{
	PM_TRY(pm_compiler_profile_summarize(profile));
	const struct pm_compiler_edit edit = {
		.smallest_context = profile->summary.cutoffs[PM_HOT_CUTOFF].smallest_count,
	};
	return pm_compiler_profile_edit(profile, &edit);
}
