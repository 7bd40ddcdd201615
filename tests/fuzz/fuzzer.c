/*
 * The libFuzzer entry point of every target. It saves the input as the file $FUZZ_FILE and runs the
 * command lines of $FUZZ_COMMANDS, so each parser is reached just as a user's file reaches it.
 * targets.py lists the targets.
 */
#include "fuzzer.h"

#include "base/file.h"
#include "base/output.h"
#include "cli/dispatch.h"
#include "cli/invocation.h"
#include "collect/dotnet/runtime_methods.h"
#include "collect/sdt/notes.h"
#include "format/digest/envelope.h"
#include "perfview/runtime_events.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_WORDS 32

/** In place, since replacing a file makes some file systems wait for the disk. */
static struct pm_error *overwrite(const struct pm_buffer *content)
{
	PM_AUTO_CLOSE int fd = open(getenv("FUZZ_FILE"), O_WRONLY | O_CREAT, 0600);
	PM_TRY(pm_file_write(fd, content->data, content->size));
	return ftruncate(fd, (off_t)content->size) ? pm_error_system(errno, "cannot truncate") :
						     NULL;
}

static struct pm_error *save(const uint8_t *data, size_t size)
{
	PM_SCOPED(pm_buffer) content = { 0 };
	pm_buffer_bytes(&content, data, size);
	if (!getenv("FUZZ_SEALS_DIGEST"))
		return overwrite(&content);
	/* No mutation would get past a digest's checksum. */
	PM_SCOPED(pm_buffer) sealed = { 0 };
	PM_TRY(pm_digest_seal(&content, &sealed));
	return overwrite(&sealed);
}

/* These two parsers are otherwise reached only while a live process is being traced. */

static struct pm_error *read_nettrace(const char *path)
{
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_zip_writer) zip = NULL;
	PM_AUTO(pm_ctf) ctf = NULL;
	PM_SCOPED(pm_buffer) map = { 0 };
	PM_TRY(pm_input_open(path, &input));
	PM_TRY(pm_output_open("/dev/null", 0, &output));
	PM_TRY(pm_zip_writer_new(output, 1, 0, &zip));
	PM_TRY(pm_ctf_new(zip, "64-bit", &ctf));
	struct pm_runtime_trace trace = { .comm = "app" };
	PM_TRY(pm_runtime_events_convert(input, ctf, &trace));
	input->position = 0;
	PM_TRY(pm_runtime_methods_put_map(input, true, &map));
	return trace.converted && map.size ? NULL : pm_error_new(PM_EEMPTY, "no events");
}

static struct pm_error *put_site(void *text, const struct pm_sdt_site *site)
{
	pm_sdt_put_arguments(site, text);
	return NULL;
}

static struct pm_error *read_sdt_notes(const char *path)
{
	PM_AUTO(pm_input) input = NULL;
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_input_open(path, &input));
	PM_TRY(pm_sdt_notes_read(input->fd, input->size, put_site, &text));
	return text.size ? NULL : pm_error_new(PM_EEMPTY, "no probes");
}

static int run(char *line)
{
	if (line[0] == '@') {
		PM_AUTO(pm_error) error =
			(strcmp(line, "@nettrace") == 0 ? read_nettrace :
							  read_sdt_notes)(getenv("FUZZ_FILE"));
		return error ? EXIT_NO_RESULT : EXIT_USABLE;
	}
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
