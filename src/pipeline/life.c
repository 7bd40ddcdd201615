#include "pipeline/life.h"

/* A switch takes a moment, in which a counter's sample may fall on the wrong side of its record. */
#define SWITCH_NS UINT64_C(100000)
#define USUAL_INTERVAL_NS (PM_NS_PER_SECOND / 1000)
/* In intervals: a sample's largest weight, and how much time may wait for later samples. */
#define HEAVIEST_SAMPLE 16
#define MOST_UNSAMPLED 8

/** What a record shows of the time just before it. */
enum evidence { SHOWS_NOTHING, SHOWS_RUNNING, SHOWS_WAITING };

static struct pm_error *pass(struct pm_lives *lives, const struct pm_life *life,
			     enum pm_activity activity, uint64_t length_ns, uint64_t end_ns,
			     const struct pm_kept_sample *sample)
{
	const struct pm_stretch stretch = { life->pid, life->tid, life->cpu,
					    activity,  length_ns, end_ns };
	return pm_wait_samples_pass(&lives->samples, stretch, sample);
}

static struct pm_error *pass_wait(struct pm_lives *lives, struct pm_life *life,
				  enum pm_activity wait, uint64_t length_ns)
{
	struct pm_kept_samples *kept = &lives->samples.kept;
	const struct pm_kept_sample *stack = pm_wait_stacks_find(&life->stacks, wait, length_ns);
	uint64_t blocked_before_ns = lives->samples.total_ns[PM_BLOCKED];
	PM_TRY(pass(lives, life, wait, length_ns, life->since_ns, stack));
	if (stack && stack != &life->stacks.own)
		lives->borrowing_ns += lives->samples.total_ns[PM_BLOCKED] - blocked_before_ns;
	if (pm_wait_sources_are_sampled(&lives->sources))
		PM_TRY(pm_wait_stacks_lend(kept, &life->stacks, wait, length_ns));
	pm_kept_sample_clear(kept, &life->stacks.own);
	return NULL;
}

/** Books the time up to @end_ns as @activity. */
static struct pm_error *spend(struct pm_lives *lives, struct pm_life *life,
			      enum pm_activity activity, uint64_t end_ns)
{
	uint64_t length_ns = end_ns - PM_MIN(life->since_ns, end_ns);
	life->since_ns += length_ns;
	if (activity == PM_RUNNING) {
		life->unsampled_ns += length_ns;
		return NULL;
	}
	if (pm_activity_is_wait(activity))
		return pass_wait(lives, life, activity, length_ns);
	pm_kept_sample_clear(&lives->samples.kept, &life->stacks.own);
	return pass(lives, life, PM_UNTRACED, length_ns, end_ns, NULL);
}

/** Any thread may have run while records were lost, so after that its activity is not known. */
static struct pm_error *cross_losses(struct pm_lives *lives, struct pm_life *life, uint64_t now_ns)
{
	struct pm_loss loss;
	if (PM_LIKELY(!pm_losses_since(&lives->losses, life->since_ns, &loss)))
		return NULL;
	if (!life->sampled_ns)
		PM_TRY(spend(lives, life, life->activity, PM_MIN(loss.start_ns, now_ns)));
	life->activity = PM_NO_ACTIVITY;
	life->sampled_ns = 0;
	return spend(lives, life, PM_UNTRACED, PM_MIN(loss.end_ns, now_ns));
}

/** Where a record contradicts the one before it, some record between them is missing. */
static enum pm_activity judge(const struct pm_life *life, enum evidence evidence, uint64_t now_ns)
{
	if (!evidence)
		return life->activity;
	if (!life->activity)
		return evidence == SHOWS_RUNNING ? PM_RUNNING : PM_BLOCKED;
	bool agrees = (evidence == SHOWS_RUNNING) == (life->activity == PM_RUNNING);
	if (agrees)
		return life->activity;
	return now_ns < life->since_ns + SWITCH_NS ? PM_RUNNING : PM_UNTRACED;
}

static struct pm_error *advance(struct pm_lives *lives, struct pm_life *life,
				enum evidence evidence, uint64_t now_ns)
{
	PM_TRY(cross_losses(lives, life, now_ns));
	uint64_t sampled_ns = life->sampled_ns;
	life->sampled_ns = 0;
	life->is_traced = true;
	life->is_older = false;
	if (sampled_ns && now_ns > sampled_ns + SWITCH_NS) {
		PM_TRY(spend(lives, life, PM_UNTRACED, sampled_ns));
		life->activity = PM_RUNNING;
	}
	return spend(lives, life, judge(life, evidence, now_ns), now_ns);
}

static uint64_t interval_ns(const struct pm_lives *lives)
{
	uint64_t known_ns = pm_wait_sources_interval_ns(&lives->sources);
	return known_ns ? PM_MIN(known_ns, UINT32_MAX) : USUAL_INTERVAL_NS;
}

/**
 * A sample weighs the CPU time since the last one, within a limit. An event that cannot see the
 * kernel leaves gaps, which the code that runs after them must not be charged for.
 */
static uint64_t heaviest_sample_ns(const struct pm_lives *lives)
{
	const struct pm_event *cpu = lives->sources.cpu;
	if (cpu && !pm_wait_sources_interval_ns(&lives->sources))
		return UINT64_MAX / MOST_UNSAMPLED;
	bool is_partial = !cpu || pm_attr_has(&cpu->attr, PM_ATTR_EXCLUDE_KERNEL) ||
			  pm_attr_has(&cpu->attr, PM_ATTR_EXCLUDE_USER);
	return interval_ns(lives) * (is_partial ? 1 : HEAVIEST_SAMPLE);
}

