#include "cli/dispatch.h"

#include "base/text.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/manual.h"
#include "cli/messages.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

static const struct command *find_command(const struct command *const *table, const char *name)
{
	while (*table && !pm_text_equal((*table)->name, name))
		table++;
	return *table;
}

/** Commands of perf that perfmill leaves to it, and the nearest thing that it has. */
static const struct {
	const char *name;
	const char *nearest;
} perf_commands[] = {
	{ "stat", "perfmill samples events, and does not count them" },
	{ "top", "or run `perfmill record`, then `perfmill report`" },
	{ "list", "`perfmill record -e` takes its names, and --dry-run tries them" },
};

static struct pm_error *unknown_command(const char *name)
{
	for (size_t i = 0; i < PM_COUNTOF(perf_commands); i++) {
		if (pm_text_equal(name, perf_commands[i].name))
			return pm_error_new(PM_EUSAGE,
					    "'%s' is a command of perf: run `perf %s`; %s", name,
					    name, perf_commands[i].nearest);
	}
	struct suggestion suggestion = { .typed = name };
	for (const struct command *const *command = command_table; *command; command++)
		suggestion_consider(&suggestion, (*command)->name);
	suggestion_consider(&suggestion, "help");
	suggestion_consider(&suggestion, "--help");
	suggestion_consider(&suggestion, "--version");
	if (suggestion.best)
		return pm_error_new(PM_EUSAGE, "there is no %s '%s'; did you mean '%s'?",
				    name[0] == '-' ? "flag" : "command", name, suggestion.best);
	return pm_error_new(PM_EUSAGE, "there is no command '%s'; --help lists them", name);
}

static struct pm_error *run_command(struct invocation *invocation)
{
	if (invocation->command->operands != OPERANDS_UNPARSED) {
		PM_TRY(flags_parse(invocation));
		if (pm_job_has(invocation->job, "help"))
			return help_print(invocation);
		PM_TRY(pm_job_prepare(invocation->job));
	}
	messages_show_progress(invocation);
	return invocation->command->run(invocation);
}

static struct pm_error *select_command(struct invocation *invocation, const char *name)
{
	invocation->command = find_command(command_table, name);
	if (!invocation->command)
		return unknown_command(name);
	const char *full_name = pm_arena_printf(&invocation->job->arena, "perfmill %s", name);
	PM_TRY_ALLOC(full_name);
	invocation->name = full_name;
	return NULL;
}

/** `help [COMMAND]`, and for the build `help --man FILE [COMMAND]`. */
static struct pm_error *run_help(struct invocation *invocation)
{
	char **words = invocation->arguments;
	bool wants_manual = words[0] && words[1] && pm_text_equal(words[0], "--man");
	const char *name = words[wants_manual ? 2 : 0];
	if (name && (invocation->command = find_command(drop_in_table, name)))
		invocation->name = name;
	else if (name)
		PM_TRY(select_command(invocation, name));
	if (name && !wants_manual)
		return help_print(invocation);
	PM_SCOPED(pm_buffer) text = { 0 };
	if (wants_manual)
		manual_put_page(invocation, &text);
	else
		help_put_overview(&text);
	return pm_output_save(wants_manual ? words[1] : "-", 0, &text);
}

static struct pm_error *run_perfmill(struct invocation *invocation)
{
	if (!invocation->argument_count)
		return pm_error_new(PM_EUSAGE, "name a command, as in `perfmill convert perf.data "
					       "-o profile.pb.gz`; --help lists them");
	const char *word = *invocation->arguments++;
	invocation->argument_count--;
	if (pm_text_equal(word, "help") || pm_text_equal(word, "--help") ||
	    pm_text_equal(word, "-h"))
		return run_help(invocation);
	if (pm_text_equal(word, "--version")) {
		PM_SCOPED(pm_buffer) text = { 0 };
		pm_buffer_text(&text, "perfmill " PM_VERSION "\n");
		return pm_output_save("-", 0, &text);
	}
	PM_TRY(select_command(invocation, word));
	return run_command(invocation);
}

static bool has_lost_reader(const struct pm_error *error)
{
	struct pollfd output = { .fd = STDOUT_FILENO };
	return pm_error_code(error) == PM_ESYSTEM &&
	       strstr(pm_error_message(error), "standard output") && poll(&output, 1, 0) > 0 &&
	       (output.revents & (POLLERR | POLLHUP));
}

/**
 * A reader such as head leaves early, and that is no error to report. But the warnings hold for
 * what it took. Returns only if SIGPIPE was ignored or blocked by whoever started us.
 */
static void end_as_filters_do(const struct invocation *invocation)
{
	messages_print_warnings(invocation);
	if (signal(SIGPIPE, SIG_DFL) != SIG_IGN)
		raise(SIGPIPE);
	signal(SIGPIPE, SIG_IGN);
}

int dispatch(int argc, char **argv)
{
	if (argc < 1)
		return EXIT_BAD_USAGE;
	const struct command *drop_in = find_command(drop_in_table, pm_text_base_name(argv[0]));
	struct invocation invocation = {
		.command = drop_in,
		.name = drop_in ? drop_in->name : "perfmill",
		.arguments = argv + 1,
		.argument_count = argc - 1,
	};
	PM_AUTO(pm_error) error = pm_job_new(&invocation.job);
	PM_AUTO(pm_job) job = invocation.job;
	if (!error)
		error = drop_in ? run_command(&invocation) : run_perfmill(&invocation);
	if (!error) {
		messages_print_notes(&invocation);
		return invocation.exit_status;
	}
	if (job && has_lost_reader(error))
		end_as_filters_do(&invocation);
	messages_print_error(&invocation, error);
	if (invocation.exit_status)
		return invocation.exit_status;
	return pm_error_code(error) == PM_EUSAGE ? EXIT_BAD_USAGE : EXIT_NO_RESULT;
}
