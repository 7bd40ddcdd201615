/*
 * The stretches of time in which records were lost. A LOST record comes when its CPU's ring has
 * room again, so the loss lies between that CPU's last record and this one.
 */
#ifndef PM_PIPELINE_LOSSES_H
#define PM_PIPELINE_LOSSES_H

#include "base/vector.h"

struct pm_loss {
	uint64_t start_ns;
	uint64_t end_ns;
};

/** All zeros is empty. */
struct pm_losses {
	PM_VECTOR(uint64_t) last_record_ns;  /* by CPU */
	PM_VECTOR(struct pm_loss) stretches; /* apart from each other, in order */
};

/** For each record that is no LOST. @cpu is -1 where records do not say. */
struct pm_error *pm_losses_see_record(struct pm_losses *losses, int32_t cpu, uint64_t time_ns);
struct pm_error *pm_losses_add(struct pm_losses *losses, int32_t cpu, uint64_t time_ns);
/** From the first to the last lost moment since @since_ns. False if there is none. */
bool pm_losses_since(const struct pm_losses *losses, uint64_t since_ns, struct pm_loss *out);
void pm_losses_fini(struct pm_losses *losses);

#endif
