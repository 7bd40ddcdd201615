#include "api/client.h"

#include "job/convert.h"

#define MAX_OPTIONS_SIZE 4096

static const struct pm_flag own_flags[] = { PM_CONVERT_FLAGS, { 0 } };

/** The caller may have been compiled against an older or a newer struct. */
static struct pm_error *copy_options(const struct pm_options *given, struct pm_options *out)
{
	if (given->size < sizeof(given->size) || given->size > MAX_OPTIONS_SIZE)
		return pm_error_new(PM_EUSAGE, "set the size of struct pm_options to its sizeof");
	for (size_t at = sizeof(*out); at < given->size; at++) {
		if (((const uint8_t *)given)[at])
			return pm_error_new(PM_EUNSUPPORTED,
					    "an option is set that libperfmill " PM_VERSION
					    " does not know; upgrade it");
	}
	memcpy(out, given, PM_MIN(given->size, sizeof(*out)));
	return NULL;
}

static const struct pm_flag *find_flag(const char *name)
{
	const struct pm_flag *const shared[] = { own_flags, pm_search_flags, pm_filter_flags,
						 pm_stack_flags, pm_pipeline_flags };
	const struct pm_flag *flag = NULL;
	for (size_t i = 0; !flag && i < PM_COUNTOF(shared); i++)
		flag = pm_flag_find(shared[i], name);
	return flag ? flag : pm_output_flag_find(name);
}

static struct pm_error *apply_setting(struct pm_job *job, const char *setting)
{
	const char *equals = strchrnul(setting, '=');
	PM_AUTO_FREE char *name = strndup(setting, (size_t)(equals - setting));
	PM_TRY_ALLOC(name);
	const struct pm_flag *flag = find_flag(name);
	if (!flag)
		return pm_error_new(PM_EUSAGE,
				    "there is no setting '%s'; the settings are the flags in "
				    "`perfmill convert --help` except input, output, quiet, "
				    "verbose and help",
				    name);
	return pm_job_set_flag(job, flag, *equals ? equals + 1 : NULL);
}

struct pm_error *pm_client_init(struct pm_client *client, const struct pm_options *options)
{
	if (options)
		PM_TRY(copy_options(options, &client->options));
	PM_TRY(pm_job_new(&client->job));
	client->job->search.copies_files = true;
	for (const char *const *setting = PM_MOVE(client->options.settings); setting && *setting;
	     setting++)
		PM_TRY(apply_setting(client->job, *setting));
	return NULL;
}

void pm_client_note_idle(const struct pm_client *client, const char *call,
			 bool (*heeds)(const char *setting))
{
	PM_VECTOR_EACH(setting, &client->job->settings) {
		if (!heeds(setting->name))
			pm_notes_add(client->job->notes, PM_NOTE_WARNING,
				     "the setting '%s' has no effect on %s", setting->name, call);
	}
}

static void pass_on(void *context, enum pm_note_level level, const char *line)
{
	static const enum pm_message_kind kinds[] = {
		[PM_NOTE_DAMAGE] = PM_MESSAGE_DAMAGE,
		[PM_NOTE_WARNING] = PM_MESSAGE_WARNING,
		[PM_NOTE_SUMMARY] = PM_MESSAGE_SUMMARY,
		[PM_NOTE_DETAIL] = PM_MESSAGE_DETAIL,
	};
	const struct pm_options *options = context;
	options->message(options->message_context, kinds[level], line);
}

void pm_client_report(struct pm_client *client)
{
	if (!client->job)
		return;
	for (int level = PM_NOTE_DAMAGE; client->options.message && level <= PM_NOTE_DETAIL;
	     level++)
		pm_notes_visit(client->job->notes, (enum pm_note_level)level, true, pass_on,
			       &client->options);
	pm_notes_clear(client->job->notes);
}

void pm_client_fini(struct pm_client *client)
{
	pm_client_report(client);
	pm_job_free(client->job);
}
