#include "cli/compat/autofdo/flags.h"

#include "base/lines.h"
#include "base/text.h"
#include "cli/flags.h"

#include <strings.h>
#include <unistd.h>

#define MAX_FLAGFILE_DEPTH 8

PM_DEFINE_OPTIONS(autofdo_options, NULL);

static const struct pm_flag common_flags[] = {
	{ "flagfile", 0, "", "a file with more flags, one on each line" },
	{ "undefok", 0, "", "unknown flags to pass over, with commas between" },
	{ "strict", 0, "false", "fail on damaged or incomplete input",
	  PM_AS_SWITCH(pm_settings, is_strict) },
	{ "verbose", 0, "false", "say more", PM_AS_SWITCH(pm_settings, is_verbose) },
	{ "quiet", 0, "false", "print nothing but errors", PM_AS_SWITCH(pm_settings, is_quiet) },
	{ "help", 0, "false", "print this" },
	{ "version", 0, "false", "print the version" },
	{ "logtostderr", 0, "true", "messages always go to standard error" },
	{ "alsologtostderr", 0, "true", "the same" },
	{ "colorlogtostderr", 0, "false" },
	{ "logbufsecs", 0, "" },
	{ "logtostdout", 0, "false" },
	{ "log_dir", 0, "" },
	{ "log_prefix", 0, "true" },
	{ "minloglevel", 0, "" },
	{ "stderrthreshold", 0, "" },
	{ "v", 0, "" },
	{ "vmodule", 0, "" },
	{ 0 },
};

/** Only a flag's last value counts, so all are gathered before any is applied. */
struct parser {
	struct pm_flag_tables flags;
	struct pm_settings *settings;
	bool takes_operands;
	PM_VECTOR(struct given_value {
		const struct pm_flag *flag; /* NULL for one that is not known */
		const char *text;	    /* then its name */
	}) values;
};

static struct pm_flag_tables tables_of(const struct pm_command *command)
{
	struct pm_flag_tables flags = { 0 };
	for (size_t i = 0; i < PM_COUNTOF(command->flags); i++)
		pm_flag_tables_add(&flags, command->flags[i]);
	pm_flag_tables_add(&flags, common_flags);
	return flags;
}

static bool is_switch(const struct pm_flag *flag)
{
	return pm_text_equal(flag->argument, "true") || pm_text_equal(flag->argument, "false");
}

/** The last value that was given, or NULL. */
static const char *value_of(const struct parser *parser, const struct pm_flag *flag)
{
	const char *text = NULL;
	PM_VECTOR_EACH(value, &parser->values)
		text = value->flag == flag ? value->text : text;
	return text;
}

static bool is_on(const struct parser *parser, const char *name)
{
	const char *text = value_of(parser, pm_flag_find(common_flags, name));
	return text && pm_text_equal(text, "true");
}

static struct pm_error *keep(struct parser *parser, const struct pm_flag *flag, const char *text)
{
	struct given_value value = { flag, pm_arena_string(&parser->settings->arena, text) };
	PM_TRY_ALLOC(value.text);
	return PM_SETTINGS_PUSH(parser->settings, &parser->values, value);
}

/** "true", "false", or NULL for any other word. */
static const char *truth_of(const char *word)
{
	static const char *const words[] = { "false", "true", "0", "1", "no",
					     "yes",   "f",    "t", "n", "y" };
	for (size_t i = 0; word && i < PM_COUNTOF(words); i++) {
		if (strcasecmp(word, words[i]) == 0)
			return words[i % 2];
	}
	return NULL;
}

static bool is_listed(const char *list, const char *name)
{
	for (size_t length; list && *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (length == strlen(name) && memcmp(list, name, length) == 0)
			return true;
	}
	return false;
}

static struct pm_error *take_words(struct parser *parser, const char *const *words, unsigned depth);

static struct pm_error *take_flagfile(struct parser *parser, const char *path, unsigned depth)
{
	if (depth == MAX_FLAGFILE_DEPTH)
		return pm_error_new(PM_EUSAGE, "flag files name each other in a circle");
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	PM_SCOPED(pm_lines) lines = { .input = input };
	for (;;) {
		char *line;
		PM_TRY(pm_error_wrap(pm_lines_next(&lines, &line), "%s", path));
		if (!line)
			return NULL;
		const char *words[] = { line + strspn(line, " \t"), NULL };
		if (*words[0] && *words[0] != '#')
			PM_TRY(take_words(parser, words, depth + 1));
	}
}

