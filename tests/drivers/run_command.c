/*
 * run_command COMMAND [SETTING...] -- [OPERAND...] calls pm_run(), and prints its messages and its
 * status on standard error. With STOP_AT_INPUT set, it stops once standard input is readable.
 */
#include <perfmill/perfmill.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_message(void *context, enum pm_message_kind kind, const char *text)
{
	(void)context;
	if (kind != PM_MESSAGE_DETAIL)
		fprintf(stderr, "%s\n", text);
}

int main(int argc, char **argv)
{
	int end = 2;
	while (end < argc && strcmp(argv[end], "--") != 0)
		end++;
	if (end >= argc)
		return 2;
	argv[end] = NULL;
	const int input = 0;
	const struct pm_options options = { sizeof(options), (const char *const *)argv + 2,
					    print_message,
					    .stop_fd = getenv("STOP_AT_INPUT") ? &input : NULL };
	int status = -1;
	struct pm_error *error =
		pm_run(argv[1], (const char *const *)argv + end + 1, &options, &status);
	if (!error) {
		fprintf(stderr, "status %d\n", status);
		return 0;
	}
	fprintf(stderr, "error: %s\n", pm_error_message(error));
	pm_error_free(error);
	return 1;
}
