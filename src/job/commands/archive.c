/* Packs a recording and all that names it into one zip file. See docs/archive.md. */
#include "base/file.h"
#include "base/text.h"
#include "format/zip_writer.h"
#include "job/archive_files.h"
#include "job/command.h"
#include "job/load.h"
#include "job/output.h"
#include "object/search/archive_members.h"
#include "object/search/search.h"
#include "rewrite/rewrite.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define COPY_BYTES (256 * PM_KIB)

struct packing {
	const struct pm_job *job;
	struct pm_input *input;
	struct pm_archive_files files;
	struct pm_output *output;
	struct pm_zip_writer *zip;
	struct pm_output *copy; /* of the recording; NULL where the input itself goes in */
};

static void packing_fini(struct packing *packing)
{
	pm_zip_writer_free(packing->zip);
	pm_output_close(packing->output);
	pm_archive_files_fini(&packing->files);
	pm_input_close(packing->input);
	pm_output_close(packing->copy);
}

static bool keeps_stack_dumps(const struct packing *packing)
{
	return packing->files.has_stack_dumps &&
	       packing->job->pipeline.stack_data == PM_STACK_DATA_UNWIND;
}

/** The copy says which build each file was, where the recorder did not, and is a single file. */
static struct pm_error *copy_recording(struct packing *packing)
{
	PM_TRY(pm_output_open_scratch(&packing->copy));
	struct pm_pipeline_options options = packing->job->pipeline;
	options.notes = NULL; /* the first pass has told of any damage */
	packing->input->position = 0;
	return pm_rewrite_plain(&(struct pm_rewrite){ packing->input, packing->copy, &options,
						      .pins_guesses = true });
}

static void put_private_data(const struct packing *packing, struct pm_buffer *text)
{
	size_t counts[PM_ARCHIVED_KINDS] = { 0 };
	PM_VECTOR_EACH(file, &packing->files.list)
		counts[file->kind]++;
	pm_buffer_printf(text, "the recording with its command lines, paths%s",
			 keeps_stack_dumps(packing) ? " and copies of stack memory" :
						      " and addresses");
	if (counts[PM_ARCHIVED_BINARY])
		pm_buffer_printf(text, ", %zu whole program%s or librar%s",
				 counts[PM_ARCHIVED_BINARY],
				 pm_text_plural(counts[PM_ARCHIVED_BINARY]),
				 counts[PM_ARCHIVED_BINARY] == 1 ? "y" : "ies");
	if (counts[PM_ARCHIVED_DEBUG_FILE])
		pm_buffer_printf(text, ", %zu debug file%s", counts[PM_ARCHIVED_DEBUG_FILE],
				 pm_text_plural(counts[PM_ARCHIVED_DEBUG_FILE]));
	if (counts[PM_ARCHIVED_JIT_FILE])
		pm_buffer_printf(text, ", %zu JIT file%s", counts[PM_ARCHIVED_JIT_FILE],
				 pm_text_plural(counts[PM_ARCHIVED_JIT_FILE]));
	if (counts[PM_ARCHIVED_KERNEL_CODE])
		pm_buffer_text(text, ", the kernel's code");
	if (counts[PM_ARCHIVED_KERNEL_SYMBOLS])
		pm_buffer_text(text, ", the kernel's symbols with their real addresses");
}

static struct pm_error *add_contents(struct packing *packing)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_text(&text, "Every perfmill command reads this archive as it is, without "
			      "unpacking it.\nIt is private: it holds ");
	put_private_data(packing, &text);
	pm_buffer_text(&text, ".\n\n");
	PM_VECTOR_EACH(file, &packing->files.list) {
		pm_buffer_printf(&text, "%s\t", file->member);
		pm_text_put_printable(&text, file->origin);
		pm_buffer_char(&text, '\n');
	}
	PM_TRY(pm_zip_writer_begin(packing->zip, PM_ARCHIVE_CONTENTS));
	return pm_zip_writer_flush(packing->zip, &text);
}

/** Up to @size bytes. The files of /proc do not say how long they are. */
static struct pm_error *copy_range(struct pm_zip_writer *zip, int fd, uint64_t offset,
				   uint64_t size)
{
	PM_AUTO_FREE uint8_t *bytes = malloc(COPY_BYTES);
	PM_TRY_ALLOC(bytes);
	for (size_t count = 1; size && count; offset += count, size -= count) {
		PM_TRY(pm_file_read_at(fd, offset, bytes, PM_MIN(size, COPY_BYTES), &count));
		PM_TRY(pm_zip_writer_write(zip, bytes, count));
	}
	return NULL;
}

