#include "base/text.h"
#include "cli/compat/autofdo/create.h"

static const struct pm_flag flags[] = {
	{ "binary", 0, "a.out", "the program that was recorded", AS_BINARY },
	{ "profile", 0, "perf.data", "the samples: a file, 'A;B' or @LIST", AS_OWN_TEXT(profile) },
	{ "gcov", 0, "", "another name for --out", PM_AS_OUTPUT },
	{ "out", 0, "", "the file to write", PM_AS_OUTPUT },
	{ "format", 0, "text", "text, binary, extbinary or propeller", AS_OWN_TEXT(format) },
	{ "prof_sym_list", 0, "false", "list functions that never ran (extbinary)",
	  PM_AS_AFDO_SWITCH(lists_cold_symbols) },
	{ "compress_symbol_list", 0, "true", "compress that list",
	  AS_OWN_SWITCH(keeps_symbol_list_plain) },
	{ "symbol_list_size_coverage_ratio", 0, "" },
	{ "gcov_version", 0, "" },
	{ 0 },
};

#define AS_LAYOUT(member) PM_AS_SWITCH(pm_propeller_options, layout.member)

static const struct pm_flag propeller_flags[] = {
	{ "propeller_symorder", 0, "", "the linker's file, where --out is Clang's",
	  PM_AS_TEXT(pm_propeller_options, symbols_path) },
	{ "propeller_output_module_name", 0, "false", "name each function's unit",
	  AS_LAYOUT(names_units) },
	{ "propeller_split_only", 0, "false", "split cold blocks off, but reorder none",
	  AS_LAYOUT(keeps_block_order) },
	{ "propeller_layout_only", 0, "false", "reorder blocks, but split none off",
	  AS_LAYOUT(keeps_cold_blocks) },
	{ "propeller_chain_split", 0, "true", "cut chains of blocks to join them",
	  AS_LAYOUT(rules.keeps_chains_whole) },
	{ "propeller_forward_jump_distance", 0, "1024", "the longest that scores",
	  PM_AS_JUMP_DISTANCE(forward_bytes) },
	{ "propeller_backward_jump_distance", 0, "680", "the longest that scores",
	  PM_AS_JUMP_DISTANCE(backward_bytes) },
	{ "propeller_cluster_encoding_version", 0, "2", "2 writes v1 files, and 1 writes v0",
	  AS_OWN_TEXT(cluster_encoding) },
	{ "propeller_inter_function_ordering", 0, "false" },
	{ "propeller_call_chain_clustering", 0, "false" },
	{ "propeller_verbose_cluster_output", 0, "false" },
	{ "propeller_chain_split_threshold", 0, "" },
	{ "propeller_cfg_dump_dir", 0, "" },
	{ 0 },
};

static struct pm_error *choose_encoding(struct pm_settings *settings, const char *encoding)
{
	struct pm_propeller_options *options = PM_OPTIONS_TO_SET(settings, pm_propeller_options);
	PM_TRY_ALLOC(options);
	if (pm_text_equal(encoding, "1"))
		options->cluster_version = 0;
	else if (!pm_text_equal(encoding, "2") && !pm_text_equal(encoding, "0"))
		return pm_error_new(PM_EUSAGE,
				    "--propeller_cluster_encoding_version is 1 or 2, not '%s'",
				    encoding);
	return NULL;
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_settings *settings = &invocation->settings;
	const struct autofdo_options *options = PM_OPTIONS(settings, autofdo_options);
	if (!settings->output)
		return pm_error_new(PM_EUSAGE, "name the file to write with --out");
	const struct pm_output_format *format = autofdo_llvm_format(options->format);
	if (pm_text_equal(options->format, "propeller")) {
		format = &pm_output_propeller;
		PM_TRY(choose_encoding(settings, options->cluster_encoding));
	}
	if (!format)
		return pm_error_new(PM_EUSAGE,
				    "--format is text, binary, extbinary or propeller, not '%s'",
				    options->format);
	struct pm_afdo_options *afdo = PM_OPTIONS_TO_SET(settings, pm_afdo_options);
	PM_TRY_ALLOC(afdo);
	afdo->llvm.compresses_symbols =
		afdo->lists_cold_symbols && !options->keeps_symbol_list_plain;
	PM_TRY(autofdo_add_inputs(settings, options->profile, ';'));
	return autofdo_convert(invocation, format);
}

const struct drop_in drop_in_create_llvm_prof = {
	.manual.name = "create_llvm_prof",
	.manual.summary = "Make a profile for Clang's -fprofile-sample-use",
	.manual.usage = "--binary=ELF --profile=perf.data --out=OUT",
	.manual.examples = "  create_llvm_prof --binary=app --profile=perf.data --format=extbinary "
			   "--out=app.prof\n"
			   "  create_llvm_prof --binary=app --profile=@list.txt --format=propeller "
			   "--out=cc_profile.txt --propeller_symorder=ld_profile.txt\n",
	.manual.operands = PM_OPERANDS_NONE,
	.manual.flags = { flags, autofdo_sample_flags, autofdo_compiler_flags, propeller_flags },
	.syntax = &autofdo_syntax,
	.run = run,
};
