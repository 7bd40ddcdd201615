/* Look-ahead on the processors that it does not support: it refuses to open. */
#include "record/look_ahead/look_ahead.h"

#ifndef __x86_64__
struct pm_error *pm_look_ahead_check_machine(void)
{
	return pm_error_new(PM_EUNSUPPORTED,
			    "branches can be computed only on x86-64; on this processor, "
			    "record without --branches, or where hardware records them");
}

struct pm_error *pm_look_ahead_try(pid_t tid PM_UNUSED)
{
	return pm_look_ahead_check_machine();
}

struct pm_error *pm_look_ahead_open(const struct pm_plan *plan PM_UNUSED,
				    const struct pm_id_list *threads PM_UNUSED,
				    pid_t child PM_UNUSED, struct pm_look_ahead **out PM_UNUSED)
{
	return pm_look_ahead_check_machine();
}

void pm_look_ahead_enable(struct pm_look_ahead *look_ahead PM_UNUSED, bool is_enabled PM_UNUSED)
{
}

void pm_look_ahead_take(struct pm_look_ahead *look_ahead PM_UNUSED, struct pm_buffer *out PM_UNUSED)
{
}

struct pm_error *pm_look_ahead_report(struct pm_look_ahead *look_ahead PM_UNUSED,
				      struct pm_notes *notes PM_UNUSED)
{
	return pm_look_ahead_check_machine();
}

void pm_look_ahead_close(struct pm_look_ahead *look_ahead PM_UNUSED)
{
}
#endif
