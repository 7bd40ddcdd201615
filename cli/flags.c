#include "cli/flags.h"

#include "base/text.h"

static const struct pm_flag universal_flags[] = {
	{ "quiet", 'q', NULL, "print errors only" },
	{ "verbose", 'v', NULL, "say more" },
	{ "help", 'h', NULL, "show this text" },
	{ 0 },
};

struct flag_tables flags_of(const struct command *command)
{
	struct flag_tables flags = { 0 };
	if (command->flags[0])
		flags.tables[flags.count++] = command->flags[0];
	if (command->more_flags)
		flags.count +=
			command->more_flags(flags.tables + flags.count,
					    MAX_FLAG_TABLES - PM_COUNTOF(command->flags) - 1);
	for (size_t i = 1; i < PM_COUNTOF(command->flags) && command->flags[i]; i++)
		flags.tables[flags.count++] = command->flags[i];
	flags.tables[flags.count++] = universal_flags;
	return flags;
}

const struct pm_flag *flags_by_name(const struct flag_tables *flags, const char *name)
{
	const struct pm_flag *flag = NULL;
	for (size_t i = 0; !flag && i < flags->count; i++)
		flag = pm_flag_find(flags->tables[i], name);
	return flag;
}

const struct pm_flag *flags_by_letter(const struct flag_tables *flags, char letter)
{
	for (size_t i = 0; i < flags->count; i++) {
		for (const struct pm_flag *flag = flags->tables[i]; flag->name; flag++) {
			if (flag->letter == letter)
				return flag;
		}
	}
	return NULL;
}

void suggestion_consider(struct suggestion *suggestion, const char *known)
{
	size_t length = strlen(suggestion->typed);
	unsigned distance = pm_text_distance(suggestion->typed, known);
	if (length >= 3 && pm_text_starts_with(known, suggestion->typed))
		distance = 1;
	if (distance <= 1 + length / 5 && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = known;
		suggestion->distance = distance;
	}
}

static struct pm_error *unknown_flag(const struct flag_tables *flags, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	for (size_t i = 0; i < flags->count; i++) {
		for (const struct pm_flag *flag = flags->tables[i]; flag->name; flag++)
			suggestion_consider(&suggestion, flag->name);
	}
	if (suggestion.best)
		return pm_error_new(PM_EUSAGE, "there is no flag --%s; did you mean --%s?", name,
				    suggestion.best);
	return pm_error_new(PM_EUSAGE, "there is no flag --%s; --help lists them", name);
}

static char *take_argument(struct invocation *invocation)
{
	if (!invocation->argument_count)
		return NULL;
	invocation->argument_count--;
	return *invocation->arguments++;
}

/** @value is what was attached to the flag, or NULL. */
static struct pm_error *apply(struct invocation *invocation, const struct pm_flag *flag,
			      const char *value)
{
	bool may_take_word = flag->argument && pm_text_starts_with(flag->argument, "[ ") &&
			     invocation->argument_count && invocation->arguments[0][0] != '-';
	if (!value && (may_take_word || pm_flag_needs_value(flag)))
		value = take_argument(invocation);
	if (value && pm_text_equal(flag->name, "input"))
		return pm_job_add_input(invocation->job, value, 1);
	return pm_job_set_flag(invocation->job, flag, value);
}

static struct pm_error *parse_long(struct invocation *invocation, const struct flag_tables *flags,
				   const char *word)
{
	const char *equals = strchrnul(word, '=');
	PM_AUTO_FREE char *name = strndup(word, (size_t)(equals - word));
	PM_TRY_ALLOC(name);
	const struct pm_flag *flag = flags_by_name(flags, name);
	if (!flag)
		return unknown_flag(flags, name);
	return apply(invocation, flag, *equals ? equals + 1 : NULL);
}

static struct pm_error *parse_letters(struct invocation *invocation,
				      const struct flag_tables *flags, const char *letters)
{
	if (letters[1] && flags_by_name(flags, letters))
		return pm_error_new(PM_EUSAGE, "there is no flag -%s; did you mean --%s?", letters,
				    letters);
	for (; *letters; letters++) {
		const struct pm_flag *flag = flags_by_letter(flags, *letters);
		if (!flag)
			return pm_error_new(PM_EUSAGE, "there is no flag -%c; --help lists them",
					    *letters);
		if (flag->argument)
			return apply(invocation, flag, letters[1] ? letters + 1 : NULL);
		PM_TRY(apply(invocation, flag, NULL));
	}
	return NULL;
}

struct pm_error *flags_parse(struct invocation *invocation)
{
	const struct flag_tables flags = flags_of(invocation->command);
	enum operands operands = invocation->command->operands;
	bool flags_ended = false;
	while (invocation->argument_count) {
		const char *next = invocation->arguments[0];
		bool is_operand = flags_ended || next[0] != '-' || !next[1];
		if (is_operand && operands == OPERANDS_COMMAND)
			break;
		take_argument(invocation);
		if (is_operand)
			PM_TRY(pm_job_add_input(invocation->job, next, 1));
		else if (pm_text_equal(next, "--"))
			flags_ended = true;
		else if (next[1] == '-')
			PM_TRY(parse_long(invocation, &flags, next + 2));
		else
			PM_TRY(parse_letters(invocation, &flags, next + 1));
	}
	struct pm_job *job = invocation->job;
	if (operands == OPERANDS_ONE_INPUT && job->inputs.count > 1)
		return pm_error_new(PM_EUSAGE, "takes one input, but '%s' is a second",
				    job->inputs.items[1].path);
	if (operands != OPERANDS_COMMAND && !job->inputs.count &&
	    !pm_job_has(job, "weighted-input"))
		return pm_job_add_input(job, "perf.data", 1);
	return NULL;
}
