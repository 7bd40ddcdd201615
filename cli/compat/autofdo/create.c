#include "cli/compat/autofdo/create.h"

#include "base/text.h"
#include "cli/run.h"
#include "job/compiler_files.h"

#include <unistd.h>

static struct pm_error *read_profiler(const struct pm_flag_value *value)
{
	if (pm_text_equal(value->text, "perf") || pm_text_equal(value->text, "perf_spe") ||
	    pm_text_equal(value->text, "text"))
		return NULL;
	return pm_error_new(PM_EUSAGE, "--profiler=%s is not supported; use perf, perf_spe or text",
			    value->text);
}

/** Sets the pattern that matches the base name of the value and nothing else. */
static struct pm_error *read_binary_name(const struct pm_flag_value *value)
{
	PM_SCOPED(pm_buffer) pattern = { 0 };
	pm_buffer_text(&pattern, "(^|/)");
	for (const char *name = pm_text_base_name(value->text); *name; name++) {
		if (strchr(".[()*+?{|^$\\", *name))
			pm_buffer_char(&pattern, '\\');
		pm_buffer_char(&pattern, *name);
	}
	pm_buffer_char(&pattern, '$');
	PM_TRY(pm_buffer_check(&pattern));
	PM_TRY_ALLOC(*(const char **)value->field =
			     pm_arena_copy(&value->settings->arena, pattern.data, pattern.size));
	return NULL;
}

const struct pm_flag autofdo_sample_flags[] = {
	{ "profiler", 0, "perf", "perf, perf_spe or text; the input's content decides",
	  PM_AS_CUSTOM(autofdo_options, profiler, read_profiler) },
	{ "focus_binary_re", 0, "", "take the mappings whose path matches as the binary",
	  PM_AS_TEXT(pm_branch_options, target.mapping) },
	{ "profiled_binary_name", 0, "", "the binary's name in the recording",
	  PM_AS_CUSTOM(pm_branch_options, target.mapping, read_binary_name) },
	{ "ignore_build_id", 0, "false", "match the binary by name alone",
	  PM_AS_SWITCH(pm_branch_options, target.ignores_build_id) },
	{ "strip_dup_backedge_stride_limit", 0, "0x1000",
	  "a repeated newest branch counts only if it jumps back no further",
	  PM_AS_NUMBER(pm_branch_options, repeat_stride, 1, UINT64_MAX) },
	{ "cutoff_percent", 0, "" },
	{ "max_ggc_memory", 0, "" },
	{ "debug_dir", 0, "", "a folder of separate debug files",
	  PM_AS_WORDS(pm_settings, debug_directories, 0) },
	{ "event", 0, "", "only the samples of this event",
	  PM_AS_WORDS(pm_settings, pipeline.filter.events, ',') },
	{ "jobs", 0, "", "threads to use", PM_AS_JOBS },
	{ 0 },
};

static const struct pm_keyword suffix_policies[] = { { "all", PM_CUT_ALL_SUFFIXES },
						     { "selected", PM_CUT_SELECTED_SUFFIXES },
						     { "none", PM_CUT_NO_SUFFIXES },
						     { 0 } };

const struct pm_flag autofdo_compiler_flags[] = {
	{ "use_lbr", 0, "true", "use branch stacks where there are any",
	  PM_AS_AFDO_SWITCH(ignores_branches) },
	{ "sample_threshold_frac", 0, "0", "leave out functions below this share",
	  PM_AS_THRESHOLD },
	{ "suffix_elision_policy", 0, "selected",
	  "which name suffixes to cut: all, selected or none",
	  PM_AS_KEYWORD(pm_afdo_options, suffixes, suffix_policies) },
	{ "use_fs_discriminator", 0, "false",
	  "flow-sensitive discriminators, even if the binary does not say so",
	  PM_AS_AFDO_SWITCH(is_flow_sensitive) },
	{ "use_discriminator_multiply_factor", 0, "true",
	  "scale the counts of unrolled and vectorized loops", PM_AS_AFDO_SWITCH(ignores_factors) },
	{ "debug_dump", 0, "false", "print the profile too", AS_OWN_SWITCH(dumps_output) },
	{ "use_discriminator_encoding", 0, "false" },
	{ "disassemble_arm_branches", 0, "true" },
	{ "demangle_symbol_names", 0, "false" },
	{ "dump_cutoff_percent", 0, "" },
	{ 0 },
};

struct pm_error *autofdo_add_inputs(struct pm_settings *settings, const char *list, char separator)
{
	if (access(list, F_OK) == 0)
		return pm_settings_add_input(settings, list, 1);
	for (size_t length; *list; list += length + (list[length] != '\0')) {
		length = (size_t)(strchrnul(list, separator) - list);
		const char *path = pm_arena_copy(&settings->arena, list, length);
		PM_TRY_ALLOC(path);
		if (length)
			PM_TRY(pm_settings_add_input(settings, path, 1));
	}
	return NULL;
}

const struct pm_output_format *autofdo_llvm_format(const char *word)
{
	if (pm_text_equal(word, "text"))
		return &pm_output_llvm_text;
	if (pm_text_equal(word, "binary"))
		return &pm_output_llvm_binary;
	return pm_text_equal(word, "extbinary") ? &pm_output_llvm : NULL;
}

struct pm_error *autofdo_convert(struct invocation *invocation,
				 const struct pm_output_format *format)
{
	struct pm_settings *settings = &invocation->settings;
	if (format == &pm_output_gcov &&
	    PM_OPTIONS(settings, pm_afdo_options)->suffixes == PM_CUT_NO_SUFFIXES)
		pm_notes_add(
			invocation->notes, PM_NOTE_WARNING,
			"--suffix_elision_policy=none has no effect, as GCC cuts names itself");
	if (!settings->inputs.count)
		return pm_error_new(PM_EUSAGE, "name the samples with --profile");
	settings->format = format;
	PM_TRY(run_command(invocation, &pm_command_convert));
	if (!PM_OPTIONS(settings, autofdo_options)->dumps_output || format->write_branches ||
	    pm_text_equal(settings->output, "-"))
		return NULL;
	settings->inputs.count = 0;
	PM_TRY(pm_settings_add_input(settings, PM_MOVE(settings->output), 1));
	return run_command(invocation, &pm_command_dump_compiler_file);
}
