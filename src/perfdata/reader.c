#include "perfdata/reader.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/directory.h"
#include "perfdata/file_header.h"
#include "perfdata/turns.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAMPLES_AT_ONCE 64
#define MAX_EARLY_BYTES (16 * PM_MIB)

struct pm_reader {
	struct pm_reader_options options;
	struct pm_input *main;	    /* has the header */
	struct pm_input *own_main;  /* the same, when it was opened here */
	struct pm_input_list parts; /* data.N */
	char *directory;
	struct pm_header *header;
	struct pm_statistics statistics;
	struct pm_block_pool pool;
	struct pm_stream stream;
	struct pm_sorter sorter;

	/* The first records, read ahead to learn a pipe's header, or whether there is a trace. */
	PM_VECTOR(struct pm_held_record) early;
	size_t early_taken;

	struct pm_turns turns;
	bool must_change_header; /* by `current`, before anything else */

	struct pm_held_record current;
	struct pm_run_entry samples[SAMPLES_AT_ONCE];
	bool is_releasing; /* the sorter may have records to hand out */
	bool has_ended;
	uint64_t finished_files_bytes;
	uint64_t total_bytes;
};

bool pm_reader_recognizes(const struct pm_input *input)
{
	if (!input->is_directory || input->companions)
		return pm_file_header_has_magic(input->head, input->head_size);
	/* Checked before it is opened, since a FIFO or a device could block. */
	struct stat status;
	if (fstatat(input->fd, "data", &status, 0) != 0 || !S_ISREG(status.st_mode))
		return false;
	PM_AUTO_CLOSE int fd =
		openat(input->fd, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	uint8_t magic[8];
	return read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       pm_file_header_has_magic(magic, sizeof(magic));
}

static struct pm_input *input_of(const struct pm_reader *reader, uint32_t file)
{
	return file ? reader->parts.files.items[file - 1] : reader->main;
}

static void start_stream(struct pm_reader *reader, uint32_t file)
{
	const struct pm_header *header = reader->header;
	pm_turns_leave_file(&reader->turns);
	pm_stream_fini(&reader->stream);
	reader->stream = (struct pm_stream){
		.input = input_of(reader, file),
		.end_offset = file ? UINT64_MAX :
				     pm_saturating_add(header->data_offset, header->data_size),
		.file = file,
		.swap = header->swap,
		.keep_aux_data = reader->options.keep_aux_data,
		.pool = &reader->pool,
		.notes = reader->options.notes,
	};
}

static struct pm_error *change_header(struct pm_reader *reader, const struct pm_record *record)
{
	if (reader->options.before_header_change)
		PM_TRY(reader->options.before_header_change(reader->options.context));
	if (reader->turns.ahead)
		pm_read_ahead_lock_header(reader->turns.ahead);
	struct pm_error *error = pm_header_apply_record(reader->header, record);
	if (reader->turns.ahead)
		pm_read_ahead_unlock_header(reader->turns.ahead);
	return error;
}

/** The next record in file order, counted and identified. Its block is NULL at the end. */
static inline struct pm_error *read_record(struct pm_reader *reader, struct pm_held_record *out)
{
	struct pm_stream *stream = &reader->stream;
	PM_TRY(pm_stream_next(stream, &out->record, &out->block));
	while (PM_UNLIKELY(!out->block)) {
		if (stream->file == reader->parts.files.count)
			return NULL;
		reader->finished_files_bytes += stream->input->size;
		start_stream(reader, stream->file + 1);
		PM_TRY(pm_stream_next(stream, &out->record, &out->block));
	}
	pm_header_identify(reader->header, &out->record);
	if (PM_UNLIKELY(out->record.type >= PM_RECORD_FIRST_TOOL_TYPE) &&
	    pm_header_takes_record(out->record.type)) {
		/* With slabs, where a turn ends is chance, so a change waits for the next one. */
		reader->must_change_header = reader->turns.has_planned;
		if (!reader->turns.has_planned)
			PM_TRY(change_header(reader, &out->record));
	}
	return pm_statistics_count(&reader->statistics, &out->record);
}

/** Reads one more of the first records. *@out is NULL at the end, and when too many are held. */
static struct pm_error *read_early(struct pm_reader *reader, const struct pm_record **out)
{
	struct pm_held_record held;
	*out = NULL;
	if (reader->pool.live_bytes + reader->early.count * sizeof(held) >= MAX_EARLY_BYTES)
		return NULL;
	PM_TRY(read_record(reader, &held));
	if (!held.block)
		return NULL;
	PM_TRY(PM_VECTOR_PUSH(&reader->early, held));
	pm_block_retain(held.block);
	*out = &reader->early.items[reader->early.count - 1].record;
	return NULL;
}

static struct pm_error *read_pipe_header(struct pm_reader *reader)
{
	const struct pm_record *record;
	do
		PM_TRY(read_early(reader, &record));
	while (record && record->type >= PM_RECORD_FIRST_TOOL_TYPE);
	if (!reader->header->events.count)
		return pm_error_new(PM_EEMPTY, "the stream describes no event, so the recorder "
					       "failed at its start; see what it printed");
	return NULL;
}

/** The data.N files belong to the recording whether the user named the folder or its `data`. */
static struct pm_error *open_parts(struct pm_reader *reader)
{
	const struct pm_header *header = reader->header;
	bool is_threaded = header->features[PM_FEATURE_DIRECTORY].bytes;
	const char *name = reader->main->name;
	const char *base_name = pm_text_base_name(name);
	if (!reader->directory && is_threaded && pm_text_equal(base_name, "data"))
		PM_TRY_ALLOC(reader->directory = base_name == name ?
							 strdup(".") :
							 strndup(name, (size_t)(base_name - name)));
	if (reader->directory)
		reader->header->layout = PM_LAYOUT_DIRECTORY;
	struct pm_notes *notes = reader->options.notes;
	if (reader->main->is_directory)
		PM_TRY(pm_directory_open_packed_parts(reader->main, notes, &reader->parts));
	else if (reader->directory)
		PM_TRY(pm_directory_open_parts(reader->directory, notes, &reader->parts));
	PM_VECTOR_EACH(part, &reader->parts.files)
		reader->total_bytes += (*part)->size;
	reader->total_bytes += reader->main->size;
	if (is_threaded && !reader->parts.files.count)
		pm_notes_add(
			reader->options.notes, PM_NOTE_WARNING,
			"this is the head of a directory recording, but no data.N file is with it");
	return NULL;
}

struct pm_error *pm_reader_open(struct pm_input *input, const struct pm_reader_options *options,
				struct pm_reader **out)
{
	PM_AUTO(pm_reader) reader = calloc(1, sizeof(*reader));
	PM_TRY_ALLOC(reader);
	if (options)
		reader->options = *options;
	struct pm_error *error = pm_header_new(reader->options.notes, &reader->header);
	uint64_t limit_bytes = reader->options.sort_limit_bytes;
	pm_sorter_init(&reader->sorter, reader->header, &reader->pool,
		       limit_bytes ? limit_bytes : PM_DEFAULT_SORT_BYTES);
	PM_TRY(error);
	if (input->is_directory)
		PM_TRY_ALLOC(reader->directory = strdup(input->name));
	if (input->is_directory && !input->companions)
		PM_TRY(pm_directory_open_file(input->name, "data", &reader->own_main));
	reader->main = reader->own_main ? reader->own_main : input;
	PM_TRY(pm_file_header_read(reader->main, reader->header));
	bool is_pipe = reader->header->layout == PM_LAYOUT_PIPE;
	PM_TRY(open_parts(reader));
	start_stream(reader, 0);
	/* Until our recorder finishes a file, its features come first, as in a pipe. */
	if (is_pipe || reader->header->is_unfinished)
		PM_TRY(read_pipe_header(reader));
	*out = PM_MOVE(reader);
	return NULL;
}

/** Reads ahead until the header has its AUXTRACE_INFO, or surely has none. */
static struct pm_error *find_trace(struct pm_reader *reader)
{
	const struct pm_header *header = reader->header;
	bool may_have_one = false;
	PM_VECTOR_EACH(event, &header->events)
		may_have_one |= (*event)->attr.type > PM_EVENT_BREAKPOINT;
	while (may_have_one && !header->aux_info.bytes &&
	       !reader->statistics.by_type[PM_RECORD_SAMPLE]) {
		const struct pm_record *record;
		PM_TRY(read_early(reader, &record));
		may_have_one = record;
	}
	return NULL;
}

static struct pm_error *spool(struct pm_reader *reader)
{
	struct pm_input *input = reader->main;
	const struct pm_window *window = &reader->stream.plain;
	PM_SCOPED(pm_buffer) consumed = { 0 };
	pm_buffer_bytes(&consumed, input->head,
			PM_MIN(reader->header->data_offset, input->head_size));
	PM_VECTOR_EACH(held, &reader->early) {
		if (!held->record.position.is_compressed)
			pm_buffer_bytes(&consumed, held->record.bytes,
					(size_t)held->record.size + held->record.payload_size);
	}
	pm_buffer_bytes(&consumed, window->block->bytes + window->start,
			window->end - window->start);
	PM_TRY(pm_buffer_check(&consumed));
	if (consumed.size != input->position)
		return pm_error_new(PM_EUNSUPPORTED,
				    "its hardware trace cannot be read from a pipe; "
				    "save it to a file first");
	return pm_input_rewind(input, &consumed);
}

struct pm_error *pm_reader_open_for_trace(struct pm_input *input,
					  const struct pm_reader_options *options,
					  struct pm_reader **out)
{
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_reader_open(input, options, &reader));
	PM_TRY(find_trace(reader));
	if (reader->header->aux_info.bytes && !reader->main->is_seekable) {
		PM_TRY(spool(reader));
		pm_reader_close(PM_MOVE(reader));
		PM_TRY(pm_reader_open(input, options, &reader));
		PM_TRY(find_trace(reader));
	}
	*out = PM_MOVE(reader);
	return NULL;
}

