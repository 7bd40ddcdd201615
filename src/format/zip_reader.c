#include "format/zip_reader.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zip.h>

#define COPY_BYTES (256 * PM_KIB)

struct pm_zip_reader {
	zip_t *archive;
	PM_VECTOR(const char *) names;
	struct pm_interner base_names;
	PM_VECTOR(size_t) first_members; /* of each base name */
	struct pm_arena arena;
};

static struct pm_error *list_member(struct pm_zip_reader *zip, size_t index)
{
	const char *stored = zip_get_name(zip->archive, index, ZIP_FL_ENC_RAW);
	char *name = pm_arena_string(&zip->arena, stored ? stored : "");
	PM_TRY_ALLOC(name);
	for (char *backslash = name; (backslash = strchr(backslash, '\\'));)
		*backslash = '/';
	uint32_t id;
	PM_TRY(pm_interner_add_string(&zip->base_names, pm_text_base_name(name), &id));
	if (id == zip->first_members.count)
		PM_TRY(PM_VECTOR_PUSH(&zip->first_members, index));
	return PM_VECTOR_PUSH(&zip->names, name);
}

struct pm_error *pm_zip_reader_open(struct pm_input *input, struct pm_zip_reader **out)
{
	PM_TRY(pm_input_make_seekable(input));
	PM_AUTO(pm_zip_reader) zip = calloc(1, sizeof(*zip));
	PM_TRY_ALLOC(zip);
	PM_AUTO_CLOSE int fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return pm_error_system(errno, "cannot read");
	int code = 0;
	zip->archive = zip_fdopen(fd, 0, &code);
	if (!zip->archive)
		return code == ZIP_ER_MEMORY ?
			       pm_error_nomem() :
			       pm_error_new(PM_ECORRUPT,
					    "the zip archive is cut short or damaged; copy "
					    "it again, or try `zip -FF` on it");
	fd = -1; /* libzip has closed it */
	zip_int64_t count = zip_get_num_entries(zip->archive, 0);
	for (zip_int64_t index = 0; index < count; index++)
		PM_TRY(list_member(zip, (size_t)index));
	*out = PM_MOVE(zip);
	return NULL;
}

void pm_zip_reader_close(struct pm_zip_reader *zip)
{
	if (!zip)
		return;
	if (zip->archive)
		zip_discard(zip->archive);
	PM_VECTOR_FINI(&zip->names);
	PM_VECTOR_FINI(&zip->first_members);
	pm_interner_fini(&zip->base_names);
	pm_arena_fini(&zip->arena);
	free(zip);
}

size_t pm_zip_reader_count(const struct pm_zip_reader *zip)
{
	return zip->names.count;
}

const char *pm_zip_reader_name(const struct pm_zip_reader *zip, size_t index)
{
	return zip->names.items[index];
}

static zip_stat_t describe(const struct pm_zip_reader *zip, size_t index)
{
	zip_stat_t status = { 0 };
	return zip_stat_index(zip->archive, index, 0, &status) == 0 ? status : (zip_stat_t){ 0 };
}

uint64_t pm_zip_reader_size(const struct pm_zip_reader *zip, size_t index)
{
	return describe(zip, index).size;
}

bool pm_zip_reader_find(const struct pm_zip_reader *zip, const char *base_name, size_t *out)
{
	uint32_t id;
	if (!pm_interner_find(&zip->base_names, base_name, strlen(base_name), &id))
		return false;
	*out = zip->first_members.items[id];
	return true;
}

static struct pm_error *copy(zip_file_t *member, uint64_t size, int fd)
{
	PM_AUTO_FREE uint8_t *bytes = malloc(COPY_BYTES);
	PM_TRY_ALLOC(bytes);
	for (uint64_t done = 0;;) {
		zip_int64_t count = zip_fread(member, bytes, COPY_BYTES);
		if (!count)
			return NULL;
		if (count < 0 || (done += (uint64_t)count) > size)
			return pm_error_new(PM_ECORRUPT, "damaged (%s); copy the archive again",
					    count < 0 ? zip_file_strerror(member) :
							"longer than the archive says");
		PM_TRY(pm_file_write(fd, bytes, (size_t)count));
	}
}

struct pm_error *pm_zip_reader_extract(struct pm_zip_reader *zip, size_t index, int fd)
{
	const char *name = zip->names.items[index];
	const zip_stat_t status = describe(zip, index);
	struct statvfs disk;
	if (fstatvfs(fd, &disk) == 0 && disk.f_blocks &&
	    status.size > pm_saturating_multiply(disk.f_bavail, disk.f_frsize))
		return pm_error_new(PM_ELIMIT,
				    "%s: no room to unpack its %" PRIu64 " bytes in %s; set TMPDIR",
				    name, (uint64_t)status.size, pm_file_temporary_directory());
	zip_file_t *member = zip_fopen_index(zip->archive, index, 0);
	if (!member)
		return pm_error_new(PM_EUNSUPPORTED, "%s: %s; unpack the archive first", name,
				    zip_strerror(zip->archive));
	struct pm_error *error = copy(member, status.size, fd);
	zip_fclose(member);
	/* A recording's age tells which files on this machine may belong to it. */
	(void)futimens(fd,
		       (const struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { status.mtime } });
	return pm_error_wrap(error, "%s", name);
}