/** Takes the flag at *@words, and steps onto its value if that is the next word. */
static struct pm_error *take_flag(struct parser *parser, const char *const **words, unsigned depth)
{
	const char *word = **words + 1 + ((**words)[1] == '-');
	size_t length = strcspn(word, "=");
	const char *value = word[length] ? word + length + 1 : NULL;
	const char *next = (*words)[1];
	PM_AUTO_FREE char *name = strndup(word, length);
	PM_TRY_ALLOC(name);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	bool is_help = pm_text_equal(name, "h") || pm_text_starts_with(name, "help");
	const struct pm_flag *flag = pm_flag_tables_find(&parser->flags, is_help ? "help" : name);
	if (!flag && !value && pm_text_starts_with(name, "no")) {
		const struct pm_flag *negated = pm_flag_tables_find(&parser->flags, name + 2);
		if (negated && is_switch(negated))
			return keep(parser, negated, "false");
	}
	if (!flag)
		return keep(parser, NULL, name);
	if (is_switch(flag)) {
		/* autofdo would take "-use_lbr 0" as true, which nobody means. */
		if (!value && truth_of(next) &&
		    !(parser->takes_operands && access(next, F_OK) == 0))
			value = *++*words;
		if (value && !truth_of(value))
			return pm_error_new(PM_EUSAGE, "--%s is true or false, not '%s'", name,
					    value);
		return keep(parser, flag, value ? truth_of(value) : "true");
	}
	if (!value && !next)
		return pm_error_new(PM_EUSAGE, "--%s needs a value", name);
	value = value ? value : *++*words;
	return pm_text_equal(name, "flagfile") ? take_flagfile(parser, value, depth) :
						 keep(parser, flag, value);
}

static struct pm_error *take_words(struct parser *parser, const char *const *words, unsigned depth)
{
	for (bool takes_flags = true; *words; words++) {
		if (takes_flags && pm_text_equal(*words, "--"))
			takes_flags = false;
		else if (takes_flags && (*words)[0] == '-' && (*words)[1])
			PM_TRY(take_flag(parser, &words, depth));
		else
			PM_TRY(pm_settings_add_input(parser->settings, *words, 1));
	}
	return NULL;
}

static struct pm_error *check_words(const struct parser *parser)
{
	const char *allowed = value_of(parser, pm_flag_find(common_flags, "undefok"));
	PM_VECTOR_EACH(value, &parser->values) {
		if (!value->flag && !is_listed(allowed, value->text))
			return flags_unknown(&parser->flags, value->text);
	}
	if (parser->settings->inputs.count && !parser->takes_operands)
		return pm_error_new(PM_EUSAGE, "'%s' belongs to no flag; --help lists them",
				    parser->settings->inputs.items[0].path);
	return NULL;
}

/**
 * The options of our formats already have autofdo's defaults, so there a default is passed over:
 * it would count as something that the user asked for. File names and the like are applied.
 */
static struct pm_error *apply(struct pm_settings *settings, const struct pm_flag *flag,
			      const char *given)
{
	const char *text = given ? given : flag->argument;
	bool is_default = pm_text_equal(text, flag->argument);
	bool is_own = flag->option.type == &autofdo_options_type;
	bool takes_default = !is_switch(flag) && (is_own || flag->option.type == &pm_settings_type);
	if ((!*text && !is_own) || (is_default && !takes_default))
		return NULL;
	return given ? pm_settings_apply(settings, flag, text) :
		       pm_settings_preset(settings, flag, text);
}

static struct pm_error *parse(struct invocation *invocation)
{
	struct parser parser = { tables_of(invocation->command), &invocation->settings,
				 invocation->command->operands != PM_OPERANDS_NONE };
	PM_TRY(take_words(&parser, invocation->arguments, 0));
	parser.settings->wants_help = is_on(&parser, "help");
	parser.settings->wants_version = is_on(&parser, "version");
	if (parser.settings->wants_help || parser.settings->wants_version)
		return NULL;
	PM_TRY(check_words(&parser));
	PM_FLAGS_EACH(flag, &parser.flags) {
		const char *given = value_of(&parser, flag);
		if (given && !flag->help)
			pm_notes_item(invocation->notes, PM_NOTE_WARNING,
				      "these flags have no effect here", "--%s", flag->name);
		PM_TRY(apply(parser.settings, flag, given));
	}
	return NULL;
}

static void put_flags(const struct pm_command *command, struct pm_buffer *out)
{
	const struct pm_flag_tables flags = tables_of(command);
	pm_buffer_text(out, "\nFlags:\n");
	PM_FLAGS_EACH(flag, &flags) {
		if (flag->help)
			pm_buffer_printf(out, "  --%s=%s\n      %s\n", flag->name, flag->argument,
					 flag->help);
	}
	pm_buffer_text(out, "\nAccepted, with no effect:\n");
	PM_FLAGS_EACH(flag, &flags) {
		if (!flag->help)
			pm_buffer_printf(out, "  --%s\n", flag->name);
	}
}

const struct syntax autofdo_syntax = { parse, put_flags };
