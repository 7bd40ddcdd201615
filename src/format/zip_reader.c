#include "format/zip_reader.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/late_library.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zip.h>

#define COPY_BYTES (256 * PM_KIB)

#define LIBZIP_FUNCTIONS(EACH)    \
	EACH(zip_discard)         \
	EACH(zip_fclose)          \
	EACH(zip_fdopen)          \
	EACH(zip_file_strerror)   \
	EACH(zip_fopen_index)     \
	EACH(zip_fread)           \
	EACH(zip_get_num_entries) \
	EACH(zip_stat_index)      \
	EACH(zip_strerror)

struct libzip {
	LIBZIP_FUNCTIONS(PM_LATE_MEMBER)
};

struct member {
	const char *name;
	uint64_t size;
	time_t modified_s;
};

struct pm_zip_reader {
	struct pm_companions companions;
	atomic_uint owners;
	pthread_mutex_t lock; /* for `archive` */
	struct libzip library;
	zip_t *archive;
	PM_VECTOR(struct member) members;
	struct pm_interner keys;
	PM_VECTOR(size_t) first_members; /* for each key */
	struct pm_arena arena;
};

static struct pm_error *open_companion(struct pm_companions *self, const char *key, int *out_fd)
{
	struct pm_zip_reader *zip = (struct pm_zip_reader *)self;
	uint32_t id;
	*out_fd = -1;
	if (!pm_interner_find(&zip->keys, key, strlen(key), &id))
		return NULL;
	return pm_zip_reader_unpack(zip, zip->first_members.items[id], out_fd);
}

static void free_companions(struct pm_companions *self)
{
	pm_zip_reader_close((struct pm_zip_reader *)self);
}

static struct pm_error *list_member(struct pm_zip_reader *zip, size_t index, enum pm_zip_key key)
{
	zip_stat_t status = { 0 };
	zip->library.zip_stat_index(zip->archive, index, ZIP_FL_ENC_RAW, &status);
	char *name = pm_arena_string(&zip->arena, status.name ? status.name : "");
	PM_TRY_ALLOC(name);
	for (char *backslash = name; (backslash = strchr(backslash, '\\'));)
		*backslash = '/';
	uint32_t id;
	PM_TRY(pm_interner_add_string(&zip->keys,
				      key == PM_ZIP_BY_PATH ? name : pm_text_base_name(name), &id));
	if (id == zip->first_members.count)
		PM_TRY(PM_VECTOR_PUSH(&zip->first_members, index));
	return PM_VECTOR_PUSH(&zip->members, (struct member){ name, status.size, status.mtime });
}

struct pm_error *pm_zip_reader_open(struct pm_input *input, enum pm_zip_key key,
				    struct pm_zip_reader **out)
{
	PM_TRY(pm_input_make_seekable(input));
	PM_AUTO(pm_zip_reader) zip = malloc(sizeof(*zip));
	PM_TRY_ALLOC(zip);
	*zip = (struct pm_zip_reader){ { open_companion, free_companions },
				       1,
				       PTHREAD_MUTEX_INITIALIZER };
	PM_TRY(PM_LATE_NEED(PM_LIBZIP_SONAME, LIBZIP_FUNCTIONS, &zip->library));
	PM_AUTO_CLOSE int fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return pm_error_system(errno, "cannot read");
	int code = 0;
	zip->archive = zip->library.zip_fdopen(fd, 0, &code);
	if (!zip->archive)
		return code == ZIP_ER_MEMORY ?
			       pm_error_nomem() :
			       pm_error_new(PM_ECORRUPT,
					    "the zip archive is cut short or damaged; copy "
					    "it again, or try `zip -FF` on it");
	fd = -1; /* libzip has closed it */
	zip_int64_t count = zip->library.zip_get_num_entries(zip->archive, 0);
	for (zip_int64_t index = 0; index < count; index++)
		PM_TRY(list_member(zip, (size_t)index, key));
	*out = PM_MOVE(zip);
	return NULL;
}

void pm_zip_reader_close(struct pm_zip_reader *zip)
{
	if (!zip || --zip->owners)
		return;
	if (zip->archive)
		zip->library.zip_discard(zip->archive);
	PM_VECTOR_FINI(&zip->members);
	PM_VECTOR_FINI(&zip->first_members);
	pm_interner_fini(&zip->keys);
	pm_arena_fini(&zip->arena);
	pthread_mutex_destroy(&zip->lock);
	free(zip);
}

struct pm_companions *pm_zip_reader_share(struct pm_zip_reader *zip)
{
	zip->owners++;
	return &zip->companions;
}

size_t pm_zip_reader_count(const struct pm_zip_reader *zip)
{
	return zip->members.count;
}

const char *pm_zip_reader_name(const struct pm_zip_reader *zip, size_t index)
{
	return zip->members.items[index].name;
}

uint64_t pm_zip_reader_size(const struct pm_zip_reader *zip, size_t index)
{
	return zip->members.items[index].size;
}

static struct pm_error *copy(const struct pm_zip_reader *zip, zip_file_t *member, uint64_t size,
			     int fd)
{
	PM_AUTO_FREE uint8_t *bytes = malloc(COPY_BYTES);
	PM_TRY_ALLOC(bytes);
	for (uint64_t done = 0;;) {
		zip_int64_t count = zip->library.zip_fread(member, bytes, COPY_BYTES);
		if (!count)
			return NULL;
		if (count < 0 || (done += (uint64_t)count) > size)
			return pm_error_new(PM_ECORRUPT, "damaged (%s); copy the archive again",
					    count < 0 ? zip->library.zip_file_strerror(member) :
							"longer than the archive says");
		PM_TRY(pm_file_write(fd, bytes, (size_t)count));
	}
}

struct pm_error *pm_zip_reader_extract(struct pm_zip_reader *zip, size_t index, int fd)
{
	const struct member *member = &zip->members.items[index];
	struct statvfs disk;
	if (fstatvfs(fd, &disk) == 0 && disk.f_blocks &&
	    member->size > pm_saturating_multiply(disk.f_bavail, disk.f_frsize))
		return pm_error_new(PM_ELIMIT,
				    "%s: no room to unpack its %" PRIu64 " bytes in %s; set TMPDIR",
				    member->name, member->size, pm_file_temporary_directory());
	pthread_mutex_lock(&zip->lock);
	zip_file_t *file = zip->library.zip_fopen_index(zip->archive, index, 0);
	struct pm_error *error =
		file ? copy(zip, file, member->size, fd) :
		       pm_error_new(PM_EUNSUPPORTED, "%s; unpack the archive first",
				    zip->library.zip_strerror(zip->archive));
	if (file)
		zip->library.zip_fclose(file);
	pthread_mutex_unlock(&zip->lock);
	/* A recording's age tells which files on this machine may belong to it. */
	(void)futimens(
		fd, (const struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { member->modified_s } });
	return pm_error_wrap(error, "%s", member->name);
}

struct pm_error *pm_zip_reader_unpack(struct pm_zip_reader *zip, size_t index, int *out_fd)
{
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(pm_file_open_temporary(&fd));
	PM_TRY(pm_zip_reader_extract(zip, index, fd));
	*out_fd = pm_file_move(&fd);
	return NULL;
}
