/* Strings: comparing, parsing numbers, and writing untrusted names so that they stay text. */
#ifndef PM_BASE_TEXT_H
#define PM_BASE_TEXT_H

#include "base/buffer.h"

#define PM_REPLACEMENT_CHARACTER "\xef\xbf\xbd" /* U+FFFD */

static inline bool pm_text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool pm_text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/** Steps *@text past @prefix, if it starts with that. */
static inline bool pm_text_skip(const char **text, const char *prefix)
{
	bool is_there = pm_text_starts_with(*text, prefix);
	*text += is_there ? strlen(prefix) : 0;
	return is_there;
}

bool pm_text_ends_with(const char *text, const char *suffix);
/** What follows the last slash. */
const char *pm_text_base_name(const char *path);
/** "s" unless @count is 1. */
static inline const char *pm_text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/** Parses the whole of @text: decimal, or hexadecimal after "0x". No sign, no overflow. */
bool pm_text_parse_u64(const char *text, uint64_t *out);
/** Parses digits of @base (10 or 16) at *@text and steps past them. False if none, or too many. */
bool pm_text_scan_u64(const char **text, unsigned base, uint64_t *out);
/** Parses "12" or "12.345" seconds exactly at *@text and steps past it. */
bool pm_text_scan_seconds(const char **text, uint64_t *out_ns);

/** The edits (swaps of neighbours included) between two short words, for suggestions. */
unsigned pm_text_distance(const char *a, const char *b);

/** The length of the well-formed UTF-8 character at @text, or 0. */
size_t pm_text_utf8_length(const char *text);

/*
 * Below, a *control* is a character that acts on the text around it instead of showing: those that
 * terminals obey, line separators, and those that change the direction of writing.
 */

/** Appends @text with controls and broken UTF-8 as \xNN: safe in a line, a page or a terminal. */
void pm_text_put_printable(struct pm_buffer *buffer, const char *text);
/** Appends @text with "_" for controls, broken UTF-8 and what Windows or Linux keep for paths. */
void pm_text_put_file_name(struct pm_buffer *buffer, const char *text);
/**
 * For a string in a binary format, which another program will print: appends @text with broken
 * UTF-8 as U+FFFD, and with controls other than tabs and line feeds as \xNN.
 */
void pm_text_put_utf8(struct pm_buffer *buffer, const char *text);
/**
 * Appends @text as a quoted JSON string, which is also safe inside an HTML script element. Its
 * reader gets any controls back, so what a page will show must be made printable first.
 */
void pm_text_put_json(struct pm_buffer *buffer, const char *text);

#endif
