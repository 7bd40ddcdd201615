#include "machine/origin.h"

#include "base/text.h"
#include "machine/fit.h"
#include "object/module/host.h"
#include "perfdata/features.h"

/** 0 if unknown: perf stores the times only if it also reads the samples again for build ids. */
static uint64_t sample_span_ns(const struct pm_header *header)
{
	struct pm_cursor times = pm_feature_cursor(header, PM_FEATURE_SAMPLE_TIME);
	uint64_t first_ns = pm_cursor_u64(&times);
	uint64_t last_ns = pm_cursor_u64(&times);
	return last_ns > first_ns ? last_ns - first_ns : 0;
}

struct pm_error *pm_origin_init(struct pm_origin *origin, const struct pm_input *input,
				const struct pm_reader *reader)
{
	const struct pm_header *header = pm_reader_header(reader);
	const struct pm_bytes *newer = &header->features[PM_FEATURE_SIMPLEPERF_FILES2];
	const struct pm_bytes *files =
		newer->bytes ? newer : &header->features[PM_FEATURE_SIMPLEPERF_FILES];
	*origin = (struct pm_origin){
		.architecture = header->architecture,
		.hostname = header->hostname,
		.os_release = header->os_release,
		.directory = pm_reader_directory(reader),
		.is_by_perfmill = pm_text_starts_with(header->perf_version, "perfmill "),
		.lists_build_ids = header->build_ids.count != 0,
		.simpleperf_files = files->bytes,
		.simpleperf_files_size = files->size,
		.companions = input->companions,
	};
	if (files->bytes)
		origin->simpleperf_files_version = files == newer ? 2 : 1;
	pm_host_date_recording(pm_reader_descriptor(reader), sample_span_ns(header), origin);
	/* What was unpacked lies in a scratch file, but still has the date that it came with. */
	if (!origin->written_at_ns) {
		origin->written_at_ns = input->written_at_ns;
		origin->written_at_s = input->written_at_ns / (int64_t)PM_NS_PER_SECOND;
	}
	/* An id may turn out to be a namesake's on this host, and one of several in a pipe. */
	bool doubts_ids = pm_host_is_origin(origin) || header->layout == PM_LAYOUT_PIPE;
	return pm_fit_test_new(input, doubts_ids, &origin->fit_test);
}

void pm_origin_fini(struct pm_origin *origin)
{
	pm_fit_test_free(PM_MOVE(origin->fit_test));
}
