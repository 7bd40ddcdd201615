#include "cli/compat/autofdo/create.h"
#include "cli/run.h"

static const struct pm_flag flags[] = {
	{ "output_file", 0, "fbdata.afdo", "the file to write", PM_AS_OUTPUT },
	{ "gcov_version", 0, "", "1, 2 or 3; by default the highest of the inputs",
	  PM_AS_GCOV_VERSION },
	{ "is_llvm", 0, "false", "insist on LLVM profiles; without it the content decides",
	  AS_OWN_SWITCH(is_llvm) },
	{ "format", 0, "binary", "for LLVM: text, binary or extbinary", AS_OWN_TEXT(format) },
	{ 0 },
};

static const struct pm_flag extensible_flags[] = {
	{ "compress", 0, "false", "compress the sections (extbinary)",
	  PM_AS_AFDO_SWITCH(llvm.compresses) },
	{ "use_md5", 0, "false", "store names as MD5 hashes (extbinary)",
	  PM_AS_AFDO_SWITCH(llvm.hashes_names) },
	{ "partial_profile", 0, "false", "code without samples may be hot (extbinary)",
	  PM_AS_AFDO_SWITCH(is_partial) },
	{ "split_layout", 0, "false", "functions without inlining apart (extbinary)",
	  PM_AS_AFDO_SWITCH(llvm.splits_layout) },
	{ "include_symbol_list", 0, "false", "the inputs' symbol lists are always kept",
	  AS_OWN_SWITCH(includes_symbol_list) },
	{ 0 },
};

static const struct pm_flag other_flags[] = {
	{ "strip_symbols_regex", 0, "", "leave out functions whose name matches",
	  PM_AS_TEXT(pm_afdo_options, stripped_functions) },
	{ "max_call_targets", 0, "0", "keep at most this many on each line",
	  PM_AS_NUMBER(pm_afdo_options, max_call_targets, 0, UINT32_MAX) },
	{ "merge_special_syms", 0, "true" },
	{ "max_inline_callsite_nesting_level", 0, "" },
	{ "inline_instances_at_same_loc_cutoff", 0, "" },
	{ "sample_threshold_frac", 0, "" },
	{ "suffix_elision_policy", 0, "" },
	{ "use_fs_discriminator", 0, "false" },
	{ "cutoff_percent", 0, "" },
	{ "dump_cutoff_percent", 0, "" },
	{ "max_ggc_memory", 0, "" },
	{ "use_lbr", 0, "true" },
	{ "debug_dump", 0, "false" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_settings *settings = &invocation->settings;
	const struct autofdo_options *options = PM_OPTIONS(settings, autofdo_options);
	if (!settings->inputs.count)
		return pm_error_new(PM_EUSAGE, "name the profiles to add up");
	const struct pm_output_format *format = autofdo_llvm_format(options->format);
	if (!format)
		return pm_error_new(PM_EUSAGE, "--format is text, binary or extbinary, not '%s'",
				    options->format);
	PM_VECTOR_EACH(flag, &settings->given) {
		if (format != &pm_output_llvm && pm_flag_is_in(*flag, extensible_flags))
			pm_notes_item(invocation->notes, PM_NOTE_WARNING,
				      "these flags have no effect without --format=extbinary",
				      "--%s", (*flag)->name);
	}
	bool is_llvm = options->is_llvm || PM_WAS_GIVEN(settings, autofdo_options, format);
	settings->format = is_llvm ? format : &pm_output_afdo_binary;
	return run_command(invocation, &pm_command_merge);
}

const struct drop_in drop_in_profile_merger = {
	.manual.name = "profile_merger",
	.manual.summary = "Add up GCC profiles, or LLVM ones",
	.manual.usage = "PROFILE... --output_file=OUT",
	.manual.examples = "  profile_merger a.gcov b.gcov --output_file=all.gcov\n",
	.manual.operands = PM_OPERANDS_INPUTS,
	.manual.flags = { flags, extensible_flags, other_flags },
	.syntax = &autofdo_syntax,
	.run = run,
};
