/*
 * What a job has to tell its user besides the result: each kind of thing once, with a count. The
 * library collects notes and the command prints them. Any thread may add; NULL discards.
 */
#ifndef PM_BASE_NOTES_H
#define PM_BASE_NOTES_H

#include "base/buffer.h"

enum pm_note_level {
	PM_NOTE_DAMAGE,	 /* input was lost or repaired; fatal under --strict */
	PM_NOTE_WARNING, /* the result is usable but less than the user may think */
	PM_NOTE_SUMMARY, /* what was made and what to do next; hidden by -q */
	PM_NOTE_DETAIL,	 /* shown by -v */
};

struct pm_notes;

struct pm_error *pm_notes_new(struct pm_notes **out);
void pm_notes_free(struct pm_notes *notes);
PM_DEFINE_AUTO(pm_notes, pm_notes_free)

/** Adds a line. The same text is kept once. */
void pm_notes_add(struct pm_notes *notes, enum pm_note_level level, const char *format, ...)
	PM_PRINTF(3, 4);

/**
 * Adds @count to the line with this text, in which "{count}" stands for the sum and "{s}" for its
 * plural ending: "skipped {count} record{s} of unknown type". Takes a lock: hot paths count
 * locally and call this once. A count of 0 adds nothing.
 */
void pm_notes_count(struct pm_notes *notes, enum pm_note_level level, uint64_t count,
		    const char *format, ...) PM_PRINTF(4, 5);

/**
 * Adds an item to the line @heading, which prints as "HEADING: first, second, third and 9 more".
 * In @heading, "{count}" is the number of distinct items. -v lists them all.
 */
void pm_notes_item(struct pm_notes *notes, enum pm_note_level level, const char *heading,
		   const char *item_format, ...) PM_PRINTF(4, 5);

typedef void pm_note_visitor(void *context, enum pm_note_level level, const char *line);

/**
 * Visits the lines of @level as printable text. Summaries keep the order in which they were added;
 * other lines are sorted, so that thread timing does not show. @visit must not add notes.
 */
void pm_notes_visit(struct pm_notes *notes, enum pm_note_level level, bool all_items,
		    pm_note_visitor *visit, void *context);
/** Appends those lines, each between @prefix and a newline. */
void pm_notes_render(struct pm_notes *notes, enum pm_note_level level, const char *prefix,
		     bool all_items, struct pm_buffer *out);
bool pm_notes_has(struct pm_notes *notes, enum pm_note_level level);
/** Forgets everything, for long-running commands that print as they go. */
void pm_notes_clear(struct pm_notes *notes);

#endif
