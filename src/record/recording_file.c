#include "record/recording_file.h"

#include "base/text.h"
#include "record/events/counters.h"
#include "record/old_output.h"
#include "record/preamble.h"

#include <unistd.h>

#define KERNEL_PATH "[kernel.kallsyms]"
#define VDSO_PATH "[vdso]"

static struct pm_error *store_build_ids(struct pm_take *take)
{
	const struct pm_buffer *table = &take->build_ids.section.bytes;
	if (!table->size || table->failed)
		return NULL;
	return pm_writer_set_feature(take->writer, PM_FEATURE_BUILD_ID, table->data, table->size);
}

struct pm_error *pm_take_open(struct pm_take *take, const char *path, int zstd_level)
{
	take->path = path;
	PM_TRY(pm_output_open(path, PM_OUTPUT_PRIVATE, &take->output));
	if (isatty(pm_output_descriptor(take->output)))
		return pm_error_new(PM_EUSAGE,
				    "a recording is binary; pipe it, or name a file with -o");
	const struct pm_writer_options options = { .outlasts_a_kill = true,
						   .zstd_level = zstd_level };
	PM_TRY(pm_writer_new(take->output, &options, &take->writer));
	PM_VECTOR_EACH(event, &take->plan->events) {
		event->samples = 0;
		for (size_t at = 0; at < event->ids.size; at += sizeof(uint64_t)) {
			struct pm_map_entry *entry = pm_map_entry(
				&take->event_of_id, pm_load_u64(event->ids.data + at, false));
			PM_TRY_ALLOC(entry);
			entry->pointer = event;
		}
	}
	struct pm_build_id vdso = pm_build_id_of_vdso();
	pm_build_id_table_add(&take->build_ids, VDSO_PATH, &vdso, PM_MODE_USER);
	PM_TRY(store_build_ids(take));
	take->statistics.has_branches =
		take->plan->first->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
	return pm_preamble_write(take->writer, take->plan);
}

struct pm_error *pm_take_publish(struct pm_take *take, struct pm_notes *notes)
{
	/* Or a second vain attempt would push the last good recording out of PATH.old. */
	if (!pm_old_output_is_empty_recording(take->path))
		PM_TRY(pm_old_output_keep(take->path, PM_RECORDING_MAGIC, notes));
	return pm_output_publish(take->output);
}

static void note_sample(struct pm_take *take, struct pm_cursor *body)
{
	struct pm_planned_event *event = take->plan->first;
	if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		event = pm_map_pointer(&take->event_of_id, pm_cursor_u64(body));
	if (event)
		event->samples++;
	take->statistics.samples++;
}

static struct pm_error *note_mapping(struct pm_take *take, uint16_t misc, struct pm_cursor *body)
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
	pm_build_id_table_add(&take->build_ids,
			      pm_text_starts_with(path, KERNEL_PATH) ? KERNEL_PATH : path,
			      &module.build_id, misc & PM_MODE_MASK);
	return pm_held_files_add(&take->files, &module, &take->build_ids);
}

static struct pm_error *note_record(struct pm_take *take, const struct perf_event_header *header,
				    struct pm_cursor *body)
{
	switch (header->type) {
	case PM_RECORD_SAMPLE:
		note_sample(take, body);
		return NULL;
	case PM_RECORD_MMAP2:
		return note_mapping(take, header->misc, body);
	case PM_RECORD_FORK:
		PM_TRY_ALLOC(pm_map_entry(take->processes, pm_cursor_u32(body)));
		return NULL;
	case PM_RECORD_LOST:
		pm_cursor_skip(body, sizeof(uint64_t));
		take->statistics.lost_records += pm_cursor_u64(body);
		return NULL;
	case PM_RECORD_LOST_SAMPLES:
		take->statistics.lost_records += pm_cursor_u64(body);
		return NULL;
	case PM_RECORD_SWITCH:
	case PM_RECORD_SWITCH_CPU_WIDE:
		take->statistics.has_switches = true;
		return NULL;
	case PM_RECORD_THROTTLE:
		take->statistics.throttles++;
		return NULL;
	default:
		return NULL;
	}
}

struct pm_error *pm_take_put(struct pm_take *take, struct pm_buffer *records)
{
	PM_TRY(pm_buffer_check(records));
	struct pm_cursor cursor = pm_cursor_over(records->data, records->size, false);
	records->size = 0;
	struct perf_event_header header;
	for (struct pm_cursor body; pm_next_record(&cursor, &header, &body);) {
		PM_TRY(note_record(take, &header, &body));
		/* One at a time, so that a full disk cuts the file close to where it ends. */
		PM_TRY(pm_writer_put(take->writer, body.data - sizeof(header), header.size));
	}
	return NULL;
}

struct pm_error *pm_take_finish(struct pm_take *take, struct pm_error *failure)
{
	failure = pm_error_first(failure, pm_held_files_finish(&take->files, &take->build_ids));
	failure = pm_error_first(failure, store_build_ids(take));
	PM_AUTO(pm_error) error = failure ? failure : pm_writer_finish(take->writer);
	if (error && !pm_writer_salvage(take->writer))
		return PM_MOVE(error);
	take->statistics.file_bytes = pm_writer_size(take->writer);
	PM_TRY(pm_output_commit(take->output));
	if (!error)
		return NULL;
	return pm_error_new(
		pm_error_code(error),
		"%s; the recording stops there, and its first %.1f MB are kept as a valid file",
		pm_error_message(error), (double)take->statistics.file_bytes / 1e6);
}

void pm_take_fini(struct pm_take *take)
{
	pm_writer_free(take->writer);
	pm_output_close(take->output);
	pm_build_id_table_fini(&take->build_ids);
	pm_map_fini(&take->event_of_id);
	pm_held_files_fini(&take->files);
}
