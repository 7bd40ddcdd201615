#include "api/client.h"

#define MAX_OPTIONS_SIZE 4096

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

/** The functions that take files as arguments have no use for these. */
static bool is_for_commands_only(const struct pm_flag *flag)
{
	static const struct pm_flag files[] = { PM_INPUT_FLAG, PM_OUTPUT_FLAG, { 0 } };
	return pm_flag_is_in(flag, files) || pm_flag_is_in(flag, pm_message_flags);
}

static struct pm_error *apply_setting(struct pm_client *client, const struct pm_command *command,
				      const char *setting)
{
	const char *equals = strchrnul(setting, '=');
	PM_AUTO_FREE char *name = strndup(setting, (size_t)(equals - setting));
	PM_TRY_ALLOC(name);
	const struct pm_flag_tables flags =
		pm_command_flags(command ? command : &pm_command_convert);
	const struct pm_flag *flag = pm_flag_tables_find(&flags, name);
	if (!flag || (!command && is_for_commands_only(flag)))
		return pm_error_new(PM_EUSAGE,
				    "there is no setting '%s'; the settings are the flags in "
				    "`perfmill %s --help` except %s",
				    name, command ? command->name : "convert",
				    command ? "help" : "input, output, quiet, verbose and help");
	if (!client->heeds || client->heeds(flag))
		return pm_settings_apply(&client->settings, flag, *equals ? equals + 1 : NULL);
	pm_notes_add(client->frontend.notes, PM_NOTE_WARNING,
		     "the setting '%s' has no effect on %s", name, client->call);
	return NULL;
}

static void show_notes(void *client)
{
	pm_client_report(client);
}

struct pm_error *pm_client_init(struct pm_client *client, const struct pm_options *options,
				const struct pm_command *command)
{
	static const int never_readable = -1;
	if (options)
		PM_TRY(copy_options(options, &client->options));
	client->frontend = (struct pm_frontend){
		.stop_fd = client->options.stop_fd ? client->options.stop_fd : &never_readable,
		.exit_status = &client->exit_status,
		.context = client,
		.show_notes = show_notes,
	};
	PM_TRY(pm_notes_new(&client->frontend.notes));
	for (const char *const *setting = PM_MOVE(client->options.settings); setting && *setting;
	     setting++)
		PM_TRY(apply_setting(client, command, *setting));
	return NULL;
}

struct pm_error *pm_client_init_job(struct pm_client *client, const struct pm_options *options,
				    const char *call, bool (*heeds)(const struct pm_flag *flag))
{
	client->call = call;
	client->heeds = heeds;
	/* With one thread, samples arrive in order and on the caller's own. */
	client->settings.pipeline.jobs = 1;
	PM_TRY(pm_client_init(client, options, NULL));
	return pm_job_init(&client->job, &client->settings, &client->frontend);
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
	for (int level = PM_NOTE_DAMAGE; client->options.message && level <= PM_NOTE_DETAIL;
	     level++)
		pm_notes_visit(client->frontend.notes, (enum pm_note_level)level, true, pass_on,
			       &client->options);
	pm_notes_clear(client->frontend.notes);
}

void pm_client_fini(struct pm_client *client)
{
	pm_client_report(client);
	pm_job_fini(&client->job);
	pm_settings_fini(&client->settings);
	pm_notes_free(client->frontend.notes);
}
