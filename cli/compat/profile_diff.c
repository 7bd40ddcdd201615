#include "cli/compat/autofdo/flags.h"
#include "job/compiler_files.h"

#define DEFAULT_CUTOFF_PERCENT 2

static const struct autofdo_flag flags[] = {
	{ "compare_function", "false", NULL, "first list each side's hot functions" },
	{ "dump_cutoff_percent", "2", "cutoff", "down to this share of the hottest one" },
	{ "gcov_version", "" },
	{ "demangle_symbol_names", "false" },
	{ 0 },
};

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct pm_function_totals *a = left;
	const struct pm_function_totals *b = right;
	size_t side = *(const size_t *)context;
	int order = PM_COMPARE(b->totals[side], a->totals[side]);
	return order ? order : strcmp(a->title, b->title);
}

/** The first profile's hot functions, and then those that only the second one has. */
static void put_functions(struct pm_compiler_comparison *comparison, double cutoff_percent,
			  struct pm_buffer *out)
{
	uint64_t hottest[2] = { 0 };
	PM_VECTOR_EACH(row, &comparison->functions) {
		hottest[0] = PM_MAX(hottest[0], row->totals[0]);
		hottest[1] = PM_MAX(hottest[1], row->totals[1]);
	}
	for (size_t side = 0; side < 2; side++) {
		pm_sort_with(comparison->functions.items, comparison->functions.count,
			     sizeof(*comparison->functions.items), compare_totals, &side);
		PM_VECTOR_EACH(row, &comparison->functions) {
			const double percents[] = { 100 * pm_share_of(row->totals[0], hottest[0]),
						    100 * pm_share_of(row->totals[1], hottest[1]) };
			bool is_listed = side && row->totals[0] && percents[0] >= cutoff_percent;
			if (row->totals[side] && percents[side] >= cutoff_percent && !is_listed)
				pm_buffer_printf(out, "%.4f%% %.4f%% %s\n", percents[0],
						 percents[1], row->title);
		}
	}
}

static const struct autofdo_arguments syntax = { { flags }, .takes_operands = true };

static void put_flags(struct pm_buffer *out)
{
	autofdo_put_flags(&syntax, out);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	struct autofdo_arguments arguments = syntax;
	PM_TRY(autofdo_parse(invocation, &arguments));
	if (arguments.is_done)
		return NULL;
	if (job->inputs.count != 2)
		return pm_error_new(PM_EUSAGE, "name the two profiles to compare");
	uint64_t cutoff_percent = DEFAULT_CUTOFF_PERCENT;
	PM_TRY(pm_job_number(job, "cutoff", 0, 100, &cutoff_percent));
	PM_AUTO(pm_input) first = NULL;
	PM_AUTO(pm_input) second = NULL;
	PM_SCOPED(pm_compiler_comparison) comparison = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &first, &kind));
	PM_TRY(pm_job_open_input(job, job->inputs.items[1].path, &second, &kind));
	PM_TRY(pm_compiler_files_compare(first, second, &comparison));
	if (autofdo_switch(&arguments, "compare_function"))
		put_functions(&comparison, (double)cutoff_percent, &text);
	pm_buffer_printf(&text, "%.4f\n", comparison.function_overlap);
	return pm_job_save(job, &text);
}

const struct command command_profile_diff = {
	.name = "profile_diff",
	.summary = "Print how alike two compiler profiles are, from 0 to 1",
	.usage = "A B",
	.examples = "  profile_diff monday.gcov tuesday.gcov\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_flags,
	.run = run,
};
