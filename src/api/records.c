#include "api/client.h"
#include "job/load.h"

struct pm_records {
	struct pm_client client;
	struct pm_input *input;
	struct pm_reader *reader;
	struct pm_buffer peeked;
	struct pm_raw_record lent;
};

PM_DEFINE_AUTO(pm_records, pm_records_close)

static bool heeds(const struct pm_flag *flag)
{
	return PM_FLAG_SETS(flag, pm_settings, sort_memory_mib) ||
	       PM_FLAG_SETS(flag, pm_settings, is_strict);
}

struct pm_error *pm_records_open(const char *path, const struct pm_options *options,
				 struct pm_records **out)
{
	PM_AUTO(pm_records) records = calloc(1, sizeof(*records));
	PM_TRY_ALLOC(records);
	PM_TRY(pm_client_init_job(&records->client, options, "pm_records_open", heeds));
	const struct pm_job *job = &records->client.job;
	PM_TRY(pm_job_open_recording(job, path, &records->input));
	struct pm_reader_options reader_options = job->pipeline.reader;
	reader_options.notes = job->notes;
	PM_TRY(pm_error_wrap(pm_reader_open(records->input, &reader_options, &records->reader),
			     "%s", records->input->name));
	*out = PM_MOVE(records);
	return NULL;
}

static const struct pm_raw_record *lend(struct pm_records *records, const struct pm_record *record)
{
	struct pm_record_id who = pm_record_id(record);
	records->lent = (struct pm_raw_record){
		.bytes = record->bytes,
		.size = (uint64_t)record->size + record->payload_size,
		.type_name = pm_record_type_name(record->type),
		.event = record->event ? record->event->name : NULL,
		.time_ns = record->time_ns,
		.file_offset = record->position.file_off,
		.file_index = record->position.file,
		.type = record->type,
		.pid = who.pid,
		.tid = who.tid,
		.cpu = who.cpu,
		.misc = record->misc,
		.is_big_endian = record->swap != PM_HOST_IS_BIG_ENDIAN,
		.is_compressed = record->position.is_compressed,
	};
	return &records->lent;
}

struct pm_error *pm_records_next(struct pm_records *records, const struct pm_raw_record **out)
{
	const struct pm_record *record;
	PM_TRY(pm_error_wrap(pm_reader_next(records->reader, &record), "%s", records->input->name));
	if (!record) {
		PM_TRY(pm_job_check(&records->client.job));
		pm_client_report(&records->client);
	}
	*out = record ? lend(records, record) : NULL;
	return NULL;
}

struct pm_error *pm_records_peek(struct pm_records *records, uint64_t file_offset,
				 const struct pm_raw_record **out)
{
	struct pm_record record;
	PM_TRY(pm_error_wrap(
		pm_reader_peek(records->reader, file_offset, &records->peeked, &record), "%s",
		records->input->name));
	*out = lend(records, &record);
	return NULL;
}

void pm_records_close(struct pm_records *records)
{
	if (!records)
		return;
	pm_buffer_fini(&records->peeked);
	pm_reader_close(records->reader);
	pm_input_close(records->input);
	pm_client_fini(&records->client);
	free(records);
}
