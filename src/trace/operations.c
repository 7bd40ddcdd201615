#include "trace/operations.h"

#include "base/text.h"

/* The kernel's numbers for the types of a branch stack's entries. */
enum branch_type { CONDITIONAL = 1, UNCONDITIONAL, INDIRECT, CALL, INDIRECT_CALL, RETURN };

/** Older recordings name only one core, in the header. */
static uint64_t core_of(const struct pm_trace_source *source, int32_t cpu)
{
	const struct pm_trace_setup *setup = &source->setup;
	if ((size_t)cpu < setup->units.count && setup->units.items[cpu].cpu == cpu)
		return setup->units.items[cpu].midr;
	const struct pm_trace_unit *unit =
		cpu < 0 ? setup->units.items : pm_trace_setup_unit(setup, cpu);
	uint64_t midr = 0;
	if (!unit)
		pm_text_parse_u64(source->history.header->cpu_id, &midr);
	return unit ? unit->midr : midr;
}

static uint64_t entry_flags(const struct pm_spe_operation *operation, unsigned kind)
{
	bool is_indirect = operation->subclass & PM_SPE_INDIRECT;
	uint64_t type = is_indirect ? INDIRECT : UNCONDITIONAL;
	if (kind & PM_KIND_CALL)
		type = is_indirect ? INDIRECT_CALL : CALL;
	else if (kind & (PM_KIND_RETURN | PM_KIND_CONDITIONAL))
		type = kind & PM_KIND_RETURN ? RETURN : CONDITIONAL;
	return (kind & PM_KIND_MISPREDICTED ? PM_BRANCH_MISPREDICTED : PM_BRANCH_PREDICTED) |
	       (kind & PM_KIND_NOT_TAKEN ? PM_BRANCH_NOT_TAKEN : 0) |
	       (uint64_t)operation->latency << PM_BRANCH_CYCLES_SHIFT |
	       type << PM_BRANCH_TYPE_SHIFT;
}

static bool is_case_of(const struct pm_trace_samples *samples,
		       const struct pm_spe_operation *operation, enum pm_made_event event)
{
	static const uint32_t events[] = { PM_SPE_L1_REFILL,  PM_SPE_L1_ACCESS, PM_SPE_LLC_MISS,
					   PM_SPE_LLC_ACCESS, PM_SPE_TLB_WALK,	PM_SPE_TLB_ACCESS,
					   PM_SPE_REMOTE };
	if (!samples->events[event])
		return false;
	if (event < PM_COUNTOF(events))
		return operation->events & events[event];
	return operation->class == (event == PM_MADE_MEMORY ? PM_SPE_ACCESS : PM_SPE_BRANCH);
}

struct pm_error *pm_operation_sample(struct pm_trace_samples *samples,
				     const struct pm_spe_operation *operation,
				     const struct pm_traced_thread *thread, uint64_t moment,
				     uint64_t *unsampled)
{
	const struct pm_trace_source *source = samples->source;
	const uint64_t *addresses = operation->addresses;
	unsigned kind = pm_spe_branch_kind(operation);
	const struct pm_branch entries[] = {
		{ addresses[PM_SPE_PC], addresses[PM_SPE_TARGET], entry_flags(operation, kind) },
		{ 0, addresses[PM_SPE_PREVIOUS_TARGET] },
	};
	size_t entry_count =
		PM_MIN((size_t)!!kind + !!entries[1].to_vaddr, source->itrace.branch_depth);
	struct pm_sample sample = {
		.ip = addresses[PM_SPE_PC],
		.data_vaddr = addresses[kind ? PM_SPE_TARGET : PM_SPE_DATA],
		.period = pm_event_default_period(source->setup.event),
		.branches = { (const uint8_t *)&entries[!kind], 3 * entry_count },
		.weight = operation->latency,
		.data_source = pm_spe_data_source(operation, core_of(source, thread->cpu)),
		.physical_address = addresses[PM_SPE_PHYSICAL] & (UINT64_MAX >> 8),
	};
	for (enum pm_made_event event = 0; event <= PM_MADE_BRANCHES; event++) {
		if (event != PM_MADE_INSTRUCTIONS && is_case_of(samples, operation, event))
			PM_TRY(pm_trace_samples_add(samples, event, thread, moment, kind, &sample));
	}
	if (!samples->events[PM_MADE_INSTRUCTIONS] || ++*unsampled < source->itrace.period)
		return NULL;
	sample.period = pm_saturating_multiply(sample.period, *unsampled);
	*unsampled = 0;
	return pm_trace_samples_add(samples, PM_MADE_INSTRUCTIONS, thread, moment, kind, &sample);
}
