#include "cli/compat/autofdo/flags.h"

#include "base/lines.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/help.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define MAX_NAME_BYTES 80
#define MAX_FLAGFILE_DEPTH 8

static const struct autofdo_flag common_flags[] = {
	{ "flagfile", "", NULL, "a file with more flags, one on each line" },
	{ "undefok", "", NULL, "unknown flags to pass over, with commas between" },
	{ "strict", "false", "strict", "fail on damaged or incomplete input" },
	{ "verbose", "false", "verbose", "say more" },
	{ "quiet", "false", "quiet", "print nothing but errors" },
	{ "help", "false", NULL, "print this" },
	{ "version", "false", NULL, "print the version" },
	{ "logtostderr", "true", NULL, "messages always go to standard error" },
	{ "alsologtostderr", "true", NULL, "the same" },
	{ "colorlogtostderr", "false" },
	{ "logbufsecs", "" },
	{ "logtostdout", "false" },
	{ "log_dir", "" },
	{ "log_prefix", "true" },
	{ "minloglevel", "" },
	{ "stderrthreshold", "" },
	{ "v", "" },
	{ "vmodule", "" },
	{ 0 },
};

static const struct autofdo_flag *table_at(const struct autofdo_arguments *arguments, size_t index)
{
	return index < MAX_AUTOFDO_TABLES ? arguments->tables[index] : common_flags;
}

#define EACH_FLAG(flag, arguments)                                                  \
	for (size_t table_ = 0; table_ <= MAX_AUTOFDO_TABLES; table_++)             \
		for (const struct autofdo_flag *flag = table_at(arguments, table_); \
		     flag && flag->name; flag++)

static const struct autofdo_flag *find_flag(const struct autofdo_arguments *arguments,
					    const char *name)
{
	EACH_FLAG(flag, arguments)
	{
		if (pm_text_equal(flag->name, name))
			return flag;
	}
	return NULL;
}

static bool is_switch(const struct autofdo_flag *flag)
{
	return pm_text_equal(flag->fallback, "true") || pm_text_equal(flag->fallback, "false");
}

/** Values as given are kept among the job's settings, under names that no setting has. */
struct key {
	char text[MAX_NAME_BYTES + 2];
};

static struct key key_of(const char *name)
{
	struct key key;
	snprintf(key.text, sizeof(key.text), "-%s", name);
	return key;
}

bool autofdo_was_given(const struct autofdo_arguments *arguments, const char *name)
{
	return pm_job_has(arguments->invocation->job, key_of(name).text);
}

const char *autofdo_text(const struct autofdo_arguments *arguments, const char *name)
{
	const struct autofdo_flag *flag = find_flag(arguments, name);
	return pm_job_text(arguments->invocation->job, key_of(name).text,
			   flag ? flag->fallback : "");
}

bool autofdo_switch(const struct autofdo_arguments *arguments, const char *name)
{
	return pm_text_equal(autofdo_text(arguments, name), "true");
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
	for (size_t length; *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (length == strlen(name) && memcmp(list, name, length) == 0)
			return true;
	}
	return false;
}

static struct pm_error *take_words(struct autofdo_arguments *arguments, const char *const *words,
				   unsigned depth);

static struct pm_error *take_flagfile(struct autofdo_arguments *arguments, const char *path,
				      unsigned depth)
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
			PM_TRY(take_words(arguments, words, depth + 1));
	}
}

/** Takes the flag at *@words, and steps onto its value if that is the next word. */
static struct pm_error *take_flag(struct autofdo_arguments *arguments, const char *const **words,
				  unsigned depth)
{
	struct pm_job *job = arguments->invocation->job;
	const char *word = **words + 1 + ((**words)[1] == '-');
	size_t length = strcspn(word, "=");
	const char *value = word[length] ? word + length + 1 : NULL;
	const char *next = (*words)[1];
	char name[MAX_NAME_BYTES];
	snprintf(name, sizeof(name), "%.*s", (int)PM_MIN(length, sizeof(name) - 1), word);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	bool is_help = pm_text_equal(name, "h") || pm_text_starts_with(name, "help");
	const struct autofdo_flag *flag = find_flag(arguments, is_help ? "help" : name);
	if (!flag && !value && pm_text_starts_with(name, "no")) {
		flag = find_flag(arguments, name + 2);
		if (flag && is_switch(flag))
			return pm_job_set(job, key_of(flag->name).text, "false");
		flag = NULL;
	}
	if (!flag)
		return pm_job_set(job, "unknown-flag", name);
	if (is_switch(flag)) {
		/* autofdo would take "-use_lbr 0" as true, which nobody means. */
		if (!value && truth_of(next) &&
		    !(arguments->takes_operands && access(next, F_OK) == 0))
			value = *++*words;
		if (value && !truth_of(value))
			return pm_error_new(PM_EUSAGE, "--%s is true or false, not '%s'", name,
					    value);
		return pm_job_set(job, key_of(flag->name).text, value ? truth_of(value) : "true");
	}
	if (!value && !next)
		return pm_error_new(PM_EUSAGE, "--%s needs a value", name);
	value = value ? value : *++*words;
	if (pm_text_equal(name, "flagfile"))
		return take_flagfile(arguments, value, depth);
	return pm_job_set(job, key_of(name).text, value);
}

