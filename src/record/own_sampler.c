#include "record/own_sampler.h"

#include "record/agent_link/agents.h"
#include "record/bursts/report.h"
#include "record/bursts/user_time.h"
#include "record/events/remedies.h"
#include "record/strays/watch.h"

#define HOW_TO_HAVE_AN_AGENT "start it with the variables that `perfmill agent` prints"

struct pm_own_sampler {
	const struct pm_plan *plan;
	const struct pm_recorder_options *options;
	struct pm_outbox outbox;
	struct pm_user_time user_time;
	struct pm_agents *agents;
	struct pm_error *no_agent; /* why the target has none */
	bool has_woken_agents;
	struct pm_stray_watch watch; /* which has look-ahead from outside */
	bool starts_outside;
	bool is_enabled;
	struct pm_buffer records; /* of agents, other than bursts */
};

struct pm_error *pm_own_sampler_open(const struct pm_plan *plan,
				     const struct pm_recorder_options *options,
				     struct pm_own_sampler **out)
{
	if (!plan->looks_ahead && !plan->perf_refusal)
		return NULL;
	PM_AUTO(pm_own_sampler) sampler = calloc(1, sizeof(*sampler));
	PM_TRY_ALLOC(sampler);
	sampler->plan = plan;
	sampler->options = options;
	sampler->outbox =
		(struct pm_outbox){ .attr = plan->first->attr, .lock = PTHREAD_MUTEX_INITIALIZER };
	sampler->is_enabled = plan->starts_on_exec && !options->window_count;
	if (!pm_attr_is_timer(&plan->first->attr))
		sampler->no_agent = pm_error_new(PM_EUNSUPPORTED, "it samples by time, not by %s",
						 plan->first->name);
	else if (options->avoids_agent)
		sampler->no_agent = pm_error_new(PM_EUSAGE, "--no-agent was given");
	else
		sampler->no_agent = pm_agents_open(plan, &sampler->outbox, &sampler->agents);
	*out = PM_MOVE(sampler);
	return NULL;
}

void pm_own_sampler_close(struct pm_own_sampler *sampler)
{
	if (!sampler)
		return;
	pm_stray_watch_fini(&sampler->watch);
	pm_agents_close(sampler->agents);
	pm_error_free(sampler->no_agent);
	pm_buffer_fini(&sampler->records);
	pm_user_time_fini(&sampler->user_time);
	if (sampler->watch.is_outbox_in_use)
		return;
	pm_packer_fini(&sampler->outbox.records);
	free(sampler);
}

struct pm_error *pm_own_sampler_prepare_command(struct pm_own_sampler *sampler, char *const **out)
{
	if (!sampler->no_agent)
		sampler->no_agent =
			pm_agents_environment(sampler->agents, sampler->options->command[0], out);
	return sampler->no_agent && pm_error_code(sampler->no_agent) == PM_ENOMEM ?
		       PM_MOVE(sampler->no_agent) :
		       NULL;
}

/** Lists the threads of @scope whose processes have no agent, once those that sleep are woken. */
static struct pm_error *list_unserved(struct pm_own_sampler *sampler, const struct pm_scope *scope,
				      struct pm_id_list *out)
{
	bool is_command = pm_recorder_follows_command(sampler->options);
	if (sampler->agents && !pm_recorder_inherits(sampler->options) &&
	    !sampler->has_woken_agents)
		PM_TRY(pm_agents_keep_threads(sampler->agents, &scope->threads));
	if (sampler->agents && !is_command && !sampler->has_woken_agents)
		PM_TRY(pm_agents_wake(sampler->agents, &scope->processes));
	sampler->has_woken_agents = true;
	PM_SCOPED(pm_id_list) served = { 0 };
	PM_VECTOR_EACH(pid, &scope->processes.ids) {
		if (sampler->agents && pm_agents_serve(sampler->agents, *pid))
			PM_TRY(pm_kernel_threads(*pid, &served));
	}
	PM_SCOPED(pm_map) is_served = { 0 };
	PM_VECTOR_EACH(tid, &served.ids)
		PM_TRY_ALLOC(pm_map_entry(&is_served, (uint32_t)*tid));
	PM_VECTOR_EACH(tid, &scope->threads.ids) {
		if (is_command ? sampler->no_agent != NULL :
				 !pm_map_find(&is_served, (uint32_t)*tid))
			PM_TRY(PM_VECTOR_PUSH(&out->ids, *tid));
	}
	return NULL;
}

