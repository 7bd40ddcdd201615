/*
 * name_samples RECORDING [COMMAND [SETTING...]]
 *
 * A user of the library. Prints the frames of each sample's innermost address, and then its
 * warnings. Runs the shell's COMMAND after the first sample.
 */
#include <perfmill/perfmill.h>

#include <stdio.h>
#include <stdlib.h>

static void print_message(void *context, enum pm_message_kind kind, const char *text)
{
	if (kind <= PM_MESSAGE_WARNING)
		fprintf(context, "%s\n", text);
}

int main(int argc, char **argv)
{
	const char *const *settings = argc > 3 ? (const char *const *)argv + 3 : NULL;
	const struct pm_options options = { sizeof(options), settings, print_message, stderr };
	const char *command = argc > 2 ? argv[2] : NULL;
	const struct pm_resolved_sample *sample;
	struct pm_samples *samples = NULL;
	struct pm_error *error = pm_samples_open(argv[1], &options, &samples);
	while (!error && !(error = pm_samples_next(samples, &sample)) && sample) {
		for (size_t i = 0; i < sample->frame_count; i++)
			printf("%s;", sample->frames[i]->function ?: "(null)");
		printf("\n");
		if (command && system(command) != 0) // NOLINT(cert-env33-c)
			return 2;
		command = NULL;
	}
	pm_samples_close(samples);
	if (error)
		fprintf(stderr, "%s\n", pm_error_message(error));
	pm_error_free(error);
	return error != NULL;
}
