#include "cli/messages.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "os/clock.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DRAW_MS 500
#define REDRAW_MS 100
#define BAR_WIDTH 30

/* A process has one terminal, so it has one bar. */
static struct {
	uint64_t next_draw_ms;
	bool is_drawn;
} bar;

static void print(const struct pm_buffer *text)
{
	/* When standard error fails there is nowhere left to say so. */
	pm_error_free(pm_file_write(STDERR_FILENO, text->data, text->size));
}

static void erase_bar(struct pm_buffer *text)
{
	if (bar.is_drawn)
		pm_buffer_text(text, "\r\033[K");
	bar.is_drawn = false;
}

static void draw_bar(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
	const struct invocation *invocation = context;
	const char *output = invocation->settings.output;
	bool prints_results = !output || pm_text_equal(output, "-");
	if (pm_monotonic_ms() < bar.next_draw_ms || (prints_results && isatty(STDOUT_FILENO)))
		return;
	bar.next_draw_ms = pm_monotonic_ms() + REDRAW_MS;
	PM_SCOPED(pm_buffer) text = { 0 };
	erase_bar(&text);
	if (total_bytes) {
		double share = PM_MIN((double)done_bytes / (double)total_bytes, 1.0);
		size_t filled = (size_t)(share * BAR_WIDTH);
		pm_buffer_char(&text, '[');
		pm_buffer_fill(&text, '#', filled);
		pm_buffer_fill(&text, ' ', BAR_WIDTH - filled);
		pm_buffer_printf(&text, "] %3.0f%%  ", 100 * share);
	}
	pm_buffer_printf(&text, "%.0f MB read", (double)done_bytes / 1e6);
	print(&text);
	bar.is_drawn = true;
}

pm_progress_function *messages_start_progress(const struct invocation *invocation)
{
	bar.next_draw_ms = pm_monotonic_ms() + FIRST_DRAW_MS;
	return isatty(STDERR_FILENO) && !invocation->settings.is_quiet ? draw_bar : NULL;
}

static void put_notes(const struct invocation *invocation, enum pm_note_level level,
		      struct pm_buffer *text)
{
	char prefix[64];
	snprintf(prefix, sizeof(prefix), "%s: %s", invocation->name,
		 level <= PM_NOTE_WARNING ? "warning: " : "");
	pm_notes_render(invocation->notes, level, prefix, invocation->settings.is_verbose, text);
}

void messages_print_notes(const struct invocation *invocation, enum pm_note_level last)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	erase_bar(&text);
	if (invocation->settings.is_verbose)
		put_notes(invocation, PM_NOTE_DETAIL, &text);
	for (enum pm_note_level level = PM_NOTE_DAMAGE;
	     level <= last && !invocation->settings.is_quiet; level++)
		put_notes(invocation, level, &text);
	print(&text);
	pm_notes_clear(invocation->notes);
}

/** For programs that run perfmill, and must not depend on how a message is worded. */
static void put_error_as_json(const struct pm_error *error, struct pm_buffer *text)
{
	static const char *const codes[] = {
		[PM_ENOMEM] = "nomem",	   [PM_ESYSTEM] = "system",
		[PM_ECORRUPT] = "corrupt", [PM_EUNSUPPORTED] = "unsupported",
		[PM_ELIMIT] = "limit",	   [PM_EEMPTY] = "empty",
		[PM_EUSAGE] = "usage",	   [PM_EREFUSED] = "refused",
	};
	struct pm_json json = { text, PM_JSON_ONE_LINE };
	pm_json_open(&json, NULL, '{');
	pm_json_string(&json, "code", codes[pm_error_code(error)]);
	pm_json_string(&json, "input", pm_error_input(error));
	pm_json_string(&json, "message", pm_error_message(error));
	pm_json_close(&json, '}');
}

void messages_print_error(const struct invocation *invocation, const struct pm_error *error)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	erase_bar(&text);
	if (invocation->settings.is_verbose)
		messages_print_notes(invocation, PM_NOTE_SUMMARY);
	else if (invocation->settings.is_strict)
		put_notes(invocation, PM_NOTE_DAMAGE, &text);
	const char *format = getenv("PERFMILL_ERROR_FORMAT");
	if (format && pm_text_equal(format, "json")) {
		put_error_as_json(error, &text);
	} else {
		pm_buffer_printf(&text, "%s: error: ", invocation->name);
		pm_text_put_printable(&text, pm_error_message(error));
	}
	pm_buffer_char(&text, '\n');
	if (text.failed)
		fprintf(stderr, "%s: error: out of memory\n", invocation->name);
	else
		print(&text);
}
