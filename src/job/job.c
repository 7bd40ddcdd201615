#include "job/job.h"

#include "base/text.h"

#include <inttypes.h>

const struct pm_flag *pm_flag_find(const struct pm_flag *table, const char *name)
{
	for (const struct pm_flag *flag = table; flag && flag->name; flag++) {
		if (pm_text_equal(flag->name, name))
			return flag;
	}
	return NULL;
}

struct pm_error *pm_job_new(struct pm_job **out)
{
	PM_AUTO(pm_job) job = calloc(1, sizeof(*job));
	PM_TRY_ALLOC(job);
	PM_TRY(pm_notes_new(&job->notes));
	*out = PM_MOVE(job);
	return NULL;
}

void pm_job_free(struct pm_job *job)
{
	if (!job)
		return;
	pm_binaries_free(job->pipeline.binaries);
	pm_filter_fini(&job->pipeline.filter);
	pm_notes_free(job->notes);
	PM_VECTOR_FINI(&job->inputs);
	PM_VECTOR_FINI(&job->settings);
	pm_arena_fini(&job->arena);
	free(job);
}

struct pm_error *pm_job_add_input(struct pm_job *job, const char *path, uint64_t weight)
{
	struct pm_job_input input = { pm_arena_string(&job->arena, path), weight };
	PM_TRY_ALLOC(input.path);
	return PM_VECTOR_PUSH(&job->inputs, input);
}

struct pm_error *pm_job_set(struct pm_job *job, const char *name, const char *value)
{
	struct pm_setting setting = { pm_arena_string(&job->arena, name),
				      pm_arena_string(&job->arena, value) };
	PM_TRY_ALLOC(setting.name && setting.value);
	return PM_VECTOR_PUSH(&job->settings, setting);
}

struct pm_error *pm_job_set_flag(struct pm_job *job, const struct pm_flag *flag, const char *value)
{
	if (value && !flag->argument)
		return pm_error_new(PM_EUSAGE, "--%s takes no value", flag->name);
	if (!value && pm_flag_needs_value(flag))
		return pm_error_new(PM_EUSAGE, "--%s needs a value: %s", flag->name,
				    flag->argument);
	return pm_job_set(job, flag->name, value ? value : "");
}

const char *pm_job_text(const struct pm_job *job, const char *name, const char *fallback)
{
	for (size_t i = job->settings.count; i-- > 0;) {
		if (pm_text_equal(job->settings.items[i].name, name))
			return job->settings.items[i].value;
	}
	return fallback;
}

bool pm_job_has(const struct pm_job *job, const char *name)
{
	return pm_job_text(job, name, NULL) != NULL;
}

struct pm_error *pm_job_number(const struct pm_job *job, const char *name, uint64_t lowest,
			       uint64_t highest, uint64_t *value)
{
	const char *text = pm_job_text(job, name, NULL);
	if (!text)
		return NULL;
	uint64_t number;
	if (!pm_text_parse_u64(text, &number) || number < lowest || number > highest)
		return pm_error_new(PM_EUSAGE,
				    "--%s takes a whole number from %" PRIu64 " to %" PRIu64
				    ", not '%s'",
				    name, lowest, highest, text);
	*value = number;
	return NULL;
}

/** The length of the first item. A separator between slashes, as in "cpu/a=1,b=2/", is kept. */
static size_t item_length(const char *text, char separator)
{
	const char *end = strchrnul(text, separator);
	const char *slash = memchr(text, '/', (size_t)(end - text));
	const char *closing = slash ? strchr(slash + 1, '/') : NULL;
	if (closing && closing > end && memchr(slash, '=', (size_t)(closing - slash)))
		end = strchrnul(closing, separator);
	return (size_t)(end - text);
}

struct pm_error *pm_job_list(struct pm_job *job, const char *name, char separator,
			     const char *const **out, size_t *out_count)
{
	PM_AUTO_FREE PM_VECTOR(const char *) values = { 0 };
	PM_VECTOR_EACH(setting, &job->settings) {
		if (!pm_text_equal(setting->name, name))
			continue;
		for (const char *text = setting->value;; text++) {
			size_t length = item_length(text, separator);
			const char *value = pm_arena_copy(&job->arena, text, length);
			PM_TRY_ALLOC(value);
			PM_TRY(PM_VECTOR_PUSH(&values, value));
			text += length;
			if (!*text)
				break;
		}
	}
	PM_TRY_ALLOC(*out = (const char *const *)pm_arena_copy(
			     &job->arena, (const void *)values.items,
			     values.count * sizeof(*values.items)));
	*out_count = values.count;
	return NULL;
}

void pm_job_note_idle(const struct pm_job *job, const struct pm_flag *flags, const char *what)
{
	for (const struct pm_flag *flag = flags; flag->name; flag++) {
		if (pm_job_has(job, flag->name))
			pm_notes_add(job->notes, PM_NOTE_WARNING, "--%s has no effect on %s",
				     flag->name, what);
	}
}

void pm_job_note_one_thread(const struct pm_job *job)
{
	if (pm_job_has(job, "jobs") && job->pipeline.jobs > 1)
		pm_notes_add(
			job->notes, PM_NOTE_WARNING,
			"--jobs has no effect here, as the records are taken one after another");
}

struct pm_error *pm_job_nothing_passes(void)
{
	return pm_error_new(PM_EEMPTY, "no sample passes the filters; `perfmill info` lists the "
				       "events, threads and times that are there");
}

struct pm_error *pm_job_check(const struct pm_job *job)
{
	if (pm_job_has(job, "strict") && pm_notes_has(job->notes, PM_NOTE_DAMAGE))
		return pm_error_new(PM_EREFUSED, "the input is damaged or incomplete; "
						 "run without --strict to use what is there");
	return pm_binaries_check(job->pipeline.binaries);
}
