#include "pipeline/losses.h"

#include "base/bisect.h"

#define MAX_CPUS 65536
#define MAX_STRETCHES 65536 /* past this, the last one grows */

struct pm_error *pm_losses_see_record(struct pm_losses *losses, int32_t cpu, uint64_t time_ns)
{
	if (cpu < 0 || cpu >= MAX_CPUS)
		return NULL;
	if ((size_t)cpu >= losses->last_record_ns.count)
		PM_TRY(PM_VECTOR_RESIZE(&losses->last_record_ns, (size_t)cpu + 1));
	losses->last_record_ns.items[cpu] = time_ns;
	return NULL;
}

struct pm_error *pm_losses_add(struct pm_losses *losses, int32_t cpu, uint64_t time_ns)
{
	bool is_known = cpu >= 0 && (size_t)cpu < losses->last_record_ns.count;
	struct pm_loss loss = { is_known ? losses->last_record_ns.items[cpu] : 0, time_ns };
	/* The record that found room again has the same time, and may have been seen first. */
	if (loss.start_ns >= time_ns)
		loss.start_ns = 0;
	for (size_t *count = &losses->stretches.count; *count; --*count) {
		const struct pm_loss *last = &losses->stretches.items[*count - 1];
		if (last->end_ns < loss.start_ns && *count < MAX_STRETCHES)
			break;
		loss.start_ns = PM_MIN(loss.start_ns, last->start_ns);
		loss.end_ns = PM_MAX(loss.end_ns, last->end_ns);
	}
	return PM_VECTOR_PUSH(&losses->stretches, loss);
}

bool pm_losses_since(const struct pm_losses *losses, uint64_t since_ns, struct pm_loss *out)
{
	const struct pm_loss *stretches = losses->stretches.items;
	size_t count = losses->stretches.count;
	if (!count || stretches[count - 1].end_ns <= since_ns)
		return false;
	size_t first = PM_COUNT_UP_TO(stretches, count, end_ns, since_ns);
	*out = (struct pm_loss){ PM_MAX(stretches[first].start_ns, since_ns),
				 stretches[count - 1].end_ns };
	return true;
}

void pm_losses_fini(struct pm_losses *losses)
{
	PM_VECTOR_FINI(&losses->last_record_ns);
	PM_VECTOR_FINI(&losses->stretches);
}