static void release_early(struct pm_reader *reader)
{
	PM_VECTOR_EACH(held, &reader->early)
		pm_block_release(held->block);
	PM_VECTOR_FINI(&reader->early);
}

void pm_reader_close(struct pm_reader *reader)
{
	if (!reader)
		return;
	release_early(reader);
	pm_turns_fini(&reader->turns);
	pm_sorter_fini(&reader->sorter);
	pm_stream_fini(&reader->stream);
	pm_block_pool_fini(&reader->pool);
	pm_statistics_fini(&reader->statistics);
	pm_header_free(reader->header);
	pm_input_list_fini(&reader->parts);
	pm_input_close(reader->own_main);
	free(reader->directory);
	free(reader);
}

static inline struct pm_error *next_in_file_order(struct pm_reader *reader,
						  struct pm_held_record *out)
{
	if (PM_UNLIKELY(reader->early.count)) {
		if (reader->early_taken < reader->early.count) {
			*out = reader->early.items[reader->early_taken++];
			return NULL;
		}
		release_early(reader);
	}
	return read_record(reader, out);
}

/**
 * Round markers cannot be trusted in a directory recording, where they say nothing about the other
 * files, nor with --overwrite, where buffers are dumped newest first and the mappings come last.
 */
static bool trusts_rounds(const struct pm_reader *reader)
{
	PM_VECTOR_EACH(event, &reader->header->events) {
		if (pm_attr_has(&(*event)->attr, PM_ATTR_WRITE_BACKWARD))
			return false;
	}
	return !reader->parts.files.count;
}

