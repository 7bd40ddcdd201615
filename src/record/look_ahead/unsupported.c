/* Look-ahead on the processors that it does not support: it refuses to open. */
#include "record/events/remedies.h"
#include "record/look_ahead/inmate.h"
#include "record/look_ahead/look_ahead.h"

#ifndef __x86_64__
struct pm_error *pm_look_ahead_try(pid_t tid PM_UNUSED)
{
	return pm_remedy_for_look_ahead();
}

struct pm_error *pm_look_ahead_open(const struct pm_look_ahead_options *options PM_UNUSED,
				    const struct pm_id_list *threads PM_UNUSED,
				    struct pm_look_ahead **out PM_UNUSED)
{
	return pm_remedy_for_look_ahead();
}

bool pm_look_ahead_reaches(pid_t tid PM_UNUSED)
{
	return false;
}

struct pm_error *pm_look_ahead_adopt(struct pm_look_ahead *look_ahead PM_UNUSED,
				     pid_t tid PM_UNUSED)
{
	return NULL;
}

void pm_look_ahead_settle(struct pm_look_ahead *look_ahead PM_UNUSED)
{
}

void pm_inmate_serve_if_asked(void)
{
}

void pm_look_ahead_enable(struct pm_look_ahead *look_ahead PM_UNUSED, bool is_enabled PM_UNUSED)
{
}

bool pm_look_ahead_close(struct pm_look_ahead *look_ahead PM_UNUSED)
{
	return true;
}
#endif
