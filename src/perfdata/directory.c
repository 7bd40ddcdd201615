#include "perfdata/directory.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Linux has no more CPUs, so no more data.N files can be missing in a row. */
#define MAX_MISSING_PARTS 8192

struct pm_error *pm_directory_open_file(const char *directory, const char *name,
					struct pm_input **out)
{
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_printf(&path, "%s/%s", directory, name);
	PM_TRY(pm_buffer_check(&path));
	int fd;
	PM_TRY(pm_file_open_regular(pm_buffer_string(&path), &fd, NULL));
	return pm_input_adopt(fd, pm_buffer_string(&path), out);
}

static bool part_number(const char *name, uint64_t *out)
{
	return pm_text_starts_with(name, "data.") && pm_text_parse_u64(name + strlen("data."), out);
}

static int is_part(const struct dirent *entry)
{
	uint64_t number;
	return part_number(entry->d_name, &number);
}

static struct pm_error *open_part(const char *directory, const char *name,
				  struct pm_input_list *list)
{
	PM_AUTO(pm_input) part = NULL;
	PM_TRY(pm_directory_open_file(directory, name, &part));
	PM_TRY(PM_VECTOR_PUSH(&list->files, part));
	part = NULL;
	return NULL;
}

static void note_missing(struct pm_notes *notes, const char *directory, uint64_t count)
{
	pm_notes_count(notes, PM_NOTE_DAMAGE, count,
		       "%s lacks {count} of its data.N files; copy the whole folder", directory);
}

struct pm_error *pm_directory_open_parts(const char *directory, struct pm_notes *notes,
					 struct pm_input_list *list)
{
	PM_AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_part, versionsort);
	if (count < 0)
		return pm_error_system(errno, "%s", directory);
	struct pm_error *error = NULL;
	uint64_t last = 0;
	for (int i = 0; i < count; i++) {
		if (!error && part_number(entries[i]->d_name, &last))
			error = open_part(directory, entries[i]->d_name, list);
		free(entries[i]);
	}
	if (count && last >= (uint64_t)count)
		note_missing(notes, directory, last + 1 - (uint64_t)count);
	return error;
}

struct pm_error *pm_directory_open_packed_parts(const struct pm_input *head, struct pm_notes *notes,
						struct pm_input_list *list)
{
	uint64_t end = 0;
	for (uint64_t number = 0; number < end + MAX_MISSING_PARTS; number++) {
		char name[32];
		snprintf(name, sizeof(name), "data.%" PRIu64, number);
		PM_AUTO_CLOSE int fd = -1;
		PM_TRY(head->companions->open(head->companions, name, &fd));
		if (fd < 0)
			continue;
		PM_SCOPED(pm_buffer) path = { 0 };
		pm_buffer_printf(&path, "%s/%s", head->name, name);
		PM_AUTO(pm_input) part = NULL;
		PM_TRY(pm_input_adopt(pm_file_move(&fd), pm_buffer_string(&path), &part));
		PM_TRY(PM_VECTOR_PUSH(&list->files, part));
		part = NULL;
		end = number + 1;
	}
	note_missing(notes, head->name, end - list->files.count);
	return NULL;
}

void pm_input_list_fini(struct pm_input_list *list)
{
	PM_VECTOR_EACH(file, &list->files)
		pm_input_close(*file);
	PM_VECTOR_FINI(&list->files);
}
