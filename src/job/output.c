#include "job/output.h"

#include "base/file.h"
#include "base/text.h"
#include "job/load.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool pm_path_ends_with(const char *output, const char *ending)
{
	size_t length = output ? strlen(output) : 0;
	return length >= strlen(ending) &&
	       strcasecmp(output + length - strlen(ending), ending) == 0;
}

bool pm_path_would_replace(const char *output, const char *path)
{
	struct stat old;
	struct stat other;
	return output && path && !pm_text_equal(output, "-") && stat(output, &old) == 0 &&
	       S_ISREG(old.st_mode) &&
	       (pm_text_equal(path, "-") ? fstat(STDIN_FILENO, &other) : stat(path, &other)) == 0 &&
	       other.st_dev == old.st_dev && other.st_ino == old.st_ino;
}

/** A recording, or an archive that may hold one. */
static bool is_an_original(const char *path)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind = NULL;
	PM_AUTO(pm_error) error = pm_input_open(path, &input);
	if (!error)
		pm_input_judge(input, &kind);
	return error || (kind && (kind->unwrap || (kind->contents & PM_CONTENT_RECORDS)));
}

/** No command writes ELF, so this is a slip: most likely the program that was recorded. */
static bool would_destroy_program(const struct pm_job *job)
{
	if (pm_text_equal(job->output, "-"))
		return false;
	PM_AUTO_CLOSE int fd = -1;
	char magic[SELFMAG] = "";
	size_t size;
	PM_AUTO(pm_error) error = pm_file_open_regular(job->output, &fd, NULL);
	if (!error)
		error = pm_file_read(fd, magic, sizeof(magic), &size);
	return !error && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool would_replace_any(const char *output, const char *const *paths, size_t count)
{
	while (count && !pm_path_would_replace(output, paths[count - 1]))
		count--;
	return count != 0;
}

/** Whether @output is `data` or a `data.N` of the folder @path. */
static bool would_replace_part(const char *output, const char *path)
{
	const char *name = pm_text_base_name(output);
	uint64_t number;
	if (!pm_text_skip(&name, "data") ||
	    (*name && !(*name == '.' && pm_text_parse_u64(name + 1, &number))))
		return false;
	PM_SCOPED(pm_buffer) part = { 0 };
	pm_buffer_printf(&part, "%s/data%s", path, name);
	return pm_path_would_replace(output, pm_buffer_string(&part));
}

static bool would_destroy_input(const struct pm_job *job)
{
	const struct pm_settings *settings = job->settings;
	const struct pm_search_options *search = &settings->search;
	const char *const kernel_files[] = { search->vmlinux, search->kallsyms,
					     search->guest_vmlinux, search->guest_kallsyms };
	if (would_replace_any(job->output, kernel_files, PM_COUNTOF(kernel_files)) ||
	    would_replace_any(job->output, search->binaries, search->binary_count) ||
	    would_replace_any(job->output, settings->input_lists.items,
			      settings->input_lists.count))
		return true;
	/* A running total may replace its earlier self, but a recording holds more than any sum. */
	PM_VECTOR_EACH(input, &job->settings->inputs) {
		if (would_replace_part(job->output, input->path))
			return true;
		if (pm_path_would_replace(job->output, input->path))
			return !settings->adds_to_output || is_an_original(job->output);
	}
	return false;
}

struct pm_error *pm_job_check_output(const struct pm_job *job, bool is_binary)
{
	const char *path = job->output;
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
				    job->output);
	if (would_destroy_program(job))
		return pm_error_new(PM_EUSAGE, "%s is a program; give the output another name",
				    job->output);
	return pm_output_open(job->output, job->settings->output_flags, out);
}

struct pm_error *pm_job_stage(const struct pm_job *job, const char *path, struct pm_buffer *buffer,
			      struct pm_output **out)
{
	struct pm_job to_path = *job;
	to_path.output = path;
	PM_TRY(pm_job_open_output(&to_path, out));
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
	PM_TRY(pm_job_stage(job, job->output, buffer, &output));
	return pm_output_commit(output);
}
