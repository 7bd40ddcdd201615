#include "object/search/cache_folders.h"

#include "base/file.h"
#include "base/text.h"

#include <pwd.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_CONFIG_BYTES PM_MIB
#define BLANKS " \t\r"

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);
	return value && *value ? value : NULL;
}

/** As under sudo, where HOME may still be that of the user who called it. */
static bool is_another_users(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && status.st_uid && status.st_uid != geteuid();
}

/** Replaces @value with what follows "dir =" in @line, without quotes or a comment. */
static void read_folder_setting(const char *line, struct pm_buffer *value)
{
	if (strncasecmp(line, "dir", strlen("dir")) != 0)
		return;
	line += strlen("dir");
	line += strspn(line, BLANKS);
	if (*line++ != '=')
		return;
	line += strspn(line, BLANKS);
	bool is_quoted = *line == '"';
	size_t length = is_quoted ? strcspn(++line, "\"") : strcspn(line, "#;");
	while (!is_quoted && length && strchr(BLANKS, line[length - 1]))
		length--;
	value->size = 0;
	pm_buffer_bytes(value, line, length);
}

static void read_config(const char *path, struct pm_buffer *folder)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_AUTO(pm_error) error = pm_file_read_whole(path, MAX_CONFIG_BYTES, &text);
	folder->failed |= pm_error_code(error) == PM_ENOMEM;
	if (error || !*pm_buffer_string(&text))
		return;
	bool is_in_section = false;
	char *rest = (char *)text.data;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, BLANKS);
		if (*line == '[')
			is_in_section = strncasecmp(line, "[buildid]", strlen("[buildid]")) == 0;
		else if (is_in_section)
			read_folder_setting(line, folder);
	}
}

/** buildid.dir, from the files that perf-config(1) lists. */
static void read_configs(const char *home, struct pm_buffer *folder)
{
	if (variable("PERF_CONFIG")) {
		read_config(variable("PERF_CONFIG"), folder);
		return;
	}
	if (!variable("PERF_CONFIG_NOSYSTEM"))
		read_config("/etc/perfconfig", folder);
	if (!home || variable("PERF_CONFIG_NOGLOBAL"))
		return;
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_printf(&path, "%s/.perfconfig", home);
	if (!is_another_users(pm_buffer_string(&path)))
		read_config(pm_buffer_string(&path), folder);
	folder->failed |= path.failed;
}

static void add_own_home(struct pm_paths *out)
{
	struct passwd entry;
	struct passwd *found = NULL;
	char strings[4096];
	if (getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found) == 0 && found)
		pm_paths_add(out, "%s/.debug", found->pw_dir);
}

void pm_cache_folders(const char *given, const char *symfs, struct pm_paths *out)
{
	if (given) {
		pm_paths_add(out, "%s", given);
		return;
	}
	/* perf sets this for its scripts but does not read it, so its own folder is added too. */
	if (variable("PERF_BUILDID_DIR"))
		pm_paths_add(out, "%s", variable("PERF_BUILDID_DIR"));
	if (symfs) {
		pm_paths_add(out, "%s/.debug", symfs);
		return;
	}
	const char *home = variable("HOME");
	PM_SCOPED(pm_buffer) configured = { 0 };
	read_configs(home, &configured);
	if (configured.size)
		pm_paths_add(out, "%s", pm_buffer_string(&configured));
	else if (!home || is_another_users(home))
		add_own_home(out);
	if (home && !configured.size)
		pm_paths_add(out, "%s/.debug", home);
	out->failed |= configured.failed;
}
