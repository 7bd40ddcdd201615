#include "cli/compat/autofdo/create.h"

#include "base/text.h"
#include "job/convert.h"
#include "job/input_list.h"

#include <unistd.h>

const struct autofdo_flag autofdo_sample_flags[] = {
	{ "profiler", "perf", NULL, "perf or text; the input's content decides" },
	{ "focus_binary_re", "", "mapping", "take the mappings whose path matches as the binary" },
	{ "profiled_binary_name", "", NULL, "the binary's name in the recording" },
	{ "ignore_build_id", "false", "ignore-build-id", "match the binary by name alone" },
	{ "strip_dup_backedge_stride_limit", "0x1000", "repeat-stride",
	  "a repeated newest branch counts only if it jumps back no further" },
	{ "cutoff_percent", "" },
	{ "max_ggc_memory", "" },
	{ "debug_dir", "", "debug-dir", "a folder of separate debug files" },
	{ "event", "", "event", "only the samples of this event" },
	{ "jobs", "", "jobs", "threads to use" },
	{ 0 },
};

const struct autofdo_flag autofdo_source_flags[] = {
	{ "use_lbr", "true", "no-branches", "use branch stacks where there are any" },
	{ "sample_threshold_frac", "0", "threshold", "leave out functions below this share" },
	{ "suffix_elision_policy", "selected", "suffixes",
	  "which name suffixes to cut: all, selected or none" },
	{ "use_fs_discriminator", "false", "flow-sensitive",
	  "flow-sensitive discriminators, even if the binary does not say so" },
	{ "use_discriminator_multiply_factor", "true", "no-factors",
	  "scale the counts of unrolled and vectorized loops" },
	{ "debug_dump", "false", NULL, "print the profile too" },
	{ "use_discriminator_encoding", "false" },
	{ "disassemble_arm_branches", "true" },
	{ "demangle_symbol_names", "false" },
	{ "dump_cutoff_percent", "" },
	{ 0 },
};

struct pm_error *autofdo_add_inputs(struct pm_job *job, const char *list, char separator)
{
	if (access(list, F_OK) == 0)
		return pm_job_add_input(job, list, 1);
	for (size_t length; *list; list += length + (list[length] != '\0')) {
		length = (size_t)(strchrnul(list, separator) - list);
		const char *path = pm_arena_copy(&job->arena, list, length);
		PM_TRY_ALLOC(path);
		if (length)
			PM_TRY(pm_job_add_input(job, path, 1));
	}
	return NULL;
}

struct pm_error *autofdo_llvm_format(const struct autofdo_arguments *arguments, const char **out)
{
	const char *format = autofdo_text(arguments, "format");
	if (pm_text_equal(format, "text"))
		*out = "llvm-text";
	else if (pm_text_equal(format, "binary"))
		*out = "llvm-binary";
	else if (pm_text_equal(format, "extbinary"))
		*out = "llvm";
	else
		return pm_error_new(PM_EUSAGE, "--format is text, binary or extbinary, not '%s'",
				    format);
	return NULL;
}

static struct pm_error *check_choices(const struct autofdo_arguments *arguments, const char *format)
{
	const char *profiler = autofdo_text(arguments, "profiler");
	const char *policy = autofdo_text(arguments, "suffix_elision_policy");
	if (!pm_text_equal(profiler, "perf") && !pm_text_equal(profiler, "text"))
		return pm_error_new(PM_EUSAGE, "--profiler=%s is not supported; use perf or text",
				    profiler);
	if (*policy && !pm_text_equal(policy, "all") && !pm_text_equal(policy, "selected") &&
	    !pm_text_equal(policy, "none"))
		return pm_error_new(PM_EUSAGE,
				    "--suffix_elision_policy is all, selected or none, not '%s'",
				    policy);
	if (pm_text_equal(policy, "none") && pm_text_equal(format, "gcov"))
		pm_notes_add(
			arguments->invocation->job->notes, PM_NOTE_WARNING,
			"--suffix_elision_policy=none has no effect, as GCC cuts names itself");
	return NULL;
}

/** Sets the pattern that matches the base name of @path and nothing else. */
static struct pm_error *select_by_name(struct pm_job *job, const char *path)
{
	PM_SCOPED(pm_buffer) pattern = { 0 };
	pm_buffer_text(&pattern, "(^|/)");
	for (const char *name = pm_text_base_name(path); *name; name++) {
		if (strchr(".[()*+?{|^$\\", *name))
			pm_buffer_char(&pattern, '\\');
		pm_buffer_char(&pattern, *name);
	}
	pm_buffer_char(&pattern, '$');
	PM_TRY(pm_job_set(job, "mapping", pm_buffer_string(&pattern)));
	return pm_buffer_check(&pattern);
}

static struct pm_error *dump_output(struct pm_job *job)
{
	const char *path = pm_job_text(job, "output", "-");
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	if (pm_text_equal(path, "-"))
		return NULL;
	PM_TRY(pm_job_open_input(job, path, &input, &kind));
	PM_TRY(pm_job_set(job, "output", "-"));
	return kind->dump ? kind->dump(job, input) : NULL;
}

struct pm_error *autofdo_convert(const struct autofdo_arguments *arguments, const char *format)
{
	struct pm_job *job = arguments->invocation->job;
	PM_TRY(check_choices(arguments, format));
	if (!job->inputs.count)
		return pm_error_new(PM_EUSAGE, "name the samples with --profile");
	if (*autofdo_text(arguments, "profiled_binary_name"))
		PM_TRY(select_by_name(job, autofdo_text(arguments, "profiled_binary_name")));
	PM_TRY(pm_job_set(job, "to", format));
	PM_TRY(pm_job_prepare(job));
	PM_TRY(pm_job_expand_inputs(job));
	PM_TRY(pm_job_convert(job));
	return autofdo_switch(arguments, "debug_dump") ? dump_output(job) : NULL;
}