void pm_reader_report_so_far(const struct pm_reader *reader)
{
	if (!reader->has_ended)
		pm_statistics_report(&reader->statistics, reader->options.notes);
}

static struct pm_error *end_input(struct pm_reader *reader)
{
	pm_reader_report_so_far(reader);
	reader->has_ended = true;
	reader->is_releasing = true;
	pm_statistics_check_periods(&reader->statistics, reader->header, reader->options.notes);
	PM_TRY(pm_sorter_end_input(&reader->sorter));
	return pm_turns_end_input(&reader->turns);
}

enum outcome { GOES_ON, HAS_RECORD, PAUSES };

static struct pm_error *pass_unsorted(struct pm_reader *reader, enum outcome *out)
{
	*out = HAS_RECORD;
	reader->is_releasing =
		reader->current.record.type == PM_RECORD_FINISHED_ROUND && trusts_rounds(reader);
	return reader->is_releasing ? pm_sorter_end_round(&reader->sorter) : NULL;
}

static struct pm_error *feed_from_slab(struct pm_reader *reader, enum outcome *out)
{
	struct pm_slab_item *item = &reader->turns.slab.list.items[reader->turns.slab.taken++];
	if (item->run)
		return pm_sorter_add_run(&reader->sorter, PM_MOVE(item->run));
	reader->current = item->held;
	return pass_unsorted(reader, out);
}

