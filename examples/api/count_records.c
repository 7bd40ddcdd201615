/*
 * Counts a recording's samples, then fetches the first one again by its offset, if it has one.
 *   cc count_records.c $(pkg-config --cflags --libs perfmill) -o count_records
 */
#include <perfmill/perfmill.h>

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>

static struct pm_error *count(struct pm_records *records)
{
	uint64_t all = 0;
	uint64_t samples = 0;
	uint64_t first_offset = 0;
	const struct pm_raw_record *record;
	struct pm_error *error;
	while (!(error = pm_records_next(records, &record)) && record) {
		all++;
		if (record->type != PERF_RECORD_SAMPLE || samples++ > 0)
			continue;
		/* Peeking reads the main file as stored, so it cannot see into compressed data. */
		if (!record->is_compressed && record->file_index == 0)
			first_offset = record->file_offset;
	}
	if (error)
		return error;
	printf("%" PRIu64 " records, %" PRIu64 " samples\n", all, samples);
	if (samples && !first_offset)
		puts("the first sample is compressed or in another file, so no offset leads to it");
	if (first_offset && !(error = pm_records_peek(records, first_offset, &record)))
		printf("at %#" PRIx64 ": %s of %" PRIu64 " bytes, time %" PRIu64 "\n", first_offset,
		       record->type_name, record->size, record->time_ns);
	return error;
}

int main(int argc, char **argv)
{
	struct pm_records *records = NULL;
	struct pm_error *error = pm_records_open(argc > 1 ? argv[1] : "perf.data", NULL, &records);
	if (!error)
		error = count(records);
	pm_records_close(records);
	if (!error)
		return 0;
	fprintf(stderr, "%s\n", pm_error_message(error));
	pm_error_free(error);
	return 1;
}
