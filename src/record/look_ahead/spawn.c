#include "record/look_ahead/spawn.h"

#include "base/arena.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/own_library.h"
#include "record/look_ahead/inmate.h"

#include <spawn.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MOST_LOADER_WORDS 16

/** Where a dynamic loader was run by name, that is our executable, and needs its words again. */
static void repeat_loader_words(struct pm_buffer *text, char **words)
{
	if (getauxval(AT_BASE) || !pm_kernel_read(text, "/proc/self/cmdline"))
		return;
	char *all = (char *)pm_buffer_string(text);
	for (size_t at = 0, count = 0; at < text->size && count < MOST_LOADER_WORDS;
	     at += strlen(all + at) + 1)
		words[count++] = all + at;
}

static int spawn(const char *path, char **words, char **variables, int channel_fd, pid_t *out_pid)
{
	posix_spawn_file_actions_t files;
	int number = posix_spawn_file_actions_init(&files);
	if (number)
		return number;
	number = posix_spawn_file_actions_adddup2(&files, channel_fd, STDIN_FILENO);
	for (int fd = STDOUT_FILENO; !number && fd <= STDERR_FILENO; fd++)
		number = posix_spawn_file_actions_addclose(&files, fd);
	pid_t pid = 0;
	if (!number)
		number = posix_spawn(&pid, path, &files, NULL, words, variables);
	posix_spawn_file_actions_destroy(&files);
	*out_pid = number ? 0 : pid;
	return number;
}

struct pm_error *pm_spawn_sandbox(int channel_fd, pid_t *out_pid)
{
	PM_SCOPED(pm_arena) arena = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	char *words[MOST_LOADER_WORDS + 1] = { "perfmill-ahead" };
	const char *path = "/proc/self/exe";
	if (&pm_main_serves_as_sandbox)
		repeat_loader_words(&text, words);
	else
		PM_TRY(pm_installed_command_find(&arena, &path));
	char *variables[3] = { PM_INMATE_VARIABLE "=1" };
	for (char **variable = environ; variable && *variable; variable++) {
		if (pm_text_starts_with(*variable, "LD_LIBRARY_PATH="))
			variables[1] = *variable;
	}
	int number = spawn(path, words, variables, channel_fd, out_pid);
	return number ? pm_error_system(number, "cannot start %s to compute branches", path) : NULL;
}
