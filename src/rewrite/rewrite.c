#include "rewrite/rewrite.h"

#define RECORDS_PER_PROGRESS_CALL 1024

struct pm_reader_options pm_rewrite_reader_options(const struct pm_rewrite *rewrite)
{
	struct pm_reader_options options = rewrite->options->reader;
	options.notes = rewrite->options->notes;
	options.keep_aux_data = true;
	return options;
}

struct pm_error *pm_rewrite_next(const struct pm_rewrite *rewrite, struct pm_reader *reader,
				 const struct pm_record **out)
{
	const struct pm_pipeline_options *options = rewrite->options;
	if (options->progress &&
	    pm_reader_statistics(reader)->records % RECORDS_PER_PROGRESS_CALL == 0) {
		uint64_t done;
		uint64_t total;
		pm_reader_progress(reader, &done, &total);
		options->progress(options->progress_context, done, total);
	}
	return pm_reader_next(reader, out);
}

struct pm_error *pm_rewrite_find_kernel_copies(struct pm_rewrite *rewrite,
					       const struct pm_header *header)
{
	PM_MAP_EACH(entry, &header->ids) {
		const struct pm_id_entry *id = entry->pointer;
		if (id && id->machine_pid)
			PM_TRY(pm_kernel_copies_add(&rewrite->kernel_copies,
						    (struct pm_kernel_copy){ rewrite->input,
									     id->machine_pid,
									     id->machine_pid }));
	}
	return pm_kernel_copies_add(&rewrite->kernel_copies,
				    (struct pm_kernel_copy){ rewrite->input });
}

struct pm_error *pm_rewrite_check_filter(const struct pm_rewrite *rewrite,
					 const struct pm_event *event)
{
	if (!pm_event_samples(event, PM_SAMPLE_READ) ||
	    pm_filter_is_empty(&rewrite->options->filter))
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED,
			    "the samples of %s hold running totals, so leaving some out would give "
			    "their weight to others; filter when you read the result instead",
			    event->name);
}
