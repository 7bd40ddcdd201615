#include "cli/flags.h"

#include "base/text.h"

struct parser {
	struct pm_flag_tables flags;
	const char *const *words; /* those that are left */
	struct pm_settings *settings;
};

struct pm_flag_tables flags_of(const struct pm_command *command)
{
	static const struct pm_flag help_flag[] = {
		{ "help", 'h', NULL, "show this text", PM_AS_SWITCH(pm_settings, wants_help) },
		{ 0 },
	};
	struct pm_flag_tables flags = pm_command_flags(command);
	pm_flag_tables_add(&flags, help_flag);
	return flags;
}

const struct pm_flag *flags_by_letter(const struct pm_flag_tables *flags, char letter)
{
	PM_FLAGS_EACH(flag, flags) {
		if (flag->letter == letter)
			return flag;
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

const char *flags_suggest(const struct pm_flag_tables *flags, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	PM_FLAGS_EACH(flag, flags)
		suggestion_consider(&suggestion, flag->name);
	return suggestion.best;
}

struct pm_error *flags_unknown(const struct pm_flag_tables *flags, const char *name)
{
	const char *nearest = flags_suggest(flags, name);
	if (nearest)
		return pm_error_new(PM_EUSAGE, "there is no flag --%s; did you mean --%s?", name,
				    nearest);
	return pm_error_new(PM_EUSAGE, "there is no flag --%s; --help lists them", name);
}

/** @value is what was attached to the flag, or NULL. */
static struct pm_error *apply(struct parser *parser, const struct pm_flag *flag, const char *value)
{
	const char *next = *parser->words;
	bool may_take_word = flag->argument && pm_text_starts_with(flag->argument, "[ ") && next &&
			     next[0] != '-';
	if (!value && next && (may_take_word || pm_flag_needs_value(flag)))
		value = *parser->words++;
	return pm_settings_apply(parser->settings, flag, value);
}

static struct pm_error *parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	PM_AUTO_FREE char *name = strndup(word, (size_t)(equals - word));
	PM_TRY_ALLOC(name);
	const struct pm_flag *flag = pm_flag_tables_find(&parser->flags, name);
	return flag ? apply(parser, flag, *equals ? equals + 1 : NULL) :
		      flags_unknown(&parser->flags, name);
}

static struct pm_error *parse_letters(struct parser *parser, const char *letters)
{
	if (letters[1] && pm_flag_tables_find(&parser->flags, letters))
		return pm_error_new(PM_EUSAGE, "there is no flag -%s; did you mean --%s?", letters,
				    letters);
	for (; *letters; letters++) {
		const struct pm_flag *flag = flags_by_letter(&parser->flags, *letters);
		if (!flag)
			return pm_error_new(PM_EUSAGE, "there is no flag -%c; --help lists them",
					    *letters);
		if (flag->argument)
			return apply(parser, flag, letters[1] ? letters + 1 : NULL);
		PM_TRY(apply(parser, flag, NULL));
	}
	return NULL;
}

struct pm_error *flags_parse(const struct pm_command *command, const char *const *words,
			     struct pm_settings *settings)
{
	struct parser parser = { flags_of(command), words, settings };
	for (bool takes_flags = true; *parser.words;) {
		const char *word = *parser.words++;
		if (!takes_flags || word[0] != '-' || !word[1]) {
			PM_TRY(pm_command_add_operand(command, settings, word));
			takes_flags &= command->operands != PM_OPERANDS_PROGRAM;
		} else if (pm_text_equal(word, "--")) {
			takes_flags = false;
		} else {
			PM_TRY(word[1] == '-' ? parse_long(&parser, word + 2) :
						parse_letters(&parser, word + 1));
		}
	}
	return NULL;
}
