#include "cli/perfcollect_flags.h"

#include "base/text.h"
#include "cli/flags.h"
#include "job/commands/view.h"

#include <ctype.h>
#include <strings.h>

static const struct pm_flag *find_flag(const struct pm_command *command, const char *name)
{
	const struct pm_flag_tables flags = flags_of(command);
	PM_FLAGS_EACH(flag, &flags) {
		if (!strcasecmp(flag->name, name) ||
		    (flag->letter && flag->letter == tolower((unsigned char)*name) && !name[1]))
			return flag;
	}
	return NULL;
}

/** Scripts give perfcollect's flags to any action, such as those of `start` to `stop`. */
static bool takes_value_elsewhere(const char *name)
{
	const struct pm_flag *flag = find_flag(&pm_command_collect, name);
	if (!flag)
		flag = find_flag(&pm_command_view, name);
	return flag && flag->argument;
}

static bool is_lenient(const struct invocation *invocation)
{
	return pm_text_equal(invocation->name, "perfcollect");
}

static struct pm_error *reject_flag(const struct invocation *invocation,
				    const struct pm_command *command, const char *name)
{
	const char *nearest =
		flags_suggest(&(struct pm_flag_tables){ { command->flags[0] }, 1 }, name);
	PM_AUTO(pm_error) error =
		nearest ? pm_error_new(PM_EUSAGE, "there is no flag -%s here; did you mean -%s?",
				       name, nearest) :
			  pm_error_new(PM_EUSAGE, "there is no flag -%s here; -help lists them",
				       name);
	/* Ignoring a dry run would do for real what the user only meant to look at. */
	if (!is_lenient(invocation) || !strncasecmp(name, "dry", 3))
		return PM_MOVE(error);
	pm_notes_add(invocation->notes, PM_NOTE_WARNING, "%s", pm_error_message(error));
	return NULL;
}

static struct pm_error *parse_flag(struct invocation *invocation, const struct pm_command *command,
				   const char *word)
{
	const char *equals = strchrnul(word, '=');
	PM_AUTO_FREE char *name = strndup(word, (size_t)(equals - word));
	PM_TRY_ALLOC(name);
	const struct pm_flag *flag = find_flag(command, name);
	const char *value = *equals ? equals + 1 : NULL;
	if (!value && *invocation->arguments &&
	    (flag ? flag->argument != NULL : takes_value_elsewhere(name)))
		value = *invocation->arguments++;
	if (!flag)
		return reject_flag(invocation, command, name);
	bool is_empty = flag->argument && value && !*value;
	return pm_settings_apply(&invocation->settings, flag, is_empty ? NULL : value);
}

/** The words of `view -perfopt` are in the syntax of `report`. */
static struct pm_error *parse_report_words(struct pm_settings *settings)
{
	struct pm_view_options *view = PM_OPTIONS_TO_SET(settings, pm_view_options);
	PM_TRY_ALLOC(view);
	pm_string_list words = { 0 };
	PM_VECTOR_EACH(word, &view->report_words) {
		if (**word)
			PM_TRY(PM_SETTINGS_PUSH(settings, &words, *word));
	}
	PM_TRY(PM_SETTINGS_PUSH(settings, &words, NULL));
	view->report_words.count = 0;
	settings->has_one_dash = false;
	return flags_parse(&pm_command_report, words.items, settings);
}

struct pm_error *perfcollect_flags_parse(struct invocation *invocation,
					 const struct pm_command *command)
{
	struct pm_settings *settings = &invocation->settings;
	settings->has_one_dash = true;
	while (*invocation->arguments) {
		const char *word = *invocation->arguments++;
		bool has_room = command->operands == PM_OPERANDS_NAME && !settings->operands.count;
		if (word[0] == '-' && word[1])
			PM_TRY(parse_flag(invocation, command, word + 1 + (word[1] == '-')));
		else if (!has_room && is_lenient(invocation))
			pm_notes_add(invocation->notes, PM_NOTE_WARNING, "ignored '%s'", word);
		else
			PM_TRY(pm_command_add_operand(command, settings, word));
	}
	return command == &pm_command_view ? parse_report_words(settings) : NULL;
}
