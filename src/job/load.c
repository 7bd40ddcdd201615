#include "job/load.h"

#include "job/load_many.h"
#include "job/stored_stacks.h"
#include "job/weights.h"
#include "pipeline/symbolize.h"
#include "profile/fractions.h"
#include "profile/halves.h"

#define MAX_NESTED_CONTAINERS 5
#define MAX_UNCHECKED_BYTES (64 * PM_MIB)
#define TIMELINE_BYTES (PM_DEFAULT_SORT_BYTES / 2)

static struct pm_error *recognize(const struct pm_input *input, const struct pm_input_kind **out)
{
	if (!input->is_directory && !input->head_size)
		return pm_error_new(PM_EEMPTY, "%s: the input is empty; did the recording fail?",
				    input->name);
	if (pm_input_judge(input, out) != PM_NOT_THIS_KIND)
		return NULL;
	if (input->is_directory)
		return pm_error_new(PM_EUNSUPPORTED,
				    "%s: a folder, but not a recording: it has no perf file named "
				    "'data'; name a file in it",
				    input->name);
	if (input->head_size > 1 && memcmp(input->head, input->head + 1, input->head_size) == 0)
		return pm_error_new(PM_EEMPTY,
				    "%s: it starts with nothing but zeros, as an empty tar archive "
				    "or a file whose data was lost does; copy or record it again",
				    input->name);
	return pm_error_new(PM_EUNSUPPORTED,
			    "%s: not a perf.data recording, nor a profile that perfmill reads; "
			    "give the file that `perf record` wrote",
			    input->name);
}

/** A decompressor may hand out a whole block of nonsense before its checksum shows the cause. */
static struct pm_error *find_damage(struct pm_input *input)
{
	uint8_t bytes[64 * PM_KIB];
	for (size_t got = 1; input->source && got && input->position < MAX_UNCHECKED_BYTES;)
		PM_TRY(pm_error_wrap(pm_input_read(input, bytes, sizeof(bytes), &got), "%s",
				     input->name));
	return NULL;
}

static struct pm_error *open_input(const struct pm_job *job, const char *path,
				   struct pm_input **out, const struct pm_input_kind **out_kind)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	const struct pm_input_kind *kind = NULL;
	PM_TRY(recognize(input, &kind));
	for (unsigned depth = 0; kind->unwrap; depth++) {
		if (depth == MAX_NESTED_CONTAINERS)
			return pm_error_new(PM_ELIMIT,
					    "%s: archives nest too deeply; unpack it first", path);
		PM_AUTO(pm_input) outer = PM_MOVE(input);
		PM_TRY(pm_error_wrap(kind->unwrap(job, outer, &input), "%s", outer->name));
		struct pm_error *unknown = recognize(input, &kind);
		if (unknown)
			return pm_error_first(find_damage(input), unknown);
	}
	*out = PM_MOVE(input);
	*out_kind = kind;
	return NULL;
}

struct pm_error *pm_job_open_input(const struct pm_job *job, const char *path,
				   struct pm_input **out, const struct pm_input_kind **out_kind)
{
	return pm_error_about_input(open_input(job, path, out, out_kind), path);
}

struct pm_error *pm_job_open_recording(const struct pm_job *job, const char *path,
				       struct pm_input **out)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, path, &input, &kind));
	if (!(kind->contents & PM_CONTENT_RECORDS))
		return pm_error_new(PM_EUNSUPPORTED,
				    "%s is %s, but this needs a perf.data recording", input->name,
				    kind->description);
	*out = PM_MOVE(input);
	return NULL;
}

