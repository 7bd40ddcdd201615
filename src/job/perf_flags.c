#include "job/perf_flags.h"

#include "base/text.h"
#include "inspect/header_text.h"
#include "job/load.h"

#include <sys/stat.h>

const struct pm_flag pm_perf_flags[] = {
	PM_INPUT_FLAG,
	PM_TEXT_OUTPUT_FLAG,
	{ "header", 0, NULL, "start with the recording's header, as comments" },
	{ "header-only", 0, NULL, "print only that" },
	{ "show-info", 'I', NULL, "the header with topology and caches" },
	{ "comms", 'c', "NAME,...", "the same as --comm" },
	{ "cpu", 'C', "N,A-B,...", "only samples on these processors" },
	{ "dsos", 'd', "NAME,...", "only samples in these binaries" },
	{ "symbols", 'S', "NAME,...", "only samples in these functions" },
	{ "max-stack", 0, "N", "only the innermost N addresses of each stack" },
	{ "no-demangle", 0, NULL, "names as the symbol table has them" },
	{ "full-source-path", 0, NULL, "source files with their folders" },
	{ "vmlinux", 'k', "ELF", "the recorded kernel's image" },
	/* These ask for what is done anyway. */
	{ "inline", 0, NULL, NULL },
	{ "demangle", 0, NULL, NULL },
	{ "demangle-kernel", 0, NULL, NULL },
	{ "force", 'f', NULL, NULL },
	{ "no-itrace", 0, NULL, NULL },
	{ 0 },
};

bool pm_job_is_on(const struct pm_job *job, const char *name, bool fallback)
{
	PM_VECTOR_EACH(setting, &job->settings) {
		bool is_negated = pm_text_starts_with(setting->name, "no-");
		if (pm_text_equal(setting->name + (is_negated ? strlen("no-") : 0), name))
			fallback = !is_negated;
	}
	return fallback;
}

struct pm_error *pm_job_read_perf_flags(struct pm_job *job, struct pm_selection *selection,
					struct pm_naming *out_naming, size_t *out_max_stack)
{
	struct pm_name_list list;
	PM_TRY(pm_job_list(job, "comms", ',', &list.names, &list.count));
	for (size_t i = 0; i < list.count; i++)
		PM_TRY(PM_VECTOR_PUSH(&job->pipeline.filter.comms, list.names[i]));
	PM_TRY(pm_job_list(job, "cpu", ',', &list.names, &list.count));
	for (size_t i = 0; i < list.count; i++)
		PM_TRY(pm_selection_add_cpus(selection, list.names[i]));
	PM_TRY(pm_job_list(job, "dsos", ',', &selection->objects.names, &selection->objects.count));
	PM_TRY(pm_job_list(job, "symbols", ',', &selection->symbols.names,
			   &selection->symbols.count));
	uint64_t max_stack = SIZE_MAX;
	PM_TRY(pm_job_number(job, "max-stack", 0, INT32_MAX, &max_stack));
	*out_max_stack = max_stack;
	*out_naming = (struct pm_naming){
		.hides_inlines = !pm_job_is_on(job, "inline", true),
		.keeps_mangled = !pm_job_is_on(job, "demangle", true),
		.has_full_source_paths = pm_job_has(job, "full-source-path"),
	};
	return NULL;
}

struct pm_error *pm_job_print_header(struct pm_job *job)
{
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_job_open_recording(job, job->inputs.items[0].path, &input));
	const struct pm_reader_options options = { .notes = job->notes };
	PM_TRY(pm_error_wrap(pm_reader_open(input, &options, &reader), "%s", input->name));
	struct stat status;
	bool has_time =
		fstat(input->fd, &status) == 0 && (input->is_seekable || input->is_directory);
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_header_put_text(pm_reader_header(reader), has_time ? status.st_mtime : 0,
				  pm_job_has(job, "show-info"), &text));
	return pm_job_save(job, &text);
}

struct pm_error *pm_job_no_samples(const struct pm_job *job, bool is_filtered)
{
	if (is_filtered || pm_job_has(job, "cpu") || pm_job_has(job, "dsos") ||
	    pm_job_has(job, "symbols"))
		return pm_job_nothing_passes();
	return pm_error_new(PM_EEMPTY,
			    "the input holds no samples; `perfmill report --stats` counts "
			    "the records that it has");
}
