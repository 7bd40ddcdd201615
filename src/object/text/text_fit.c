#include "object/text/text_fit.h"

#include "base/text.h"

#include <stdio.h>

/* A longer line is generated, and not worth searching for each of its many marks. */
#define MAX_LINE_BYTES 4096

struct tally {
	size_t tested;
	size_t failed;
	uint32_t first_failed_line;
};

static void count(struct tally *tally, const struct pm_file_mark *mark, bool fits)
{
	tally->tested++;
	if (!fits && !tally->failed++)
		tally->first_failed_line = mark->line;
}

static bool is_word_character(char c)
{
	return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/** Whether the word is the function's own name within @name, which may be mangled or qualified. */
static bool is_part_of(const char *word, size_t length, const char *name)
{
	char counted[256];
	int digits = snprintf(counted, sizeof(counted), "%zu%.*s", length, (int)length, word) -
		     (int)length;
	const char *last = strrchr(name, '.');
	return name[0] == '_' && strstr(name, counted) ?
		       true :
		       strcasecmp(last ? last + 1 : name, counted + digits) == 0;
}

static bool declares(const char *line, const char *name)
{
	for (const char *word = line; *word;) {
		size_t length = 0;
		while (is_word_character(word[length]))
			length++;
		if (length && is_part_of(word, length, name))
			return true;
		word += PM_MAX(length, 1);
	}
	return false;
}

static bool starts_token(const char *line, size_t length, uint32_t column)
{
	if (column > length)
		return false;
	const char *at = line + column - 1;
	return *at != ' ' && *at != '\t' &&
	       !(column > 1 && is_word_character(at[0]) && is_word_character(at[-1]));
}

/** Compilers differ in whether they count bytes or characters. */
static bool is_ascii(const char *line)
{
	while (*line && !(*line & 0x80))
		line++;
	return !*line;
}

/** Elsewhere a column may be the end of a token, or count in a file that was generated. */
static bool has_token_columns(const char *path)
{
	static const char *const endings[] = { ".c",  ".h",   ".cc",  ".cpp", ".cxx", ".C",
					       ".hh", ".hpp", ".hxx", ".tcc", ".inl", ".ipp" };
	for (size_t i = 0; i < PM_COUNTOF(endings); i++) {
		if (pm_text_ends_with(path, endings[i]))
			return true;
	}
	return !strchr(pm_text_base_name(path), '.');
}

uint32_t pm_text_first_misfit(const struct pm_source_file *file, const struct pm_file_facts *facts,
			      const char *path)
{
	struct tally columns = { 0 };
	struct tally lines = { 0 };
	struct tally names = { 0 };
	bool tests_columns = has_token_columns(path);
	PM_VECTOR_EACH(mark, &facts->marks) {
		if (mark->line > file->line_count) {
			count(&lines, mark, false);
			continue;
		}
		const char *line = file->lines[mark->line - 1];
		size_t length = strnlen(line, MAX_LINE_BYTES);
		if (length == MAX_LINE_BYTES)
			continue;
		if (mark->name)
			count(&names, mark, declares(line, mark->name));
		else if (mark->column && tests_columns && is_ascii(line))
			count(&columns, mark, starts_token(line, length, mark->column));
		else
			count(&lines, mark, line[strspn(line, " \t")] != '\0');
	}
	if (columns.failed || lines.failed)
		return columns.failed ? columns.first_failed_line : lines.first_failed_line;
	/* Macros, operators and lambdas declare functions without naming them. */
	bool lacks_names = !columns.tested && names.tested > 2 && names.failed == names.tested;
	return lacks_names ? names.first_failed_line : 0;
}
