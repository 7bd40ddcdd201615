#include "pgo/probe_profile.h"
#include "pgo/line_profile.h"

struct mapper {
	struct pm_probe_index index;
	struct pm_compiler_profile *profile;
	PM_VECTOR(uint32_t) instances; /* from 1, by scope */
};

static void mapper_fini(struct mapper *mapper)
{
	pm_probe_index_fini(&mapper->index);
	PM_VECTOR_FINI(&mapper->instances);
}

static struct pm_error *find_instance(struct mapper *mapper, uint32_t scope_index, uint32_t *out)
{
	const struct pm_probes *probes = &mapper->index.probes;
	const struct pm_probe_scope *scope = &probes->scopes.items[scope_index];
	if (mapper->instances.items[scope_index]) {
		*out = mapper->instances.items[scope_index] - 1;
		return NULL;
	}
	uint32_t name;
	uint32_t parent;
	PM_TRY(pm_probe_index_name(&mapper->index, scope->function, mapper->profile, &name));
	if (!pm_probe_scope_has_site(scope)) {
		PM_TRY(pm_compiler_add_function(mapper->profile, name, out));
	} else {
		PM_TRY(find_instance(mapper, scope->parent, &parent));
		PM_TRY(pm_compiler_add_inlined(mapper->profile, parent,
					       (struct pm_line_key){ scope->site }, name, out));
	}
	mapper->profile->instances.items[*out].checksum =
		probes->functions.items[scope->function].checksum;
	mapper->instances.items[scope_index] = *out + 1;
	return NULL;
}

static struct pm_error *count_probe(struct mapper *mapper, const struct pm_probe *probe,
				    uint64_t count)
{
	uint32_t id;
	PM_TRY(find_instance(mapper, probe->scope, &id));
	struct pm_instance *instance = &mapper->profile->instances.items[id];
	if (probe->id == PM_ENTRY_PROBE && !instance->depth)
		instance->head = pm_saturating_add(instance->head, count);
	pm_compiler_add_total(mapper->profile, id, count);
	return pm_compiler_add_line(mapper->profile, id,
				    (struct pm_line_key){ probe->id, probe->discriminator }, count,
				    NULL);
}

/** A plain sample seldom hits a probe itself, so there a probe counts the code up to the next. */
static struct pm_error *count_function(struct mapper *mapper, const struct pm_symbol *symbol,
				       enum pm_count_kind kind)
{
	const struct pm_probes *probes = &mapper->index.probes;
	uint64_t end = pm_saturating_add(symbol->elf_addr, symbol->size);
	uint64_t next_block = end;
	size_t first = pm_probes_from(probes, symbol->elf_addr);
	for (size_t i = pm_probes_from(probes, end); i-- > first;) {
		const struct pm_probe *probe = &probes->by_address.items[i];
		if (!probe->is_call && probe->elf_addr < next_block) {
			end = next_block;
			next_block = probe->elf_addr;
		}
		uint64_t stop = kind == PM_COUNT_RANGE	     ? probe->elf_addr + 1 :
				probe->elf_addr < next_block ? next_block :
							       end;
		struct pm_heat heat =
			pm_coverage_heat(&mapper->index.hot.coverage, probe->elf_addr, stop);
		PM_TRY(count_probe(mapper, probe, heat.highest));
	}
	return NULL;
}

static struct pm_error *count_call(struct mapper *mapper, const struct pm_code_count *branch)
{
	if (branch->from_module != PM_INSIDE || branch->to_module != PM_INSIDE)
		return NULL;
	const struct pm_probe *probe =
		pm_probes_call_at(&mapper->index.probes, branch->from_offset);
	if (!probe || !pm_probe_index_is_hot(&mapper->index, branch->from_offset))
		return NULL;
	uint32_t instance;
	uint32_t line;
	PM_TRY(find_instance(mapper, probe->scope, &instance));
	PM_TRY(pm_compiler_add_line(mapper->profile, instance, (struct pm_line_key){ probe->id }, 0,
				    &line));
	return pm_probe_index_add_target(&mapper->index, branch->to_offset, branch->count,
					 mapper->profile, line);
}

struct pm_error *pm_probe_profile_build(const struct pm_binary_counts *counts,
					const struct pm_line_options *options,
					struct pm_compiler_profile *profile,
					struct pm_line_report *out)
{
	PM_SCOPED(mapper) mapper = { .profile = profile };
	PM_TRY(pm_probe_index_init(&mapper.index, counts, options, out));
	PM_TRY(PM_VECTOR_RESIZE(&mapper.instances, mapper.index.probes.scopes.count));
	PM_VECTOR_EACH(function, &mapper.index.hot.list)
		PM_TRY(count_function(&mapper, function->symbol, options->kind));
	PM_VECTOR_EACH(branch, &counts->tables[PM_COUNT_BRANCH].counts)
		PM_TRY(count_call(&mapper, branch));
	return options->kind == PM_COUNT_RANGE ? pm_line_profile_raise_to_calls(profile) : NULL;
}
