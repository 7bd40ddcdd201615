#include "job/describe_digest.h"

#include "base/json.h"
#include "base/text.h"
#include "format/digest/digest.h"
#include "inspect/info/survey.h"

#include <inttypes.h>

struct module_row {
	const struct pm_module *module;
	const char *binary; /* the file that was found for it, or "" */
	uint64_t samples;   /* with their innermost frame in it */
	uint64_t branches;  /* taken from it */
};

struct description {
	struct pm_stack_profile *stacks;
	struct pm_branch_set branches;
	PM_VECTOR(struct module_row) rows;
	struct pm_branch_profile computed; /* the parts whose branches look-ahead gave */
	struct pm_burst_review bursts;
};

static void description_fini(struct description *description)
{
	pm_stack_profile_free(description->stacks);
	pm_branch_set_fini(&description->branches);
	PM_VECTOR_FINI(&description->rows);
	pm_burst_review_fini(&description->bursts);
	pm_branch_profile_fini(&description->computed);
}

static struct pm_error *review_bursts(const struct pm_job *job, struct description *description)
{
	PM_VECTOR_EACH(part, &description->branches.parts) {
		if (part->burst_facts.counts.count && pm_branch_profile_has_stacks(part))
			PM_TRY(pm_branch_profile_merge(&description->computed, part, 1));
	}
	PM_TRY(pm_burst_review_init(&description->bursts, &description->computed, NULL,
				    job->pipeline.binaries));
	if (description->bursts.skew)
		pm_notes_add(job->notes, PM_NOTE_WARNING, "a compiler profile will be skewed: %s",
			     description->bursts.skew);
	return NULL;
}

static struct pm_error *count_branches(struct description *description,
				       const struct pm_branch_profile *part)
{
	PM_AUTO_FREE uint64_t *totals = NULL;
	PM_TRY(pm_branch_profile_totals(part, PM_COUNT_BRANCH, &totals));
	PM_VECTOR_EACH(module, &part->modules.modules) {
		uint32_t id;
		PM_TRY(pm_stack_profile_module(description->stacks, module, &id));
		PM_TRY(PM_VECTOR_RESIZE(&description->rows,
					PM_MAX(description->rows.count, id + 1)));
		uint64_t *branches = &description->rows.items[id].branches;
		*branches = pm_saturating_add(*branches, totals[module->index]);
	}
	return NULL;
}

static int compare_rows(const void *first, const void *second)
{
	const struct module_row *a = first;
	const struct module_row *b = second;
	int order = PM_COMPARE(b->samples, a->samples);
	return order ? order : pm_module_compare(a->module, b->module);
}

static struct pm_error *make_rows(const struct pm_job *job, struct description *description)
{
	const struct pm_stack_profile *stacks = description->stacks;
	PM_TRY(PM_VECTOR_RESIZE(&description->rows, stacks->modules.modules.count));
	PM_VECTOR_EACH(part, &description->branches.parts)
		PM_TRY(count_branches(description, part));
	for (uint32_t id = 0; id < stacks->counts.count; id++) {
		uint32_t leaf = stacks->stacks.items[id].leaf;
		struct module_row *row =
			&description->rows
				 .items[pm_stack_profile_location_at(stacks, leaf)->module];
		row->samples = pm_saturating_add(row->samples, stacks->counts.items[id].samples);
	}
	size_t kept = 0;
	PM_VECTOR_EACH(module, &stacks->modules.modules) {
		if (module->kind == PM_MODULE_MARKER)
			continue;
		struct pm_found_binary found = { 0 };
		if (module->kind == PM_MODULE_FILE || module->kind == PM_MODULE_KERNEL)
			PM_TRY(pm_binaries_find(job->pipeline.binaries, module, &found));
		struct module_row row = description->rows.items[module->index];
		row.module = module;
		row.binary = found.binary ? pm_binary_facts(found.binary)->path : "";
		description->rows.items[kept++] = row;
	}
	description->rows.count = kept;
	PM_VECTOR_SORT(&description->rows, compare_rows);
	return NULL;
}

