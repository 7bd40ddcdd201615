/* What `script` is to print, and what its workers share. */
#ifndef PM_INSPECT_SCRIPT_OPTIONS_H
#define PM_INSPECT_SCRIPT_OPTIONS_H

#include "inspect/frame_names.h"
#include "inspect/script/fields.h"
#include "inspect/selection.h"
#include "pipeline/pipeline.h"

enum pm_time_style { PM_TIME_ABSOLUTE, PM_TIME_SINCE_FIRST, PM_TIME_SINCE_PREVIOUS };

/** For one recording. Set the first group of fields and zero the rest. */
struct pm_script {
	/* Of the run, with a `text_output`. Its jobs are lowered to one if `holds_counts`. */
	struct pm_pipeline_options *pipeline;
	struct pm_field_choice fields;
	struct pm_selection selection;
	struct pm_naming naming;
	bool shown_records[PM_RECORD_TYPE_COUNT];
	size_t max_stack; /* SIZE_MAX when not chosen */
	enum pm_time_style time_style;
	bool hides_chains;
	bool shows_nanoseconds;
	bool shows_header;
	bool shows_topology;
	bool is_json;

	const struct pm_recording *recording;
	bool holds_counts;	  /* `perf stat record` wrote it */
	uint64_t printed;	  /* samples and records, once the run is over */
	uint64_t base_time_ns;	  /* that relative times count from */
	size_t data_source_width; /* perf pads the data source to the widest one so far */
};

#endif
