#include "job/perf_flags.h"

#include "base/text.h"
#include "inspect/header_text.h"
#include "job/load.h"
#include "job/output.h"

#include <sys/stat.h>

PM_DEFINE_OPTIONS(pm_perf_options, .max_stack = SIZE_MAX);

static struct pm_error *read_cpus(const struct pm_flag_value *value)
{
	struct pm_perf_options *options = value->options;
	struct pm_cpu_range range = { 0 };
	const char *next = value->text;
	bool is_valid = pm_text_scan_u64(&next, 10, &range.first);
	range.last = range.first;
	if (is_valid && *next == '-') {
		next++;
		is_valid = pm_text_scan_u64(&next, 10, &range.last);
	}
	if (!is_valid || *next || range.last < range.first)
		return pm_flag_refuse(value, "a list such as 0,2-5");
	return PM_SETTINGS_PUSH(value->settings, &options->selection.cpus, range);
}

#define AS(kind, ...) PM_AS_##kind(pm_perf_options, __VA_ARGS__)

const struct pm_flag pm_perf_flags[] = {
	PM_INPUT_FLAG,
	PM_TEXT_OUTPUT_FLAG,
	{ "header", 0, NULL, "start with the recording's header, as comments",
	  AS(SWITCH, shows_header) },
	{ "header-only", 0, NULL, "print only that", AS(SWITCH, shows_only_header) },
	{ "show-info", 'I', NULL, "the header with topology and caches",
	  AS(SWITCH, shows_topology) },
	{ "comms", 'c', "NAME,...", "the same as --comm",
	  PM_AS_WORDS(pm_settings, pipeline.filter.comms, ',') },
	{ "cpu", 'C', "N,A-B,...", "only samples on these processors",
	  AS(CUSTOM, selection.cpus, read_cpus), .separator = ',' },
	{ "dsos", 'd', "NAME,...", "only samples in these binaries",
	  AS(WORDS, selection.objects, ',') },
	{ "symbols", 'S', "NAME,...", "only samples in these functions",
	  AS(WORDS, selection.symbols, ',') },
	{ "max-stack", 0, "N", "only the innermost N addresses of each stack",
	  AS(NUMBER, max_stack, 0, INT32_MAX) },
	{ "no-demangle", 0, NULL, "names as the symbol table has them",
	  AS(SWITCH, naming.keeps_mangled) },
	{ "full-source-path", 0, NULL, "source files with their folders",
	  AS(SWITCH, naming.has_full_source_paths) },
	{ "vmlinux", 'k', "ELF", "the recorded kernel's image",
	  PM_AS_TEXT(pm_settings, search.vmlinux) },
	/* These ask for what is done by default. */
	{ "inline", 0, NULL, NULL, PM_AS_CONSTANT(pm_settings, hides_inlines, false) },
	{ "demangle", 0, NULL, NULL, AS(CONSTANT, naming.keeps_mangled, false) },
	{ "demangle-kernel" },
	{ "force", 'f' },
	{ 0 },
};

struct pm_naming pm_job_naming(const struct pm_job *job)
{
	struct pm_naming naming = PM_OPTIONS(job->settings, pm_perf_options)->naming;
	naming.hides_inlines = job->settings->hides_inlines;
	return naming;
}

struct pm_error *pm_job_print_header(const struct pm_job *job)
{
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &input));
	const struct pm_reader_options options = { .notes = job->notes };
	PM_TRY(pm_error_wrap(pm_reader_open(input, &options, &reader), "%s", input->name));
	struct stat status;
	bool has_time =
		fstat(input->fd, &status) == 0 && (input->is_seekable || input->is_directory);
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_header_put_text(pm_reader_header(reader), has_time ? status.st_mtime : 0,
				  PM_OPTIONS(job->settings, pm_perf_options)->shows_topology,
				  &text));
	return pm_job_save(job, &text);
}

struct pm_error *pm_job_no_samples(const struct pm_job *job)
{
	const struct pm_selection *selection =
		&PM_OPTIONS(job->settings, pm_perf_options)->selection;
	if (pm_job_is_filtered(job) || selection->cpus.count || pm_selection_needs_names(selection))
		return pm_job_nothing_passes();
	return pm_error_new(PM_EEMPTY,
			    "the input holds no samples; `perfmill report --stats` counts "
			    "the records that it has");
}
