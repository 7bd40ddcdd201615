#include "base/text.h"
#include "cli/compat/autofdo/create.h"

static const struct autofdo_flag flags[] = {
	{ "binary", "a.out", "binary", "the program that was recorded" },
	{ "profile", "perf.data", NULL, "the samples: a file, 'A;B' or @LIST" },
	{ "gcov", "", "output", "another name for --out" },
	{ "out", "", "output", "the file to write" },
	{ "format", "text", NULL, "text, binary, extbinary or propeller" },
	{ "prof_sym_list", "false", "symbol-list", "list functions that never ran (extbinary)" },
	{ "compress_symbol_list", "true", NULL, "compress that list" },
	{ "symbol_list_size_coverage_ratio", "" },
	{ "gcov_version", "" },
	{ 0 },
};

static const struct autofdo_flag propeller_flags[] = {
	{ "propeller_symorder", "", "symbol-order", "the linker's file, where --out is Clang's" },
	{ "propeller_output_module_name", "false", "module-names", "name each function's unit" },
	{ "propeller_split_only", "false", "split-only",
	  "split cold blocks off, but reorder none" },
	{ "propeller_layout_only", "false", "layout-only", "reorder blocks, but split none off" },
	{ "propeller_chain_split", "true", "no-chain-split", "cut chains of blocks to join them" },
	{ "propeller_forward_jump_distance", "1024", "forward-distance",
	  "the longest that scores" },
	{ "propeller_backward_jump_distance", "680", "backward-distance",
	  "the longest that scores" },
	{ "propeller_cluster_encoding_version", "2", NULL, "2 writes v1 files, and 1 writes v0" },
	{ "propeller_inter_function_ordering", "false" },
	{ "propeller_call_chain_clustering", "false" },
	{ "propeller_verbose_cluster_output", "false" },
	{ "propeller_chain_split_threshold", "" },
	{ "propeller_cfg_dump_dir", "" },
	{ 0 },
};

static struct pm_error *choose_format(const struct autofdo_arguments *arguments, const char **out)
{
	const char *format = autofdo_text(arguments, "format");
	if (!pm_text_equal(format, "propeller")) {
		PM_AUTO(pm_error) error = autofdo_llvm_format(arguments, out);
		if (!error)
			return NULL;
		return pm_error_new(PM_EUSAGE,
				    "--format is text, binary, extbinary or propeller, not '%s'",
				    format);
	}
	*out = format;
	const char *encoding = autofdo_text(arguments, "propeller_cluster_encoding_version");
	if (pm_text_equal(encoding, "1"))
		return pm_job_set(arguments->invocation->job, "cluster-version", "0");
	if (pm_text_equal(encoding, "2") || pm_text_equal(encoding, "0"))
		return NULL;
	return pm_error_new(PM_EUSAGE, "--propeller_cluster_encoding_version is 1 or 2, not '%s'",
			    encoding);
}

static const struct autofdo_arguments syntax = { { flags, autofdo_sample_flags,
						   autofdo_source_flags, propeller_flags } };

static void put_flags(struct pm_buffer *out)
{
	autofdo_put_flags(&syntax, out);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	struct autofdo_arguments arguments = syntax;
	PM_TRY(autofdo_parse(invocation, &arguments));
	if (arguments.is_done)
		return NULL;
	if (!pm_job_has(job, "output"))
		return pm_error_new(PM_EUSAGE, "name the file to write with --out");
	const char *format = NULL;
	PM_TRY(choose_format(&arguments, &format));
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
		    "--out=app.prof\n"
		    "  create_llvm_prof --binary=app --profile=@list.txt --format=propeller "
		    "--out=cc_profile.txt --propeller_symorder=ld_profile.txt\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_flags,
	.run = run,
};