/** Passes on the CPU time that no sample has taken, if it is more than @most_ns. */
static struct pm_error *pass_unsampled(struct pm_lives *lives, struct pm_life *life,
				       uint64_t most_ns)
{
	uint64_t length_ns = life->unsampled_ns;
	if (length_ns <= most_ns)
		return NULL;
	life->unsampled_ns = 0;
	return pass(lives, life, PM_RUNNING, length_ns, life->since_ns, NULL);
}

struct pm_error *pm_life_switch_in(struct pm_lives *lives, struct pm_life *life, uint64_t now_ns)
{
	PM_TRY(advance(lives, life, SHOWS_WAITING, now_ns));
	pm_kept_sample_clear(&lives->samples.kept, &life->stacks.own);
	life->activity = PM_RUNNING;
	return NULL;
}

struct pm_error *pm_life_switch_out(struct pm_lives *lives, struct pm_life *life,
				    enum pm_activity wait, uint64_t now_ns)
{
	PM_TRY(advance(lives, life, SHOWS_RUNNING, now_ns));
	life->activity = wait;
	return pass_unsampled(lives, life, MOST_UNSAMPLED * heaviest_sample_ns(lives));
}

/** Shows that the thread runs, without saying that it has left a wait. */
static struct pm_error *see_running(struct pm_lives *lives, struct pm_life *life, uint64_t now_ns)
{
	bool is_waiting = pm_activity_is_wait(life->activity);
	if (is_waiting && lives->sources.timing == PM_TIMING_NEXT_SAMPLE)
		return pm_life_switch_in(lives, life, now_ns);
	PM_TRY(cross_losses(lives, life, now_ns));
	if (pm_activity_is_wait(life->activity) && !life->sampled_ns) {
		life->sampled_ns = now_ns > life->since_ns + SWITCH_NS ? now_ns : 0;
		return NULL;
	}
	if (life->sampled_ns && now_ns <= life->sampled_ns + SWITCH_NS)
		return NULL;
	PM_TRY(advance(lives, life, SHOWS_RUNNING, now_ns));
	life->activity = PM_RUNNING;
	return NULL;
}

static struct pm_error *take_cpu_sample(struct pm_lives *lives, struct pm_life *life,
					const struct pm_record *record, struct pm_view *view)
{
	struct pm_kept_sample *sample = &life->stacks.running;
	PM_TRY(see_running(lives, life, record->time_ns));
	PM_TRY(pm_kept_sample_set(&lives->samples.kept, sample, record, view));
	uint64_t heaviest_ns = heaviest_sample_ns(lives);
	uint64_t weight_ns = PM_MIN(life->unsampled_ns, heaviest_ns);
	life->unsampled_ns -= weight_ns;
	PM_TRY(pass_unsampled(lives, life, MOST_UNSAMPLED * heaviest_ns));
	return pass(lives, life, PM_RUNNING, weight_ns, record->time_ns,
		    sample->block ? sample : NULL);
}

/** A stack that was read in the middle of a wait also shows that there is one. */
static struct pm_error *take_stack_in_wait(struct pm_lives *lives, struct pm_life *life,
					   const struct pm_record *record, struct pm_view *view)
{
	PM_TRY(cross_losses(lives, life, record->time_ns));
	if (!life->activity)
		life->activity = PM_BLOCKED;
	if (life->activity != PM_BLOCKED || life->stacks.own.block)
		return NULL;
	life->is_traced = true;
	struct pm_sample sample;
	if (!pm_sample_decode(record, &sample) || !sample.ip)
		return NULL;
	return pm_kept_sample_set(&lives->samples.kept, &life->stacks.own, record, view);
}

struct pm_error *pm_life_sample(struct pm_lives *lives, struct pm_life *life,
				const struct pm_record *record, struct pm_view *view)
{
	if (record->event != lives->sources.stacks)
		return take_cpu_sample(lives, life, record, view);
	if (record->misc & PM_MISC_SWITCH_OUT)
		return take_stack_in_wait(lives, life, record, view);
	if (pm_activity_is_wait(life->activity) && lives->sources.timing == PM_TIMING_NEXT_SAMPLE)
		PM_TRY(pm_life_switch_in(lives, life, record->time_ns));
	PM_TRY(advance(lives, life, SHOWS_RUNNING, record->time_ns));
	life->activity = PM_RUNNING;
	return pm_kept_sample_set(&lives->samples.kept, &life->stacks.own, record, view);
}

struct pm_error *pm_life_end(struct pm_lives *lives, struct pm_life *life, uint64_t now_ns,
			     bool goes_on)
{
	if (!life->is_traced)
		return NULL;
	if (life->is_older && goes_on)
		life->activity = PM_BLOCKED;
	if (!goes_on && lives->sources.timing == PM_TIMING_NEXT_SAMPLE)
		PM_TRY(see_running(lives, life, now_ns));
	PM_TRY(advance(lives, life, goes_on ? SHOWS_NOTHING : SHOWS_RUNNING, now_ns));
	/* Less than an interval is left where the last sample was, not in some unsampled place. */
	if (life->stacks.running.block && life->unsampled_ns <= interval_ns(lives))
		return pass(lives, life, PM_RUNNING, life->unsampled_ns, now_ns,
			    &life->stacks.running);
	return pass_unsampled(lives, life, 0);
}
