#include "base/text.h"
#include "cli/compat/autofdo/create.h"

static const struct autofdo_flag flags[] = {
	{ "binary", "a.out", "binary", "the program that was recorded" },
	{ "profile", "perf.data", NULL, "the samples: a file, 'A;B' or @LIST" },
	{ "gcov", "", "output", "another name for --out" },
	{ "out", "", "output", "the file to write" },
	{ "format", "text", NULL, "text, binary or extbinary" },
	{ "prof_sym_list", "false", "symbol-list", "list functions that never ran (extbinary)" },
	{ "compress_symbol_list", "true", NULL, "compress that list" },
	{ "symbol_list_size_coverage_ratio", "" },
	{ "gcov_version", "" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	struct autofdo_arguments arguments = { { flags, autofdo_sample_flags, autofdo_source_flags } };
	PM_TRY(autofdo_parse(invocation, &arguments));
	if (arguments.is_done)
		return NULL;
	if (!pm_job_has(job, "output"))
		return pm_error_new(PM_EUSAGE, "name the file to write with --out");
	const char *format;
	PM_TRY(autofdo_llvm_format(&arguments, &format));
	if (pm_job_has(job, "symbol-list") && autofdo_switch(&arguments, "compress_symbol_list"))
		PM_TRY(pm_job_set(job, "compress-symbol-list", ""));
	PM_TRY(autofdo_add_inputs(job, autofdo_text(&arguments, "profile"), ';'));
	return autofdo_convert(&arguments, format);
}

const struct command command_create_llvm_prof = {
	.name = "create_llvm_prof",
	.summary = "Make a profile for Clang's -fprofile-sample-use",
	.usage = "--binary=ELF --profile=perf.data --out=OUT",
	.examples = "  create_llvm_prof --binary=app --profile=perf.data --format=extbinary "
		    "--out=app.prof\n",
	.operands = OPERANDS_UNPARSED,
	.run = run,
};
