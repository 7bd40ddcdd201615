/* The layout is that of PKWARE's APPNOTE: sizes follow each member, and zip64 only where needed. */
#include "format/zip_writer.h"

#include "base/deflate.h"
#include "base/file.h"
#include "base/parallel.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#define CHUNK_BYTES (256 * PM_KIB)
#define CHUNKS_PER_JOB 4
#define MAX_ZIP_JOBS 16

#define LOCAL_HEADER_MAGIC 0x04034b50
#define DESCRIPTOR_MAGIC 0x08074b50
#define DIRECTORY_ENTRY_MAGIC 0x02014b50
#define END_64_MAGIC 0x06064b50
#define END_64_LOCATOR_MAGIC 0x07064b50
#define END_MAGIC 0x06054b50
#define METHOD_DEFLATE 8
#define VERSION_DEFLATE 20
#define VERSION_ZIP64 45
#define MADE_ON_UNIX 0x300
#define FLAG_SIZES_FOLLOW 0x8
#define FLAG_UTF8_NAME 0x800

struct member {
	struct pm_buffer name;
	uint64_t file_off;
	uint64_t size;
	uint64_t deflated_size;
	uint32_t crc;
};

struct pm_zip_writer {
	struct pm_output *output;
	unsigned jobs;
	uint32_t dos_time;
	struct member member; /* its name is empty between members */
	uint64_t member_count;
	struct pm_buffer plain; /* waits for enough to keep every thread busy */
	struct pm_buffer headers;
	struct pm_buffer directory;
	struct pm_deflated_piece chunks[MAX_ZIP_JOBS * CHUNKS_PER_JOB];
};

static uint32_t dos_time(int64_t seconds)
{
	const time_t when = (time_t)seconds;
	struct tm time;
	if (!localtime_r(&when, &time) || time.tm_year < 80 || time.tm_year > 207)
		time = (struct tm){ .tm_year = 80, .tm_mday = 1 };
	return (uint32_t)(time.tm_year - 80) << 25 | (uint32_t)(time.tm_mon + 1) << 21 |
	       (uint32_t)(time.tm_mday << 16 | time.tm_hour << 11 | time.tm_min << 5 |
			  time.tm_sec / 2);
}

struct pm_error *pm_zip_writer_new(struct pm_output *output, unsigned jobs, int64_t modified_s,
				   struct pm_zip_writer **out)
{
	struct pm_zip_writer *zip = calloc(1, sizeof(*zip));
	PM_TRY_ALLOC(zip);
	zip->output = output;
	zip->jobs = PM_MIN(PM_MAX(jobs, 1), MAX_ZIP_JOBS);
	zip->dos_time = dos_time(modified_s);
	*out = zip;
	return NULL;
}

void pm_zip_writer_free(struct pm_zip_writer *zip)
{
	if (!zip)
		return;
	for (size_t i = 0; i < PM_COUNTOF(zip->chunks); i++)
		pm_buffer_fini(&zip->chunks[i].bytes);
	pm_buffer_fini(&zip->member.name);
	pm_buffer_fini(&zip->plain);
	pm_buffer_fini(&zip->headers);
	pm_buffer_fini(&zip->directory);
	free(zip);
}

static struct pm_error *deflate_chunk(void *context, size_t index, unsigned worker PM_UNUSED)
{
	struct pm_zip_writer *zip = context;
	size_t start = index * CHUNK_BYTES;
	return pm_deflate_piece(zip->plain.data + start,
				PM_MIN(CHUNK_BYTES, zip->plain.size - start), &zip->chunks[index]);
}

static struct pm_error *deflate_waiting(struct pm_zip_writer *zip)
{
	size_t count = (zip->plain.size + CHUNK_BYTES - 1) / CHUNK_BYTES;
	PM_TRY(pm_parallel_for(zip->jobs, count, deflate_chunk, zip));
	struct member *member = &zip->member;
	for (size_t i = 0; i < count; i++) {
		struct pm_deflated_piece *chunk = &zip->chunks[i];
		member->crc = pm_deflate_extend_crc(member->crc, chunk);
		member->deflated_size += chunk->bytes.size;
		PM_TRY(pm_output_flush(zip->output, &chunk->bytes));
	}
	member->size += zip->plain.size;
	zip->plain.size = 0;
	return NULL;
}

