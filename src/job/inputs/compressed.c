/* Compressed data stands for what is in it. */
#include "base/decompress.h"
#include "format/pprof/read.h"
#include "job/load.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	/* gzip is part of the pprof format, whose reader has a tighter limit on its growth. */
	return pm_decompress_recognizes(input) && !pm_pprof_recognizes(input) ?
		       PM_LIKELY_THIS_KIND :
		       PM_NOT_THIS_KIND;
}

static struct pm_error *unwrap(const struct pm_job *job, struct pm_input *input,
			       struct pm_input **out)
{
	return pm_decompress_open(input, job->notes, out);
}

const struct pm_input_kind pm_input_compressed = {
	.description = "compressed data",
	.recognize = recognize,
	.unwrap = unwrap,
};
