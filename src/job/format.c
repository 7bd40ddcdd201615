#include "job/format.h"

#include "base/text.h"
#include "job/output.h"

const struct pm_output_format *pm_format_named(const char *name)
{
	const struct pm_output_format *const *format = pm_output_table;
	while (*format && !pm_text_equal((*format)->name, name))
		format++;
	return *format;
}

const struct pm_output_format *pm_format_of_path(const char *path)
{
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++) {
		for (size_t i = 0; i < PM_COUNTOF((*format)->endings); i++) {
			const char *ending = (*format)->endings[i];
			if (ending && pm_path_ends_with(path, ending))
				return *format;
		}
	}
	return NULL;
}