static struct pm_error *take_words(struct autofdo_arguments *arguments, const char *const *words,
				   unsigned depth)
{
	for (bool takes_flags = true; *words; words++) {
		if (takes_flags && pm_text_equal(*words, "--"))
			takes_flags = false;
		else if (takes_flags && (*words)[0] == '-' && (*words)[1])
			PM_TRY(take_flag(arguments, &words, depth));
		else
			PM_TRY(pm_job_add_input(arguments->invocation->job, *words, 1));
	}
	return NULL;
}

static struct pm_error *check_words(const struct autofdo_arguments *arguments)
{
	const struct pm_job *job = arguments->invocation->job;
	PM_VECTOR_EACH(setting, &job->settings) {
		if (!pm_text_equal(setting->name, "unknown-flag") ||
		    is_listed(autofdo_text(arguments, "undefok"), setting->value))
			continue;
		struct suggestion suggestion = { .typed = setting->value };
		EACH_FLAG(flag, arguments)
		suggestion_consider(&suggestion, flag->name);
		if (suggestion.best)
			return pm_error_new(PM_EUSAGE, "there is no flag --%s; did you mean --%s?",
					    setting->value, suggestion.best);
		return pm_error_new(PM_EUSAGE, "there is no flag --%s; --help lists them",
				    setting->value);
	}
	if (job->inputs.count && !arguments->takes_operands)
		return pm_error_new(PM_EUSAGE, "'%s' belongs to no flag; --help lists them",
				    job->inputs.items[0].path);
	return NULL;
}

void autofdo_put_flags(const struct autofdo_arguments *arguments, struct pm_buffer *out)
{
	pm_buffer_text(out, "\nFlags:\n");
	EACH_FLAG(flag, arguments)
	{
		if (flag->help)
			pm_buffer_printf(out, "  --%s=%s\n      %s\n", flag->name, flag->fallback,
					 flag->help);
	}
	pm_buffer_text(out, "\nAccepted, with no effect:\n");
	EACH_FLAG(flag, arguments)
	{
		if (!flag->help)
			pm_buffer_printf(out, "  --%s\n", flag->name);
	}
}

/** A setting that was made counts as asked for. Only the default file names differ from ours. */
static bool changes_setting(const struct autofdo_flag *flag, const char *value)
{
	if (!flag->setting || !*value)
		return false;
	return !pm_text_equal(value, flag->fallback) || pm_text_equal(flag->setting, "binary") ||
	       pm_text_equal(flag->setting, "output");
}

struct pm_error *autofdo_parse(struct invocation *invocation, struct autofdo_arguments *arguments)
{
	struct pm_job *job = invocation->job;
	arguments->invocation = invocation;
	PM_TRY(take_words(arguments, (const char *const *)invocation->arguments, 0));
	arguments->is_done =
		autofdo_switch(arguments, "help") || autofdo_switch(arguments, "version");
	if (autofdo_switch(arguments, "help"))
		return help_print(invocation);
	if (arguments->is_done)
		return help_print_version(invocation);
	PM_TRY(check_words(arguments));
	EACH_FLAG(flag, arguments)
	{
		const char *value = autofdo_text(arguments, flag->name);
		if (!flag->help && autofdo_was_given(arguments, flag->name))
			pm_notes_item(job->notes, PM_NOTE_WARNING,
				      "these flags have no effect here", "--%s", flag->name);
		if (changes_setting(flag, value))
			PM_TRY(pm_job_set(job, flag->setting, is_switch(flag) ? "" : value));
	}
	return NULL;
}
