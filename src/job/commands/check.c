#include "base/text.h"
#include "job/command.h"
#include "job/load.h"
#include "job/output.h"
#include "job/refit.h"
#include "pgo/go_edges.h"
#include "pgo/post_link_fit.h"
#include "pgo/toolchain.h"

#include <sys/stat.h>

#define FUNCTIONS_SHOWN 20

struct check_options {
	unsigned least_percent;
};

static PM_DEFINE_OPTIONS(check_options, .least_percent = PM_LEAST_FIT_PERCENT);

static const struct pm_flag flags[] = {
	{ "binary", 0, "ELF", "the build to check against, or its folder; may repeat",
	  PM_AS_WORDS(pm_settings, binaries, 0) },
	PM_OLD_BINARY_FLAG,
	{ "fail-below", 0, "PERCENT", "exit with 1 if less of the profile fits (default: 95)",
	  PM_AS_NUMBER(check_options, least_percent, 0, 100) },
	{ "debug-dir", 0, "DIR", "a folder of debug files; may repeat",
	  PM_AS_WORDS(pm_settings, debug_directories, 0) },
	{ "json", 0, NULL, "print JSON", PM_AS_JSON },
	PM_TEXT_OUTPUT_FLAG,
	{ 0 },
};

/** @carried is what would fit after `convert` has carried the profile over. */
static struct pm_error *conclude(const struct pm_job *job, const struct pm_fit_report *report,
				 const struct pm_fit_report *carried, const char *remedy)
{
	const struct pm_settings *settings = job->settings;
	unsigned least = PM_OPTIONS(settings, check_options)->least_percent;
	const char *path = pm_job_input_path(job);
	PM_SCOPED(pm_buffer) text = { 0 };
	if (!report->total)
		return pm_error_new(
			PM_EEMPTY,
			"%s has no counts to check; make it again with `perfmill convert`", path);
	if (settings->wants_json) {
		pm_fit_put_json(report, carried, path, least, &text);
	} else {
		pm_buffer_printf(&text, "%.1f%% of the profile fits\n", pm_fit_percent(report));
		pm_fit_put_table(report, settings->is_verbose ? SIZE_MAX : FUNCTIONS_SHOWN, &text);
		if (pm_fit_percent(carried) > pm_fit_percent(report))
			pm_buffer_printf(&text, "%.1f%% would fit if it were carried over\n",
					 pm_fit_percent(carried));
	}
	PM_TRY(pm_job_save(job, &text));
	if (pm_fit_percent(report) >= least)
		return NULL;
	return pm_error_new(PM_EREFUSED, "%s is stale: less than %u%% of it fits; %s", path, least,
			    remedy);
}

static struct pm_error *check_post_link(const struct pm_job *job, struct pm_input *input)
{
	PM_SCOPED(pm_fit_report) report = { 0 };
	struct pm_binary *binary;
	if (job->settings->binaries.count > 1 || !job->settings->search.binary_count ||
	    PM_WAS_GIVEN(job->settings, pm_refit_options, old_binaries))
		return pm_error_new(PM_EUSAGE,
				    "a profile for BOLT or Propeller is checked against one "
				    "file as --binary, and no --old-binary");
	PM_TRY(pm_binaries_open(job->pipeline.binaries, *job->settings->binaries.items, &binary));
	PM_TRY(pm_post_link_fit(input, binary, job->notes, &report));
	return conclude(job, &report, &report, "record this build again");
}

static struct pm_error *load_for_go(const struct pm_job *job, struct pm_input *input,
				    struct pm_compiler_profile *profile)
{
	PM_AUTO(pm_stack_profile) stacks = NULL;
	PM_TRY(pm_stack_profile_new(&stacks));
	PM_TRY(pm_job_load_input(job, input, &(struct pm_load){ .stacks = stacks, .weight = 1 }));
	return stacks->counts.count ? pm_go_edges(stacks, profile) : NULL;
}

static struct pm_error *load(const struct pm_job *job, struct pm_compiler_profile *profile)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	const char *build = *job->settings->binaries.items;
	struct pm_binary *binary = NULL; /* of a folder, only the Go programs are taken for pprof */
	if (job->settings->search.binary_count)
		PM_TRY(pm_binaries_open(job->pipeline.binaries, build, &binary));
	PM_TRY(pm_job_open_input(job, pm_job_input_path(job), &input, &kind));
	if (kind->contents & PM_CONTENT_COMPILER)
		return pm_job_load_input(job, input,
					 &(struct pm_load){ .compiler = profile, .weight = 1 });
	if (kind->merged_format && pm_text_equal(kind->merged_format, "pprof") &&
	    (!binary || pm_binary_is_by_go(binary)))
		return load_for_go(job, input, profile);
	return pm_error_new(PM_EUNSUPPORTED,
			    "%s is %s, which the compiler of %s does not read; make a compiler "
			    "profile with `perfmill convert`",
			    input->name, kind->description, build);
}

static struct pm_error *check_compiler_profile(const struct pm_job *job)
{
	PM_SCOPED(pm_compiler_profile) profile = { 0 };
	PM_SCOPED(pm_refit) refit = { 0 };
	PM_SCOPED(pm_profile_fit) fit = { &profile };
	PM_TRY(load(job, &profile));
	PM_TRY(pm_refit_test(job, &refit, &fit));
	bool is_for_gcc = profile.compiler == PM_COMPILER_GCC;
	unsigned known = refit.build.compilers & ~(1U << PM_COMPILER_UNKNOWN);
	if (profile.compiler && known && !(known & 1U << profile.compiler))
		return pm_error_new(
			PM_EREFUSED,
			"the profile is for %s, but %s built the binary; record this build, "
			"and convert with -o profile.afdo",
			is_for_gcc ? "GCC" : "LLVM", is_for_gcc ? "LLVM" : "GCC");
	bool can_carry = profile.compiler && fit.after_carrying.lost < fit.report.lost;
	return conclude(job, &fit.report, can_carry ? &fit.after_carrying : &fit.report,
			can_carry ? "record again, or carry it over with `perfmill convert PROFILE "
				    "--binary NEW [--old-binary OLD] -o OUT`" :
				    "record again");
}

static struct pm_error *run(const struct pm_job *job)
{
	const char *path = pm_job_input_path(job);
	/* A pipe can be opened only once. */
	struct stat status;
	PM_AUTO(pm_input) input = NULL;
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
		PM_TRY(pm_input_open(path, &input));
	return input && pm_post_link_recognize(input) ? check_post_link(job, input) :
							check_compiler_profile(job);
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes PM_UNUSED)
{
	if (!settings->binaries.count)
		return pm_error_new(PM_EUSAGE, "name a profile, and the build to check it against "
					       "with --binary");
	return NULL;
}

const struct pm_command pm_command_check = {
	.name = "check",
	.summary = "Tell how much of a compiler profile still fits a build",
	.usage = "PROFILE --binary ELF|DIR [--fail-below PERCENT] [--json]",
	.examples = "  perfmill check app.prof --binary app\n"
		    "  perfmill check default.pgo --binary server --fail-below 80 --json\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags },
	.settle = settle,
	.run = run,
};
