/*
 * The samples that perfmill takes itself: all bursts of look-ahead, and plain samples where the
 * kernel denies perf events. An agent takes them in each process that has one, and look-ahead from
 * outside serves the others. One thread.
 */
#ifndef PM_RECORD_OWN_SAMPLER_H
#define PM_RECORD_OWN_SAMPLER_H

#include "record/events/plan.h"
#include "record/scope.h"

struct pm_own_sampler;

/** Leaves *@out alone if the kernel takes all samples of @plan. It and @options are borrowed. */
struct pm_error *pm_own_sampler_open(const struct pm_plan *plan,
				     const struct pm_recorder_options *options,
				     struct pm_own_sampler **out);
void pm_own_sampler_close(struct pm_own_sampler *sampler);
PM_DEFINE_AUTO(pm_own_sampler, pm_own_sampler_close)

/** Lends the environment in which the options' command loads an agent, if it can. */
struct pm_error *pm_own_sampler_prepare_command(struct pm_own_sampler *sampler, char *const **out);
/** Once the plan's events are open. Another call replaces this one. @child is the command's pid, or
 * 0. */
struct pm_error *pm_own_sampler_attach(struct pm_own_sampler *sampler, const struct pm_scope *scope,
				       pid_t child);
/** For a plan that starts on exec, it is on from the start unless the options have windows. */
struct pm_error *pm_own_sampler_enable(struct pm_own_sampler *sampler, bool is_enabled);

/** Readable when something should be taken at once; or -1. */
int pm_own_sampler_descriptor(const struct pm_own_sampler *sampler);
/** Appends the records that are ready. Each later one has a later time. */
struct pm_error *pm_own_sampler_take(struct pm_own_sampler *sampler, struct pm_buffer *out);
/** After each take, with all @records of the round: sees to programs that have got no agent. */
struct pm_error *pm_own_sampler_follow(struct pm_own_sampler *sampler,
				       const struct pm_buffer *records);
/** After a recording's last round: names the programs that were missed. It adds records to take. */
struct pm_error *pm_own_sampler_settle(struct pm_own_sampler *sampler);
/** Says how it went. Fails when something kept all samples from being taken. */
struct pm_error *pm_own_sampler_report(struct pm_own_sampler *sampler);

#endif
