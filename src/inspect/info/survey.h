/* What `info` learns from one pass over a recording, and prints as text or as JSON. */
#ifndef PM_INSPECT_INFO_SURVEY_H
#define PM_INSPECT_INFO_SURVEY_H

#include "base/json.h"
#include "inspect/type_tallies.h"
#include "perfdata/machine_facts.h"
#include "pipeline/burst_review.h"
#include "pipeline/pipeline.h"
#include "profile/stacks.h"
#include "resolve/jit_cuts.h"

struct pm_thread_tally {
	int32_t pid;
	int32_t tid;
	const char *comm;
	uint64_t samples;
};

struct pm_binary_tally {
	const struct pm_module *module;
	uint64_t samples; /* whose own address lies in it */
	/* Filled in at the end. */
	struct pm_found_binary found;
	bool has_debug_info;
};

/** Something that the recording can or cannot serve. */
struct pm_use {
	const char *key;
	const char *title;
	bool is_served;
	const char *remark;
};

#define PM_USE_COUNT 6

/** Once the pass is over, binaries and threads are those with frames, busiest first. */
struct pm_tallies {
	PM_VECTOR(struct pm_stack_count) events; /* with group values expanded */
	PM_VECTOR(struct pm_binary_tally) binaries;
	struct pm_interner thread_keys;
	PM_VECTOR(struct pm_thread_tally) threads;
	uint64_t samples;
	uint64_t unmapped_samples;
	uint64_t kernel_samples;
	uint64_t samples_with_callers;
	uint64_t samples_with_branches;
	uint64_t traced_branches;
	uint64_t memory_samples;
	uint64_t jit_samples;
	uint64_t named_jit_samples;
	uint64_t jit_samples_with_lines;
	struct pm_jit_cuts jit_cuts;
	uint64_t cut_stacks;
	uint64_t stacks_with_gaps;
	uint64_t flawed_stacks; /* cut, with a gap, or with a caller that is in no code */
};

struct pm_survey {
	const struct pm_recording *recording;
	const struct pm_statistics *statistics;
	struct pm_machine_facts facts;
	struct pm_tallies tallies;
	pm_type_tallies types;
	uint64_t period_sum;
	bool has_computed_branches;
	struct pm_burst_review bursts;
	struct pm_use uses[PM_USE_COUNT];
	struct pm_arena remarks;
};

/** Fills in `uses` from all the rest. */
struct pm_error *pm_survey_judge_uses(struct pm_survey *survey);

/** Appends a survey to @out. It runs while the recording is open. */
typedef void pm_survey_printer(const struct pm_survey *survey, bool is_verbose,
			       struct pm_buffer *out);
pm_survey_printer pm_survey_put_text;
pm_survey_printer pm_survey_put_json;
void pm_survey_put_bursts_text(const struct pm_burst_review *review, struct pm_buffer *out);
void pm_survey_put_bursts_json(const struct pm_burst_review *review, struct pm_json *json);

struct pm_error *pm_survey_run(struct pm_input *input, const struct pm_pipeline_options *options,
			       pm_survey_printer *print, bool is_verbose, struct pm_buffer *out);

/* Words that both printers use. */
const char *pm_survey_layout(const struct pm_header *header);
bool pm_survey_is_compressed(const struct pm_survey *survey);

/** "found", "found by name", "wrong build", "missing", or "no file" for code that has none. */
const char *pm_survey_binary_status(const struct pm_binary_tally *binary);

#endif