/** Lends the free part of the batch, which is never empty. */
static struct pm_error *make_room(struct pm_zip_writer *zip, uint8_t **out, size_t *out_size)
{
	size_t batch_bytes = zip->jobs * CHUNKS_PER_JOB * CHUNK_BYTES;
	if (zip->plain.size == batch_bytes)
		PM_TRY(deflate_waiting(zip));
	*out_size = batch_bytes - zip->plain.size;
	PM_TRY_ALLOC(*out = pm_buffer_room(&zip->plain, *out_size));
	return NULL;
}

struct pm_error *pm_zip_writer_write(struct pm_zip_writer *zip, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		uint8_t *room;
		size_t count;
		PM_TRY(make_room(zip, &room, &count));
		count = PM_MIN(count, size - done);
		memcpy(room, (const uint8_t *)bytes + done, count);
		zip->plain.size += count;
		done += count;
	}
	return NULL;
}

struct pm_error *pm_zip_writer_flush(struct pm_zip_writer *zip, struct pm_buffer *buffer)
{
	PM_TRY(pm_buffer_check(buffer));
	PM_TRY(pm_zip_writer_write(zip, buffer->data, buffer->size));
	buffer->size = 0;
	return NULL;
}

struct pm_error *pm_zip_writer_copy(struct pm_zip_writer *zip, int fd)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return pm_error_system(errno, "cannot read");
	size_t count;
	for (uint64_t done = 0; done < (uint64_t)status.st_size; done += count) {
		uint8_t *room;
		PM_TRY(make_room(zip, &room, &count));
		PM_TRY(pm_file_read_at(fd, done, room,
				       PM_MIN(count, (uint64_t)status.st_size - done), &count));
		if (!count)
			return pm_error_new(PM_ESYSTEM, "the file shrank while it was read; "
							"try again once nothing writes to it");
		zip->plain.size += count;
	}
	return NULL;
}

static uint32_t saturate_32(uint64_t value)
{
	return (uint32_t)PM_MIN(value, UINT32_MAX);
}

/** The fields that a member's own header shares with its entry in the directory. */
static void put_description(const struct pm_zip_writer *zip, bool is_large, struct pm_buffer *out)
{
	const struct member *member = &zip->member;
	pm_buffer_le16(out, is_large ? VERSION_ZIP64 : VERSION_DEFLATE);
	pm_buffer_le16(out, FLAG_SIZES_FOLLOW | FLAG_UTF8_NAME);
	pm_buffer_le16(out, METHOD_DEFLATE);
	pm_buffer_le32(out, zip->dos_time);
	pm_buffer_le32(out, member->crc);
	pm_buffer_le32(out, is_large ? UINT32_MAX : (uint32_t)member->deflated_size);
	pm_buffer_le32(out, is_large ? UINT32_MAX : (uint32_t)member->size);
	pm_buffer_le16(out, (uint16_t)member->name.size);
	pm_buffer_le16(out, is_large ? 28 : 0);
}

static void put_directory_entry(struct pm_zip_writer *zip)
{
	const struct member *member = &zip->member;
	struct pm_buffer *out = &zip->directory;
	bool is_large =
		PM_MAX(PM_MAX(member->size, member->deflated_size), member->file_off) >= UINT32_MAX;
	pm_buffer_le32(out, DIRECTORY_ENTRY_MAGIC);
	pm_buffer_le16(out, MADE_ON_UNIX | VERSION_ZIP64);
	put_description(zip, is_large, out);
	pm_buffer_fill(out, 0, 6); /* comment, disk and internal attributes */
	pm_buffer_le32(out, (uint32_t)(S_IFREG | 0644) << 16);
	pm_buffer_le32(out, is_large ? UINT32_MAX : (uint32_t)member->file_off);
	pm_buffer_bytes(out, member->name.data, member->name.size);
	if (!is_large)
		return;
	pm_buffer_le16(out, 1); /* the zip64 field */
	pm_buffer_le16(out, 24);
	pm_buffer_le64(out, member->size);
	pm_buffer_le64(out, member->deflated_size);
	pm_buffer_le64(out, member->file_off);
}

