#include "inspect/report/compiler_functions.h"

#include "base/text.h"

static struct pm_error *put_function(const struct pm_compiler_profile *profile,
				     const struct pm_instance *function,
				     const struct pm_report_options *options, double percent,
				     struct pm_buffer *out)
{
	PM_SCOPED(pm_buffer) title = { 0 };
	PM_SCOPED(pm_perf_namer) perf = pm_perf_namer(NULL, &options->naming);
	pm_compiler_put_title(profile, function, &title);
	const char *name;
	PM_TRY(pm_namer_spell(&perf.namer, pm_buffer_string(&title), &name));
	if (pm_selection_takes_code(&options->selection, "", name)) {
		pm_buffer_printf(out, "  %7.2f%%  %12llu  %12llu  ", percent,
				 (unsigned long long)function->total,
				 (unsigned long long)function->head);
		pm_text_put_printable(out, name);
		pm_buffer_char(out, '\n');
	}
	return pm_buffer_check(&title);
}

struct pm_error *pm_compiler_functions_put(const struct pm_compiler_profile *profile,
					   const struct pm_report_options *options,
					   struct pm_buffer *out)
{
	uint64_t total = 0;
	for (size_t i = 0; i < profile->function_count; i++)
		total = pm_saturating_add(total, profile->functions[i]->total);
	if (!total)
		return pm_error_new(PM_EEMPTY,
				    "no function in the profile has a count; record for longer");
	if (!options->is_quiet)
		pm_buffer_printf(out,
				 "# Functions: %zu\n# Total count: %llu\n#\n"
				 "# Overhead         Count         Calls  Symbol\n"
				 "# ........  ............  ............  ......\n#\n",
				 profile->function_count, (unsigned long long)total);
	size_t heading_size = out->size;
	for (size_t i = 0; i < profile->function_count; i++) {
		double percent = 100.0 * (double)profile->functions[i]->total / (double)total;
		if (percent >= options->least_percent)
			PM_TRY(put_function(profile, profile->functions[i], options, percent, out));
	}
	PM_TRY(pm_buffer_check(out));
	if (out->size == heading_size)
		return pm_error_new(PM_EEMPTY, "no function passes --symbols and --percent-limit; "
					       "leave them out to list all");
	return NULL;
}