/** Gives the sorter more, or finds a record that needs no sorting. */
static inline struct pm_error *feed(struct pm_reader *reader, enum outcome *out)
{
	struct pm_held_record *held = &reader->current;
	if (PM_UNLIKELY(reader->must_change_header)) {
		reader->must_change_header = false;
		PM_TRY(change_header(reader, &held->record));
		return pass_unsorted(reader, out);
	}
	if (reader->turns.slab.taken < reader->turns.slab.list.count)
		return feed_from_slab(reader, out);
	if (!reader->early.count && PM_UNLIKELY(pm_turns_may_have_slab(&reader->turns))) {
		enum pm_turn_step step;
		PM_TRY(pm_turns_take_slab(&reader->turns, &step));
		*out = step == PM_TURN_PAUSES ? PAUSES : GOES_ON;
		if (step != PM_TURN_ALONE)
			return NULL;
	}
	PM_TRY(next_in_file_order(reader, held));
	if (!held->block)
		return end_input(reader);
	if (PM_UNLIKELY(reader->must_change_header)) {
		*out = PAUSES;
		return NULL;
	}
	if (reader->options.skips_samples && held->record.type == PM_RECORD_SAMPLE)
		return NULL;
	if (!pm_record_can_be_sorted(&held->record) || reader->options.file_order)
		return pass_unsorted(reader, out);
	const struct pm_input *input = input_of(reader, held->record.position.file);
	return pm_sorter_add(&reader->sorter, &held->record, held->block,
			     input->is_seekable ? input->fd : -1);
}

static inline struct pm_error *release(struct pm_reader *reader, size_t limit,
				       struct pm_reading *out, enum outcome *out_outcome)
{
	struct pm_run *run;
	PM_TRY(pm_sorter_peek(&reader->sorter, &run));
	if (!run) {
		out->has_ended = reader->is_releasing = reader->has_ended;
		*out_outcome = reader->has_ended ? PAUSES : GOES_ON;
		return NULL;
	}
	if (PM_UNLIKELY(run->is_promised)) {
		*out_outcome = pm_turns_take_reloads(&reader->turns) ? GOES_ON : PAUSES;
		return NULL;
	}
	*out_outcome = HAS_RECORD;
	out->samples = reader->samples;
	if (limit > 1)
		out->sample_count = pm_sorter_take_samples(
			&reader->sorter, PM_MIN(limit, SAMPLES_AT_ONCE), reader->samples);
	if (out->sample_count)
		return NULL;
	struct pm_run_entry next;
	PM_TRY(pm_sorter_take(&reader->sorter, &next));
	reader->current.block = run->block;
	pm_run_record(reader->header, run, next.key, &reader->current.record);
	return NULL;
}

