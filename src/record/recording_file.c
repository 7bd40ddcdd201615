#include "record/recording_file.h"
#include "base/file.h"
#include "record/cache/fill.h"

#include "base/text.h"
#include "record/events/counters.h"
#include "record/old_output.h"
#include "record/preamble.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define KERNEL_PATH "[kernel.kallsyms]"
#define VDSO_PATH "[vdso]"

static struct pm_error *store_build_ids(struct pm_recording_file *file)
{
	const struct pm_buffer *table = &file->build_ids.section.bytes;
	if (!table->size || table->failed)
		return NULL;
	return pm_writer_set_feature(file->writer, PM_FEATURE_BUILD_ID, table->data, table->size);
}

struct pm_error *pm_recording_file_open(struct pm_recording_file *file, const char *path)
{
	const struct pm_recorder_options *asked = file->options;
	PM_TRY(pm_old_output_check(path, asked->command));
	file->held_files.holds_all = !asked->skips_build_id_cache;
	file->held_files.holds_jit_files = file->held_files.holds_all && !asked->skips_jit_files;
	file->path = path;
	PM_TRY(pm_output_open(path, PM_OUTPUT_PRIVATE, &file->output));
	if (isatty(pm_output_descriptor(file->output)))
		return pm_error_new(PM_EUSAGE,
				    "a recording is binary; pipe it, or name a file with -o");
	const struct pm_writer_options options = { .outlasts_a_kill = true,
						   .zstd_level = asked->zstd_level };
	PM_TRY(pm_writer_new(file->output, &options, &file->writer));
	struct pm_build_id vdso = pm_build_id_of_vdso();
	pm_build_id_table_add(&file->build_ids, VDSO_PATH, &vdso, PM_MODE_USER);
	PM_TRY(store_build_ids(file));
	file->statistics.has_branches =
		file->plan->first->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
	return pm_preamble_write(file->writer, file->plan);
}

struct pm_error *pm_recording_file_publish(struct pm_recording_file *file)
{
	/* An empty recording is not kept, as it would replace the last good one in PATH.old. */
	if (!pm_old_output_is_empty_recording(file->path))
		PM_TRY(pm_old_output_keep(file->path, PM_RECORDING_MAGIC, file->options->notes));
	return pm_output_publish(file->output);
}

static struct pm_error *note_mapping(struct pm_recording_file *file, uint16_t misc,
				     struct pm_cursor *body)
{
	pid_t pid = (pid_t)pm_cursor_u32(body);
	pm_cursor_skip(body, sizeof(uint32_t) + 3 * sizeof(uint64_t));
	/* Either a length, padding and the id, or a device, an inode and its generation. */
	const uint8_t *identity = pm_cursor_bytes(body, 3 * sizeof(uint64_t));
	pm_cursor_skip(body, 2 * sizeof(uint32_t));
	const char *path = pm_cursor_string(body);
	if (body->overrun || (misc & PM_MISC_MMAP_DATA))
		return NULL;
	struct pm_module module = { .path = path, .pid = pid };
	if (misc & PM_MISC_MMAP_BUILD_ID) {
		module.build_id =
			pm_build_id_from(identity + 4, PM_MIN(identity[0], PM_BUILD_ID_MAX));
	} else {
		module.device_major = pm_load_u32(identity, false);
		module.device_minor = pm_load_u32(identity + 4, false);
		module.inode = pm_load_u64(identity + 8, false);
		module.inode_generation = pm_load_u64(identity + 16, false);
	}
	pm_build_id_table_add(&file->build_ids,
			      pm_text_starts_with(path, KERNEL_PATH) ? KERNEL_PATH : path,
			      &module.build_id, misc & PM_MODE_MASK);
	return pm_held_files_add(&file->held_files, &module, &file->build_ids);
}

static struct pm_error *note_record(struct pm_recording_file *file,
				    const struct perf_event_header *header, struct pm_cursor *body)
{
	switch (header->type) {
	case PM_RECORD_SAMPLE:
		file->statistics.samples++;
		return NULL;
	case PM_RECORD_MMAP2:
		return note_mapping(file, header->misc, body);
	case PM_RECORD_LOST:
		pm_cursor_skip(body, sizeof(uint64_t));
		file->statistics.lost_records += pm_cursor_u64(body);
		return NULL;
	case PM_RECORD_LOST_SAMPLES:
		file->statistics.lost_records += pm_cursor_u64(body);
		return NULL;
	case PM_RECORD_SWITCH:
	case PM_RECORD_SWITCH_CPU_WIDE:
		file->statistics.has_switches = true;
		return NULL;
	case PM_RECORD_THROTTLE:
		file->statistics.throttles++;
		return NULL;
	default:
		return NULL;
	}
}