static const char *why_no_agent(const struct pm_own_sampler *sampler)
{
	if (sampler->agents && pm_agents_were_taken(sampler->agents))
		return "it works for another recorder";
	return sampler->no_agent ? pm_error_message(sampler->no_agent) :
				   "none sleeps in the target (" HOW_TO_HAVE_AN_AGENT ")";
}

static struct pm_error *open_outside(struct pm_own_sampler *sampler,
				     const struct pm_id_list *threads)
{
	struct pm_error *error = pm_stray_watch_open_outside(&sampler->watch, threads);
	sampler->starts_outside = !error;
	return pm_error_wrap(error, "the agent is not used, as %s; and without it",
			     why_no_agent(sampler));
}

static struct pm_error *start_watch(struct pm_own_sampler *sampler, const struct pm_scope *scope,
				    pid_t child, bool has_agents)
{
	const struct pm_recorder_options *options = sampler->options;
	const struct perf_event_attr *attr = &sampler->outbox.attr;
	bool is_command = pm_recorder_follows_command(options);
	struct pm_stray_watch *watch = &sampler->watch;
	pm_stray_watch_fini(watch);
	*watch = (struct pm_stray_watch){
		.outside_options = { sampler->plan, &sampler->outbox, child,
				     .waits_for_exec = true },
		.agents = has_agents ? sampler->agents : NULL,
		.has_sleeping_agents = has_agents && !is_command,
		.is_outbox_in_use = watch->is_outbox_in_use,
		.census.interval_ns =
			attr->freq ? PM_NS_PER_SECOND / attr->sample_freq : attr->sample_period,
	};
	if (!pm_attr_is_timer(attr) || options->names_threads || !pm_recorder_inherits(options))
		return NULL;
	if (is_command)
		PM_TRY(pm_census_add(&watch->census, child));
	PM_VECTOR_EACH(pid, &scope->processes.ids)
		PM_TRY(pm_census_add(&watch->census, *pid));
	return pm_census_count(&watch->census, false);
}

/** Only where all threads are sampled, and in proportion to their time. */
static struct pm_error *follow_user_time(struct pm_own_sampler *sampler,
					 const struct pm_scope *scope, pid_t child)
{
	const struct pm_recorder_options *options = sampler->options;
	pm_user_time_fini(&sampler->user_time);
	if (!sampler->plan->looks_ahead || !pm_attr_is_timer(&sampler->outbox.attr) ||
	    options->names_threads || !pm_recorder_inherits(options))
		return NULL;
	/* A child's time shows all at once when it ends, so sampling must have been on throughout.
	 */
	if (pm_recorder_follows_command(options))
		return pm_user_time_follow(&sampler->user_time, child, !options->window_count);
	PM_VECTOR_EACH(pid, &scope->processes.ids)
		PM_TRY(pm_user_time_follow(&sampler->user_time, *pid, false));
	return NULL;
}

