#include "job/command.h"

#include "base/text.h"
#include "job/job.h"

#include <assert.h>

const struct pm_command *pm_command_find(const char *name)
{
	const struct pm_command *const *command = pm_command_table;
	while (*command && !pm_text_equal((*command)->name, name))
		command++;
	return *command;
}

void pm_flag_tables_add(struct pm_flag_tables *flags, const struct pm_flag *table)
{
	for (size_t i = 0; i < flags->count; i++) {
		if (flags->tables[i] == table)
			return;
	}
	assert(flags->count < PM_MAX_FLAG_TABLES);
	if (table)
		flags->tables[flags->count++] = table;
}

const struct pm_flag *pm_flag_tables_find(const struct pm_flag_tables *flags, const char *name)
{
	const struct pm_flag *flag = NULL;
	for (size_t i = 0; !flag && i < flags->count; i++)
		flag = pm_flag_find(flags->tables[i], name);
	return flag;
}

struct pm_flag_tables pm_command_flags(const struct pm_command *command)
{
	struct pm_flag_tables flags = { 0 };
	for (size_t i = 0; i < PM_COUNTOF(command->flags); i++) {
		pm_flag_tables_add(&flags, command->flags[i]);
		if (i == 0 && command->more_flags)
			command->more_flags(&flags);
	}
	pm_flag_tables_add(&flags, pm_message_flags);
	return flags;
}

static bool takes_inputs(const struct pm_command *command)
{
	return command->operands == PM_OPERANDS_INPUTS ||
	       command->operands == PM_OPERANDS_ONE_INPUT;
}

struct pm_error *pm_command_add_operand(const struct pm_command *command,
					struct pm_settings *settings, const char *word)
{
	if (takes_inputs(command))
		return pm_settings_add_input(settings, word, 1);
	if (command->operands == PM_OPERANDS_NONE && !settings->has_one_dash)
		return pm_error_new(PM_EUSAGE, "takes no arguments, but got '%s'", word);
	if (command->operands == PM_OPERANDS_NONE ||
	    (command->operands == PM_OPERANDS_NAME && settings->operands.count))
		return pm_error_new(PM_EUSAGE, "'%s' is one word too many; -help has the usage",
				    word);
	PM_TRY_ALLOC(word = pm_arena_string(&settings->arena, word));
	return PM_SETTINGS_PUSH(settings, &settings->operands, word);
}

struct pm_error *pm_command_run(const struct pm_command *command, struct pm_settings *settings,
				const struct pm_frontend *frontend)
{
	if (command->operands == PM_OPERANDS_ONE_INPUT && settings->inputs.count > 1)
		return pm_error_new(PM_EUSAGE, "takes one input, but '%s' is a second",
				    settings->inputs.items[1].path);
	PM_VECTOR_EACH(input, &settings->weighted_inputs)
		PM_TRY(PM_SETTINGS_PUSH(settings, &settings->inputs, *input));
	if (takes_inputs(command) && !settings->inputs.count)
		PM_TRY(pm_settings_add_input(settings, "perf.data", 1));
	if (command->settle)
		PM_TRY(command->settle(settings, frontend->notes));
	PM_SCOPED(pm_job) job = { 0 };
	PM_TRY(pm_job_init(&job, settings, frontend));
	return command->run(&job);
}
