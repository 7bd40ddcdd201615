#include "job/convert.h"

#include "base/text.h"
#include <sys/stat.h>

static const char *list_formats(struct pm_buffer *list)
{
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++)
		pm_buffer_printf(list, "%s%s", list->size ? ", " : "", (*format)->name);
	return pm_buffer_string(list);
}

static struct pm_error *find_by_name(const char *name, const struct pm_output_format **out)
{
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++) {
		if (pm_text_equal((*format)->name, name)) {
			*out = *format;
			return NULL;
		}
	}
	PM_SCOPED(pm_buffer) list = { 0 };
	return pm_error_new(PM_EUSAGE, "there is no format '%s'; --to takes %s", name,
			    list_formats(&list));
}

static bool has_ending(const struct pm_job *job, const struct pm_output_format *format)
{
	for (size_t i = 0; i < PM_COUNTOF(format->endings) && format->endings[i]; i++) {
		if (pm_job_output_ends_with(job, format->endings[i]))
			return true;
	}
	return false;
}

struct pm_error *pm_job_find_format(const struct pm_job *job, const struct pm_output_format **out)
{
	const char *name = pm_job_text(job, "to", NULL);
	if (name)
		return find_by_name(name, out);
	const struct pm_output_format *const *format = pm_output_table;
	while (*format && !has_ending(job, *format))
		format++;
	*out = *format;
	return NULL;
}

const struct pm_flag *pm_output_flag_find(const char *name)
{
	const struct pm_flag *flag = NULL;
	for (const struct pm_output_format *const *format = pm_output_table; !flag && *format;
	     format++)
		flag = pm_flag_find((*format)->flags, name);
	return flag;
}

static void note_idle_flags(struct pm_job *job, const struct pm_output_format *chosen)
{
	PM_VECTOR_EACH(setting, &job->settings) {
		if (pm_output_flag_find(setting->name) &&
		    !pm_flag_find(chosen->flags, setting->name))
			pm_notes_add(job->notes, PM_NOTE_WARNING, "--%s has no effect on %s output",
				     setting->name, chosen->name);
	}
}

struct pm_error *pm_job_convert(struct pm_job *job)
{
	const char *path = pm_job_text(job, "output", NULL);
	if (!path)
		return pm_error_new(PM_EUSAGE, "name the output with -o, such as -o profile.pb.gz "
					       "(or -o - --to folded for standard output)");
	const struct pm_output_format *format = NULL;
	PM_TRY(pm_job_find_format(job, &format));
	if (!format) {
		PM_SCOPED(pm_buffer) list = { 0 };
		return pm_error_new(
			PM_EUSAGE,
			"the name '%s' does not settle the format; add --to with one of %s", path,
			list_formats(&list));
	}
	PM_TRY(pm_job_check_output(job, format->is_binary));
	note_idle_flags(job, format);
	return format->write(job);
}

/** A pipe is passed over, since a look at it would use it up. */
static struct pm_error *follow_input(struct pm_job *job, const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, path, &input, &kind));
	return kind->merged_format ? pm_job_set(job, "to", kind->merged_format(input)) : NULL;
}

struct pm_error *pm_job_merge(struct pm_job *job)
{
	const struct pm_output_format *format = NULL;
	PM_TRY(pm_job_find_format(job, &format));
	bool is_open = !format && pm_job_has(job, "output");
	for (size_t i = 0; is_open && !pm_job_has(job, "to") && i < job->inputs.count; i++)
		PM_TRY(follow_input(job, job->inputs.items[i].path));
	return pm_job_convert(job);
}
