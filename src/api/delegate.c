#include "api/delegate.h"

#include "base/file.h"
#include "base/text.h"
#include "os/own_library.h"
#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#define READ_BYTES 4096

struct delegate {
	struct pm_client *client;
	const char *prefix; /* of each of its messages */
	pid_t pid;
	struct pm_buffer unfinished_line;
	struct pm_error *error;
};

static void delegate_fini(struct delegate *delegate)
{
	pm_buffer_fini(&delegate->unfinished_line);
	pm_error_free(delegate->error);
}

static struct pm_error *list_words(const struct pm_command *command, const char *const *settings,
				   struct pm_arena *arena, pm_string_list *out)
{
	const char *path = NULL;
	PM_TRY(pm_installed_command_find(arena, &path));
	PM_TRY(PM_VECTOR_PUSH(out, path));
	PM_TRY(PM_VECTOR_PUSH(out, command->name));
	for (; settings && *settings; settings++) {
		const char *flag = pm_arena_printf(arena, "--%s", *settings);
		PM_TRY_ALLOC(flag);
		PM_TRY(PM_VECTOR_PUSH(out, flag));
	}
	return PM_VECTOR_PUSH(out, NULL);
}

static struct pm_error *start(const pm_string_list *words, int messages_fd, pid_t *out)
{
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	int number = posix_spawn_file_actions_adddup2(&files, messages_fd, STDERR_FILENO);
	if (!number)
		number = posix_spawn(out, words->items[0], &files, NULL,
				     (char *const *)words->items, environ);
	posix_spawn_file_actions_destroy(&files);
	return number ? pm_error_system(number, "cannot run %s", words->items[0]) : NULL;
}

static void take_line(struct delegate *delegate, const char *line)
{
	bool is_message = pm_text_skip(&line, delegate->prefix);
	if (is_message && pm_text_skip(&line, "error: ")) {
		delegate->error =
			pm_error_first(delegate->error, pm_error_new(PM_ESYSTEM, "%s", line));
		return;
	}
	bool is_warning = !is_message || pm_text_skip(&line, "warning: ");
	pm_notes_add(delegate->client->frontend.notes,
		     is_warning ? PM_NOTE_WARNING : PM_NOTE_SUMMARY, "%s", line);
	pm_client_report(delegate->client);
}

/** False once the executable has closed its end. */
static bool take_messages(struct delegate *delegate, int messages_fd)
{
	struct pm_buffer *line = &delegate->unfinished_line;
	char bytes[READ_BYTES];
	ssize_t size = TEMP_FAILURE_RETRY(read(messages_fd, bytes, sizeof(bytes)));
	for (ssize_t i = 0; i < size; i++) {
		if (bytes[i] != '\n') {
			pm_buffer_char(line, bytes[i]);
			continue;
		}
		take_line(delegate, pm_buffer_string(line));
		line->size = 0;
	}
	return size > 0;
}

static void follow(struct delegate *delegate, int messages_fd)
{
	struct pollfd watches[] = { { messages_fd, POLLIN },
				    { *delegate->client->frontend.stop_fd, POLLIN } };
	while (TEMP_FAILURE_RETRY(poll(watches, PM_COUNTOF(watches), -1)) > 0) {
		if (watches[1].revents) {
			kill(delegate->pid, SIGTERM);
			watches[1].fd = -1;
		}
		if (watches[0].revents && !take_messages(delegate, messages_fd))
			return;
	}
}

struct pm_error *pm_client_delegate(struct pm_client *client, const struct pm_command *command,
				    const char *const *settings)
{
	struct pm_arena *arena = &client->settings.arena;
	PM_SCOPED(delegate) delegate = { .client = client };
	PM_AUTO_FREE pm_string_list words = { 0 };
	PM_TRY_ALLOC(delegate.prefix = pm_arena_printf(arena, "perfmill %s: ", command->name));
	PM_TRY(list_words(command, settings, arena, &words));
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return pm_error_system(errno, "cannot run %s", words.items[0]);
	PM_AUTO_CLOSE int ours = ends[0];
	PM_AUTO_CLOSE int theirs = ends[1];
	PM_TRY(start(&words, theirs, &delegate.pid));
	pm_file_close(&theirs);
	follow(&delegate, ours);
	int status = 0;
	pm_program_wait(delegate.pid, 0, &status);
	if (delegate.error || !status)
		return PM_MOVE(delegate.error);
	return pm_error_new(PM_ESYSTEM, "%s exited with status %d", words.items[0], status);
}