struct pm_error *pm_recording_file_put(struct pm_recording_file *file, struct pm_buffer *records)
{
	PM_TRY(pm_buffer_check(records));
	struct pm_cursor cursor = pm_cursor_over(records->data, records->size, false);
	records->size = 0;
	struct perf_event_header header;
	for (struct pm_cursor body; pm_next_record(&cursor, &header, &body);) {
		PM_TRY(note_record(file, &header, &body));
		/* One at a time, so that a full disk cuts the file close to where it ends. */
		PM_TRY(pm_writer_put(file->writer, body.data - sizeof(header), header.size));
	}
	return NULL;
}

/** Moves the records that give samples their thread's name and mappings to @out. */
static void extract_task_records(struct pm_buffer *records, struct pm_buffer *out)
{
	size_t kept = 0;
	for (size_t at = 0; at < records->size;) {
		struct perf_event_header header;
		memcpy(&header, records->data + at, sizeof(header));
		if (header.type == PERF_RECORD_MMAP2 || header.type == PERF_RECORD_COMM ||
		    header.type == PERF_RECORD_FORK) {
			pm_buffer_bytes(out, records->data + at, header.size);
		} else {
			if (kept != at)
				memmove(records->data + kept, records->data + at, header.size);
			kept += header.size;
		}
		at += header.size;
	}
	records->size = kept;
}

struct pm_error *pm_recording_file_put_round(struct pm_recording_file *file,
					     struct pm_buffer *records)
{
	PM_TRY(pm_buffer_check(records));
	if (!records->size)
		return NULL;
	/* These go first, so that if the disk fills, the samples that fit have their mappings. */
	PM_SCOPED(pm_buffer) task_records = { 0 };
	extract_task_records(records, &task_records);
	PM_TRY(pm_recording_file_put(file, &task_records));
	PM_TRY(pm_recording_file_put(file, records));
	PM_TRY(pm_writer_end_round(file->writer));
	return pm_writer_flush(file->writer);
}

static struct pm_error *commit(struct pm_recording_file *file, struct pm_error *failure)
{
	failure =
		pm_error_first(failure, pm_held_files_finish(&file->held_files, &file->build_ids));
	failure = pm_error_first(failure, store_build_ids(file));
	PM_AUTO(pm_error) error = failure ? failure : pm_writer_finish(file->writer);
	if (error && !pm_writer_salvage(file->writer))
		return PM_MOVE(error);
	file->statistics.file_bytes = pm_writer_size(file->writer);
	PM_TRY(pm_output_commit(file->output));
	if (!error)
		return NULL;
	return pm_error_new(
		pm_error_code(error),
		"%s; the recording stops there, and its first %.1f MB are kept as a valid file",
		pm_error_message(error), (double)file->statistics.file_bytes / 1e6);
}

static void report_losses(const struct pm_recording_file *file)
{
	const struct pm_recording_statistics *statistics = &file->statistics;
	struct pm_notes *notes = file->options->notes;
	const char *remedy = pm_plan_how_to_sample(file->plan, false);
	if (statistics->lost_records)
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "lost %" PRIu64
			     " records (%.1f%%) that came faster than they were written; "
			     "raise -m or %s",
			     statistics->lost_records,
			     100.0 * (double)statistics->lost_records /
				     (double)(statistics->lost_records + statistics->samples),
			     remedy);
	pm_notes_count(notes, PM_NOTE_WARNING, statistics->throttles,
		       "the kernel throttled sampling {count} time{s}; %s", remedy);
}

struct pm_error *pm_recording_file_finish(struct pm_recording_file *file, struct pm_error *failure)
{
	/* The commit closes the output, and filling the cache reads the recording after that. */
	PM_AUTO_CLOSE int recording_fd =
		pm_output_is_seekable(file->output) ?
			fcntl(pm_output_descriptor(file->output), F_DUPFD_CLOEXEC, 0) :
			-1;
	failure = commit(file, failure);
	if (!failure && file->held_files.holds_all && file->statistics.samples)
		pm_cache_fill(&file->held_files, recording_fd, file->options);
	report_losses(file);
	return failure;
}

void pm_recording_file_fini(struct pm_recording_file *file)
{
	pm_writer_free(file->writer);
	pm_output_close(file->output);
	pm_build_id_table_fini(&file->build_ids);
	pm_held_files_fini(&file->held_files);
}
