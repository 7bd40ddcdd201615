/*
 * One thread's life, cut into stretches of running and waiting that add up to the whole of it.
 * Each function takes what a record shows at @now_ns, and passes on the stretch that this ends.
 */
#ifndef PM_PIPELINE_LIFE_H
#define PM_PIPELINE_LIFE_H

#include "perfdata/wait_sources.h"
#include "pipeline/losses.h"
#include "pipeline/wait_samples.h"

/** What the lives of one recording share. */
struct pm_lives {
	struct pm_wait_sources sources;
	struct pm_wait_samples samples;
	struct pm_losses losses;
	uint64_t borrowing_ns; /* blocked, and passed on with another wait's stack */
};

struct pm_life {
	int32_t pid;
	int32_t tid;
	int32_t cpu;
	enum pm_activity activity; /* since `since_ns`; PM_NO_ACTIVITY until a record shows it */
	bool is_traced;		   /* its switches and samples are known to be recorded */
	bool is_older;		   /* than the recording, and has had no record in it */
	uint64_t since_ns;
	uint64_t sampled_ns;   /* when a sample first showed it running in a wait, or 0 */
	uint64_t unsampled_ns; /* on the CPU, and not passed on yet */
	struct pm_wait_stacks stacks;
};

struct pm_error *pm_life_switch_in(struct pm_lives *lives, struct pm_life *life, uint64_t now_ns);
struct pm_error *pm_life_switch_out(struct pm_lives *lives, struct pm_life *life,
				    enum pm_activity wait, uint64_t now_ns);
/** For a sample of CPU time, or of a wait's stack. */
struct pm_error *pm_life_sample(struct pm_lives *lives, struct pm_life *life,
				const struct pm_record *record, struct pm_view *view);
/** The thread exits, or with @goes_on, the recording of it ends. */
struct pm_error *pm_life_end(struct pm_lives *lives, struct pm_life *life, uint64_t now_ns,
			     bool goes_on);

#endif
