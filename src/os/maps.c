#include "os/maps.h"

#include "os/process.h"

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
