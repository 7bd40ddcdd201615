#include "base/text.h"
#include "cli/compat/autofdo/create.h"
#include "job/compiler_profile.h"
#include "job/input_list.h"
#include "job/running_total.h"

static const struct autofdo_flag flags[] = {
	{ "output_file", "fbdata.afdo", "output", "the file to write" },
	{ "gcov_version", "", "gcov-version", "1, 2 or 3; by default the highest of the inputs" },
	{ "is_llvm", "false", NULL, "insist on LLVM profiles; without it the content decides" },
	{ "format", "binary", NULL, "for LLVM: text, binary or extbinary" },
	{ "compress", "false", "compress", "compress the sections (extbinary)" },
	{ "use_md5", "false", "md5", "store names as MD5 hashes (extbinary)" },
	{ "partial_profile", "false", "partial", "code without samples may be hot (extbinary)" },
	{ "split_layout", "false", "split-layout", "functions without inlining apart (extbinary)" },
	{ "include_symbol_list", "false", NULL, "the inputs' symbol lists are always kept" },
	{ "strip_symbols_regex", "", "strip-functions", "leave out functions whose name matches" },
	{ "max_call_targets", "0", "max-targets", "keep at most this many on each line" },
	{ "merge_special_syms", "true" },
	{ "max_inline_callsite_nesting_level", "" },
	{ "inline_instances_at_same_loc_cutoff", "" },
	{ "sample_threshold_frac", "" },
	{ "suffix_elision_policy", "" },
	{ "use_fs_discriminator", "false" },
	{ "cutoff_percent", "" },
	{ "dump_cutoff_percent", "" },
	{ "max_ggc_memory", "" },
	{ "use_lbr", "true" },
	{ "debug_dump", "false" },
	{ 0 },
};

static void note_idle_flags(const struct autofdo_arguments *arguments)
{
	static const char *const names[] = { "compress", "use_md5", "partial_profile",
					     "split_layout", "include_symbol_list" };
	for (size_t i = 0; i < PM_COUNTOF(names); i++) {
		if (autofdo_switch(arguments, names[i]))
			pm_notes_item(arguments->invocation->job->notes, PM_NOTE_WARNING,
				      "these flags have no effect without --format=extbinary",
				      "--%s", names[i]);
	}
}

static const struct autofdo_arguments syntax = { { flags }, .takes_operands = true };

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
	if (!job->inputs.count)
		return pm_error_new(PM_EUSAGE, "name the profiles to add up");
	const char *format;
	PM_TRY(autofdo_llvm_format(&arguments, &format));
	if (!pm_text_equal(format, "llvm"))
		note_idle_flags(&arguments);
	PM_TRY(pm_job_set(job, "accumulate", ""));
	PM_TRY(pm_job_set(job, "to", format));
	PM_TRY(pm_job_prepare(job));
	PM_AUTO_CLOSE int lock = -1;
	PM_TRY(pm_job_lock_total(job, pm_job_text(job, "output", "-"), &lock));
	PM_TRY(pm_job_expand_inputs(job));
	if (autofdo_switch(&arguments, "is_llvm") || autofdo_was_given(&arguments, "format"))
		return pm_job_convert(job);
	return pm_job_write_compiler_profile(job, PM_COMPILER_UNKNOWN, PM_LLVM_BINARY);
}

const struct command command_profile_merger = {
	.name = "profile_merger",
	.summary = "Add up GCC profiles, or LLVM ones",
	.usage = "PROFILE... --output_file=OUT",
	.examples = "  profile_merger a.gcov b.gcov --output_file=all.gcov\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_flags,
	.run = run,
};
