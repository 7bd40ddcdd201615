/*
 * The libFuzzer entry point of every target. It saves the input as the file $FUZZ_FILE and runs the
 * command lines of $FUZZ_COMMANDS, so each parser is reached just as a user's file reaches it.
 * targets.py lists the targets.
 */
#include "fuzzer.h"

#include "base/output.h"
#include "cli/command.h"
#include "cli/dispatch.h"
#include "format/digest/envelope.h"

#define MAX_WORDS 32

static struct pm_error *save(const uint8_t *data, size_t size)
{
	PM_SCOPED(pm_buffer) content = { 0 };
	pm_buffer_bytes(&content, data, size);
	if (!getenv("FUZZ_SEALS_DIGEST"))
		return pm_output_save(getenv("FUZZ_FILE"), 0, &content);
	/* No mutation would get past a digest's checksum. */
	PM_SCOPED(pm_buffer) sealed = { 0 };
	PM_TRY(pm_digest_seal(&content, &sealed));
	return pm_output_save(getenv("FUZZ_FILE"), 0, &sealed);
}

static int run(char *line)
{
	char *words[MAX_WORDS + 1] = { "perfmill" };
	int count = 1;
	while (line && count < MAX_WORDS)
		words[count++] = strsep(&line, " ");
	return dispatch(count, words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *commands = getenv("FUZZ_COMMANDS");
	PM_AUTO_FREE char *lines = commands && getenv("FUZZ_FILE") ? strdup(commands) : NULL;
	if (!lines || save(data, size))
		abort();
	bool is_usable = false;
	bool is_misused = false;
	for (char *rest = lines; rest;) {
		int status = run(strsep(&rest, "\n"));
		is_usable |= status == EXIT_USABLE;
		is_misused |= status == EXIT_BAD_USAGE;
	}
	/* A target whose own seeds are refused would never get far into its parser. */
	if (getenv("FUZZ_CHECKS_SEEDS") && (!is_usable || is_misused))
		abort();
	return 0;
}
