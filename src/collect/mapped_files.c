#include "collect/mapped_files.h"

#include "resolve/jit_process.h"

#include <fcntl.h>

const char *pm_mapped_files_next(struct pm_mapped_files *files)
{
	if (!files->rest && *pm_live_process_file(files->pid, "maps", &files->maps))
		files->rest = (char *)files->maps.data;
	for (char *line; files->rest && (line = strtok_r(NULL, "\n", &files->rest));) {
		const char *permissions = strchr(line, ' ');
		const char *path = strchr(line, '/');
		if (permissions && path && path - permissions > 3 && permissions[3] == 'x')
			return path;
	}
	return NULL;
}

void pm_mapped_files_fini(struct pm_mapped_files *files)
{
	pm_buffer_fini(&files->maps);
}

bool pm_process_has_mapped(int32_t pid, const char *text)
{
	PM_SCOPED(pm_buffer) maps = { 0 };
	return strstr(pm_live_process_file(pid, "maps", &maps), text) != NULL;
}

int pm_process_open(int32_t pid, const char *path)
{
	PM_SCOPED(pm_buffer) inside = { 0 };
	pm_buffer_printf(&inside, "/proc/%d/root/%s", pid, path);
	return pm_jit_open_plain(AT_FDCWD, pm_buffer_string(&inside));
}
