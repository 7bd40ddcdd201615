/* A directory recording: the file `data`, and with --threads the files `data.N` beside it. */
#ifndef PM_PERFDATA_DIRECTORY_H
#define PM_PERFDATA_DIRECTORY_H

#include "base/input.h"
#include "base/notes.h"
#include "base/vector.h"

struct pm_input_list {
	PM_VECTOR(struct pm_input *) files;
};

/** Opens the regular file @name in @directory. */
struct pm_error *pm_directory_open_file(const char *directory, const char *name,
					struct pm_input **out);
/** Appends the data.N files in order, and notes any that the numbering shows to be missing. */
struct pm_error *pm_directory_open_parts(const char *directory, struct pm_notes *notes,
					 struct pm_input_list *list);
/** The same for a folder in an archive, whose files are the companions of @head. */
struct pm_error *pm_directory_open_packed_parts(const struct pm_input *head, struct pm_notes *notes,
						struct pm_input_list *list);
void pm_input_list_fini(struct pm_input_list *list);

#endif