static void put_table(const struct description *description, struct pm_buffer *out)
{
	const struct pm_stack_profile *stacks = description->stacks;
	pm_buffer_printf(out,
			 "digest of %.3f seconds: %zu distinct stacks, %zu distinct addresses\n",
			 (double)stacks->duration_ns / PM_NS_PER_SECOND, stacks->counts.count,
			 stacks->lines.count);
	pm_survey_put_bursts_text(&description->bursts, out);
	pm_buffer_printf(out, "\n%12s %20s  event\n", "samples", "periods");
	PM_VECTOR_EACH(event, &stacks->events) {
		pm_buffer_printf(out, "%12" PRIu64 " %20" PRIu64 "  ", event->samples,
				 event->period_sum);
		pm_text_put_printable(out, pm_stack_profile_text(stacks, event->name));
		pm_buffer_char(out, '\n');
	}
	pm_buffer_printf(out, "\n%12s %12s  %-40s  module\n", "samples", "branches", "build id");
	PM_VECTOR_EACH(row, &description->rows) {
		const struct pm_module *module = row->module;
		if (module->kind == PM_MODULE_UNMAPPED && !row->samples && !row->branches)
			continue;
		pm_buffer_printf(
			out, "%12" PRIu64 " %12" PRIu64 "  %-40s  ", row->samples, row->branches,
			module->build_id.size ? pm_build_id_text(&module->build_id).hex : "-");
		pm_text_put_printable(out, module->path);
		pm_buffer_text(out, module->kind == PM_MODULE_FILE && !*row->binary ?
					    " (not found)\n" :
					    "\n");
	}
}

static void put_json_module(struct pm_json *json, const struct module_row *row)
{
	pm_json_open(json, NULL, '{');
	pm_json_string(json, "path", row->module->path);
	pm_json_string(json, "build_id", pm_build_id_text(&row->module->build_id).hex);
	pm_json_bool(json, "is_kernel", pm_module_is_kernel(row->module));
	pm_json_string(json, "binary", row->binary);
	pm_json_number(json, "samples", row->samples);
	pm_json_number(json, "branches", row->branches);
	pm_json_close(json, '}');
}

static void put_json(const struct description *description, struct pm_buffer *out)
{
	const struct pm_stack_profile *stacks = description->stacks;
	struct pm_json json = { .out = out };
	pm_json_open(&json, NULL, '{');
	pm_json_number(&json, "start_ns", stacks->start_wall_ns);
	pm_json_number(&json, "duration_ns", stacks->duration_ns);
	pm_json_number(&json, "stacks", stacks->counts.count);
	if (description->computed.burst_facts.counts.count)
		pm_survey_put_bursts_json(&description->bursts, &json);
	pm_json_open(&json, "events", '[');
	PM_VECTOR_EACH(event, &stacks->events) {
		pm_json_open(&json, NULL, '{');
		pm_json_string(&json, "name", pm_stack_profile_text(stacks, event->name));
		pm_json_number(&json, "samples", event->samples);
		pm_json_number(&json, "period_sum", event->period_sum);
		pm_json_close(&json, '}');
	}
	pm_json_close(&json, ']');
	pm_json_open(&json, "modules", '[');
	PM_VECTOR_EACH(row, &description->rows)
		put_json_module(&json, row);
	pm_json_close(&json, ']');
	pm_json_close(&json, '}');
}

struct pm_error *pm_job_describe_digest(const struct pm_job *job, struct pm_input *input,
					struct pm_buffer *out)
{
	PM_SCOPED(description) description = { 0 };
	PM_TRY(pm_stack_profile_new(&description.stacks));
	PM_TRY(pm_digest_read(input, 1, description.stacks, &description.branches));
	PM_TRY(make_rows(job, &description));
	PM_TRY(review_bursts(job, &description));
	(job->settings->wants_json ? put_json : put_table)(&description, out);
	return NULL;
}
