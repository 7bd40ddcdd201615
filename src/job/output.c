/* A job's output: what it may not be, and putting it in place. */
#include "base/file.h"
#include "base/text.h"
#include "job/load.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *output_path(const struct pm_job *job)
{
	return pm_job_text(job, "output", "-");
}

bool pm_job_output_ends_with(const struct pm_job *job, const char *ending)
{
	const char *path = output_path(job);
	size_t length = strlen(path);
	return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

bool pm_job_output_replaces(const struct pm_job *job, const char *path)
{
	struct stat output;
	struct stat other;
	return !pm_text_equal(output_path(job), "-") && stat(output_path(job), &output) == 0 &&
	       S_ISREG(output.st_mode) &&
	       (pm_text_equal(path, "-") ? fstat(STDIN_FILENO, &other) : stat(path, &other)) == 0 &&
	       other.st_dev == output.st_dev && other.st_ino == output.st_ino;
}

/** A recording, or an archive that may hold one. */
static bool is_an_original(const char *path)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind = NULL;
	enum pm_certainty certainty;
	PM_AUTO(pm_error) error = pm_input_open(path, &input);
	if (!error)
		error = pm_input_judge(input, &kind, &certainty);
	return error || (kind && (kind->unwrap || (kind->contents & PM_CONTENT_RECORDS)));
}

/** No command writes ELF, so this is a slip: most likely the program that was recorded. */
static bool would_destroy_program(const struct pm_job *job)
{
	if (pm_text_equal(output_path(job), "-"))
		return false;
	PM_AUTO_CLOSE int fd = -1;
	char magic[SELFMAG] = "";
	size_t size;
	PM_AUTO(pm_error) error = pm_file_open_regular(output_path(job), &fd, NULL);
	if (!error)
		error = pm_file_read(fd, magic, sizeof(magic), &size);
	return !error && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool would_destroy_input(const struct pm_job *job)
{
	PM_VECTOR_EACH(setting, &job->settings) {
		bool is_read = pm_text_equal(setting->name, "input-list") ||
			       pm_flag_find(pm_search_flags, setting->name);
		if (is_read && pm_job_output_replaces(job, setting->value))
			return true;
	}
	/* A running total may replace its earlier self, but a recording holds more than any sum. */
	PM_VECTOR_EACH(input, &job->inputs) {
		if (pm_job_output_replaces(job, input->path))
			return !pm_job_has(job, "accumulate") || is_an_original(output_path(job));
	}
	return false;
}

struct pm_error *pm_job_check_output(const struct pm_job *job, bool is_binary)
{
	const char *path = output_path(job);
	if (pm_text_equal(path, "-") && is_binary && isatty(STDOUT_FILENO))
		return pm_error_new(PM_EUSAGE, "the output is not text; give -o a file's name, or "
					       "send standard output to a pipe");
	const char *name = pm_text_base_name(path);
	struct stat status;
	if (pm_text_equal(path, "-") || !*name || lstat(path, &status) == 0)
		return NULL;
	PM_SCOPED(pm_buffer) folder = { 0 };
	pm_buffer_printf(&folder, "%.*s.", (int)(name - path), path);
	const char *folder_path = pm_buffer_string(&folder);
	PM_TRY(pm_buffer_check(&folder));
	if (faccessat(AT_FDCWD, folder_path, W_OK, AT_EACCESS) != 0)
		return pm_error_system(errno, "%s: cannot write", path);
	return NULL;
}

struct pm_error *pm_job_open_output(const struct pm_job *job, struct pm_output **out)
{
	if (would_destroy_input(job))
		return pm_error_new(PM_EUSAGE, "%s is an input too; give the output another name",
				    output_path(job));
	if (would_destroy_program(job))
		return pm_error_new(PM_EUSAGE, "%s is a program; give the output another name",
				    output_path(job));
	return pm_output_open(output_path(job), job->output_flags, out);
}

struct pm_error *pm_job_stage(struct pm_job *job, const char *path, struct pm_buffer *buffer,
			      struct pm_output **out)
{
	PM_TRY(pm_job_set(job, "output", path));
	PM_TRY(pm_job_open_output(job, out));
	return pm_output_flush(*out, buffer);
}

struct pm_error *pm_job_commit(const struct pm_job *job, struct pm_output *output)
{
	PM_TRY(pm_job_check(job));
	return pm_output_commit(output);
}

struct pm_error *pm_job_save(const struct pm_job *job, struct pm_buffer *buffer)
{
	PM_TRY(pm_job_check(job));
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_output_flush(output, buffer));
	return pm_output_commit(output);
}
