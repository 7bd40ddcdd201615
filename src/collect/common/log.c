#include "collect/common/log.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#define RESERVED_BYTES (32 * PM_KIB)

static const char *const source_names[] = {
	[PM_LOG_SESSION] = "collection",  [PM_LOG_SAMPLES] = "recorder",
	[PM_LOG_PROBES] = "probes",	  [PM_LOG_JIT] = "JIT names",
	[PM_LOG_EVENTPIPE] = "EventPipe", [PM_LOG_LTTNG] = "LTTng",
};

static const char *const kind_names[] = {
	[PM_LOG_STEP] = "step",
	[PM_LOG_REASON] = "reason",
	[PM_LOG_FAILURE] = "failure",
};

struct pm_error *pm_log_create(int directory_fd, struct pm_log *out)
{
	int fd = openat(directory_fd, PM_LOG_NAME,
			O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	if (fd < 0)
		return pm_error_system(errno, "cannot create " PM_LOG_NAME);
	/* The log must be able to tell of a full disk. Not every file system can promise that. */
	(void)fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, RESERVED_BYTES);
	out->fd = fd;
	return NULL;
}

void pm_log_add(const struct pm_log *log, enum pm_log_source source, enum pm_log_kind kind,
		const char *format, ...)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	PM_SCOPED(pm_buffer) line = { 0 };
	pm_buffer_printf(&line, "%s: %s: ", kind_names[kind], source_names[source]);
	pm_text_put_printable(&line, pm_buffer_string(&text));
	pm_buffer_char(&line, '\n');
	/* There is nowhere to report that the log failed. */
	pm_error_free(pm_file_write(log->fd, line.data, line.size));
}

bool pm_log_failure(const struct pm_log *log, enum pm_log_source source, struct pm_error *error)
{
	if (!error)
		return false;
	pm_log_add(log, source, PM_LOG_FAILURE, "%s", pm_error_message(error));
	pm_error_free(error);
	return true;
}

/** The rest of the next line that starts with @prefix, or NULL. */
static const char *next_line(const char **text, const char *prefix, int *out_length)
{
	while (**text) {
		const char *line = *text;
		const char *end = strchrnul(line, '\n');
		*text = *end ? end + 1 : end;
		if (pm_text_starts_with(line, prefix)) {
			*out_length = (int)(end - line - (ptrdiff_t)strlen(prefix));
			return line + strlen(prefix);
		}
	}
	return NULL;
}

void pm_log_notes(const struct pm_log *log, enum pm_log_source source, struct pm_notes *notes)
{
	PM_SCOPED(pm_buffer) lines = { 0 };
	pm_notes_render(notes, PM_NOTE_DAMAGE, "", false, &lines);
	pm_notes_render(notes, PM_NOTE_WARNING, "", false, &lines);
	pm_notes_clear(notes);
	const char *text = pm_buffer_string(&lines);
	int length;
	for (const char *line; (line = next_line(&text, "", &length));)
		pm_log_add(log, source, PM_LOG_FAILURE, "%.*s", length, line);
}

void pm_log_put_reasons(const char *text, enum pm_log_source source, struct pm_buffer *out)
{
	char prefix[32];
	snprintf(prefix, sizeof(prefix), "%s: %s: ", kind_names[PM_LOG_REASON],
		 source_names[source]);
	const char *separator = "";
	int length;
	for (const char *line; (line = next_line(&text, prefix, &length)); separator = "; ")
		pm_buffer_printf(out, "%s%.*s", separator, length, line);
}

void pm_log_note_failures(const char *text, struct pm_notes *notes)
{
	char prefix[32];
	snprintf(prefix, sizeof(prefix), "%s: ", kind_names[PM_LOG_FAILURE]);
	int length;
	for (const char *line; (line = next_line(&text, prefix, &length));)
		pm_notes_add(notes, PM_NOTE_WARNING, "%.*s", length, line);
}

struct pm_error *pm_log_create_in_memory(struct pm_log *out)
{
	out->fd = memfd_create(PM_LOG_NAME, MFD_CLOEXEC);
	return out->fd < 0 ? pm_error_system(errno, "cannot create a log") : NULL;
}

void pm_log_close_into(struct pm_log *log, struct pm_notes *notes)
{
	char text[RESERVED_BYTES] = "";
	size_t size;
	pm_error_free(pm_file_read_at(log->fd, 0, text, sizeof(text) - 1, &size));
	pm_file_close(&log->fd);
	pm_log_note_failures(text, notes);
	for (enum pm_log_source source = 0; source < PM_COUNTOF(source_names); source++) {
		PM_SCOPED(pm_buffer) reasons = { 0 };
		pm_log_put_reasons(text, source, &reasons);
		if (reasons.size)
			pm_notes_add(notes, PM_NOTE_SUMMARY, "%s: %s", source_names[source],
				     pm_buffer_string(&reasons));
	}
}
