#include "job/command.h"
#include "job/output.h"
#include "job/rewrite.h"

static PM_DEFINE_OPTIONS(pm_scrub_options, .hash_key = NULL);

static const struct pm_flag flags[] = {
	PM_OUTPUT_FLAG,
	PM_INPUT_FLAG,
	{ "hash-names", 0, NULL, "replace the names of threads, probes and BPF programs",
	  PM_AS_SWITCH(pm_scrub_options, hashes_names) },
	{ "hash-paths", 0, NULL, "replace the paths of programs, libraries and kernel modules",
	  PM_AS_SWITCH(pm_scrub_options, hashes_paths) },
	{ "hash-key", 0, "TEXT", "a secret that gives the same hashes each time (default: random)",
	  PM_AS_TEXT(pm_scrub_options, hash_key) },
	{ "hide-aslr", 0, NULL, "move programs to made-up addresses, as the kernel always is",
	  PM_AS_SWITCH(pm_scrub_options, hides_addresses) },
	{ 0 },
};

static struct pm_error *run(const struct pm_job *job)
{
	const struct pm_scrub_options *options = PM_OPTIONS(job->settings, pm_scrub_options);
	if (options->hash_key && !options->hashes_names && !options->hashes_paths)
		return pm_error_new(PM_EUSAGE, "--hash-key alone hashes nothing; add --hash-names, "
					       "--hash-paths or both");
	PM_SCOPED(pm_rewrite) rewrite = { 0 };
	PM_TRY(pm_job_open_rewrite(job, &rewrite));
	PM_TRY(pm_error_wrap(pm_rewrite_scrubbed(&rewrite, options), "%s", rewrite.input->name));
	PM_TRY(pm_job_sum_up_rewrite(job, &rewrite, true));
	return pm_job_commit(job, rewrite.output);
}

const struct pm_command pm_command_scrub = {
	.name = "scrub",
	.summary = "Write a recording that is safe to share: call chains, but no memory contents",
	.usage = "[INPUT] -o OUT",
	.examples = "  perfmill scrub perf.data -o public.data\n"
		    "  perfmill scrub --comm app --hash-names --hash-paths --hide-aslr -o "
		    "public.data\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