static struct pm_error *end_member(struct pm_zip_writer *zip)
{
	struct member *member = &zip->member;
	if (!member->name.size)
		return NULL;
	PM_TRY(deflate_waiting(zip));
	struct pm_buffer *out = &zip->headers;
	size_t before = out->size;
	pm_deflate_put_end(out);
	member->deflated_size += out->size - before;
	pm_buffer_le32(out, DESCRIPTOR_MAGIC);
	pm_buffer_le32(out, member->crc);
	if (PM_MAX(member->size, member->deflated_size) >= UINT32_MAX) {
		pm_buffer_le64(out, member->deflated_size);
		pm_buffer_le64(out, member->size);
	} else {
		pm_buffer_le32(out, (uint32_t)member->deflated_size);
		pm_buffer_le32(out, (uint32_t)member->size);
	}
	put_directory_entry(zip);
	zip->member_count++;
	member->name.size = 0;
	*member = (struct member){ .name = member->name };
	return pm_output_flush(zip->output, out);
}

struct pm_error *pm_zip_writer_begin(struct pm_zip_writer *zip, const char *format, ...)
{
	PM_TRY(end_member(zip));
	struct member *member = &zip->member;
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&member->name, format, arguments);
	va_end(arguments);
	PM_TRY(pm_buffer_check(&member->name));
	if (member->name.size > UINT16_MAX)
		return pm_error_new(PM_ELIMIT, "a name is too long for a zip archive");
	member->file_off = pm_output_size(zip->output);
	pm_buffer_le32(&zip->headers, LOCAL_HEADER_MAGIC);
	put_description(zip, false, &zip->headers);
	pm_buffer_bytes(&zip->headers, member->name.data, member->name.size);
	return pm_output_flush(zip->output, &zip->headers);
}

struct pm_error *pm_zip_writer_finish(struct pm_zip_writer *zip)
{
	PM_TRY(end_member(zip));
	struct pm_buffer *out = &zip->directory;
	uint64_t directory_off = pm_output_size(zip->output);
	uint64_t directory_size = out->size;
	if (zip->member_count >= UINT16_MAX || directory_off + directory_size >= UINT32_MAX) {
		pm_buffer_le32(out, END_64_MAGIC);
		pm_buffer_le64(out, 44); /* the rest of this record */
		pm_buffer_le16(out, MADE_ON_UNIX | VERSION_ZIP64);
		pm_buffer_le16(out, VERSION_ZIP64);
		pm_buffer_le64(out, 0); /* two disk numbers */
		pm_buffer_le64(out, zip->member_count);
		pm_buffer_le64(out, zip->member_count);
		pm_buffer_le64(out, directory_size);
		pm_buffer_le64(out, directory_off);
		pm_buffer_le32(out, END_64_LOCATOR_MAGIC);
		pm_buffer_le32(out, 0);
		pm_buffer_le64(out, directory_off + directory_size);
		pm_buffer_le32(out, 1);
	}
	pm_buffer_le32(out, END_MAGIC);
	pm_buffer_le32(out, 0); /* two disk numbers */
	pm_buffer_le16(out, (uint16_t)PM_MIN(zip->member_count, UINT16_MAX));
	pm_buffer_le16(out, (uint16_t)PM_MIN(zip->member_count, UINT16_MAX));
	pm_buffer_le32(out, saturate_32(directory_size));
	pm_buffer_le32(out, saturate_32(directory_off));
	pm_buffer_le16(out, 0); /* no comment */
	return pm_output_flush(zip->output, out);
}