struct pm_error *pm_reader_read(struct pm_reader *reader, size_t limit, struct pm_reading *out)
{
	enum outcome outcome = GOES_ON;
	*out = (struct pm_reading){ 0 };
	while (outcome == GOES_ON)
		PM_TRY(reader->is_releasing ? release(reader, limit, out, &outcome) :
					      feed(reader, &outcome));
	if (out->has_ended)
		reader->current.block = NULL;
	else if (outcome == HAS_RECORD && !out->sample_count)
		out->record = &reader->current.record;
	return NULL;
}

struct pm_error *pm_reader_next(struct pm_reader *reader, const struct pm_record **out)
{
	struct pm_reading reading;
	PM_TRY(pm_reader_read(reader, 1, &reading));
	*out = reading.record;
	return NULL;
}

struct pm_error *pm_reader_take_turns(struct pm_reader *reader, unsigned jobs)
{
	reader->turns = (struct pm_turns){ &reader->stream, &reader->sorter, &reader->statistics,
					   reader->options.skips_samples };
	return reader->options.file_order ? NULL : pm_turns_start(&reader->turns, jobs);
}

void pm_reader_read_ahead(struct pm_reader *reader, unsigned worker)
{
	if (reader->turns.ahead)
		pm_read_ahead_fill(reader->turns.ahead, worker);
}

struct pm_error *pm_reader_start_turn(struct pm_reader *reader, unsigned worker)
{
	return pm_turns_begin_turn(&reader->turns, worker);
}

struct pm_block *pm_reader_block(const struct pm_reader *reader)
{
	return reader->current.block;
}

struct pm_error *pm_reader_peek(const struct pm_reader *reader, uint64_t file_off,
				struct pm_buffer *bytes, struct pm_record *out)
{
	const struct pm_header *header = reader->header;
	if (!reader->main->is_seekable)
		return pm_error_new(PM_EUNSUPPORTED,
				    "a pipe has no offsets; save it to a file first");
	uint64_t end = PM_MIN(pm_saturating_add(header->data_offset, header->data_size),
			      reader->main->size);
	if (file_off < header->data_offset || file_off >= end)
		return pm_error_new(PM_ECORRUPT,
				    "%#" PRIx64 " is outside the records, which lie from %#" PRIx64
				    " to %#" PRIx64,
				    file_off, header->data_offset, end);
	bytes->size = 0;
	uint8_t *room = pm_buffer_room(bytes, UINT16_MAX);
	PM_TRY_ALLOC(room);
	PM_TRY(pm_file_read_at(reader->main->fd, file_off, room, PM_MIN(end - file_off, UINT16_MAX),
			       &bytes->size));
	struct pm_record record = { .position.file_off = file_off };
	if (bytes->size >= PM_RECORD_HEADER_SIZE)
		pm_record_frame(&record, room, header->swap);
	if (!record.type || record.type > UINT16_MAX || record.size < PM_RECORD_HEADER_SIZE ||
	    record.size > bytes->size)
		return pm_error_new(PM_ECORRUPT,
				    "no whole record starts at %#" PRIx64
				    "; `perfmill dump` shows where each one does",
				    file_off);
	pm_header_identify(header, &record);
	*out = record;
	return NULL;
}

const struct pm_header *pm_reader_header(const struct pm_reader *reader)
{
	return reader->header;
}

const struct pm_statistics *pm_reader_statistics(const struct pm_reader *reader)
{
	return &reader->statistics;
}

const char *pm_reader_file_name(const struct pm_reader *reader, uint32_t file)
{
	return input_of(reader, file)->name;
}

int pm_reader_descriptor(const struct pm_reader *reader)
{
	return reader->main->fd;
}

const char *pm_reader_directory(const struct pm_reader *reader)
{
	return reader->directory ? reader->directory : "";
}

void pm_reader_progress(const struct pm_reader *reader, uint64_t *out_done, uint64_t *out_total)
{
	*out_done = reader->finished_files_bytes + reader->stream.input->position;
	*out_total = reader->total_bytes;
}
