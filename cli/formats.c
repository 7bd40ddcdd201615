#include "cli/formats.h"

#include "job/convert.h"

const struct pm_flag output_flags[] = {
	PM_OUTPUT_FLAG,
	PM_CONVERT_FLAGS,
	{ "input", 'i', "INPUT", "another way to name an input" },

	{ 0 },
};

size_t formats_flags(const struct pm_flag **tables, size_t capacity)
{
	size_t count = 0;
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++) {
		if ((*format)->flags && count < capacity)
			tables[count++] = (*format)->flags;
	}
	return count;
}

void formats_put_help(struct pm_buffer *out)
{
	pm_buffer_text(out, "\nFormats:\n");
	for (const struct pm_output_format *const *entry = pm_output_table; *entry; entry++) {
		const struct pm_output_format *format = *entry;
		PM_SCOPED(pm_buffer) endings = { 0 };
		for (size_t i = 0; i < PM_COUNTOF(format->endings) && format->endings[i]; i++)
			pm_buffer_printf(&endings, "%s%s ", *format->endings[i] == '/' ? "DIR" : "",
					 format->endings[i]);
		pm_buffer_printf(out, "  %-14s%-31s%s\n", format->name, pm_buffer_string(&endings),
				 format->read_by);
	}
}