struct pm_error *pm_own_sampler_attach(struct pm_own_sampler *sampler, const struct pm_scope *scope,
				       pid_t child)
{
	const struct pm_buffer *ids = &sampler->plan->first->ids;
	sampler->outbox.event_id = ids->size ? pm_load_u64(ids->data, false) : 0;
	PM_TRY(follow_user_time(sampler, scope, child));
	PM_SCOPED(pm_id_list) unserved = { 0 };
	PM_TRY(list_unserved(sampler, scope, &unserved));
	PM_TRY(start_watch(sampler, scope, child, unserved.ids.count < scope->threads.ids.count));
	PM_AUTO(pm_error) error = unserved.ids.count ? open_outside(sampler, &unserved) : NULL;
	if (error && unserved.ids.count == scope->threads.ids.count)
		return PM_MOVE(error);
	if (error)
		pm_notes_count(sampler->options->notes, PM_NOTE_WARNING, unserved.ids.count,
			       "left out {count} thread{s}: %s", pm_error_message(error));
	return NULL;
}

static struct pm_error *take_from_agents(struct pm_own_sampler *sampler)
{
	uint64_t user_ns = pm_user_time_take(&sampler->user_time);
	pm_outbox_add_user_time(&sampler->outbox, sampler->is_enabled ? user_ns : 0);
	return sampler->agents ?
		       pm_agents_take(sampler->agents, sampler->is_enabled, &sampler->records) :
		       NULL;
}

struct pm_error *pm_own_sampler_enable(struct pm_own_sampler *sampler, bool is_enabled)
{
	/* Agents sample throughout, so what they have until now is kept or dropped as before. */
	PM_TRY(take_from_agents(sampler));
	sampler->is_enabled = is_enabled;
	if (sampler->watch.outside)
		pm_look_ahead_enable(sampler->watch.outside, is_enabled);
	return NULL;
}

int pm_own_sampler_descriptor(const struct pm_own_sampler *sampler)
{
	return sampler->agents ? pm_agents_descriptor(sampler->agents) : -1;
}

struct pm_error *pm_own_sampler_take(struct pm_own_sampler *sampler, struct pm_buffer *out)
{
	PM_TRY(take_from_agents(sampler));
	PM_TRY(pm_buffer_check(&sampler->records));
	size_t start = out->size;
	pm_buffer_bytes(out, sampler->records.data, sampler->records.size);
	sampler->records.size = 0;
	pm_outbox_take_records(&sampler->outbox, out);
	if (out->size > start)
		pm_stray_watch_read_samples(
			&sampler->watch,
			pm_cursor_over(out->data + start, out->size - start, false));
	return NULL;
}

struct pm_error *pm_own_sampler_follow(struct pm_own_sampler *sampler,
				       const struct pm_buffer *records)
{
	return pm_stray_watch_follow(&sampler->watch, records, sampler->is_enabled);
}

struct pm_error *pm_own_sampler_settle(struct pm_own_sampler *sampler)
{
	return pm_stray_watch_report(&sampler->watch, sampler->is_enabled, sampler->options->notes);
}

/** Without perf events, a rate above that of the kernel's clock only makes bursts longer. */
static bool can_tick_faster(const struct pm_plan *plan)
{
	return !plan->perf_refusal ||
	       pm_attr_interval_ns(&plan->first->attr) > pm_kernel_jiffy_ns();
}

struct pm_error *pm_own_sampler_report(struct pm_own_sampler *sampler)
{
	const struct pm_plan *plan = sampler->plan;
	struct pm_notes *notes = sampler->options->notes;
	if (plan->perf_refusal)
		pm_notes_add(notes, plan->looks_ahead ? PM_NOTE_DETAIL : PM_NOTE_SUMMARY,
			     "an agent in the program took the samples, without the kernel's "
			     "frames, since %s",
			     plan->perf_refusal);
	if (sampler->starts_outside)
		pm_notes_add(
			notes, PM_NOTE_SUMMARY,
			"the agent is not used, as %s; so branches were computed from outside, "
			"which costs more",
			why_no_agent(sampler));
	if (sampler->agents)
		pm_agents_report(sampler->agents, notes);
	return plan->looks_ahead ?
		       pm_bursts_report(&sampler->outbox, can_tick_faster(plan), notes) :
		       NULL;
}
