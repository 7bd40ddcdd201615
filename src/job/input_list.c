#include "job/input_list.h"

#include "base/lines.h"
#include "base/text.h"
#include "job/output.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FOLDER_DEPTH 16

static struct pm_error *add_path(struct pm_settings *settings, const char *path, uint64_t weight,
				 unsigned depth);

/** Hidden files are skipped: outputs that are still being written have such names. */
static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static struct pm_error *add_entry(struct pm_settings *settings, const char *folder,
				  const char *name, uint64_t weight, unsigned depth)
{
	const char *path = pm_arena_printf(&settings->arena, "%s%s%s", folder,
					   pm_text_ends_with(folder, "/") ? "" : "/", name);
	PM_TRY_ALLOC(path);
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return NULL;
	if (pm_path_would_replace(settings->output, path))
		return pm_error_new(PM_EUSAGE,
				    "the old %s lies among the inputs, so its parts would count "
				    "twice; delete it to add them up afresh, or keep the sum in "
				    "another folder",
				    path);
	return add_path(settings, path, weight, depth + 1);
}

static struct pm_error *add_folder(struct pm_settings *settings, const char *folder,
				   uint64_t weight, unsigned depth)
{
	if (depth > MAX_FOLDER_DEPTH)
		return pm_error_new(PM_ELIMIT,
				    "%s: folders nest more than %d deep; is there a loop?", folder,
				    MAX_FOLDER_DEPTH);
	PM_AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_visible, alphasort);
	if (count < 0)
		return pm_error_system(errno, "%s", folder);
	struct pm_error *error = NULL;
	for (int i = 0; i < count; i++) {
		if (!error)
			error = add_entry(settings, folder, entries[i]->d_name, weight, depth);
		free(entries[i]);
	}
	return error;
}

static struct pm_error *add_path(struct pm_settings *settings, const char *path, uint64_t weight,
				 unsigned depth)
{
	struct stat status;
	if (!pm_text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		PM_AUTO(pm_input) folder = NULL;
		PM_TRY(pm_input_open(path, &folder));
		if (!pm_reader_recognizes(folder))
			return add_folder(settings, path, weight, depth);
	}
	return pm_settings_add_input(settings, path, weight);
}

static struct pm_error *add_list(struct pm_settings *settings, const char *path, uint64_t weight)
{
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	PM_TRY(PM_SETTINGS_PUSH(settings, &settings->input_lists, path));
	PM_SCOPED(pm_lines) lines = { .input = input };
	for (;;) {
		char *line;
		PM_TRY(pm_error_wrap(pm_lines_next(&lines, &line), "%s", path));
		if (!line)
			return NULL;
		line += strspn(line, " \t");
		if (*line && *line != '#')
			PM_TRY(add_path(settings, line, weight, 0));
	}
}

struct pm_error *pm_settings_expand_inputs(struct pm_settings *settings)
{
	size_t count = settings->inputs.count;
	const struct pm_weighted_input *given = settings->inputs.items;
	settings->inputs = (pm_weighted_inputs){ 0 };
	for (size_t i = 0; i < count; i++) {
		size_t before = settings->inputs.count;
		const char *path = given[i].path;
		if (path[0] == '@' && access(path, F_OK) != 0)
			PM_TRY(add_list(settings, path + 1, given[i].weight));
		else
			PM_TRY(add_path(settings, path, given[i].weight, 0));
		if (settings->inputs.count == before)
			return pm_error_new(PM_EEMPTY, "%s holds no input files", path);
	}
	return NULL;
}
