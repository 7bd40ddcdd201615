#include "base/notes.h"

#include "base/interner.h"
#include "base/text.h"

#include <pthread.h>

#define ITEMS_SHOWN 3

struct note {
	enum pm_note_level level;
	const char *text;
	uint64_t count;
	struct pm_interner items;
};

struct pm_notes {
	pthread_mutex_t lock;
	struct pm_interner texts;
	PM_VECTOR(struct note) lines; /* by id in `texts` */
};

struct pm_error *pm_notes_new(struct pm_notes **out)
{
	struct pm_notes *notes = calloc(1, sizeof(*notes));
	PM_TRY_ALLOC(notes);
	pthread_mutex_init(&notes->lock, NULL);
	*out = notes;
	return NULL;
}

void pm_notes_clear(struct pm_notes *notes)
{
	if (!notes)
		return;
	pthread_mutex_lock(&notes->lock);
	PM_VECTOR_EACH(note, &notes->lines)
		pm_interner_fini(&note->items);
	PM_VECTOR_FINI(&notes->lines);
	pm_interner_fini(&notes->texts);
	pthread_mutex_unlock(&notes->lock);
}

void pm_notes_free(struct pm_notes *notes)
{
	if (!notes)
		return;
	pm_notes_clear(notes);
	pthread_mutex_destroy(&notes->lock);
	free(notes);
}

static struct pm_error *add_locked(struct pm_notes *notes, enum pm_note_level level,
				   const char *text, uint64_t count, const char *item)
{
	uint32_t id;
	PM_TRY(PM_VECTOR_RESERVE(&notes->lines, notes->lines.count + 1));
	PM_TRY(pm_interner_add_string(&notes->texts, text, &id));
	if (id == notes->lines.count)
		notes->lines.items[notes->lines.count++] =
			(struct note){ .level = level,
				       .text = pm_interner_string(&notes->texts, id) };
	struct note *note = &notes->lines.items[id];
	note->level = PM_MIN(note->level, level); /* the gravest, whichever input came first */
	note->count = pm_saturating_add(note->count, count);
	if (item) {
		PM_TRY(pm_interner_add_string(&note->items, item, &id));
		note->count = pm_interner_count(&note->items);
	}
	return NULL;
}

/** With @heading, the formatted text is an item of it; without, it is the line itself. */
PM_PRINTF(5, 0)
static void add(struct pm_notes *notes, enum pm_note_level level, uint64_t count,
		const char *heading, const char *format, va_list arguments)
{
	if (!notes || !count)
		return;
	PM_SCOPED(pm_buffer) buffer = { 0 };
	pm_buffer_vprintf(&buffer, format, arguments);
	const char *text = pm_buffer_string(&buffer);
	pthread_mutex_lock(&notes->lock);
	/* Without memory for a note, the job's own next allocation reports the shortage. */
	pm_error_free(
		add_locked(notes, level, heading ? heading : text, count, heading ? text : NULL));
	pthread_mutex_unlock(&notes->lock);
}

void pm_notes_add(struct pm_notes *notes, enum pm_note_level level, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add(notes, level, 1, NULL, format, arguments);
	va_end(arguments);
}

void pm_notes_count(struct pm_notes *notes, enum pm_note_level level, uint64_t count,
		    const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add(notes, level, count, NULL, format, arguments);
	va_end(arguments);
}

void pm_notes_item(struct pm_notes *notes, enum pm_note_level level, const char *heading,
		   const char *item_format, ...)
{
	va_list arguments;
	va_start(arguments, item_format);
	add(notes, level, 1, heading, item_format, arguments);
	va_end(arguments);
}

static void put_text(struct pm_buffer *line, const struct note *note)
{
	for (const char *text = note->text; *text;) {
		if (pm_text_skip(&text, "{count}"))
			pm_buffer_decimal(line, note->count, 0, ' ');
		else if (pm_text_skip(&text, "{s}"))
			pm_buffer_text(line, pm_text_plural(note->count));
		else
			pm_buffer_char(line, *text++);
	}
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(((const struct pm_interned *)a)->bytes,
		      ((const struct pm_interned *)b)->bytes);
}

static void put_items(struct pm_buffer *line, const struct pm_interner *items, bool all_items)
{
	size_t count = pm_interner_count(items);
	PM_AUTO_FREE struct pm_interned *sorted = count ? calloc(count, sizeof(*sorted)) : NULL;
	if (!sorted)
		return;
	memcpy(sorted, items->keys.items, count * sizeof(*sorted));
	pm_sort(sorted, count, sizeof(*sorted), compare_items);
	size_t shown = all_items ? count : PM_MIN(count, ITEMS_SHOWN);
	for (size_t i = 0; i < shown; i++) {
		pm_buffer_text(line, i ? ", " : ": ");
		pm_buffer_text(line, sorted[i].bytes);
	}
	if (shown < count)
		pm_buffer_printf(line, " and %zu more (-v lists all)", count - shown);
}

static int compare_notes(const void *a, const void *b)
{
	return strcmp((*(const struct note *const *)a)->text,
		      (*(const struct note *const *)b)->text);
}

void pm_notes_visit(struct pm_notes *notes, enum pm_note_level level, bool all_items,
		    pm_note_visitor *visit, void *context)
{
	if (!notes)
		return;
	pthread_mutex_lock(&notes->lock);
	PM_AUTO_FREE PM_VECTOR(const struct note *) chosen = { 0 };
	PM_VECTOR_EACH(note, &notes->lines) {
		if (note->level == level)
			pm_error_free(PM_VECTOR_PUSH(&chosen, note));
	}
	if (level != PM_NOTE_SUMMARY)
		PM_VECTOR_SORT(&chosen, compare_notes);
	PM_VECTOR_EACH(note, &chosen) {
		PM_SCOPED(pm_buffer) line = { 0 };
		put_text(&line, *note);
		put_items(&line, &(*note)->items, all_items);
		PM_SCOPED(pm_buffer) printable = { 0 };
		pm_text_put_printable(&printable, pm_buffer_string(&line));
		visit(context, level, pm_buffer_string(&printable));
	}
	pthread_mutex_unlock(&notes->lock);
}

struct rendering {
	const char *prefix;
	struct pm_buffer *out;
};

static void render_line(void *context, enum pm_note_level level PM_UNUSED, const char *line)
{
	const struct rendering *rendering = context;
	pm_buffer_printf(rendering->out, "%s%s\n", rendering->prefix, line);
}

void pm_notes_render(struct pm_notes *notes, enum pm_note_level level, const char *prefix,
		     bool all_items, struct pm_buffer *out)
{
	pm_notes_visit(notes, level, all_items, render_line, &(struct rendering){ prefix, out });
}

bool pm_notes_has(struct pm_notes *notes, enum pm_note_level level)
{
	if (!notes)
		return false;
	bool found = false;
	pthread_mutex_lock(&notes->lock);
	PM_VECTOR_EACH(note, &notes->lines)
		found |= note->level == level;
	pthread_mutex_unlock(&notes->lock);
	return found;
}