struct pm_error *pm_job_load_input(const struct pm_job *job, struct pm_input *input,
				   struct pm_load *load)
{
	const struct pm_input_kind *kind = NULL;
	PM_TRY(recognize(input, &kind));
	unsigned wanted = (load->stacks ? PM_CONTENT_STACKS : 0) |
			  (load->branches ? PM_CONTENT_BRANCHES : 0) |
			  (load->compiler ? PM_CONTENT_COMPILER : 0) |
			  (load->consumer_count ? PM_CONTENT_RECORDS : 0);
	if (!(kind->contents & wanted))
		return pm_error_new(PM_EUNSUPPORTED,
				    "%s is %s, which lacks the %s that this needs; "
				    "give the recording that it was made from",
				    input->name, kind->description,
				    load->stacks ? "call stacks" : "addresses");
	return pm_error_wrap(kind->load(job, input, load), "%s", input->name);
}

static struct pm_error *load_listed(const struct pm_job *job,
				    const struct pm_weighted_input *listed, struct pm_load *load)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(open_input(job, listed->path, &input, &kind));
	load->weight = listed->weight;
	return pm_job_load_input(job, input, load);
}

struct pm_error *pm_job_load(const struct pm_job *job, struct pm_load *load)
{
	PM_VECTOR_EACH(listed, &job->settings->inputs)
		PM_TRY(pm_error_about_input(load_listed(job, listed, load), listed->path));
	return pm_job_check(job);
}

static struct pm_error *add_stacks(const struct pm_job *job, const struct pm_weighted_input *listed,
				   struct pm_input_sum sum)
{
	return load_listed(job, listed,
			   &(struct pm_load){ .stacks = sum.stacks, .will_name = true });
}

static struct pm_error *load_stacks(const struct pm_job *job, struct pm_stack_profile *profile)
{
	PM_TRY(pm_job_add_inputs(job, add_stacks, (struct pm_input_sum){ profile }));
	PM_TRY(pm_job_note_absent_labels(job, profile));
	return pm_job_check(job);
}

struct pm_error *pm_job_finish_stacks(const struct pm_job *job, struct pm_stack_profile *profile)
{
	if (!profile->counts.count && pm_job_is_filtered(job))
		return pm_job_nothing_passes();
	if (!profile->counts.count)
		return pm_error_new(PM_EEMPTY,
				    "%s no samples; record for longer, or with an event that fires "
				    "(perf record -e cpu-clock)",
				    job->settings->inputs.count == 1 ? "the input holds" :
								       "the inputs hold");
	PM_TRY(pm_stack_profile_align_fractions(profile, job->notes));
	PM_TRY(pm_job_check_periods(job, profile));
	const struct pm_symbolize_options options = {
		.binaries = job->pipeline.binaries,
		.notes = job->notes,
		.jobs = job->pipeline.jobs,
		.symbols_only = job->settings->hides_inlines,
	};
	return pm_stack_profile_symbolize(profile, &options);
}

struct pm_error *pm_job_load_stacks(const struct pm_job *job, struct pm_stack_profile **out)
{
	return pm_job_load_timeline(job, PM_NO_TIMES, out);
}

struct pm_error *pm_job_load_timeline(const struct pm_job *job, enum pm_time_detail detail,
				      struct pm_stack_profile **out)
{
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_TRY(pm_stack_profile_new(&profile));
	if (detail != PM_NO_TIMES) {
		uint64_t sort_bytes = job->pipeline.reader.sort_limit_bytes;
		PM_TRY(pm_timeline_new(sort_bytes ? sort_bytes / 2 : TIMELINE_BYTES,
				       &profile->timeline));
		profile->timeline->wants_markers = detail == PM_TIMES_AND_MARKERS;
	}
	PM_TRY(load_stacks(job, profile));
	if (job->settings->hides_inlines && pm_stack_profile_has_inline_frames(profile))
		pm_notes_add(
			job->notes, PM_NOTE_WARNING,
			"--no-inline has no effect on the inline frames that an input has already");
	PM_TRY(pm_job_finish_stacks(job, profile));
	PM_TRY(pm_stack_profile_join_halves(profile, job->notes));
	if (profile->timeline)
		PM_TRY(pm_timeline_finish(profile->timeline));
	*out = PM_MOVE(profile);
	return NULL;
}
