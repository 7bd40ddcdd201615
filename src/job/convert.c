#include "job/convert.h"

#include "base/text.h"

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

static bool has_ending(const struct pm_output_format *format, const char *path)
{
	for (size_t i = 0; i < PM_COUNTOF(format->endings) && format->endings[i]; i++) {
		if (pm_text_ends_with(path, format->endings[i]))
			return true;
	}
	return false;
}

struct pm_error *pm_job_find_format(struct pm_job *job, const struct pm_output_format **out)
{
	const char *name = pm_job_text(job, "to", NULL);
	if (name)
		return find_by_name(name, out);
	*out = NULL;
	for (const struct pm_output_format *const *format = pm_output_table; *format && !*out;
	     format++) {
		bool chosen = has_ending(*format, pm_job_text(job, "output", ""));
		if (chosen && (*format)->claims)
			PM_TRY((*format)->claims(job, &chosen));
		if (chosen)
			*out = *format;
	}
	return NULL;
}

static void note_idle_flags(struct pm_job *job, const struct pm_output_format *chosen)
{
	PM_VECTOR_EACH(setting, &job->settings) {
		for (const struct pm_output_format *const *format = pm_output_table; *format;
		     format++) {
			if (pm_flag_find((*format)->flags, setting->name) &&
			    !pm_flag_find(chosen->flags, setting->name))
				pm_notes_add(job->notes, PM_NOTE_WARNING,
					     "--%s has no effect on %s output", setting->name,
					     chosen->name);
		}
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
	note_idle_flags(job, format);
	return format->write(job);
}
