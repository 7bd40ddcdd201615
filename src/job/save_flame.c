#include "job/save_flame.h"

#include "job/output.h"
#include "job/source_flags.h"

#define LARGE_PAGE_BYTES (100 * PM_MIB)

PM_DEFINE_OPTIONS(pm_flame_options, NULL);

static struct pm_error *put_page(const struct pm_job *job, const struct pm_flame *flame,
				 struct pm_buffer *out)
{
	PM_AUTO(pm_source_texts) texts = NULL;
	if (PM_OPTIONS(job->settings, pm_flame_options)->holds_source)
		PM_TRY(pm_job_source_texts(job, flame->end_wall_ns, &texts));
	if (texts && !flame->sites.count)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "the page has no source, as no sample has a line; lines need debug "
			     "info (build with -g), and --no-inline leaves them out");
	return pm_flame_put_html(flame, texts, out);
}

struct pm_error *pm_job_write_flame(const struct pm_job *job, const struct pm_flame *flame,
				    struct pm_output *output)
{
	if (!pm_flame_weight(flame, flame->series.items[flame->main_series].total))
		return pm_error_new(PM_EEMPTY, "the samples weigh nothing; try another --weight");
	PM_SCOPED(pm_buffer) page = { 0 };
	bool is_picture = pm_path_ends_with(job->output, ".svg");
	PM_TRY(is_picture ? pm_flame_put_svg(flame, &page) : put_page(job, flame, &page));
	if (!is_picture && page.size > LARGE_PAGE_BYTES)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "the page has %zu stacks in %zu MB, which a browser may not manage; "
			     "narrow it with --comm, --time or --no-inline, or write an .svg file",
			     flame->stacks.count, page.size / 1000000);
	return pm_output_flush(output, &page);
}