static struct pm_error *add_file(struct packing *packing, const struct pm_archived_file *file)
{
	PM_TRY(pm_zip_writer_begin(packing->zip, "%s", file->member));
	if (file->bytes.bytes)
		return pm_zip_writer_write(packing->zip, file->bytes.bytes, file->bytes.size);
	if (!file->path)
		return copy_range(packing->zip, packing->files.spool_fd, file->spool_offset,
				  file->bytes.size);
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size;
	PM_TRY(pm_search_open_file(pm_binaries_search(packing->job->pipeline.binaries), file->path,
				   &fd, &size));
	return copy_range(packing->zip, fd, 0, UINT64_MAX);
}

static struct pm_error *write_members(struct packing *packing)
{
	struct stat status = { .st_mtime = time(NULL) };
	(void)fstat(packing->input->fd, &status);
	PM_TRY(pm_zip_writer_new(packing->output, packing->job->pipeline.jobs, status.st_mtime,
				 &packing->zip));
	PM_TRY(add_contents(packing));
	PM_TRY(pm_zip_writer_begin(packing->zip, PM_ARCHIVE_RECORDING));
	PM_TRY(pm_zip_writer_copy(packing->zip, packing->copy ?
							pm_output_descriptor(packing->copy) :
							packing->input->fd));
	PM_VECTOR_EACH(file, &packing->files.list)
		PM_TRY(add_file(packing, file));
	return pm_zip_writer_finish(packing->zip);
}

static struct pm_error *read_recording(struct packing *packing)
{
	const struct pm_pipeline_options *options = &packing->job->pipeline;
	struct pm_input *input = packing->input;
	if (!input->is_directory)
		PM_TRY(pm_input_make_seekable(input));
	PM_TRY(pm_archive_files_find(&packing->files, input, options));
	if (!packing->files.used.samples)
		return pm_error_new(PM_EEMPTY, "no samples; `perfmill info` shows what is there");
	bool drops_dumps = options->stack_data == PM_STACK_DATA_IGNORE;
	return packing->files.lacks_ids || input->is_directory || drops_dumps ?
		       copy_recording(packing) :
		       NULL;
}

/** The files that were found are inputs too, though the user did not name them. */
static struct pm_error *check_output(const struct packing *packing)
{
	PM_VECTOR_EACH(file, &packing->files.list) {
		if (pm_path_would_replace(packing->job->output, file->origin))
			return pm_error_new(PM_EUSAGE,
					    "%s names the samples; give the output another name",
					    file->origin);
	}
	return NULL;
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes PM_UNUSED)
{
	if (!settings->output)
		return pm_error_new(PM_EUSAGE, "name the output with -o, such as -o profile.zip");
	settings->output_flags = PM_OUTPUT_PRIVATE;
	return NULL;
}

static struct pm_error *run(const struct pm_job *job)
{
	PM_TRY(pm_job_check_output(job, true));
	PM_SCOPED(packing) packing = { job, .files.spool_fd = -1 };
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &packing.input));
	PM_TRY(pm_job_open_output(job, &packing.output));
	PM_TRY(pm_error_wrap(read_recording(&packing), "%s", packing.input->name));
	PM_TRY(check_output(&packing));
	PM_TRY(pm_job_check(job));
	PM_TRY(write_members(&packing));
	PM_TRY(pm_job_commit(job, packing.output));
	const struct pm_used_modules *used = &packing.files.used;
	PM_SCOPED(pm_buffer) content = { 0 };
	if (used->has_trace)
		pm_buffer_text(&content, "a hardware trace");
	else
		pm_buffer_printf(&content, "%" PRIu64 " sample%s", used->samples,
				 pm_text_plural(used->samples));
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "wrote %s and %zu file%s for %s to %s (%.1f MB)",
		     pm_buffer_string(&content), packing.files.list.count,
		     pm_text_plural(packing.files.list.count),
		     used->has_trace ? "its code" : "their names", job->output,
		     (double)pm_output_size(packing.output) / 1e6);
	PM_SCOPED(pm_buffer) text = { 0 };
	put_private_data(&packing, &text);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "it is private: it holds %s",
		     pm_buffer_string(&text));
	return pm_buffer_check(&text);
}

static void more_help(struct pm_buffer *out)
{
	pm_buffer_text(
		out, "\nAn archive is private. It holds the recording as it is, the sampled\n"
		     "programs and libraries with their debug files, JIT maps and dumps, and the\n"
		     "kernel's symbols with their real addresses. Run `perfmill scrub` first to\n"
		     "leave out stack memory and command lines.\n");
}

static const struct pm_flag flags[] = { PM_OUTPUT_FLAG, PM_INPUT_FLAG, { 0 } };

const struct pm_command pm_command_archive = {
	.name = "archive",
	.summary = "Pack a recording and all that names it into one file, to read on any machine",
	.usage = "[INPUT] -o OUT",
	.examples = "  perfmill archive perf.data -o profile.zip\n"
		    "  perfmill archive -o profile.zip --binary build/app --debug-dir debug\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.more_help = more_help,
	.settle = settle,
	.run = run,
};
