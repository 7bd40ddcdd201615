#include "record/look_ahead/look_ahead.h"

#ifdef __x86_64__
#include "base/file.h"
#include "record/look_ahead/hold.h"
#include "record/look_ahead/sandbox.h"
#include "record/look_ahead/ticks.h"
#include "record/look_ahead/worker.h"

#include <errno.h>
#include <sys/eventfd.h>

#define TICK_RING_PAGES 16

struct pm_look_ahead {
	struct pm_counter_set counters;
	struct pm_budget budget;
	struct pm_roster *roster;
	PM_VECTOR(struct pm_burst_worker *) workers;
	int stop_fd;
};

PM_DEFINE_AUTO(pm_look_ahead, pm_look_ahead_close)

struct pm_error *pm_look_ahead_try(pid_t tid)
{
	if (!pm_hold_is_permitted(tid))
		return pm_error_new(
			PM_EREFUSED,
			"computing branches takes ptrace, which is not permitted on process %d; "
			"`perfmill doctor` shows how to allow it",
			tid);
	PM_AUTO(pm_sandbox) sandbox = NULL;
	return pm_sandbox_open(&sandbox);
}

bool pm_look_ahead_reaches(pid_t tid)
{
	const struct perf_event_attr idle = pm_kernel_idle_event();
	return pm_hold_is_permitted(tid) && pm_kernel_try_event(&idle, tid, -1) == 0;
}

struct pm_error *pm_look_ahead_open(const struct pm_look_ahead_options *options,
				    const struct pm_id_list *threads, struct pm_look_ahead **out)
{
	const struct pm_plan *plan = options->plan;
	PM_TRY(pm_look_ahead_try(threads->ids.items[0]));
	/* Each CPU's worker keeps several files open. */
	pm_kernel_raise_descriptor_limit();
	PM_AUTO(pm_look_ahead) look_ahead = calloc(1, sizeof(*look_ahead));
	PM_TRY_ALLOC(look_ahead);
	look_ahead->budget.is_unlimited = !plan->limits_overhead;
	look_ahead->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (look_ahead->stop_fd < 0)
		return pm_error_system(errno, "cannot start computing branches");
	PM_TRY(pm_roster_new(options->outbox, plan->always_stops, options->works_beside_agents,
			     &look_ahead->roster));
	struct pm_counter_request ticks = {
		.attr = pm_ticks_attr(&plan->first->attr, options->expects_short_processes),
		.encodings = &plan->first->encodings,
	};
	ticks.attr.enable_on_exec &= options->waits_for_exec;
	look_ahead->counters.skips_offline_cpus = true; /* a worker runs on its ring's CPU */
	PM_TRY(pm_counter_set_map(&look_ahead->counters, &ticks.attr, TICK_RING_PAGES, true));
	PM_TRY(pm_counter_set_add(&look_ahead->counters, &ticks, threads, NULL));
	PM_TRY(PM_VECTOR_RESERVE(&look_ahead->workers, look_ahead->counters.rings.count));
	PM_VECTOR_EACH(ring, &look_ahead->counters.rings) {
		const struct pm_burst_worker_options worker = { .ring = ring,
								.attr = ticks.attr,
								.roster = look_ahead->roster,
								.outbox = options->outbox,
								.budget = &look_ahead->budget,
								.burst_length = plan->burst_length,
								.child = options->child,
								.stop_fd = look_ahead->stop_fd };
		PM_TRY(pm_burst_worker_start(
			&worker, &look_ahead->workers.items[look_ahead->workers.count]));
		look_ahead->workers.count++;
	}
	*out = PM_MOVE(look_ahead);
	return NULL;
}

struct pm_error *pm_look_ahead_adopt(struct pm_look_ahead *look_ahead, pid_t tid)
{
	return pm_roster_adopt(look_ahead->roster, tid);
}

void pm_look_ahead_settle(struct pm_look_ahead *look_ahead)
{
	pm_roster_write_off(look_ahead->roster);
}

void pm_look_ahead_enable(struct pm_look_ahead *look_ahead, bool is_enabled)
{
	pm_counter_set_enable(&look_ahead->counters, is_enabled);
}

bool pm_look_ahead_close(struct pm_look_ahead *look_ahead)
{
	if (!look_ahead)
		return true;
	eventfd_write(look_ahead->stop_fd, 1);
	bool is_in_use = false;
	PM_VECTOR_EACH(worker, &look_ahead->workers)
		is_in_use |= !pm_burst_worker_finish(*worker);
	if (is_in_use) {
		pm_counter_set_enable(&look_ahead->counters, false);
		return false;
	}
	PM_VECTOR_FINI(&look_ahead->workers);
	pm_roster_free(look_ahead->roster);
	pm_counter_set_fini(&look_ahead->counters);
	pm_file_close(&look_ahead->stop_fd);
	free(look_ahead);
	return true;
}
#endif
