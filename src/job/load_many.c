#include "job/load_many.h"

#include "base/parallel.h"

#include <sys/stat.h>
#include <unistd.h>

#define SMALL_INPUT_BYTES (8 * PM_MIB)
#define MAX_INPUTS_AT_ONCE 16
/* Of the limit on open files: the input, its second reading, scratch files and binaries. */
#define FILES_PER_INPUT 16
#define INPUTS_PER_THREAD_AND_ROUND 32
/* A thread's sum joins the whole once it is this large, so memory does not grow with threads. */
#define MAX_STACKS_APART 65536

struct part {
	struct pm_stack_profile *stacks;
	struct pm_branch_set branches;
};

struct crowd {
	struct pm_job job; /* for each input */
	pm_input_adder *add;
	struct pm_input_sum whole;
	const struct pm_weighted_input *round;
	struct part parts[MAX_INPUTS_AT_ONCE]; /* by worker; the first adds to the whole */
};

static void part_fini(struct part *part)
{
	pm_stack_profile_free(PM_MOVE(part->stacks));
	pm_branch_set_fini(&part->branches);
	part->branches = (struct pm_branch_set){ 0 };
}

static void crowd_fini(struct crowd *crowd)
{
	for (size_t i = 0; i < PM_COUNTOF(crowd->parts); i++)
		part_fini(&crowd->parts[i]);
}

/** What is wrong with an input is told when it is read. */
static bool is_small_and_apart(const char *path)
{
	struct stat status;
	if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size > SMALL_INPUT_BYTES)
		return false;
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_error) error = pm_input_open(path, &input);
	const struct pm_input_kind *kind;
	return !error && pm_input_judge(input, &kind) == PM_IS_THIS_KIND && kind->loads_apart;
}

static struct pm_error *add_one(void *context, size_t index, unsigned worker)
{
	struct crowd *crowd = context;
	struct pm_input_sum sum = crowd->whole;
	if (worker) {
		struct part *part = &crowd->parts[worker];
		if (!part->stacks)
			PM_TRY(pm_stack_profile_new(&part->stacks));
		sum = (struct pm_input_sum){ part->stacks, sum.branches ? &part->branches : NULL };
	}
	const struct pm_weighted_input *listed = &crowd->round[index];
	return pm_error_about_input(crowd->add(&crowd->job, listed, sum), listed->path);
}

static size_t size_of(const struct part *part)
{
	size_t size = part->stacks->counts.count;
	PM_VECTOR_EACH(profile, &part->branches.parts) {
		for (size_t kind = 0; kind < PM_COUNT_KINDS; kind++)
			size += profile->tables[kind].counts.count;
	}
	return size;
}

static struct pm_error *join_parts(struct crowd *crowd, size_t least_size)
{
	for (struct part *part = crowd->parts; part < crowd->parts + MAX_INPUTS_AT_ONCE; part++) {
		if (!part->stacks || size_of(part) < least_size)
			continue;
		PM_TRY(pm_stack_profile_merge(crowd->whole.stacks, part->stacks, 1));
		PM_VECTOR_EACH(profile, &part->branches.parts)
			PM_TRY(pm_branch_set_add(crowd->whole.branches, profile, 1));
		part_fini(part);
	}
	return NULL;
}

static struct pm_error *add_side_by_side(const struct pm_job *job, pm_input_adder *add,
					 struct pm_input_sum whole,
					 const struct pm_weighted_input *inputs, size_t count)
{
	size_t most = PM_MIN((size_t)sysconf(_SC_OPEN_MAX) / FILES_PER_INPUT, MAX_INPUTS_AT_ONCE);
	unsigned threads = (unsigned)PM_MIN(PM_MIN(job->pipeline.jobs, PM_MAX(most, 1)), count);
	PM_SCOPED(crowd) crowd = { *job, add, whole };
	crowd.job.pipeline.jobs /= threads;
	uint64_t *sort_bytes = &crowd.job.pipeline.reader.sort_limit_bytes;
	*sort_bytes = (*sort_bytes ? *sort_bytes : PM_DEFAULT_SORT_BYTES) / threads;
	crowd.job.pipeline.progress = NULL;
	size_t at_once = (size_t)threads * INPUTS_PER_THREAD_AND_ROUND;
	for (size_t first = 0; first < count; first += at_once) {
		crowd.round = inputs + first;
		PM_TRY(pm_parallel_for(threads, PM_MIN(at_once, count - first), add_one, &crowd));
		PM_TRY(join_parts(&crowd, MAX_STACKS_APART));
		pm_binaries_thin_kernel_names(job->pipeline.binaries);
	}
	return join_parts(&crowd, 0);
}

struct pm_error *pm_job_add_inputs(const struct pm_job *job, pm_input_adder *add,
				   struct pm_input_sum sum)
{
	const struct pm_weighted_input *inputs = job->settings->inputs.items;
	size_t count = job->settings->inputs.count;
	/* Each recording writes the times that --time means for it into the one filter. */
	bool may_overlap = count > 1 && job->pipeline.jobs > 1 && !job->pipeline.filter.has_time &&
			   !sum.stacks->timeline;
	for (size_t first = 0, small; first < count; first += PM_MAX(small, 1)) {
		small = 0;
		while (may_overlap && first + small < count &&
		       is_small_and_apart(inputs[first + small].path))
			small++;
		PM_TRY(small > 1 ? add_side_by_side(job, add, sum, inputs + first, small) :
				   pm_error_about_input(add(job, &inputs[first], sum),
							inputs[first].path));
		pm_binaries_thin_kernel_names(job->pipeline.binaries);
	}
	return NULL;
}
