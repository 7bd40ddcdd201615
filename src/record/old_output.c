#include "record/old_output.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/reader.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define MOST_OLD_FILES 100

static bool starts_with(const char *path, const char *magic)
{
	PM_AUTO_CLOSE int fd = -1;
	char head[16] = "";
	size_t size;
	PM_AUTO(pm_error) error = pm_file_open_regular(path, &fd, NULL);
	if (!error)
		error = pm_file_read(fd, head, sizeof(head) - 1, &size);
	return !error && pm_text_starts_with(head, magic);
}

static bool has_contents(const char *path, struct stat *out)
{
	return !pm_text_equal(path, "-") && !pm_text_equal(path, "/dev/stdout") &&
	       stat(path, out) == 0 && S_ISREG(out->st_mode) && out->st_size;
}

struct pm_error *pm_old_output_check(const char *path, char *const *command)
{
	struct stat old;
	if (!has_contents(path, &old))
		return NULL;
	if (starts_with(path, ELFMAG) || starts_with(path, "#!"))
		return pm_error_new(PM_EUSAGE, "%s is a program; give -o another name", path);
	for (; command && *command; command++) {
		struct stat word;
		if (stat(*command, &word) == 0 && word.st_dev == old.st_dev &&
		    word.st_ino == old.st_ino)
			return pm_error_new(PM_EUSAGE, "the command uses %s; give -o another name",
					    path);
	}
	return NULL;
}

/** Only our own whole recordings count as empty: others may hold data that we cannot see. */
static struct pm_error *check_empty(const char *path, bool *out_is_empty)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	PM_AUTO(pm_notes) notes = NULL;
	PM_TRY(pm_notes_new(&notes));
	const struct pm_reader_options options = { .file_order = true, .notes = notes };
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_reader_open(input, &options, &reader));
	const struct pm_header *header = pm_reader_header(reader);
	if (header->is_unfinished || !pm_text_starts_with(header->perf_version, "perfmill "))
		return NULL;
	const struct pm_record *record;
	do {
		PM_TRY(pm_reader_next(reader, &record));
	} while (record && record->type != PM_RECORD_SAMPLE && record->type != PM_RECORD_SWITCH &&
		 record->type != PM_RECORD_SWITCH_CPU_WIDE);
	*out_is_empty = !record && !pm_notes_has(notes, PM_NOTE_DAMAGE);
	return NULL;
}

bool pm_old_output_is_empty_recording(const char *path)
{
	struct stat old;
	bool is_empty = false;
	if (has_contents(path, &old))
		pm_error_free(check_empty(path, &is_empty));
	return is_empty;
}

static struct pm_error *choose_name(const char *path, const char *magic, struct pm_buffer *out)
{
	for (int number = 1; number <= MOST_OLD_FILES; number++) {
		out->size = 0;
		pm_buffer_printf(out, "%s.old", path);
		if (number > 1)
			pm_buffer_printf(out, "%d", number);
		const char *name = pm_buffer_string(out);
		PM_TRY(pm_buffer_check(out));
		struct stat status;
		if (lstat(name, &status) != 0 || starts_with(name, magic))
			return NULL;
	}
	return pm_error_new(PM_ELIMIT, "%s.old to .old%d are all taken; remove some", path,
			    MOST_OLD_FILES);
}

struct pm_error *pm_old_output_keep(const char *path, const char *magic, struct pm_notes *notes)
{
	struct stat old;
	if (!has_contents(path, &old))
		return NULL;
	/* An output is written behind a symbolic link, which stays. */
	PM_AUTO_FREE char *target = NULL;
	if (lstat(path, &old) == 0 && S_ISLNK(old.st_mode) && !(target = realpath(path, NULL)))
		return pm_error_system(errno, "%s", path);
	const char *from = target ? target : path;
	PM_SCOPED(pm_buffer) name = { 0 };
	PM_TRY(choose_name(from, magic, &name));
	const char *to = pm_buffer_string(&name);
	bool is_expected = starts_with(from, magic);
	if (rename(from, to) != 0)
		return pm_error_system(errno, "cannot keep the earlier %s as %s", path, to);
	pm_notes_add(notes, is_expected ? PM_NOTE_SUMMARY : PM_NOTE_WARNING,
		     "the earlier %s%s is kept as %s", path,
		     is_expected ? "" : " was another kind of file, and", to);
	return NULL;
}
